"""What Lookup and History give, and refuse, case by case."""

import datetime
import decimal
import pickle
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import elements, outcomes, plain

EVENTS = pa.table(
    {
        "user": [1, 1, 2, 1, 1, 2],
        "at": [10, 20, 20, 20, 30, 40],
        "item": ["pen", "ink", "pen", "cap", "new", "ink"],
        "clicked": [True, False, True, True, True, False],
    }
)
ITEMS = pa.table(
    {
        "item": ["pen", "ink", "cap", "unsold"],
        "price": [2.0, 4.0, 6.0, 100.0],
        "stock": [5, 6, 7, None],
        "kind": ["tool", "refill", "tool", "toy"],
    }
)
TABLES = {"items": ITEMS}
KNOWN = pc.field("item") != "new"


def whole(columns, source=EVENTS, tables=TABLES, **options):
    (batch,) = elements(tfe.ArrowDataset(source, columns, tables=tables, batch_size=99, **options))
    return batch


def about(columns, **options):
    return tfe.Lookup("items", columns, on="item", **options)


def past(columns, size=2, **options):
    return tfe.History(columns, size, by="user", time="at", **options)


def test_no_match_follows_the_rules_for_nulls():
    columns = about(("price", tfe.Category("kind", ["tool"]), tfe.IsNull("kind"), tfe.Observed()))
    assert [own[4] for own in whole(columns)] == [None, 0, True, False]
    assert whole(about(["stock", "kind"]), fill_nulls=True)["stock"] == [5, 6, 5, 7, 0, 6]
    *before, fault, after = outcomes(tfe.ArrowDataset(EVENTS, about("stock"), tables=TABLES))
    assert (before, after) == ([5, 6, 5, 7], 6)
    assert isinstance(fault, tf.errors.InvalidArgumentError)
    assert 'tables["items"] has no row for item="new", so column "stock" is null' in fault.message
    assert 'Column("stock", fill=...)' in fault.message


def test_a_bad_value_is_a_fault_only_where_it_is_used():
    label = tfe.adapt(about(tfe.Category("kind", unknown=0)), EVENTS, tables=TABLES, filter=KNOWN)
    assert whole((about("stock"), label), filter=KNOWN) == ([5, 6, 5, 7, 6], [0, 1, 0, 0, 1])
    with pytest.raises(tf.errors.InvalidArgumentError, match='"stock" is null at row 3'):
        whole(about("stock"), {"item": ["unsold"]})


def test_a_history_of_labels_is_padded_with_minus_one():
    item = tfe.Category("item", ["pen", "ink", "cap"], unknown=0)  # It lacks the last item.
    columns = past((item, tfe.Stack([item, "at"], dtype=tf.int32)))
    ids, stacked = whole(columns)
    assert ids == [[-1, -1], [0, -1], [-1, -1], [0, -1], [1, 2], [0, -1]]
    assert stacked[1] == [[0, 10], [-1, 0]]
    request = {"history": {"item": tf.ragged.constant([["pen"]]), "at": tf.ragged.constant([[10]])}}
    assert plain(tfe.Encoder(columns)(request)) == ([ids[1]], [stacked[1]])


def test_a_history_comes_from_the_whole_source():
    expected = [[b"ink", b"cap"], [b"pen", b""]]
    assert whole(past("item"), filter=pc.field("at") > 20) == expected
    assert whole(past("item"), subset=(2 / 3, 1)) == expected
    assert whole(past("item"), shard=(3, 2)) == expected
    assert whole(past("item", filter=pc.field("clicked")))[4] == [b"pen", b"cap"]


def test_lookups_stand_in_a_stack_beside_other_columns():
    stack = tfe.Stack(
        [about("price"), "at", about(tfe.Observed()), about("stock"), "user"], fill={"stock": -1}
    )
    assert whole(stack)[3:5] == [[6, 20, 1, 7, 1], [None, 30, 0, -1, 1]]
    assert plain(tfe.Encoder(stack, tables=TABLES)(EVENTS)) == whole(stack)
    assert whole(past(tfe.Stack([tfe.Age(), about("price")])))[1] == [[10, 2], [0, 0]]


