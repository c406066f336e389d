"""Decodes Hugging Face images, to the shape and dtype that a column asks for."""

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._base.native import ops
from tfdata_ext._columns.selectors import Column

_MODE_CHANNELS = {"L": 1, "RGB": 3, "RGBA": 4}
# Stands for the place of a row that `pad_remainder` has added.
ADDED_ROW = b"\0"


def _with_channels(image: tf.Tensor, wanted: int | None) -> tf.Tensor:
    """The decoders convert only some formats to some numbers of channels."""
    if wanted is None:
        return image
    found = tf.shape(image)[2]

    def converted() -> tf.Tensor:
        colour = tf.gather(image, tf.where(found < 3, [0, 0, 0], [0, 1, 2]), axis=2)
        if wanted == 4:
            opaque = tf.fill(tf.shape(image[..., :1]), tf.constant(image.dtype.max, image.dtype))
            return tf.concat(
                [colour, tf.cond(found % 2 == 0, lambda: image[..., -1:], lambda: opaque)], 2
            )
        if wanted == 1:
            return tf.cond(
                found < 3, lambda: image[..., :1], lambda: tf.image.rgb_to_grayscale(colour)
            )
        return colour

    return tf.cond(found == wanted, lambda: image, converted)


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
        dtype = column.dtype or tf.uint8
        if column.pad is not None or column.truncate or dtype in (tf.string, tf.bool, tf.int8):
            raise ValueError(
                f'The image "{label}" takes no pad or truncate, and a dtype that holds 0 to 255. '
                f'Resize or cast it in a map, or select "{label}.bytes" for the encoded image.'
            )
        if fill is not None:
            fill = checks.filler(f'The fill of "{label}"', fill, dtype, "Pass a pixel's value.")
        return cls(label, (height, width, channels or _MODE_CHANNELS.get(mode or "")), dtype, fill)

    def decode(self, *files: Any) -> Any:
        """Images from scalar, dense or ragged tensors of their bytes, paths and places."""
        data = files[0]
        if isinstance(data, tf.RaggedTensor):
            return data.with_flat_values(self.decode(*(part.flat_values for part in files)))
        if data.shape.rank == 0:
            return self._decode_one(*files)
        free = [axis for axis, size in enumerate(self.shape) if size is None]
        shape = [*data.shape[1:], *self.shape]
        ragged_rank = data.shape.rank - 1 + free[-1] if free else 0

        def decode_item(file: tuple[tf.Tensor, ...]) -> Any:
            item = self.decode(*file)
            if isinstance(item, tf.Tensor) and ragged_rank:
                return tf.RaggedTensor.from_tensor(item, ragged_rank=ragged_rank)
            return item

        spec = (
            tf.RaggedTensorSpec(shape, self.dtype, ragged_rank)
            if free
            else tf.TensorSpec(shape, self.dtype)
        )
        return tf.map_fn(decode_item, files, fn_output_signature=spec)

    def _requiring(
        self, condition: tf.Tensor, place: tf.Tensor, problem: str, *details: Any
    ) -> Any:
        # tf.Assert escapes quotation marks, so these messages have none.
        message = [place, f"Column `{self.label}` has {problem}", *details]
        return tf.control_dependencies([tf.Assert(condition, message)])

    def _decode_one(self, data: tf.Tensor, path: tf.Tensor, place: tf.Tensor) -> tf.Tensor:
        is_null = (data == b"") & (path == b"")

        def decoded() -> tf.Tensor:
            problem = "a null image. Select it by Column(..., fill=...), or pass fill_nulls=True."
            with self._requiring(~is_null, place, problem):
                pixels = self._pixels(data, path, place)
            return self._fitted(pixels, place)

        is_filled = place == ADDED_ROW if self.fill is None else is_null

        def filled() -> tf.Tensor:
            zero = tf.zeros([], self.dtype)
            value = zero if self.fill is None else tf.where(place == ADDED_ROW, zero, self.fill)
            return tf.fill([size or 0 for size in self.shape], value)

        return tf.ensure_shape(tf.cond(is_filled, filled, decoded), self.shape)

    def _pixels(self, data: tf.Tensor, path: tf.Tensor, place: tf.Tensor) -> tf.Tensor:
        allow_wide = float(self.dtype.max) >= 2**16 - 1
        narrow, wide = ops.ext_decode_image(
            data, path, place, column=self.label, allow_wide=allow_wide, upright=True
        )

        def converted(image: tf.Tensor) -> tf.Tensor:
            return tf.cast(_with_channels(image, self.shape[2]), self.dtype)

        if not allow_wide:
            return converted(narrow)
        return tf.cond(tf.size(wide) > 0, lambda: converted(wide), lambda: converted(narrow))

    def _fitted(self, image: tf.Tensor, place: tf.Tensor) -> tf.Tensor:
        found = tf.shape(image)
        wanted = [found[axis] if size is None else size for axis, size in enumerate(self.shape)]
        problem = (
            f"an image that does not fit shape={list(self.shape)}. Leave out shape, and resize "
            "in a map. Its shape is"
        )
        with self._requiring(tf.reduce_all(found == wanted), place, problem, found):
            return tf.ensure_shape(image, self.shape)
