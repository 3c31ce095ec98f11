"""From any table to rows of clips, by the roles of its columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

import polars as pl

from ...collate.notices import Fix
from ...wording import counted, join_names
from ..context import Scan
from ..naming import composed
from ..options import ROLES
from ..problems import CorpusError
from ..splits import plain_split
from . import columns as names
from .columns import EXTRA
from .delimited import delimited_blocks
from .locating import locate
from .numbers import with_numbers
from .records import json_blocks
from .sniff import TableFormat
from .tables import format_of
from .text import BadManifest, head_lines
from .transcripts import read_transcripts

MAX_EXTRA_COLUMNS = 100
"""More than any public corpus has, and fewer than a table of features."""

_LARGE_BLOCK = 1 << 20  # rows; measured for the least peak memory on ten million
_SKIP = f"{EXTRA}_skipme"
_TEXT_FILE = f"{EXTRA}text_filepath"


class Table(NamedTuple):
    """Rows as `layouts.base.Rows` describes them, with paths still as written."""

    rows: pl.DataFrame
    columns: tuple[str, ...]
    roles: Mapping[str, str]


class Cells(NamedTuple):
    """`cells` has `_row`, `_error` (why the row is unusable), and each column led by `=`."""

    cells: pl.DataFrame
    columns: tuple[str, ...]
    roles: dict[str, str]
    form: TableFormat


def each_manifest(
    scan: Scan, files: Iterable[str], read: Callable[[str], pl.DataFrame]
) -> pl.DataFrame:
    """The rows of several manifests, with their `origin`. A bad manifest is a listed problem."""
    tables = [pl.DataFrame(schema={"written": pl.String, "origin": pl.Categorical})]
    for file in files:
        scan.used.add(file)
        try:
            tables.append(read(file).with_columns(origin=pl.lit(file, pl.Categorical)))
        except BadManifest as error:
            scan.problem(file, error.kind, error.reason)
    return pl.concat(tables, how="diagonal_relaxed", rechunk=False)


def read_tables(
    scan: Scan,
    files: Sequence[str],
    split_of: Callable[[str], str | None],
    *,
    skipping: bool = True,
) -> Table:
    """Several tables as one. Rows that name no split get `split_of` their file.

    Without `skipping`, the caller is left to call `without_skipped`.
    Raises `CorpusError` if a column that the user mapped is in none of them.
    """
    found: list[Table] = []

    def read(file: str) -> pl.DataFrame:
        found.append(table := read_table(scan, file))
        split = pl.lit(split_of(file), pl.String)
        if "split" not in table.rows.columns:
            return table.rows.with_columns(split=split)
        own = pl.col("split")
        return table.rows.with_columns(
            plain_split(own).fill_null(split), own_split=own.is_not_null()
        )

    rows = each_manifest(scan, files, read)
    columns = tuple(dict.fromkeys(name for table in found for name in table.columns))
    joined = format_of(scan, scan.options.join) if scan.options.join else None
    known = (*columns, *(joined.columns if joined else ()))
    for role, name in scan.options.column_map.items():
        if name and found and names.find_column(name, known) is None:
            text = (
                f"{files[0]} has no column {name!r} to use as {role}. {describe_columns(columns)}"
            )
            raise CorpusError(text, columns=columns)
    if _TEXT_FILE in rows.columns and "text" not in scan.options.column_map:
        rows = _with_text_files(scan, rows)
    if (channels := names.find_column(EXTRA + names.CHANNEL_COLUMN, rows.columns)) is not None:
        chosen = rows[channels].str.replace(".", ",", literal=True)  # `0,2` looks like a number.
        if chosen.str.contains(r"^\d{1,4}(?:,\d{1,4})*$").all():
            rows = rows.drop(channels).with_columns(at_channels=chosen)
    if skipping:
        rows = without_skipped(scan, rows)
    roles = {role: name for table in reversed(found) for role, name in table.roles.items()}
    return Table(rows, columns, {role: roles[role] for role in ROLES if role in roles})


def without_skipped(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Without the rows that NeMo leaves out: those with a true value or a reason in `_skipme`."""
    if _SKIP not in rows.columns:
        return rows
    skipped = (~rows[_SKIP].str.contains(r"(?i)^(?:false|0|0\.0|\[]|\{})$")).fill_null(False)
    if count := int(skipped.sum()):
        scan.skip("rows marked _skipme", count)
        scan.note(f"The manifest marks {counted(count, 'row')} with _skipme, to be left out.")
        if "path" in rows.columns:
            scan.used.update(
                rows["path"].filter(skipped).drop_nulls().str.strip_prefix(scan.prefix)
            )
    return rows.filter(~skipped).drop(_SKIP)


