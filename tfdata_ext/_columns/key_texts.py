"""The text by which a Category knows a value, in stock ops, as `core/table/keys.h` has it."""

import tensorflow as tf

from tfdata_ext._columns.key_types import UUID_BYTES, UUID_TEXT
from tfdata_ext._columns.raw_columns import checked
from tfdata_ext._columns.selector import EXACT_BITS

_BILLION = 10**9


def unrounded(name: str, values: tf.Tensor) -> tf.Tensor:
    message = (
        f'Column "{name}" is {values.dtype.name}, which rounds large integers. Pass integers, with '
        "nulls as a pair (values, is_null), in place of"
    )
    return checked(values, tf.abs(values) < 2.0 ** EXACT_BITS[values.dtype], message, values)


def of_floats(values: tf.Tensor) -> tf.Tensor:
    values = tf.cast(values, tf.float64)
    short, full = (tf.strings.as_string(values, precision=own, shortest=True) for own in (6, 17))
    read = tf.strings.to_number(short, tf.float64)
    # Compared as float32, since an optimizer may drop a cast that is undone.
    narrow = tf.cast(values, tf.float32)
    is_narrow = tf.bitwise.bitwise_and(tf.bitcast(values, tf.int64), 2**29 - 1) == 0
    is_short = (read == values) | (is_narrow & (tf.cast(read, tf.float32) == narrow))
    whole = tf.strings.as_string(tf.cast(values, tf.int64))
    return tf.where(values == tf.floor(values), whole, tf.where(is_short, short, full))


def of_times(ticks: tf.Tensor, tick_nanoseconds: int) -> tf.Tensor:
    """Zeros are added as text, since the nanoseconds may not fit int64."""
    zeros = str(min(tick_nanoseconds, _BILLION))[1:]
    digits = tf.strings.as_string(ticks * max(tick_nanoseconds // _BILLION, 1))
    return tf.where(ticks == 0, "0", digits + zeros)


def uuids_as_bytes(texts: tf.Tensor) -> tf.Tensor:
    """Any other text stays as it is."""
    is_uuid = tf.strings.regex_full_match(texts, f"(?i){UUID_TEXT}")
    letters = tf.strings.regex_replace(tf.where(is_uuid, texts, ""), "-", "")
    codes = _codes(letters, 2 * UUID_BYTES)
    digits = codes % 16 + 9 * (codes // 64)  # "1" is 0x31, "A" is 0x41 and "a" is 0x61.
    numbers = digits[:, 0::2] * 16 + digits[:, 1::2]
    return tf.where(is_uuid, _joined([bytes([own]) for own in range(256)], numbers, texts), texts)


def uuids_as_text(texts: tf.Tensor) -> tf.Tensor:
    """Sixteen bytes that are no ASCII text are a UUID."""
    is_uuid = tf.strings.length(texts) == UUID_BYTES
    is_uuid &= ~tf.strings.regex_full_match(texts, "[ -~]*")
    letters = _joined([b"%02x" % own for own in range(256)], _codes(texts, UUID_BYTES), texts)
    dashed = tf.strings.regex_replace(letters, "^(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-")
    return tf.where(is_uuid, dashed, texts)


def _codes(texts: tf.Tensor, size: int) -> tf.Tensor:
    """The first bytes of each text, as `[texts, size]`."""
    flat = tf.reshape(texts, [-1])
    return tf.cast(tf.io.decode_raw(flat, tf.uint8, fixed_length=size), tf.int32)


def _joined(pieces: list[bytes], numbers: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    joined = tf.strings.reduce_join(tf.gather(tf.constant(pieces), numbers), axis=1)
    return tf.ensure_shape(tf.reshape(joined, tf.shape(like)), like.shape)
