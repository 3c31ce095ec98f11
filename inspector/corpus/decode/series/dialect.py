"""How a text series is written: what separates its cells, where its rows start, and its header."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from ...problems import LFS_MESSAGE, LFS_SIGNATURE, Unreadable
from .cells import MISSING, NUMBER, QUOTED_COMMA, as_written, bare, cells, filled, is_number
from .size import MAX_COLUMNS

MAX_PREAMBLE_LINES = 1000

_PLAIN = rb"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_PLAIN_HEADER = re.compile(rb"(?i)(?!.*(?:nan|inf))(?:[a-z_]\w*+[ \t,;]?)++\r?\n")
_PLAIN_ROW = re.compile(rb"%s(?:([ \t,;])%s(?:\1%s)*)?(?=\r?\n)" % (_PLAIN, _PLAIN, _PLAIN))
_COMMA_NUMBER = re.compile(rb"(?<!\S)[-+]?\d+,\d+(?:[eE][-+]?\d+)?(?!\S)")
_THOUSANDS = re.compile(rb"[-+]?[1-9]\d{0,2},\d{3}")
_FORMATTED = re.compile(  # (1.5), 1.5-, 15% or 1,234.5
    rb"\([\d.,]+\)|[-+]?[\d.,]+ ?[-%;]|[-+]?\d{1,3}(?:[,.' ]\d{3})+(?:[.,]\d+)?"
)
_UNIT = re.compile(rb"(?i)|[(\[].*|.*/.*|[mnuk]?[sgv]|sec|deg|rad|hz|-|%|.*[\xb0\xb5].*")
_SAMPLE_ROWS = 10  # they outvote a footer, and every read pays for them

Row = list[bytes]


class Dialect(NamedTuple):
    """The rows start at byte `offset` of the first block, which is line `line` of the file.

    `delimiter` is empty for runs of spaces or tabs. Of a row's `columns` cells, those at the places
    in `text` hold no numbers. `names` has one for each column, or none without a header.
    """

    columns: int
    delimiter: bytes = b""
    decimal_comma: bool = False
    text: tuple[int, ...] = ()
    names: tuple[bytes, ...] = ()
    offset: int = 0
    line: int = 1

    @property
    def numeric(self) -> tuple[int, ...]:
        if not (text := set(self.text)):
            return tuple(range(self.columns))
        return tuple(place for place in range(self.columns) if place not in text)


def sniff(block: bytes) -> Dialect:
    """The dialect of a file that starts with these whole lines. Raises `Unreadable`."""
    offset = header.end() if (header := _PLAIN_HEADER.match(block)) else 0
    row = _PLAIN_ROW.match(block, offset)
    if row and row[1] and (b"." in row[0] or _are_plain_integers(block, row)):
        found = _plain(block[:offset], row[0].count(row[1]) + 1, row[1].strip())
    else:
        found = _search(block)
    if found[:2] == (2, b",") and not found.names:
        rows = block[found.offset : found.offset + 4096].split()[:-1]
        # No whole number is written as 05 or -0, and a header of one name has one column.
        titled = len(block[: found.offset].split()) == 1
        telling = titled or re.search(rb",0\d|-0,", b" ".join(rows))
        if (
            rows
            and telling
            and all(_COMMA_NUMBER.fullmatch(row) or row.lstrip(b"-").isdigit() for row in rows)
        ):
            found = found._replace(columns=1, delimiter=b"", decimal_comma=True)
    if found.columns > MAX_COLUMNS:
        raise Unreadable(
            "wrong_width",
            f"Line {found.line} has {found.columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Write one row for each step.",
        )
    return found


@lru_cache(maxsize=64)
def _plain(header: bytes, width: int, mark: bytes) -> Dialect:
    found = Dialect(width, mark, mark == b";", offset=len(header), line=1 + bool(header))
    return found._replace(names=_names([header], found)) if header else found


def _are_plain_integers(block: bytes, row: re.Match[bytes]) -> bool:
    """Whether a first row of whole numbers is no header or title, and hides no decimal comma."""
    below = _PLAIN_ROW.match(block, block.find(b"\n", row.end()) + 1)
    if not below or below[0].count(row[1]) != row[0].count(row[1]) or b"." in below[0]:
        return False
    return 0 not in block[:4096] and (bool(row[1].strip()) or b"," not in block)


def _search(block: bytes) -> Dialect:
    """Take the table's form from rows well inside it, and then find the first row of that form."""
    if block.startswith(LFS_SIGNATURE):
        raise Unreadable("lfs_pointer", LFS_MESSAGE)
    if b"\0" in block[:4096]:
        raise Unreadable(
            "not_series", "This is a binary file. A series is text, or a .npy, .npz or .mat file."
        )
    lines = block.split(b"\n", MAX_PREAMBLE_LINES + _SAMPLE_ROWS)[:-1]
    sample: list[bytes] = []
    for line in reversed(lines):
        if (line := bare(line)).strip(b" \t\r,;") and len(
            sample := [line, *sample]
        ) == _SAMPLE_ROWS:
            break
    found = _form(sample)
    first = found and _first_row(lines[:MAX_PREAMBLE_LINES], found)
    if found is None or first is None:
        raise Unreadable(
            "not_series",
            f"It has no row of numbers in its first {MAX_PREAMBLE_LINES:,} lines. A series has one "
            "row for each step, separated by spaces, tabs, commas or semicolons.",
        )
    # A column that starts with numbers is a channel, whatever befalls it later.
    opening = [_row(line, found) for line in lines[first : first + _SAMPLE_ROWS] * bool(found.text)]
    opening = [row for row in opening if len(row) == found.columns]
    text = tuple(p for p in found.text if not any(is_number(row[p]) for row in opening))
    offset = sum(map(len, lines[:first])) + first
    found = found._replace(text=text, offset=offset, line=first + 1)
    found = found._replace(names=_names(lines[:first], found))
    if not found.names:  # Only a header makes columns of the empty cells at the ends of rows.
        width = max(
            len(filled(row)) for line in sample if len(row := _row(line, found)) <= found.columns
        )
        if all(place in text for place in range(width, found.columns)):
            found = found._replace(columns=width, text=tuple(p for p in text if p < width))
    rows = b"\n".join(lines[first : first + 100])
    if found.delimiter == b",":
        _refuse_thousands([match[0][1:-1] for match in QUOTED_COMMA.finditer(rows)])
    elif found.delimiter != b";" and b"," in rows and (commas := _COMMA_NUMBER.findall(bare(rows))):
        _refuse_thousands(commas)
        return found._replace(decimal_comma=True)
    return found


