import json
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
import torch
from support.making import class_folders, config, lengths_only, write_wav

from inspector import CollateConfig, CollateError, open_corpus, try_lengths
from inspector.collate.features.base import FramedExtractor
from inspector.corpus.reader import ClipReader
from inspector.plan import LengthTrial, trial
from inspector.plan.trial import clips, grounds_of, network
from inspector.plan.trial.result import TriedLength
from inspector.present.report import report_html

WHOLE = {"evaluation": "whole"}


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr(network, "STEPS", 40)
    monkeypatch.setattr(trial, "SEEDS", 2)


def write_series(folder, count, signal):
    rng = np.random.default_rng(0)
    for number in range(count):
        label = ("high", "low", "plain")[number % 3]
        values = rng.normal(0, 0.3, (rng.integers(40, 64), 2))
        values[-10:] += signal * {"high": 2, "low": -2, "plain": 0}[label]
        (folder / label).mkdir(parents=True, exist_ok=True)
        np.save(folder / label / f"{number}.npy", values.astype("f4"))


@pytest.fixture(scope="module")
def endings(tmp_path_factory):
    """Series whose class shows only in their last ten steps."""
    folder = tmp_path_factory.mktemp("endings")
    write_series(folder / "train", 120, 1)
    write_series(folder / "test", 12, 1)
    return open_corpus(folder, split="all")


def with_columns(corpus, **columns):
    return replace(corpus, clips=corpus.clips.with_columns(**columns))


def accuracies(corpus, limits, **length):
    return try_lengths(corpus, config(length=length), max_seconds=limits).table["accuracy"]


def test_a_crop_that_cuts_off_the_class_costs_accuracy(endings):
    settings = config(length={"too_long": "keep_start", "evaluation": "same"})
    found = try_lengths(endings, settings, max_seconds=[None, 20, 100])
    table = found.table
    assert table["max_seconds"].to_list() == [None, 20, 100]
    assert table["accuracy"][0] > 0.9 and table["accuracy"][1] < 0.6
    assert table["marked"].to_list() == [False, False, True]
    assert table["time"].to_list() == pytest.approx([1, 20 / 62, 1], abs=0.02)
    assert table["losing"][1].len() and not table["losing"][2].len()
    assert "100 steps" in found.verdict and "stand-in" in found.caption
    assert LengthTrial.model_validate(json.loads(json.dumps(found.model_dump()))) == found


def test_clips_are_cut_and_scored_as_the_config_says(endings):
    assert accuracies(endings, [20], too_long="keep_end", evaluation="same")[0] > 0.9
    assert accuracies(endings, [52], too_long="drop", evaluation="whole")[0] > 0.9
    assert accuracies(endings, [52], too_long="drop", evaluation="same")[0] < 0.75
    assert accuracies(endings, [48], too_long="windows")[0] > 0.4


def test_auto_drops_transcribed_clips_as_the_loader_would(endings):
    spoken, settings = with_columns(endings, text=pl.lit("a word")), CollateConfig()
    found = try_lengths(spoken, settings, max_seconds=[52])
    assert "were dropped in training, and scored whole" in found.method
    assert found.table["accuracy"][0] > 0.9
    assert found.marked is None and "Only one length" in found.verdict
    assert grounds_of(spoken, settings.updated({"items.ignore": ["text"]})) != found.grounds


def test_the_test_split_and_excluded_clips_are_never_read(endings, monkeypatch):
    read, real = [], ClipReader.read

    def noting(self, index, *arguments, **keywords):
        read.append(self.info(index).id)
        return real(self, index, *arguments, **keywords)

    monkeypatch.setattr(ClipReader, "read", noting)
    excluded, *others = endings.select("train").clips["id"]
    try_lengths(endings, config(exclude=[excluded]), max_seconds=[10, None])
    assert sorted(read) == sorted(others)
    with pytest.raises(CollateError, match="Choose the training split"):
        try_lengths(endings.select("test"), config())


def test_it_repeats_itself_and_leaves_torch_as_it_was(endings, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads := 2)
    state = torch.get_rng_state()
    with torch.no_grad():
        first = accuracies(endings, [30], too_long="random_crop")
    assert torch.equal(state, torch.get_rng_state()) and torch.get_num_threads() == threads
    torch.rand(1)
    assert first.equals(accuracies(endings, [30], too_long="random_crop"))


@pytest.mark.parametrize(
    ("speaker", "apart"),
    [
        (pl.int_range(pl.len()) % 7, True),
        (pl.int_range(pl.len()) % 2, False),
        (pl.col("label") + (pl.int_range(pl.len()) % 2).cast(str), None),
    ],
    ids=["enough", "too few", "two to a class"],
)
def test_speakers_are_held_out_where_there_are_enough(endings, speaker, apart):
    corpus = with_columns(endings.select("train"), speaker=speaker.cast(str))
    chosen = clips.choose_clips(corpus, corpus.seconds)
    ours, theirs = chosen.training.clips, chosen.held_out.clips
    assert set(ours["id"]).isdisjoint(theirs["id"])
    assert set(ours["label"]) == set(theirs["label"]) == {"high", "low", "plain"}
    assert apart in (None, set(ours["speaker"]).isdisjoint(theirs["speaker"]))


def test_a_large_corpus_is_sampled_with_its_rare_classes(tmp_path):
    labels = ["common"] * 30_000 + ["rare"] * 40 + ["lone"]
    corpus = lengths_only(tmp_path, np.ones(len(labels)), label=labels)
    chosen = clips.choose_clips(corpus, corpus.seconds)
    both = pl.concat([chosen.training.clips, chosen.held_out.clips])["label"]
    assert (len(both), (both == "rare").sum()) == (clips.MOST_CLIPS, 40)
    assert "2 of the 3 classes" in chosen.words
    with pytest.raises(clips.TooFewClips, match="so long"):
        clips.choose_clips(corpus, corpus.seconds * 2e6)


