"""Gather what the report shows, and fill in its template, which escapes every value."""

import json
from dataclasses import replace
from importlib.resources import files
from typing import Any

import jinja2

from ...collate import CollateConfig, CollateError
from ...corpus import Corpus, CorpusError
from ...corpus.health.groups import CHECKS
from ...plan import GLOSSARY, LengthTrial, Plan, compare, plan_epoch
from ...plan.compare import ABOUT
from ...plan.model import ModelReport
from ...plan.model.advice import cautions, times_of
from ...plan.model.words import as_html, parts_of
from ...plan.trial import has_classes
from ...wording import percent
from .. import palette, pictures
from ..batch import batch_outline, batch_view, typical_batch
from ..lengths import LengthSummary
from ..pictures.canvas import data_url
from ..summary import ProblemGroup, corpus_facts, problem_groups
from ..units import Units, size
from ..view import kept_clips

_EXAMPLES = 20  # of each kind of problem
_MOST_LISTED = 12  # entries of a list in the config; a longer one is counted


def report_html(
    corpus: Corpus,
    config: CollateConfig,
    trial: LengthTrial | None = None,
    model: ModelReport | None = None,
) -> str:
    """The lengths, problems, strategies, one batch and the config, in a page with no scripts.

    It reads the audio of that one batch, if there is any. Raises `CollateError` if the config
    doesn't fit the corpus.
    """
    plan, lengths = plan_epoch(corpus, config), LengthSummary(corpus)
    try:
        choices, no_choices = compare(corpus, config), ""
    except CollateError as error:  # another strategy may not fit where this one does
        choices, no_choices = [], str(error)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "percent": percent,
        "number": "{:,}".format,
        "span": lengths.units.length,
        "size": size,
    }
    here = files(__package__)
    page = environment.from_string((here / "page.html").read_text(encoding="utf-8")).render(
        style=(here / "page.css").read_text(encoding="utf-8"),
        palette=palette,
        corpus=corpus,
        name=corpus.path.name or str(corpus.path),
        facts=corpus_facts(corpus),
        lengths=lengths,
        figures=plan.figures,
        advice=[notice.text for notice in plan.config_notices]
        + ([*cautions(model, config)] if model else []),
        histogram=data_url(pictures.histogram(LengthSummary(corpus, plan), plan).png()),
        batch=_batch(corpus, plan),
        has_classes=has_classes(corpus, config),
        trial=trial,
        curve=trial and trial.was_run and data_url(pictures.accuracy_curve(trial).png()),
        choices=choices,
        times=times_of(model, corpus, [choice.config for choice in choices]),
        verdict=model and as_html(part for part in parts_of(model) if not part.table),
        no_choices=no_choices,
        about=ABOUT,
        glossary=GLOSSARY,
        problems=_problems(kept_clips(corpus, config)),
        config=config,
        changes=_changed_values(config),
    )
    return page.encode(errors="backslashreplace").decode()  # a file's name may not be Unicode


def _problems(corpus: Corpus) -> list[ProblemGroup]:
    """A report on one split still says how that split stands to the others."""
    groups, whole = problem_groups(corpus, _EXAMPLES), corpus.whole()
    if len(whole) == len(corpus):
        return groups
    across = {check.kind for check in CHECKS if "split" in check.needs}
    others = [group for group in problem_groups(whole, _EXAMPLES) if group.kind in across]
    return [group for group in groups if group.kind not in across] + others


def _batch(corpus: Corpus, plan: Plan) -> dict[str, Any]:
    """The batch whose padding is nearest the epoch's."""
    number = typical_batch(plan)
    try:
        view = batch_view(plan, number)
    except (CorpusError, CollateError) as error:
        note = f"Only lengths are drawn, since the batch can't be built. {error}"
        view = replace(batch_outline(plan, number), note=note)
    rows = range(min(len(view.clips), pictures.rows_at_once(view)))
    ids = corpus.clips["id"].gather(view.clips[: len(rows)])
    return {
        "number": number,
        "batches": len(plan.epoch),
        "shape": plan.shape(number),
        "padding": plan.batch_padding[number],
        "size": int(plan.epoch.sizes[number]),
        "url": data_url(pictures.batch(view, rows, Units.of(corpus)).png()),
        "rows": [
            (ids[row], view.ends[row] - view.starts[row], view.cropped[row].any()) for row in rows
        ],
        "view": view,
    }


def _changed_values(config: CollateConfig) -> dict[str, str]:
    """The values that aren't the defaults."""
    defaults = CollateConfig().flat()
    return {
        key: f"{len(value):,} entries"
        if isinstance(value, list) and len(value) > _MOST_LISTED
        else json.dumps(value, ensure_ascii=False)
        for key, value in config.flat().items()
        if value != defaults[key]
    }
