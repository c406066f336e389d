"""The numbering of tokens."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

import tensorflow as tf

from tfdata_ext._base import checks
from tfdata_ext._base.eager import eagerly, op_input
from tfdata_ext._base.errors import warn
from tfdata_ext._base.native import ops
from tfdata_ext._storage.location import is_path
from tfdata_ext._text.subwords import refuse_tokenizers_vocabulary
from tfdata_ext._text.vocab_count import rank_tokens
from tfdata_ext._text.vocab_files import read_lines, write_lines

RESERVED = (b"<PAD>", b"<BOS>", b"<EOS>", b"<UNK>")


class Vocab:
    """Numbers tokens: `<PAD>` is 0, `<BOS>` 1, `<EOS>` 2, `<UNK>` 3, and `tokens` follow.

    Args:
        tokens: Distinct strings or UTF-8 bytes, without the four reserved ones. Those of a
            subword tokenizer, such as BERT's, are a `ValueError`.

    Example:
        >>> vocab = tfe.Vocab(["the", "cat"])
        >>> len(vocab), vocab.tokens[4]
        (6, 'the')
    """

    def __init__(self, tokens: Iterable[str | bytes]) -> None:
        if is_path(tokens) or isinstance(tokens, Set | Mapping) or not isinstance(tokens, Iterable):
            raise TypeError(
                f"tokens must be a list, in the order of their ids, got {tokens!r:.200}. "
                "For a file, call Vocab.from_file(path)."
            )
        listed = [_to_bytes(token) for token in _to_numpy(tokens)]
        _check_distinct(listed, "tokens", lambda index: f"index {index}")
        # A pickle passes a tuple of bytes, and must open whatever it holds.
        if not (isinstance(tokens, tuple) and all(isinstance(own, bytes) for own in tokens)):
            refuse_tokenizers_vocabulary(listed, "tokens")
        self._encoded = (*RESERVED, *listed)

    @classmethod
    def from_file(
        cls,
        path: str | os.PathLike[str],
        encoding: str | None = None,
        *,
        newline: str | None = None,
    ) -> "Vocab":
        r"""Reads one token a line, without the reserved ones, as a corpus is read.

        Args:
            path: The file, which is decompressed if its extension says so.
            encoding: As for `TokenizedTextDataset`. `None` is UTF-8.
            newline: As for `TokenizedTextDataset`.

        Raises:
            ValueError: A token is repeated, a line before the last token is blank, or the file
                is not in this encoding, or is a subword tokenizer's.

        Example:
            >>> from pathlib import Path
            >>> _ = Path("words.txt").write_text("the\ncat\n")
            >>> tfe.Vocab.from_file("words.txt").tokens
            ['<PAD>', '<BOS>', '<EOS>', '<UNK>', 'the', 'cat']
        """
        path, lines = read_lines(path, encoding, newline)
        while lines and not lines[-1]:
            lines.pop()
        refuse_tokenizers_vocabulary(lines, path)
        if b"" in lines:
            raise ValueError(
                f"{path}: line {lines.index(b'') + 1} is blank, so the ids of the tokens after it "
                "are in doubt. Remove the line, or put an unused token on it."
            )
        _check_distinct(lines, path, lambda index: f"line {index + 1}")
        return cls(tuple(lines))

    @classmethod
    def build(
        cls, dataset: tf.data.Dataset, max_size: int | None = None, min_count: int = 1
    ) -> "Vocab":
        """Counts a dataset's tokens, and numbers them by falling count, ties by their bytes.

        Args:
            dataset: A `TokenizedTextDataset` with no `vocab`, or any finite dataset of tokens.
                All its string tensors count, but not reserved tokens or `b""`, which is padding.
            max_size: The most tokens to keep, besides the four reserved ones.
            min_count: Rarer tokens are left out.

        Example:
            >>> tokens = tf.data.Dataset.from_tensors(["b", "c", "a", "c"])
            >>> tfe.Vocab.build(tokens, max_size=2).tokens[4:]
            ['c', 'a']
        """
        max_size = checks.optional_integer("max_size", max_size, minimum=0)
        min_count = checks.integer("min_count", min_count, minimum=0)
        left_out = {*RESERVED, b""}
        wanted = checks.INT64_MAX if max_size is None else max_size + len(left_out)
        ranked = rank_tokens(dataset, min_count, wanted)
        tokens = [token for token in ranked if token not in left_out][:max_size]
        if sum(token.count(b" ") > 2 for token in tokens) > len(tokens) / 2:
            warn("Most tokens are whole sentences. Map tf.strings.split over the text first.")
        return cls(tuple(tokens))

    @functools.cached_property
    def tokens(self) -> list[str]:
        """Every token at the index of its id, the reserved ones included.

        Example:
            >>> tfe.Vocab(["cat"]).tokens
            ['<PAD>', '<BOS>', '<EOS>', '<UNK>', 'cat']
        """
        return [_to_text(token) for token in self._encoded]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the file that `from_file` reads, compressed if the extension says so.

        Raises:
            ValueError: A token is empty, holds a line ending, or is not UTF-8.

        Example:
            >>> tfe.Vocab(["the", "cat"]).save("vocab.txt")
            >>> len(tfe.Vocab.from_file("vocab.txt"))
            6
        """
        tokens = self._encoded[len(RESERVED) :]
        for token in tokens:
            if token.splitlines() != [token] or token.decode(errors="ignore").encode() != token:
                raise ValueError(
                    f"The token {_to_text(token)!r:.200} cannot be one line of UTF-8. Leave it "
                    "out of the vocabulary, or store `tokens` in another format."
                )
        write_lines(path, tokens)

    def encode(self, tokens: Any) -> tf.Tensor | tf.RaggedTensor:
        """The `int64` id of each token, 3 for an unknown one. It also works in a traced function.

        Args:
            tokens: Strings in a list, an array, or a dense or ragged tensor, of any shape.

        Example:
            >>> tfe.Vocab(["the", "cat"]).encode(["the", "dog"]).numpy().tolist()
            [4, 3]
        """
        return tf.ragged.map_flat_values(
            lambda values: ops.ext_encode_tokens(values, self._tensor()),
            _to_tensor(tokens, tf.string),
        )

    def decode(self, ids: Any) -> tf.Tensor | tf.RaggedTensor:
        """The token of each id, as `tf.string`. It also works in a traced function.

        Args:
            ids: Integers in a list, an array, or a dense or ragged tensor, of any shape.

        Raises:
            tf.errors.InvalidArgumentError: An id is negative, or not below `len(vocab)`.

        Example:
            >>> tfe.Vocab(["the", "cat"]).decode([5, 2]).numpy().tolist()
            [b'cat', b'<EOS>']
        """
        ids = _to_tensor(ids, tf.int64)
        if not ids.dtype.is_integer:
            raise TypeError(f"ids must be integers, got {ids.dtype.name}.")
        return tf.gather(self._tensor(), tf.cast(ids, tf.int64))

    def __len__(self) -> int:
        return len(self._encoded)

    def __eq__(self, other: object) -> bool:
        return self._encoded == other._encoded if isinstance(other, Vocab) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._encoded)

    def __repr__(self) -> str:
        return f"<Vocab of {len(self)} tokens>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._encoded[len(RESERVED) :],)

    @functools.cached_property
    def _eager_tensor(self) -> tf.Tensor:
        with eagerly():
            return tf.constant(self._encoded)

    def _tensor(self) -> tf.Tensor:
        # The kernel knows a vocabulary by its tensor, so all calls must pass the same one.
        return op_input(self._eager_tensor)


