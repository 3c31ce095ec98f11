"""Words on the page. Streamlit reads Markdown nearly everywhere, so whatever may quote a user's
names or transcripts goes through here, as escaped HTML."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path

import streamlit as st

from ...collate import CollateError
from ...collate.notices import Fix, NoticeError, as_flag
from ...present.palette import CROPPED, PADDED, REAL

_COLOURS = f":root {{ --real: {REAL}; --padded: {PADDED}; --cropped: {CROPPED}; }}"
_SHEETS = [sheet.read_text("utf-8") for sheet in sorted(Path(__file__).parent.glob("*.css"))]
_STYLE = f"<style>{_COLOURS}{''.join(_SHEETS)}</style>"
_LONGEST = 4000  # characters
LONGEST_CODE = 40_000  # characters; highlighting more slows the browser
CONTROLS = {
    "layout": "Layout",
    "audio_root": "Audio root",
    "pattern": "File name pattern",
    "join": "Table to join",
    "columns": "Manifest columns",
    "series_columns": "Series columns",
    "series_rate": "Series rate (steps a second)",
    "series_channels": "Series channels",
    "series_time_axis": "Time axis of arrays",
    "text_encoding": "Text encoding",
    "verify": "Decode every clip",
}
"""The label of each scan option's control."""
_OTHER_CONTROLS = {
    "split": "“Split”, on the left",
    "resplit": "the new splits on the Groups page",
    "resplit_by": "the new splits on the Groups page",
    "overwrite": "“Replace other shards there”",
    "shards": "“Shards”",
    "encoding": "“Samples as”",
}


def style() -> None:
    st.html(_STYLE)


def escape_html(value: object) -> str:
    """HTML that shows `value` as typed."""
    words = str(value).encode(errors="replace").decode()
    return escape(words if len(words) <= _LONGEST else words[:_LONGEST] + "…")


def headline(finding: str, detail: str = "") -> None:
    st.html(
        f'<div class="pw-head"><h1>{escape_html(finding)}</h1><p>{escape_html(detail)}</p></div>'
    )


def section(title: str, detail: str = "") -> None:
    st.html(
        f'<div class="pw-section"><h2>{escape_html(title)}</h2><p>{escape_html(detail)}</p></div>'
    )


def plain(words: str, kind: str = "plain") -> None:
    """`kind` is plain, small, name or quote."""
    st.html(f'<div class="pw-{kind}" dir="auto">{escape_html(words)}</div>')


def notice(words: str, tone: str = "note") -> None:
    """`tone` is note, good, warning or error."""
    role = "alert" if tone == "error" else "status"
    st.html(f'<div class="pw-notice pw-{tone}" role="{role}">{escape_html(words)}</div>')


def code(source: str, language: str | None) -> None:
    """A block of code, with a button that copies it."""
    is_long = source.count("\n") > 30
    st.code(source[:LONGEST_CODE], language, wrap_lines=True, height=460 if is_long else "content")
    if len(source) > LONGEST_CODE:
        plain("This is its beginning. The download has it all.", "small")


def bullets(lines: Iterable[str]) -> None:
    st.html(
        f'<ul class="pw-list">{"".join(f"<li>{escape_html(line)}</li>" for line in lines)}</ul>'
    )


def facts(pairs: Mapping[str, object], kind: str = "facts") -> None:
    """Names with their values. `kind` is facts, or terms for a glossary."""
    rows = (
        f"<dt>{escape_html(k)}</dt><dd><bdi>{escape_html(v)}</bdi></dd>" for k, v in pairs.items()
    )
    st.html(f'<dl class="pw-{kind}">{"".join(rows)}</dl>')


def table(header: Sequence[str], rows: Iterable[Sequence[object]], *, numbers: int = 0) -> None:
    """A short table whose cells wrap. Its last `numbers` columns are right-aligned."""

    def line(tag: str, cells: Sequence[object]) -> str:
        kinds = ["pw-words"] * (len(cells) - numbers) + ["pw-number"] * numbers
        parts = (
            f'<{tag} class="{kind}"><bdi>{escape_html(cell)}</bdi></{tag}>'
            for kind, cell in zip(kinds, cells, strict=True)
        )
        return f"<tr>{''.join(parts)}</tr>"

    body = "".join(line("td", row) for row in rows)
    st.html(f'<table class="pw-table">{line("th", header)}{body}</table>')


def legend(**meanings: str) -> None:
    """A key to the colours: any of `real`, `padded` and `cropped`, each with its words."""
    keys = (
        f'<span><i style="background:var(--{colour})"></i>{escape_html(words)}</span>'
        for colour, words in meanings.items()
    )
    st.html(f'<div class="pw-legend">{"".join(keys)}</div>')


def as_control(fix: Fix) -> str:
    """The control for a fix's option, or its flag if only the server's owner can set it."""
    value = f" ({fix.value})" if fix.value else ""
    if fix.option in CONTROLS:
        return f"“{CONTROLS[fix.option]}”{value}, under Scan options"
    return _OTHER_CONTROLS[fix.option] + value if fix.option in _OTHER_CONTROLS else as_flag(fix)


def explain(error: BaseException) -> str:
    """What to tell the user. A fault of padwise's own is also logged, with its traceback."""
    if isinstance(error, NoticeError):
        return error.notice.worded(as_control)
    if isinstance(error, CollateError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Lower the batch size or the maximum length."
    logging.getLogger("padwise").error("A page failed", exc_info=error)
    return (
        f"padwise could not do this ({type(error).__name__}: {error}). Your settings are kept. "
        "The terminal has the details, for a bug report."
    )


@contextmanager
def showing_errors() -> Iterator[None]:
    """Show an error in the block as a message, and carry on with the rest of the page."""
    try:
        yield
    except Exception as error:
        notice(explain(error), "error")


@contextmanager
def headline_on_error(finding: str) -> Iterator[None]:
    """Give the page this headline if the block refuses the config. The error carries on up."""
    try:
        yield
    except CollateError:
        headline(finding)
        raise
