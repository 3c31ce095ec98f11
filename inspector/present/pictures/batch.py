"""One batch: its rows from top to bottom, with their padding and crops marked."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...collate.arrays import Floats
from ..batch import BatchView
from ..envelope import envelope
from ..palette import CROPPED, INK, PADDED, REAL, TRACE
from ..units import Units
from .canvas import Area, Picture, panels

_HALF = 0.44  # of a line's height, which leaves a gap between lines
_COLUMNS = 900  # of an envelope or an image: about one to a pixel of the page
_CLIPS_A_LINE = 4  # of a packed row: enough to show the joins, and few enough to see each clip


class _Line(NamedTuple):
    """A row of the tensor, or a stretch of a packed row, which wraps like text."""

    row: int
    origin: float
    """The time at its left end."""
    clips: list[int]


def rows_at_once(view: BatchView) -> int:
    """How many rows can be read in one picture, as judged in a window 720 pixels high."""
    return len(view.clips) if view.packed else 16 if view.is_image or view.channels > 1 else 32


def batch(view: BatchView, rows: Sequence[int], units: Units) -> Picture:
    """Each channel has a panel of its own, and in it each row is drawn to its own scale."""
    lines, width = _lines(view, rows)
    columns = 1 if view.is_image else view.channels
    height = float(np.clip(0.3 * len(lines), 1.2, max(3.3, 0.1 * len(lines))))
    top = 0.32 if columns == 1 else 0.5
    picture, axes = panels(height + 0.45 + top, columns=columns, left=0.72, top=top)
    if view.is_image:
        _images(axes[0], view, lines, width)
    for channel, axis in enumerate(axes):
        _bands(axis, view, lines, width)
        if view.inputs is not None and not view.is_image:
            _traces(axis, view, lines, width, channel)
        axis.set(xlim=(0, width), ylim=(len(lines) - 0.5, -0.5), yticks=[])
        axis.set_xlabel(f"Time ({units.name})")
        if columns > 1:
            axis.set_title(f"Channel {channel + 1}", color=INK, fontsize=10, pad=3)
            axis.locator_params(axis="x", nbins=4, prune="upper")
    every = -(-len(lines) // 16)
    names = [units.number(line.origin) if view.packed else line.row for line in lines]
    axes[0].set_yticks(range(0, len(lines), every), names[::every])
    axes[0].set_ylabel(f"One row, from ({units.name})" if view.packed else "Row")
    key = {"Padding": PADDED} if view.is_image else {"Real": REAL, "Padding": PADDED}
    picture.add_key(key | ({"Cropped at this end": CROPPED} if view.cropped.any() else {}))
    picture.areas = tuple(_areas(axes, view, lines, width))
    return picture


def _lines(view: BatchView, rows: Sequence[int]) -> tuple[list[_Line], float]:
    """The lines, and the seconds that each spans."""
    if not view.packed:
        return [_Line(row, 0.0, [row]) for row in rows], view.seconds or 1.0
    count = min(-(-len(view.clips) // _CLIPS_A_LINE), 16)
    width = (view.seconds or 1.0) / count
    return [
        _Line(0, at, np.flatnonzero((view.starts < at + width) & (view.ends > at)).tolist())
        for at in (np.arange(count) * width).tolist()
    ], width


def _spans(view: BatchView, line: _Line) -> Floats:
    """`[clips, 2]`: where the line's real parts start and end, from its left end."""
    return np.c_[view.starts[line.clips], view.ends[line.clips]] - line.origin


def _bands(axis: Any, view: BatchView, lines: list[_Line], width: float) -> None:
    """Real and padded stretches, and a mark on each end that was cropped."""
    bands: dict[str, list[tuple[int, float, float]]] = {REAL: [], PADDED: []}
    marks = []
    for place, line in enumerate(lines):
        spans = _spans(view, line)
        gaps = np.r_[0, spans.ravel(), width].reshape(-1, 2)
        for colour, stretches in ((REAL, spans), (PADDED, gaps)):
            bands[colour] += [(place, low, high - low) for low, high in stretches if high > low]
        marks += [(place, at) for at in spans[view.cropped[line.clips]] if 0 <= at <= width * 1.001]
        if view.packed:
            axis.vlines(spans[:, 0], place - _HALF, place + _HALF, color=INK, linewidth=0.8)
    alphas = (1, 1) if view.inputs is None else (0, 0.72) if view.is_image else (0.12, 0.4)
    for (colour, found), alpha in zip(bands.items(), alphas, strict=True):
        if found:
            places, lefts, widths = zip(*found, strict=True)
            axis.barh(places, widths, 2 * _HALF, lefts, color=colour, alpha=alpha, linewidth=0)
    if marks:
        middles, times = np.array(marks).T
        style = {"color": CROPPED, "linewidth": 5, "clip_on": False, "zorder": 3}
        axis.vlines(times, middles - _HALF, middles + _HALF, **style)


def _traces(axis: Any, view: BatchView, lines: list[_Line], width: float, channel: int) -> None:
    for place, line in enumerate(lines):
        values = view.values(line.row, line.origin, width)[:, channel : channel + 1]
        shape = envelope(values, max(len(values), 1) / width, columns=_COLUMNS // view.channels)
        spans, times = _spans(view, line), shape.times[:, None]
        real = ((times >= spans[:, 0]) & (times < spans[:, 1])).any(axis=1)
        low, high = shape.low[:, 0].astype(float), shape.high[:, 0].astype(float)
        # The real part fills the line: an offset such as gravity would otherwise flatten it.
        least, most = (low[real].min(), high[real].max()) if real.any() else (0, 0)
        scale = 2 * _HALF / ((most - least) or 1)
        outline = [
            place - np.clip((side - (least + most) / 2) * scale, -_HALF, _HALF)
            for side in (low, high)
        ]
        for where, colour in ((real, TRACE), (~real, PADDED)):
            axis.fill_between(shape.times, *outline, where=where, color=colour, linewidth=0.8)


def _images(axis: Any, view: BatchView, lines: list[_Line], width: float) -> None:
    images = [view.image(line.row, line.origin, width, _COLUMNS) for line in lines]
    low, high = np.percentile(np.hstack(images), [1, 99.5])  # a few extremes would wash it out
    for place, image in enumerate(images):
        extent = (0, width, place + _HALF, place - _HALF)
        axis.imshow(image, origin="lower", aspect="auto", extent=extent, vmin=low, vmax=high)


def _areas(axes: list[Any], view: BatchView, lines: list[_Line], width: float) -> Iterator[Area]:
    first, last = axes[0].get_position(), axes[-1].get_position()
    tall = first.height / len(lines)
    for place, line in enumerate(lines):
        top = 1 - first.y1 + place * tall
        if not view.packed:
            yield Area(line.row, first.x0, top, last.x1 - first.x0, tall)
            continue
        spans = np.clip(_spans(view, line) / width, 0, 1) * first.width
        for row, (low, high) in zip(line.clips, spans.tolist(), strict=True):
            yield Area(row, first.x0 + low, top, high - low, tall)
