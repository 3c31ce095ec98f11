import hypothesis
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.making import class_folders, config, lengths_only, long_tailed

from inspector import CollateError, make_dataloader, open_corpus
from inspector.plan import PRESETS, plan_epoch, recommend, starting_config, with_evaluation

RNG = np.random.default_rng(0)
SHAPES = {
    "long tail": long_tailed(4000),
    "just large": long_tailed(2000, seed=1),
    "small": long_tailed(300),
    "outliers": np.append(long_tailed(3000), [300, 900]),
    "two humps": np.append(RNG.normal(1, 0.1, 1500), RNG.normal(12, 1, 1000)),
    "uniform": RNG.uniform(1, 20, 2500),
    "mostly capped": np.minimum(long_tailed(3000) * 3, 7),
    "very skewed": RNG.lognormal(0.5, 1.1, 5000) + 0.1,
}
REAL = [
    "lengths/commonvoice-en.csv",
    "lengths/egyptian-arabic.csv",
    "lengths/fsdd.csv",
    "lengths/librispeech-test-clean.csv",
    "lengths/librispeech-train-clean-100.csv",
    "lengths/urbansound8k.csv",
    "corpora/fsdd",
    "corpora/commonvoice-twi",
]


def assert_sensible(corpus, varied=True, **caps):
    found = recommend(corpus, **caps)
    figures, batching = found.figures, found.config.batching
    assert figures == plan_epoch(corpus, found.config).figures
    assert figures.lost < 0.01
    assert found.config.audio.sample_rate
    assert len(corpus) < 2000 or not varied or figures.repeat_rate <= 0.1
    if found.baseline.padding > 0.2 and figures.steps >= 6:  # fewer leave too little to group
        assert figures.padding <= found.baseline.padding / 2
    assert figures.shapes <= 2 * len(batching.edges or "ab")
    if not batching.batch_size:
        assert figures.padded_seconds >= 0.8 * figures.steps * batching.batch_seconds
    assert recommend(corpus, found.config).config == found.config
    fewest, _, most = figures.rows
    assert any(f"{fewest:,} to {most:,} clips" in reason for reason in found.reasons)
    return found


@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_of_lengths(tmp_path, shape):
    found = assert_sensible(lengths_only(tmp_path, SHAPES[shape]))
    assert found.figures.steps <= 1.4 * found.baseline.steps
    assert found.figures.shapes <= 20


@pytest.mark.parametrize("name", REAL)
def test_real_lengths(shared, name):
    corpus = open_corpus(shared / name)
    assert_sensible(corpus)
    assert_sensible(corpus, batch_seconds=round(16 * corpus.seconds.mean()))


@pytest.mark.parametrize("shape", [name for name in SHAPES if name != "outliers"])  # they don't fit
def test_a_larger_budget_takes_fewer_steps(tmp_path, shape):
    corpus = lengths_only(tmp_path, SHAPES[shape])
    steps = []
    for clips in (40, 80, 160):
        budget = round(clips * corpus.seconds.mean())
        steps.append(assert_sensible(corpus, clips == 40, batch_seconds=budget).figures.steps)
    assert steps[0] > 1.5 * steps[1] > 1.5**2 * steps[2]


@pytest.mark.parametrize("count", [205, 1000, 3000])
def test_no_bucket_ends_in_a_batch_of_a_few_clips(count):
    seconds = long_tailed(count)
    epoch = plan_epoch(seconds, recommend(seconds).config).epoch
    for length in np.unique(epoch.padded):
        sizes = epoch.sizes[epoch.padded == length]
        assert sizes.min() >= sizes.max() / 2


@pytest.mark.parametrize("caps", [{"batch_size": 16}, {"batch_seconds": 90}])
def test_the_cap_asked_for_is_the_only_cap(tmp_path, caps):
    batching = assert_sensible(lengths_only(tmp_path, long_tailed(3000)), **caps).config.batching
    assert (batching.batch_size, batching.batch_seconds) == (
        caps.get("batch_size"),
        caps.get("batch_seconds"),
    )


@pytest.mark.parametrize("kind", ["waveform", "mfcc"])
def test_a_budget_below_the_longest_clip_sets_a_limit_that_fits(tmp_path, kind):
    base = config(features={"kind": kind}, padding={"multiple_of": 8})
    found = recommend(lengths_only(tmp_path, long_tailed(500)), base, batch_seconds=6)
    assert found.figures.peak_seconds <= 6
    assert found.config.features.kind == kind
    assert any("would not fit" in reason for reason in found.reasons)


@pytest.mark.parametrize("seconds", [[1.0] * 3000, [1.0] * 2800 + [0.8] * 200, [2.5]])
def test_alike_lengths_get_the_plain_answer(tmp_path, seconds):
    found = recommend(lengths_only(tmp_path, seconds))
    assert (found.config.batching.strategy, found.config.batching.batch_size) == ("random", 32)
    assert found.config.length.max_seconds is None


