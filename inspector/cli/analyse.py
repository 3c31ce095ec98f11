"""The commands that measure: `scan`, `plan`, `compare` and `recommend`."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .flags import (
    AsJson,
    ConfigPath,
    CorpusPath,
    MaybeConfig,
    MaybeModel,
    Overwrite,
    ScanFlags,
    load_report,
    with_scan_flags,
)
from .terminal import note, progress_bar, save, say

if TYPE_CHECKING:
    from ..collate import CollateConfig

WorldSize = Annotated[int, typer.Option(min=1, metavar="N", help="Devices that share the epoch.")]


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise typer.BadParameter("Give a fraction such as 0.1, or a percentage such as 10%.")
    return share


def _limit(what: str) -> Any:
    return typer.Option(parser=_share, metavar="SHARE", help=f"Exit 1 if {what} is above this.")


def _print_json(result: object) -> None:
    print(json.dumps(result, indent=2))


@with_scan_flags
def scan(
    flags: ScanFlags,
    path: CorpusPath,
    as_json: AsJson = False,
    clips: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write a row per usable clip.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="C.json", help="Mark the clips that it excludes.")
    ] = None,
    problems: Annotated[
        Path | None, typer.Option(metavar="OUT.csv", help="Write a row per problem.")
    ] = None,
    fail_on_problems: Annotated[
        bool, typer.Option("--fail-on-problems", help="Exit 1 if there is any problem.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Find a corpus's clips, their true lengths and its problems."""
    from ..collate import CollateConfig
    from ..corpus import CorpusError
    from ..export.places import Claim
    from ..present.csv_export import clip_rows, to_csv
    from ..wording import counted
    from . import summaries

    if clips and problems and clips.resolve() == problems.resolve():
        raise typer.BadParameter(f"{clips} is also given to --clips.", param_hint="--problems")
    settings = CollateConfig.load(config) if config else None
    try:
        corpus = flags.open(path, listing_problems=True)
    except CorpusError as error:
        if error.problems.height:  # no usable clip: the problems are the result
            if problems:
                claim = Claim.of_failed_scan(path, error)
                save({problems: to_csv(error.problems)}, claim, overwrite, "scan")
            if as_json:
                _print_json(summaries.failed_scan_json(error))
            else:
                summaries.show_problems(error.problems)
        raise
    rows = clip_rows(corpus, corpus.match_ids(settings.exclude)[0] if settings else None)
    if "at_start" not in corpus.clips:  # Every clip is a whole file.
        rows = rows.drop("start", "end")
    tables = {clips: rows, problems: corpus.problems}
    if files := {out: to_csv(table) for out, table in tables.items() if out}:
        save(files, Claim.of(corpus), overwrite, "scan")
    if as_json:
        _print_json(summaries.scan_json(corpus))
    else:
        summaries.show_scan(corpus)
    if fail_on_problems and corpus.problems.height:
        note(f"failed: {counted(corpus.problems.height, 'problem')}, with --fail-on-problems.")
        raise typer.Exit(1)


@with_scan_flags
def plan(
    flags: ScanFlags,
    path: CorpusPath,
    config: ConfigPath,
    as_json: AsJson = False,
    world_size: WorldSize = 1,
    model: MaybeModel = None,
    max_padding: Annotated[float | None, _limit("padding")] = None,
    max_lost: Annotated[float | None, _limit("the audio lost")] = None,
) -> None:
    """Predict an epoch exactly: steps, padding, audio lost, repeat rate and peak."""
    from ..collate import CollateConfig
    from ..plan import plan_epoch
    from ..plan.model.advice import times_of
    from . import summaries

    settings, report = CollateConfig.load(config), load_report(model)
    corpus = flags.open(path, settings)
    planned = plan_epoch(corpus, settings, world_size=world_size)
    figures = planned.figures
    summaries.show_warnings(planned)
    summaries.show_model_warnings(report, settings)
    times = times_of(report, corpus, [settings], world_size)
    if as_json:
        _print_json(summaries.figures_json(figures) | summaries.time_json(times))
    else:
        summaries.show_figures(corpus, figures, times)
    passed = [
        f"failed: {name} is {value:.2%}, above --max-{name} {limit:.2%}."
        for name, value, limit in (
            ("padding", figures.padding, max_padding),
            ("lost", figures.lost, max_lost),
        )
        if limit is not None and value > limit
    ]
    if passed:
        note("\n".join(passed))
        raise typer.Exit(1)


