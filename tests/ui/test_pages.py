"""The pages without a browser: odd corpora and bad input."""

import gc
import html
import itertools
import json
import logging
import tempfile
import threading
import time
import weakref
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash
from support import app_corpora

from inspector import CollateConfig
from inspector.collate.clips import Clips
from inspector.corpus import ScanOptions, open_corpus
from inspector.corpus.storage.folders import name_for
from inspector.export import tfrecord
from inspector.plan import plan_epoch, with_edges
from inspector.ui import opening
from inspector.ui.navigation import PAGES
from inspector.ui.pages.export import shards
from inspector.ui.pages.tune import fields
from inspector.ui.server.startup import VARIABLE, Startup
from inspector.ui.widgets import waiting
from inspector.wording import percent

APP = Path(__file__).resolve().parents[2] / "app.py"


class App:
    def __init__(self):
        self.test = AppTest.from_file(str(APP), default_timeout=120)
        self.page = "overview"

    @property
    def session(self):
        return self.test.session_state["session"]

    @property
    def words(self):
        return html.unescape(" ".join(part.proto.body for part in self.test.get("html")))

    def widget(self, name):
        kinds = ("text_input", "number_input", "selectbox", "toggle")
        widgets = (each for kind in kinds for each in getattr(self.test, kind))
        return next(each for each in widgets if each.key.partition("~")[0] == name)

    def once(self):
        self.test._page_hash = calc_hash(self.page)  # switch_page knows only pages that are files
        self.test.run()
        assert not self.test.exception
        return self

    def run(self, page=None):
        """Run until no background work is left."""
        self.page = page or self.page
        self.once()
        deadline = time.monotonic() + 120
        while jobs := [job for job in self.session.jobs.values() if not job.ended.is_set()]:
            assert jobs[0].ended.wait(deadline - time.monotonic())
            self.once()
        return self.run() if self.test.get("progress") else self

    def button(self, label):
        return next(button for button in self.test.button if button.label == label)

    def click(self, label):
        self.button(label).click()
        return self.run()


