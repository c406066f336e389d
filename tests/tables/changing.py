"""Changes files under their readers, in a process of its own, since a fault would end it."""

import faulthandler
import itertools
import os
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf

import tfdata_ext as tfe
from tests.table_files import FORMS, write

ROWS = 30_000


def version(first):
    """Each column tells its row and its version."""
    numbers = np.arange(first, first + ROWS)
    texts = pc.binary_join_element_wise("a long text ", pa.array(numbers).cast("string"), "")
    return pa.table(
        {
            "x": numbers,
            "text": texts,
            "view": texts.cast(pa.string_view()),
            "entry": texts.dictionary_encode(),
            "list": pa.ListArray.from_arrays(np.arange(ROWS + 1, dtype=np.int32), numbers),
            "runs": pc.run_end_encode(pa.array(numbers)),
        }
    )


def overwrite(path, contents):
    with open(path, "r+b") as file:
        file.write(contents)


CHANGES = {
    "emptied": lambda path, new: os.truncate(path, 0),
    "cut": lambda path, new: os.truncate(path, len(new) // 3),
    "overwritten": overwrite,
    "scrambled": lambda path, new: overwrite(path, np.random.default_rng(0).bytes(len(new))),
    "written anew": Path.write_bytes,
}


def read_on(iterator, seen):
    """The number of faults. Every row must be whole, and of the old version."""
    for faults in itertools.count():
        try:
            for batch in iterator:
                numbers = batch.pop("x").numpy().tolist()
                texts = [b"a long text %d" % own for own in numbers]
                assert ROWS <= min(numbers) <= max(numbers) < 2 * ROWS
                for name, values in batch.items():
                    values = getattr(values, "flat_values", values).numpy().tolist()
                    assert values == (numbers if name in ("list", "runs") else texts), name
                seen += numbers
            assert len(set(seen)) == len(seen)
            return faults
        except tf.errors.FailedPreconditionError as error:
            assert "changing has changed" in error.message, error.message


def main(folder):
    path, runs = Path(folder, "changing"), 0
    for form in FORMS[1:]:
        names = ["x", "text", "list"] if form == "parquet" else version(0).column_names
        new, old = (
            write(version(first).select(names), path, form, 5000).read_bytes()
            for first in (2 * ROWS, ROWS)
        )
        for (name, change), shuffle in itertools.product(CHANGES.items(), [True, False]):
            path.write_bytes(old)
            os.utime(path, (0, 0))  # A file system's clock may be coarse.
            columns = names if runs % 3 else ["x"]
            iterator = iter(tfe.ArrowDataset(path, columns, batch_size=50, shuffle=shuffle))
            seen = next(iterator)["x"].numpy().tolist()
            # As absl's app.run does, it takes SIGBUS over.
            faulthandler.disable()
            faulthandler.enable()
            writer = threading.Thread(target=change, args=(path, new))
            writer.start()
            is_waited_for = (runs := runs + 1) % 4 < 2
            if is_waited_for:
                writer.join()
            faults = read_on(iterator, seen)
            writer.join()
            assert bool(faults) == (len(seen) < ROWS), (form, name, shuffle)
            assert faults or not is_waited_for or form not in ("file", "stream"), (form, name)
    print(runs, "runs")
