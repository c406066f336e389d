"""Folders from the Hub and the caches, against `datasets.load_dataset` on the same folders."""

import json
import random
import shutil
import warnings

import datasets
import pytest
import yaml
from datasets.data_files import DataFilesDict, get_data_patterns

import tfdata_ext as tfe
from tests.helpers import elements
from tests.table_files import numbers, write
from tfdata_ext._huggingface.layouts import find_layout
from tfdata_ext._storage.location import Location

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


def fill(repo, paths, **card):
    """File number i holds the one row i."""
    for number, path in enumerate(paths.split()):
        write(numbers(1, number), repo / path, "stream" if path.endswith(".arrow") else "parquet")
    if card:
        (repo / "README.md").write_text(f"---\n{yaml.safe_dump(card)}---\n# A card\n")
    return repo


def read(source, split=None, config=None):
    return elements(tfe.from_huggingface(source, "x", split=split, config=config))


def loaded(repo, config=None, **options):
    return datasets.load_dataset(str(repo), config, cache_dir=repo.parent / "cache", **options)


def check_as_loaded(repo, config=None, source=None, **options):
    theirs = loaded(repo, None if options else config, **options)
    for split, rows in theirs.items():
        assert read(source or repo, split, config) == list(rows["x"]), split
    if len(theirs) > 1:
        with pytest.raises(ValueError, match="no split was given") as error:
            read(source or repo, None, config)
        assert all(repr(str(split)) in str(error.value) for split in theirs)


@pytest.mark.parametrize(
    "paths",
    [
        "train.parquet test.parquet",
        "training.parquet dev.parquet val_2.parquet my-eval.parquet",
        "train_10.parquet train_2.parquet test1.parquet",
        "train.arrow test.arrow",
        "train.parquet train.arrow test.parquet",
        "data/train.parquet data/valid.parquet .git/test.parquet __pycache__/test.parquet",
        "train/a.parquet train/b/c.parquet testing/train.parquet",
        "2024_train_set/a.parquet evaluation/a.parquet",
        "default/train/0000.parquet default/train/0001.parquet default/test/0000.parquet",
        "default/train-part0/0000.parquet default/train-part1/0000.parquet "
        "default/dev/0000.parquet",
        "default/squad-train.parquet default/squad-validation.parquet",
        "data/train-00000-of-00001-ab.parquet data/extra_rows-00000-of-00001-cd.parquet",
        "train-00001-of-00002.parquet train-00002-of-00002.parquet dev-00000-of-00001.parquet",
        "part-10.parquet part-2.parquet pretrained.parquet",
    ],
)
def test_splits_are_those_of_load_dataset(repo, paths):
    fill(repo, paths, license="mit")
    (repo / "LICENSE").write_text("Free.")
    (repo / "make.py").write_text("pass")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*train.arrow.*in no split")
        check_as_loaded(repo)


def test_random_names_are_sorted_into_splits_as_by_datasets(tmp_path):
    rng = random.Random(0)
    words = ["train", "training", "dev", "val", "valid", "test", "eval"]
    words += ["trains", "contest", "data", "en", "7", "x", "Train"]

    def name():
        return rng.choice("-._ ").join(rng.sample(words, rng.choice([1, 1, 2])))

    for number in range(150):
        repo = tmp_path / str(number)
        for _ in range(rng.randint(1, 5)):
            path = repo.joinpath(*(name() for _ in range(rng.randint(0, 2))), f"{name()}.parquet")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        theirs = DataFilesDict.from_patterns(get_data_patterns(str(repo)), str(repo))
        ours = find_layout(Location.of(repo)).config(None).splits
        assert ours.keys() == theirs.keys()
        for split, files in theirs.items():
            shared = any(set(files) & set(own) for key, own in theirs.items() if key != split)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if shared:
                    with pytest.raises(ValueError, match="belong to both"):
                        ours[split]()
                else:
                    assert list(map(str, ours[split]().files)) == list(dict.fromkeys(files))


