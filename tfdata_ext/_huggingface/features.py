"""Plans columns with Hugging Face's defaults, from a dataset's features in their JSON form."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfdata_ext._columns.arrow_types import Level, Scalar, StructOf
from tfdata_ext._columns.leaves import Leaf, Output
from tfdata_ext._columns.planner import Conventions
from tfdata_ext._columns.schema import ColumnPath
from tfdata_ext._columns.selectors import Column
from tfdata_ext._huggingface.images import ADDED_ROW, ImageDecoder
from tfdata_ext._tables.parts import FILE_COLUMN, ROW_COLUMN

_FILE_MEMBERS = ("bytes", "path")


def _leaf_features(feature: Any, path: ColumnPath = ()) -> Iterator[tuple[ColumnPath, dict]]:
    if isinstance(feature, list):
        yield from _leaf_features(feature[0], path)
    elif not isinstance(feature.get("_type"), str):
        for name, member in feature.items():
            yield from _leaf_features(member, (*path, name))
    elif "feature" in feature:
        yield from _leaf_features(feature["feature"], path)
    else:
        yield path, feature


def _place_outputs(label: str) -> dict[str, Output]:
    """Each row's file and number, for the decoder's messages."""
    return {
        "file": Output((Leaf(label, (FILE_COLUMN,), tf.string),)),
        "row": Output((Leaf(label, (ROW_COLUMN,), tf.int64),)),
    }


class FeatureConventions(Conventions):
    """Integers become int64, floats float32, and an image is read as its bytes and path."""

    def __init__(self, features: dict[str, Any], fill_nulls: Any = False) -> None:
        self._fill_nulls = fill_nulls
        self._features = dict(_leaf_features(features))
        # By the id of the dict that an image's outputs are in.
        self._decoders: dict[int, ImageDecoder] = {}

    @property
    def has_images(self) -> bool:
        return bool(self._decoders)

    def decode_images(self, structure: Any, element: Any) -> Any:
        """The element for a planned `structure`, with pixels in place of each image's file."""
        if decoder := self._decoders.get(id(structure)):
            places = element["path"]
            if "row" in element:
                rows = tf.strings.as_string(element["row"])
                places = tf.strings.join([element["file"], ", row ", rows, " ", places])
                places = tf.where(element["file"] == b"", ADDED_ROW, places)
            return decoder.decode(element["bytes"], element["path"], places)
        if isinstance(structure, dict):
            return {key: self.decode_images(own, element[key]) for key, own in structure.items()}
        if isinstance(structure, tuple):
            return getattr(structure, "_make", tuple)(map(self.decode_images, structure, element))
        return element

    def dtype_of(self, path: ColumnPath, scalar: Scalar, levels: tuple[Level, ...]) -> tf.DType:
        if pa.types.is_integer(scalar.arrow):
            return tf.int64
        return tf.float32 if pa.types.is_floating(scalar.arrow) else scalar.dtype

    def takes_shape(self, planned: Any) -> bool:
        return id(planned) in self._decoders

    def plan_struct(
        self, column: Column, path: ColumnPath, struct: StructOf, levels: tuple[Level, ...]
    ) -> Any:
        feature = self._features.get(path)
        if not feature or struct.members.keys() != set(_FILE_MEMBERS):
            return None
        # An image, sound or video has either its bytes or a path, and a null for the other.
        label = ".".join(path)
        file = {
            name: Output((Leaf(label, (*path, name), tf.string, levels, fill=b""),))
            for name in _FILE_MEMBERS
        }
        if feature["_type"] == "Image" and feature.get("decode", True):
            fill = 0 if column.fill is None and self._fill_nulls else column.fill
            if not levels:
                file |= _place_outputs(label)
            self._decoders[id(file)] = ImageDecoder.checked(
                label, column, feature.get("mode"), fill
            )
        return file
