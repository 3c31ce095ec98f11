"""Recommend trains on what the corpus is about."""

import numpy as np
import pytest
from support.making import lengths_only, long_tailed

from inspector import CollateConfig, plan_epoch, recommend

MOODS = ["sad", "glad", "calm"]
SENTENCES = [f"sentence number {n}" for n in range(60)]


def corpus_of(folder, **columns):
    cells = {name: [each[n % len(each)] for n in range(60)] for name, each in columns.items()}
    return lengths_only(folder, long_tailed(60), **cells)


@pytest.mark.parametrize(
    ("columns", "kind", "other"),
    [
        ({"text": ["_"], "label": MOODS}, "class", None),
        ({"text": ["<unk>", "-", "N/A"], "label": MOODS}, "class", None),
        ({"text": ["_"]}, "auto", None),
        ({"text": SENTENCES[:4], "label": MOODS}, "class", "characters"),
        ({"text": SENTENCES[:4], "label": ["1.5", "2.5", "4"]}, "score", "characters"),
        ({"text": SENTENCES[:3], "label": MOODS}, "characters", "class"),
        ({"text": SENTENCES, "label": MOODS}, "characters", "class"),
        ({"text": SENTENCES[:2], "label": ["speech"]}, "characters", None),
        ({"label": [f"{n / 7 - 3:.2f}" for n in range(60)]}, "score", None),
        ({"label": [str(18 + n) for n in range(45)]}, "score", None),
        ({"label": [str(n) for n in range(12)]}, "class", "score"),
        ({"label": ["1.5", "N/A", "2.25", "-"]}, "score", "class"),
        ({"label": [f"{n},25" for n in range(20)]}, "score", None),
        ({"label": [f"{1 + n / 10:g}".replace(".", ",") for n in range(41)]}, "score", None),
        ({"label": ["1", "1,5", "2", "4,5", "5"]}, "score", "class"),
        ({"label": ["1", "2", "3", "1,2", "1,3", "2,3"]}, "multi_hot", "score"),
        ({"text": ["Sad", "Glad", "Calm"], "label": MOODS}, "class", "characters"),
        ({"label": ["0.0", "1.0"]}, "class", None),
    ],
)
def test_the_target_and_how_to_choose_the_other(tmp_path, columns, kind, other):
    corpus = corpus_of(tmp_path, **columns)
    found = recommend(corpus)
    assert found.config.labels.kind == kind
    named = [reason for reason in found.reasons if "instead, set labels.kind" in reason]
    assert [f'to "{other}"' in reason for reason in named] == [True] * bool(other)
    if other:
        labels = recommend(corpus, CollateConfig().updated({"labels.kind": other})).config.labels
        assert (labels.kind, bool(labels.vocabulary)) == (other, other != "score")


def test_the_wav2vec2_preset_drops_what_ctc_cannot_spell(tmp_path):
    corpus = lengths_only(
        tmp_path, [1, 0.3], text=["hello", "far too much to say"], label=["a", "b"]
    )
    classes = CollateConfig().updated({"labels.kind": "class"})
    for base, clips in ((None, 1), (CollateConfig(), 1), (classes, 2)):
        assert recommend(corpus, base, preset="wav2vec2").figures.clips == clips
    assert recommend([1, 0.3], preset="wav2vec2").figures.clips == 2


def test_the_budget_holds_every_transcribed_test_clip(tmp_path):
    seconds, splits = [*long_tailed(400), 900], ["train"] * 400 + ["test"]
    corpus = lengths_only(tmp_path, seconds, split=splits, text=["hi"] * 401)
    config = recommend(corpus.select("train")).config
    figures = plan_epoch(corpus.select("test"), config, train=False).figures
    assert (figures.clips, figures.lost) == (1, 0)
    assert plan_epoch(corpus.select("train"), config).figures.rows[2] <= 32


@pytest.mark.parametrize("count", [100, 200, 1000])
@pytest.mark.parametrize(
    "changes",
    [
        {"augment.speeds": [0.9, 1, 1.1]},
        {"length": {"max_seconds": 3, "too_long": "windows"}},
        {"length.max_seconds": 7, "padding.to": "max_length", "augment.speeds": [0.9, 1.1]},
    ],
)
def test_a_limit_on_shapes_keeps_sensible_batches(count, changes):
    lengths = np.random.default_rng(0).uniform(2, 7, count)
    base = CollateConfig().updated({"audio.sample_rate": 16000, **changes})
    figures = recommend(lengths, base, max_shapes=8).figures
    assert figures.shapes <= 8 and figures.rows[1] >= 8 and figures.lost < 0.1
