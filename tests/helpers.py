"""What several test files share."""

import contextlib
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfdata_ext

ROOT = Path(__file__).parent.parent


def plain(element):
    """An element as Python values, which compare with ==. NaN becomes None."""
    if isinstance(element, dict):
        return {key: plain(value) for key, value in element.items()}
    if isinstance(element, tuple):
        return tuple(plain(value) for value in element)
    if isinstance(element, list | tf.data.Dataset):
        return [plain(value) for value in element]
    if isinstance(element, tf.RaggedTensor):
        return plain(element.to_list())
    if isinstance(element, tf.SparseTensor):
        return plain((element.indices, element.values, element.dense_shape))
    if isinstance(element, tf.Tensor):
        return plain(element.numpy())
    if isinstance(element, np.ndarray | np.generic):
        return plain(element.tolist())
    return None if element != element else element


def elements(dataset):
    """What is left in a dataset or an iterator."""
    return [plain(element) for element in dataset]


def outcomes(dataset, limit=10_000):
    """Each element, or the error that took its place."""
    iterator, seen = iter(dataset), []
    for _ in range(limit):
        try:
            seen.append(plain(next(iterator)))
        except StopIteration:
            return seen
        except tf.errors.OpError as error:
            seen.append(error)
    raise AssertionError(f"The dataset did not end within {limit} steps.")


def with_symbolic_checkpoints(dataset):
    options = tf.data.Options()
    options.experimental_symbolic_checkpoint = True
    return dataset.with_options(options)


def with_threads(dataset, count):
    options = tf.data.Options()
    options.threading.private_threadpool_size = count
    return dataset.with_options(options)


@contextlib.contextmanager
def no_file_descriptors():
    """Gives a function that ends the lack early."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    # The standard streams take these three. With none, other threads' poll() would fail.
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    try:
        yield lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def check_checkpoints(make_dataset, symbolic=False):
    """Saves at every position, and restores each into a new dataset from `make_dataset`."""

    def new_iterator():
        dataset = make_dataset()
        return iter(with_symbolic_checkpoints(dataset) if symbolic else dataset)

    with tempfile.TemporaryDirectory() as folder:
        iterator, expected, paths = new_iterator(), [], []
        while True:
            paths.append(tf.train.Checkpoint(it=iterator).write(f"{folder}/{len(paths)}"))
            try:
                expected.append(plain(next(iterator)))
            except StopIteration:
                break
        paths.append(tf.train.Checkpoint(it=iterator).write(f"{folder}/end"))
        assert expected, "An empty dataset checks nothing."
        for position, path in enumerate(paths):
            restored = new_iterator()
            tf.train.Checkpoint(it=restored).read(path).assert_consumed()
            assert elements(restored) == expected[position:], f"restored at {position}"


def c_library(source, folder):
    """Compiles a C file for LD_PRELOAD, and returns the library's path."""
    library = Path(folder, source.stem + ".so")
    compiler = shlex.split(os.environ.get("CXX") or "g++")
    subprocess.run([*compiler, "-xc", "-shared", "-fPIC", source, "-o", library], check=True)
    return str(library)


def python_command(code, *arguments):
    """The command line that runs `code` in a new interpreter."""
    return [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]


def child_environment(**variables):
    """An environment in which a child imports the package under test, and these helpers."""
    folders = [Path(tfdata_ext.__file__).parent.parent, ROOT, *filter(None, sys.path)]
    path = os.pathsep.join(map(str, folders))
    return {**os.environ, "PYTHONPATH": path, "TF_CPP_MIN_LOG_LEVEL": "2", **variables}


def run_python(code, *arguments, timeout=300, **variables):
    """Runs `code` in a new interpreter, which must succeed, and returns what it printed."""
    result = subprocess.run(
        python_command(code, *arguments),
        env=child_environment(**variables),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert result.returncode == 0, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result.stdout