def test_classes_count_equally():
    class Majority(torch.nn.Module):
        def forward(self, batch):
            return torch.tensor([[1.0, 0.0]]).expand(10, 2)

    batch = {"ids": list(map(str, range(10))), "lengths": torch.ones(10)}
    recalls = network.recalls(Majority(), [batch], np.array([0] * 9 + [1]))
    assert TriedLength(max_seconds=None, time=1, recalls=[recalls] * 2).accuracy == 0.5


def test_padding_does_not_change_the_networks_answer():
    rows = [torch.randn(length, 3) for length in (301, 37)]
    model, padded = network.Network(rows, 4), torch.nn.utils.rnn.pad_sequence(rows, True, 9.0)
    together = model({"inputs": padded, "mask": torch.arange(301) < torch.tensor([[301], [37]])})
    alone = model({"inputs": rows[1][None], "mask": torch.ones(1, 37, dtype=torch.bool)})
    assert torch.allclose(together[1], alone[0], atol=1e-5)


def test_the_shortest_length_within_the_spread_of_the_best_is_marked():
    scores = {1: (0.5, 0.5), 2: (0.87, 0.89), 3: (0.88, 0.92), None: (0.8, 0.8)}
    lengths = [
        TriedLength(max_seconds=limit, time=1, recalls=[[score] for score in seeds])
        for limit, seeds in scores.items()
    ]
    found = LengthTrial(lengths=lengths, unit="s", grounds="", classes=["<b>"])
    assert found.marked.max_seconds == 2
    assert found.losing(lengths[0]) == [("<b>", pytest.approx(0.3))]
    assert "<b>" not in found._repr_html_()


def test_it_cannot_tell_from_too_few_clips_or_from_noise(endings, tmp_path):
    few = try_lengths(endings.select("train").subset(range(0, 120, 4)), config())
    assert "can't tell" in few.verdict and "too few clips" in few.verdict
    assert few.table["accuracy"].is_null().all() and few.table["max_seconds"][-1] is None
    write_series(tmp_path, 120, 0)
    noise = try_lengths(open_corpus(tmp_path), config(), max_seconds=[20, None])
    assert "can't tell" in noise.verdict and "learned next to nothing" in noise.verdict
    assert not noise.table["marked"].any()


@pytest.mark.parametrize(("normalize", "is_once"), [("none", True), ("peak", False)])
def test_features_are_computed_once_unless_they_depend_on_the_crop(
    tmp_path, monkeypatch, normalize, is_once
):
    for number in range(90):
        tone = np.sin(np.arange(800 + 10 * number) * (0.3, 1.5)[number % 2])
        write_wav(tmp_path / "ab"[number % 2] / f"{number}.wav", tone)
    calls, real = [], FramedExtractor.extract
    monkeypatch.setattr(FramedExtractor, "extract", lambda *a: calls.append(len(a[1])) or real(*a))
    settings = config(audio={"normalize": normalize}, length=WHOLE)
    assert (
        try_lengths(open_corpus(tmp_path), settings, max_seconds=[0.05]).table["accuracy"][0] == 1
    )
    assert (sum(length > 399 for length in calls) == 90) == is_once


def test_the_grounds_follow_the_training_clips_and_the_cropping_but_not_the_maximum(endings):
    grounds = grounds_of(endings, config())
    same = config(length={"max_seconds": 9}, batching={"strategy": "sorted"})
    assert grounds_of(endings.select("train"), same) == grounds
    for changed in ({"length": {"too_long": "keep_end"}}, {"exclude": ["a"]}):
        assert grounds_of(endings, config(**changed)) != grounds
    assert grounds_of(with_columns(endings, label=pl.col("label").reverse()), config()) != grounds


def test_progress_reaches_its_total_and_can_cancel(endings):
    seen = []
    try_lengths(endings, config(), max_seconds=[9], progress=lambda *each: seen.append(each))
    assert seen[-1] == ("training", 80, 80)
    with pytest.raises(ZeroDivisionError):
        try_lengths(endings, config(), progress=lambda *_: 1 / 0)


@pytest.mark.parametrize("limits", [[], [0], [-1], ["2"], [float("nan")], 3, [1] * 33])
def test_bad_lengths_are_refused(endings, limits):
    with pytest.raises(CollateError, match="max_seconds must list"):
        try_lengths(endings, config(), max_seconds=limits)


def test_a_corpus_without_classes_or_audio_is_refused(endings, tmp_path):
    for corpus, words in [
        (with_columns(endings, label=pl.lit(None, pl.String)), "has no labels"),
        (lengths_only(tmp_path, [1, 2], label=["a", "b"]), "needs the audio"),
        ([1.0, 2.0], "open_corpus"),
    ]:
        with pytest.raises(CollateError, match=words):
            try_lengths(corpus, config())


def test_the_report_has_the_trial_or_says_how_to_get_it(endings, tmp_path):
    found = try_lengths(endings, config(), max_seconds=[20, None])
    page = report_html(endings, config(), found)
    assert 'id="trial"' in page and found.cells()[1][2] in page and "stand-in" in page
    assert "--try-lengths" in report_html(open_corpus(class_folders(tmp_path, 6)), config())


def test_a_clip_that_cannot_be_read_is_named(tmp_path):
    corpus = open_corpus(class_folders(tmp_path, 90))
    (tmp_path / "no" / "clip003.wav").unlink()
    with pytest.warns(match="clip003"), pytest.raises(CollateError, match=r"clip003.*exclude it"):
        try_lengths(corpus, config())
