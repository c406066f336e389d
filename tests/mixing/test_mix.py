"""A mixture gives what a plain computation gives."""

import itertools
from collections import Counter
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import elements, outcomes, plain
from tests.mixing.plain import epochs_of, first, mixed, numbered, tensors
from tests.pipelines import SOURCES, make
from tests.table_files import write

SHUFFLED = {"shuffle": True, "seed": 5}


@settings(max_examples=25)
@given(st.lists(st.integers(0, 50) | st.floats(1e-3, 1e3), min_size=1, max_size=9).filter(any))
def test_each_input_stays_near_its_share(weights):
    inputs = [numbered(index, 1000) for index in range(len(weights))]
    sources = next(iter(tfe.mix(inputs, weights, batch_size=3000))).numpy() // 1000
    given_so_far = np.cumsum(sources[:, None] == np.arange(len(weights)), axis=0)
    due = np.arange(1, 3001)[:, None] * np.divide(weights, sum(weights))
    assert np.abs(given_so_far - due).max() < (1 if len(weights) <= 3 else 2)
    assert not given_so_far[-1][np.equal(weights, 0)].any()


COLUMNS = {
    "number": "number",
    "text": "text",
    "vector": "vector",
    "stack": tfe.Stack(["number", "flag"]),
    "flag": "flag",
    "ragged": "ids",
    "nested": "nested",
    "padded": tfe.Column("ids", pad=7),
    "rounded": tfe.Column("nested", pad=-1, pad_to_multiple=3),
    "words": tfe.Column("words", pad="-"),
    "cut": tfe.Column("ids", shape=[2], pad=7, truncate=True),
    "pairs": tfe.Column("pairs", pad=0),
}
# A declared size beside a free one is fetched a row at a time.
HALF_DECLARED = {"half": tfe.Column("nested", shape=[None, 4], pad=9), **COLUMNS}


def table_of(source, rows):
    rng = np.random.default_rng(source)

    def ids():  # Some end in the pad value.
        return rng.integers(5, 9, rng.integers(0, 5)).tolist()

    def column(make_value, kind):
        return pa.array([make_value() for _ in range(rows)], kind)

    integers = pa.list_(pa.int64())
    return pa.table(
        {
            "number": 1000 * source + np.arange(rows),
            "flag": rng.random(rows) < 0.5,
            "text": column(lambda: "x" * rng.integers(40), pa.string()),
            "vector": column(lambda: rng.random(3), pa.list_(pa.float32(), 3)),
            "ids": column(ids, integers),
            "nested": column(lambda: [ids() for _ in ids()], pa.list_(integers)),
            "words": column(lambda: list(map(str, ids())), pa.list_(pa.string())),
            "pairs": column(lambda: [[i, 1] for i in ids()], pa.list_(pa.list_(pa.int16(), 2))),
        }
    )


def trees(leaves):
    """A leaf, or a list of (weight, tree)."""
    branches = lambda tree: st.lists(st.tuples(st.integers(1, 9), tree), min_size=1, max_size=3)  # noqa: E731
    return branches(leaves | branches(leaves))


def build(tree, make_leaf, combine, numbers, **options):
    if not isinstance(tree, list):
        return make_leaf(next(numbers), tree)
    inputs = [build(own, make_leaf, combine, numbers) for _, own in tree]
    return combine(inputs, [weight for weight, _ in tree], **options)


def ours_and_plain(tree, make_leaf, make_plain_leaf=None, **options):
    def stream(*leaf):
        return epochs_of((make_plain_leaf or make_leaf)(*leaf))

    ours = build(tree, make_leaf, tfe.mix, itertools.count(), **options)
    return ours, build(tree, stream, mixed, itertools.count())


