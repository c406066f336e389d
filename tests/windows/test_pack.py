"""`pack` against a plain Python packer."""

import contextlib

import keras
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfdata_ext as tfe
from tests.helpers import check_checkpoints, elements, outcomes, with_symbolic_checkpoints
from tests.windows.helpers import Dataset, dataset_ops
from tests.windows.plain_packer import in_batches, numbered, plain_pack
from tfdata_ext._base.native import ops

SEQUENCES = numbered([3, 0, 4, 1, 2, 4, 0, 3, 1, 1, 2])


def ragged(sequences):
    values = tf.constant([token for sequence in sequences for token in sequence], tf.int64)
    return tf.RaggedTensor.from_row_lengths(values, tf.constant([*map(len, sequences)], tf.int64))


def source(sequences, batch_size=None, **options):
    table = pa.table({"ids": pa.array(sequences, pa.list_(pa.int64()))})
    return tfe.ArrowDataset(table, "ids", batch_size=batch_size, **options)


def tokens_of(rows):
    return [t for row in rows for t, i in zip(row["values"], row["segment_ids"], strict=True) if i]


@settings(max_examples=60)
@given(
    lengths=st.lists(st.integers(0, 30), min_size=1, max_size=40),
    length=st.integers(1, 12),
    split=st.booleans(),
    open_rows=st.integers(1, 5),
    block=st.sampled_from([None, 1, 3, 50]),
    batch=st.tuples(st.integers(1, 4), st.booleans()),
)
def test_every_token_is_kept_once_and_in_order(lengths, length, split, open_rows, block, batch):
    sequences = numbered(lengths if split else [own % (length + 1) for own in lengths])
    packed = source(sequences, block).apply(
        tfe.pack(length, split=split, open_rows=open_rows, pad_value=-1)
    )
    rows = elements(packed)
    assert rows == plain_pack(sequences, length, split, open_rows, pad_value=-1)
    assert elements(packed.batch(*batch)) == in_batches(rows, *batch)

    tokens = tokens_of(rows)
    assert sorted(tokens) == [token for sequence in sequences for token in sequence]
    for sequence in filter(None, sequences):
        start = tokens.index(sequence[0])
        assert tokens[start : start + len(sequence)] == sequence


