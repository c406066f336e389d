"""A store gives what a local copy gives, and only what is needed is fetched."""

import gzip
import io
import re
import sys
import threading

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, outcomes
from tests.storage import servers
from tests.storage.helpers import ipc, numbered, parquet, stream, unbuffered, values, write
from tests.tables.test_heavy_columns import heavy_table, sorted_parts
from tfdata_ext.__main__ import main

pytestmark = pytest.mark.slow


def mixed(start, stop):
    ids = range(start, stop)
    return pa.table(
        {
            "id": ids,
            "view": pa.array(
                [f"a string too long to be inline {i}" for i in ids], pa.string_view()
            ),
            "nothing": pa.nulls(len(ids)),
            "kind": pa.array([f"k{i % 3}" for i in ids]).dictionary_encode(),
            "record": [{"a": i, "b": [i] * (i % 3)} for i in ids],
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((len(ids), 2, 2))),
            "text": [str(i) for i in ids],
        }
    )


@pytest.mark.parametrize("compression, distinct", [("none", 10**9), ("snappy", 700)])
def test_the_columns_of_our_own_decoder(place, compression, distinct):
    table, file = heavy_table(0, distinct, has_nulls=True), io.BytesIO()
    pq.write_table(table, file, row_group_size=900, compression=compression, data_page_size=5000)
    url = place.put("heavy.parquet", file.getvalue())
    assert sorted_parts(url) == sorted_parts(table)
    chunks = 3 * table.num_columns  # A row group's come together.
    assert sum(request.method == "GET" for request in place.proxy.requests) < chunks


def test_folders_globs_and_partitions(place, tmp_path):
    names = ["day=2/part-10", "day=2/part-2", "day=10/a/deep", "day=1/x", "day=1/.crc", "_tmp/x"]
    files = {
        f"{name}.parquet": parquet(numbered(10 * i, 10 * i + 7), 3) for i, name in enumerate(names)
    }
    place.upload(write(tmp_path, {**files, "_SUCCESS": b""}))
    for source in ("", "day=2", "*/*.parquet", "**/*.parquet", "**", "day=1*", "*/part-[0-9].*"):
        for options in ({}, {"shuffle": True, "seed": 1, "shard": (2, 1)}):
            expected = elements(tfe.ArrowDataset(tmp_path / source, batch_size=4, **options))
            assert (
                elements(tfe.ArrowDataset(place.url(source), batch_size=4, **options)) == expected
            )
    chosen = (pc.field("day") == 2) & (pc.field("id") > 4)
    found = tfe.ArrowDataset(place.url(), "id", filter=chosen, batch_size=4)
    assert values(found) == [*range(10, 17), 5, 6]
    listed = [place.url(name) for name in list(files)[:2]]
    assert values(tfe.ArrowDataset(listed, "id", batch_size=4)) == [*range(7), *range(10, 17)]


def test_keys_with_odd_characters(place, tmp_path):
    names = ["a b", "a+b", "50%", "%41", "a#b", "a?b", "a&b=c", "é日本", "[x]", "a'b", "a:b@c"]
    files = {f"k=N%20Y/{name}": parquet(numbered(i, i + 1)) for i, name in enumerate(names)}
    url = place.upload(write(tmp_path, files))
    assert elements(tfe.ArrowDataset(url)) == elements(tfe.ArrowDataset(tmp_path))
    for i, name in [(0, "a b"), (0, "a%20b"), (3, "%2541"), (4, "a#b"), (5, "*%3Fb"), (8, "[x]")]:
        assert elements(tfe.ArrowDataset(place.url(f"k=N%2520Y/{name}"), "id")) == [i]


def test_folder_markers_and_empty_folders(place):
    for marker in ("full/", "empty/", "full/inner/", "full/old_$folder$"):
        place.put(marker, b"")
    if not isinstance(place.server, servers.Minio):  # It holds no object with a folder's name.
        place.put("full", b"")
    place.put("full/a.parquet", parquet(numbered(0, 2)))
    for source in ("", "full", "full/", "*"):
        assert elements(tfe.ArrowDataset(place.url(source), "id")) == [0, 1]
    with pytest.raises(FileNotFoundError, match="No file matches"):
        tfe.ArrowDataset(place.url("empty"))