def test_converted_folders_go_by_their_names(repo):
    fill(
        repo,
        "a/partial-train/0000.parquet a/test/0000.parquet a/test_hard/0000.parquet "
        "b/train/0000.parquet b/train/0002.parquet b/unsupervised/0000.parquet",
    )
    with pytest.raises(ValueError, match=r"configurations \['a', 'b'\], and none"):
        read(repo, "train")
    with pytest.raises(ValueError, match=r"partial conversion.*split='partial-train'"):
        read(repo, "train", "a")
    assert read(repo, "partial-train", "a") == [0]
    with pytest.warns(match="load_dataset would add.*test_hard"):
        assert read(repo, "test", "a") == [1]
    assert read(repo, "test_hard", "a") == [2] and read(repo / "b", "unsupervised") == [5]
    with pytest.raises(FileNotFoundError, match="gaps"):
        read(repo, "train", "b")


@pytest.mark.parametrize(
    "form", ["{}/{}-00000-of-00001.parquet", "data/{}/{}.parquet", "{}/{}/rows.parquet"]
)
def test_folders_are_configurations(repo, form):
    pairs = [(config, split) for config in ("en", "fr") for split in ("train", "test")]
    fill(repo, " ".join(form.format(*pair) for pair in pairs))
    check_as_loaded(repo, "fr", data_dir=form.partition("{")[0] + "fr")
    with pytest.warns(match="en.*fr.*config="):
        check_as_loaded(repo)
    with pytest.raises(ValueError, match=r"'en', 'fr'\], and there is no 'de'"):
        read(repo, "train", "de")


def test_names_that_would_mix_splits_are_refused(repo):
    fill(repo, "train.parquet train_test.parquet holdout.parquet")
    with pytest.raises(ValueError, match=r"train_test.*both"):
        read(repo, "train")
    (repo / "train_test.parquet").unlink()
    with pytest.raises(ValueError, match=r"holdout.*beside the split 'train'"):
        read(repo)
    with pytest.warns(match="holdout.*in no split"):
        assert read(repo, "train") == [0]


def test_a_split_of_another_format_is_refused_and_not_overlooked(repo):
    (fill(repo, "train.parquet") / "test.csv").write_text("x\n1\n")
    with pytest.raises(ValueError, match="read_csv"):
        read(repo, "test")


def test_a_glob_over_several_splits_keeps_them_apart(repo):
    fill(repo, "train/a.parquet test/a.parquet")
    assert read(repo / "*" / "a.parquet", "test") == read(repo / "test" / "*") == [1]
    with pytest.raises(ValueError, match=r"\['train', 'test'\], and no split was given"):
        read(repo / "*" / "a.parquet")
    with pytest.warns(match="'train', 'test'.*read together"):
        assert read([repo / "train", repo / "test"]) == [0, 1]
    with pytest.raises(ValueError, match=r"\['train', 'test'\].*Pass one"):
        read(repo / "*" / "*", "validation")


@pytest.mark.parametrize("ending", ["", ".parquet", ".csv.parquet"])
def test_a_plain_folder_is_read_as_by_arrow_dataset(repo, ending):
    names = ["year=1/part-10", "year=1/part-2", "year=2/part-0", "_temporary/test/a"]
    (fill(repo, " ".join(name + ending for name in names)) / "_log.json").write_text("{}")
    assert elements(tfe.from_huggingface(repo)) == elements(tfe.ArrowDataset(repo))
    with pytest.raises(ValueError, match="no split 'test'"):
        read(repo, "test")


def config(name, **entry):
    return {"config_name": name, **entry}


def files(**splits):
    return [{"split": split, "path": path} for split, path in splits.items()]


CARD_FILES = (
    "a/x1.parquet a/x2.parquet a/deep/y.parquet b/train.parquet b/test.parquet .h/z.parquet"
)


@pytest.mark.parametrize(
    "configs",
    [
        [config("only", data_files="a/*.parquet")],
        [config("only", data_files=["b/test.parquet", "./a/**"])],
        [config("only", data_files=files(train="b/test.*", odd=["a/x[2].*", "a/x?.parquet"]))],
        [config("one", data_files="**/*.parquet"), config("default", data_files=".h/*")],
        [config("one", data_files="a/*"), config("two", data_dir="b", default=True)],
        [config("one", data_files="a/*"), config("two", data_dir="a", data_files="deep/*")],
        [config("one", data_dir="b"), config("two", data_dir="a")],
    ],
    ids=range(7),
)
def test_cards_are_read_as_by_load_dataset(repo, configs):
    fill(repo, CARD_FILES, configs=configs)
    for entry in configs:
        check_as_loaded(repo, entry["config_name"])
    try:
        loaded(repo)
    except ValueError:
        with pytest.raises(ValueError, match=r"configurations \['one', 'two'\], and none"):
            read(repo, "train")
    else:
        check_as_loaded(repo)


