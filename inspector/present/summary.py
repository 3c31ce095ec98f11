"""A corpus, a config and their figures in a few words."""

from dataclasses import dataclass

import polars as pl
from pydantic import BaseModel

from ..collate import CollateConfig
from ..collate.features import extractor_for
from ..collate.labels import label_kind
from ..corpus import LAYOUTS, Corpus
from ..corpus.health.findings import Finding, findings
from ..corpus.health.groups import CHECKS, applies
from ..corpus.health.rules import RULES
from ..corpus.memory import recall
from ..plan import Figures
from ..plan.compare import describe
from ..wording import counted, join_names
from .units import Units

_SURER_WHEN_DECODED = ("duplicate", "split_leak")


def findings_of(corpus: Corpus) -> list[Finding]:
    """The corpus's findings, worked out once."""
    return recall(corpus, "findings", lambda: findings(corpus))


def groupings(corpus: Corpus) -> list[str]:
    """Those of label, speaker and split that the clips have."""
    return [by for by in ("label", "speaker", "split") if corpus.has(by)]


def corpus_facts(corpus: Corpus) -> dict[str, str]:
    clips = corpus.clips
    layout = LAYOUTS.get(corpus.layout)
    facts = {"Layout": layout.title if layout else corpus.layout}
    if not corpus.in_steps:
        facts["Sample rate"] = _format_values(clips["sample_rate"], " Hz")
    facts["Channels"] = _format_values(clips["channels"], "")
    for column in ("label", "speaker"):
        if distinct := clips[column].drop_nulls().n_unique():
            facts[f"{column.capitalize()}s"] = f"{distinct:,}"
    for name, column in (("Transcribed", "text"), ("Paired", "target")):
        if present := len(corpus) - clips[column].null_count():
            facts[name] = counted(present, "clip")
    whole = corpus.whole()
    if whole.splits:
        sizes = dict(whole.clips["split"].value_counts().rows())
        facts["Splits"] = join_names(
            (f"{name} {sizes[name]:,}" for name in whole.splits), 8, longest=None
        )
    if corpus.skipped:
        facts["Skipped"] = ", ".join(f"{why} ({n:,})" for why, n in corpus.skipped.items())
    return facts


def _format_values(column: pl.Series, unit: str) -> str:
    counts = column.drop_nulls().rename("value").value_counts()
    counts = counts.sort("count", "value", descending=True)
    if counts.height <= 1:
        return f"{counts['value'][0]:,g}{unit}" if counts.height else "unknown"
    return join_names((f"{value:,g}{unit} ({counted(n, 'clip')})" for value, n in counts.rows()), 4)


def describe_batching(config: CollateConfig, units: Units) -> str:
    """Such as "pools of 500, 32 clips"."""
    batching = config.batching
    caps = [
        batching.batch_size and counted(batching.batch_size, "clip"),
        batching.batch_seconds and units.length(batching.batch_seconds),
    ]
    return f"{describe(config)}, {' or '.join(cap for cap in caps if cap)}"


def config_facts(config: CollateConfig, units: Units) -> dict[str, str]:
    length, features, padding = config.length, config.features, config.padding
    kind, too_long = label_kind(config.labels.kind), str(length.too_long)
    if too_long == "auto":
        too_long = (
            "drop" if kind.is_tokens else "drop if transcribed" if kind.takes_text else "keep start"
        )
    limits = [
        f"{sign} {units.length(seconds)}, {otherwise.replace('_', ' ')}"
        for sign, seconds, otherwise in (
            ("≥", length.min_seconds, length.too_short),
            ("≤", length.max_seconds, too_long),
        )
        if seconds
    ]
    rate = f", {config.audio.sample_rate / 1000:g} kHz" if config.audio.sample_rate else ""
    facts = {
        "Input": extractor_for(features).description + rate,
        "Length": "\n".join(limits) or "no limit",
        "Pad": f"to {padding.to.replace('_', ' ')}, {config.padding_mode}",
        "Batch": describe_batching(config, units),
    }
    columns = {"balanced": config.sampling.balance, "weighed": config.sampling.weights}
    if drawn := [f"{how} by {column}" for how, column in columns.items() if column]:
        facts["Draw"] = ", ".join(drawn)
    if padding.to == "packed":
        facts["Pad"] = "packed into one row"
    if length.has_windows and length.overlap_seconds:
        facts["Length"] += f" that overlap by {units.length(length.overlap_seconds)}"
    if features.mean:
        facts["Input"] += ", standardised"
    if config.audio.trim_db:
        facts["Trim"] = f"ends under −{config.audio.trim_db:g} dB"
    if config.augment.speeds:
        facts["Speeds"] = ", ".join(f"{speed:g}" for speed in config.augment.speeds)
    if config.exclude:
        facts["Excluded"] = counted(len(config.exclude), "clip")
    return facts