@pytest.mark.parametrize(
    ("key", "cause"), [("a//b", "an empty name"), ("a", "both an object and a folder")]
)
def test_keys_that_no_folder_could_hold(gcs, key, cause):
    for own in ("a/c", key):
        gcs.put(f"{cause}/{own}", parquet(numbered(0, 1)))
    with pytest.raises(ValueError, match=cause):
        tfe.ArrowDataset(gcs.url(cause))


def test_a_slash_tells_a_folder_from_an_object_of_its_name(azurite, gcs):
    for server in (azurite, gcs):
        server.put("both", parquet(numbered(0, 1)))
        server.put("both/a", parquet(numbered(1, 3)))
        assert elements(tfe.ArrowDataset(server.url("both"), "id")) == [0]
        assert elements(tfe.ArrowDataset(server.url("both/"), "id")) == [1, 2]


def test_a_listing_of_several_pages(place):
    def ask_for_small_pages(request):
        request.head = request.head.replace(b"comp=list", b"comp=list&maxresults=4")

    # Azure's pages would have 5,000 blobs. Its signature does not cover that option.
    place.proxy.fault = ask_for_small_pages
    count = {servers.Minio: 1000, servers.Gcs: 100, servers.Azurite: 10}[type(place.server)]
    for i in range(count):
        place.put(f"a{i}", b"")
    place.put("z.parquet", parquet(numbered(0, 2)))
    assert elements(tfe.ArrowDataset(place.url("*.parquet"), "id")) == [0, 1]
    assert any(re.search("(?i)token=|marker=", request.target) for request in place.proxy.requests)


@pytest.mark.parametrize(
    "data",
    [
        ipc(mixed(0, 50), 7),
        ipc(mixed(0, 50), 7, compression="zstd"),
        ipc(mixed(0, 1500), 600),
        stream(mixed(0, 50), 7),
        stream(mixed(0, 50), 7, use_legacy_format=True),
        stream(mixed(0, 500), 70, compression="lz4"),
        stream(
            pa.concat_tables([mixed(0, 2), mixed(0, 5), mixed(5, 9)]), emit_dictionary_deltas=True
        ),
    ],
    ids=["file", "zstd", "long", "stream", "legacy", "lz4", "deltas"],
)
def test_ipc(s3, tmp_path, data):
    url, path = s3.put("a.arrow", data), write(tmp_path, {"a.arrow": data}) / "a.arrow"
    for columns in (["view", "text"], ["kind", "record"], "tensor", ["id", "kind"]):
        remote, local = (tfe.ArrowDataset(own, columns, batch_size=999) for own in (url, path))
        assert elements(remote) == elements(local)
    shuffled = tfe.ArrowDataset(url, "id", shuffle=True, filter=pc.field("id") < 5, batch_size=99)
    local = tfe.ArrowDataset(path, "id", filter=pc.field("id") < 5, batch_size=99)
    assert sorted(values(shuffled)) == sorted(values(local))


