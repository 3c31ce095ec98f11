"""What kind of table a file holds, judged from its first lines."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

from . import columns as names

SEPARATORS = "\t|;,"
MAX_TITLE_ROWS = 50
MAX_COLUMNS = 2000  # room for a column for each of AudioSet's 527 classes

_SAMPLE_ROWS = 200  # enough to tell classes, which repeat, from transcripts
_KEYS = (("\t", 0), (";", 0), (",", 0), (" ", 0), (":", 0), ("\t", 1), (",", 1))
"""The separators of lists without a header, and the column that may hold the clips' names."""
_NOT_NUMERIC = str.maketrans("", "", "0123456789eE.,;+- \t\n")
# Lists of speaker verification trials, and VoxCeleb's list of sets.
_TRIAL = r"[0-3] \S+/\S+\.\w+(?: \S+)?|\S+ \S+ (?:non)?target"


@dataclass(frozen=True)
class TableFormat:
    """A table's format. `roles` maps roles to `columns`; data starts after line `skip`."""

    kind: Literal["delimited", "json_lines", "json"]
    columns: tuple[str, ...]
    roles: Mapping[str, str]
    sample: Sequence[Sequence[str]]
    separator: str = ""
    skip: int = 0
    has_header: bool = True

    @property
    def is_all_numbers(self) -> bool:
        """Whether it has several columns and only numbers in them, as a series does."""
        cells = [cell for row in self.sample[:5] for cell in row]
        return len(self.columns) > 1 and bool(cells) and all(map(names.is_number, cells))

    @property
    def key_column(self) -> str | None:
        """The column that names each row's clip."""
        return self.roles.get("path", self.roles.get("id"))

    @property
    def keys(self) -> list[str]:
        """The sample's cells in that column."""
        place = self.columns.index(self.key_column) if self.key_column else MAX_COLUMNS + 1
        return [row[place] for row in self.sample if place < len(row)]

    def has(self, *columns: str) -> bool:
        return all(names.find_column(name, self.columns) for name in columns)


def cell_pattern(separator: str) -> str:
    """Matches one cell and its separator: a properly quoted cell, or else the text as it is."""
    mark = f"\\x{ord(separator):02x}"
    return f' *"(?:[^"]|"")*" *{mark}|[^{mark}]*{mark}'


def split_cells(line: str, separator: str) -> list[str]:
    cells = (c[:-1].strip() for c in re.findall(cell_pattern(separator), line + separator))
    quoted = re.compile(r'"(?:[^"]|"")*"')
    return [c[1:-1].replace('""', '"').strip() if quoted.fullmatch(c) else c for c in cells]


def json_cell(value: Any) -> str | None:
    """A JSON value as a table's cell. An object that has a path stands for that path."""
    if isinstance(value, dict) and isinstance(value.get("path"), str):
        value = value["path"]
    if value is None:
        return None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if text.isascii() else text.encode(errors="replace").decode()


def sniff(
    lines: list[str], by_hand: Mapping[str, str], are_clips: Callable[[list[str]], bool]
) -> TableFormat | None:
    """The format of the table that starts with these lines, if they are one."""
    if not "".join(lines[:_SAMPLE_ROWS]).translate(_NOT_NUMERIC) and any(lines[:_SAMPLE_ROWS]):
        return None  # Only numbers, as in a series.
    marks = SEPARATORS + ' "`'
    rows = ((row, line) for row, line in enumerate(lines, 1) if line.strip(marks))
    filled = list(islice(rows, _SAMPLE_ROWS))
    if all(re.fullmatch(_TRIAL, line[:999]) for _, line in filled):
        return None
    for _, line in filled[:5]:
        if re.match(r'\s*(?:\[\s*)?\{\s*(?:"|$)|\s*\[\s*$', line):
            return _json_format([line for _, line in filled], by_hand)
    top = [(row, line[: 1 << 15]) for row, line in filled]
    found = (
        _find_header(top, by_hand)
        or _sniff_without_header(top, by_hand)
        or _sniff_keyed_lines(top, by_hand, are_clips)
    )
    return found or _sniff_unknown_header(top, by_hand)