@settings(max_examples=15)
@given(
    trees(st.integers(1, 40)),
    st.integers(1, 40),
    st.sampled_from([COLUMNS, COLUMNS, HALF_DECLARED]),
    st.integers(0, 7),
)
def test_batches_are_those_of_a_source_with_the_mixed_rows(tree, batch_size, columns, sought):
    tables = {}

    def source(number, rows, columns=columns):
        tables[number] = table_of(number, rows)
        return tfe.ArrowDataset(tables[number], columns, shuffle=True, seed=number)

    ours, numbers = ours_and_plain(
        tree, source, lambda *leaf: source(*leaf, "number"), batch_size=batch_size
    )
    rows = [tables[n // 1000].slice(n % 1000, 1) for n in first(10 * batch_size, numbers)]
    expected = tfe.ArrowDataset(
        pa.concat_tables(rows).combine_chunks(), columns, batch_size=batch_size, drop_remainder=True
    )
    assert ours.element_spec == expected.element_spec
    assert tensors(ours.take(10)) == (expected := tensors(expected))
    ours.seek(sought)
    assert tensors(ours.take(10 - sought)) == expected[sought:]


@settings(max_examples=10)
@given(trees(st.tuples(st.integers(3, 9), st.booleans())), st.integers(1, 20), st.integers(0, 30))
def test_packed_rows(tree, batch_size, sought):
    def packed(number, leaf):
        sequences = [[1000 * number + i] * (1 + i % 4) for i in range(leaf[0])]
        source = tfe.ArrowDataset({"ids": sequences}, "ids", **SHUFFLED)
        return source.repeat().apply(tfe.pack(5, split=leaf[1], open_rows=2))

    single, rows = ours_and_plain(tree, packed, lambda *leaf: packed(*leaf).take(100))
    expected = first(100, rows)
    single.seek(sought)
    assert elements(single.take(20)) == expected[sought : sought + 20]
    batches = single.batch(batch_size)
    assert isinstance(batches, tfe.MixDataset)
    batches.seek(2)
    assert elements(batches.take(2).unbatch()) == expected[2 * batch_size : 4 * batch_size]


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("batch_size", [None, 5])
def test_elements_alternate_as_they_are(folder, kind, batch_size):
    def inputs():
        options = {"batch_size": batch_size, "shuffle": True}
        return [make(kind, folder, seed=seed, **options) for seed in (1, 2)]

    expected = first(90, mixed(list(map(epochs_of, inputs())), [7, 3]))
    ours = tfe.mix(inputs(), [0.7, 0.3])
    assert ours.element_spec == inputs()[0].element_spec
    assert ours.cardinality() == tf.data.INFINITE_CARDINALITY
    assert elements(ours.take(90)) == expected
    for place in (0, 1, 35, 80):
        ours.seek(batch=place)
        assert elements(ours.prefetch(2).take(10)) == expected[place : place + 10]


@pytest.mark.parametrize("padding", [{}, {"pad": True}, {"pad": True, "pad_to_multiple": 4}])
def test_text_is_batched_as_its_source_would(tmp_path, padding):
    vocab = tfe.Vocab([str(i) for i in range(30)])

    def text(name, lines, **options):
        (tmp_path / name).write_text("".join(" ".join(line) + "\n" for line in lines))
        return tfe.TokenizedTextDataset(tmp_path / name, vocab=vocab, **options)

    def inputs(**options):
        lines = [[str(i)] * (i % 6) for i in range(30)]
        return [text("a", lines[:23], **options), text("b", lines[23:], **options)]

    ids = first(70, mixed(list(map(epochs_of, inputs(**SHUFFLED))), [2, 1]))
    lines = [[vocab.tokens[i] for i in line] for line in ids]
    expected = text("mixed", lines, batch_size=7, drop_remainder=True, **padding)
    ours = tfe.mix(inputs(**SHUFFLED, **padding), [2, 1], batch_size=7)
    assert ours.element_spec == expected.element_spec
    assert elements(ours.take(10)) == (expected := elements(expected))
    ours.seek(batch=6)
    assert elements(ours.take(4)) == expected[6:]


def lines(folder, **options):
    return make("text", folder, **SHUFFLED, **options).map(lambda ids: ids[..., 0])


# Each gives scalars or batches of them.
INPUTS = {
    "map": lambda _: numbered(1, 7, **SHUFFLED).map(lambda x: -x, num_parallel_calls=2),
    "repeat": lambda _: numbered(1, 7, **SHUFFLED).repeat(2).prefetch(3),
    "endless": lambda _: numbered(1, 7, **SHUFFLED).repeat().with_options(tf.data.Options()),
    "shard": lambda _: numbered(1, 20, shard=(2, 1), **SHUFFLED),
    "zip": lambda _: tf.data.Dataset.zip(numbered(1, 7, **SHUFFLED), numbered(2, 9)).map(tf.add),
    "text": lines,
    "batch": lambda _: numbered(1, 7, **SHUFFLED).map(tf.abs).batch(3).map(tf.reduce_sum),
    "batched text": lambda folder: lines(folder).batch(5, True).map(tf.reduce_sum),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_anything_that_resume_follows_is_an_input(folder, kind):
    streams = [epochs_of(own.take(99)) for own in (INPUTS[kind](folder), numbered(0, 5))]
    expected = first(96, mixed(streams, [3, 1]))
    single = tfe.mix({"a": INPUTS[kind](folder), "b": numbered(0, 5)}, {"b": 1, "a": 3})
    assert elements(single.take(96)) == expected
    for place in (0, 3, 10):
        single.seek(8 * place + 1)
        assert elements(single.take(9)) == expected[8 * place + 1 :][:9]
        (fused := single.batch(8)).seek(place)
        assert elements(fused.take(2).unbatch()) == expected[8 * place :][:16]


@pytest.mark.parametrize("kind", SOURCES)
def test_one_dataset_may_be_given_twice(folder, kind):
    def mixture(new):
        inner = tfe.mix([new(), new().map(tf.negative).prefetch(1).repeat()])
        return tfe.mix([new(), inner], [1, 3])

    one = make(kind, folder, **SHUFFLED)
    shared, apart = mixture(lambda: one), mixture(lambda: make(kind, folder, **SHUFFLED))
    shared.seek(50)
    assert elements(shared.take(50)) == elements(apart.take(100))[50:]


def test_what_a_map_gives_is_batched_as_ragged_batch_would():
    def source(number):
        def shapes(x):
            square = tf.fill([x % 3, x % 4, 2], x)
            return square, tf.RaggedTensor.from_tensor(square, row_splits_dtype=tf.int32)

        return numbered(number, 9).map(shapes)

    rows = first(12, mixed([epochs_of(source(0)), epochs_of(source(1))], [1, 1]))
    dense, ragged = next(iter(tfe.mix([source(0), source(1)], batch_size=12)))
    assert dense.to_list() == ragged.to_list() == [row for row, _ in rows]


@pytest.mark.parametrize("drop_remainder", [False, True])
def test_a_fused_batch_has_the_spec_of_tensorflows(drop_remainder):
    single = tfe.mix([numbered(0, 5, batch_size=2, drop_remainder=True)])
    fused, core = single.batch(3, drop_remainder), tf.data.Dataset.batch(single, 3, drop_remainder)
    assert isinstance(fused, tfe.MixDataset) and fused.element_spec == core.element_spec
    assert elements(fused.take(1)) == elements(core.take(1)) == [[[0, 1], [2, 3], [0, 1]]]


def test_a_far_place_is_reached_by_arithmetic():
    batches = tfe.mix([numbered(0, 7, **SHUFFLED), numbered(1, 11)], [0.7, 0.3], batch_size=1000)
    batches.seek(batch=10**12)
    batch = next(iter(batches)).numpy()
    epoch, skipped = divmod(7 * 10**14, 7)
    (alone := numbered(0, 7, **SHUFFLED)).seek(epoch, skipped)
    assert batch[batch < 1000].tolist() == elements(alone.repeat().take(700))
    assert batch[batch >= 1000].tolist() == [1000 + (3 * 10**14 + i) % 11 for i in range(300)]
    with pytest.raises(ValueError, match="the last is 2"):
        batches.seek(batch=2**62)


def test_two_filters_balance_the_classes(tmp_path):
    path = write(
        {"x": np.arange(1000), "y": np.arange(1000) % 100 == 0}, tmp_path / "a", block_rows=99
    )
    classes = [
        tfe.ArrowDataset(path, "x", filter=pc.field("y") == y, shuffle=True) for y in (False, True)
    ]
    batches = np.array(elements(tfe.mix(classes, batch_size=20).take(99)))
    assert ((batches % 100 == 0).sum(axis=1) == 10).all()
    assert Counter(batches.flat) == {x: 1 if x % 100 else 99 for x in range(1000)}


@pytest.mark.parametrize(
    "weights",
    [
        (70, 30),
        np.float32([0.7, 0.3]),
        tf.constant([0.7, 0.3]),
        [Fraction(7, 3), 1],
        [7e300, 3e300],
    ],
)
def test_only_the_ratios_count(weights):
    ours = tfe.mix([numbered(0, 1), numbered(1, 1)], weights, batch_size=10)
    ours.seek(10**15)
    assert elements(ours.take(1)) == [[0, 1000, 0, 0, 0, 1000, 0, 0, 1000, 0]]


def test_a_bad_row_is_reported_and_the_other_input_loses_nothing():
    bad = tfe.ArrowDataset({"x": [1, None, 3]}, "x")
    iterator = iter(tfe.mix([numbered(1, 9), bad]))
    seen = [own for _ in range(6) for own in outcomes(itertools.islice(iterator, 1), limit=2)]
    assert [own for own in seen if isinstance(own, int)] == [1000, 1, 1001, 3, 1002]
    assert isinstance(seen[3], tf.errors.InvalidArgumentError)


def test_an_input_that_proves_empty_is_an_error():
    nothing = tfe.ArrowDataset({"ids": [[1]]}, "ids").filter(lambda _: False).repeat()
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"datasets\['a'\] is empty"):
        plain(next(iter(tfe.mix({"a": nothing.apply(tfe.pack(2))}))))


def ids(**options):
    return tfe.ArrowDataset({"ids": [[1], [2, 3]]}, tfe.Column("ids", **options))


def two():
    return [numbered(0, 3), numbered(1, 3)]


def blank(folder):
    (folder / "blank").write_text("\n\n")
    return tfe.TokenizedTextDataset(folder / "blank", skip_blank=True)


REFUSED = {
    "must hold a dataset": lambda _: tfe.mix([]),
    r"datasets\[1\] is empty": lambda _: tfe.mix([numbered(0, 3), numbered(1, 0)]),
    r"datasets\[0\] is empty": lambda _: tfe.mix(
        [numbered(0, 3, batch_size=4, drop_remainder=True)]
    ),
    r"datasets\['text'\] is empty": lambda folder: tfe.mix({"text": blank(folder).repeat()}),
    "one element_spec": lambda _: tfe.mix([numbered(0, 3), ids()]),
    "must be unbatched": lambda _: tfe.mix([numbered(0, 3, batch_size=2)], batch_size=4),
    "gives batches": lambda _: tfe.mix([tfe.mix(two(), batch_size=2).map(tf.abs)], batch_size=4),
    "pad in different ways": lambda _: tfe.mix([ids(pad=0), ids(pad=1)], batch_size=2),
    "cannot follow filter": lambda _: tfe.mix([numbered(0, 3).filter(lambda _: True)]),
    "deterministic=True": lambda _: tfe.mix([numbered(0, 3).map(tf.abs, 2, False)]),
    r"needs repeat\(\) before pack": lambda _: tfe.mix([ids().apply(tfe.pack(2))]),
    "repeat with a count": lambda _: tfe.mix([numbered(0, 3).repeat(2).batch(4)]),
    "read in two places": lambda _: tfe.mix([ids().repeat().apply(tfe.pack(2))] * 2),
    "known rank": lambda _: tfe.mix([ids().map(tf.sparse.from_dense)], batch_size=2),
    "each of 2 datasets": lambda _: tfe.mix(two(), [1]),
    r"weights\[1\] must be at least 0, got -1": lambda _: tfe.mix(two(), [2, -1]),
    "must be finite, got nan": lambda _: tfe.mix(two(), [1, float("nan")]),
    "must be finite, got inf": lambda _: tfe.mix(two(), [1, float("inf")]),
    "one above 0": lambda _: tfe.mix(two(), [0, 0.0]),
    r"has the keys \['b'\]": lambda _: tfe.mix({"a": ids()}, {"b": 1}),
    "at least 1, got 0": lambda _: tfe.mix(two(), batch_size=0),
    r"less than 2\*\*31": lambda _: tfe.mix(two(), batch_size=2**31),
}
MISTYPED = {
    "a list or a dict of datasets": lambda: tfe.mix(ids()),
    "must be a tf.data.Dataset, got 3": lambda: tfe.mix([3]),
    "is a dict, so weights must be one": lambda: tfe.mix({"a": ids()}, [1]),
    "is a list, so weights must be one": lambda: tfe.mix([ids()], {0: 1}),
    "must be a number, got '1'": lambda: tfe.mix([ids()], ["1"]),
}


@pytest.mark.parametrize("message", REFUSED)
def test_wrong_arguments(message, tmp_path):
    with pytest.raises(ValueError, match=message):
        REFUSED[message](tmp_path)


@pytest.mark.parametrize("message", MISTYPED)
def test_wrong_types(message):
    with pytest.raises(TypeError, match=message):
        MISTYPED[message]()