def changed_keys(before: CollateConfig, after: CollateConfig) -> list[str]:
    """The keys whose values differ, such as "length.max_seconds"."""
    keys = []
    for name, old in before:
        new = getattr(after, name)
        if isinstance(old, BaseModel):
            keys += [f"{name}.{key}" for key, value in old if value != getattr(new, key)]
        elif old != new:
            keys.append(name)
    return keys


def describe_losses(figures: Figures) -> str:
    """Such as "3 clips cropped and 1 clip dropped"."""
    fates = (
        ("cropped at random" if figures.deferred else "cropped", figures.cropped),
        ("dropped", figures.dropped),
        ("cut into windows", figures.windowed),
    )
    parts = [f"{counted(count, 'clip')} {fate}" for fate, count in fates if count]
    return " and ".join(parts) or "no clip cropped or dropped"


def checklist(corpus: Corpus, found: list[Finding]) -> dict[str, str]:
    """Each health rule's title, with what it found or why it could not run."""
    counts = {finding.kind: len(finding.indices) for finding in found}
    clips, results = corpus.clips, {}
    for rule in RULES:
        if rule.audio_only and corpus.is_series:
            continue
        if rule.kind in counts:
            results[rule.title] = counted(counts[rule.kind], "clip")
        elif rule.needs not in clips.columns:
            results[rule.title] = "not checked: it needs every clip decoded"
        elif not corpus.has(rule.needs):
            results[rule.title] = "does not apply here"
        elif rule.kind in _SURER_WHEN_DECODED and "digest" not in clips.columns:
            results[rule.title] = "none by path; finding copies needs every clip decoded"
        else:
            results[rule.title] = "✓ none"
    for check in CHECKS:
        passed = "✓ none" if applies(check, corpus) else "does not apply here"
        results[check.title] = (
            counted(counts[check.kind], "clip") if check.kind in counts else passed
        )
    return results


def problem_counts(corpus: Corpus) -> str:
    counts = corpus.problems["kind"].value_counts().sort("count", "kind", descending=[True, False])
    return ", ".join(f"{kind.replace('_', ' ')} ({count:,})" for kind, count in counts.rows())


@dataclass(frozen=True)
class ProblemGroup:
    kind: str
    title: str
    count: int
    advice: str
    examples: list[tuple[str, str]]
    """The first few files or clips, each with what is wrong."""


def problem_groups(corpus: Corpus, examples: int) -> list[ProblemGroup]:
    """The scan's problems by kind, then the findings that are not among them."""
    groups = []
    for (kind,), rows in corpus.problems.group_by("kind", maintain_order=True):
        first = rows.select("path", "message").head(examples).rows()
        groups.append(ProblemGroup(kind, kind.replace("_", " ").capitalize(), len(rows), "", first))
    scanned = {group.kind for group in groups}
    for each in findings_of(corpus):
        if each.kind not in scanned:
            ids = corpus.clips["id"].gather(each.indices[:examples])
            first = list(zip(ids, each.details, strict=False))
            groups.append(
                ProblemGroup(each.kind, each.title, len(each.indices), each.advice, first)
            )
    return groups
