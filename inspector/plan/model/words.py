"""A report in words, for a terminal, a notebook, the app and the HTML report."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from ...wording import counted, percent

if TYPE_CHECKING:
    from .report import Culprit, Gradient, ModelReport

CAUSES = {
    "norm": (
        "A norm over time counts the padding.",
        "Take its statistics over real frames only, or normalise each frame, as LayerNorm does.",
    ),
    "convolution": (
        "A convolution or a pooling window reads padding at the clip's end.",
        "Give the padding the value that the layer pads with (0, or -inf for a maximum) just "
        "before it, and pad on the right.",
    ),
    "attention": (
        "Attention, or a softmax over time, sees the padding.",
        "Give it a mask of the padding.",
    ),
    "pooling": (
        "Pooling over time has no mask.",
        "Leave the padding out, and divide by each clip's own length.",
    ),
    "two_way": (
        "A two-way RNN starts its backward run in the padding.",
        "Give it a pack_padded_sequence.",
    ),
    "last_step": (
        "It takes the batch's last step, or another that is padding for this clip.",
        "Take each clip's own step, lengths - 1, or give an RNN a pack_padded_sequence.",
    ),
    "recurrence": (
        "An RNN runs through padding before it reaches the clip.",
        "Pad on the right, and don't flip a padded batch.",
    ),
    "spectrum": (
        "A transform along time reads the padding, or depends on the padded length.",
        "Apply it to each clip before padding, as the config's features are.",
    ),
    "length": (
        "It uses the padded length, or positions counted in the padded row.",
        "Use each clip's own length, and count positions from its start.",
    ),
    "mates": (
        "It mixes a batch's clips, even with no padding.",
        "Check its axes and batch_first, and take any statistics for each clip.",
    ),
    "batch_norm": (
        "A batch norm takes its statistics from the whole batch, with its padding.",
        "Use LayerNorm, or a batch norm with a mask. Parts change its statistics either way.",
    ),
    "other": ("Its result depends on the padding.", "Mask its input, or give it the lengths."),
}
HOW_TO_EVALUATE = (
    "Evaluate with one clip in a batch and no padding (batching.batch_size 1, padding.to "
    '"longest"), or pad exactly as in use. Otherwise a score depends on the batching.'
)
TIME = "The time that an epoch should spend in your model's forward and backward passes."
_SHOWN = 8


@dataclass(frozen=True)
class Item:
    title: str
    lines: tuple[str, ...] = ()
    code: str = ""


@dataclass(frozen=True)
class Part:
    """One question's answer. All of it is plain text, and may hold the user's own."""

    headline: str
    lines: Sequence[str] = ()
    items: Sequence[Item] = ()
    table: Sequence[tuple[str, ...]] = ()


def format_duration(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds:.2g} s"


def gradient_remark(is_kept: bool | None) -> str:
    return {True: "same gradient", False: "gradient differs", None: ""}[is_kept]


def verdict(report: "ModelReport") -> str:
    return {
        True: f"Padding changes the answers of {report.model}.",
        False: f"Padding doesn't change the answers of {report.model}.",
        None: f"It is not known whether padding changes the answers of {report.model}.",
    }[report.padding_matters]


def parts_of(report: "ModelReport") -> Iterator[Part]:
    yield Part(verdict(report), list(_movement(report)), _culprits(report.culprit_details))
    if report.training_details:
        headline = "In training only, padding or batch-mates change its outputs here."
        yield Part(headline, items=_culprits(report.training_details))
    if report.parts:
        yield Part(_gradient("Parts", report.parts), [_packing(report.packed)])
    if failed := report.failed_clips:
        items = [Item(f"{c.id} ({c.seconds:.3g} s)", (c.reason,)) for c in failed[:_SHOWN]]
        remedy = "Leave them out with length.min_seconds, ctc.drop or exclude."
        rest = " The report's failed_clips has them all." * (len(failed) > _SHOWN)
        tried = counted(report.clips_tried, "hardest clip")
        yield Part(f"Of the {tried}, {len(failed):,} can't be trained on.", [remedy + rest], items)
    if report.epochs:
        yield _times(report)
    if report.notes:
        yield Part("Notes", report.notes)


def _share(change: float) -> str:
    return percent(change) if change < 10 else "over 1,000%" if change < 1e30 else "NaN or infinity"


def _movement(report: "ModelReport") -> Iterator[str]:
    if (moved := report.movement) is None:
        return
    clips = counted(moved.clips, "clip")
    if report.padding_matters is False and moved.largest < 0.001:
        yield f"Each of {clips} gives the same output alone and in a batch."
    elif report.padding_matters and moved.largest < 1e-6:
        yield "Its outputs barely move as yet. Weights that are still zero can hide that."
    else:
        cause = ", through rounding alone" * (report.padding_matters is False)
        yield (
            f"Against each clip alone, the outputs of {clips} in random batches move by "
            f"{_share(moved.median)} in the median and {_share(moved.largest)} at most{cause}."
        )
    if moved.decision and (moved.changed or report.padding_matters):
        yield f"The {moved.decision} changes for {moved.changed:,} of {clips}."
    if report.padding_matters:
        yield HOW_TO_EVALUATE


def _culprits(culprits: Sequence["Culprit"]) -> list[Item]:
    """Layers that differ only by their number, as in a stack, share an entry."""
    alike: dict[tuple[str, ...], list[Culprit]] = {}
    for each in culprits:
        key = (re.sub(r"\d+", "", each.module), each.kind, each.cause, each.place)
        alike.setdefault(key, []).append(each)
    items = []
    for first, *rest in alike.values():
        names = ", ".join(each.module for each in [first, *rest]) or "The model's own code"
        if len(rest) > 2:
            names = f"{first.module} and {len(rest)} more, to {rest[-1].module}"
        code = f"{first.place}: {first.code}".strip(": ")
        items.append(Item(f"{names} ({first.kind})", (" ".join(CAUSES[first.cause]),), code))
    return items


def _gradient(way: str, gradient: "Gradient") -> str:
    if gradient.kept:
        return f"{way} keep the gradient."
    if gradient.change < 0.001:
        return f"{way} can change the gradient, though it barely moved on the step that was tried."
    return f"{way} change the gradient, by {_share(gradient.change)} on the step that was tried."


def _packing(packed: "Gradient | None") -> str:
    if packed is None:
        return "The model doesn't take packed batches."
    return _gradient(f"Packed batches with a gap of {packed.gap}", packed)


def _times(report: "ModelReport") -> Part:
    random, rows = report.epochs.get("random") or 1, [("Batches", "Epoch", "Against random", "")]
    for name, seconds in report.epochs.items():
        gradient = (
            report.parts if name.endswith("parts") else report.packed if name == "packed" else None
        )
        remark = gradient_remark(gradient.kept if gradient else None)
        rows.append((name, format_duration(seconds), f"{seconds / random:.2f}", remark))
    loading = (
        f"One worker loads an epoch in {format_duration(report.loader_seconds)}, so "
        f"num_workers={report.workers} keeps the model fed in the fastest of these."
    )
    memory = ["Some batches ran out of memory. fit_budget finds the largest that fit."]
    lines = [loading, *memory * report.ran_out_of_memory]
    return Part(f"Foreseen time in the model, on {report.device}:", lines, table=rows)


def as_text(report: "ModelReport") -> str:
    lines: list[str] = []
    for part in parts_of(report):
        lines += ["", part.headline]
        widths = [max(map(len, column)) for column in zip(*part.table, strict=True)]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in part.table]
        lines += _wrapped(part.lines, 2)
        for number, item in enumerate(part.items, 1):
            lines += [f"  {number}. {item.title}", *[f"     {item.code}"] * bool(item.code)]
            lines += _wrapped(item.lines, 5)
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines[1:])


def _wrapped(texts: Sequence[str], indent: int) -> list[str]:
    return [" " * indent + line for text in texts for line in textwrap.wrap(text, 88 - indent)]


def as_html(parts: Iterable[Part]) -> str:
    def tagged(tag: str, texts: Sequence[str]) -> str:
        return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts if text)

    html = []
    for part in parts:
        html.append(f"<p>{tagged('strong', [part.headline])}</p>")
        rows = (tagged("td" if n else "th", row) for n, row in enumerate(part.table))
        html += [f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"] * bool(part.table)
        html.append(tagged("p", part.lines))
        items = (
            f"<li>{tagged('strong', [item.title])}{tagged('div', item.lines)}"
            f"{tagged('code', [item.code])}</li>"
            for item in part.items
        )
        html += [f"<ol>{''.join(items)}</ol>"] * bool(part.items)
    return f"<div class='pw-model'>{''.join(html)}</div>".encode(errors="replace").decode()