def test_a_list_of_selectors_has_their_keys():
    assert whole([about("price"), about(["kind"]), past("at")], fill_nulls=True).keys() == {
        "price",
        "items",
        "history",
    }


def test_each_item_of_a_list_is_looked_up_at_the_time_of_its_row():
    prices = {"prices": pa.table({"id": [1, 1, 2], "since": [0, 5, 5], "price": [1.0, 2.0, 3.0]})}
    lookup = tfe.Lookup("prices", "price", on={"cart": "id"}, time={"at": "since"})
    for arrow, carts, expected in [
        (pa.list_(pa.int8()), [[1, 2], None, [2, None, 1]], [[1, None], [], [3, None, 2]]),
        (pa.list_(pa.int8(), 2), [[1, 2], [9, 9], [2, 1]], [[1, None], [None, None], [3, 2]]),
    ]:
        rows = pa.table({"cart": pa.array(carts, arrow), "at": [4, 4, 5]})
        assert whole(lookup, rows, prices) == expected
        assert plain(tfe.Encoder(lookup, tables=prices)(rows)) == expected


def test_large_keys_are_told_apart():
    large = [2**53, 2**53 + 1, 2**63 - 1]
    for keys in (large, pa.array(large, pa.uint64()), list(map(decimal.Decimal, large))):
        tables, rows = {"items": pa.table({"item": keys, "price": [1.0, 2, 3]})}, {"item": large}
        assert whole(about("price"), rows, tables) == [1, 2, 3]
        assert plain(tfe.Encoder(about("price"), tables=tables)(rows)) == [1, 2, 3]


def test_a_lookup_sees_its_own_instant_in_a_finer_unit_and_no_later():
    tables = {"items": {"item": ["a"] * 2, "at": np.array([1000, 1001], "M8[ms]"), "price": [1, 2]}}
    rows = {"item": ["a"] * 2, "at": np.array(["1970-01-01T00:00:01", "9999-12-31"], "M8[s]")}
    assert whole(about("price", time="at"), rows, tables) == [1, 2]


@pytest.mark.parametrize(
    ("keys", "shown"),
    [
        (["b", "a", "a"], 'item="a"'),
        ([7.0, None, None, 7], "item=7"),
        ([datetime.date(2024, 1, 31)] * 2, "item=2024-01-31"),
    ],
)
def test_a_repeated_key_is_shown(keys, shown):
    tables = {"items": pa.table({"item": keys, "price": [1.0] * len(keys)})}
    message = rf'tables\["items"\] has the key {shown} twice'
    with pytest.raises(ValueError, match=message):
        tfe.ArrowDataset(pa.table({"item": keys}), about("price"), tables=tables)
    with pytest.raises(ValueError, match=message):
        tfe.Encoder(about("price"), tables=tables)


@pytest.mark.parametrize("as_time", [False, True])
@pytest.mark.parametrize(
    ("own", "other"),
    [
        (pa.string(), pa.int64()),
        (pa.date32(), pa.timestamp("s")),
        (pa.timestamp("s", "UTC"), pa.timestamp("s")),
        (pa.int64(), pa.timestamp("s")),
    ],
)
def test_types_that_cannot_be_compared(own, other, as_time):
    rows, side = (
        pa.table({"k": [1], name: pa.nulls(1, t)}) for name, t in [("a", own), ("b", other)]
    )
    names = {"on": "k", "time": {"a": "b"}} if as_time else {"on": {"a": "b"}}
    with pytest.raises(ValueError, match=r'"a" of the source is .*"b" of tables\["side"\] is'):
        tfe.ArrowDataset(rows, tfe.Lookup("side", "k", **names), tables={"side": side})


