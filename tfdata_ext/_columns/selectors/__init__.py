"""One file for each selector. Pickles of release 0.1 name this module."""

from tfdata_ext._columns.selectors.bucket import Bucket
from tfdata_ext._columns.selectors.calendar import Calendar
from tfdata_ext._columns.selectors.category import Category
from tfdata_ext._columns.selectors.column import Column
from tfdata_ext._columns.selectors.cross import Cross
from tfdata_ext._columns.selectors.is_null import IsNull
from tfdata_ext._columns.selectors.observed import Observed
from tfdata_ext._columns.selectors.places import Future, Static
from tfdata_ext._columns.selectors.scale import Scale
from tfdata_ext._columns.selectors.stack import Stack

__all__ = [
    "Bucket",
    "Calendar",
    "Category",
    "Column",
    "Cross",
    "Future",
    "IsNull",
    "Observed",
    "Scale",
    "Stack",
    "Static",
]
