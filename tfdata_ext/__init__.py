"""Fast tf.data windows, and readers for Arrow, Parquet, Hugging Face data and text."""

from tfdata_ext._sliding_window import SlidingWindowDataset, sliding_window
from tfdata_ext._version import __version__
from tfdata_ext._window import WindowDataset, window

__all__ = [
    "SlidingWindowDataset",
    "WindowDataset",
    "__version__",
    "sliding_window",
    "window",
]
