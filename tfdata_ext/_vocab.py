"""Pickles of format 1 name this module."""

from tfdata_ext._text.vocab import Vocab

__all__ = ["Vocab"]
