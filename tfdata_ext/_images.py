"""Decodes Hugging Face images with TensorFlow's decoders."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._selectors import Column

_MODE_CHANNELS = {"L": 1, "RGB": 3, "RGBA": 4}


@dataclasses.dataclass(frozen=True)
class ImageDecoder:
    label: str
    shape: tuple[int | None, ...]
    dtype: tf.DType
    # The value of each pixel of a null image, which is otherwise an error.
    fill: Any

    @classmethod
    def checked(cls, label: str, column: Column, mode: str | None, fill: Any) -> "ImageDecoder":
        height, width, channels = None, None, None
        if column.shape is not None:
            if len(column.shape) != 3 or column.shape[2] not in (None, 1, 3, 4):
                raise ValueError(
                    f'The image "{label}" needs shape=[height, width, channels] with 1, 3 or 4 '
                    f"channels, got {list(column.shape)}."
                )
            height, width, channels = column.shape
        if column.pad is not None or column.truncate or column.dtype == tf.string:
            raise ValueError(
                f'The image "{label}" takes no pad, truncate or dtype=tf.string. Resize it in a '
                f'map, or select "{label}.bytes" for the encoded image.'
            )
        shape = (height, width, channels or _MODE_CHANNELS.get(mode or ""))
        return cls(label, shape, column.dtype or tf.uint8, fill)

    def decode(self, data: Any, paths: Any) -> Any:
        """Images from a scalar, dense or ragged tensor of their bytes, or else their paths."""
        if isinstance(data, tf.RaggedTensor):
            return data.with_flat_values(self.decode(data.flat_values, paths.flat_values))
        if data.shape.rank == 0:
            return self._decode_one(data, paths)
        free = [axis for axis, size in enumerate(self.shape) if size is None]
        shape = [*data.shape[1:], *self.shape]
        if not free:
            spec = tf.TensorSpec(shape, self.dtype)
            return tf.map_fn(
                lambda pair: self.decode(*pair), (data, paths), fn_output_signature=spec
            )
        ragged_rank = data.shape.rank - 1 + free[-1]

        def decode_item(pair: tuple[tf.Tensor, tf.Tensor]) -> Any:
            item = self.decode(*pair)
            if isinstance(item, tf.Tensor) and ragged_rank:
                return tf.RaggedTensor.from_tensor(item, ragged_rank=ragged_rank)
            return item

        ragged_spec = tf.RaggedTensorSpec(shape, self.dtype, ragged_rank)
        return tf.map_fn(decode_item, (data, paths), fn_output_signature=ragged_spec)

    def _decode_one(self, data: tf.Tensor, path: tf.Tensor) -> tf.Tensor:
        # tf.Assert escapes quotation marks, so these messages have none.
        is_null = (data == b"") & (path == b"")

        def decoded() -> tf.Tensor:
            message = (
                f"Column `{self.label}` has a null image. Select it by Column(..., shape=..., "
                "fill=...), or pass fill_nulls=True."
            )
            with tf.control_dependencies([tf.Assert(~is_null, [message])]):
                encoded = tf.cond(data == b"", lambda: tf.io.read_file(path), lambda: data)
                return tf.cast(self._pixels(encoded), self.dtype)

        if self.fill is None:
            return decoded()
        sizes = [size or 0 for size in self.shape]
        image = tf.cond(is_null, lambda: tf.fill(sizes, tf.cast(self.fill, self.dtype)), decoded)
        return tf.ensure_shape(image, self.shape)

    def _pixels(self, encoded: tf.Tensor) -> tf.Tensor:
        channels = self.shape[2] or 0
        image = tf.cond(
            tf.io.is_jpeg(encoded),
            # The method that Pillow uses, so that pixels equal those of `datasets`.
            lambda: tf.io.decode_jpeg(encoded, channels, dct_method="INTEGER_ACCURATE"),
            lambda: tf.io.decode_image(encoded, channels, expand_animations=False),
        )
        found = tf.shape(image)
        wanted = [found[axis] if size is None else size for axis, size in enumerate(self.shape)]
        message = (
            f"Column `{self.label}` has an image that does not fit shape={list(self.shape)}. "
            "Leave out shape and resize in a map. Its shape is"
        )
        with tf.control_dependencies([tf.Assert(tf.reduce_all(found == wanted), [message, found])]):
            return tf.ensure_shape(image, self.shape)