@pytest.fixture
def start(monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("PADWISE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PADWISE_DATA_DIR", str(tmp_path / "work"))
    monkeypatch.setenv(VARIABLE, "{}")

    def started(path=None, config=None, **options):
        if config:
            CollateConfig().updated(config).save(tmp_path / "given.json")
        given = str(tmp_path / "given.json") if config else None
        Startup(path and str(path), ScanOptions(**options), given).publish()
        return App()

    yield started
    faults = [each for each in caplog.get_records("call") if each.levelno >= logging.ERROR]
    assert not faults


def test_what_the_pages_recall_does_not_keep_a_closed_tab_alive(start, sample_data):
    app = start(sample_data / "series")
    for page in PAGES:
        app.run(page)
    session = weakref.ref(app.session)
    del app
    gc.collect()
    assert session() is None


def one_clip(folder):
    app_corpora.tone(folder / "only.wav", 0.004)
    return folder


def bare_durations(folder):
    folder.mkdir()
    (folder / "lengths.csv").write_text("duration\n1.5\n1.5\n1.5\n")
    return folder / "lengths.csv"


@pytest.mark.parametrize("make", [one_clip, bare_durations, app_corpora.sensors])
def test_every_page_copes(start, tmp_path, make):
    app = start(make(tmp_path / "corpus"))
    for page in PAGES:
        assert 'role="alert"' not in app.run(page).words
        assert "<h1>" in app.words
    assert (" steps" in app.run("batches").words) == (make is app_corpora.sensors)


@pytest.mark.parametrize(
    ("typed", "message"),
    [("absent", "does not exist"), ("empty", "is empty"), ("a\0b", "not a path")],
)
def test_a_bad_path_gets_a_message(start, tmp_path, typed, message):
    (tmp_path / "empty").mkdir()
    app = start().run()
    app.widget("folder").set_value(f'"{tmp_path / typed}"')
    assert message in app.run().words


def test_columns_can_be_mapped_after_a_failed_scan(start, tmp_path):
    (tmp_path / "table.csv").write_text("wer,wie_lang\na,1.5\nb,2.5\n")
    app = start(tmp_path / "table.csv").run()
    assert "No clips could be opened" in app.words
    app.widget("column_duration").set_value("wie_lang")
    assert "Clips run from 1.5 s to 2.5 s" in app.run().words


def test_an_invalid_value_is_refused_and_springs_back(start):
    app = start().run("tune")
    app.widget("set_length_max_seconds").set_value("2")
    app.run().widget("set_length_min_seconds").set_value("3")
    assert "is above length.max_seconds" in app.once().words
    assert app.widget("set_length_min_seconds").value == ""
    app.widget("set_length_min_seconds").set_value("1,5")
    assert "is not a number" in app.once().words
    assert app.session.config == app.session.starting.updated({"length.max_seconds": 2.0})
    assert app.click("Undo").session.config == app.session.starting


@pytest.mark.parametrize(
    "changes",
    [
        {"batching.batch_seconds": 0.5},
        {"length.min_seconds": 900},
        {"features.kind": "mfcc", "features.fmax": 90_000},
    ],
)
def test_an_impossible_config_is_explained_and_can_be_mended(start, changes):
    app = start(config=changes)
    for page in PAGES:
        assert "<h1>" in app.run(page).words
    assert next(iter(changes)).split(".")[0] in app.run("tune").words
    assert "can't be used" in app.words
    assert "can't be used" not in app.click("Reset").words


def test_a_loaded_config_says_what_was_changed_even_after_a_reload(start):
    app = start(config={"batching.seed": 7}).run("tune")
    assert "From given.json, unchanged" in app.words
    app.widget("set_length_max_seconds").set_value("2")
    reloaded = App()
    reloaded.test.query_params["tab"] = app.run().session.token
    assert "From given.json, with length.max_seconds changed" in reloaded.run().words


@pytest.mark.parametrize("token", [None, "abc"])
def test_work_in_the_releases_data_folder_opens_whole(start, tmp_path, token):
    digits = app_corpora.digits(tmp_path / "digits")
    for kind, name in (("corpora", name_for(str(digits))), ("tabs", "abc")):
        saved = (Path(__file__).parent / "saved_in_data_folder" / f"{kind}.json").read_text()
        (tmp_path / "work" / kind).mkdir(parents=True)
        (tmp_path / "work" / kind / f"{name}.json").write_text(
            saved.replace("/corpora", str(tmp_path))
        )
    app = start(digits)
    app.test.query_params |= {"tab": token} if token else {}
    session = app.run("tune").session
    assert session.config == CollateConfig.from_dict(json.loads(saved)["config"])
    assert "From team.json" in app.words
    tested = session.whole.select("test").clips["id"].sort()
    assert (len(tested), *tested[:3]) == (24, "0_ben_0.wav", "0_ben_1.wav", "0_slow_2.wav")
    assert not token or (session.work.shards.shards, session.work.shards.gzip) == ("3", True)

    app.session.change({"features.kind": "mfcc"})
    assert app.run().session.config.padding.multiple_of < 16
    for _ in range(3):
        app.click("Undo")
    assert (session.config.exclude, session.config.batching.seed) == ((), 7)
    assert session.whole.splits == ("train", "test")


def test_a_corpus_whose_clips_are_all_excluded_has_every_page(start, tmp_path):
    app = start(one_clip(tmp_path / "corpus"), {"exclude": ["only.wav"]})
    for page in PAGES:
        assert "<h1>" in app.run(page).words


def test_windows_are_counted_as_rows(start, tmp_path):
    (tmp_path / "long.csv").write_text("duration\n" + "".join(f"{3000 + n}\n" for n in range(12)))
    app = start(tmp_path / "long.csv", {"length.max_seconds": 10, "length.too_long": "windows"})
    assert "too small" not in app.run("compare").run().words
    assert "Pools of 370" in app.words
    assert app.run("tune").session.jobs["curve"].result().max_seconds.min() < 40


def test_a_choice_is_derived_for_the_split_that_it_was_made_on(start):
    app = start().run("compare")
    for split in ("test", "train"):
        app.widget("split").set_value(split)
        app.run().run().test.button(key="adopt_buckets").click()
        config = app.run().session.config
        assert config == with_edges(app.session.whole.select(split), config)
    app.widget("split").set_value("test")
    app.run().session.change({"padding.side": "left"})
    assert app.run().session.config.batching == config.batching


def test_the_json_editor_sets_only_what_was_edited(start):
    app = start().run("tune")
    before = app.session.config
    app.session.ask(app.session.asked.with_max_shapes(2), here=True)
    app.run().test.session_state["every_setting"], app.test.session_state["sections"] = True, "JSON"
    edited = app.once().session.config.updated({"batching.seed": 5})
    app.test.text_area[0].set_value(edited.to_json())
    app.run().session.ask(app.session.asked.with_max_shapes(None))
    assert app.run().session.config == before.updated({"batching.seed": 5})


def test_a_list_of_clips_says_when_its_config_is_gone(start):
    app = start().run("batches").click("Show these clips")
    assert "32 clips of batch 1, " in app.run("clips").words
    app.session.change({"batching.seed": 1})
    assert "of batch 1 under earlier settings" in app.run().words


def test_a_file_deleted_after_the_scan_leads_to_rescan(start, tmp_path):
    app = start(one_clip(tmp_path / "corpus")).run()
    (tmp_path / "corpus" / "only.wav").unlink()
    assert "press Rescan" in app.run("batches").words


def test_shards_go_outside_the_corpus(start, tmp_path, monkeypatch):
    monkeypatch.chdir(one_clip(tmp_path / "corpus"))
    app = start(tmp_path / "corpus").run("export")
    app.test.session_state["exports"] = "TFRecord shards"
    assert app.once().widget("prefix").value == str(tmp_path / "shards" / "corpus")


def test_a_foreign_vocabulary_is_caught_before_training(start):
    app = start(config={"labels": {"kind": "class", "vocabulary": ["yes", "no"]}}).run("export")
    assert "can't be used" in app.words
    assert "labels.vocabulary" in app.words
    assert "can't be used" not in app.click("Use this corpus's vocabulary").words


def test_every_key_has_a_widget_that_leaves_the_config_alone(start):
    app = start().run("tune")
    assert set(fields.schema()) == set(CollateConfig.model_fields) - {"version", "exclude"}
    for section, keys in fields.schema().items():
        app.test.session_state["every_setting"] = True
        app.test.session_state["sections"] = section
        app.once()
        for key in keys:
            assert app.widget(f"all_{section}_{key}").label == f"`{key}`"
    assert app.session.work.settings.chosen is None


@pytest.mark.parametrize(
    ("path", "typed", "value"),
    [
        ("items.passthrough", "speaker, age", ("speaker", "age")),
        ("batching.edges", "1, 2.5", (1, 2.5)),
    ],
)
def test_a_list_needs_no_brackets_or_quotes(start, path, typed, value):
    section, key = path.split(".")
    app = start().run("tune")
    app.test.session_state["every_setting"], app.test.session_state["sections"] = True, section
    app.once().widget(f"all_{section}_{key}").set_value(typed)
    assert getattr(getattr(app.once().session.config, section), key) == value


def test_the_ctc_check_lists_clips_and_librosa_agrees(start):
    app = start(config={"labels.kind": "none", "ctc.subsampling": 1600}).run("tune")
    app.test.session_state["ctc"] = True
    assert app.once().session.jobs["ctc"].ended.wait(120)
    app.test.session_state["ctc"] = True
    assert "CTC would be infinite on" in app.once().words, app.words[:3000]

    app.run("clips").test.session_state["librosa"] = True
    next(each for each in app.once().test.button if "librosa" in each.label).click()
    app.test.session_state["librosa"] = True
    job = app.once().session.jobs["librosa"]
    assert job.ended.wait(120)
    assert max(job.result().values()) < 1e-3


def test_a_large_corpus_is_estimated_and_then_exact(start, tmp_path):
    path = app_corpora.manifest(tmp_path / "data" / "large.jsonl", 25_000, text=False)
    app = start(path).run("tune")
    app.widget("set_length_max_seconds").set_value("6")
    assert "Estimated from 10,000" in app.once().words
    assert app.test.metric[0].value.startswith("≈")
    assert "stimate" not in app.run().once().words
    exact = plan_epoch(open_corpus(path), app.session.config).figures
    shown = [metric.value for metric in app.test.metric[:3]]
    assert shown == [percent(exact.padding), percent(exact.lost), f"{exact.steps:,}"]


def test_a_scan_shows_progress_and_can_be_cancelled(start, monkeypatch):
    reported = threading.Event()

    def endless(path, progress, **options):
        while True:
            progress("Reading headers", 5, 10)
            reported.set()
            time.sleep(0.01)

    monkeypatch.setattr(opening, "open_corpus", endless)
    app = start().once()
    assert reported.wait(60)
    assert "Reading headers · 5 of 10" in app.once().words
    assert "cancelled" in app.click("Cancel").words
    monkeypatch.setattr(opening, "open_corpus", open_corpus)
    assert "Clips run from" in app.click("Start again").words


def test_a_rescan_sees_a_new_file(start, tmp_path):
    app = start(one_clip(tmp_path / "corpus")).run()
    app_corpora.tone(tmp_path / "corpus" / "new.wav", 1)
    assert app.click("Rescan").test.metric[0].value == "2"


def test_a_root_holds_for_paths_recents_and_shards(start, tmp_path):
    root, outside = tmp_path / "root", one_clip(tmp_path / "outside")
    start(outside).run()  # now one of the owner's recent folders
    one_clip(root / "inside")
    app = start(confine=str(root)).run()
    assert "Choose a corpus" in app.words
    assert app.widget("recent").options == []
    for typed in (str(outside), "../outside"):
        app.widget("folder").set_value(typed)
        assert "outside" in app.run().words
        assert "Allow another folder with --root" in app.words
    app.widget("folder").set_value("inside")
    assert "Every clip is" in app.run().words

    app.run("export").test.session_state["exports"] = "TFRecord shards"
    app.once().widget("prefix").set_value(str(outside / "shards"))
    app.once().button("Write shards").click()
    app.test.session_state["exports"] = "TFRecord shards"
    job = shards.job_of(app.once().session)
    assert job.ended.wait(120)
    assert "the only folder that this server may use" in str(job.error)
    assert [path.name for path in outside.iterdir()] == ["only.wav"]


class EndsWhenAsked(threading.Event):
    """A job's `ended`, which lets its work finish just before the page asks for the nth time."""

    def __init__(self, nth, gate):
        super().__init__()
        self.left, self.gate = nth, gate

    def is_set(self):
        self.left -= 1
        if self.left <= 0:
            self.gate.set()
            assert super().wait(60)
        return super().is_set()

    def wait(self, timeout=None):
        return self.is_set()


def each_moment(start_job, name, monkeypatch, module, function):
    """Yield the app after a run in which the job ended, once for each moment at which it can."""
    work = getattr(module, function)
    monkeypatch.setattr(waiting, "PATIENCE", 0.01)
    for nth in itertools.count(1):
        gate = threading.Event()

        def held(*arguments, gate=gate, **options):
            assert gate.wait(60)
            return work(*arguments, **options)

        monkeypatch.setattr(module, function, held)
        app = start_job()
        (app.session.jobs.get(name) or shards.job_of(app.session)).ended = EndsWhenAsked(nth, gate)
        app.once()
        if not gate.is_set():
            gate.set()
            assert nth > 1
            return
        # A progress bar draws the page again by itself, and nothing else does.
        yield app.once() if app.test.get("progress") else app


def test_a_scan_may_end_while_the_page_is_drawn(start, monkeypatch):
    for app in each_moment(lambda: start().once(), "scan", monkeypatch, opening, "open_corpus"):
        assert "Clips run from" in app.words


def test_trimming_may_end_while_the_page_is_drawn(start, monkeypatch, tmp_path):
    folder = app_corpora.with_silence(tmp_path / "corpus")

    def trim():
        app = start(folder, {"audio.trim_db": 40}).once()
        assert app.session.jobs["scan"].ended.wait(60)
        return app.once()

    for app in each_moment(trim, "silence", monkeypatch, Clips, "sound"):
        assert "Clips run from" in app.words


def test_writing_may_end_while_the_page_is_drawn(start, monkeypatch, tmp_path):
    folder = app_corpora.digits(tmp_path / "digits")

    def write():
        app = start(folder).run("export")
        app.test.session_state["exports"] = "TFRecord shards"
        app.once().widget("prefix").set_value(tempfile.mkdtemp(dir=tmp_path) + "/digits")
        app.button("Write shards").click()
        app.test.session_state["exports"] = "TFRecord shards"
        app.once().test.session_state["exports"] = "TFRecord shards"
        return app

    for app in each_moment(write, "shards", monkeypatch, tfrecord, "write_shards"):
        assert "Wrote 120 records" in app.words
        assert not app.button("Write shards").disabled
