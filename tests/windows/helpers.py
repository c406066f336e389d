"""What the tests of windows share."""

import tensorflow as tf

from tests.helpers import outcomes

Dataset = tf.data.Dataset


def windows_of(rows, size, shift=1, stride=1, drop_remainder=True):
    """The definition of windows, over a list."""
    windows = [rows[start::stride][:size] for start in range(0, len(rows), shift)]
    return [window for window in windows if len(window) == size or not drop_remainder]


def failing_range(length, *bad):
    """`Dataset.range(length)`, with an error in place of each of `bad`."""
    texts = [f"bad{i}" if i in bad else str(i) for i in range(length)]
    rows = Dataset.from_tensor_slices(tf.constant(texts, tf.string))
    return rows.map(lambda text: tf.strings.to_number(text, tf.int64))


def labelled_outcomes(dataset):
    """The outcomes of a dataset over `failing_range`, with "bad3" for the error of row 3."""
    return [
        "bad" + seen.message.partition(": bad")[2].split()[0]
        if isinstance(seen, tf.errors.InvalidArgumentError)
        else seen
        for seen in outcomes(dataset)
    ]


def dataset_ops(dataset):
    """The dataset ops in the graph that `dataset` serializes as, from source to end."""
    graph = tf.compat.v1.GraphDef.FromString(dataset._as_serialized_graph().numpy())
    return [node.op for node in graph.node if "Dataset" in node.op]
