"""More text than a Category may hold is refused for that reason, within twice the limit."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_ext as tfe
from tests.helpers import run_python
from tests.table_files import FORMS, write
from tfdata_ext._tables.row_widths import widest_row_bytes
from tfdata_ext._tables.table import open_table


@pytest.mark.slow
def test_adapt_stops_at_the_limit(tmp_path):
    values = np.zeros((4000, 1000), np.int64)  # 32 MB, which compress to nearly nothing.
    offsets = pa.py_buffer(np.arange(len(values) + 1, dtype=np.int32) * values[0].nbytes)
    column = pa.Array.from_buffers(pa.binary(), len(values), [None, offsets, pa.py_buffer(values)])
    options = {"use_dictionary": False, "write_statistics": False, "compression": "lz4"}
    with pq.ParquetWriter(tmp_path / "a", pa.schema({"s": pa.binary()}), **options) as writer:
        for group in range(40):
            values[:, 0] = np.arange(len(values)) + group * len(values)
            writer.write_table(pa.table({"s": column}))
    code = """
        import resource, sys
        import tfdata_ext as tfe
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        try:
            tfe.adapt(tfe.Category("s"), sys.argv[1])
        except ValueError as error:
            print(error)
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) >> 10)
    """
    message, megabytes = run_python(code, tmp_path / "a").splitlines()
    assert "or 1 GiB. Hash them" in message and int(megabytes) < 2048


def test_given_values_are_refused_before_they_are_copied():
    with pytest.raises(ValueError, match=r"of 1,048,576,000,000 bytes.*1 GiB"):
        tfe.Category("s", ["x" * (1 << 20)] * 1_000_000)


@pytest.mark.parametrize("form", FORMS)
def test_long_values_are_noticed_in_every_form(tmp_path, form):
    texts = [f"{i:5000}" for i in range(100)]
    table = open_table(write({"n": range(100), "s": texts}, tmp_path / "a", form, 30))
    assert 5000 <= widest_row_bytes(table, {"s"}) < 6000
    assert widest_row_bytes(table, set()) == 0
