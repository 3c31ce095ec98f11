"""Scans, figures and comparisons as text and as JSON."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from ..collate import CollateConfig
from ..corpus import Corpus, CorpusError
from ..corpus.health.findings import findings
from ..plan import GLOSSARY, Choice, Figures, Plan, Recommendation
from ..plan.compare import ABOUT
from ..plan.model import ModelReport
from ..plan.model.advice import Time, cautions
from ..plan.model.words import TIME, verdict
from ..present.lengths import LengthSummary
from ..present.summary import changed_keys, problem_groups
from ..present.units import Units, size
from ..wording import counted, percent
from .terminal import say, table, warn

_EXAMPLES = 5  # of each problem
_VALUES = 8


def _problems_json(problems: pl.DataFrame) -> list[dict[str, Any]]:
    return problems.select("path", "kind", "message").to_dicts()


def scan_json(corpus: Corpus) -> dict[str, Any]:
    return {
        "layout": corpus.layout,
        "clips": len(corpus),
        "total_seconds": float(corpus.seconds.sum()),
        "splits": dict(corpus.clips["split"].drop_nulls().value_counts().sort("split").iter_rows()),
        "problems": _problems_json(corpus.problems),
        "findings": [
            {"kind": f.kind, "title": f.title, "clips": len(f.indices), "seconds": f.seconds}
            for f in findings(corpus)
        ],
        "skipped": dict(corpus.skipped),
        "notes": list(corpus.notes),
    }


def failed_scan_json(error: CorpusError) -> dict[str, Any]:
    problems = _problems_json(error.problems)
    return {"layout": error.layout, "clips": 0, "total_seconds": 0.0, "problems": problems}


def figures_json(figures: Figures) -> dict[str, Any]:
    names = ("steps", "padding", "lost", "repeat_rate", "peak_seconds", "peak_shape", "peak_bytes")
    more = ("shapes", "clips", "cropped", "dropped", "windowed", "trimmed_seconds")
    steps = ("deferred", "skew", "skew_of", "lopsided")
    return {name: getattr(figures, name) for name in (*names, *more, *steps)}


def _tally(column: pl.Series) -> str:
    counts = column.drop_nulls().rename("value").value_counts()
    commonest = counts.sort("count", "value", descending=[True, False]).head(_VALUES)
    listed = ", ".join(f"{value} ({count:,})" for value, count in commonest.iter_rows())
    return listed + (f" and {counts.height - _VALUES:,} more" if counts.height > _VALUES else "")


def show_scan(corpus: Corpus) -> None:
    columns = {"Rates, Hz": "sample_rate", "Channels": "channels", "Splits": "split"}
    columns |= {"Labels": "label", "Speakers": "speaker"}
    if corpus.in_steps:
        del columns["Rates, Hz"]
    transcribed = len(corpus) - corpus.clips["text"].null_count()
    rows = [
        ("Layout", corpus.layout),
        ("Clips", f"{len(corpus):,}, {Units.of(corpus).total(corpus.seconds.sum())} in all"),
        ("Lengths", ", ".join(map(" ".join, LengthSummary(corpus).spread().items()))),
        *((title, _tally(corpus.clips[name])) for title, name in columns.items()),
        ("Transcripts", f"{transcribed:,}" if transcribed else ""),
        ("Skipped", ", ".join(f"{why} ({count:,})" for why, count in corpus.skipped.items())),
        ("Problems", f"{corpus.problems.height:,}"),
    ]
    table(row for row in rows if row[1])
    for group in problem_groups(corpus, examples=_EXAMPLES):
        count = counted(group.count, "clip") if group.advice else f"{group.count:,}"
        say(f"\n{group.title}: {count}. {group.advice}".rstrip())
        for name, message in group.examples:
            say(f"  {name}: {message}")
    if corpus.problems.height > _EXAMPLES:
        say("\n--problems OUT.csv lists every problem.")


def show_problems(problems: pl.DataFrame) -> None:
    for (kind,), rows in problems.group_by("kind", maintain_order=True):
        say(f"\n{kind}: {rows.height:,}")
        for path, message in rows.select("path", "message").head(_EXAMPLES).iter_rows():
            say(f"  {path}: {message}")
        if rows.height > _EXAMPLES:
            say(f"  and {rows.height - _EXAMPLES:,} more; --problems OUT.csv lists them all")


def show_figures(corpus: Corpus, figures: Figures, times: Sequence[Time] = ()) -> None:
    units = Units.of(corpus)
    shape = f"{list(figures.peak_shape)}, {size(figures.peak_bytes)}"
    fewest, _, most = figures.rows
    rows = [
        (
            units.steps_title,
            f"{figures.steps:,}",
            f"{figures.clips:,} clips, {fewest:,} to {most:,} rows at a time",
        ),
        ("Padding", percent(figures.padding), counted(figures.shapes, "distinct shape")),
        (
            "Lost",
            percent(figures.lost),
            f"{figures.cropped:,} cropped, {figures.dropped:,} dropped",
        ),
        ("Repeat rate", percent(figures.repeat_rate), "of batch-mates, next epoch"),
        ("Peak", units.length(figures.peak_seconds), shape),
    ]
    if figures.deferred:
        rows.insert(3, ("Deferred", percent(figures.deferred), "to other epochs, by a random crop"))
    if figures.skew_of:
        remark = "lopsided" if figures.lopsided else "near enough to random batches"
        rows.append((figures.skew_title, f"{figures.skew:.0%}", remark))
    rows += [("Your model", time.detail, "in an epoch") for time in times]
    if figures.windowed:
        rows.append(("In windows", f"{figures.windowed:,}", "long clips"))
    if figures.trimmed_seconds:
        rows.append(("Trimmed", units.total(figures.trimmed_seconds), "of silence"))
    table(rows, right=[1])


def show_warnings(plan: Plan) -> None:
    """All that the loader would warn of, less what was said on opening the corpus."""
    for notice in plan.config_notices:
        warn(notice.worded())
    if plan.figures.lopsided:
        warn(plan.figures.lopsided_text)


def time_json(times: Sequence[Time], row: int = 0) -> dict[str, Any]:
    if not times:
        return {}
    return {"epoch_seconds": times[row].seconds, "keeps_gradient": times[row].keeps_gradient}


def show_model_warnings(report: ModelReport | None, config: CollateConfig) -> None:
    if report is None:
        return
    if report.padding_matters is not False:
        warn(verdict(report))
    for caution in cautions(report, config):
        warn(caution)


def show_offers(found: Recommendation) -> None:
    """Other configs, for a training loop that can be changed, each as the keys to set."""
    for offer in found.offers:
        values = offer.config.flat()
        changes = (f"{k}={json.dumps(values[k])}" for k in changed_keys(found.config, offer.config))
        say(
            f"\n{offer.title}: {percent(offer.figures.padding)} padding in "
            f"{counted(offer.figures.steps, 'step')}. {offer.asks}\n  Set {', '.join(changes)}"
        )


def show_comparison(corpus: Corpus, choices: Sequence[Choice], times: Sequence[Time]) -> None:
    head = [
        "",
        "padding",
        "lost",
        Units.of(corpus).steps_title.lower(),
        "peak",
        "size",
        "repeat",
        choices[0].figures.skew_title.lower(),
        "shapes",
        "linear",
        "attention",
    ]
    rows = [
        [
            choice.detail + (" *" if choice.is_own else ""),
            percent(choice.figures.padding),
            percent(choice.figures.lost),
            f"{choice.figures.steps:,}",
            Units.of(corpus).length(choice.figures.peak_seconds),
            size(choice.figures.peak_bytes),
            percent(choice.figures.repeat_rate),
            choice.figures.skew_text,
            f"{choice.figures.shapes:,}",
            f"{choice.linear:.2f}×",
            f"{choice.attention:.2f}×",
        ]
        for choice in choices
    ]
    numbers, glossary = range(1, len(head) + 1), GLOSSARY
    if times:
        head, glossary = [*head, "model", ""], GLOSSARY | {"model": TIME}
        rows = [[*row, f"{t.ratio:.2f}×", t.detail] for row, t in zip(rows, times, strict=True)]
    table([head, *rows], right=numbers)
    say("\n* The config's way of batching.\n")
    about = [(choice.name, ABOUT[choice.name]) for choice in choices]
    table([*about, *((key.split("_")[0], line) for key, line in glossary.items())])
