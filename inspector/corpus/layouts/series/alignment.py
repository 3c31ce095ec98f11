"""Giving every file of a corpus of series the same channels: by name, or else by position."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ....collate.notices import Fix
from ....wording import join_names
from ...context import Scan
from ...decode.series.channels import plain


class Form(NamedTuple):
    """A file's columns: their names if it has a header, how many, and the channels' places."""

    names: tuple[str, ...]
    width: int
    kept: tuple[int, ...]

    @property
    def channels(self) -> tuple[str, ...]:
        return tuple(self.names[place] for place in self.kept) if self.names else ()


class Fit(NamedTuple):
    """The places of the corpus's channels in a file, unless it lacks some; and any problem."""

    places: tuple[int, ...] | None
    kind: str | None = None
    message: str | None = None


def align(scan: Scan, counts: Mapping[Form, int]) -> dict[Form, Fit]:
    """How each form of file gives the corpus's channels. `counts` has the files of each form."""
    if scan.options.series_channels or not counts:
        return {form: Fit(form.kept) for form in counts}
    headed = {form: count for form, count in counts.items() if form.names}
    width = scan.options.series_columns
    if width is None and 2 * sum(headed.values()) < sum(counts.values()):
        width = _usual_width(scan, counts)
    fitting = [form for form in headed if width in (None, len(form.kept))]
    votes: Counter[frozenset[str]] = Counter()
    for form in fitting:
        votes[frozenset(map(plain, form.channels))] += counts[form]

    def rank(form: Form) -> tuple[int, int, int]:
        return votes[frozenset(map(plain, form.channels))], -len(form.kept), counts[form]

    if (model := max(fitting, key=rank, default=None)) is None:
        return {form: _by_position(form, width or 1) for form in counts}
    return {
        form: _by_name(scan, form, model) if form.names else _by_position(form, len(model.kept))
        for form in counts
    }


def _by_name(scan: Scan, form: Form, model: Form) -> Fit:
    exact = {name: place for place, name in enumerate(form.names)}
    loose = {plain(name): place for name, place in exact.items() if plain(name)}
    found = [exact.get(name, loose.get(plain(name))) for name in model.channels]
    places = tuple(place for place in found if place is not None)
    if len(set(places)) == len(found):
        if extra := [form.names[place] for place in form.kept if place not in places]:
            message = f"Its {join_names(extra)} is left out, since most files have no such column."
            return Fit(places, "stray_column", message)
        return Fit(places)
    if form[1:] == model[1:] and all(
        p in (None, q) for p, q in zip(found, model.kept, strict=True)
    ):
        text = (
            f"Some files name their channels {join_names(form.channels)}, and were read by "
            f"position as {join_names(model.channels)}. If those differ, open each kind of file "
            "on its own."
        )
        scan.note(text, "guess", topic="renamed channels")
        return Fit(form.kept)
    lacked = [name for name, place in zip(model.channels, found, strict=True) if place is None]
    text = f"has no column {join_names(lacked or model.channels)}, as other files have."
    return Fit(None, "lacks_channel", text)


def _by_position(form: Form, width: int) -> Fit:
    count = len(form.kept)
    if count == width:
        return Fit(form.kept)
    if count == width + 1 and form.kept[0] == 0:
        message = f"It has {count} columns, not {width}. The first is left out."
        return Fit(form.kept[1:], "stray_column", message)
    return Fit(None, "other_width", f"has {count} columns, not {width}.")


def _usual_width(scan: Scan, forms: Mapping[Form, int]) -> int:
    """The commonest width, or the lesser of it and a neighbour: the greater has a stray column."""
    counts: Counter[int] = Counter()
    for form, count in forms.items():
        counts[len(form.kept)] += count
    commonest = min(counts, key=lambda width: (-counts[width], width))
    width = commonest - (counts[commonest - 1] > counts[commonest + 1])
    if counts[width + 1]:
        scan.note(
            f"Files with {width} columns: {counts[width]:,}. With {width + 1}: "
            f"{counts[width + 1]:,}. The width is taken to be {width}, and the wider files lose "
            "their first column.",
            "guess",
            Fix("If that is wrong, set the width", "series_columns", str(width + 1)),
        )
    return width
