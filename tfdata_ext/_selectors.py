"""Pickles of format 1 name this module."""

from tfdata_ext._columns.selectors import Column, Future, IsNull, Stack, Static

__all__ = ["Column", "Future", "IsNull", "Stack", "Static"]
