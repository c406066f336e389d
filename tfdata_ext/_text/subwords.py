"""Points out the vocabularies of subword tokenizers, which a Vocab cannot stand in for."""

import re
from collections.abc import Iterable, Sequence

from tfdata_ext._base.errors import warn

RECIPE = (
    "For subwords, make the ids with the tokenizer's own library: see the subword recipe in "
    "docs/packing.md."
)

# How each kind marks a piece, in a vocabulary and in text that has been split into pieces.
_PIECES = {
    "WordPiece": re.compile(r"(?<!\S)##\w"),
    "SentencePiece": re.compile(r"(?<!\S)\u2581"),
    "byte-level BPE": re.compile(r"(?<!\S)\u0120[a-z]"),
    "BPE": re.compile(r"\S(@@|</w>)(?!\S)"),
}
_SPECIAL = re.compile(r"^(\[(UNK|CLS|SEP|MASK)\]|<unk>|</?s>|<\|\w+\|>)(\t.*)?$", re.MULTILINE)
_BERT_SPECIALS = {b"[UNK]", b"[CLS]", b"[SEP]"}
# The first line of a list of merges, and of tiktoken's ranks.
_FIRST_LINES = re.compile(r"#version: \d|IQ== 0$", re.MULTILINE)
# Pieces come early, since they are frequent.
_SAMPLED_TOKENS = 50_000


def _sample(tokens: Sequence[bytes]) -> str:
    return b"\n".join(tokens[:_SAMPLED_TOKENS]).decode(errors="replace")


def _kind_of_pieces(sample: str) -> str | None:
    least = 1 + sample.count("\n") // 50
    return next(
        (kind for kind, mark in _PIECES.items() if len(mark.findall(sample)) >= least), None
    )


def _tokenizer_of(tokens: Sequence[bytes]) -> str | None:
    sample = _sample(tokens)
    if _BERT_SPECIALS.issubset(tokens[:_SAMPLED_TOKENS]):
        return "WordPiece"
    if _FIRST_LINES.match(sample):
        return "BPE"
    return _kind_of_pieces(sample) if _SPECIAL.search(sample) else None


def warn_if_of_a_tokenizer(tokens: Sequence[bytes], name: str) -> None:
    """For pieces that come with another library's special tokens."""
    if kind := _tokenizer_of(tokens):
        warn(
            f"{name} looks like the vocabulary of a subword tokenizer ({kind}). A Vocab puts four "
            f"ids of its own first, and never splits a word into pieces. {RECIPE}"
        )


def warn_if_text_is_not_in_pieces(tokens: Sequence[bytes], name: str, texts: Iterable[str]) -> None:
    """Pieces alone are right for a corpus that has been split into them."""
    kind = _kind_of_pieces(_sample(tokens))
    if kind and not _tokenizer_of(tokens) and not any(map(_PIECES[kind].search, texts)):
        warn(
            f"{name} holds subword pieces ({kind}), but the text does not begin with any, and a "
            f"Vocab never splits a word into pieces. {RECIPE}"
        )
