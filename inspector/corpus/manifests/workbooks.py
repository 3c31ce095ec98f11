"""Excel workbooks as CSV, so that they are read as every other table is."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from ..splits import split_in_name
from .sniff import TableFormat, sniff

if TYPE_CHECKING:
    from fastexcel import ExcelSheet

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_UNPACKED_BYTES = 1 << 30  # a full sheet of twenty columns

_DAY_ZERO = "^1899-12-3[01] "  # Excel keeps a duration as a time of this day.


def workbook_as_csv(path: str, by_hand: Mapping[str, str]) -> tuple[bytes, list[str]]:
    """The first sheet that lists clips with those like it, and the names of the other sheets.

    Sheets named for splits give a column of those. Raises `ValueError` or `OSError`.
    """
    import fastexcel

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GB")
        book = fastexcel.read_excel(path)
        load = partial(book.load_sheet, header_row=None, skip_rows=0, dtypes="string")
        sheets = {name: _cells(load(name), by_hand) for name in book.sheet_names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile, NotImplementedError):
        raise ValueError("it is damaged, has a password, or is no workbook") from None
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.width}
    forms = {name: _format(sheet, by_hand) for name, sheet in sheets.items()}
    listing = {n: f for n, f in forms.items() if f and (f.key_column or "duration" in f.roles)}
    if not listing:
        return b"".join(map(_csv, list(sheets.values())[:1])), list(sheets)[1:]
    first = next(iter(listing.values()))
    alike = [name for name, form in listing.items() if form.columns == first.columns]
    divided = first.has_header and "split" not in first.roles and any(map(split_in_name, alike))
    parts: list[bytes] = []
    for name in alike:
        sheet, skip = sheets[name], listing[name].skip
        if divided:
            place = pl.int_range(1, pl.len() + 1)
            below = pl.when(place > skip).then(pl.lit(split_in_name(name) or name))
            split = pl.when(place == skip).then(pl.lit("split")).otherwise(below)
            sheet = sheet.with_columns(
                split=pl.when(pl.any_horizontal(pl.all().is_not_null())).then(split)
            )
        parts.append(_csv(sheet[skip:] if parts else sheet))
    return b"".join(parts), [name for name in sheets if name not in alike]


def _cells(sheet: ExcelSheet, by_hand: Mapping[str, str]) -> pl.DataFrame:
    """An error such as `#DIV/0!` is empty, except in a time, where that means a file's edge."""
    if not sheet.width:
        return pl.DataFrame()
    batch, errors = sheet.to_arrow_with_errors()
    cells = pl.DataFrame(batch).select(pl.all().str.replace(_DAY_ZERO, ""))
    failed = [error.offset_position for error in errors.errors] if errors else []
    kept = [column.name for column in cells if column.count()]
    if failed and kept and (form := _format(cells[kept], by_hand)):
        times = {form.roles.get(role) for role in ("offset", "end", "duration")}
        for column in (own for own, name in zip(kept, form.columns, strict=False) if name in times):
            place = cells.get_column_index(column)
            rows = [row for row, across in failed if across == place]
            cells = cells.with_columns(cells[column].scatter(rows, "#ERROR"))
    return cells[kept]


def _format(sheet: pl.DataFrame, by_hand: Mapping[str, str]) -> TableFormat | None:
    top = sheet.head(250).select(pl.all().str.replace_all(r"[\r\n]", " "))
    return sniff(_csv(top).decode().split("\n"), by_hand, lambda _: False)


def _csv(sheet: pl.DataFrame) -> bytes:
    return sheet.write_csv(include_header=False).encode()