@pytest.mark.parametrize("write_bytes", [parquet, ipc, stream])
def test_damage_has_the_outcome_of_a_local_copy(s3, tmp_path, write_bytes):
    def outcome(source):
        try:
            found = outcomes(tfe.ArrowDataset(source, "text", batch_size=4))
        except (ValueError, tf.errors.OpError) as error:
            return type(error)
        return [type(own) if isinstance(own, Exception) else own for own in found]

    whole = write_bytes(mixed(0, 12).select(["id", "text"]), 4)

    def both(data):
        return outcome(s3.put("a", data)), outcome(write(tmp_path, {"a": data}) / "a")

    for size in (0, 3, 9, len(whole) // 2, len(whole) - 4, len(whole) - 1):
        remote, local = both(whole[:size])
        assert remote == local and local in (ValueError, tf.errors.DataLossError)
    # The two do not use all the same lengths and offsets, so one may miss what stops the other.
    intact, _ = both(whole)
    for at in np.random.default_rng(0).integers(len(whole), size=20).tolist():
        remote, local = both(whole[:at] + b"\x7f" + whole[at + 1 :])
        if remote not in (local, tf.errors.DataLossError):
            assert all(own in (*intact, tf.errors.DataLossError) for own in remote)


@pytest.mark.parametrize("write_bytes", [parquet, ipc])
def test_only_the_columns_and_blocks_that_are_read_are_fetched(place, write_bytes):
    rng = np.random.default_rng(0)
    table = pa.table({f"f{i}": rng.random(40_000) for i in range(17)})
    data = write_bytes(table, 10_000)
    url, column_bytes = place.put("a", data), 8 * len(table)
    if write_bytes is parquet:
        metadata = pq.read_metadata(io.BytesIO(data))
        column_bytes = sum(metadata.row_group(i).column(3).total_compressed_size for i in range(4))
    for columns, shard, expected in [(["f3", "f11"], None, 2), (None, (4, 1), 17 / 4)]:
        dataset = tfe.ArrowDataset(url, columns, shard=shard, batch_size=5000)
        place.proxy.requests.clear()
        assert sum(len(batch["f3"]) for batch in dataset) == (10_000 if shard else 40_000)
        assert 0.95 < place.proxy.bytes / (expected * column_bytes) < 1.1


@pytest.mark.parametrize(("rows", "is_downloaded"), [(1000, True), (150_000, False)])
def test_the_headers_of_a_stream_take_few_requests(s3, rows, is_downloaded):
    data = stream(numbered(0, 600_000), rows)
    dataset = tfe.ArrowDataset(s3.put("a", data), "id", subset=(0.998, 1), batch_size=1000)
    assert len(s3.proxy.requests) < 30 and (s3.proxy.bytes > len(data) / 10) == is_downloaded
    assert values(dataset) == list(range(598_800, 600_000))


def test_a_block_costs_one_read_and_one_check(s3):
    url = s3.put("a.parquet", parquet(numbered(0, 100_000), 20_000))
    dataset = tfe.ArrowDataset(url, "id", batch_size=1000)
    assert [request.method for request in s3.proxy.requests] == ["HEAD", "GET", "GET", "HEAD"]
    s3.proxy.requests.clear()
    assert values(dataset) == list(range(100_000))
    assert sorted(request.method for request in s3.proxy.requests) == ["GET"] * 5 + ["HEAD"] * 5


def test_a_footer_longer_than_the_first_guess(s3):
    table = numbered(0, 9).replace_schema_metadata({"note": "x" * 200_000})
    assert elements(tfe.ArrowDataset(s3.put("a", parquet(table)), "id")) == list(range(9))


def test_text_and_vocabularies(place, tmp_path):
    text = "".join(f"w{i % 7} line{i % 5} {'x' * 900}\n" for i in range(2000)).encode()
    url = place.upload(write(tmp_path, {"a.txt": text, "b.txt.gz": gzip.compress(text[:9000])}))
    vocab = tfe.Vocab.build(tfe.TokenizedTextDataset(url))
    assert vocab.tokens == tfe.Vocab.build(tfe.TokenizedTextDataset(tmp_path)).tokens
    for options in ({}, {"shuffle": True, "seed": 1, "shard": (2, 1)}):
        remote, local = (
            tfe.TokenizedTextDataset(own, vocab=vocab, batch_size=500, **options)
            for own in (url, tmp_path)
        )
        place.proxy.requests.clear()
        assert elements(remote) == elements(local)
        assert len(place.proxy.requests) < 40
    for word in ("old", "new"):
        assert word in tfe.Vocab.from_file(place.put("vocab", f"{word}\n".encode())).tokens


def test_a_glob_that_ends_in_a_slash_matches_only_folders(s3, tmp_path):
    s3.upload(write(tmp_path, {"a": parquet(numbered(0, 2)), "b/c": parquet(numbered(2, 4))}))
    for source in (f"{tmp_path}/*/", s3.url("*/")):
        assert values(tfe.ArrowDataset(source, "id", batch_size=9)) == [2, 3]


def test_columns_are_adapted_saved_and_loaded(s3):
    rows = pa.table({"city": ["b", "a", "b", "c"], "price": [1.0, 3.0, 1.0, 3.0]})
    s3.put("rows/a.parquet", parquet(rows, 3))
    columns = tfe.adapt((tfe.Category("city"), tfe.Scale("price")), s3.url("rows"))
    assert columns == (tfe.Category("city", ["b", "a", "c"]), tfe.Scale("price", 2, 1))
    url = s3.url("columns.json")
    with pytest.raises(FileNotFoundError):
        tfe.load_columns(url)
    for saved in (columns, "city"):
        tfe.save_columns(saved, url)
        assert tfe.load_columns(url) == saved
    for folder in ("rows", "new/"):
        with pytest.raises(IsADirectoryError):
            tfe.save_columns(columns, s3.url(folder))


def test_a_vocabulary_is_saved_to_a_store(minio):
    vocab, url = tfe.Vocab(["a", "b"]), minio.url("saved/vocab.txt.gz")
    vocab.save(url)
    assert tfe.Vocab.from_file(url).tokens == vocab.tokens


def test_time_series_hugging_face_and_inspect(s3, tmp_path, capsys):
    rows = datasets.Dataset.from_dict({"t": range(20), "y": np.arange(20.0)})
    datasets.DatasetDict(train=rows, test=rows.select([1, 2])).save_to_disk(tmp_path / "saved")
    hub = {
        f"hub/data/{name}-00000-of-00001.parquet": parquet(rows.data.table)
        for name in ("train", "test")
    }
    s3.upload(write(tmp_path, hub))
    for name in ("saved", "hub"):
        remote, local = (
            tfe.from_huggingface(own, split="test") for own in (s3.url(name), tmp_path / name)
        )
        assert elements(remote) == elements(local)
    remote, local = (
        tfe.TimeseriesDataset(own, "y", size=3, time="t")
        for own in (s3.url("saved/train"), tmp_path / "saved/train")
    )
    assert elements(remote) == elements(local)
    main(["inspect", s3.url("saved/train")])
    assert "20 rows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("data", "shuffle"),
    [
        (parquet(numbered(0, 40), 6), True),
        (ipc(numbered(0, 40), 6), False),
        (ipc(numbered(0, 40), 6, compression="lz4"), True),
        ("".join(f"{i}\n" for i in range(40)).encode(), True),
    ],
    ids=["parquet", "ipc", "lz4", "text"],
)
def test_a_local_checkpoint_restores_on_a_store(s3, tmp_path, data, shuffle):
    make = tfe.TokenizedTextDataset if data.startswith(b"0") else tfe.ArrowDataset
    local, remote = (
        iter(make(own, batch_size=3, shuffle=shuffle, seed=1))
        for own in (write(tmp_path, {"a": data}) / "a", s3.put("a", data))
    )
    next(local)
    path = tf.train.Checkpoint(it=local).write(tmp_path / "checkpoint")
    tf.train.Checkpoint(it=remote).read(path).assert_consumed()
    assert elements(remote) == elements(local) != []
    for stored in tmp_path.glob("checkpoint*"):
        assert b"127.0.0.1" not in stored.read_bytes()


