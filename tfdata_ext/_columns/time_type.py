"""What the integers of a column of times count."""

import dataclasses

import pyarrow as pa

from tfdata_ext._columns import arrow_types


@dataclasses.dataclass(frozen=True)
class TimeType:
    """`adapt` keeps it in a selector, since a tensor has no unit or zone. Saved columns hold it.

    Attributes:
        kind: "timestamp", "date", "time" (of day), "duration", or "written" for text and for
            integers such as 20240128.
        tick_nanoseconds: 0 if it is written.
    """

    kind: str
    tick_nanoseconds: int = 0
    zone: str | None = None

    @classmethod
    def of(cls, arrow: pa.DataType) -> "TimeType | None":
        """None for a type that is not one of Arrow's times."""
        for kind in ("timestamp", "date", "time", "duration"):
            if getattr(pa.types, f"is_{kind}")(arrow):
                return cls(kind, arrow_types.tick_nanoseconds(arrow), getattr(arrow, "tz", None))
        return None

    def unit_of(self, name: str, given: "TimeType | None") -> tuple[int, int]:
        """The multiplier and divisor that bring a column's ticks to this unit."""
        if given is None:
            return 1, 1
        if given.kind != self.kind and {given.kind, self.kind} != {"date", "timestamp"}:
            raise ValueError(
                f'Column "{name}" holds a {given.kind} in each row, where adapt saw a {self.kind}. '
                "Convert it, or adapt on this data."
            )
        own, other = self.tick_nanoseconds, given.tick_nanoseconds
        return max(other // own, 1), max(own // other, 1)
