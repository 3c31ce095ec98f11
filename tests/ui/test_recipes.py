"""The keys of a training recipe, set on the page, give the loader that the page describes."""

import re

import numpy as np
import pytest
from support import app_corpora, peers

from inspector import CollateConfig, make_dataloader, open_corpus, recommend
from inspector.wording import percent

expect = peers.require("playwright.sync_api").expect


def loaded(tab, corpus, folder):
    """The config on the page and its batches, whose steps and padding must be the page's."""
    config = CollateConfig.load(tab.download("Save", folder))
    batches = list(make_dataloader(corpus, config))
    real = sum(int(batch["mask"].sum()) for batch in batches)
    padding = 1 - real / sum(batch["mask"].numel() for batch in batches)
    expect(tab.figure("Padding")).to_have_text(percent(padding))
    expect(tab.figure("Steps")).to_have_text(str(len(batches) // config.batching.parts))
    return config, batches


def test_trimming_windows_and_speeds(tab, tmp_path):
    corpus = open_corpus(app_corpora.with_silence(tmp_path / "quiet"))
    tab.open(corpus.path).go("Tune").press(tab.main.get_by_text("Trim silence at the ends"))
    _, batches = loaded(tab, corpus, tmp_path)
    saved = corpus.seconds.sum() - int(batches[0]["lengths"].sum()) / 16000
    assert 19 < saved < 22
    expect(tab.main).to_contain_text(f"Trimming saves {saved:.3g} s")

    tab.type("Maximum (s)", 1).choose("If longer", "Cut into windows")
    tab.type("Overlap of windows (s)", 0.25).click("Speeds and evaluation")
    config, batches = loaded(tab.type("Speeds in training", "0.9, 1.1"), corpus, tmp_path)
    assert (config.length.overlap_seconds, config.augment.speeds) == (0.25, (0.9, 1.1))
    assert sum(len(batch["ids"]) for batch in batches) >= 2 * len(corpus)
    for page in ("Batches", "Compare", "Export"):
        expect(tab.go(page).main.get_by_role("alert")).to_have_count(0)


def test_evaluation_is_whole_wherever_the_padding_allows(tab, tmp_path):
    def evaluation():
        return CollateConfig.load(tab.download("Save", tmp_path)).length.evaluation

    tab.go("Tune").type("Maximum (s)", 4)
    assert evaluation() == "whole"
    tab.click("Padding").choose("Pad to", "Maximum")
    assert evaluation() == "auto"
    tab.choose("Pad to", "Longest")
    assert evaluation() == "whole"
    tab.click("Length").click("Speeds and evaluation").choose("In evaluation", "Limit as in")
    tab.type("Maximum (s)", 5)
    assert evaluation() == "same"


def test_the_mean_and_variance_are_measured_and_go_with_their_input(tab, tmp_path):
    corpus = open_corpus(app_corpora.digits(tmp_path / "digits"))
    tab.open(corpus.path).go("Tune").click("Input").choose("Features", "Kaldi filter bank")
    tab.click("Measure mean and variance")
    expect(tab.messages).to_contain_text("now has the mean and variance")
    _, batches = loaded(tab, corpus, tmp_path)
    frames = np.concatenate([batch["inputs"][batch["mask"].bool()] for batch in batches])
    assert frames.mean(axis=0) == pytest.approx(0, abs=0.01)
    assert frames.std(axis=0) == pytest.approx(1, abs=0.01)

    expect(tab.type("Mel bands", 20).messages).to_contain_text("Measure them again")
    assert loaded(tab, corpus, tmp_path)[0].features.mean == ()


def test_offers_shapes_and_compares_headline(tab, tmp_path):
    corpus = open_corpus(app_corpora.digits(tmp_path / "digits"))
    found = recommend(corpus)
    tab.open(corpus.path).go("Compare")
    expect(tab.headline).to_contain_text(f"{found.choice}, with {percent(found.figures.padding)}")
    expect(tab.main).to_contain_text("too small for batching to matter")
    tab.press(tab.main.locator(".st-key-adopt_parts button")).go("Tune")
    assert loaded(tab, corpus, tmp_path)[0].batching.parts > 1

    tab.click("Reset").go("Compare").click("Use its choice")
    expect(tab.button("It is in use")).to_be_disabled()
    assert loaded(tab.go("Tune"), corpus, tmp_path)[0] == found.config
    tab.click("if your model allows it").click("Use packed")
    assert {len(batch["inputs"]) for batch in loaded(tab, corpus, tmp_path)[1]} == {1}

    tab.click("Reset").click("Batching").type("Most shapes", 2)
    expect(tab.figure("Shapes")).to_have_text(re.compile("^[12]$"))
    assert len({batch["inputs"].shape for batch in loaded(tab, corpus, tmp_path)[1]}) <= 2


def test_a_length_choice_falsifies_no_transcript(tab, sample_data, tmp_path):
    tab.go("Tune").click("p95")
    corpus = open_corpus(sample_data / "speech", split="train")
    config, batches = loaded(tab, corpus, tmp_path)
    seconds = dict(corpus.clips.select("id", "seconds").rows())
    rows = [row for batch in batches for row in zip(batch["ids"], batch["lengths"], strict=True)]
    assert len(rows) < len(corpus)
    assert all(abs(length / config.audio.sample_rate - seconds[id_]) < 1e-3 for id_, length in rows)


def test_balancing_shows_on_groups_and_can_be_taken_back(tab, tmp_path):
    for number in range(24):
        app_corpora.tone(
            tmp_path / "c" / ("rare" if number < 3 else "usual") / f"{number}.wav",
            0.2 + number / 50,
        )
    corpus = open_corpus(tmp_path / "c")
    tab.open(corpus.path).go("Tune").click("Batching").choose("Balance by", "label")
    _, batches = loaded(tab, corpus, tmp_path)
    assert [name for batch in batches for name in batch["label_names"]].count("rare") == 12
    tab.go("Groups").click("Class balance")
    expect(tab.main).to_contain_text("a clip comes 0.57 to 4 times")
    expect(tab.main.get_by_role("row").filter(has_text="rare").first).to_contain_text("12 (50.0%)")
    for page in ("Batches", "Compare", "Export"):
        expect(tab.go(page).main.get_by_role("alert")).to_have_count(0)
    tab.go("Tune").click("Batching").choose("Balance by", "Nothing")
    assert loaded(tab, corpus, tmp_path)[0].sampling.balance is None
