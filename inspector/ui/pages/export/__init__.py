"""Export: the config, and the code that runs it where you train."""

from pathlib import PurePosixPath

import streamlit as st

from ....collate.batching.checks import notices_of
from ....collate.batching.schedule import Schedule
from ....collate.notices import Notice
from ....export import TARGETS, dataset_snippet, export, folder_snippet
from ....export.snippets import model_snippet
from ....plan import Figures
from ....present.summary import describe_losses
from ....wording import percent
from ...state.scene import Scene
from ...state.session import Marks
from ...widgets import checked, text, trying, waiting
from ...widgets.binding import as_pills, remembered
from ...widgets.common import ESTIMATED, cautions, config_download, headline_and_figures, show_tabs
from ...widgets.downloads import download
from . import manifests, shards

_LANGUAGES = {".py": "python", ".json": "json", ".yaml": "yaml", ".yml": "yaml"}


class ExportMarks(Marks):
    target: str = ""


def show(scene: Scene) -> None:
    def headline(figures: Figures | None) -> None:
        if figures is None:
            text.headline("This config can't be used on this corpus", "Change it on the Tune page.")
        else:
            text.headline(
                f"Your loader will pad {'' if figures.exact else 'about '}"
                f"{percent(figures.padding)}, with {describe_losses(figures)}",
                "These are the figures of a real first epoch." if figures.exact else ESTIMATED,
            )
        config_download(scene.session, "Download collate.json", type="primary")

    figures = headline_and_figures(scene, headline)
    with st.container():
        if figures is not None:
            cautions(scene)
            _evaluation(scene)
    panels = {
        "PyTorch": _snippets,
        "Bundles and other toolkits": _targets,
        "Manifests": manifests.show,
        shards.TITLE: shards.show,
        "Check your model": _model,
        "Report": _report,
        "The config": _config,
    }
    show_tabs(scene, "exports", panels, shards.TITLE if shards.job_of(scene.session) else None)


def _evaluation(scene: Scene) -> None:
    """What a loader would say with `train=False`, on the splits that are evaluated."""
    session, config, whole = scene.session, scene.config, scene.corpus.whole()

    def check(_: object) -> list[Notice]:
        # Trimming has measured only the open split.
        is_own = config.audio.trim_db or not whole.held_out.any()
        corpus = scene.corpus if is_own else whole.subset(whole.held_out)
        found = notices_of(Schedule(corpus, config, train=False))
        return [notice for notice in found if notice.kind == "partial_evaluation"]

    job = session.job("evaluation", scene.key, check)
    if not waiting.is_ready(job, 0 if scene.is_large else waiting.PATIENCE):
        return
    if job.error is not None:
        text.notice(f"A loader with train=False would fail. {text.explain(job.error)}", "warning")
    else:
        for notice in job.result():
            text.notice(notice.text, "warning")


def _config(scene: Scene) -> None:
    text.code(scene.config.to_json(), "json")


def _script(source: str, name: str) -> None:
    text.code(source, "python")
    if len(source) > text.LONGEST_CODE:
        download(f"Download {name}", lambda: source, name, "text/x-python")


def _snippets(scene: Scene) -> None:
    with st.container(gap="xsmall", key="folder_snippet"), text.showing_errors():
        text.section("For this folder", "Put collate.json beside your script, and paste this.")
        _script(folder_snippet(scene.corpus, scene.config), "train.py")
    with st.container(gap="xsmall", key="dataset_snippet"):
        text.section("For your own Dataset", "Its items may be arrays, tuples or dicts.")
        text.code(dataset_snippet(scene.config), "python")


def _model(scene: Scene) -> None:
    with st.container(gap="xsmall", key="model_snippet"):
        text.section(
            "Does padding change its answers, and which batching is fastest for it?",
            "Run this where you train, beside collate.json. The app never runs your code.",
        )
        _script(model_snippet(scene.corpus), "check.py")
    checked.show(scene, "Load model.json here, and Recommend, Tune and Compare will follow it.")


def _targets(scene: Scene) -> None:
    session = scene.session
    marks = session.marks_of(ExportMarks)
    marks.target = marks.target if marks.target in TARGETS else next(iter(TARGETS))
    name = st.pills(
        "Target",
        format_func=lambda each: TARGETS[each].title,
        required=True,
        label_visibility="collapsed",
        **as_pills(TARGETS, remembered(session, marks, "target")),
    )
    target = TARGETS[name]
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.section(target.title, target.about)
        button = st.container(width="content")
    made = waiting.result_of(
        session, "export", (scene.key, name), lambda _: export(*scene.key, name), "Exporting"
    )
    with button:
        file, make = f"{name}.zip", made.zip if made else None
        download(f"Download {file}", make, file, "application/zip", key="bundle")
    if made is None:
        return
    text.notice(f"Padding predicted with {target.title}: {percent(made.padding)}.")
    for warning in made.warnings:
        text.notice(warning, "warning")
    tops = dict.fromkeys(file.partition("/")[0] for file in made.files)
    others = f", one of {', '.join(tops)}" if len(tops) > 1 else ""
    text.plain(f"This is {made.main}{others}:", "small")
    text.code(made.files[made.main].decode(), _LANGUAGES.get(PurePosixPath(made.main).suffix))


def _report(scene: Scene) -> None:
    from ....present.report import report_html

    text.section(
        "A report to attach to a pull request",
        "One self-contained HTML file: the histogram, the problems, the comparison, a batch, "
        "the config, the lengths that you tried on the Tune page, and your model's verdict.",
    )
    button = st.container()
    key = (*scene.key, trying.current_trial(scene), scene.model)
    page = waiting.result_of(
        scene.session, "report", key, lambda _: report_html(*key), "Writing the report"
    )
    with button:
        make = None if page is None else lambda: page
        download("Download report.html", make, "report.html", "text/html")