def test_a_uuid_is_not_compared_with_its_text():
    key = uuid.UUID(int=7)
    tables = {"items": pa.table({"item": pa.array([key.bytes], pa.uuid()), "price": [1.0]})}
    with pytest.raises(ValueError, match="is a UUID"):
        whole(about("price"), {"item": [str(key)]}, tables)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: tfe.Lookup(ITEMS, "price", on="item"), TypeError, "table must be a name"),
        (lambda: tfe.Lookup("items", "price", on=3), TypeError, "on must be .* got 3"),
        (lambda: tfe.Lookup("items", "price", on=[]), ValueError, "at least one column"),
        (lambda: tfe.Lookup("items", 3, on="item"), TypeError, "got 3"),
        (lambda: about("price", max_age=3), ValueError, "max_age=3 needs"),
        (lambda: about("price", time=["a", "b"]), ValueError, "time must name one"),
        (lambda: past("item", 0), ValueError, "size must be at least 1"),
        (lambda: past("item", max_age=-1), ValueError, "at least 0, got -1"),
        (lambda: past("item", max_age="1d"), TypeError, "'1d'"),
        (lambda: past("item", filter="clicked"), TypeError, "filter must be"),
        (lambda: tfe.Stack([past("at")]), TypeError, "one number a row"),
        (lambda: tfe.Stack([about(["price", "stock"])]), TypeError, "one number a row"),
        (lambda: tfe.Stack([tfe.Age()], dtype=tf.int64), ValueError, "fractions"),
        (
            lambda: whole(about("price"), tables=None),
            ValueError,
            'on "item" needs the table "items"',
        ),
        (lambda: whole(about("price"), tables={"item": ITEMS}), ValueError, r"only \['item'\]"),
        (lambda: whole(about("price"), tables=[ITEMS]), TypeError, "tables must be a dict"),
        (lambda: whole(about("cost")), ValueError, 'no column "cost"'),
        (lambda: whole(about("price", time="at")), ValueError, r'"at" in tables\["items"\]'),
        (lambda: whole(tfe.Age()), ValueError, "belongs in the columns of a History"),
        (lambda: whole(past(about(tfe.Age()))), ValueError, "belongs in the columns of a History"),
        (lambda: past(past("item")), ValueError, "cannot stand in"),
        (lambda: about(past("item")), ValueError, "cannot stand in"),
        (lambda: whole(past("at", max_age=datetime.timedelta(1))), ValueError, "Pass a number"),
        (lambda: whole(tfe.History("at", 1, by="user", time="item")), ValueError, "Parse text"),
        (lambda: tfe.Encoder(about("price")), ValueError, 'needs the table "items"'),
        (lambda: tfe.Encoder((past("at"), past("at", filter=KNOWN))), ValueError, "name="),
        (lambda: tfe.Encoder(past(tfe.Age()))({"history": {"item": [["a"]]}}), ValueError, '"at"'),
    ],
)
def test_a_mistake_is_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_a_table_past_the_limit_is_refused_at_once():
    nulls = pa.chunked_array([pa.nulls(10**9)] * 3)
    with pytest.raises(
        ValueError, match=r'on "item" would hold 3,000,000,000 rows of tables\["items'
    ):
        whole(about("price"), tables={"items": pa.table({"item": nulls, "price": nulls})})


def test_adapt_sees_a_lookup_as_if_it_were_joined():
    columns = about((tfe.Category("kind"), tfe.Scale("price")))
    kind, price = tfe.adapt(columns, EVENTS, tables=TABLES, filter=pc.field("at") < 40).columns
    assert kind.values == ["tool", "refill"] and kind.counts.tolist() == [1, 0, 3, 1]
    assert price.center == pytest.approx(np.mean([2, 4, 2, 6]))


def test_adapt_counts_a_column_once():
    item, kind = tfe.Category("item"), about(tfe.Category("kind"))
    label, first, history = tfe.adapt((item, kind, past((item, kind))), EVENTS, tables=TABLES)
    assert history.columns == (label, first)
    assert label.counts.sum() == first.columns.counts.sum() == len(EVENTS)


