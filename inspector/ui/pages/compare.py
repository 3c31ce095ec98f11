"""Compare: the batching strategies side by side, under the config's other settings."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from ...collate import CollateConfig
from ...collate.clips import clips_of
from ...corpus.memory import recall
from ...plan import GLOSSARY, Choice, Figures, Recommendation, compare, plan_epoch, tradeoffs
from ...plan.asked import derive
from ...plan.compare import GISTS
from ...plan.epoch import SAMPLE_SIZE, count_rows, sample_of
from ...plan.model.advice import Time, times_of
from ...plan.model.words import TIME
from ...plan.offers import uses_parts_or_packing
from ...present import pictures
from ...present.epoch import skyline
from ...present.units import size
from ...wording import counted, percent
from ..server.startup import samples
from ..state.scene import SETTLE_SECONDS, Scene
from ..widgets import charts, checked, recommending, text, waiting
from ..widgets.binding import action, on_chart_click
from ..widgets.common import ESTIMATED, clips_in_a_step

_TERMS = {
    "padding": "Padding",
    "lost": "Lost",
    "steps": "Steps",
    "rows": "Clips in a step",
    "peak": "Peak",
    "repeat_rate": "Repeat rate",
    "shapes": "Shapes",
}
_WORK = {"linear": "Linear work", "attention": "Attention work"}
# In so few batches the same clips meet whatever is done, and an epoch takes seconds.
_FEW_STEPS, _FEW_CLIPS = 30, 2000


def show(scene: Scene) -> None:
    session, corpus, config = scene.session, scene.corpus, scene.config
    others = session.asked.for_other_ways()

    def estimated(_: object) -> tuple[CollateConfig, list[Choice]]:
        base = derive(clips_of(corpus), others)
        return base, compare(corpus, config, exact=False, base=base)

    key = (scene.key, others)
    with text.headline_on_error("Not every strategy can batch this corpus under these settings"):
        compared = waiting.result_of(session, "compare", key, estimated, "Planning each strategy")
    if compared is None:
        return
    base, choices = compared
    if scene.is_large:
        job = session.job(
            "exact_compare", key, lambda _: compare(corpus, config, base=base), delay=SETTLE_SECONDS
        )
        if job.done:
            choices = job.result()
        else:
            waiting.rerun_after(job)
    with st.container():
        found = _headline(scene, choices)
        if config.padding.to == "max_length":
            text.notice(
                "Every row is padded to the maximum length, whatever the strategy. To see what "
                "each could save, pad to the longest, on the Tune page."
            )
    _table(scene, base, _with_recommended(choices, found, config), found)
    checked.warn(scene)
    checked.show(
        scene,
        "Work is not time, and parts or packing keep the gradient only for some models. A report "
        "on yours tells both. Export has the lines that make one.",
    )
    left, right = st.columns([1.2, 1], gap="medium")
    with right:
        text.section("What the figures mean")
        terms, glossary = (
            _terms(scene, choices[0].figures, bool(scene.model)),
            GLOSSARY | {"model": TIME},
        )
        text.facts({title: glossary[key] for key, title in terms.items()}, "terms")
    with left, st.container(gap="xsmall"), text.showing_errors():
        _curves(scene, base, choices)
    with st.container(gap="xsmall", key="epochs"), text.showing_errors():
        _epochs(scene, choices)


def _with_recommended(
    choices: list[Choice], found: Recommendation | None, config: CollateConfig
) -> list[Choice]:
    """The rows, with one for Recommend's choice unless it is among them."""
    others = [choice for choice in choices if choice.name != "yours"]
    if found is None or any(choice.config == found.config for choice in others):
        return choices
    is_own = found.config == config
    row = Choice.of("recommended", found.config, found.figures, choices[0].figures, is_own)
    # It may come late, and so goes last, where it moves no other row from under the pointer.
    return [*([replace(each, is_own=False) for each in others] if is_own else choices), row]


def _adopt(scene: Scene, base: CollateConfig, choice: Choice, *, fits_pool: bool) -> None:
    session = scene.session
    session.ask(session.asked.adopting(choice.config, base, fits_pool=fits_pool), here=True)


