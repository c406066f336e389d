"""python -m tfdata_ext, and the checks at build and import."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import ROOT, child_environment
from tests.table_files import damage_row_group, numbers, write
from tfdata_ext.__main__ import main


def test_version(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    printed = capsys.readouterr().out
    assert all(module.__version__ in printed for module in (tfe, tf, pa))


def test_inspect(tmp_path, capsys):
    choice = pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [pa.array([1, 2])])
    table = {"age": [30, None], "ids": [[1], []], "odd\n": ["\x1b[2J\n", "x" * 999], "u": choice}
    write(table, tmp_path / "year=2024" / "a.arrow", "file")
    assert main(["inspect", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    lines = [" ".join(line.split()) for line in printed.splitlines()]
    assert lines[:3] == ["Files: 1", f"{tmp_path}/year=2024/a.arrow ipc 2 rows", "Rows: 2"]
    assert "age int64 TensorSpec([], int64) 1" in lines
    assert "ids list<item: int64> TensorSpec([None], int64) 0" in lines
    assert any(line.startswith("u sparse_union") and "cannot be read" in line for line in lines)
    assert lines[-3:] == [
        r"age ids odd\n year",
        r"30 [1] '\x1b[2J\n' 2024",
        f"null [] '{'x' * 56}... 2024",
    ]


def test_inspect_reports_errors_in_one_line(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("a,b\n")
    (tmp_path / "cut").write_bytes(b"PAR1....")
    for name, cause in (("a.csv", "read_csv"), ("cut", "damaged"), ("none", "No file")):
        assert main(["inspect", str(tmp_path / name)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line and name in line


def test_inspect_cuts_and_aligns_odd_names_and_wide_tables(tmp_path, capsys):
    table = {"": ["東京", "abcd"], "n" * 5000: [1, 2], **{f"c{i}": [1, 2] for i in range(300)}}
    table["s"] = [{f"member{i}": i for i in range(200)}] * 2
    assert main(["inspect", str(write(table, tmp_path / "a", "parquet"))]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) < 500
    assert any(line.startswith("  c299 ") for line in lines)
    title, names, first, second = lines[-4:]
    assert title == "First rows of the first 30 columns:"
    assert [names[:11], first[:9], second[:11]] == ["  ''      n", "  '東京'  1", "  'abcd'  2"]


def test_inspect_shows_each_split_of_a_huggingface_folder(tmp_path, capsys):
    splits = {"test": {"x": [1]}, "train": {"x": [1, 2, 3]}}
    saved = {split: datasets.Dataset.from_dict(rows) for split, rows in splits.items()}
    datasets.DatasetDict(saved).save_to_disk(tmp_path / "saved")
    for split, rows in splits.items():
        write(rows, tmp_path / "hub" / "data" / f"{split}-00000-of-00001.parquet", "parquet")
    (tmp_path / "hub" / "README.md").write_text("# A card")
    for folder in ("saved", "hub"):
        assert main(["inspect", str(tmp_path / folder)]) == 0
        found = re.findall(r"^(?:Split|Rows): (.*)", capsys.readouterr().out, re.MULTILINE)
        assert found == ["test", "1", "train", "3"]


def test_inspect_shows_configurations(tmp_path, capsys):
    for number, path in enumerate(["a/train", "a/test", "b/train"], 1):
        write(numbers(number), tmp_path / path / "0000.parquet")

    def shown(*flags):
        assert main(["inspect", str(tmp_path), *flags]) == 0
        return re.findall(r"^(?:Configuration|Split|Rows): (.*)", capsys.readouterr().out, re.M)

    assert shown() == ["a", "test", "2", "train", "1", "b", "3"]
    assert shown("--config", "a", "--split", "train") == ["train", "1"]
    assert main(["inspect", str(tmp_path), "--config", "c"]) == 1
    assert "['a', 'b']" in capsys.readouterr().err


def test_inspect_lists_the_columns_of_a_file_with_a_damaged_page(tmp_path, capsys):
    path = write(numbers(10_000), tmp_path / "a", "parquet", block_rows=10_000)
    damage_row_group(path, 0)
    assert main(["inspect", str(path)]) == 1
    printed = capsys.readouterr()
    assert "TensorSpec([], int64)" in printed.out
    assert printed.err.startswith(f"error: {path}: row group 0") and "[Op:" not in printed.err


def test_progress_shows_only_on_a_terminal(tmp_path, capsys, monkeypatch):
    arguments = ["inspect", str(write(numbers(200_000), tmp_path / "a"))]
    main(arguments)
    assert capsys.readouterr().err == ""
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        main(arguments)
        assert b"Counting nulls: " in os.read(screen, 1000)
    os.close(screen)


@pytest.mark.parametrize(
    "origin, argument",
    [
        ({"url": "file:///src", "dir_info": {}}, "file:///src"),
        ({"url": "file:///src", "vcs_info": {"commit_id": "abc"}}, "git+file:///src@abc"),
        ({"url": "file:///a.whl", "archive_info": {}}, "<path or git URL of tfdata_ext>"),
    ],
)
def test_a_version_mismatch_is_a_plain_import_error(tmp_path, origin, argument):
    (tmp_path / "tfdata_ext-0.dist-info").mkdir()
    (tmp_path / "tfdata_ext-0.dist-info" / "direct_url.json").write_text(json.dumps(origin))
    package = shutil.copytree(Path(tfe.__file__).parent, tmp_path / "tfdata_ext")
    (package / "built_for.json").unlink()
    versions = {"tensorflow": tf.__version__, "pyarrow": "9.0.0"}
    (package / "built_for.json").write_text(json.dumps(versions))
    command = [sys.executable, "-c", "import tfdata_ext"]
    environment = child_environment(PYTHONSAFEPATH="")
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "ImportError: tfdata_ext was built for pyarrow 9.0.0" in result.stderr
    assert (
        f"--force-reinstall --no-deps --no-cache-dir --no-build-isolation {argument}\n"
        in result.stderr
    )


def test_a_missing_compiler_is_a_plain_message(tmp_path):
    command = [sys.executable, shutil.copy(ROOT / "setup.py", tmp_path), "--quiet", "build_ext"]
    environment = child_environment(CXX="no-such-compiler")
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "needs `no-such-compiler` to compile its kernels. Install g++" in result.stderr