def _json_format(lines: list[str], by_hand: Mapping[str, str]) -> TableFormat:
    records = []
    for line in lines:
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict):
            records.append(record)
    opening = next(line.strip() for line in lines if line.lstrip()[0] in "[{")
    nested = len(lines) == 1 and all(
        isinstance(value, dict | list) for record in records for value in record.values()
    )
    if opening[0] == "{" and records and not nested and (opening != "{" or len(records) > 1):
        columns = tuple(dict.fromkeys(key for record in records for key in record))[:MAX_COLUMNS]
        sample = [[json_cell(record.get(key)) or "" for key in columns] for record in records]
        return TableFormat("json_lines", columns, names.recognise(columns, sample, by_hand), sample)
    # One document, of which this is only the start: its keys are all that can be told.
    pairs = re.findall(r'"([^"\\]{1,64})"\s*:\s*(?:"([^"]*)")?', "\n".join(lines))
    first = dict(reversed(pairs))
    columns = tuple(dict(pairs))[:MAX_COLUMNS]
    sample = [[first[key] for key in columns]]
    return TableFormat("json", columns, names.recognise(columns, sample, by_hand), sample)


def _split_best(line: str, below: Sequence[str]) -> tuple[str, list[str]]:
    """The separator that cuts a line and those below it alike, and the line's cells."""

    def merit(separator: str) -> tuple[bool, bool, int]:
        width = len(split_cells(line, separator))
        alike = sum(len(split_cells(other, separator)) == width for other in below[:10])
        return width > 1, 2 * alike >= len(below[:10]), width

    separator = max(SEPARATORS, key=merit)
    if not merit(separator)[0]:
        separator = "\t"
    return separator, split_cells(line, separator)


def _with_header(
    lines: list[tuple[int, str]], place: int, by_hand: Mapping[str, str]
) -> TableFormat | None:
    below = [line for _, line in lines[place + 1 :]]
    separator, cells = _split_best(lines[place][1], below)
    if len(cells) > MAX_COLUMNS or any(map(names.is_audio_name, cells)):
        return None
    sample = [split_cells(line, separator) for line in below]
    units = [cell.strip("()[]").lower() for cell in sample[0]] if sample else []
    if set(units) & {*names.UNITS, "-"} and not any(re.search(r"\d|\.\w", u) for u in units):
        place, sample = place + 1, sample[1:]  # A second header row gives the units.
    else:
        units = []
    columns: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        name = cell.lstrip("#").strip() or f"column_{number}"
        role, unit = names.role_of(name), "".join(units[number - 1 : number])
        if role and role[0] in names.TIMED and unit in names.UNITS:
            name = f"{name} [{unit}]"
        columns[f"{name} ({number})" if name in columns else name] = None
    roles = names.recognise(tuple(columns), sample, by_hand)
    return TableFormat("delimited", tuple(columns), roles, sample, separator, lines[place][0])


def _find_header(lines: list[tuple[int, str]], by_hand: Mapping[str, str]) -> TableFormat | None:
    """The table under the line that names the most known columns; above it are titles."""
    wanted = {names.plain(name) for name in by_hand.values() if name}
    best, most = None, 0
    for place, (_, line) in enumerate(lines[:MAX_TITLE_ROWS]):
        cells = [cell.strip('" ') for cell in re.split(f"[{SEPARATORS}]", line)[:MAX_COLUMNS]]
        if any(map(names.is_audio_name, cells)):
            break
        if not any(names.role_of(cell) or names.plain(cell) in wanted for cell in cells):
            continue
        form = _with_header(lines, place, by_hand)
        if form is None or any(map(names.is_number, form.columns)):
            continue
        telling = form.roles.keys() - {"text", "label", "speaker"}
        if telling and len(form.roles) >= most and (best is None or form.columns != best.columns):
            best, most = form, len(form.roles)
    return best


