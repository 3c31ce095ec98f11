"""A text file as numbered lines, whatever its encoding, line ends or compression."""

from __future__ import annotations

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain

import polars as pl

from ...wording import join_with_and
from ..context import Scan
from ..memory import recall
from ..problems import LFS_MESSAGE, LFS_SIGNATURE, CorpusError
from ..storage.encoding import encoding_of, guess_notice, is_guess
from . import workbooks
from .columns import role_of

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 64 << 20  # far above a long recording with every word aligned
MAX_BYTES = 16 << 30  # some 50 million rows
MAX_EXPANSION = 200
"""How many times its own size a gzipped file may unpack to, past two blocks. The
wordiest manifests, Lhotse's cuts, shrink some tens of times, and a run of zeros a thousand."""

_CONTROLS = bytes([*range(9), *range(14, 26)])
_BINARY_TABLES = (*workbooks.SIGNATURES, b"PAR1")


class BadManifest(CorpusError):
    """A whole file can't be read. The message doesn't name the file; `kind` names the problem."""

    def __init__(self, message: str, kind: str = "bad_manifest") -> None:
        super().__init__(message)
        self.kind = kind


def text_blocks(scan: Scan, file: str, size: int, on_guess: Callable[[str], None]) -> Iterator[str]:
    """The file's text, `size` bytes or a line more at a time, with line ends as they are.

    `on_guess` is told the encoding if it had to be guessed. Raises `BadManifest`.
    """
    named, decoder = scan.options.text_encoding, None
    raw = _raw(scan.absolute(file), size)
    if converted := _converted(scan, file):
        data = converted[0]
        named, raw = "utf-8", (data[first : first + size] for first in range(0, len(data), size))
    with closing(raw) as blocks:  # type: ignore[type-var]
        head = next(blocks, b"")
        if head.startswith(LFS_SIGNATURE):
            raise BadManifest(LFS_MESSAGE, "lfs_pointer")
        if _is_binary(head[:1024]):
            raise BadManifest("This is not a text file. Save a table as CSV or as .xlsx.")
        for block in chain([head], blocks, [b""]):
            # Plain ASCII says nothing of the encoding, so the first other block decides.
            if decoder is None and (named or not block.isascii() or 0 in block):
                encoding = encoding_of(block, named)
                decoder = codecs.getincrementaldecoder(encoding)()
                if is_guess(encoding, named):
                    on_guess(encoding)
            try:
                text = decoder.decode(block, final=not block) if decoder else block.decode()
            except UnicodeError:
                message = f"The text is not valid {encoding}. Save it as UTF-8."
                raise BadManifest(message, "wrong_encoding") from None
            yield text.replace("\ufeff", "").replace("\0", "")


def read_text(scan: Scan, file: str, limit: int, on_guess: Callable[[str], None]) -> str:
    """A whole file's text. Raises `BadManifest`, also past `limit` characters."""
    parts, size = [], 0
    for piece in text_blocks(scan, file, min(limit, BLOCK_BYTES), on_guess):
        parts.append(piece)
        if (size := size + len(piece)) > limit:
            raise BadManifest(f"The file is over {limit / 2**20:g} MB, the most for its kind.")
    return "".join(parts)


def head_lines(scan: Scan, file: str, size: int = 1 << 16) -> list[str]:
    """The lines in a file's first `size` bytes. Raises `BadManifest`."""
    with closing(text_blocks(scan, file, size, lambda _: None)) as parts:  # type: ignore[type-var]
        lines = _unix(next(parts, "")).split("\n")
        return lines[:-1] if len(lines) > 1 and next(parts, "") else lines


def line_blocks(scan: Scan, file: str) -> Iterator[pl.DataFrame]:
    """The lines in blocks: `row`, from 1, and `line`. Raises `BadManifest`."""
    if (converted := _converted(scan, file)) and converted[1]:
        text = f"These sheets of {file} were not read: {join_with_and(converted[1])}."
        scan.note(f"{text} To use one, save it as a file of its own.", "unused", file=file)
    row, rest = 1, ""
    for piece in text_blocks(scan, file, BLOCK_BYTES, guess_reporter(scan, file)):
        text = rest + piece
        # A last carriage return may be half of a pair, so it waits for the next piece.
        cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        text, rest = text[:cut], text[cut:]
        if len(rest) > MAX_LINE_BYTES:
            raise BadManifest(f"Line {row:,} is over {MAX_LINE_BYTES >> 20} MB long.")
        if text:
            block = _numbered(_unix(text)[:-1], row)
            row += block.height
            yield block
            scan.progress("Reading manifests", row - 1, 0)
    if rest:
        yield _numbered(rest.rstrip("\r"), row)


