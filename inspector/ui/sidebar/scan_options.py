"""The controls for a corpus that isn't read as it should be."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import cycle
from typing import Any

import streamlit as st

from ...corpus import LAYOUTS, ROLES, Corpus, CorpusError
from ...corpus.options import TIME_AXES
from ..state.session import Session
from ..widgets.binding import as_selectbox, bound, expander, optional_number
from ..widgets.text import CONTROLS
from . import pattern_box

_DETECT, _UNUSED = "(detect)", "(none)"


def split_choices(whole: Corpus) -> list[str]:
    if not whole.splits:
        return []
    groups = [name for name, parts in whole.split_groups.items() if set(parts) & set(whole.splits)]
    return list(dict.fromkeys([*whole.splits, *groups, "all"]))


def changed_controls(session: Session) -> list[str]:
    """The controls that are not at their defaults."""
    options = session.source.options.as_keywords()
    return [label for name, label in CONTROLS.items() if name in options]


def form(
    session: Session, found: Corpus | CorpusError | None, *, across: int = 1, unfold: bool = False
) -> None:
    """The options, given what the last scan `found`. The columns are folded, unless `unfold`."""
    whole = found if isinstance(found, Corpus) else None
    options = session.source.options
    cells = cycle(st.columns(across))

    def setter(name: str, read: Any = lambda new: new) -> Callable[[Any], None]:
        return lambda new: session.scan_with(**{name: read(new)})

    layout = options.layout if options.layout in LAYOUTS else _DETECT
    set_layout = setter("layout", lambda new: None if new == _DETECT else new)
    next(cells).selectbox(
        CONTROLS["layout"],
        format_func=lambda name: LAYOUTS[name].title if name in LAYOUTS else name,
        help="How the corpus is laid out, for when detection is wrong. `--layout`",
        **as_selectbox([_DETECT, *LAYOUTS], bound(session, "layout", layout, set_layout)),
    )
    set_root = setter("audio_root", lambda new: session.resolve(new) or None)
    next(cells).text_input(
        CONTROLS["audio_root"],
        placeholder="where the audio is now",
        help="The folder that holds a manifest's audio, if it has moved. `--audio-root`",
        **bound(session, "audio_root", options.audio_root or "", set_root),
    )
    with next(cells):
        pattern_box.show(session, whole)
    set_join = setter("join", lambda new: session.resolve(new) or None)
    next(cells).text_input(
        CONTROLS["join"],
        placeholder="a CSV, Excel or JSON file",
        help="Adds a table's columns, such as scores, to the clips that it names. `--join`",
        **bound(session, "join", options.join or "", set_join),
    )
    set_encoding = setter("text_encoding", lambda new: new.strip() or None)
    next(cells).text_input(
        CONTROLS["text_encoding"],
        placeholder="detect",
        help="That of the text files: `cp1252`, `shift_jis` and so on. `--text-encoding`",
        **bound(session, "text_encoding", options.text_encoding or "", set_encoding),
    )
    channels = ", ".join(map(str, options.series_channels or ()))
    set_channels = setter(
        "series_channels", lambda new: [*filter(None, map(str.strip, new.split(",")))]
    )
    next(cells).text_input(
        CONTROLS["series_channels"],
        placeholder="detect",
        help="The columns that are channels, by name or number, with commas. `--series-channels`",
        **bound(session, "series_channels", channels, set_channels),
    )
    next(cells).text_input(
        CONTROLS["series_columns"],
        placeholder="detect",
        help="Channels in each time series. A stray first column is dropped. `--series-columns`",
        **optional_number(session, "width", options.series_columns, setter("series_columns"), True),
    )
    next(cells).text_input(
        CONTROLS["series_rate"],
        placeholder="count in steps",
        help="With a rate, the lengths of series are in seconds. `--series-rate`",
        **optional_number(session, "rate", options.series_rate, setter("series_rate"), False),
    )
    axis = options.series_time_axis or _DETECT
    set_axis = setter("series_time_axis", lambda new: None if new == _DETECT else new)
    next(cells).selectbox(
        CONTROLS["series_time_axis"],
        help="`first` for [steps, channels], `last` for [channels, steps]. `--series-time-axis`",
        **as_selectbox([_DETECT, *TIME_AXES], bound(session, "time_axis", axis, set_axis)),
    )
    st.toggle(
        CONTROLS["verify"],
        help="Slower, but it gives exact lengths and finds silence and clipping. `--verify`",
        **bound(session, "verify", options.verify, setter("verify")),
    )
    columns = () if found is None else found.manifest_columns
    advice = [found.notice] if isinstance(found, CorpusError) else whole.notices if whole else ()
    if columns or options.columns or any(n.fix and n.fix.option == "columns" for n in advice):
        box = st.container() if unfold else expander(CONTROLS["columns"], "manifest_columns")
        with box:
            _column_pickers(session, columns, whole.column_roles if whole else {}, across)


def _column_pickers(
    session: Session, columns: tuple[str, ...], roles: Mapping[str, str], across: int
) -> None:
    options, cells = session.source.options, cycle(st.columns(across))
    for role in ROLES:
        given = options.column_map.get(role)
        current = _DETECT if given is None else given or _UNUSED
        found = f"{roles[role]} (detected)" if role in roles and given is None else _DETECT
        tied = bound(
            session,
            f"column_{role}",
            current,
            partial(_set_column, session, role),
            (found, columns),
        )
        next(cells).selectbox(
            f"Column for {role.replace('_', ' ')}",
            format_func=partial(_choice_label, found),
            **as_selectbox(dict.fromkeys([_DETECT, _UNUSED, *columns, current]), tied),
        )


def _choice_label(found: str, name: str) -> str:
    return found if name == _DETECT else name


def _set_column(session: Session, role: str, column: str) -> None:
    mapping = session.source.options.column_map
    mapping[role] = "" if column == _UNUSED else column
    if column == _DETECT:
        del mapping[role]
    session.scan_with(columns=mapping)