def test_transcribed_clips_are_dropped_and_labelled_ones_cropped(tmp_path):
    seconds = [*long_tailed(3000), 40]
    for column, too_long, kind in [
        ("text", "drop", "characters"),
        ("label", "auto", "class"),
    ]:
        found = recommend(lengths_only(tmp_path, seconds, **{column: ["a"] * 3001}))
        assert (found.config.length.too_long, found.config.labels.kind) == (too_long, kind)
        assert found.config.length.max_seconds < 20
        assert found.headline.startswith("padding 6")


def test_mixed_rates_become_the_commonest(tmp_path):
    corpus = open_corpus(class_folders(tmp_path, 9, rates=(8000, 22050, 22050)))
    assert recommend(corpus).config.audio.sample_rate == 22050


@pytest.mark.parametrize(("count", "most"), [(260, 0.55), (900, 0.4), (1900, 0.2)])
def test_a_small_corpus_still_gets_fresh_batches(tmp_path, count, most):
    assert assert_sensible(lengths_only(tmp_path, long_tailed(count))).figures.repeat_rate < most


def test_an_excluded_outlier_sets_no_limit(tmp_path):
    corpus = lengths_only(tmp_path, [*np.linspace(1, 10, 3000), 60])
    assert recommend(corpus).config.length.max_seconds
    base = config(exclude=[corpus.clips["id"][int(corpus.seconds.argmax())]])
    assert recommend(corpus, base).config.length.max_seconds is None


def test_a_later_limit_drops_transcribed_clips_and_crops_others(sample_data):
    for name, drops in (("speech", True), ("series", False)):
        corpus = open_corpus(sample_data / name)
        limit = {"length.max_seconds": float(np.median(corpus.seconds))}
        figures = plan_epoch(corpus, starting_config(corpus).updated(limit)).figures
        assert (figures.dropped > 0, figures.cropped > 0) == (drops, not drops)


@pytest.mark.parametrize(
    "changes",
    [
        {"length.max_seconds": 2, "length.too_long": "random_crop"},
        {"length.min_seconds": 2, "padding.multiple_of": 320, "batching.seed": 7},
        {"batching.batch_size": 8},
        {"batching.batch_seconds": 300, "batching.quadratic_seconds": 10},
        {"batching.parts": 4},
        {"padding.to": "packed", "padding.gap": 3},
        {"batching.batch_size": 16, "batching.drop_last": True},
        {"augment.speeds": [0.9, 1, 1.1]},
        *(preset.changes for preset in PRESETS.values()),
    ],
    ids=lambda changes: " ".join(changes)[:60],
)
def test_what_the_user_or_a_preset_requires_is_kept(changes):
    seconds, base = long_tailed(600), config(audio={"sample_rate": 16000}).updated(changes)
    found = recommend(seconds, base)
    kept = {key: value for key, value in changes.items() if value not in ("longest", None)}
    assert {key: found.config.flat()[key] for key in kept} == kept
    assert recommend(seconds, found.config).config == found.config


def test_a_preset_can_be_named():
    found = recommend(long_tailed(100), preset="whisper", batch_seconds=240)
    assert found.figures.peak_shape == (8, 480_000)
    assert (found.config.length.evaluation, found.offers) == ("auto", ())


def test_keyword_spotting_takes_the_classes_and_not_the_transcripts(tmp_path):
    corpus = lengths_only(tmp_path, [1, 2], text=["go on", "stop it"], label=["go", "stop"])
    assert recommend(corpus, preset="keywords").config.labels.vocabulary == ("go", "stop")


def test_a_kept_maximum_says_what_it_loses():
    base = config(length={"max_seconds": 1, "too_long": "drop"})
    assert any("loses 90.0%" in each for each in recommend([1] * 10 + [9] * 10, base).reasons)


def test_long_recordings_get_windows_unless_they_are_transcribed(tmp_path):
    seconds = [3600, 900, 400, 200, 5]
    found = recommend(lengths_only(tmp_path, seconds))
    assert (found.config.length.too_long, found.config.length.max_seconds) == ("windows", 10)
    assert found.figures.lost == 0 and found.figures.peak_seconds <= 330
    assert recommend(seconds, found.config).config == found.config
    transcribed = recommend(lengths_only(tmp_path, seconds, text=["a"] * 5))
    assert not transcribed.figures.windowed and transcribed.figures.lost == 0


def with_test_split(folder, longest):
    seconds = [*long_tailed(3000), 40, longest, 1]
    return lengths_only(folder, seconds, split=["train"] * 3001 + ["test"] * 2)