FORMS = {
    "one batch": lambda: Dataset.from_tensors(ragged(SEQUENCES)),
    "narrow splits": lambda: Dataset.from_tensors(ragged(SEQUENCES).with_row_splits_dtype("int32")),
    "slices": lambda: Dataset.from_tensor_slices(ragged(SEQUENCES)),
    "batched slices": lambda: Dataset.from_tensor_slices(ragged(SEQUENCES)).batch(4),
    "ragged_batch": lambda: source(SEQUENCES).ragged_batch(4),
    "unbatched": lambda: source(SEQUENCES, 4).unbatch(),
    "empty batches": lambda: Dataset.from_tensors(ragged([])).concatenate(source(SEQUENCES, 4)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_that_sequences_take(form):
    assert elements(FORMS[form]().apply(tfe.pack(5))) == plain_pack(SEQUENCES, 5)


def test_a_nest_keeps_its_structure_and_pads_each_leaf():
    words = tf.ragged.constant([["a", "b" * 50], ["c"]])
    nest = {"words": words, "more": (words == "a", tf.ones_like(words, tf.float16))}
    packed = Dataset.from_tensors(nest).apply(
        tfe.pack(4, pad_value={"words": "_", "more": (True, 0.5)})
    )
    assert packed.element_spec["values"]["more"][1] == tf.TensorSpec([4], tf.float16)
    assert packed.element_spec["positions"] == tf.TensorSpec([4], tf.int32)
    assert elements(packed)[0]["values"] == {
        "words": [b"a", b"b" * 50, b"c", b"_"],
        "more": ([True, False, False, True], [1, 1, 1, 0.5]),
    }


def test_lines_of_text(tmp_path):
    (tmp_path / "a.txt").write_text("a b\n\nb\n")
    lines = tfe.TokenizedTextDataset(tmp_path / "a.txt", vocab=tfe.Vocab(["a", "b"]), batch_size=2)
    assert elements(lines.apply(tfe.pack(4))) == plain_pack([[4, 5], [5]], 4)


@pytest.mark.parametrize("drop_remainder", [False, True])
def test_batch_fuses_and_equals_core(drop_remainder):
    packed = FORMS["one batch"]().apply(tfe.pack(4))
    ours, core = packed.batch(4, drop_remainder), Dataset.batch(packed, 4, drop_remainder)
    assert dataset_ops(ours) == ["TensorDataset", "Ext>PackDataset"]
    assert ours.element_spec == core.element_spec
    assert elements(ours.batch(1)) == elements(core.batch(1))
    assert [*map(elements, keras.utils.split_dataset(ours, left_size=3))] == [
        *map(elements, keras.utils.split_dataset(core, left_size=3))
    ]


def test_the_length_is_known_only_if_the_input_is_empty_or_endless():
    lengths = [source(SEQUENCES).repeat(n).apply(tfe.pack(4)).cardinality() for n in (0, 1, -1)]
    assert lengths == [0, tf.data.UNKNOWN_CARDINALITY, tf.data.INFINITE_CARDINALITY]


def test_huge_arguments_take_only_the_room_of_their_rows():
    packed = source(SEQUENCES).apply(tfe.pack(4, split=False, open_rows=2**62)).batch(2**62)
    assert elements(packed) == in_batches(plain_pack(SEQUENCES, 4, False, 99), 99)
    (error,) = outcomes(source(SEQUENCES).apply(tfe.pack(2**31 - 1)))
    assert "over the limit" in error.message


def test_dropping_an_iterator_cancels_endless_empty_sequences():
    sequences = Dataset.range(2**62).map(lambda i: tf.ones([tf.maximum(1 - i, 0)]))
    iterator = iter(sequences.apply(tfe.pack(1)).prefetch(1))
    assert next(iterator)["values"] == 1
    del iterator


def unknown_rank():
    items = [*SEQUENCES[:3], [[98], [99]], *SEQUENCES[3:]]
    return Dataset.from_generator(lambda: items, output_signature=tf.TensorSpec(None, tf.int64))


def failing_map():
    sequences = source([*SEQUENCES[:3], [-1], *SEQUENCES[3:]])
    return sequences.map(lambda ids: tf.gather(tf.range(99, dtype=tf.int64), ids))


FAULTS = {
    "rank 2": unknown_rank,
    "is not in": failing_map,
    "5 tokens does not fit in a row of 4": lambda: source(
        [*SEQUENCES[:3], [99] * 5, *SEQUENCES[3:]], 5
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_an_error_names_its_cause_and_loses_no_other_sequence(cause):
    batches = FAULTS[cause]().apply(tfe.pack(4, split=False, open_rows=1)).batch(3)
    (error,) = (seen for seen in outcomes(batches) if isinstance(seen, Exception))
    assert isinstance(error, tf.errors.InvalidArgumentError) and cause in error.message
    assert elements(batches.ignore_errors()) == in_batches(plain_pack(SEQUENCES, 4, False, 1), 3)


def disagreeing():
    first = [[90], *SEQUENCES[:3], [], *SEQUENCES[3:]]
    second = [[90, 91], *SEQUENCES[:3], [92], *SEQUENCES[3:]]
    return Dataset.zip(source(first, 6), source(second, 6)).apply(tfe.pack(4))


def test_lengths_that_disagree_cost_only_their_own_sequence():
    first, second = (seen for seen in outcomes(disagreeing()) if isinstance(seen, Exception))
    assert "lengths 1 and 2" in first.message and "lengths 0 and 1" in second.message
    expected = [{**row, "values": (row["values"],) * 2} for row in plain_pack(SEQUENCES, 4)]
    assert elements(disagreeing().ignore_errors()) == expected


def test_batches_of_different_sizes_are_refused():
    (error,) = outcomes(Dataset.from_tensors((ragged([[1]]), ragged([[1], []]))).apply(tfe.pack(2)))
    assert "hold 1 and 2 sequences" in error.message


@pytest.mark.parametrize(
    "element, arguments, error, message",
    [
        (1, {}, ValueError, "rank 0.*one value for a whole sequence"),
        (np.ones([2, 3]), {}, ValueError, "rank 2.*Padding would be packed"),
        (tf.ragged.constant([[[1]], []]), {}, ValueError, "rank 3"),
        (tf.ragged.constant([[[1]], []], ragged_rank=1), {}, ValueError, "rank 3"),
        ((ragged([[1]]), [1]), {}, ValueError, "not both"),
        (tf.sparse.eye(1), {}, TypeError, "SparseTensorSpec"),
        (["a"], {}, TypeError, "pad_value is 0, which is no string"),
        ([1], {"pad_value": (0, 0)}, ValueError, "structure"),
        ([1], {"length": 0}, ValueError, "length must be at least 1, got 0"),
        ([1], {"length": 2**31}, ValueError, "got 2147483648"),
        ([1], {"length": Dataset.range(1)}, TypeError, r"apply\(pack\(length"),
        ([1], {"open_rows": 1.5}, TypeError, "open_rows must be an integer, got 1.5"),
        ([1], {"split": "no"}, TypeError, "split must be True or False"),
    ],
)
def test_bad_arguments(element, arguments, error, message):
    with pytest.raises(error, match=message):
        Dataset.from_tensors(element).apply(tfe.pack(**{"length": 4, **arguments}))


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"pad_values": [tf.zeros([1], tf.int64)]}, "must be a scalar"),
        ({"pad_values": [tf.zeros([], tf.int64)] * 2}, "pad_values has 2"),
        ({"pad_values": [0.0], "output_types": [tf.int32, tf.int32, tf.float32]}, "in place of"),
        ({"output_types": [tf.int32] * 3}, "output_types must be"),
        ({"batch_size": 2}, "is declared"),
        ({"length": 2**31}, "less than"),
    ],
)
def test_the_op_refuses_inconsistent_attrs(changes, message):
    packed = source(SEQUENCES).apply(tfe.pack(4))
    arguments = {"pad_values": packed._pads, "length": 4, **packed._flat_structure, **changes}
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        upstream, state = packed._upstream._variant_tensor, packed._state.tensor()
        variant = ops.ext_pack_dataset(upstream, state, **arguments)
        specs = tuple(tf.TensorSpec([4], dtype) for dtype in arguments["output_types"])
        elements(tf.data.experimental.from_variant(variant, specs))


