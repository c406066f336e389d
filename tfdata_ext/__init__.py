"""Fast tf.data windows, and readers for Arrow, Parquet, Hugging Face data and text."""

from tfdata_ext._version import __version__

__all__ = [
    "__version__",
]
