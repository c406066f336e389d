"""Drawn tables, and what DuckDB's joins and windows make of them."""

import dataclasses
import datetime
import decimal

import duckdb
import numpy as np
import pyarrow as pa

from tests import table_files

# Of this table and of the side table.
KEY_TYPES = [
    (pa.int64(), pa.int64()),
    (pa.int16(), pa.uint64()),
    (pa.float64(), pa.int32()),
    (pa.int64(), pa.decimal128(20, 2)),
    (pa.string(), pa.string()),
    (pa.dictionary(pa.int32(), pa.string()), pa.large_string()),
    (pa.date32(), pa.date32()),
    (pa.timestamp("ms"), pa.timestamp("us")),
]
TIME_TYPES = [
    (pa.int64(), pa.int32()),
    (pa.float64(), pa.float64()),
    (pa.int64(), pa.float32()),
    (pa.date32(), pa.date32()),
    (pa.timestamp("ms"), pa.timestamp("us")),
    (pa.timestamp("us", "UTC"), pa.timestamp("ms", "Asia/Tokyo")),
]


def column_of(rng, arrow, rows, distinct):
    """Few distinct values, so that there are ties, and some nulls."""
    steps = rng.integers(0 if arrow == pa.uint64() else -2, distinct, rows).tolist()
    if pa.types.is_temporal(arrow):
        scale = {"ms": 500, "us": 250_000}.get(getattr(arrow, "unit", None), 1)
        values = [step * scale for step in steps]
    elif pa.types.is_floating(arrow) or pa.types.is_decimal(arrow):
        values = [step / 2 for step in steps]
        values = list(map(decimal.Decimal, values)) if pa.types.is_decimal(arrow) else values
    elif pa.types.is_integer(arrow):
        values = steps
    else:
        values = ["a key that is too long for a slot "[: 9 * (step + 2)] for step in steps]
    return pa.array([None if rng.random() < 0.1 else value for value in values], arrow)


def table_of(rng, rows, key_types, time_type):
    keys = {f"k{i}": column_of(rng, own, rows, 2) for i, own in enumerate(key_types)}
    price = pa.array(rng.integers(100, size=rows), pa.float32(), mask=rng.random(rows) < 0.2)
    tags = [["x", "y", "z"][: rng.integers(4)] for _ in range(rows)]
    return pa.table(
        {
            **keys,
            "t": column_of(rng, time_type, rows, 6),
            "row": np.arange(1, rows + 1),
            "price": price,
            "tags": pa.array(tags, pa.list_(pa.string())),
        }
    )


@dataclasses.dataclass
class Case:
    rows: pa.Table
    side: pa.Table
    key: list[str]
    max_age: object

    @classmethod
    def drawn(cls, rng, has_max_age, is_one_table=False):
        pairs = [KEY_TYPES[i] for i in rng.integers(len(KEY_TYPES), size=rng.integers(1, 3))]
        times = TIME_TYPES[rng.integers(len(TIME_TYPES))]
        rows, side = (
            table_of(rng, rng.integers(1 - own, 60), [pair[own] for pair in pairs], times[own])
            for own in (0, 1)
        )
        max_age = int(rng.integers(4)) if has_max_age else None
        if has_max_age and pa.types.is_temporal(times[0]):
            max_age *= datetime.timedelta(seconds=86_400 if times[0] == pa.date32() else 0.5)
        return cls(rows, rows if is_one_table else side, rows.column_names[: len(pairs)], max_age)

    def stored(self, rng, folder):
        """Both tables, each in memory or in files of a drawn form."""
        forms = rng.choice(["memory", "parquet", "stream", "zstd file"], 2)
        return [
            table_files.write(table, folder / name, form, int(rng.integers(1, 30)))
            for name, table, form in zip(
                ("rows", "side"), (self.rows, self.side), forms, strict=True
            )
        ]

    def with_unique_keys(self):
        """The first row of each key, and all those with a null in it."""
        key = ", ".join(self.key)
        nulls = " OR ".join(f"{name} IS NULL" for name in self.key)
        kept = self._answer(
            f"SELECT row - 1 AS i FROM b QUALIFY row = min(row) OVER (PARTITION BY {key}) "
            f"OR {nulls} ORDER BY row"
        )
        side = self.side.take(pa.array([own["i"] for own in kept], "int64"))
        side = side.set_column(side.column_names.index("row"), "row", [1 + np.arange(len(side))])
        return dataclasses.replace(self, side=side)

    def _answer(self, query):
        with duckdb.connect(config={"threads": 1}) as database:
            for name, table in (("a", self.rows), ("b", self.side)):
                # `at` is the time in seconds.
                at = "epoch(t)" if pa.types.is_temporal(table["t"].type) else "t::DOUBLE"
                database.register(f"stored_{name}", table)
                database.execute(
                    f'CREATE TABLE {name} AS SELECT *, {at} AS "at" FROM stored_{name}'
                )
            return database.sql(query).to_arrow_table().to_pylist()

    def _same_key(self):
        return " AND ".join(f"a.{name} = b.{name}" for name in self.key)

    def _most_seconds(self):
        if isinstance(self.max_age, datetime.timedelta):
            return self.max_age.total_seconds()
        return 1e9 if self.max_age is None else self.max_age

    def joined(self):
        """For each row, the number of its side row, from 1, or None."""
        query = f"SELECT b.row FROM a LEFT JOIN b ON {self._same_key()} ORDER BY a.row"
        return [own["row"] for own in self._answer(query)]

    def joined_as_of(self):
        last = f"FROM b QUALIFY row = max(row) OVER (PARTITION BY {', '.join(self.key)}, t)"
        query = f"""
            SELECT if(a.at - b.at <= {self._most_seconds()}, b.row, NULL) AS found
            FROM a ASOF LEFT JOIN ({last}) b ON {self._same_key()} AND a.t >= b.t ORDER BY a.row
        """
        return [own["found"] for own in self._answer(query)]

    def histories(self, size, condition="true"):
        """For each row, its events' numbers and ages. Rows and events share one window."""
        key = ", ".join(self.key)
        present = " AND ".join(f"{name} IS NOT NULL" for name in [*self.key, "t"])
        query = f"""
            WITH mixed AS (
                SELECT {key}, "at", row, false AS is_event FROM a WHERE {present} UNION ALL
                SELECT {key}, "at", row, true FROM b WHERE {present} AND {condition}
            )
            SELECT row, "at", list({{time: "at", row: row}}) FILTER (is_event) OVER (
                PARTITION BY {key} ORDER BY "at"
                RANGE BETWEEN {self._most_seconds()} PRECEDING AND CURRENT ROW EXCLUDE GROUP
            ) AS past
            FROM mixed QUALIFY NOT is_event
        """
        found = [[] for _ in range(len(self.rows))]
        for own in self._answer(query):
            past = sorted((event["time"], event["row"]) for event in own["past"] or [])
            found[own["row"] - 1] = [(row, own["at"] - time) for time, row in past[-size:]]
        return found
