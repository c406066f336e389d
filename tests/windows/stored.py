"""Wrote tests/fixtures/fused-windows, under release 521f902: `python stored.py FOLDER`."""

import sys

import tensorflow as tf

import tfdata_ext as tfe

Dataset = tf.data.Dataset


def fused_windows():
    windows = Dataset.range(11).apply(tfe.window(3, 2))
    return Dataset.zip(
        windows.flat_map(lambda w: w.batch(3)),
        windows.flat_map(lambda w: w.batch(3, True)).batch(2).repeat(),
    )


def iterator(symbolic):
    options = tf.data.Options()
    options.experimental_symbolic_checkpoint = symbolic
    return iter(fused_windows().with_options(options))


def main(folder):
    for name in ("explicit", "symbolic"):
        running = iterator(symbolic=name == "symbolic")
        next(running), next(running)
        tf.train.Checkpoint(it=running).write(f"{folder}/{name}")
    tf.io.write_file(f"{folder}/graph.pb", fused_windows()._as_serialized_graph())


if __name__ == "__main__":
    main(sys.argv[1])
