"""The histogram of lengths."""

from matplotlib.ticker import NullFormatter

from ...collate.config.signal import Length
from ...plan import Plan
from ..lengths import LengthSummary
from ..palette import CROPPED, INK, REAL
from ..treatment import rows_by_loss
from .canvas import Picture, panels


def histogram(lengths: LengthSummary, plan: Plan | None, log: bool | None = None) -> Picture:
    """With a plan, its limits are marked, and the clips that it crops or drops are coloured."""
    log, units = lengths.wants_log if log is None else log, lengths.units
    bars = lengths.bars(log) if plan is None else lengths.bars_marking(rows_by_loss(plan), log)
    length = Length() if plan is None else plan.schedule.config.length
    picture, (axis,) = panels(3.0, left=0.75, top=0.32)
    low, high, groups, clips, bottom, _ = zip(*bars, strict=True)
    widths = [0.94 * (right - left) for left, right in zip(low, high, strict=True)]
    colours = [CROPPED if group == "beyond" else REAL for group in groups]
    # The outline keeps a bar of one clip visible beside a bar of thousands.
    outline = {"edgecolor": colours, "linewidth": [0.8 if count else 0 for count in clips]}
    axis.bar(low, clips, widths, bottom, align="edge", color=colours, **outline)
    axis.set(xscale="log" if log else "linear", xlim=(min(low), max(high)), ylabel="Clips (count)")
    name = "Length after trimming" if lengths.trimmed else "Length"
    axis.set_xlabel(f"{name} ({units.name}{', on a log scale' if log else ''})")
    axis.xaxis.set_major_formatter("{x:,g}")
    axis.xaxis.set_minor_formatter(NullFormatter())
    axis.yaxis.set_major_formatter("{x:,.0f}")
    axis.locator_params(axis="y", nbins=4, integer=True)
    for name, limit, side in (
        ("min", length.min_seconds, "right"),
        ("max", length.max_seconds, "left"),
    ):
        if limit and min(low) <= limit <= max(high):
            axis.axvline(limit, color=INK, linestyle="--", linewidth=1)
            place = {"transform": axis.get_xaxis_transform(), "ha": side, "va": "top"}
            axis.text(limit, 1, f" {name} {units.length(limit)} ", color=INK, fontsize=9, **place)
    if CROPPED in colours:
        picture.add_key({"Kept": REAL, "Cropped or dropped": CROPPED})
    return picture
