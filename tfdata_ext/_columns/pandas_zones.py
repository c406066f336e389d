"""The time zones that only pandas' metadata names.

Parquet has no place for a zone. fastparquet stores such times as UTC, and `flavor="spark"` as
times with no zone, and `pandas.read_parquet` puts the zone back.
"""

import pyarrow as pa


def pandas_zones(schema: pa.Schema) -> dict[tuple[str, str | None], str]:
    """The zone for each name and stored zone of a column."""
    metadata = schema.pandas_metadata or {}
    named = {
        column.get("field_name", column.get("name")): (column.get("metadata") or {}).get("timezone")
        for column in metadata.get("columns", [])
        if column.get("pandas_type") == "datetimetz"
    }
    return {
        (field.name, field.type.tz): zone
        for field in (schema if named else ())
        if (zone := named.get(field.name))
        and pa.types.is_timestamp(field.type)
        and field.type.tz in (None, "UTC")
    }
