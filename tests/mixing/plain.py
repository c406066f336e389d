"""A mixture in plain Python, and sources whose rows say where they come from."""

import itertools
import math
from fractions import Fraction

import numpy as np
import tensorflow as tf

import tfdata_ext as tfe
from tests.helpers import plain


def turns(weights):
    """The input of each element: down a Huffman tree, left whenever rounding says it is due."""
    trees = [(Fraction(weight), [index], None) for index, weight in enumerate(weights) if weight]
    while len(trees) > 1:
        trees.sort(key=lambda tree: (tree[0], min(tree[1])))
        left, right = sorted(trees[:2], key=lambda tree: min(tree[1]))
        trees[:2] = [(left[0] + right[0], left[1] + right[1], (left, right))]

    def walk(weight, inputs, branches):
        if not branches:
            yield from itertools.repeat(inputs[0])
        left, right = (walk(*branch) for branch in branches)
        given = 0
        for count in itertools.count(1):
            is_due = given < math.floor(count * branches[0][0] / weight + Fraction(1, 2))
            given += is_due
            yield next(left if is_due else right)

    return walk(*trees[0])


def mixed(streams, weights):
    return (next(streams[index]) for index in turns(weights))


def epochs_of(dataset):
    """Its elements, one epoch after another."""
    return map(plain, dataset.repeat())


def tensors(dataset):
    """The shapes and values of each element's tensors. Far quicker than lists of ragged ones."""
    return [
        [
            (part.shape, part.numpy().tolist())
            for part in tf.nest.flatten(own, expand_composites=True)
        ]
        for own in dataset
    ]


def first(count, stream):
    return list(itertools.islice(stream, count))


def numbered(source, rows, **options):
    """The numbers from 1000 * source on."""
    return tfe.ArrowDataset({"x": 1000 * source + np.arange(rows)}, "x", **options)