@pytest.mark.parametrize("longest", [50, 200])
def test_evaluation_keeps_every_clip_of_the_other_splits(tmp_path, longest):
    corpus = with_test_split(tmp_path, longest)
    settings = recommend(corpus.select("train")).config
    assert settings.length.max_seconds < 20 and settings.length.evaluation == "whole"
    assert plan_epoch(corpus.select("test"), settings, train=False).figures.lost == 0


def test_evaluation_stays_limited_where_a_clip_cannot_fit_and_the_remedy_works(tmp_path):
    corpus = with_test_split(tmp_path, 900)
    found = recommend(corpus.select("train"))
    assert found.config.length.evaluation == "auto"
    assert "batch_seconds of 900" in found.reasons[-1]
    for remedy in ({"batching.batch_seconds": 900}, {"exclude": [corpus.clips["id"][3001]]}):
        settings = with_evaluation(corpus.select("train"), found.config.updated(remedy))
        assert settings.length.evaluation == "whole"
        assert plan_epoch(corpus.select("test"), settings, train=False).figures.cropped == 0


def test_the_offers_keep_the_random_batches_and_drop_the_padding():
    seconds = long_tailed(2000)
    found = recommend(seconds, config(audio={"sample_rate": 16000}, features={"kind": "log_mel"}))
    random = found.config.updated({"batching": {}, "padding.to": "longest"})
    steps = [set(batch) for batch in plan_epoch(seconds, random).epoch]
    assert [offer.name for offer in found.offers] == ["parts", "packed"]
    for offer in found.offers:
        epoch = plan_epoch(seconds, offer.config).epoch
        of_clip = np.repeat(epoch.step_of, epoch.sizes)
        assert [set(epoch.clips[of_clip == step]) for step in range(len(steps))] == steps
        assert offer.figures.padding <= found.baseline.padding / 2
        assert recommend(seconds, offer.config).config == offer.config


def shapes_of(seconds, settings, world_size=1):
    plans = [plan_epoch(seconds, settings, epoch=n, world_size=world_size) for n in range(4)]
    found = {plan.shape(batch) for plan in plans for batch in range(len(plan.epoch))}
    return len(found), max(plan.lost for plan in plans)


@hypothesis.settings(max_examples=25)
@given(
    count=st.integers(1, 700),
    most=st.sampled_from([1, 2, 3, 5, 8, 30]),
    digits=st.integers(0, 3),
    caps=st.sampled_from([{}, {"batch_size": 16}, {"batch_seconds": 60}, {"batch_seconds": 900}]),
    changes=st.sampled_from(
        [
            {},
            {"features.kind": "log_mel", "padding.multiple_of": 8},
            {"augment.speeds": [0.9, 1, 1.1]},
            {"length.max_seconds": 3, "length.too_long": "windows"},
            {"length.max_seconds": 30, "padding.to": "max_length"},
            {"batching.parts": 2},
        ]
    ),
)
def test_no_epoch_has_more_shapes_than_were_asked_for(count, most, digits, caps, changes):
    seconds = np.round(long_tailed(count, seed=count), digits) + 0.5
    base = config(audio={"sample_rate": 8000}).updated(changes)
    settings = recommend(seconds, base, max_shapes=most, **caps).config
    shapes, lost = shapes_of(seconds, settings)
    assert shapes <= most
    assert lost < (0.1 if base.augment.speeds or base.length.has_windows else 0.02)
    assert settings.batching.batch_seconds == caps.get(
        "batch_seconds", settings.batching.batch_seconds
    )
    assert recommend(seconds, settings, max_shapes=most).config == settings
    assert recommend(seconds, settings).config == settings


def test_the_limit_on_shapes_holds_on_several_ranks():
    seconds = long_tailed(8000)
    shapes, lost = shapes_of(seconds, recommend(seconds, max_shapes=4).config, world_size=3)
    assert (shapes, lost < 0.02) == (4, True)


def test_torch_compiles_a_step_once_for_each_shape(sample_data):
    corpus = open_corpus(sample_data / "speech", split="train")
    settings, graphs = recommend(corpus, max_shapes=4).config, []

    def counting(graph, example_inputs):
        graphs.append(graph)
        return graph.forward

    @torch.compile(dynamic=False, backend=counting)
    def step(inputs, mask, labels):
        return (inputs * mask).sum() + labels.sum()

    loader = make_dataloader(corpus, settings)
    for _ in range(2):
        for batch in loader:
            step(batch["inputs"], batch["mask"], batch["labels"])
    assert len(graphs) == 4


@pytest.mark.parametrize("most", [0, -1, 2.5, True])
def test_a_bad_limit_on_shapes_is_refused(most):
    with pytest.raises(CollateError, match="from 1 up"):
        recommend([1, 2], max_shapes=most)


def test_progress_can_cancel():
    def cancel(stage, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        recommend([1, 2], progress=cancel)
