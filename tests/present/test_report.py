"""The HTML report."""

from html.parser import HTMLParser

import pytest
from support.corpora import build
from support.exported import HOSTILE
from support.making import class_folders, config, lengths_only, long_tailed

from inspector import CollateConfig, CorpusError, open_corpus
from inspector.plan import compare, plan_epoch, recommend
from inspector.present.report import report_html
from inspector.present.summary import corpus_facts, describe_batching, findings_of
from inspector.present.units import Units
from inspector.wording import percent


class Page(HTMLParser):
    """The tags of a page, and the text under each id or `pre`."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self._place = [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._place = "pre" if tag == "pre" else dict(attributes).get("id", self._place)

    def handle_data(self, data):
        self.text[self._place] = self.text.get(self._place, "") + data

    def all(self, name):
        return [attributes for tag, attributes in self.tags if tag == name]

    def classed(self, name):
        return [each for _, each in self.tags if name in each.get("class", "").split()]


def test_the_report_shows_the_plan(tmp_path):
    corpus = open_corpus(class_folders(tmp_path))
    settings = CollateConfig().updated({"length.max_seconds": 0.4, "batching.batch_size": 8})
    page, figures = Page(report_html(corpus, settings)), plan_epoch(corpus, settings).figures
    assert page.text["padding"].startswith(percent(figures.padding))
    assert page.text["lost"].startswith(percent(figures.lost))
    assert CollateConfig.from_json(page.text["pre"]) == settings
    assert "length.max_seconds0.4batching.batch_size8\n" in page.text["config"]
    for choice in compare(corpus, settings):
        assert percent(choice.figures.padding) in page.text["comparison"]
    assert figures.cropped > 0
    assert f"{40 - figures.cropped} kept whole, {figures.cropped} cropped" in page.text["lengths"]
    assert len(page.classed("row")) == 8


@pytest.mark.parametrize(
    ("name", "changes"),
    [("messy", {"features.kind": "mfcc"}), ("series", {"padding.side": "both"})],
)
def test_the_report_is_self_contained(name, changes, sample_data):
    corpus = open_corpus(sample_data / name)
    html = report_html(corpus, recommend(corpus).config.updated(changes))
    page = Page(html)
    assert len(page.all("img")) == 2
    assert not page.all("script")
    links = [each[key] for _, each in page.tags for key in ("src", "href") if key in each]
    assert all(link.startswith("data:") for link in links)
    assert "url(" not in html
    assert len(html) < 1_000_000
    assert corpus.problems.height
    for path in corpus.problems["path"]:
        assert path in page.text["problems"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"padding.to": "packed"}, "end to end in one row"),
        ({"batching.parts": 2}, "one of the 2 parts"),
        ({"length.max_seconds": 3, "length.too_long": "windows"}, "cut into windows"),
        ({"audio.trim_db": 20, "augment.speeds": [0.9, 1.1]}, "Trimming first removes"),
    ],
)
def test_the_report_follows_a_recipe(sample_data, changes, words):
    corpus = open_corpus(sample_data / "speech", split="test")
    settings = CollateConfig().updated(changes | {"batching.batch_size": 4})
    page = Page(report_html(corpus, settings))
    assert words in page.text["lengths"] + page.text["batch"]
    assert page.text["padding"].startswith(percent(plan_epoch(corpus, settings).padding))
    assert len(page.classed("own")) == 1
    assert "Speakers shared between training and evaluation" in page.text["problems"]


def test_the_problems_of_excluded_clips_are_settled(sample_data):
    corpus = open_corpus(sample_data / "messy")
    settings = config(audio={"sample_rate": 16000}, exclude=["clips/truncated.wav"])
    problems = Page(report_html(corpus, settings)).text["problems"]
    assert "missing.wav" in problems and "truncated.wav" not in problems


def test_the_report_works_without_audio(tmp_path):
    page = Page(report_html(lengths_only(tmp_path, [*long_tailed(500), 900]), config()))
    assert len(page.classed("row")) == 32
    assert "only lengths" in page.text["batch"]
    assert "longest900 s" in page.text["lengths"]


def test_audio_that_has_gone_leaves_the_lengths(tmp_path):
    corpus = open_corpus(build(tmp_path, {"a.wav": 1}))
    (tmp_path / "a.wav").unlink()
    assert "can't be built" in Page(report_html(corpus, config())).text["batch"]


def test_a_strategy_that_does_not_fit_leaves_the_rest(tmp_path):
    settings = config(batching={"batch_size": 8, "drop_last": True})
    page = Page(report_html(lengths_only(tmp_path, long_tailed(10)), settings))
    table = page.text["comparison"].partition("What these mean")[0]
    assert "sorted" in table and "buckets" not in table


def test_users_text_stays_text(tmp_path):
    rows = [
        {"audio_filepath": "a.wav", "split": HOSTILE},
        {"audio_filepath": f"{HOSTILE}.wav", "split": "</pre><script>"},
    ]
    corpus = open_corpus(build(tmp_path, {"a.wav": 1, "manifest.jsonl": rows}))
    settings = config(labels={"kind": "class", "vocabulary": ["</pre><script>{{ 7 * 7 }}"]})
    page = Page(report_html(corpus, settings))
    assert not page.all("script")
    assert [image["src"][:15] for image in page.all("img")] == ["data:image/png;"] * 2
    assert "<img src=x onerror=alert(1)>" in page.text["problems"]
    assert CollateConfig.from_json(page.text["pre"]) == settings


def test_parts_are_named_once():
    words = describe_batching(config(batching={"parts": 2}), Units("s", "audio"))
    assert words == "random, in 2 parts, 32 clips"


def test_a_manifest_may_name_its_columns_anything(tmp_path):
    names = ["row", "unit", "detail", "key", "group", "other", "count", "len", "pace", "trains"]
    rows = [
        {"path": f"{n % 3}.wav", "text": "hi", "split": split} | dict.fromkeys(names, n)
        for n, split in enumerate(["train", "train", "train", "test"])
    ]
    corpus = open_corpus(
        build(tmp_path, {"m.jsonl": rows, **{f"{n}.wav": 1 + n for n in range(3)}}), verify=True
    )
    assert corpus.clips["row"].to_list() == [0, 1, 2, 3]
    assert "split_leak" in {finding.kind for finding in findings_of(corpus)}
    assert "<table" in report_html(corpus, CollateConfig())


def test_a_long_split_name_is_given_whole(tmp_path):
    name = "x" * 58
    rows = [{"duration": 1, "split": name}] * 12 + [{"duration": 1, "split": name + "_other"}]
    corpus = open_corpus(build(tmp_path, {"m.jsonl": rows}))
    assert corpus_facts(corpus)["Splits"] == f"{name} 12, {name}_other 1"
    with pytest.raises(CorpusError, match=f"{name}_other, or all"):
        corpus.select("absent")