def _with_text_files(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """NeMo's rows may name a file in place of their text."""
    text = rows.get_column(
        "text", default=pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    )
    asked = rows.select("origin", written=pl.when(text.is_null()).then(_TEXT_FILE))
    if not asked["written"].count():
        return rows
    text = text.fill_null(read_transcripts(scan, locate(scan, asked)["path"])["text"])
    if len(lost := asked["written"].filter(text.is_null()).drop_nulls()):
        said = f"The text of {counted(len(lost), 'row')} is in a file that is missing or empty"
        scan.note(f"{said}, such as {lost[0]}. Restore the files.", "unused")
    return rows.with_columns(text=text).drop(_TEXT_FILE)


def read_cells(scan: Scan, file: str) -> Cells:
    """A table's text, with the roles of its columns. Raises `BadManifest`."""
    form = format_of(scan, file)
    if form is None:
        empty = not "".join(head_lines(scan, file)).strip()
        raise BadManifest("The file is empty." if empty else "No header row was found. Add one.")
    by_hand = scan.options.column_map
    others = [name for name in form.columns if name not in form.roles.values()]
    if len(others) > MAX_EXTRA_COLUMNS:
        text = f"{file} has {len(others):,} other columns. The first {MAX_EXTRA_COLUMNS} are kept."
        scan.note(text, file=file)
    left_out = set(others[MAX_EXTRA_COLUMNS:])
    if form.kind == "delimited":
        blocks = delimited_blocks(scan, file, form, [n for n in form.columns if n not in left_out])
    else:
        blocks = json_blocks(scan, file, form, lambda key: key not in left_out)
    taken = () if file == scan.options.join else form.roles.values()

    def may_be_empty(name: str) -> bool:
        return name not in taken and names.holds_predictions(name, by_hand)

    cells = _joined(_tidy(block, may_be_empty) for block in blocks)
    if "_total" in cells.columns:
        cells = without_footers(scan, cells)
    columns, roles = form.columns, dict(form.roles)
    if form.kind != "delimited":  # Keys may first appear anywhere.
        present = tuple(name[1:] for name in cells.columns[2:])
        sample = [[cell or "" for cell in row[2:]] for row in cells.head(200).rows()]
        roles = names.recognise(present, sample, by_hand)
        columns = tuple(dict.fromkeys(columns + present)) if form.kind == "json_lines" else present
        for name in present:  # Rows from several sources may each have their own name for these.
            role = (names.role_of(name) or ("",))[0]
            alike = name in ("audio_filename", "audio_file", "audio_filepath", "normalized_text")
            if alike and role in roles and role not in by_hand:
                cells = cells.with_columns(cells[f"={roles[role]}"].fill_null(cells[f"={name}"]))
    return Cells(cells, columns, roles, form)


def read_table(scan: Scan, file: str) -> Table:
    """One table. Raises `BadManifest`."""
    cells, columns, roles, form = read_cells(scan, file)
    by_hand = scan.options.column_map
    shown = dict(roles) if "id" in by_hand else None
    if "id" in roles:
        roles["path"] = roles.pop("id")
    if not roles.keys() & {"path", "duration", "end", "frames"}:
        text = f"No column holds a path or a duration. {describe_columns(columns)}"
        raise BadManifest(text, "no_path_column")
    _note_guesses(scan, file, form, roles)
    picked = {role: cells.get_column(f"={name}", default=None) for role, name in roles.items()}
    rows = cells.select(row="_row", error_message="_error").with_columns(
        column.alias(role) for role, column in picked.items() if column is not None
    )
    rows = with_numbers(rows, roles, by_hand).with_columns(
        _with_points(column, form).alias(EXTRA + column.name[1:])
        for column in cells
        if column.name[0] == "=" and column.name[1:] not in roles.values()
    )
    rows = rows.with_columns(composed(pl.col(r)) for r in ("label", "speaker") if r in rows.columns)
    rows = rows.rename({"path": "written", "target": "written_target"}, strict=False)
    error = pl.when(pl.col("error_message").is_not_null()).then(pl.lit("bad_row"))
    rows = rows.with_columns(error=error)
    return Table(rows.select(c for c in rows if c.null_count() < len(c)), columns, shown or roles)


def describe_columns(columns: Sequence[str]) -> str:
    return f"Its columns are: {join_names(columns)}."


def _with_points(column: pl.Series, form: TableFormat) -> pl.Series:
    """A column of numbers with decimal commas, as tables with semicolons have, given points."""
    if form.separator == ";" and column.str.contains(r"^-?\d+(?:,\d+)?$").all():
        return column.str.replace(",", ".", literal=True)
    return column


def _joined(blocks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The blocks in one piece, without ever holding every column twice.

    Small blocks' memory goes back to the system late, so they are first joined into large ones,
    and those a column at a time.
    """
    large = [pl.DataFrame(schema={"_row": pl.UInt32})]
    small: list[pl.DataFrame] = []
    rows = 0
    for block in blocks:
        small.append(block)
        if (rows := rows + block.height) >= _LARGE_BLOCK:
            large.append(pl.concat(small, how="diagonal", rechunk=True))
            small, rows = [], 0
    cells = pl.concat(large + small, how="diagonal", rechunk=False)
    del large, small
    columns = {name: cells.drop_in_place(name).rechunk() for name in cells.columns}
    error = columns.pop("_error", None)
    errors = pl.lit(error, pl.String).alias("_error")
    return (
        pl.DataFrame(columns)
        .with_columns(errors)
        .select("_row", "_error", pl.exclude("_row", "_error"))
    )


def _tidy(block: pl.DataFrame, may_be_empty: Callable[[str], bool]) -> pl.DataFrame:
    kept = [c.str.strip_chars() for c in block if c.name[0] == "=" and may_be_empty(c.name[1:])]
    cell = pl.col("^=.*$").str.strip_chars()
    block = block.with_columns(pl.when(cell != "").then(cell).name.keep()).with_columns(kept)
    return block.select(c for c in block if c.name != "_error" or c.null_count() < len(c))


def _note_guesses(scan: Scan, file: str, form: TableFormat, roles: Mapping[str, str]) -> None:
    if (
        not form.has_header
        and not (form.separator == "|" and "text" in roles)
        and len(form.columns) > 1
    ):
        read_as = ", ".join(f"{name} as {role}" for role, name in roles.items())
        fix = Fix("Confirm or change that", "columns", "ROLE=NAME")
        kind: Literal["note", "guess"] = "note" if scan.options.columns else "guess"
        scan.note(f"{file} has no header. Read {read_as}.", kind, fix, topic=read_as, file=file)
    if form.kind != "delimited" and form.has("segments"):
        scan.note(
            f"{file} has `segments` inside its rows, which are not read: each row is one whole "
            "clip. To use them, write a row for each, with an offset and a duration.",
            "unused",
            topic="nested segments",
            file=file,
        )
    for role, name in roles.items():
        twin = next((other for other in form.columns if other.startswith(f"{name} (")), None)
        if twin and twin[len(name) + 2 : -1].isdigit() and role not in scan.options.column_map:
            scan.note(
                f"{file} has two columns named {name}, and the first was used.",
                "guess",
                Fix("Use the other", "columns", f"{role}={twin}"),
                file=file,
            )


def without_footers(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Drop a spreadsheet's totals, which would otherwise be one very long clip."""
    count = int(rows["_total"].slice(1).tail(2).reverse().cum_min().sum())
    scan.skip("rows of totals", count)
    return rows.head(rows.height - count)
