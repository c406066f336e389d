"""Ids and scaled numbers, worked out value by value."""

import math

import numpy as np
import tensorflow as tf


def text_of(value):
    return tf.compat.as_bytes(value) if isinstance(value, str | bytes) else b"%d" % value


def ids(column, values, unknown=1):
    """For Python values, or lists of them. The tests give no null list but by `or []`."""
    places = {text_of(value): place for place, value in enumerate(values)}

    def id_of(value):
        if isinstance(value, list):
            return list(map(id_of, value))
        if value is None:
            return 0
        if text_of(value) in places:
            return places[text_of(value)] + (unknown + 1 if unknown else 0)
        return 1 + int(tf.strings.to_hash_bucket_fast(text_of(value), unknown))

    return id_of(list(column))


def scaled(column, center, scale, log=False):
    def one(value):
        if value is None or value != value:
            return 0
        value = float(value)
        return ((math.copysign(math.log1p(abs(value)), value) if log else value) - center) / scale

    return np.array(list(map(one, column)), np.float32)