def _delimiter(sample: list[bytes]) -> bytes:
    """One that makes most lines all numbers, or else the first that most lines have."""
    marks = [m for m in (b";", b"\t", b",") if 2 * sum(m in line for line in sample) >= len(sample)]
    for mark in (*(mark for mark in marks if mark != b"\t"), b""):
        if 2 * sum(all(map(is_number, filled(cells(line, mark)))) for line in sample) > len(sample):
            return mark
    words = b" ".join(sample).split()
    if all(_COMMA_NUMBER.fullmatch(word) for word in words if b"," in word):
        marks = [mark for mark in marks if mark != b","]
    numbers = (m for m in marks if any(is_number(c) for line in sample for c in cells(line, m)))
    return next(numbers, b"")


def _form(sample: list[bytes]) -> Dialect | None:
    """The form of most of these lines."""
    mark = _delimiter(sample)
    rows = (cells(line, mark) for line in sample)
    marked = [(row, numbers) for row in rows if any(numbers := list(map(is_number, row)))]
    if not marked:
        return None
    votes: Counter[int] = Counter()
    for row, numbers in marked:  # "Trial 7" above a short table must not outvote its rows.
        votes[len(row)] += 3 if 2 * sum(numbers) > len(row) else 1
    width = max(votes, key=votes.__getitem__)
    table = [row for row, _ in marked if len(row) == width]
    text = tuple(place for place in range(width) if _is_text([row[place] for row in table]))
    words = sum(any(row[place] for row in table) for place in text)
    sure = words <= width - len(text) or len(table) > (1 if mark else _SAMPLE_ROWS // 2)
    if words and not (sure and 2 * len(table) >= len(marked) and 4 * len(table) >= len(sample)):
        return None  # Prose, with a number here and there.
    return Dialect(width, mark, mark == b";", text)


def _is_text(column: Row) -> bool:
    """Missing values and numbers in a form that isn't read are problems, and not text."""
    written = [as_written(cell) for cell in column if cell]
    if any(is_number(cell) or _FORMATTED.fullmatch(cell) for cell in written):
        return False
    return not written or not all(map(MISSING.fullmatch, written))


def _row(line: bytes, dialect: Dialect) -> Row:
    return cells(bare(line), dialect.delimiter)


def _first_row(lines: list[bytes], dialect: Dialect) -> int | None:
    """The first line that is a row, if only a damaged one, and no title or header."""
    numeric, headed = dialect.numeric, False
    for number, line in enumerate(lines):
        if not any(row := _row(line, dialect)):
            continue
        fits = len(row) == dialect.columns
        values = [row[place] for place in numeric] if fits else filled(row)
        count = sum(map(is_number, values))
        if (
            fits
            and not headed
            and _is_numbered_header(row, lines[number + 1 : number + 2], dialect)
        ):
            headed = True
        elif not count:
            if (
                fits
                and headed
                and all(not v or (MISSING.fullmatch(v) and v != b"-") for v in values)
            ):
                return number
            headed |= fits and all(values)
        elif dialect.text:
            if (2 * count > len(numeric) and (fits or count > 1)) or (fits and headed):
                return number
        elif NUMBER.match(values[0]) or MISSING.fullmatch(values[0]):
            if fits or 2 * count > len(values):
                return number
        elif fits and (2 * count > len(values) or headed or not values[0]):
            return number
    return None


def _is_numbered_header(row: Row, below: list[bytes], dialect: Dialect) -> bool:
    """Whether a row is pandas' default header, 0, 1, 2 and so on, perhaps after a name."""
    named = not is_number(row[0])
    if (len(row) - named < 2 and row[0]) or row[named:] != [
        b"%d" % n for n in range(len(row) - named)
    ]:
        return False
    values = _row(b"".join(below), dialect)
    if named and values and is_number(values[0]):
        return True
    return bool(values) and not any(value.lstrip(b"-").isdigit() for value in values)


def _names(preamble: list[bytes], dialect: Dialect) -> tuple[bytes, ...]:
    """The names in the last line above the rows that has one for each column, and isn't units.

    NumPy writes its header as a comment, and R gives its column of row names none.
    """
    width = dialect.columns
    for line in reversed(preamble[-_SAMPLE_ROWS:]):
        line = bare(line.lstrip(b"#% ").replace(b"#", b""))
        for mark in dict.fromkeys((dialect.delimiter or b"\t", dialect.delimiter)):
            row = [as_written(cell) for cell in cells(line, mark)]
            row = filled(row) if len(row) > width else row
            row = [b"", *row] if len(row) == width - 1 and 0 in dialect.text else row
            row += (
                [b""] * all(p in dialect.text for p in range(len(row), width)) * (width - len(row))
            )
            if len(row) != width or not all(row[place] for place in dialect.numeric if place):
                continue
            named = [name for name in row if name]
            units = all(map(_UNIT.fullmatch, row)) and len(preamble) > 1
            if len(set(named)) == len(named) > 0 and not units:
                return tuple(row)
    return ()


def _refuse_thousands(numbers: list[bytes]) -> None:
    if numbers and all(map(_THOUSANDS.fullmatch, numbers)):
        raise Unreadable(
            "bad_value",
            f"The comma in {numbers[0].decode()} could mark decimals or thousands. "
            "Save the file with decimal points and no thousands separators.",
        )