def _headline(scene: Scene, choices: list[Choice]) -> Recommendation | None:
    """It says what Recommend would choose, and returns that once it is known."""
    session, random, found = scene.session, choices[0].figures, None
    asked = (scene.corpus, session.asked.for_recommend(), session.asked.max_shapes, scene.model)
    job = session.job("would_recommend", asked, recommending.job_function(scene))
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        plain = f"Random batches are {percent(random.padding)} padding"
        if not waiting.is_ready(job):
            text.headline(plain, "Working out what Recommend would choose…")
        elif job.error is not None:
            text.headline(plain, f"Recommend has no answer. {text.explain(job.error)}")
        else:
            found = job.result()
            figures, is_used = found.figures, found.config == scene.config
            is_random = found.config.batching.strategy == "random"
            choice = found.choice + " batches" * (
                is_random and not uses_parts_or_packing(found.config)
            )
            if figures.deferred and (limit := found.config.length.max_seconds):
                choice += f" and a random crop to {scene.units.length(limit)}"
            text.headline(
                f"Recommend chooses {choice}, with {percent(figures.padding)} padding",
                f"Its choice takes {counted(figures.steps, scene.units.step_noun)} of "
                f"{clips_in_a_step(figures)}, loses {percent(figures.lost)} and has a repeat rate "
                f"of {percent(figures.repeat_rate)}. {plain}."
                + ("" if random.exact else f" {ESTIMATED}"),
            )
            st.button(
                "It is in use" if is_used else "Use its choice",
                type="primary",
                disabled=is_used,
                on_click=action(session, recommending.adopt, session, found),
            )
    if lopsided := [choice.figures for choice in choices if choice.figures.lopsided]:
        text.notice(
            f"Length goes with the {lopsided[0].skew_of} here, so the rows marked ⚠ have lopsided "
            "steps, which can cost accuracy.",
            "warning",
        )
    elif random.steps < _FEW_STEPS and (rows := count_rows(*scene.key)) < _FEW_CLIPS:
        is_sample = session.source.path in samples(session.root)
        few = f"about {rows:,} windows" if random.windowed else counted(random.clips, "clip")
        text.notice(
            f"With {few}, this corpus is too small for batching to "
            "matter: there is little time to save, and clips of like length keep meeting."
            + (" The sample of 20,000 lengths shows what it can do." if is_sample else "")
        )
    return found


def _terms(scene: Scene, figures: Figures, is_timed: bool) -> dict[str, str]:
    """The titles of the figures that apply, by their keys in the glossary."""
    terms = _TERMS | ({"model": "Time on your model"} if is_timed else _WORK)
    rows = f"{'Windows' if figures.windowed else 'Clips'} in a {scene.units.step_noun}"
    terms |= {"steps": scene.units.steps_title, "rows": rows}
    terms |= {"skew": figures.skew_title} if figures.skew_of else {}
    return terms | ({"deferred": "Deferred"} if figures.deferred else {})


def _title(choice: Choice) -> str:
    return f"Your {choice.detail}" if choice.name == "yours" else choice.detail.capitalize()