def read_lines(scan: Scan, file: str) -> pl.DataFrame:
    """The lines that aren't blank, stripped: `row` and `line`. Raises `BadManifest`."""
    scan.used.add(file)
    lines = pl.concat([_numbered("", 0), *line_blocks(scan, file)])
    return lines.with_columns(pl.col("line").str.strip_chars()).filter(pl.col("line") != "")


def read_pairs(scan: Scan, file: str | None) -> pl.DataFrame:
    """Lines of a key, spaces and a value: `row`, `key` and `value`, which may be null.

    No file gives no rows, and so does one that can't be read, which is listed as a problem.
    """
    lines = _numbered("", 0).clear()
    try:
        if file is not None:
            lines = read_lines(scan, file)
    except BadManifest as error:
        scan.problem(str(file), error.kind, error.reason)
    parts = pl.col("line").str.extract_groups(r"^(?<key>\S+)(?:\s+(?<value>.*))?$")
    return lines.select("row", parts).unnest("line")


def guess_reporter(scan: Scan, file: str) -> Callable[[str], None]:
    return lambda guess: scan.add_notice(guess_notice(file, guess), topic=guess, file=file)


def _converted(scan: Scan, file: str) -> tuple[bytes, list[str]] | None:
    """A workbook or a Parquet table as CSV, and the sheets that were left out."""
    named_so = file.lower().endswith((*workbooks.SUFFIXES, ".parquet"))
    if not named_so or scan.head(file, 4) not in _BINARY_TABLES:
        return None
    return recall(scan.memo, f"csv of {file}", partial(_as_csv, scan, file))


def _as_csv(scan: Scan, file: str) -> tuple[bytes, list[str]]:
    try:
        if scan.head(file, 4) != b"PAR1":
            return workbooks.workbook_as_csv(scan.absolute(file), scan.options.column_map)
        table = pl.read_parquet(scan.absolute(file), glob=False)
        words = pl.selectors.list(pl.selectors.string() | pl.selectors.integer())
        labels = [name for name in table.select(words).columns if "label" in (role_of(name) or ())]
        table = table.with_columns(pl.col(labels).cast(pl.List(pl.String)).list.join(","))
        return table.select(~pl.selectors.nested() - pl.selectors.binary()).write_csv().encode(), []
    except (ValueError, OSError, pl.exceptions.PolarsError) as error:
        raise BadManifest(f"The table can't be read: {error}. Save it as CSV.") from None


def _raw(path: str, size: int) -> Iterator[bytes]:
    try:
        with open(path, "rb") as handle:
            zipped = handle.peek(2)[:2] == b"\x1f\x8b"
            stream = gzip.GzipFile(fileobj=handle) if zipped else handle
            total = 0
            while block := stream.read(size) + stream.readline(size):
                total += len(block)
                if total > min(MAX_BYTES, 2 * BLOCK_BYTES + MAX_EXPANSION * handle.tell()):
                    raise BadManifest(
                        f"The text is over {MAX_BYTES >> 30} GB, or over {MAX_EXPANSION} times "
                        "its gzipped size. Unpack it, or split it into several files."
                    )
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise BadManifest("The gzip data is damaged or cut short. Copy it again.") from None
    except OSError as error:
        raise BadManifest(f"The file can't be read: {error.strerror}.", "unreadable") from None


def _is_binary(head: bytes) -> bool:
    if head.startswith(_BINARY_TABLES):
        return True
    controls = len(head) - len(head.translate(None, _CONTROLS))
    return controls > 1 + len(head) / 20 and not encoding_of(head).startswith(("utf-16", "utf-32"))


def _unix(text: str) -> str:
    if "\r" not in text:
        return text
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _numbered(text: str, first: int) -> pl.DataFrame:
    lines = pl.DataFrame({"line": text.rstrip("\x1a").split("\n")}, schema={"line": pl.String})
    return lines.with_row_index("row", first)
