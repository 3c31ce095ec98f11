"""From rows that name audio files to clips with true lengths, or to listed problems."""

from __future__ import annotations

from typing import Any

import polars as pl

from ...collate.config.signal import SPEECH_RATE
from ...collate.notices import Fix
from ..context import Scan
from ..decode.audio import Unreadable, probe_and_close
from ..decode.audio.base import Data, from_os_error
from ..decode.audio.flac import probe_whole_file
from ..manifests.numbers import ROUNDING
from ..reader import GAP_SECONDS
from ..storage.index import stamp_of
from ..table import exact_seconds
from .twins import without_conversions

MAX_SECONDS = 1e7
"""The longest duration that a manifest may claim: about 115 days."""

ROW_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("path", "written", "target", "written_target", "part"), pl.String),
    **dict.fromkeys(("label", "text", "speaker", "split", "at_channels", "bad_number"), pl.String),
    **dict.fromkeys(("error", "error_message", "warning", "warning_message"), pl.String),
    **dict.fromkeys(("duration", "offset", "frames", "sample_rate", "channels"), pl.Float64),
    "row": pl.UInt32,
    "maybe_cut": pl.Boolean,
}
"""The columns of `layouts.base.Rows` for audio files."""

_HEADER = {
    "_stamp": pl.Int64,
    "_frames": pl.Int64,
    "_rate": pl.Int64,
    "_channels": pl.Int64,
    "kind": pl.String,
    "message": pl.String,
}
_UNLIKELY_SECONDS = 300  # few corpora have so long a median, and 300 ms is a word