@with_scan_flags
def compare(
    flags: ScanFlags,
    path: CorpusPath,
    config: MaybeConfig = None,
    as_json: AsJson = False,
    world_size: WorldSize = 1,
    model: MaybeModel = None,
) -> None:
    """Show the ways of batching side by side."""
    from .. import plan as planner
    from ..collate import CollateConfig
    from ..plan.model.advice import times_of
    from . import summaries

    settings, report = CollateConfig.load(config) if config else None, load_report(model)
    corpus = flags.open(path, settings)
    settings = settings or planner.starting_config(corpus)
    choices = planner.compare(corpus, settings, world_size=world_size)
    times = times_of(report, corpus, [choice.config for choice in choices], world_size)
    summaries.show_model_warnings(report, settings)
    if as_json:
        _print_json(
            [
                {
                    "name": choice.name,
                    "strategy": choice.strategy,
                    **summaries.figures_json(choice.figures),
                }
                | {"linear": choice.linear, "attention": choice.attention}
                | summaries.time_json(times, row)
                for row, choice in enumerate(choices)
            ]
        )
    else:
        summaries.show_comparison(corpus, choices, times)


@with_scan_flags
def recommend(
    flags: ScanFlags,
    path: CorpusPath,
    out: Annotated[Path, typer.Option(metavar="C.json", help="Where to write the config.")],
    batch_size: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most clips in a batch.")
    ] = None,
    batch_seconds: Annotated[
        float | None, typer.Option(metavar="S", help="The most padded seconds in a batch.")
    ] = None,
    config: Annotated[
        Path | None,
        typer.Option(metavar="C.json", help="Start from this config, and keep what it requires."),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="MODEL", help="whisper, wav2vec2 or keywords.")
    ] = None,
    max_shapes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most tensor shapes in all epochs.")
    ] = None,
    model: MaybeModel = None,
    standardize: Annotated[
        bool,
        typer.Option("--standardize", help="Measure each feature's mean and variance, to store."),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Choose a maximum length and a batching, and write a complete config."""
    from .. import plan as planner
    from ..collate import CollateConfig
    from ..export.places import Claim, output_maker
    from . import summaries

    if preset is not None and preset not in planner.PRESETS:
        raise typer.BadParameter(
            f"Choose one of {', '.join(planner.PRESETS)}.", param_hint="--preset"
        )
    base = CollateConfig.load(config) if config else None
    corpus = flags.open(path, base)
    found = planner.recommend(
        corpus,
        base,
        batch_size=batch_size,
        batch_seconds=batch_seconds,
        preset=preset,
        max_shapes=max_shapes,
        model=load_report(model),
    )
    chosen = found.config
    if standardize:
        from ..training.statistics import fit_normalization

        with progress_bar() as progress:
            report = progress and partial(progress, "Measuring the mean and variance")
            chosen = fit_normalization(corpus, chosen, progress=report)
    is_ours = output_maker(out) == "recommend"
    in_place = config is not None and config.resolve() == out.resolve()
    holds_work = bool(chosen.exclude) or (in_place and not is_ours)
    overwrite |= is_ours or (in_place and base is not None and _keeps_settings(base, chosen))
    maker = None if holds_work else "recommend"
    save({out: chosen.to_json().encode()}, Claim.of(corpus), overwrite, maker)
    say(found.headline + "\n")
    for reason in found.reasons:
        say(f"- {reason}")
    say()
    summaries.show_figures(corpus, found.figures)
    summaries.show_offers(found)
    summaries.show_warnings(planner.plan_epoch(corpus, found.config))


def _keeps_settings(old: "CollateConfig", new: "CollateConfig") -> bool:
    """Whether `new` has every value of `old` that is not a default, in either format."""
    harmless = [new.flat(), type(old)().flat(), type(old)(version=1).flat()]
    return all(any(each[key] == value for each in harmless) for key, value in old.flat().items())