def test_adapt_counts_the_events_of_another_table_up_to_the_latest_row():
    item, tables = tfe.Category("item"), {"log": EVENTS}
    clicks = past((item, tfe.Scale("at")), table="log", filter=pc.field("clicked"))
    rows = {"user": [1, 1, 1], "at": [5, 30, 99]}
    early = {"tables": tables, "filter": pc.field("at") < 99}
    seen, at = tfe.adapt(clicks, rows, **early).columns
    assert seen.values == ["pen", "cap"] and seen.counts.sum() == 3
    assert at.center == pytest.approx(50 / 3)
    both = tfe.adapt((clicks, past(item, table="log", name="all")), rows, **early)
    assert both[0].columns[0] == both[1].columns and both[1].columns.counts.sum() == 4
    assert both[0].columns[1] == at


def test_they_are_saved_with_what_adapt_saw(tmp_path):
    rows = EVENTS.set_column(1, "at", EVENTS["at"].cast(pa.timestamp("ms", "UTC")))
    history = past(
        {"kind": about(tfe.Category("kind")), "age": tfe.Age()},
        filter=pc.field("clicked") & pc.field("item").isin(["pen", "cap"]),
        max_age=datetime.timedelta(milliseconds=15),
    )
    adapted = tfe.adapt(history, rows, tables=TABLES)
    tfe.save_columns(adapted, tmp_path / "columns.json")
    events = {"item": [["pen", "cap"]], "at": [[10, 20]]}
    request = {
        "at": tf.constant([30]),
        "history": {k: tf.ragged.constant(events[k]) for k in events},
    }
    for copy in (tfe.load_columns(tmp_path / "columns.json"), pickle.loads(pickle.dumps(adapted))):
        assert copy == adapted != history
        assert whole(copy, rows) == whole(adapted, rows)
        served = plain(tf.function(tfe.Encoder(copy, tables=TABLES))(request))
        assert served == {"kind": [[2, 0]], "age": [[np.float32(0.01), 0]]}


def test_an_integer_is_no_time_unless_adapt_saw_its_unit():
    rows = EVENTS.set_column(1, "at", EVENTS["at"].cast(pa.timestamp("ms")))
    lookup, ages = tfe.Lookup("log", "clicked", on="user", time="at"), past(tfe.Age())
    tfe.ArrowDataset(rows, ages)
    request = {"user": [1], "at": tf.constant([30]), "history": {"at": tf.ragged.constant([[10]])}}
    for columns in (lookup, ages):
        with pytest.raises(ValueError, match="adapt"):
            tfe.Encoder(columns, tables={"log": rows})(request)


def test_a_server_takes_a_newer_table():
    columns = tfe.adapt(about(tfe.Category("kind")), EVENTS, tables=TABLES)
    newer = {"items": {"item": ["new"], "kind": ["refill"]}}
    assert plain(tfe.Encoder(columns, tables=newer)({"item": ["new", "pen"]})) == [3, 0]


def test_a_request_may_hold_its_events_as_a_list_of_structs():
    events = [[{"at": 1, "tags": None}, {"at": None, "tags": []}, {"at": 2, "tags": ["a"]}], None]
    history = past((tfe.IsNull("tags"), tfe.Column("tags", fill="")))
    encoded = tfe.Encoder(history)(pa.table({"at": [5, 5], "history": events}))
    assert plain(encoded) == ([[True, False], [False, False]], [[[], [b"a"]], [[], []]])


def test_a_new_user_has_no_events():
    history = past((tfe.Category("item", ["pen"]), tfe.Age(), tfe.Observed()))
    for none in ([[]], tf.ragged.constant([[]]), [None]):
        request = {"at": [5], "history": {"item": none, "at": none}}
        assert plain(tfe.Encoder(history)(request)) == ([[0, 0]], [[0, 0]], [[False, False]])