def sought():
    packed = source(SEQUENCES, 3).apply(tfe.pack(4))
    packed.seek(batch=3)
    return packed


PIPELINES = {
    "split": lambda: source([*SEQUENCES, [99] * 9], 3).apply(tfe.pack(4)),
    "whole": lambda: source(SEQUENCES).apply(tfe.pack(4, split=False, open_rows=3)),
    "batched": lambda: FORMS["batched slices"]().apply(tfe.pack(4, split=False)).batch(2),
    "epochs": lambda: (
        source(SEQUENCES, 4, shuffle=True, seed=1).repeat(2).apply(tfe.pack(3)).batch(3).prefetch(2)
    ),
    "strings": lambda: (
        source(SEQUENCES, 4).map(tf.strings.as_string).apply(tfe.pack(6, pad_value=""))
    ),
}


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("case", PIPELINES)
def test_checkpoints_at_every_position(case, symbolic):
    check_checkpoints(PIPELINES[case], symbolic)


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_checkpoint_after_an_error_repeats_no_row(tmp_path, symbolic):
    options = tf.data.Options()
    options.experimental_symbolic_checkpoint = symbolic
    options.experimental_optimization.inject_prefetch = False  # It would hide a lost update.
    packed = disagreeing().with_options(options)
    iterator, rows, expected = iter(packed), 0, elements(disagreeing().ignore_errors())
    while rows < len(expected):
        with contextlib.suppress(tf.errors.InvalidArgumentError):
            next(iterator)
            rows += 1
        restored = iter(packed)
        tf.train.Checkpoint(it=restored).read(
            tf.train.Checkpoint(it=iterator).write(tmp_path / "c")
        )
        assert [row for row in outcomes(restored) if isinstance(row, dict)] == expected[rows:]


