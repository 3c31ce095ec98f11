"""The pattern for file names, which shows what it makes of them as it is typed."""

import polars as pl
import streamlit as st

from ...corpus import Corpus, CorpusError
from ...corpus.naming import sample_of
from ...corpus.pattern import match_names, name_endings
from ..state.session import Session
from ..widgets import text

_MOST_TRIED = 20_000  # about 0.1 s, after each pause in the typing
_SHOWN = 3


@st.fragment
def show(session: Session, whole: Corpus | None) -> None:
    """Typing runs only this. The corpus is scanned again once the pattern is applied."""
    applied = session.source.options.pattern or ""
    typed = st.text_input(
        text.CONTROLS["pattern"],
        applied,
        key=f"pattern {session.source.path} {applied}",
        live=True,
        placeholder="{speaker}_{}_{label}.wav",
        help="Takes the speaker, label, split or any other column from the files' names. `{}` "
        "skips a part, and a `/` brings in a folder. `--pattern`",
    ).strip()
    try:
        lines = _preview(typed, _file_names(whole))
    except CorpusError as error:
        text.plain(error.reason, "small")
        return
    for line in lines:
        text.plain(line, "small")
    if typed != applied and st.button("Apply the pattern" if typed else "Remove the pattern"):
        session.scan_with(pattern=typed or None)
        st.rerun()


def _file_names(whole: Corpus | None) -> pl.Series:
    if whole is None:
        return pl.Series(dtype=pl.String)
    if whole.id_rows is not None and "file_name" in whole.id_rows.columns:
        return whole.id_rows["file_name"]
    return whole.clips["path"].drop_nulls()


def _preview(pattern: str, paths: pl.Series) -> list[str]:
    tried = sample_of(paths, _MOST_TRIED).unique(maintain_order=True)
    names = name_endings(pattern, tried)
    if not pattern:
        return [f"A file is called {name}" for name in names.head(1)]
    fields = match_names(pattern, names)
    if not len(names):
        return []
    if not fields.width:
        return [f"No file matches. One is called {names[0]}"]
    matches = fields.to_series().is_not_null()
    lines = [
        f"{names[row]} → {', '.join(f'{k} {v}' for k, v in fields.row(row, named=True).items())}"
        for row in sample_of(matches.arg_true(), _SHOWN).head(_SHOWN)
    ]
    among = f"{len(names):,} {'sampled ' * (len(paths) >= 2 * _MOST_TRIED)}files"
    if len(missed := names.filter(~matches)):
        return [*lines, f"No match for {len(missed):,} of {among}, such as {missed[0]}"]
    return [*lines, f"All {among} match."]
