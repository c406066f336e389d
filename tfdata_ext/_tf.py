"""Every import from TensorFlow's private modules, so that an upgrade has one place to check."""

from tensorflow.python.data.ops.dataset_ops import DatasetSource, UnaryDataset
from tensorflow.python.data.util import nest
from tensorflow.python.eager.context import eager_mode, global_seed
from tensorflow.python.saved_model.save_context import in_save_context

__all__ = [
    "DatasetSource",
    "UnaryDataset",
    "eager_mode",
    "global_seed",
    "in_save_context",
    "nest",
]
