"""Lines of text files as tokens or ids."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tfdata_ext._base import checks, tf_private
from tfdata_ext._base.checks import INT64_MAX
from tfdata_ext._base.errors import warn
from tfdata_ext._base.reading import Reading
from tfdata_ext._storage.location import is_path
from tfdata_ext._text.buckets import bucket_by, checked_batching
from tfdata_ext._text.contents import refuse_other_formats, text_starts, warn_of_stray_cr
from tfdata_ext._text.files import checked_newline, find_text_files, iconv_name
from tfdata_ext._text.kernel import Batching, PlannedText, Side, TextKernelDataset, TextPlan
from tfdata_ext._text.line_counts import check_parallel, first_shards
from tfdata_ext._text.subwords import refuse_pieces_for_words
from tfdata_ext._text.vocab import RESERVED, Vocab


class TokenizedTextDataset(PlannedText):
    r"""The lines of text files, each split as by `str.split`, as tokens or as ids.

    Args:
        file_paths: A path, a glob, a folder or a list of those. A dict of these is parallel
            text, whose elements are dicts. Its lines are counted when the dataset is made.
        compression_type: `"gzip"`, `"zlib"`, `"zstd"`, `"bz2"`, or `""` for plain text. `None`
            goes by each file's extension.
        encoding: The files' encoding, by a name that Python knows. `None` is UTF-8.
        delimiter: What separates tokens. `None` is any run of white space.
        max_length: Lines of more tokens are dropped. BOS and EOS do not count.
        newline: `"\n"` ends lines at LF and CRLF only. `""` ends them at CR too, and so does
            `None`, which refuses a stray CR in parallel text, and elsewhere warns of it.
        truncate: Cuts lines to `max_length` instead of dropping them.
        skip_blank: Drops blank lines.
        vocab: A `Vocab` or the path of one, which turns tokens into `int64` ids. For parallel
            text it may be a dict with the keys of `file_paths`.
        add_bos: Starts each line with `<BOS>`, id 1.
        add_eos: Ends each line with `<EOS>`, id 2.
        pad: Makes a batch dense, filled up with 0 or `b""`, instead of ragged.
        pad_to_multiple: Rounds the padded length up to a multiple of this.
        bucket_boundaries: Increasing lengths, each the lowest of a bucket. A batch holds lines
            of one bucket.
        bucket_batch_sizes: A batch size for each bucket: one more than the boundaries.
        bucket_length_fn: A TensorFlow function from an unbatched element to its length. The
            default is its number of tokens, with BOS and EOS, on the longest side.
        batch_size: Lines in a batch. `None` gives single lines.
        drop_remainder: Drops the short last batch of each bucket.
        shuffle: Shuffles files and lines anew in each epoch.
        shuffle_buffer_size: The number of lines that the next one is drawn from.
        seed: Fixes the order. The default is `tf.random.set_seed`'s, or else random.
        shard: `(k, i)` keeps every k-th line from line i, before any is dropped or shuffled.
            With `shuffle` and several files, their lines are counted when the dataset is made.
        name: A name for the tf.data operation.

    Raises:
        FileNotFoundError: No file matches.
        ValueError: An argument is wrong, a file is not plain text, the vocabulary cannot fit
            it, or parallel text has unequal line counts.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("corpus.txt").write_text("the cat sat\nthe end\n")
        >>> vocab = tfe.Vocab(["the", "cat", "sat"])
        >>> dataset = tfe.TokenizedTextDataset("corpus.txt", vocab=vocab, batch_size=2, pad=True)
        >>> next(iter(dataset)).numpy().tolist()
        [[4, 5, 6], [4, 3, 0]]
    """

    def __init__(
        self,
        file_paths: Any,
        compression_type: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        max_length: int | None = None,
        *,
        newline: str | None = None,
        truncate: bool = False,
        skip_blank: bool = False,
        vocab: Any = None,
        add_bos: bool = False,
        add_eos: bool = False,
        pad: bool = False,
        pad_to_multiple: int | None = None,
        bucket_boundaries: Sequence[int] = (),
        bucket_batch_sizes: Sequence[int] | None = None,
        bucket_length_fn: Callable[[Any], Any] | None = None,
        batch_size: int | None = None,
        drop_remainder: bool = False,
        shuffle: bool = False,
        shuffle_buffer_size: int = 100_000,
        seed: int | None = None,
        shard: tuple[int, int] | str | None = None,
        name: str | None = None,
    ) -> None:
        reading = Reading.checked(batch_size, drop_remainder, shuffle, seed, shard)
        batching = checked_batching(
            reading, pad, pad_to_multiple, bucket_boundaries, bucket_batch_sizes
        )
        if bucket_length_fn is not None and not callable(bucket_length_fn):
            raise TypeError(f"bucket_length_fn must be a function, got {bucket_length_fn!r}.")
        buffer_size = checks.integer("shuffle_buffer_size", shuffle_buffer_size)
        max_length = checks.optional_integer("max_length", max_length, minimum=0)
        delimiter = _checked_delimiter(delimiter)
        sides = _find_sides(file_paths, compression_type, vocab, delimiter)
        plan = TextPlan(
            sides=list(sides.values()),
            keys=list(sides) if isinstance(file_paths, Mapping) else None,
            encoding=iconv_name(encoding),
            newline=checked_newline(newline) or "",
            delimiter=(delimiter or "").encode(),
            max_length=INT64_MAX if max_length is None else max_length,
            truncate=checks.flag("truncate", truncate),
            skip_blank=checks.flag("skip_blank", skip_blank),
            add_bos=checks.flag("add_bos", add_bos),
            add_eos=checks.flag("add_eos", add_eos),
            reading=reading,
            shuffle_buffer_size=buffer_size if reading.shuffle else 0,
        )
        for key, side in sides.items():
            starts = text_starts(side.files, plan.encoding)
            refuse_other_formats(starts, delimiter)
            # Counting the lines of parallel text finds every stray CR.
            if newline is None and len(sides) == 1:
                warn_of_stray_cr(starts)
            label = f"vocab[{key!r}]" if isinstance(vocab, Mapping) else "vocab"
            refuse_pieces_for_words(side.vocabulary, label, starts.values(), delimiter)
        if len(sides) > 1:
            files = {key: side.files for key, side in sides.items()}
            paired = check_parallel(files, plan.encoding, newline)
            plan = dataclasses.replace(plan, part_per_file=paired)
        if reading.shuffle and reading.shard_count > 1 and plan.part_per_file:
            firsts = first_shards(plan.sides[0].files, plan.encoding, newline, reading.shard_count)
            plan = dataclasses.replace(plan, first_shards=firsts)

        if bucket_length_fn is not None and batching.boundaries:
            lines = TextKernelDataset(plan, Batching(), name)
            dataset = bucket_by(lines, bucket_length_fn, batching)
        else:
            dataset = lines = TextKernelDataset(plan, batching, name)
        self._reading, self._batching, self._state = reading, batching, lines.state
        super().__init__(plan, lines.state.seeking(dataset), name)
        if not batching.boundaries:
            tf_private.mark_batched(self, reading.batch_size)

    def seek(self, epoch: int = 0, batch: int = 0) -> None:
        r"""Says where the next iterator that is read begins. Later epochs follow on, whole.

        It holds for datasets made from this one too. Text cannot be counted, so the elements
        before that place are read and dropped. With Keras's `fit`, use
        `tfdata_ext.callbacks.Resume` instead.

        Args:
            epoch: Counted from 0.
            batch: How many elements to pass over. At or past the epoch's end, it runs on into
                later epochs.

        Example:
            >>> from pathlib import Path
            >>> _ = Path("lines.txt").write_text("a\nb\nc\n")
            >>> lines = tfe.TokenizedTextDataset("lines.txt")
            >>> lines.seek(batch=2)
            >>> [line.numpy().tolist() for line in lines]
            [[b'c']]
        """
        self._state.seek(checks.integer("epoch", epoch, 0), checks.integer("batch", batch, 0))


def _checked_delimiter(delimiter: Any) -> str | None:
    if isinstance(delimiter, bytes) and delimiter.isascii():
        delimiter = delimiter.decode()
    if not isinstance(delimiter, str | None):
        raise TypeError(f"delimiter must be a string or None, got {delimiter!r}.")
    if delimiter == "":
        raise ValueError(
            'delimiter="" is empty. Pass None to split at white space, or map '
            "tf.strings.unicode_split over the tokens for characters."
        )
    return delimiter


def _find_sides(
    file_paths: Any, compression_type: Any, vocab: Any, delimiter: str | None
) -> dict[Any, Side]:
    paths = None
    if isinstance(file_paths, Mapping):
        if len({type(key) for key in file_paths}) > 1:
            raise TypeError(f"The keys of file_paths must have one type, got {list(file_paths)}.")
        paths = dict(sorted(file_paths.items()))
    if paths == {}:
        raise ValueError('file_paths is an empty dict. Pass one such as {"source": path, ...}.')
    if not isinstance(vocab, Mapping):
        vocabularies = dict.fromkeys(paths or [None], _vocabulary("vocab", vocab, delimiter))
    elif paths is None:
        raise ValueError(
            "vocab is a dict, which is for parallel text, but file_paths is not. For a mapping "
            "from tokens to ids, pass Vocab(tokens)."
        )
    elif set(vocab) != set(paths):
        raise ValueError(
            f"vocab has the keys {list(vocab)!r:.200}, but file_paths has {list(paths)}. Give "
            "every side a vocabulary, or None to keep its tokens."
        )
    else:
        vocabularies = {key: _vocabulary(f"vocab[{key!r}]", vocab[key], delimiter) for key in paths}
    return {
        key: Side(find_text_files("file_paths", given, compression_type), vocabularies[key])
        for key, given in (paths or {None: file_paths}).items()
    }


def _vocabulary(name: str, vocab: Any, delimiter: str | None) -> Sequence[bytes]:
    if vocab is None:
        return ()
    if is_path(vocab):
        vocab = Vocab.from_file(vocab)

    if not isinstance(vocab, Vocab):
        raise TypeError(
            f"{name} must be a Vocab or a path, got {vocab!r:.200}. For a list, pass Vocab(tokens)."
        )
    _check_tokens_can_match(name, vocab.tokens[len(RESERVED) :], delimiter)
    return vocab._encoded


def _check_tokens_can_match(name: str, tokens: list[str], delimiter: str | None) -> None:
    if not tokens:
        raise ValueError(
            f"{name} is empty, so every token would become <UNK>. Build it from the corpus, with a "
            "lower min_count if need be."
        )
    never_met = [token for token in tokens if token.split(delimiter) != [token]]
    if not never_met:
        return
    # A few phrases only take up ids. But with a count or a space beside it, a word has none.
    usable = {"", *tokens}
    spoiled = [token for token in never_met if token.strip(" \t") not in usable]
    problem = (
        f"{name} has tokens that splitting a line never gives, such as "
        f"{(spoiled or never_met)[0]!r:.200}. A vocabulary file holds one token a line, with no "
        "count, id or space beside it."
    )
    if spoiled or len(never_met) > len(tokens) / 2:
        raise ValueError(problem)
    warn(problem)
