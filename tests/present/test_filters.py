"""The one filter, and groups side by side."""

import json

import numpy as np
import polars as pl
import pytest

from inspector import CollateConfig, open_corpus
from inspector.plan import plan_epoch
from inspector.present.filters import (
    DETAIL,
    TEXT_LENGTH,
    Between,
    Filter,
    Flagged,
    Holding,
    OneOf,
    Picked,
    Treated,
    find,
)
from inspector.present.groups import Groups, class_balance, group_columns, transcripts
from inspector.present.lengths import LengthSummary
from inspector.present.units import Units

TEXTS = ["It’s an OLD café", "it's a cafe\u0301", "Straße", "ΟΔΟΣ .* (", "ｆｕｌｌ it´s", None]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Sixty clips of 1 to 60 s. The first six have `TEXTS`, and the last ten are for testing."""
    path = tmp_path_factory.mktemp("filters") / "manifest.jsonl"
    rows = [
        {
            "audio_filepath": f"/elsewhere/subfolder/{n}.wav",
            "duration": n + 1,
            "text": TEXTS[n] if n < len(TEXTS) else f"line {n}",
            "label": "xxy"[n % 3],
            "speaker": f"s{n % 4}" if n else None,
            "split": "train" if n < 50 else "test",
            "fold": n % 12,
            "score": n / 10,
        }
        for n in range(60)
    ]
    path.write_text("\n".join(map(json.dumps, rows)), "utf-8")
    return open_corpus(path)


def seconds(corpus, *conditions, config=None, order=(), **search):
    found = find(corpus, config or CollateConfig(), Filter(conditions=conditions, **search), *order)
    return corpus.seconds[found.rows].tolist()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("old", [1]),
        ("IT'S CAFÉ", [1, 2]),
        ("cafe\u0301 it’s", [1, 2]),
        ("itʼs", [1, 2, 5]),
        ("STRASSE", [3]),
        ("οδος", [4]),
        (".* (", [4]),
        ("full", [5]),
    ],
)
def test_search_ignores_case_form_and_apostrophes(corpus, words, expected):
    assert seconds(corpus, words=words, transcripts_only=True) == expected


def test_search_otherwise_covers_names_and_speakers(corpus):
    assert len(seconds(corpus, words="old")) == 60
    assert seconds(corpus, words="S3 59.WAV") == [60]


def test_conditions_combine_and_survive_saving(corpus):
    wanted = Filter()
    for condition in (
        Between(column="seconds", low=1, high=2),
        OneOf(column="speaker", values=("s1", None)),
        OneOf(column="fold", values=("0", "1")),
        Between(column="score", high=3),
        Between(column="seconds", high=20),
    ):
        wanted = wanted.requiring(condition)
    saved = Filter.model_validate_json(wanted.model_dump_json())
    assert seconds(corpus, *saved.conditions) == [1, 2, 14]
    assert seconds(corpus, Holding(character="é"), Between(column=TEXT_LENGTH, high=11)) == [2]
    assert seconds(corpus, OneOf(column="gone", values=("a",))) == []


def test_every_column_sorts_both_ways_with_missing_values_last(corpus):
    for name in ("id", "seconds", "speaker", "fold", "score"):
        for descending in (False, True):
            rows = find(corpus, CollateConfig(), Filter(), name, descending).rows
            values = corpus.clips[name].gather(rows).to_list()
            known = sorted(corpus.clips[name].drop_nulls(), reverse=descending)
            assert values == known + [None] * (60 - len(known))


def test_a_list_keeps_its_order_and_details_under_other_conditions(corpus):
    picked = Picked.of(corpus, np.array([9, 55, 3, 6]), "picked", ["a", "b", "c", "d"])
    conditions = (Between(column="seconds", low=5), picked, Between(column="seconds", high=59))
    found = find(
        corpus.select("train"), CollateConfig(), Filter(conditions=conditions), DETAIL, True
    )
    assert (found.rows.tolist(), found.details.to_list()) == ([6, 9], ["d", "a"])


def test_a_finding_reaches_across_splits(corpus):
    wanted = Filter().requiring(Flagged(kind="shared_speakers", title="Shared"))
    assert seconds(wanted.scope(corpus.select("train")), *wanted.conditions) == list(range(51, 61))


def test_what_the_config_does_agrees_with_the_plan(corpus):
    limits = {"length.min_seconds": 3, "length.max_seconds": 55}
    config = CollateConfig().updated(limits | {"exclude": [corpus.clips["id"][9]]})
    figures = plan_epoch(corpus, config).figures
    found = {
        how: seconds(corpus, Treated(how=how), config=config)
        for how in ("cropped", "dropped", "cut", "whole", "excluded")
    }
    assert (len(found["cropped"]), len(found["dropped"])) == (figures.cropped, figures.dropped)
    assert sorted(found["cut"] + found["whole"]) == list(range(1, 61))
    assert found["excluded"] == [10]


def test_a_batchs_list_says_when_its_config_is_gone(corpus):
    config, units = CollateConfig(), Units.of(corpus)
    wanted = Filter(conditions=(Picked.of(corpus, np.arange(2), "of batch 1", config=config),))
    assert wanted.phrases(units, config) == {"list": "of batch 1"}
    assert "earlier settings" in wanted.phrases(units, config.updated({"batching.seed": 1}))["list"]


def test_each_group_leads_to_exactly_its_clips(corpus):
    assert group_columns(corpus) == ["split", "label", "speaker", "fold", "score"]
    for by in group_columns(corpus):
        groups = Groups(corpus, by)
        assert groups.table["clips"].sum() == 60
        assert groups.table.height <= 12
        for group in groups.table.iter_rows(named=True):
            own = seconds(corpus, groups.condition(group["code"]))
            assert (len(own), sum(own), np.median(own)) == (
                group["clips"],
                group["total"],
                group["median"],
            )


def test_histograms_share_one_axis(corpus):
    groups = Groups(corpus, "split")
    test, train = groups.histograms(groups.table["code"].to_numpy())
    assert np.flatnonzero(train).max() <= np.flatnonzero(test).min()


def test_decoding_adds_loudness_and_silence(sample_data):
    table = Groups(open_corpus(sample_data / "messy", verify=True), "split").table
    assert table["loudness"].is_between(-30, 0).all()
    assert table["silence"].is_between(0, 1).all()


def test_class_balance_counts_each_split(corpus):
    assert class_balance(corpus, corpus.splits).rows() == [("x", 40, 34, 6), ("y", 20, 16, 4)]


def test_the_alphabet_counts_composed_characters(corpus):
    found = transcripts(corpus)
    assert found.alphabet["é"] == 2
    assert "\u0301" not in found.alphabet
    assert "ß" in found.rare and "l" not in found.rare
    assert found.points["clips"].sum() == corpus.clips.select(pl.col("text").count()).item()


@pytest.mark.parametrize(
    "labels", [["-3", "-1", "0.25", "0.5", "2", "10"], ["2", "10", "other", "s2", "s10"]]
)
def test_numbers_in_labels_sort_by_their_size(corpus, labels):
    corpus = corpus.with_columns(label=(labels[::-1] * 60)[:60])
    rows = find(corpus, CollateConfig(), Filter(), "label").rows
    assert corpus.clips["label"].gather(rows).unique(maintain_order=True).to_list() == labels
    assert Groups(corpus, "label").table["name"].to_list() == labels
    assert class_balance(corpus, ())["label"].to_list() == labels
    assert (
        list(dict.fromkeys(bar.group for bar in LengthSummary(corpus).bars(False, "label")))
        == labels
    )


def test_a_finding_is_about_the_clips_that_are_kept(corpus):
    shared = Flagged(kind="shared_speakers", title="Shared")
    trained = corpus.clips.filter(split="train", speaker="s1")["id"].to_list()
    found = seconds(corpus, shared, config=CollateConfig(exclude=trained))
    assert found == [n + 1 for n in range(50, 60) if n % 4 != 1]
    assert seconds(corpus, shared, config=CollateConfig(exclude=list(corpus.clips["id"]))) == []


def test_a_range_of_lengths_keeps_its_steps_at_any_rate():
    steps = Between(column="seconds", high=100)
    assert steps.at_rate(None, 3).high == 100 / 3
    assert steps.at_rate(None, 3).at_rate(3, 7).at_rate(7, None) == steps
