"""Moves a following `batch` into the kernel."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_ext._base import tf_private
from tfdata_ext._base.checks import static_scalar


def has_static_shapes(element_spec: Any) -> bool:
    """Whether every leaf is a dense tensor with a fully known shape."""
    return all(
        isinstance(spec, tf.TensorSpec) and spec.shape.is_fully_defined()
        for spec in tf_private.nest.flatten(element_spec)
    )


class FusesBatch:
    """For datasets whose kernel can batch. It comes before the dataset among the base classes."""

    element_spec: Any

    def _batched(self, batch_size: int, drop_remainder: bool, name: str | None) -> Any:
        """This dataset batched inside its kernel, or None where it cannot be."""
        raise NotImplementedError

    def _has_one_shape(self) -> bool:
        """Whether all elements are known to have the same shape."""
        return has_static_shapes(self.element_spec)

    @tf.autograph.experimental.do_not_convert
    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> tf.data.Dataset:
        """As `tf.data.Dataset.batch`, inside the kernel where every leaf has a static shape.

        Example:
            >>> rows = tfe.ArrowDataset({"x": np.arange(3)}, "x")
            >>> [batch.numpy().tolist() for batch in rows.batch(2)]
            [[0, 1], [2]]
        """
        size = static_scalar(batch_size, np.signedinteger)
        drop = static_scalar(drop_remainder, np.bool_)
        if size and size > 0 and drop is not None and self._has_one_shape():
            fused = self._batched(size, drop, name)
            if fused is not None:
                return fused
        return tf.data.Dataset.batch(
            self, batch_size, drop_remainder, num_parallel_calls, deterministic, name
        )
