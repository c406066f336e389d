"""What the text tests share."""

import bz2
import gzip
import random
import zlib

import pyarrow as pa

COMPRESSORS = {
    "gzip": (".gz", lambda data: gzip.compress(data, mtime=0)),
    "zlib": (".zlib", zlib.compress),
    "zstd": (".zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    "bz2": (".bz2", bz2.compress),
}


def write(path, content):
    """Writes bytes, text, or a list of lines, and returns the path."""
    if isinstance(content, list):
        content = "".join(line + "\n" for line in content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def split(lines, delimiter=None):
    return [[token.encode() for token in line.split(delimiter)] for line in lines]


def numbered_lines(count, start=0, longest=9):
    """Distinct lines of uneven length, each starting with its number."""
    rng = random.Random(start)
    return [
        " ".join([str(number), *rng.choices("abcdef", k=rng.randrange(longest))])
        for number in range(start, start + count)
    ]


def write_parts(folder, lines, sizes, name="part"):
    """Spreads `lines` over files of these many lines."""
    starts = [sum(sizes[:i]) for i in range(len(sizes))]
    return [
        write(folder / f"{name}-{i}.txt", lines[start : start + size])
        for i, (start, size) in enumerate(zip(starts, sizes, strict=True))
    ]
