"""The command line: `python -m tfdata_ext`."""

import argparse
import signal
import sys

import tensorflow as tf

from tfdata_ext._base.errors import fault_of
from tfdata_ext._base.native import BUILT_FOR
from tfdata_ext._base.terminal import escaped
from tfdata_ext._cli import inspection
from tfdata_ext._version import __version__


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tfdata_ext")
    parser.add_argument(
        "--version",
        action="version",
        version=f"tfdata_ext {__version__}, built for TensorFlow {BUILT_FOR['tensorflow']} "
        f"and pyarrow {BUILT_FOR['pyarrow']}",
    )
    commands = parser.add_subparsers(dest="command", required=True)
    inspect = commands.add_parser("inspect", help="show Arrow or Parquet data as it would be read")
    inspect.add_argument("source", nargs="+", metavar="SOURCE", help="a file, folder or glob")
    inspect.add_argument("--rows", type=int, default=5, help="how many rows to show (default: 5)")
    inspect.add_argument("--config", help="one configuration of a Hugging Face folder")
    inspect.add_argument("--split", help="one split of a Hugging Face folder")
    options = parser.parse_args(arguments)
    if len(options.source) > 1 and (options.config or options.split):
        parser.error("--config and --split need one SOURCE, which is a folder")
    if options.rows < 0:
        parser.error(f"--rows must be at least 0, got {options.rows}")
    tf.config.list_physical_devices()  # It may log, which should come before the report.
    try:
        for line in inspection.report(options.source, options.rows, options.config, options.split):
            print(line)
    except (ValueError, OSError, tf.errors.OpError) as error:
        message = fault_of(error).message if isinstance(error, tf.errors.OpError) else str(error)
        print(f"error: {escaped(message)}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # End quietly under `| head`.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    sys.exit(main())
