"""A text file's characters. A byte-order mark is honoured, and nothing is guessed."""

import codecs
import io
import itertools
from collections.abc import Iterator
from pathlib import Path

import webencodings

from stance_jax.runtime.errors import StanceError
from stance_jax.tables import limits, packed
from stance_jax.tables.base import ReadOptions

FENCE = "```"  # Around a table that was copied from a chat or a README.


def _encoding(name: str) -> webencodings.Encoding:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        raise StanceError(f"Unknown --encoding {name!r}. Try utf-8, cp1252 or utf-16.") from None
    return webencodings.Encoding(name, codecs.lookup(name))


def blocks(path: Path, options: ReadOptions) -> Iterator[str]:
    line, encoding = 1, _encoding(options.encoding)
    try:
        # Bad bytes become surrogates, at which `encode` then points.
        decoded, encoding = webencodings.iter_decode(
            packed.chunks(path), encoding, "surrogateescape"
        )
        for block in decoded:
            block.encode()
            line += block.count("\n")
            yield block
    except UnicodeError as error:
        if isinstance(error, UnicodeEncodeError):
            line += error.object.count("\n", 0, error.start)
        or_name_it = "Or name its encoding, such as --encoding=cp1252 for Excel's CSV on Windows."
        raise StanceError(
            f"{path}, line {line}, is not valid {encoding.name}. Save the file as UTF-8."
            + options.advice("encoding", or_name_it)
        ) from None


def _whole_lines(path: Path, options: ReadOptions) -> Iterator[list[str]]:
    rest = ""
    for block in blocks(path, options):
        *whole, rest = io.StringIO(rest + block, newline="").readlines()
        if len(rest) > limits.LINE_CHARACTERS:
            raise StanceError(
                f"{path} has a line of over {limits.LINE_CHARACTERS:,} characters, which is the "
                "limit."
            )
        yield whole
    yield [rest] if rest else []


def lines(path: Path, options: ReadOptions) -> Iterator[str]:
    """Each with its own ending."""
    return itertools.chain.from_iterable(_whole_lines(path, options))
