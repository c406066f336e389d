"""Fast tf.data windows, and readers for Arrow, Parquet, Hugging Face data and text.

Call `help` on one of these:

    ArrowDataset            Parquet, Arrow and DataFrames; with Column, Stack and IsNull
    adapt                   Category, Scale, Bucket, Calendar and Cross; Encoder serves them
    Lookup, History         columns of related tables, and of a key's earlier rows; with Age
    from_huggingface        saved and live Hugging Face datasets; also TFFormatter
    ListDataset             the rows of each query or session together, padded, for ranking
    TimeseriesDataset       labelled windows over many series; with Static and Future
    TokenizedTextDataset    lines of text as tokens or ids; with Vocab
    sliding_window, window  windows over any dataset, for `Dataset.apply`
    pack                    sequences in rows of one length, for `Dataset.apply`
    mix                     datasets in fixed shares: balanced classes, blended corpora
    callbacks.Resume        goes on where a restarted Keras `fit` stopped; import it by name
"""

from tfdata_ext._columns.selectors import (
    Bucket,
    Calendar,
    Category,
    Column,
    Cross,
    Future,
    IsNull,
    Observed,
    Scale,
    Stack,
    Static,
)
from tfdata_ext._huggingface.dataset import from_huggingface
from tfdata_ext._huggingface.formatter import TFFormatter
from tfdata_ext._lists.dataset import ListDataset
from tfdata_ext._order.mix import MixDataset, mix
from tfdata_ext._preprocessing.adapt import adapt
from tfdata_ext._preprocessing.encoder import Encoder
from tfdata_ext._preprocessing.saved import load_columns, save_columns
from tfdata_ext._related.age import Age
from tfdata_ext._related.history import History
from tfdata_ext._related.lookup import Lookup
from tfdata_ext._tables.dataset import ArrowDataset
from tfdata_ext._text.dataset import TokenizedTextDataset
from tfdata_ext._text.vocab import Vocab
from tfdata_ext._timeseries.dataset import TimeseriesDataset
from tfdata_ext._version import __version__
from tfdata_ext._windows.pack import PackDataset, pack
from tfdata_ext._windows.sliding_window import SlidingWindowDataset, sliding_window
from tfdata_ext._windows.window import WindowDataset, window

__all__ = [
    "Age",
    "ArrowDataset",
    "Bucket",
    "Calendar",
    "Category",
    "Column",
    "Cross",
    "Encoder",
    "Future",
    "History",
    "IsNull",
    "ListDataset",
    "Lookup",
    "MixDataset",
    "Observed",
    "PackDataset",
    "Scale",
    "SlidingWindowDataset",
    "Stack",
    "Static",
    "TFFormatter",
    "TimeseriesDataset",
    "TokenizedTextDataset",
    "Vocab",
    "WindowDataset",
    "__version__",
    "adapt",
    "from_huggingface",
    "load_columns",
    "mix",
    "pack",
    "save_columns",
    "sliding_window",
    "window",
]