def _sniff_without_header(
    lines: list[tuple[int, str]], by_hand: Mapping[str, str]
) -> TableFormat | None:
    """A table whose rows name audio files, or a pipe-separated list of ids and text."""
    for place, (row, line) in enumerate(lines[:MAX_TITLE_ROWS]):
        below = [text for _, text in lines[place + 1 :]]
        for separator in SEPARATORS:
            cells = split_cells(line, separator)
            listed = separator == "|" and len(cells) > 1 and re.fullmatch(r"[\w./\\:-]+", cells[0])
            audible = any(map(names.is_audio_name, cells))
            if len(cells) == 1 and any(mark in line for mark in SEPARATORS):
                continue
            if not (audible or listed) or line[0] == "#" or len(cells) > MAX_COLUMNS:
                continue
            sample = [cells, *(split_cells(text, separator) for text in below)]
            if not audible and len(sample) > 1 and any(map(names.is_audio_name, sample[1])):
                continue
            if audible and place:
                above = _with_header(lines, place - 1, by_hand)
                if above and "path" in above.roles and _heads(above, len(cells)):
                    return above
            widths = [len(cells) for cells in sample]
            if 2 * sum(width > 1 for width in widths) <= len(widths) and not audible:
                continue
            width = max(set(widths), key=lambda width: (widths.count(width), width))
            columns = tuple(f"column_{number + 1}" for number in range(width))
            roles = names.guess_roles(columns, sample, by_hand, separator)
            return TableFormat("delimited", columns, roles, sample, separator, row - 1, False)
    return None


def _heads(form: TableFormat, width: int) -> bool:
    """Whether a line is a header of that width, and not a title with empty cells after it."""
    return len(form.columns) == width and not form.columns[-1].startswith("column_")


def _sniff_keyed_lines(
    lines: list[tuple[int, str]], by_hand: Mapping[str, str], are_clips: Callable[[list[str]], bool]
) -> TableFormat | None:
    """Lines of a clip's name and then its transcript, as in AISHELL and most OpenSLR corpora."""
    bare = [line.strip() for _, line in lines]
    if not re.search(r"[\s,;|]", "".join(bare)) and are_clips(bare[:1]) and are_clips(bare):
        sample = [[name] for name in bare]
        return TableFormat("delimited", ("column_1",), {"path": "column_1"}, sample, "\t", 0, False)
    for separator, key in _KEYS:
        spread = (_keyed_cells(line, separator) for _, line in lines[:: 1 + len(lines) // 10])
        if len(lines) > 20 and not are_clips([row[key] for row in spread if len(row) > key]):
            continue
        sample = [_keyed_cells(line, separator) for _, line in lines]
        ids = [row[key] for row in sample if len(row) > key + 1]
        width = len(sample[-1])
        if 2 * len(ids) <= len(lines) or not key + 1 < width <= MAX_COLUMNS or not are_clips(ids):
            continue
        titled = not are_clips(ids[:1]) and are_clips(ids[1:2]) and " " not in lines[0][1]
        columns = tuple(f"column_{number + 1}" for number in range(width))
        roles = names.guess_roles(columns, sample[titled:], by_hand, separator, key)
        if "text" not in roles and (width > 2 or all(map(names.is_number, ids[titled:]))):
            continue  # Too little to go by: numbers match clips named 1.wav and 2.wav by chance.
        skip = lines[0][0] if titled else 0
        return TableFormat("delimited", columns, roles, sample[titled:], separator, skip, False)
    return None


def _keyed_cells(line: str, separator: str) -> list[str]:
    if separator not in " :":
        return split_cells(line, separator)
    # Flashlight's lists have an id, a path and a length before the text.
    words = line.split(" ", 3)
    listed = len(words) == 4 and names.is_audio_name(words[1]) and names.is_number(words[2])
    return words if listed and separator == " " else line.split(separator, 1)


def _sniff_unknown_header(
    lines: list[tuple[int, str]], by_hand: Mapping[str, str]
) -> TableFormat | None:
    """A table with a header that says nothing to us, which the user can still map by hand."""
    form = _with_header(lines, 0, by_hand)
    return None if form is None or any(map(names.is_number, form.columns)) else form
