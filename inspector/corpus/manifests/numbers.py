"""Numbers as people write them: decimal commas, grouped digits, units and clock times."""

from __future__ import annotations

from collections.abc import Mapping

import polars as pl

from ...collate.config.signal import SPEECH_RATE
from .columns import UNITS, counts_samples, unit_of

ROUNDING = 0.05
"""How far a written duration may be off: 0.1 s, rounded, of a clip of one second."""

_RATES = (8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 96000)
_NUMERIC = ("duration", "offset", "end", "frames", "sample_rate")
_NO_NUMBER = ["na", "n/a", "nan", "null", "none", "-"]
_GROUPED = r"^[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+$"


def parse_numbers(cells: pl.Series, unit: float = 1.0, *, whole: bool = False) -> pl.Series:
    """Text as Float64, times `unit` unless a cell names its own; null where it is no finite number.

    The column as a whole decides what `1,234` means: a thousand where the numbers are `whole`
    (samples, hertz, milliseconds) or others have a decimal point, and otherwise a decimal comma.
    """
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() > cells.null_count() or (whole and _groups_with(cells, ".")):
        numbers = _parse_spelled_numbers(cells, unit, whole)
    else:
        numbers = numbers / 1000 if unit == 0.001 else numbers * unit
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def _groups_with(cells: pl.Series, mark: str) -> bool:
    """Whether every cell with the mark could be grouped by it."""
    marked = cells.filter(cells.str.contains(mark, literal=True))
    return (
        len(marked) > 0
        and marked.str.contains(_GROUPED.format(mark)).all()
        and not (mark == "." and cells.str.contains(r"^\d{4}").any())
    )


def _parse_spelled_numbers(cells: pl.Series, unit: float, whole: bool) -> pl.Series:
    tidy = cells.str.normalize("NFKC").str.to_lowercase().str.replace_all("−", "-", literal=True)
    tidy = tidy.str.replace_all(r"(\d)[ '’](\d{3})", "${1}${2}").str.strip_chars("'=\" ")
    parts = tidy.str.extract_groups(r"^(?<digits>.*?\d\.?)\s*(?<unit>[a-z]*)$").struct.unnest()
    digits, cell = parts["digits"], pl.col("digits")
    commas = digits.filter(~digits.str.contains(".", literal=True))
    pointed = digits.str.contains(r"\.\d*$").any() and not _groups_with(digits, ".")
    both = digits.str.contains(r",\d{3}\.").any()
    if _groups_with(commas, ",") and (whole or pointed or both):
        cell = cell.str.replace_all(",", "", literal=True)
    elif whole and _groups_with(digits, "."):
        cell = cell.str.replace_all(".", "", literal=True)
    cell = (
        pl.when(cell.str.contains(r"^\d{1,3}(?:,\d{3})+\.\d*$"))
        .then(cell.str.replace_all(",", "", literal=True))
        .when(cell.str.contains(r"^\d{1,3}(?:\.\d{3})+,\d*$"))
        .then(cell.str.replace_all(".", "", literal=True))
        .otherwise(cell)
        .str.replace(",", ".", literal=True)
    )
    clock = cell.str.extract_groups(r"^(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)$").struct
    hours, minutes, seconds = (clock[place].cast(pl.Float64, strict=False) for place in range(3))
    scale = pl.col("unit").replace_strict({**UNITS, "": unit}, default=None)
    number = cell.cast(pl.Float64, strict=False)
    value = pl.coalesce(
        pl.when(scale == 0.001).then(number / 1000).otherwise(number * scale),
        hours.fill_null(0) * 3600 + minutes * 60 + seconds,
    )
    return parts.select(value.alias(cells.name)).to_series()


def with_numbers(
    rows: pl.DataFrame, roles: Mapping[str, str], by_hand: Mapping[str, str]
) -> pl.DataFrame:
    """Parse the numeric roles. A bad duration is only remarked on; a bad range spoils its row."""
    segments = "offset" in rows.columns or "end" in rows.columns
    for role in (role for role in _NUMERIC if role in rows.columns):
        cells, unit = rows[role], unit_of(roles[role])
        whole = unit == 0.001 or (role in ("frames", "sample_rate") and unit == 1)
        numbers = parse_numbers(cells, unit, whole=whole)
        bad = numbers.is_null() & cells.is_not_null()
        if bad.any():
            if role in ("offset", "end"):
                bad &= ~cells.str.to_lowercase().is_in(_NO_NUMBER)
            spoils = role in ("offset", "end") or (segments and role == "duration")
            column = "error_message" if spoils else "bad_number"
            said = f"its {role} is '" + pl.col(role).str.head(40) + "', which is not a number."
            earlier = pl.col(column) if column in rows.columns else pl.lit(None, pl.String)
            rows = rows.with_columns(earlier.fill_null(pl.when(bad).then(said)).alias(column))
        rows = rows.with_columns(numbers.alias(role))
    in_samples = any(counts_samples(roles.get(role, "")) for role in ("offset", "end"))
    if "end" in rows.columns or (segments and in_samples):
        rows = _with_range(rows, in_samples)
    if segments and "offset" not in by_hand and not _is_offset(roles.get("offset", "")):
        rows = rows.with_columns(maybe_cut=True)
    return rows


def _is_offset(name: str) -> bool:
    """Whether a column surely counts from the start of the row's own file."""
    return "offset" in name.lower() or "onset" in name.lower()


def _with_range(rows: pl.DataFrame, in_samples: bool) -> pl.DataFrame:
    """Turn `end` into a duration. SpeechBrain's `start` and `stop` count samples.

    The duration beside them may be the segment's or the whole file's. Where the rate is only
    likely, `range_rate` records it, so that the file's own can replace it.
    """
    absent = {"offset", "end", "duration"} - set(rows.columns)
    rows = rows.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
    start, duration = pl.col("offset").fill_null(0.0), pl.col("duration")
    end = pl.col("end").replace(-1, None)  # -1 is the file's end.
    timed = rows.filter(duration > 0, end.is_not_null())
    ratios = timed.select((end - start) / duration).to_series()
    reach = timed.select((end / duration).max()).item() or 0
    # The least rate at which every range ends in its file, with 2% for rounding.
    least = reach / 1.02

    def fits(rate: int) -> bool:
        return len(ratios) > 0 and 2 * ((ratios / rate - 1).abs() < ROUNDING).sum() > len(ratios)

    rate, counted = 1, timed.select((end == end.round()).all()).item()
    if in_samples or (counted and reach > 10 and not fits(1)):
        usual = ratios.to_frame().median().item() or 0
        nearest = min(_RATES, key=lambda rate: abs(rate - usual))
        enough = [rate for rate in _RATES if rate >= max(SPEECH_RATE, least)]
        if not in_samples and (fits(1000) or least <= 1000):
            rate = 1000
        else:
            rate = nearest if fits(nearest) else enough[0] if enough else SPEECH_RATE
            rows = rows.with_columns(
                range_rate=float(rate), own_duration=duration, no_end=end.is_null()
            )
    span = ((end - start) / rate).fill_null(duration)
    return rows.with_columns(offset=start / rate, duration=span).drop("end")
