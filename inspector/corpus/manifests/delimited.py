"""CSV, TSV and pipe-separated tables, in which a lone quote swallows no rows."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

import polars as pl

from ..context import Scan
from .columns import holds_predictions, is_audio_name
from .sniff import TableFormat, cell_pattern, split_cells
from .text import line_blocks

MAX_CELL_LINES = 200
"""The most lines that one quoted cell may span."""

_TOTALS = r'(?i)^[\s",;|]*(?:(?:grand |sub)?totals?|sum|mean|average)\b'
_QUOTED = r'"(?:[^"]|"")*"'


def reads_like_totals(line: pl.Expr) -> pl.Expr:
    """The column `_total`: whether a line starts with a word such as "Total", and names no file."""
    return (line.str.contains(_TOTALS) & ~line.str.contains(r"\w\.[A-Za-z]")).alias("_total")


def delimited_blocks(
    scan: Scan, file: str, form: TableFormat, keep: Collection[str]
) -> Iterator[pl.DataFrame]:
    """The table in blocks: `_row`, `_error` (why the row is unusable), `_total` (whether it reads
    like a row of totals), and each kept column, with `=` before its name.
    """
    quoted: bool | None = None
    waiting: pl.DataFrame | None = None
    for block in line_blocks(scan, file):
        lines = block.filter(pl.col("row") > form.skip)
        if (
            quoted is None
            and form.separator not in " :"
            and lines["line"].str.contains('"', literal=True).any()
        ):
            quoted = form.separator in ",;" or len(form.columns) == 1 or _is_quoted(lines, form)
        if waiting is not None:
            lines = pl.concat([waiting, lines])
        if quoted:
            lines, waiting = _join_broken_cells(lines, form, last=False)
        yield _cells(scan, file, lines, form, keep, bool(quoted))
    if waiting is not None:
        lines, _ = _join_broken_cells(waiting, form, last=True)
        yield _cells(scan, file, lines, form, keep, True)


def _mark(form: TableFormat) -> str:
    return f"\\x{ord(form.separator):02x}"


def _strict(form: TableFormat) -> str:
    cell = f'(?: *{_QUOTED} *|[^"{_mark(form)}]*)'
    return f"^{cell}(?:{_mark(form)}{cell})*$"


def _is_quoted(lines: pl.DataFrame, form: TableFormat) -> bool:
    """Whether a tab- or pipe-separated file was saved with CSV quoting.

    Most are not, and their quotes belong to the sentences. Those that are follow the rules
    throughout, and somewhere show a quote that no sentence would have.
    """
    joined, _ = _join_broken_cells(lines, form, last=True)
    text, mark = joined["line"], _mark(form)
    text = text.filter(text.str.contains('"', literal=True))
    if not text.str.contains(_strict(form)).all():
        return False
    telling = r'""|\n|"[^"\s]+\.\w{2,4}"|"[\d.]+"'
    if form.roles.get("text") != form.columns[0]:
        telling += '|^"'
    if text.str.contains(telling).any():
        return True
    cells = text.str.extract_all(_QUOTED).explode()
    bare_commas = joined["line"].str.replace_all(_QUOTED, "").str.contains(",").any()
    return cells.str.contains(mark).any() or (cells.str.contains(",").all() and not bare_commas)


def _join_broken_cells(
    lines: pl.DataFrame, form: TableFormat, *, last: bool
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Join the lines of cells that hold line breaks. Also returns lines that must wait for more."""
    mark, width = _mark(form), len(form.columns)
    opening = f'^(?:(?: *{_QUOTED} *|[^"{mark}]*){mark})* *"(?:[^"]|"")*$'
    starts = lines["line"].str.contains(opening).arg_true().to_list()
    if not starts:
        return lines, None
    text, strict = lines["line"].to_list(), re.compile(_strict(form))
    stop = len(text)
    for start in starts:
        if text[start] is None:
            continue
        quotes = text[start].count('"')
        for end in range(start + 1, min(start + MAX_CELL_LINES, len(text))):
            if (quotes := quotes + text[end].count('"')) % 2:
                continue
            parts = text[start : end + 1]
            whole = "\n".join(parts)
            fits = strict.match(whole) and len(split_cells(whole, form.separator)) == width
            if fits and not _are_rows(parts, form):
                text[start : end + 1] = [whole] + [None] * (end - start)
            break
        else:
            if not last and start + MAX_CELL_LINES > len(text):
                stop = start
                break
    joined = lines.with_columns(line=pl.Series(text, dtype=pl.String))
    return joined[:stop].drop_nulls(), joined[stop:] if stop < len(text) else None