def test_a_graph_holds_no_credential(place, tmp_path):
    url = place.put("a.parquet", parquet(numbered(0, 10), 3))
    module = tf.Module()
    module.total = tf.function(
        lambda: tfe.ArrowDataset(url, "id").reduce(np.int64(0), tf.add), input_signature=[]
    )
    tf.saved_model.save(module, tmp_path)
    assert tf.saved_model.load(tmp_path).total() == 45
    graph = (tmp_path / "saved_model.pb").read_bytes()
    assert url.encode() in graph and b"sig=" not in graph
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        assert servers.ENVIRONMENT[name].encode() not in graph


def test_opening_shows_progress_only_on_a_terminal(s3, capsys, monkeypatch):
    for i in range(3):
        s3.put(f"{i}.parquet", parquet(numbered(i, i + 1)))
    s3.proxy.delay = 0.15
    for is_terminal in (False, True):
        monkeypatch.setattr(sys.stderr, "isatty", lambda answer=is_terminal: answer)
        s3.put("0.parquet", parquet(numbered(0, 1 + is_terminal)))
        tfe.ArrowDataset(s3.url())
        assert ("Opening 1 of 3 files" in capsys.readouterr().err) == is_terminal


def test_many_row_groups_are_fetched_at_once_only_where_they_come_quickly(s3):
    table = pa.table({"id": np.arange(400_000)})
    url = s3.put("a", parquet(table, 10_000))
    dataset = tfe.ArrowDataset(url, "id", batch_size=1000, shuffle_buffer_bytes=1_500_000)

    def fetched_before_any_reply():
        """The replies wait for nine requests, or so long that the line counts as slow."""
        asked, unanswered, release = [], [], threading.Event()

        def hold(request):
            if request.method == "GET":
                asked.append(request)
                if len(asked) < 9:
                    release.wait(3)
                unanswered.append(len(asked))
                release.set()

        s3.proxy.fault = hold
        assert next(iter(unbuffered(dataset))).numpy().tolist() == list(range(1000))
        s3.proxy.fault = lambda request: None
        return unanswered[0]

    assert fetched_before_any_reply() == 2
    assert fetched_before_any_reply() == 2
    np.testing.assert_array_equal(np.concatenate(list(dataset)), table["id"])
    assert fetched_before_any_reply() > 2