def test_other_forms_of_cards(repo):
    fill(repo, CARD_FILES)
    header = "configs:\n- config_name: 2024\n  data_files: a/x2.parquet\n"
    (repo / "README.md").write_bytes(f"\n---\n{header}---".replace("\n", "\r\n").encode())
    assert read(repo, "train", "2024") == read(repo) == [1]
    (repo / ".huggingface.yaml").write_text(header.replace("2024", "own").replace("x2", "x1"))
    check_as_loaded(repo)
    (repo / ".huggingface.yaml").unlink()
    for old in ("configs: [en, fr]", "title: a: b"):
        (repo / "b" / "README.md").write_text(f"---\n{old}\n---\n")
        assert read(repo / "b", "test") == [4]


def test_a_card_chooses_columns_and_counts_rows(repo):
    write({"x": [1], "y": [2]}, repo / "a.parquet")
    info = {"splits": [{"name": "train", "num_examples": 5}]}
    fill(repo, "", configs=[config("default", columns=["y"])], dataset_info=info)
    with pytest.raises(ValueError, match="has 5 rows, but 1 are"):
        tfe.from_huggingface(repo)
    info["splits"][0]["num_examples"] = 1
    fill(repo, "", configs=[config("default", columns=["y"])], dataset_info=info)
    assert elements(tfe.from_huggingface(repo)) == [{"y": 2}]


@pytest.mark.parametrize(
    "entry, kind, message",
    [
        ("data_files: [a/x1.parquet, gone.parquet]", FileNotFoundError, "gone.parquet"),
        ("data_files: gone/*", FileNotFoundError, r"gone/\*"),
        ("data_files: [a/x*, gone/*]", FileNotFoundError, r"gone/\*"),
        ("data_dir: gone", FileNotFoundError, "no folder 'gone'"),
        ("data_files: ../other/*", ValueError, "outside the folder"),
        ("data_files: /other/*", ValueError, "outside the folder"),
        ("data_files: a/**.parquet", ValueError, "part of a name"),
        ("data_files: [{split: train}]", ValueError, "`path`"),
        ("data_files: [[1]]", ValueError, "not text"),
        ("data_files: [", ValueError, "not valid YAML"),
        ("filters: [[x, '>', 1]]", ValueError, "filters"),
    ],
)
def test_a_card_that_cannot_be_followed_is_refused(repo, entry, kind, message):
    card = f"---\nconfigs:\n- config_name: c\n  {entry}\n---\n"
    (fill(repo, CARD_FILES) / "README.md").write_text(card)
    with pytest.raises(kind, match=message):
        read(repo, "train")


@pytest.mark.parametrize(
    "form, present, missing",
    [
        ("data/train-0000{}-of-00003.parquet", "02", "train-00001-of-00003"),
        ("train-0000{}-of-00003.arrow", "01", "train-00002-of-00003"),
        ("en/train-0000{0}-of-00003-a{0}.parquet", "12", "train-00000-of-00003"),
        ("train/part-{}-of-3.parquet", "13", "part-2-of-3"),
        ("rows_{}_of_3.parquet", "0", "rows_1_of_3.*rows_2_of_3"),
    ],
)
@pytest.mark.parametrize("card", [{}, {"configs": [config("default", data_files="**/*of*")]}])
def test_a_missing_shard_is_named(repo, form, present, missing, card):
    fill(repo, " ".join(map(form.format, present)), **card)
    with pytest.raises(FileNotFoundError, match=missing):
        read(repo, "train")


def test_shards_can_be_picked_on_purpose(repo):
    first, last = (f"data/train-0000{number}-of-00003.parquet" for number in (0, 2))
    fill(repo, f"{first} {last} data/test-00000-of-00001.parquet")
    assert read(repo, "test") == [2] and read(repo / first) == [0]
    assert read([repo / last, repo / first]) == [1, 0]
    with pytest.raises(FileNotFoundError, match="train-00001-of-00003"):
        read(repo / "data" / "train-*")
    assert read(fill(repo, "", configs=[config("sample", data_files=first)])) == [0]