def _to_numpy(value: Any) -> Any:
    return value.numpy() if isinstance(value, tf.Tensor) else value


def _to_bytes(token: Any) -> bytes:
    token = _to_numpy(token)
    if isinstance(token, str):
        return token.encode(errors="surrogateescape")
    if not isinstance(token, bytes):
        raise TypeError(f"Each token must be a string, got {token!r:.200}.")
    return bytes(token)


def _to_text(token: bytes) -> str:
    return token.decode(errors="surrogateescape")


def _to_tensor(value: Any, dtype: tf.DType) -> tf.Tensor | tf.RaggedTensor:
    if isinstance(value, tf.RaggedTensor | tf.Tensor):
        return value
    try:
        return tf.convert_to_tensor(value, dtype)
    except (ValueError, tf.errors.InvalidArgumentError):
        return tf.ragged.constant(tf.nest.map_structure(_to_numpy, value), dtype)


def _check_distinct(tokens: list[bytes], source: str, place: Callable[[int], str]) -> None:
    seen: dict[bytes, int] = {}
    for index, token in enumerate(tokens):
        if token in RESERVED:
            raise ValueError(
                f"{source}: {_to_text(token)!r} at {place(index)} is reserved, and has id "
                f"{RESERVED.index(token)} in every Vocab. Leave it out."
            )
        if seen.setdefault(token, index) != index:
            raise ValueError(
                f"{source}: {_to_text(token)!r:.200} is repeated, at {place(seen[token])} and "
                f"{place(index)}. Keep one of them."
            )
