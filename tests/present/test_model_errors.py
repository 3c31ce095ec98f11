"""A model's errors, against jiwer's own figures."""

import random

import jiwer
import numpy as np
import polars as pl
import pytest

from inspector import CollateConfig, open_corpus
from inspector.present.filters import Between, Filter, OneOf, find
from inspector.present.groups import Groups
from inspector.present.model_errors import (
    CER,
    VERDICT,
    WER,
    WRONG,
    clip_errors,
    comparison_of,
    describe_errors,
    differences,
    errors_by_length,
    pooled,
)

PLAIN = jiwer.Compose(
    [jiwer.ToLowerCase(), jiwer.RemovePunctuation(), jiwer.RemoveMultipleSpaces(), jiwer.Strip()]
)


@pytest.fixture
def corpus_of(tmp_path):
    """Clips of 1, 2, 3 ... s, with these columns."""

    def made(**columns):
        count = len(next(iter(columns.values())))
        own = {"audio_filepath": [f"/elsewhere/{n}.wav" for n in range(count)]}
        table = pl.DataFrame(own | {"duration": range(1, count + 1)} | columns)
        table.write_ndjson(tmp_path / "manifest.jsonl")
        return open_corpus(tmp_path / "manifest.jsonl")

    return made


def listed(corpus, *conditions, order=()):
    return find(corpus, CollateConfig(), Filter(conditions=conditions), *order).rows.tolist()


def test_rates_are_jiwers_for_each_clip_group_and_split(corpus_of):
    draw, words = random.Random(0), ["It's", "its", "a", "Café,", "well-known", "-", "DOG.", "dog"]
    truth = [" ".join(["the", *draw.choices(words, k=draw.randrange(9))]) for _ in range(90)]
    said = [" ".join(draw.choices(words, k=draw.randrange(9))) for _ in truth]
    corpus = corpus_of(text=truth, pred_text=said, split=["train", "dev", "test"] * 30)
    truth, said, errors = PLAIN(truth), PLAIN(said), clip_errors(corpus)
    groups = Groups(corpus, "split", errors).table.filter(name="test")
    for rate, oracle in ((WER, jiwer.wer), (CER, jiwer.cer)):
        assert (errors[rate] / 100).to_list() == pytest.approx(list(map(oracle, truth, said)))
        expected = pytest.approx(oracle(truth[2::3], said[2::3]))
        assert groups[rate].item() == expected
        assert clip_errors(corpus.select("test")).select(pooled(rate)).item() == expected


def test_what_is_missing_is_counted_apart_and_what_is_empty_is_scored(corpus_of):
    corpus = corpus_of(
        text=["a b", "a b", None, "Cafe\u0301!", "…", "a b c d e"],
        pred_text=[None, "", "a", "café", "x y", "a b c d"],
    )
    assert clip_errors(corpus)[WER].to_list() == [None, 100, None, 0, 200, 20]
    assert describe_errors(comparison_of(corpus), clip_errors(corpus)) == (
        "WER 62.5% and CER 50.0% over 4 clips. "
        "Not scored: 1 with no prediction and 1 with no transcript."
    )
    assert listed(corpus, order=(WER, True)) == [4, 1, 5, 3, 0, 2]
    assert listed(corpus, Between(column=WER, low=20, high=100)) == [1, 5]
    assert listed(corpus, OneOf(column=VERDICT, values=(None,))) == [0, 2]


def test_classes_are_right_or_wrong(corpus_of):
    corpus = corpus_of(
        label=["Dog", "dog,rain", "1", "-1", "cat", None],
        prediction=["dog", "rain; dog", "1.0", "1", None, "cat"],
        text=["words"] * 6,
    )
    errors = clip_errors(corpus)
    assert errors[VERDICT].to_list() == ["right", "right", "right", "wrong", None, None]
    assert errors.select(pooled(WRONG)).item() == 0.25
    assert listed(corpus, Between(column=WER, low=0)) == []


def test_what_predictions_are_compared_with(corpus_of):
    labels, scores = ["yes", "no"] * 30, np.arange(60) / 7
    assert comparison_of(corpus_of(label=labels, text=labels, pred_text=["a"] * 60)).truth == "text"
    assert comparison_of(corpus_of(label=[0, 1] * 30, prediction=[1] * 60)).truth == "label"
    assert comparison_of(corpus_of(label=labels, prediction=[0, 1] * 30)) is None
    assert comparison_of(corpus_of(label=scores, prediction=scores)) is None
    assert listed(corpus_of(text=labels), OneOf(column=VERDICT, values=(None,))) == []


@pytest.mark.parametrize(
    ("truth", "said", "marked"),
    [
        ("Well, it's — a  dog.", "WELL ITS THE DOG too", (["a"], ["THE", "too"])),
        ("one two", "", (["one", "two"], [])),
        ("…", "x", ([], ["x"])),
        ("", "", ([], [])),
        ("今天天气很好。", "今天天汽很好", (["气"], ["汽"])),
    ],
)
def test_differences_are_marked_in_the_texts_as_written(truth, said, marked):
    lines = differences(truth, said)
    assert ["".join(piece for piece, _ in line) for line in lines] == [truth, said]
    assert tuple([piece for piece, differs in line if differs] for line in lines) == marked


@pytest.mark.parametrize("limit", [None, 0.5, 1, 40, 97.5, 100, 500])
def test_no_range_of_lengths_spans_the_maximum(corpus_of, limit):
    corpus = corpus_of(text=["a b"] * 100, pred_text=["a b"] * 40 + ["a"] * 60)
    scored = clip_errors(corpus).with_columns(seconds=corpus.seconds)
    ranges = errors_by_length(scored, WER, limit)[1]
    assert ranges["range"].is_unique().all() and 10 <= ranges.height <= 13
    assert ranges.filter("beyond")["clips"].sum() == (corpus.seconds > (limit or 100)).sum()
    assert (ranges["rate"] * ranges["clips"]).sum() == pytest.approx(30)
