"""Packing: its speed, and how much padding it leaves. `scale` shrinks the data."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import tensorflow as tf

import tfdata_ext as tfe
from benchmarks import harness
from benchmarks.harness import Contender, Workload

LENGTH = 1024
BATCH = 32
BLOCK = 1024  # Sequences in an element of the source.
KEYS = ("values", "segment_ids", "positions")


def _table(lengths: np.ndarray) -> pa.Table:
    splits = np.concatenate([[0], np.cumsum(lengths)])
    ids = np.random.default_rng(0).integers(1, 50_000, splits[-1], np.int32)
    return pa.table({"ids": pa.LargeListArray.from_arrays(splits, ids)})


def _numpy_take(
    ids: np.ndarray, offsets: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The values and splits of the chosen lists. It is faster than pyarrow's `take`."""
    starts = offsets[chosen]
    lengths = offsets[chosen + 1] - starts
    splits = np.concatenate([[0], np.cumsum(lengths)])
    indices = np.repeat(starts - splits[:-1], lengths)
    indices += np.arange(splits[-1])
    return ids.take(indices), splits


def _numpy_batches(blocks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[dict]:
    """Packs all the whole batches that each block completes at once, and carries the rest over."""

    def pack(values: np.ndarray, starts: np.ndarray) -> dict:
        inner, rows = starts[starts % LENGTH > 0], np.arange(0, len(values), LENGTH)
        starts = np.sort(np.concatenate([inner, rows], dtype=np.int32))
        lengths = np.diff(starts, append=np.int32(len(values)))
        first_in_row = np.flatnonzero(starts % LENGTH == 0)[starts // LENGTH]
        segment_ids = (np.arange(1, len(starts) + 1) - first_in_row).astype(np.int32)
        positions = np.arange(len(values), dtype=np.int32)
        positions -= np.repeat(starts, lengths)
        return dict(zip(KEYS, (values, np.repeat(segment_ids, lengths), positions), strict=True))

    values, starts = np.zeros(0, np.int32), np.zeros(0, np.int64)
    for block, splits in blocks:
        starts = np.concatenate([starts, splits[:-1] + len(values)])
        values = np.concatenate([values, block])
        if whole := len(values) - len(values) % (BATCH * LENGTH):
            cut = np.searchsorted(starts, whole)
            packed = pack(values[:whole], starts[:cut])
            yield {key: array.reshape(-1, BATCH, LENGTH) for key, array in packed.items()}
            values, starts = values[whole:], starts[cut:] - whole
    if len(values):
        yield {
            key: np.pad(array, (0, -len(array) % LENGTH)).reshape(1, -1, LENGTH)
            for key, array in pack(values, starts).items()
        }


def _workload(scale: float) -> Workload:
    table = _table(np.random.default_rng(0).integers(8, 129, int(1_000_000 * scale)))
    lists = table["ids"].chunk(0)
    ids, offsets = lists.values.to_numpy(), lists.offsets.to_numpy()

    def source() -> tf.data.Dataset:
        return tfe.ArrowDataset(table, "ids", batch_size=BLOCK, shuffle=True, seed=1)

    # NumPy is given our first epoch's order, so that its rows can be compared with ours.
    numbers = tfe.ArrowDataset({"i": np.arange(len(table))}, "i", shuffle=True, seed=1)
    order = next(numbers.batch(len(table)).as_numpy_iterator())

    def generate(block: int) -> Iterator[dict]:
        chosen = (order[start : start + block] for start in range(0, len(order), block))
        return _numpy_batches(_numpy_take(ids, offsets, own) for own in chosen)

    def numpy_peer(block: int) -> tf.data.Dataset:
        spec = dict.fromkeys(KEYS, tf.TensorSpec([None, None, LENGTH], tf.int32))
        return tf.data.Dataset.from_generator(lambda: generate(block), output_signature=spec)

    def tokens() -> tf.data.Dataset:
        return source().map(lambda ids: ids.values)

    copy = np.zeros_like(ids)
    contenders = [
        Contender("tfe.pack", source().prefetch(2).apply(tfe.pack(LENGTH)).batch(BATCH), "ours"),
        Contender("NumPy generator, blocks of 1,024 lists", numpy_peer(BLOCK)),
        Contender("NumPy generator, blocks of 8,192 lists", numpy_peer(8 * BLOCK)),
        Contender("core rebatch, ids only", tokens().rebatch(BATCH * LENGTH)),
        Contender(
            "core unbatch + batch, ids only",
            tokens().unbatch().batch(BATCH * LENGTH),
            timed_batches=4,
        ),
        Contender(
            "NumPy with no tf.data, 1,024 lists",
            lambda: sum(map(len, generate(BLOCK))),
            "limit",
        ),
        Contender("the shuffled source alone", source(), "limit"),
        Contender("a plain copy of the ids", lambda: np.copyto(copy, ids), "limit"),
    ]
    return Workload("tokens", len(ids), BATCH * LENGTH, contenders)


def _flat(dataset: tf.data.Dataset) -> dict[str, np.ndarray]:
    batches = [b if isinstance(b, dict) else {"values": b} for b in dataset.as_numpy_iterator()]
    return {key: np.concatenate([batch[key].ravel() for batch in batches]) for key in batches[0]}


def check_agreement(workload: Workload) -> None:
    """Token by token, since the peers' elements have other shapes and some have no padding."""
    first, *others = (c for c in workload.contenders if c.role != "limit")
    expected = _flat(first.subject)
    if np.count_nonzero(expected["segment_ids"]) != workload.items:
        raise AssertionError(f"{first.name} does not give {workload.items} tokens.")
    for contender in others:
        for key, own in _flat(contender.subject).items():
            if not np.array_equal(np.trim_zeros(own, "b"), np.trim_zeros(expected[key], "b")):
                raise AssertionError(f"{contender.name} gives other {key} than {first.name}.")


def measure_speed(scale: float) -> list[dict]:
    check_agreement(_workload(0.002))
    return harness.measure("packing", _workload(scale))


def _padding_share(rows: Iterable[np.ndarray], tokens: int) -> float:
    counts = [np.count_nonzero(row) for row in rows]
    if sum(counts) != tokens:
        raise AssertionError(f"The rows hold {sum(counts)} tokens, not {tokens}.")
    return 1 - tokens / (len(counts) * LENGTH)


def measure_padding(scale: float) -> list[dict]:
    """The share of padding with `split=False`, beside Grain's first-fit on the same sequences."""
    import grain  # It is slow to import, and nothing else needs it.

    rng, count = np.random.default_rng(0), max(int(20_000 * scale), 200)
    cases = {
        "8 to 128": rng.integers(8, 129, count),
        "log-normal, median 200": np.clip(rng.lognormal(np.log(200), 1, count), 1, LENGTH),
    }
    results = []
    for (name, lengths), open_rows in itertools.product(cases.items(), (8, 32, 128)):
        table = _table(lengths.astype(np.int64))
        sequences = [{"ids": ids} for ids in table["ids"].to_numpy()]
        theirs = grain.experimental.FirstFitPackIterDataset(
            grain.MapDataset.source(sequences).to_iter_dataset(grain.ReadOptions(0, 0)),
            length_struct={"ids": LENGTH},
            num_packing_bins=open_rows,
        )
        ours = tfe.ArrowDataset(table, "ids", batch_size=BLOCK).apply(
            tfe.pack(LENGTH, split=False, open_rows=open_rows)
        )
        tokens = sum(len(sequence["ids"]) for sequence in sequences)
        our_rows = (row for batch in ours.batch(BATCH) for row in batch["values"].numpy())
        results.append(
            {
                "lengths": name,
                "open_rows": open_rows,
                "ours": _padding_share(our_rows, tokens),
                "grain": _padding_share((row["ids"] for row in theirs), tokens),
            }
        )
    return results


def padding_table(results: list[dict]) -> str:
    header = "| lengths | open rows | our padding | Grain's first-fit |\n|---|--:|--:|--:|\n"
    return header + "\n".join(
        f"| {r['lengths']} | {r['open_rows']} | {r['ours']:.2%} | {r['grain']:.2%} |"
        for r in results
    )