def claimed_lengths(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Clips from a manifest's own durations, where none of its audio is here."""
    if rows["frames"].count() and not rows["sample_rate"].count() and not rows["duration"].count():
        scan.note(
            f"The manifest counts samples but gives no rate, so {SPEECH_RATE} Hz was assumed.",
            "guess",
        )
        rows = rows.with_columns(sample_rate=float(SPEECH_RATE))
    if "range_rate" in rows.columns:
        rates = " or ".join(
            f"{rate:.0f}" for rate in rows["range_rate"].drop_nulls().unique().sort()
        )
        scan.note(f"The manifest's starts and ends were taken for samples at {rates} Hz.", "guess")
    rate = pl.when(pl.col("sample_rate").is_between(1, 1e9)).then("sample_rate").round()
    rows = rows.with_columns(seconds="duration")
    if rows["sample_rate"].count():  # or else its empty column would be given memory
        by_frames = pl.col("frames") / rate
        rows = rows.with_columns(sample_rate=rate, seconds=pl.col("duration").fill_null(by_frames))
    seconds = pl.col("seconds")
    if not rows["seconds"].count() and not rows["bad_number"].count():
        rows = _drop_unfound(scan, rows)
    rows = _drop(
        scan, rows, pl.col("error") == "bad_row", "bad_row", _with_place(pl.col("error_message"))
    )
    why = pl.col("bad_number").fill_null(pl.format("its duration is {}, which can't be.", seconds))
    why = why.fill_null("it has no duration, and its audio is not here.")
    valid = ((seconds > 0) & (seconds <= MAX_SECONDS)).fill_null(False)
    rows = _drop(scan, rows, ~valid, "bad_duration", _with_place(why))
    if rows.height:
        fix = Fix("To check, see and hear the clips, say where the audio is", "audio_root")
        commands = " Its shell commands are never run." * (rows["error"] == "command").any()
        scan.note(
            "There is no audio here, so the lengths are the manifest's own. They can "
            f"be planned and exported.{commands}",
            fix=fix if rows["written"].count() > (rows["error"] == "command").sum() else None,
        )
        middle = rows.select(seconds.median()).item()
        if middle >= _UNLIKELY_SECONDS and rows.select((seconds == seconds.round()).all()).item():
            scan.note(
                f"The durations were read as seconds, and the median is {middle:,.0f}. If they "
                "are milliseconds, name the column duration_ms; if samples, name it num_samples "
                "and add a sample_rate column.",
                "guess",
            )
    return rows.with_columns(
        path=written_files(rows),
        frames=(seconds * pl.col("sample_rate")).round() if rows["sample_rate"].count() else None,
        has_audio=False,
        target="written_target",
    )


def written_files(rows: pl.DataFrame) -> pl.Series:
    """The paths as written, with null for a shell command. They are copied only if there is one."""
    if not rows["error"].count():
        return rows["written"]
    return rows["written"].set(rows["error"].eq_missing("command"), None)


def true_lengths(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Clips from the headers of the rows' files, with what the manifest says checked."""
    rows = _drop_unfound(scan, rows)
    rows = rows.hstack(_headers(scan, rows["path"]))
    rows = _drop(scan, rows, pl.col("_frames").is_null(), pl.col("kind"), pl.col("message"))
    if not rows["written"].count():  # No manifest has chosen among the files.
        rows = without_conversions(scan, rows)
    rows = rows.with_columns(at_start=pl.lit(None, pl.Int64), _whole="_frames")
    if "range_rate" in rows.columns:
        rows = _at_true_rate(rows)
    if rows["offset"].count():
        rows = _cut_segments(scan, _without_stale_ranges(scan, rows))
    if rows["written_target"].count():
        rows = _fit_targets(scan, rows)
    if rows["at_channels"].count():
        rows = _keep_channels(scan, rows)
    _flag(scan, rows, pl.col("kind").is_not_null(), pl.col("kind"), pl.col("message"))
    _flag(scan, rows, pl.col("warning").is_not_null(), pl.col("warning"), pl.col("warning_message"))
    _flag(
        scan,
        rows,
        pl.col("bad_number").is_not_null(),
        "bad_duration",
        _with_place(pl.col("bad_number")),
    )
    _compare(scan, rows)
    return rows.with_columns(
        frames="_frames",
        sample_rate="_rate",
        channels="_channels",
        seconds=exact_seconds(rows["_frames"], rows["_rate"]),
        has_audio=True,
    )


def _header(path: str) -> tuple[Any, ...]:
    if path.endswith(".flac") and (whole := probe_whole_file(path)):
        status, frames, rate, channels = whole
        return stamp_of(status), frames, rate, channels, None, None
    stamp = 0
    try:
        data = Data(path)
        stamp = stamp_of(data.status)
        frames, rate, channels, damage = probe_and_close(data)
    except (OSError, Unreadable) as error:
        problem = from_os_error(error, path) if isinstance(error, OSError) else error
        return stamp, None, None, None, problem.kind, problem.reason
    kind, message = damage or (None, None)
    return stamp, frames, rate, channels, kind, message


def _headers(scan: Scan, paths: pl.Series, name: str = "headers") -> pl.DataFrame:
    if paths.hash().n_unique() == len(paths):
        return scan.measure_files(name, paths, _header, _HEADER)
    files = paths.unique(maintain_order=True)
    found = scan.measure_files(name, files, _header, _HEADER).with_columns(files)
    return paths.to_frame().join(found, on=paths.name, how="left", maintain_order="left")[:, 1:]


def _problem_path() -> pl.Expr:
    """A row's file, or else what its manifest wrote, or else the manifest."""
    written = pl.when(pl.col("error").ne_missing("command")).then("written")
    return pl.coalesce("path", written, pl.col("origin").cast(pl.String))


def _with_place(message: pl.Expr | str) -> pl.Expr:
    """A message about a row, led by the row's place in its manifest."""
    text = pl.lit(message) if isinstance(message, str) else message
    # Where the problem's path is the manifest itself, the message need not name it again.
    is_own = pl.when(_problem_path() == pl.col("origin").cast(pl.String))
    named = pl.format("{}, row {}: ", "origin", "row")
    place = is_own.then(pl.format("Row {}: ", "row")).otherwise(named)
    return (place + text).fill_null(text.str.head(1).str.to_uppercase() + text.str.slice(1))


def _report(scan: Scan, rows: pl.DataFrame, kind: pl.Expr | str, message: pl.Expr, id: Any) -> None:
    if not rows.height:
        return
    if "origin" not in rows.columns:
        rows = rows.with_columns(origin=pl.lit(None, pl.String))
    kind = pl.lit(kind) if isinstance(kind, str) else kind
    scan.add_problems(rows.select(path=_problem_path(), kind=kind, message=message, id=id))


def _flag(
    scan: Scan, rows: pl.DataFrame, where: pl.Expr, kind: pl.Expr | str, message: pl.Expr
) -> None:
    """List a problem for some clips that stay usable."""
    _report(scan, rows.filter(where), kind, message, pl.col("id"))


def _drop(
    scan: Scan, rows: pl.DataFrame, where: pl.Expr, kind: pl.Expr | str, message: pl.Expr
) -> pl.DataFrame:
    """List a problem for some rows, and return the others."""
    mask = rows.with_columns(_mask=where.fill_null(False))["_mask"]
    if not mask.any():
        return rows
    _report(scan, rows.filter(mask), kind, message, None)
    return rows.filter(~mask)


def _drop_unfound(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    error = pl.col("error")
    rows = _drop(scan, rows, error.is_not_null(), error, _with_place(pl.col("error_message")))
    unnamed = pl.when(pl.col("written").is_null())
    cause = unnamed.then(pl.lit("missing")).otherwise(pl.lit("file_not_found"))
    why = unnamed.then(pl.lit("it names no audio file.")).fill_null("the file was not found.")
    return _drop(scan, rows, pl.col("path").is_null(), cause, _with_place(why))


def _at_true_rate(rows: pl.DataFrame) -> pl.DataFrame:
    """Ranges in samples, at their files' own rates, unless a segment's duration gave the rate."""
    duration = pl.col("duration")
    stated = pl.col("own_duration") if "own_duration" in rows.columns else pl.lit(None, pl.Float64)
    whole = (stated - pl.col("_whole") / pl.col("_rate")).abs() <= GAP_SECONDS
    known = ~pl.col("no_end") & ~whole & ((duration / stated - 1).abs() < ROUNDING)
    scale = pl.when(~known.fill_null(False)).then(pl.col("range_rate") / pl.col("_rate"))
    return rows.with_columns(
        offset=pl.col("offset") * scale.fill_null(1),
        duration=duration * pl.when(~pl.col("no_end")).then(scale).fill_null(1),
    )


def _without_stale_ranges(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Ignore `start` and `end` where the files are already those cuts, as in UrbanSound8K."""
    whole = pl.col("_frames") / pl.col("_rate")
    later = rows.filter(pl.col("maybe_cut"), pl.col("offset") > 2 * GAP_SECONDS)
    fits = later.select(((whole - pl.col("duration")).abs() <= GAP_SECONDS).sum()).item()
    beyond = later.select((pl.col("offset") >= whole).any()).item()
    if fits < 2 - beyond or 2 * fits <= later.height or later["path"].n_unique() < later.height:
        return rows
    scan.note(
        "The files are already cut to the manifest's start and end, which must refer to longer "
        "recordings, so each is read whole.",
        "guess",
    )
    return rows.with_columns(offset=pl.when(pl.col("maybe_cut").is_null()).then("offset"))


def _cut_segments(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Give each segment its frames, clamped to its file."""
    offset, duration, rate, total = map(pl.col, ("offset", "duration", "_rate", "_whole"))
    length = (total / rate).round(3)
    start = (offset * rate).round()
    claimed = (duration * rate).round()
    wrong = offset.is_not_null() & ((offset < 0) | (claimed < 1))
    said = pl.format("its segment starts at {} s and lasts {} s.", offset, duration.round(6))
    rows = _drop(
        scan, rows, wrong, "bad_segment", _with_place(said.fill_null("its offset is negative."))
    )
    said = pl.format("its segment starts at {} s, but the file ends at {} s.", offset, length)
    rows = _drop(scan, rows, start >= total, "bad_segment", _with_place(said))
    frames = (
        pl.when(offset.is_null()).then(total).otherwise(pl.min_horizontal(claimed, total - start))
    )
    # A file's only segment is named as one, so that its id stays when the manifest gains more.
    ending = "#" + pl.col("part")
    bare = (total - frames > GAP_SECONDS * rate) & ~pl.col("id").str.contains(ending, literal=True)
    rows = rows.with_columns(id=pl.when(bare).then(pl.col("id") + ending).otherwise("id"))
    said = pl.format(
        "its segment ends at {} s, but the file ends at {} s, so it was shortened.",
        (offset + duration).round(3),
        length,
    )
    _flag(
        scan,
        rows,
        start + claimed - total > GAP_SECONDS * rate,
        "segment_past_end",
        _with_place(said),
    )
    return rows.with_columns(
        _frames=frames.cast(pl.Int64), at_start=pl.when(frames < total).then(start).cast(pl.Int64)
    )


def _fit_targets(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the pairs that can be aligned, cut to the shorter of the two."""
    name = pl.col("written_target")
    said = pl.format("its target {} was not found.", name).fill_null("it names no target.")
    rows = _drop(scan, rows, pl.col("target").is_null(), "missing_target", _with_place(said))
    rows = rows.hstack(_headers(scan, rows["target"], "targets").select(pl.all().name.prefix("t")))
    said = pl.format("its target {} can't be used. {}", name, "tmessage")
    rows = _drop(scan, rows, pl.col("t_frames").is_null(), "bad_target", _with_place(said))
    start = pl.col("at_start").fill_null(0)
    left = pl.col("t_frames") - start
    said = pl.format("it is at {} Hz, but its target {} is at {} Hz.", "_rate", name, "t_rate")
    rows = _drop(scan, rows, pl.col("t_rate") != pl.col("_rate"), "bad_target", _with_place(said))
    said = pl.format("its target {} ends before its segment starts.", name)
    rows = _drop(scan, rows, left <= 0, "bad_target", _with_place(said))
    gap = (pl.col("t_frames") - pl.col("_whole")).abs() / pl.col("_rate")
    said = pl.format(
        "it and its target {} differ in length by {} s. Both are cut to the shorter.",
        name,
        gap.round(3),
    )
    _flag(scan, rows, gap > GAP_SECONDS, "target_mismatch", _with_place(said))
    return rows.with_columns(
        _frames=pl.min_horizontal("_frames", left),
        at_start=pl.when(gap > 0).then(start).otherwise("at_start"),
    )


def _keep_channels(scan: Scan, rows: pl.DataFrame) -> pl.DataFrame:
    kept = pl.col("at_channels").str.split(",")
    highest = kept.cast(pl.List(pl.Int64)).list.max()
    said = pl.format("it asks for channel {}, but the file has {}.", highest + 1, "_channels")
    rows = _drop(scan, rows, highest >= pl.col("_channels"), "bad_segment", _with_place(said))
    return rows.with_columns(
        _channels=kept.list.len().cast(pl.Int64).fill_null(pl.col("_channels"))
    )


def _compare(scan: Scan, rows: pl.DataFrame) -> None:
    """Check the durations that a manifest gives for whole files."""
    rate = pl.col("sample_rate").fill_null(pl.col("_rate"))
    claimed, true = pl.col("_claimed"), pl.col("_true")
    rows = rows.with_columns(
        _claimed=pl.col("duration").fill_null(pl.col("frames") / rate),
        _true=pl.col("_whole") / pl.col("_rate"),
    ).filter(pl.col("offset").is_null(), claimed.is_not_null())
    if not rows.height:
        return
    wrong = rows.filter((claimed - true).abs() > GAP_SECONDS + 1e-9)
    if not wrong.height:
        return
    for unit, scale in (("milliseconds", pl.lit(1000)), ("samples", pl.col("_rate"))):
        if rows.select(((claimed / scale - true).abs() <= GAP_SECONDS).all()).item():
            scan.note(f"The manifest's durations are in {unit}, and agree with the files.")
            return
    said = pl.format(
        "it says {} s, but the file holds {} s, which was used.", claimed.round(3), true.round(3)
    )
    _report(scan, wrong, "duration_mismatch", _with_place(said), pl.col("id"))
    scan.note(
        f"{wrong.height:,} of the manifest's {rows.height:,} durations are over {GAP_SECONDS} s "
        "from their files' true lengths, which were used."
    )
