"""Refuses the vocabularies of subword tokenizers, which a Vocab cannot stand in for."""

import re
from collections.abc import Collection, Sequence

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
# A tokenizer's list starts with its own padding or unknown token. A list by frequency does not,
# even if it was counted in a corpus that has such tokens.
_OWN_FIRST_ID = re.compile(r"(\[(PAD|UNK)\]|<(pad|unk)>|<\|\w+\|>)([\t ].*)?$", re.MULTILINE)
_BERT_SPECIALS = {b"[PAD]", b"[UNK]", b"[CLS]", b"[SEP]"}
# The first line of a list of merges, and of tiktoken's ranks.
_FIRST_LINES = re.compile(r"#version: \d|IQ== 0$", re.MULTILINE)
# Pieces come early, since they are frequent.
_SAMPLED_TOKENS = 50_000
# Text in pieces has next to no unknown token, but for the one at which its sample is cut.
_MOST_UNKNOWN = 0.03


def _sample(tokens: Sequence[bytes]) -> str:
    return b"\n".join(tokens[:_SAMPLED_TOKENS]).decode(errors="replace")


def _kind_of_pieces(sample: str) -> str | None:
    least = 1 + sample.count("\n") // 50
    return next(
        (kind for kind, mark in _PIECES.items() if len(mark.findall(sample)) >= least), None
    )


def _tokenizer_of(tokens: list[bytes]) -> str | None:
    sample = _sample(tokens)
    if _BERT_SPECIALS.issubset(tokens[:_SAMPLED_TOKENS]):
        return "WordPiece"
    if _FIRST_LINES.match(sample):
        return "BPE"
    # GPT-2's starts with the printable bytes, and ends with its special token.
    is_byte_level = tokens[:1] == [b"!"] and tokens[-1].startswith(b"<|")
    return _kind_of_pieces(sample) if is_byte_level or _OWN_FIRST_ID.match(sample) else None


def refuse_tokenizers_vocabulary(tokens: list[bytes], name: str) -> None:
    if kind := _tokenizer_of(tokens):
        raise ValueError(
            f"{name} is the vocabulary of a subword tokenizer ({kind}). A Vocab would shift its "
            f"ids by 4, and never splits a word into pieces. {RECIPE}"
        )


def refuse_pieces_for_words(
    tokens: Sequence[bytes], name: str, texts: Collection[str], delimiter: str | None
) -> None:
    """Pieces are right for a corpus that has been split into them, or that needs no splitting."""
    kind = _kind_of_pieces(_sample(tokens))
    if not kind or any(map(_PIECES[kind].search, texts)):
        return
    known = set(tokens)
    lines = (line for text in texts for line in text.splitlines())
    words = [word for line in lines for word in line.split(delimiter) if word]
    unknown = [word for word in words if word.encode() not in known]
    if len(unknown) > len(words) * _MOST_UNKNOWN:
        raise ValueError(
            f"{name} holds subword pieces ({kind}), but the text begins with whole words, such as "
            f"{unknown[0]!r:.200}, and a Vocab never splits a word into pieces. {RECIPE}"
        )
