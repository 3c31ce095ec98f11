"""Commands in `wav.scp` that only convert one file, which can be read without running them."""

from __future__ import annotations

import polars as pl

from ...context import Scan

_FILE = r"""(?<file>"[^"$`]+"|'[^']+'|[^-\s"'|;&$`<>*(][^\s"'|;&$`<>*(]*)"""
_RATE = r"\s*\d+(?:\.\d+)?k?"
_SOX_ANY = (
    r"-[qRDGsV]\d?|--no-dither|-t\s*(?:wav(?:pcm)?|flac|mp3|ogg|sph|opus)|-[bc]\s*\d+|-e\s*[\w-]+"
)
# A rate before the input would change its speed, so it is allowed only for the output.
_SOX_OUTPUT = (
    rf"(?:\s+(?:{_SOX_ANY}|-r{_RATE}|-[LB]))*\s+-"
    rf"(?:\s+(?:rate(?:\s+-[a-z])?{_RATE}|channels\s+1|dither|remix\s+(?:-|(?<side>[1-9]\d?))))*"
)
_FFMPEG_ANY = r"-(?:v|loglevel|threads)\s+\w+|-(?:nostdin|hide_banner|nostats|y)"
_FFMPEG_OUTPUT = r"-f\s+wav|-(?:acodec|c:a)\s+pcm_\w+|-(?:ar|ac|ab|b:a|sample_fmt)\s+\w+|-vn"
_CONVERTERS = (
    rf"flac(?:\s+(?:-[cds]+|--decode|--stdout|--silent))+\s+{_FILE}",
    rf"sph2pipe(?:\s+(?:-f\s+(?:wav|rif)|-p|-c\s+(?<side>[12])))+\s+{_FILE}",
    rf"sox(?:\s+(?:{_SOX_ANY}))*\s+{_FILE}{_SOX_OUTPUT}",
    rf"ffmpeg(?:\s+(?:{_FFMPEG_ANY}))*\s+-i\s+{_FILE}(?:\s+(?:{_FFMPEG_ANY}|{_FFMPEG_OUTPUT}))*"
    r"\s+(?:-|pipe:1?)",
    rf"mpg123(?:\s+(?:-q|-w\s+-|--wav\s+-))+\s+{_FILE}",
    rf"opusdec(?:\s+(?:--quiet|--force-wav|--rate\s+\d+))*\s+{_FILE}\s+-",
    rf"cat\s+{_FILE}",
)
_END = r"(?:\s+2>\s*/dev/null)?\s*\|"
_THEN_SOX = rf"\s*sox(?:\s+(?:{_SOX_ANY}))*\s+-{_SOX_OUTPUT.replace('<side>', '<later>')}{_END}"
_RESHAPES = r"\s(?:-r\s*\d|-ar\s|--rate\s|rate\s|-ac\s|channels\s|remix\s+-)|sox\s.*\s-c\s*\d"


def as_files(scan: Scan, sources: pl.DataFrame) -> pl.DataFrame:
    """With the file in place of each such command in `written`, and any channel that it picks."""
    written = sources["written"]
    if not written.str.ends_with("|").any():
        return sources.with_columns(written.str.strip_chars("\"'"))
    file = side = pl.repeat(None, len(written), dtype=pl.String, eager=True)
    for pattern in _CONVERTERS:
        if written.str.contains(pattern.partition("(")[0].partition("\\")[0], literal=True).any():
            whole = rf"^(?:[\w./-]*/)?{pattern}{_END}(?:{_THEN_SOX})?$"
            parts = written.str.extract_groups(whole).struct.unnest()
            file = file.fill_null(parts["file"])
            side = side.fill_null(parts.select(pl.coalesce("^side$", "later"))[:, 0])
    if count := file.count():
        text = f"Commands that only convert a file ({count:,}) were not run: the files are read."
        if written.filter(file.is_not_null()).str.contains(_RESHAPES).any():
            text += " Their changes of rate or channels are not made: set those in the config."
            scan.note(text, "unused", topic="converting commands")
        else:
            scan.note(text, topic="decoding commands")
    return sources.with_columns(
        written=file.fill_null(written).str.strip_chars("\"'"),
        at_channels=(side.cast(pl.Int64) - 1).cast(pl.String),
    )