@pytest.mark.parametrize("symbolic", [False, True])
def test_a_checkpoint_keeps_a_seek_and_overrules_another(tmp_path, symbolic):
    wrap = with_symbolic_checkpoints if symbolic else lambda dataset: dataset
    path = tf.train.Checkpoint(it=iter(wrap(sought()))).write(str(tmp_path / "c"))
    packed = sought()
    packed.seek(batch=1)
    restored = iter(wrap(packed))
    tf.train.Checkpoint(it=restored).read(path)
    assert elements(restored) == plain_pack(SEQUENCES, 4)[3:]
    assert elements(packed) == plain_pack(SEQUENCES, 4)


@pytest.mark.parametrize(
    "other", [{"length": 5}, {"length": 4, "split": False}, {"length": 4, "pad_value": 1}]
)
def test_a_checkpoint_of_other_arguments_is_refused(tmp_path, other):
    saved = iter(source(SEQUENCES).apply(tfe.pack(4)))
    path = tf.train.Checkpoint(it=saved).write(str(tmp_path / "c"))
    with pytest.raises(tf.errors.OpError, match="other arguments"):
        tf.train.Checkpoint(it=iter(source(SEQUENCES).apply(tfe.pack(**other)))).read(path)


@pytest.mark.parametrize("case", PIPELINES)
def test_graphs_round_trip(case):
    dataset = PIPELINES[case]()
    variant = tf.raw_ops.DatasetFromGraph(graph_def=dataset._as_serialized_graph())
    copy = tf.data.experimental.from_variant(variant, dataset.element_spec)
    assert elements(copy) == elements(dataset)


def test_in_a_function_a_dataset_function_and_a_saved_model(tmp_path):
    def packed(batch):
        return Dataset.from_tensors(batch).apply(tfe.pack(4)).batch(2)

    module = tf.Module()
    module.pack = tf.function(packed, [tf.RaggedTensorSpec([None, None], tf.int64)])
    tf.saved_model.save(module, str(tmp_path))
    expected = in_batches(plain_pack(SEQUENCES, 4), 2)
    for function in (module.pack, tf.saved_model.load(str(tmp_path)).pack):
        assert elements(function(ragged(SEQUENCES))) == expected
    assert elements(FORMS["one batch"]().flat_map(packed)) == expected


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("batch_size", [None, 2])
def test_seek_packs_from_the_start_and_drops_elements(split, batch_size):
    shuffled = source(SEQUENCES, 3, shuffle=True, seed=1).repeat(3).map(lambda ids: ids + 1)
    packed = shuffled.apply(tfe.pack(4, split=split, open_rows=3))
    packed = packed.batch(batch_size) if batch_size else packed
    later, expected = packed.prefetch(1), elements(packed)
    for batch in (0, 1, 5, len(expected) - 1, len(expected), 2**63 - 1):
        packed.seek(batch=batch)
        iter(later)  # One that is never read takes nothing.
        assert elements(later) == expected[batch:]
    assert len(tokens_of(elements(later.unbatch() if batch_size else later))) == 63


def test_seek_counts_its_own_elements_and_holds_for_a_fused_batch():
    assert elements(sought().batch(2)) == in_batches(plain_pack(SEQUENCES, 4)[3:], 2)
    with pytest.raises(ValueError, match="batch must be at least 0, got -1"):
        sought().seek(batch=-1)
