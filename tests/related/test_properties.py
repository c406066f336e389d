"""The kernel equals DuckDB, and the Encoder equals the kernel, on drawn tables."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, plain
from tests.related.oracle import Case

SEEDS = range(16)
TAG_IDS = {"x": 2, "y": 3, "z": 1}
COLUMNS = {
    "row": tfe.Column("row", fill=0),
    "price": "price",
    "tags": tfe.Category("tags", ["x", "y"]),
    "texts": tfe.Column("tags", shape=[3], pad="", fill=""),
    "numbers": tfe.Stack([tfe.IsNull("price"), tfe.Observed()]),
}
PADDING = {"row": 0, "price": 0, "tags": [], "texts": [b""] * 3, "numbers": [0, 0]}


def expected_columns(side, row):
    own = side[row - 1] if row else {"row": 0, "price": None, "tags": []}
    return {
        "row": own["row"],
        "price": own["price"],
        "tags": [TAG_IDS[tag] for tag in own["tags"]],
        "texts": [tag.encode() for tag in own["tags"]] + [b""] * (3 - len(own["tags"])),
        "numbers": [own["price"] is None, row is not None],
    }


def by_row(batch):
    return [dict(zip(batch, own, strict=True)) for own in zip(*batch.values(), strict=True)]


def read(rng, source, selector, tables):
    """Each row's result in stored order, from shuffled shards in batches of a drawn size."""
    batch_size, found = [None, 1, 7, 100][rng.integers(4)], {}
    for index in range(shards := int(rng.integers(1, 3))):
        options = {"batch_size": batch_size, "shard": (shards, index), "shuffle": True, "seed": 1}
        dataset = tfe.ArrowDataset(source, ("row", selector), tables=tables, **options)
        for element in dataset:
            for name, spec in dataset.element_spec[1].items():
                assert spec.is_compatible_with(element[1][name]), name
            rows, results = plain(element)
            found |= (
                dict(zip(rows, by_row(results), strict=True)) if batch_size else {rows: results}
            )
    return [found[row] for row in sorted(found)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("by_time", [False, True])
def test_a_lookup_is_a_join(seed, by_time, tmp_path):
    rng = np.random.default_rng([seed, by_time])
    case = Case.drawn(rng, has_max_age=by_time and seed % 2)
    case = case if by_time else case.with_unique_keys()
    source, side = case.stored(rng, tmp_path)
    time = "t" if by_time else None
    lookup = tfe.Lookup("side", COLUMNS, on=case.key, time=time, max_age=case.max_age)
    matches = case.joined_as_of() if by_time else case.joined()
    expected = [expected_columns(case.side.to_pylist(), row) for row in matches]
    assert read(rng, source, lookup, {"side": side}) == expected

    encode = tfe.Encoder(lookup, tables={"side": side})
    assert by_row(plain(encode(case.rows))) == expected


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("is_one_table", [False, True])
def test_a_history_is_a_window(seed, is_one_table, tmp_path):
    rng = np.random.default_rng([seed, is_one_table, 2])
    case, size = Case.drawn(rng, seed % 2, is_one_table), int(rng.integers(1, 6))
    source, side = case.stored(rng, tmp_path)
    is_filtered = seed % 3 == 0
    history = tfe.History(
        {**COLUMNS, "age": tfe.Age()},
        size,
        by=case.key,
        time="t",
        table=None if is_one_table else "side",
        filter=pc.field("price") < 70 if is_filtered else None,
        max_age=case.max_age,
    )
    events, expected = case.side.to_pylist(), []
    for past in case.histories(size, "price < 70" if is_filtered else "true"):
        own = [{**expected_columns(events, row), "age": age} for row, age in past]
        own += [{**PADDING, "age": 0}] * (size - len(own))
        expected.append({name: [event[name] for event in own] for name in own[0]})
    assert read(rng, source, history, {"side": side}) == expected

    # A request has every event of its key: those too old or too new, and those with no time.
    counted = (case.side.filter(history.filter) if is_filtered else case.side).to_pylist()
    requested = [
        [own for own in counted if all(own[name] == row[name] for name in case.key)]
        for row in case.rows.to_pylist()
    ]
    lists = {
        name: pa.array([[own[name] for own in past] for past in requested], pa.list_(arrow))
        for name, arrow in zip(case.side.column_names, case.side.schema.types, strict=True)
        if name not in case.key
    }
    request = {name: case.rows[name] for name in [*case.key, "t"]} | {"history": lists}
    assert by_row(plain(tfe.Encoder(history)(request))) == expected


@pytest.mark.parametrize("seed", range(3))
def test_nested_lookups_equal_a_walk_by_hand(seed):
    """An event has a list of items, each with a maker, whose list of cities is looked up."""
    rng = np.random.default_rng(seed)

    def lists(count, distinct):
        return [rng.integers(distinct, size=rng.integers(3)).tolist() for _ in range(count)]

    events = {"user": rng.integers(3, size=20), "t": rng.integers(8, size=20), "item": lists(20, 7)}
    items = {"item": list(range(5)), "maker": rng.integers(4, size=5).tolist()}
    makers = {"maker": [0, 1, 2], "city": lists(3, 4)}
    cities = {"city": [0, 1, 2], "size": [10.0, 11.0, 12.0]}
    tables = {"items": items, "makers": makers, "cities": cities}
    tables = {name: pa.table(own) for name, own in tables.items()}
    city = tfe.Lookup("cities", tfe.Stack(["size", tfe.Observed()], fill=-1), on="city")
    basket = tfe.Lookup("items", tfe.Lookup("makers", city, on="maker"), on="item")
    columns = (basket, tfe.History(basket, 2, by="user", time="t"))

    def walked(row):
        own = [items["maker"][item] if item < 5 else 3 for item in events["item"][row]]
        places = [makers["city"][maker] if maker < 3 else [] for maker in own]
        return [[[10 + one, 1] if one < 3 else [-1, 0] for one in some] for some in places]

    def past(row):
        is_earlier = (events["user"] == events["user"][row]) & (events["t"] < events["t"][row])
        return sorted(np.flatnonzero(is_earlier), key=events["t"].__getitem__)[-2:]

    expected = [
        (walked(row), [*map(walked, past(row)), [], []][:2]) for row in range(len(events["t"]))
    ]
    dataset = tfe.ArrowDataset(pa.table(events), columns, tables=tables)
    assert elements(dataset) == expected
    (batch,) = elements(dataset.batch(20))
    assert list(zip(*batch, strict=True)) == expected

    baskets = [[events["item"][own] for own in past(row)] for row in range(20)]
    request = {"item": tf.ragged.constant(events["item"], tf.int64, ragged_rank=1)}
    request["history"] = {"item": tf.ragged.constant(baskets, tf.int64, ragged_rank=2)}
    assert plain(tfe.Encoder(columns, tables=tables)(request)) == batch