def _are_rows(lines: list[str], form: TableFormat) -> bool:
    """Whether each line is a row by itself, so that two lone quotes only look like a pair."""
    rows = [line.split(form.separator) for line in lines if line]
    audible = {any(is_audio_name(cell.strip('" ')) for cell in row) for row in rows}
    return len(audible) == 1 and all(len(row) >= len(form.columns) for row in rows)


def _cells(
    scan: Scan,
    file: str,
    lines: pl.DataFrame,
    form: TableFormat,
    keep: Collection[str],
    quoted: bool,
) -> pl.DataFrame:
    line, cells, width = pl.col("line"), pl.col("cells"), len(form.columns)
    lines = lines.filter(line.str.contains(f'[^\\s"{_mark(form)}]'))
    short = line.str.count_matches(_mark(form)) < width - 1
    remark = line.str.contains("^(?:# |```)") | (line.str.starts_with("#") & short)
    if (rows := lines.filter(~remark)).height < lines.height:
        scan.skip("comment lines", lines.height - rows.height)
    split = line.str.split(form.separator)
    raw = (line + form.separator).str.extract_all(cell_pattern(form.separator))
    if quoted:
        cell = pl.element().str.strip_suffix(form.separator).str.strip_chars()
        inner = cell.str.slice(1).str.strip_suffix('"').str.replace_all('""', '"', literal=True)
        unquoted = pl.when(cell.str.contains(f"^{_QUOTED}$")).then(inner).otherwise(cell)
        split = raw.list.eval(unquoted)
    rows = rows.with_columns(cells=split)
    values = {name: cells.list.get(i, null_on_oob=True) for i, name in enumerate(form.columns)}
    for i, name in enumerate(form.columns):
        if holds_predictions(name, scan.options.column_map):  # `""` is empty, and a blank missing.
            written = raw.list.get(i, null_on_oob=True).str.strip_chars(f"{form.separator} ")
            values[name] = pl.when(written != "").then(values[name])
    error = pl.lit(None, pl.String)
    if rows.select((cells.list.len() > width).any()).item():
        spilt = cells.list.slice(width).list.join("").str.strip_chars() != ""
        if form.roles.get("text") == form.columns[-1] and form.separator in ",; :":
            tail = raw.list.slice(width - 1).list.join("").str.strip_suffix(form.separator)
            values[form.columns[-1]] = pl.when(spilt).then(tail).otherwise(values[form.columns[-1]])
            if form.separator in ",;" and rows.select(spilt.any()).item():
                scan.note(
                    f"{file} has rows with extra cells, which were read as part of the text.",
                    "guess",
                    file=file,
                )
        else:
            message = f"it has {{}} cells where the table has {width}. Quote any cell that holds "
            message += f"{form.separator!r}."
            error = pl.when(spilt).then(pl.format(message, cells.list.len()))
    table = rows.select(
        pl.col("row").alias("_row"),
        error.alias("_error"),
        reads_like_totals(line),
        *(values[name].alias(f"={name}") for name in keep),
    )
    if form.has_header and form.roles:
        header = pl.all_horizontal(
            pl.nth(place).str.strip_chars() == name
            for place, name in enumerate(keep, 3)
            if name in form.roles.values()
        )
        data = table.filter(~header.fill_null(False))
        scan.skip("repeated header rows", table.height - data.height)
        return data
    return table
