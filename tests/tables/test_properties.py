"""Drawn schemas, nulls, slices, chunks and batch sizes, against pyarrow."""

import decimal
import random

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st

from tests import table_files
from tests.tables.oracle import expected_batches, expected_rows, read

INTEGERS = [pa.int8(), pa.int16(), pa.int32(), pa.int64()]
INTEGERS += [pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
TIMES = [pa.date32(), pa.time32("ms"), pa.time64("ns"), pa.duration("s"), pa.timestamp("us", "UTC")]
BYTES = [pa.string(), pa.large_string(), pa.binary(), pa.binary(3)]
OTHERS = [pa.bool_(), pa.float16(), pa.float32(), pa.float64(), pa.null()]
DECIMALS = [pa.decimal128(9, 2), pa.decimal128(38, 18), pa.decimal256(60, 5)]
PARQUET_SCALARS = INTEGERS + TIMES + BYTES + OTHERS + DECIMALS
IPC_SCALARS = [*PARQUET_SCALARS, pa.string_view(), pa.binary_view(), pa.date64()]


def nested_types(scalars, with_encodings):
    def wrap(inner):
        options = [
            inner.map(pa.list_),
            inner.map(pa.large_list),
            st.lists(inner, min_size=1, max_size=3).map(
                lambda types: pa.struct({f"m{i}": t for i, t in enumerate(types)})
            ),
            inner.map(lambda item: pa.map_(pa.string(), item)),
        ]
        if with_encodings:
            plain = inner.filter(
                lambda t: not hasattr(t, "index_type") and not hasattr(t, "run_end_type")
            )
            options += [
                st.builds(pa.list_, inner, st.integers(1, 3)),
                inner.map(pa.list_view),
                inner.map(pa.large_list_view),
                st.builds(pa.dictionary, st.sampled_from(INTEGERS), plain),
                st.builds(pa.run_end_encoded, st.sampled_from(INTEGERS[1:4]), plain),
            ]
        return st.one_of(options)

    return st.recursive(st.sampled_from(scalars), wrap, max_leaves=4)


def scalar_value(arrow, rng):
    if pa.types.is_integer(arrow):
        limits = np.iinfo(arrow.to_pandas_dtype())
        return rng.choice([limits.min, limits.max, rng.randint(limits.min, limits.max)])
    if pa.types.is_temporal(arrow):
        return rng.randrange(1000) * (86_400_000 if arrow == pa.date64() else 1)
    if pa.types.is_floating(arrow):
        return arrow.to_pandas_dtype()(rng.choice([np.nan, np.inf, rng.uniform(-9, 9), 1e-6]))
    if pa.types.is_decimal(arrow):
        limit = 10 ** rng.randint(1, arrow.precision) - 1
        return decimal.Decimal(f"{rng.randint(-limit, limit)}e-{arrow.scale}")
    if arrow in (pa.bool_(), pa.null()):
        return None if arrow == pa.null() else rng.random() < 0.5
    if "string" in str(arrow):
        return "".join(rng.choices("a\0é字", k=rng.choice([0, 1, 5, 30])))
    return rng.randbytes(3 if arrow == pa.binary(3) else rng.choice([0, 12, 13, 40]))


def random_array(arrow, length, null_rate, rng):
    """Built from buffers, with an offset at every level and data under the nulls."""
    skip = rng.choice([0, 0, 3])
    total = length + skip
    present = [rng.random() >= null_rate for _ in range(total)]
    validity = pa.array(present, pa.bool_()).buffers()[1]

    def child(child_type, size):
        return random_array(child_type, size, null_rate, rng)

    def from_buffers(buffers, children):
        return pa.Array.from_buffers(arrow, total, [validity, *buffers], children=children)

    offset_type = np.int64 if str(arrow).startswith("large") else np.int32
    sizes = np.array([rng.randrange(4) for _ in range(total)], offset_type)
    offsets = pa.py_buffer(np.cumsum([1, *sizes]).astype(offset_type))
    items = int(sizes.sum()) + 2
    if pa.types.is_struct(arrow):
        array = from_buffers([], [child(field.type, total) for field in arrow])
    elif pa.types.is_fixed_size_list(arrow):
        array = from_buffers([], [child(arrow.value_type, total * arrow.list_size)])
    elif pa.types.is_map(arrow):
        members = [random_array(pa.string(), items, 0, rng), child(arrow.item_type, items)]
        entries = pa.StructArray.from_arrays(members, fields=[arrow.key_field, arrow.item_field])
        array = from_buffers([offsets], [entries])
    elif pa.types.is_list_view(arrow) or pa.types.is_large_list_view(arrow):
        starts = np.array([rng.randrange(4) for _ in range(total)], offset_type)
        array = from_buffers(map(pa.py_buffer, (starts, sizes)), [child(arrow.value_type, 7)])
    elif hasattr(arrow, "value_field"):
        array = from_buffers([offsets], [child(arrow.value_type, items)])
    elif pa.types.is_dictionary(arrow):
        indices = pa.array([rng.randrange(4) if p else None for p in present], arrow.index_type)
        array = pa.DictionaryArray.from_arrays(indices, child(arrow.value_type, 4))
    elif pa.types.is_run_end_encoded(arrow):
        ends = pa.array(
            np.cumsum([rng.randint(1, 3) for _ in range(total + 1)]), arrow.run_end_type
        )
        array = pa.RunEndEncodedArray.from_arrays(ends, child(arrow.value_type, total + 1))
    else:
        array = pa.array([scalar_value(arrow, rng) if p else None for p in present], arrow)
    return array.slice(skip, length)


def check_round_trip(data, folder, arrow, form):
    rng = random.Random(data.draw(st.integers(0, 2**32)))
    null_rate = data.draw(st.sampled_from([0, 0.05, 0.3]))
    lengths = data.draw(st.lists(st.integers(0, 9), min_size=1, max_size=3))
    column = pa.chunked_array([random_array(arrow, n, null_rate, rng) for n in lengths], arrow)
    table = pa.table({"c": column, "n": np.arange(len(column))})
    try:
        source = table_files.write(table, folder / "data", form, data.draw(st.integers(1, 20)))
    except pa.ArrowNotImplementedError as error:
        # pyarrow 24 writes no Parquet from lists that have items under a null.
        assume("non-zero length null components" not in str(error))
        raise
    if form == "parquet":
        column = pq.read_table(source)["c"]
    elif "stream" in form:
        try:
            pa.ipc.open_stream(source).read_all()
        except OSError:  # pyarrow miswrites some empty slices of nested lists.
            reject()
    size = data.draw(st.integers(1, 9))
    for fill_nulls in (False, True):
        rows = expected_rows(column, fill_nulls)
        assert read(source, "c", fill_nulls=fill_nulls) == rows
        assert read(source, "c", fill_nulls=fill_nulls, batch_size=size) == expected_batches(
            rows, size
        )

    options = {"fill_nulls": True, "shuffle": True, "seed": 1, "filter": pc.field("n") != 2}
    shuffled = read(source, ("n", "c"), batch_size=size, **options)
    order = [number for numbers, _ in shuffled for number in numbers]
    assert sorted(order) == [number for number in range(len(rows)) if number != 2]
    assert [batch for _, batch in shuffled] == expected_batches([rows[i] for i in order], size)


@pytest.mark.parametrize("form", ["memory", "stream", "lz4 stream"])
@settings(max_examples=40)
@given(data=st.data(), arrow=nested_types(IPC_SCALARS, with_encodings=True))
def test_arrow_data_equals_pyarrow(tmp_path, form, data, arrow):
    check_round_trip(data, tmp_path, arrow, form)


@pytest.mark.parametrize("form", ["parquet", "zstd file"])
@settings(max_examples=20)
@given(data=st.data(), arrow=nested_types(PARQUET_SCALARS, with_encodings=False))
def test_files_equal_pyarrow(tmp_path, form, data, arrow):
    check_round_trip(data, tmp_path, arrow, form)