def test_shards_in_several_folders_or_of_two_uploads(repo):
    fill(repo / "a", "train/0/p-00000-of-00002.parquet train/1/p-00001-of-00002.parquet")
    assert read(repo / "a", "train") == [0, 1]
    fill(repo / "b", "train-00000-of-00001-new.parquet train-00000-of-00001-old.parquet")
    listed = {"configs": [config("default", data_files="train-*")]}
    for card in ({}, listed):
        with pytest.raises(ValueError, match="several sets"):
            read(fill(repo / "b", "", **card), "train")
    counted = {"splits": [{"name": "train", "num_examples": 2}]}
    assert read(fill(repo / "b", "", **listed, dataset_info=counted), "train") == [0, 1]


def test_the_cache_of_the_hub(tmp_path):
    root = tmp_path / "hub" / "datasets--someone--rows"
    snapshots = [root / "snapshots" / (letter * 40) for letter in "ab"]
    fill(snapshots[0], "test.parquet")
    fill(
        snapshots[1],
        "x/a.parquet x/b.parquet",
        configs=[config("c", data_files=files(train="x/a*", test="x/b*"))],
    )
    (root / "blobs").mkdir()
    for number, file in enumerate([own for own in snapshots[1].rglob("*") if own.is_file()]):
        file.symlink_to(file.rename(root / "blobs" / str(number)))
    with pytest.raises(ValueError, match=r"several revisions.*aaa.*bbb"):
        read(root, "test")
    (root / "refs").mkdir()
    (root / "refs" / "main").write_text("b" * 40)
    for source in (snapshots[1], root, root.parent):
        check_as_loaded(snapshots[1], source=source)
    (snapshots[1] / "x" / "a.parquet").resolve().unlink()
    with pytest.raises(FileNotFoundError, match=r"a\.parquet"):
        read(root, "train")


def test_the_cache_of_load_dataset(repo):
    cache = repo.parent / "cache"
    fill(repo, CARD_FILES, configs=[config("one", data_files="a/**"), config("two", data_dir="b")])
    loaded(repo, "two").map(lambda row: {"x": 99})
    (built,) = cache.glob("repo/two/*/*/")
    for source in (built, built.parent, built.parents[1], built.parents[2], cache):
        check_as_loaded(repo, "two", source)
        assert read(source, "test") == [4]

    builder = datasets.load_dataset_builder(str(repo), "one", cache_dir=cache, writer_batch_size=1)
    builder.download_and_prepare(max_shard_size=1)
    check_as_loaded(repo, "one", cache / "repo")
    with pytest.raises(ValueError, match=r"configurations \['one', 'two'\]"):
        read(cache / "repo", "train")
    next(cache.rglob("repo-train-00001-of-*")).unlink()
    with pytest.raises(FileNotFoundError, match="repo-train-00001-of"):
        read(cache, "train", "one")
    (built / "repo-test.arrow").unlink()
    with pytest.raises(FileNotFoundError, match="split 'test'"):
        read(built, "test")
    shutil.copytree(built, built.with_name("older"))
    with pytest.raises(ValueError, match=r"several versions.*older"):
        read(cache, "train", "two")
    shutil.copytree(cache / "repo", cache / "other")
    with pytest.raises(ValueError, match=r"several datasets: \['other', 'repo'\]"):
        read(cache, "train", "two")


def test_saved_datasets_side_by_side(repo):
    for config_name in ("en", "fr"):
        for split in ("train", "test"):
            rows = datasets.Dataset.from_dict({"x": [len(split) + ord(config_name[0])]})
            rows.save_to_disk(repo / config_name / split)
            write(numbers(9), repo / config_name / split / "cache-0a.arrow", "stream")
    assert read(repo, "test", "fr") == read(repo / "fr", "test") == [106]
    (repo / "fr" / "dataset_dict.json").write_text(json.dumps({"splits": ["train", "test"]}))
    assert read(repo, "train", "fr") == [107]
    for source in (repo / "fr" / "test", rows):
        with pytest.raises(ValueError, match=r"\['default'\], and there is no 'en'"):
            read(source, config="en")


@pytest.mark.parametrize(
    "paths", ["split=train/a.parquet split=test/a.parquet", "Train.parquet Test.parquet"]
)
def test_splits_that_load_dataset_does_not_see_are_not_mixed(repo, paths):
    with pytest.raises(ValueError, match=r"seem to hold the splits \['train', 'test'\]"):
        read(fill(repo, paths), "train")
    if "=" in paths:
        assert [row["split"] for row in elements(tfe.from_huggingface(repo))] == [b"test", b"train"]
    else:
        with pytest.raises(ValueError, match="seem to hold the splits"):
            read(repo)
