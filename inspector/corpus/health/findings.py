"""What in a corpus would hurt training."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import polars as pl

from ..problems import PROBLEM_SCHEMA, problem_table
from ..table import Corpus
from .groups import check_groups
from .rules import RULES, Rule, Severity


@dataclass(frozen=True, eq=False)
class Finding:
    """Clips that share a problem, worst first.

    `indices` are rows of `corpus.clips`, and `details` has a line for each. `seconds` is their
    length, or for `edge_silence` what trimming would save. For `split_leak`, `groups` has a number
    for each clip, which the copies of one recording share.
    """

    kind: str
    title: str
    advice: str
    indices: npt.NDArray[np.int64]
    details: list[str]
    seconds: float
    severity: Severity
    groups: npt.NDArray[np.int64] | None = None


_SCAN_TITLES = {
    "truncated": "Truncated files",
    "corrupt": "Damaged files",
    "bad_header": "Headers that give the wrong length",
    "short_target": "Targets that end early",
    "wrong_length": "Lengths corrected by decoding",
}


def findings(corpus: Corpus) -> list[Finding]:
    """What is wrong with the usable clips, problems first. Files that are no clip at all are in
    `corpus.problems`. Rules that need samples apply once the corpus is verified."""
    found = [
        _finding(rule.kind, rule.title, rule.advice, rule.severity, rows)
        for rule, rows in _flagged(corpus, RULES)
    ]
    of_groups = [
        _finding(check.kind, check.title, f"{seen.fact} {check.advice}", "notice", seen.rows)
        for check, seen in check_groups(corpus)
    ]
    found = _from_scan(corpus) + of_groups + found
    return sorted(found, key=lambda finding: finding.severity != "problem")


def problem_rows(corpus: Corpus, kinds: Container[str] | None = None) -> pl.DataFrame:
    """The findings of severity "problem", as rows for the problem table, with absolute paths."""
    rules = [r for r in RULES if r.severity == "problem" and (kinds is None or r.kind in kinds)]
    tables = [
        rows.select(
            "path",
            kind=pl.lit(rule.kind),
            message=pl.format("{}. {}", "detail", pl.lit(rule.advice)),
            id="id",
        ).cast(PROBLEM_SCHEMA)
        for rule, rows in _flagged(corpus, rules)
    ]
    return pl.concat([problem_table(), *tables])


def _flagged(corpus: Corpus, rules: list[Rule]) -> list[tuple[Rule, pl.DataFrame]]:
    clips = corpus.clips.drop(corpus.extra_columns).with_row_index("row")
    clips = clips.with_columns(unit=pl.lit("steps" if corpus.in_steps else "s"))
    tried = [
        (rule, rule.flag(clips))
        for rule in rules
        if rule.needs in clips.columns
        and clips[rule.needs].null_count() < clips.height
        and not (rule.audio_only and corpus.is_series)
    ]
    return [(rule, rows) for rule, rows in tried if rows.height]


def _finding(kind: str, title: str, advice: str, severity: Severity, rows: pl.DataFrame) -> Finding:
    indices = rows["row"].cast(pl.Int64).to_numpy()
    seconds = float(rows["seconds"].sum())
    groups = rows["group"].cast(pl.Int64).to_numpy() if kind == "split_leak" else None
    details = rows["detail"].to_list()
    return Finding(kind, title, advice, indices, details, seconds, severity, groups)


def _from_scan(corpus: Corpus) -> list[Finding]:
    """The scan's problems with clips that are still usable."""
    own = [rule.kind for rule in RULES if rule.severity == "problem"]
    listed = corpus.problems.filter(pl.col("id").is_not_null() & ~pl.col("kind").is_in(own))
    if not listed.height:
        return []
    clips = corpus.clips.select("id", "seconds").with_row_index("row")
    rows = clips.join(listed.select("id", "kind", detail="message"), on="id").sort("kind", "row")
    return [
        _finding(
            kind,
            _SCAN_TITLES.get(kind, kind.replace("_", " ").capitalize()),
            "These clips can still be used. Check that their labels match what is left of them.",
            "problem",
            group.unique("row", keep="first", maintain_order=True),
        )
        for (kind,), group in rows.group_by("kind", maintain_order=True)
    ]
