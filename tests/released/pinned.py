"""Wrote tests/fixtures/release-0.1, under commit c8b7615: `python -m tests.released.pinned FOLDER`.

Each dataset is repeated, and saved in its second epoch. What the release went on to give is kept
beside it: the rest of that epoch, and the next one.
"""

import gzip
import itertools
import json
import os
import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import plain, with_symbolic_checkpoints
from tests.released import pinned_cases

# Whether it is symbolic, and the share of the second epoch that had been read.
CHECKPOINTS = {"explicit": (False, 0.55), "symbolic": (True, 0.3), "between-epochs": (False, 0)}


def as_json(element):
    return json.loads(json.dumps(plain(element), default=lambda text: text.decode("latin-1")))


def numbers(batch):
    """The flat values of each tensor, to compare within a rounding error."""
    tensors = tf.nest.flatten(batch, expand_composites=True)
    return [np.ravel(tensor).astype(float).tolist() for tensor in tensors]


def iterator(name, symbolic):
    dataset = pinned_cases.DATASETS[name]().repeat()
    return iter(with_symbolic_checkpoints(dataset) if symbolic else dataset)


def from_graph(graph, element_spec):
    return tf.data.experimental.from_variant(
        tf.raw_ops.DatasetFromGraph(graph_def=graph), element_spec
    )


def _take(elements, count):
    return [as_json(element) for element in itertools.islice(elements, count)]


def _write_checkpoint(kind, lengths):
    symbolic, share = CHECKPOINTS[kind]
    iterators = {name: iterator(name, symbolic) for name in lengths}
    read = {name: round(own[1] * share) for name, own in lengths.items()}
    for name, own in iterators.items():
        _take(own, lengths[name][0] + read[name])
    tf.train.Checkpoint(**iterators).write(kind)
    return {
        name: {
            "rest": _take(own, lengths[name][1] - read[name]),
            "next": _take(own, lengths[name][2]),
        }
        for name, own in iterators.items()
    }


def _write_graphs():
    expected = {}
    with zipfile.ZipFile("graphs.zip", "w", zipfile.ZIP_DEFLATED) as graphs:
        for name, make in pinned_cases.DATASETS.items():
            dataset = make()
            graph = dataset._as_serialized_graph().numpy()
            graphs.writestr(name, graph)
            loaded = from_graph(graph, dataset.element_spec)
            expected[name] = [_take(loaded, None) for _ in range(2)]
    return expected


def _write_columns():
    Path("columns").mkdir()
    expected = {}
    for source, (columns, _) in pinned_cases.COLUMNS.items():
        adapted = tfe.adapt(columns, f"{pinned_cases.DATA}/{source}")
        stem = Path("columns", source)
        tfe.save_columns(adapted, stem.with_suffix(".json"))
        stem.with_suffix(".pickle").write_bytes(pickle.dumps(adapted, protocol=4))
        expected[source] = numbers(pinned_cases.read_columns(source, adapted))
    unadapted = {source: own[0] for source, own in pinned_cases.COLUMNS.items()}
    Path("columns/unadapted.pickle").write_bytes(pickle.dumps(unadapted, protocol=4))
    Path("vocab.pickle").write_bytes(pickle.dumps(pinned_cases.vocab(), protocol=4))
    return expected


def main(folder):
    from tests.released import pinned_data

    pinned_data.write_all(folder / "data")
    os.chdir(folder)
    datasets = {name: make() for name, make in pinned_cases.DATASETS.items()}
    lengths = {name: [len(list(own)) for _ in range(3)] for name, own in datasets.items()}
    expected = {kind: _write_checkpoint(kind, lengths) for kind in CHECKPOINTS}
    expected |= {"graphs": _write_graphs(), "columns": _write_columns()}
    Path("expected.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