def _table(
    scene: Scene, base: CollateConfig, choices: list[Choice], found: Recommendation | None
) -> None:
    session, configs = scene.session, [choice.config for choice in choices]
    key = (scene.corpus, configs, scene.model)
    times = recall(session, "times", lambda: times_of(scene.model, scene.corpus, configs), key)

    def line(cells: list[str], kind: str = "") -> None:
        st.html(f'<div class="pw-row {kind}">{"".join(f"<div>{c}</div>" for c in cells)}</div>')

    titles = _terms(scene, choices[0].figures, bool(times))
    titles.pop("deferred", None)  # it stands under what is lost
    with st.container(gap="xxsmall", key="strategies_timed" if times else "strategies"):
        with st.container(horizontal=True, wrap=False):
            line(["Strategy", *titles.values()], "pw-row-head")
            st.space(80)
        for row, choice in enumerate(choices):
            figures, is_current = choice.figures, choice.is_own
            about = "" if figures.exact else "≈ "
            gist, adopt = GISTS[choice.name], partial(_adopt, scene, base, choice, fits_pool=True)
            if found and choice.name == "recommended":
                adopt = partial(recommending.adopt, session, found)
            elif found and choice.config == found.config:
                gist += ". Recommend chooses this"
            bar = f'<span class="pw-bar"><i style="width:{figures.padding:.1%}"></i></span>'
            cells = [
                f"<b>{text.escape_html(_title(choice))}</b><small>{gist}</small>",
                f"<b>{about}{text.escape_html(percent(figures.padding))}</b>{bar}",
                text.escape_html(percent(figures.lost))
                + f"<small>{figures.deferred:.0%} deferred</small>" * bool(figures.deferred),
                f"{figures.steps:,}",
                "–".join(dict.fromkeys(f"{count:,}" for count in figures.rows[::2])),
                f"{scene.units.length(figures.peak_seconds)}"
                f'<small title="{list(figures.peak_shape)}">{size(figures.peak_bytes)}</small>',
                text.escape_html(percent(figures.repeat_rate)),
                f"{figures.shapes:,}",
                *([_time_cell(times[row])] if times else _work_cells(choice)),
            ]
            if figures.skew_of:
                cells.append(figures.skew_text + "<small>lopsided</small>" * figures.lopsided)
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                line(cells, "pw-row-current" if is_current else "")
                st.button(
                    "In use" if is_current else "Adopt",
                    key=f"adopt_{choice.name}",
                    disabled=is_current,
                    width=80,
                    on_click=action(session, adopt),
                )


def _work_cells(choice: Choice) -> list[str]:
    how = "<small>by a mask</small>" * (choice.name == "packed")
    return [f"{choice.linear:.2f}×", f"{choice.attention:.2f}×{how}"]


def _time_cell(time: Time) -> str:
    return f"<b>{time.ratio:.2f}×</b><small>{time.detail}</small>"


def _curves(scene: Scene, base: CollateConfig, choices: list[Choice]) -> None:
    session, corpus = scene.session, scene.corpus
    sampled = f" Estimated from {SAMPLE_SIZE:,} rows." if scene.is_large else ""
    text.section(
        "Padding against variety", f"Lower left is better. Click a point to adopt it.{sampled}"
    )
    points = waiting.result_of(
        session, "tradeoffs", (corpus, base), lambda _: tradeoffs(corpus, base), "Trying settings"
    )
    if points is None:
        return

    points = [*points, *(each for each in choices if each.name in ("parts", "packed"))]

    def pick(selection: Any) -> None:
        for point in selection.get("pick", []):
            picked = points[int(point["number"])]
            _adopt(scene, base, picked, fits_pool=False)
            session.say("good", f"Adopted {picked.detail}.")

    now = next(choice for choice in choices if choice.is_own)
    st.vega_lite_chart(
        spec=charts.tradeoff(points, now.figures),
        **on_chart_click(session, "tradeoff", pick),
        width="stretch",
        alt="Padding against repeat rate, for each strategy",
    )


def _epochs(scene: Scene, choices: list[Choice]) -> None:
    sampled = f" Drawn from {SAMPLE_SIZE:,} rows." if scene.is_large else ""
    text.section(
        "One epoch under each strategy",
        f"Each clip is a thin column, padded up to the height of its batch.{sampled}",
    )

    def draw(_: object) -> bytes:
        sample = sample_of(*scene.key)
        drawn = [each for each in choices if each.name != "packed"]  # its rows dwarf the others
        plans = {_title(each): plan_epoch(sample, each.config) for each in drawn}
        titled = {
            f"{title}: {percent(plan.padding)} padding": skyline(plan)
            for title, plan in plans.items()
        }
        return pictures.epochs(titled, scene.units)

    if png := waiting.result_of(scene.session, "epochs", scene.key, draw, "Drawing the epochs"):
        text.legend(real="Real", padded="Padding")
        st.image(png, width="stretch", output_format="PNG", alt="Real and padded time in an epoch")
