import numpy as np
import pytest
from support.making import config, lengths_only

from inspector.collate.features import extractor_for
from inspector.plan import (
    plan_epoch,
    who_pays,
)


def test_who_pays_and_the_warnings(tmp_path):
    speakers = ["slow"] * 10 + ["quick"] * 30
    corpus = lengths_only(tmp_path, [4] * 10 + [2] * 30, speaker=speakers, text=["hi"] * 40)
    plan = plan_epoch(corpus, config(length={"max_seconds": 3}))
    rows = who_pays(plan, "speaker").select("group", "cropped", "lost", "unfair").rows()
    assert rows == [("slow", 10, 0.25, True), ("quick", 0, 0, False)]
    notices = plan.notices
    assert [notice.kind for notice in notices] == ["false_transcripts", "unfair_loss"]
    transcripts, unfair = (notice.text for notice in notices)
    assert "10 of 40 clips are cut" in transcripts
    assert "“slow” has 40.0% of the corpus but bears 100% of the loss" in unfair
    assert unfair.endswith("A higher maximum length spreads the cost.")
    (unfair,) = plan_epoch(corpus, config(length={"min_seconds": 3})).notices
    assert "“quick”" in unfair.text and "Lower the minimum length" in unfair.text
    assert plan_epoch(corpus, config()).notices == []


def test_a_remedy_settles_its_notice(tmp_path):
    corpus = lengths_only(tmp_path, [1, 2, 4], text=["hi"] * 3)
    settings = config(
        audio={"sample_rate": 16000}, length={"max_seconds": 3}, features={"kind": "log_mel"}
    )
    notices = plan_epoch(corpus, settings).notices
    assert [notice.kind for notice in notices] == ["false_transcripts", "loud_padding"]
    for notice in notices:
        settings = settings.updated(notice.changes)
    assert plan_epoch(corpus, settings).notices == []


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"features.hop_length": 2, "features.n_mels": 128}, "features.hop_length"),
        ({"padding.multiple_of": 10**7}, "padding.multiple_of"),
        ({"padding.to": "max_length", "length.max_seconds": 10**5}, "length.max_seconds"),
    ],
)
def test_batches_of_tens_of_gigabytes_are_flagged_by_key(tmp_path, changes, key):
    corpus = lengths_only(tmp_path, [200] * 40)
    settings = config(audio={"sample_rate": 16000}, features={"kind": "log_mel"}).updated(changes)
    notices = plan_epoch(corpus, settings).notices
    (huge,) = (notice for notice in notices if notice.kind == "huge_batches")
    assert key in huge.text


@pytest.mark.parametrize(
    ("features", "advice"),
    [
        ({"kind": "kaldi_fbank", "n_mels": 80}, None),
        ({"kind": "kaldi_fbank", "n_mels": 200}, "Lower features.n_mels."),
        ({"kind": "log_mel", "n_mels": 200, "n_fft": 400}, "or raise features.n_fft."),
    ],
)
def test_empty_bands_are_those_of_the_features_own_filters(tmp_path, features, advice):
    corpus, settings = (
        lengths_only(tmp_path, [1]),
        config(features=features, audio={"sample_rate": 16000}),
    )
    found = [n.text for n in plan_epoch(corpus, settings).notices]
    noise = np.random.default_rng(0).normal(size=16000).astype("f4")
    frames = extractor_for(settings.features, 16000).extract(noise, 16000)
    empty = int((frames.std(axis=0) < 1e-3).sum())
    if advice is None:
        assert (found, empty) == ([], 0)
    else:
        (text,) = found
        assert text.startswith(f"{empty} of 200 mel bands") and text.endswith(advice)
