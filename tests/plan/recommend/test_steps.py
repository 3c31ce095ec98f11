"""What the steps of a recommended config hold."""

import hypothesis
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.making import config, lengths_only, long_tailed

from inspector import make_dataloader, open_corpus, plan_epoch, recommend

SORTED = {"strategy": "sorted", "batch_size": 20}


def telling(count=800, seed=0):
    """Lengths, and the classes from 0 to 7 that they go with. The long classes are rare."""
    rng = np.random.default_rng(seed)
    classes = rng.choice(8, count, p=[0.2, 0.2, 0.2, 0.15, 0.12, 0.08, 0.04, 0.01])
    return np.round(0.5 * 1.5**classes * rng.lognormal(0, 0.15, count), 3), classes


def named(classes):
    return [f"c{each}" for each in classes]


def items(seconds, labels):
    pairs = zip(seconds, labels, strict=True)
    return [{"audio": np.zeros(int(s * 100)), "sample_rate": 100, "label": y} for s, y in pairs]


def test_class_skew_is_how_often_a_mate_shares_the_class_beyond_chance(tmp_path):
    seconds, classes = telling(200)
    corpus = lengths_only(tmp_path, seconds, label=named(classes))
    plan = plan_epoch(corpus, config(batching=SORTED))

    def shared(rows):
        return [classes[a] == classes[b] for a in rows for b in rows if a != b]

    mates, chance = np.mean([shared(batch) for batch in plan.epoch]), np.mean(shared(range(200)))
    assert plan.figures.skew == pytest.approx((mates - chance) / (1 - chance))
    assert (plan.figures.skew_of, plan.figures.lopsided) == ("class", True)


def test_skew_is_of_classes_or_scores_or_else_speakers(tmp_path):
    seconds, halves = np.repeat([1.0, 2.0], 40), np.repeat([0, 1], 40)
    both = lengths_only(tmp_path, seconds, label=["a", "b"] * 40, speaker=named(halves))
    tags = lengths_only(tmp_path / "tags", seconds, label=["a,b"] * 40 + ["b,c"] * 40)
    for source, labels, of, skew in [
        (both, {}, "class", 0),
        (both, {"kind": "none"}, "speaker", 1),
        (tags, {"kind": "multi_hot", "vocabulary": ["a", "b", "c"]}, "class", 1),
        (items(seconds, halves.tolist()), {}, "class", 1),
        (items(seconds, (1e6 + halves / 2).tolist()), {}, "score", 1),
        (items(seconds, [0.1] * 80), {}, "score", 0),
        (seconds, {}, None, 0),
    ]:
        figures = plan_epoch(source, config(batching=SORTED, labels=labels)).figures
        assert (figures.skew_of, figures.skew) == (of, pytest.approx(skew, abs=0.1))


@pytest.mark.parametrize("count", [12, 40, 150, 2000])
def test_chance_is_not_lopsided(tmp_path, count):
    for seed in range(5):
        labels = named(np.random.default_rng(seed).integers(2, size=count))
        corpus = lengths_only(tmp_path, long_tailed(count), label=labels)
        assert not plan_epoch(corpus, config(batching=SORTED)).figures.lopsided


@pytest.mark.parametrize("column", ["label", "speaker"])
def test_where_length_tells_the_label_batches_stay_random_and_are_cropped(tmp_path, column):
    seconds, classes = telling()
    corpus = lengths_only(tmp_path, seconds, **{column: named(classes)})
    found = recommend(corpus, None if column == "label" else config(labels={"kind": "none"}))
    length, figures = found.config.length, found.figures
    assert (found.choice, length.too_long, length.evaluation) == ("random", "random_crop", "whole")
    assert figures.padded_seconds == pytest.approx(0.35 * found.baseline.padded_seconds, rel=0.15)
    assert figures.lost == 0 < figures.deferred and not figures.lopsided
    assert "deferred" in found.headline and [offer.name for offer in found.offers]
    assert "brief event" in " ".join(found.reasons)
    assert ("try-lengths" in " ".join(found.reasons)) == (column == "label")
    assert recommend(corpus, found.config).config == found.config


def test_a_datasets_scores_are_looked_at_too():
    seconds = long_tailed(300) / 4
    found = recommend(items(seconds, np.log(seconds).tolist()))
    assert (found.choice, found.config.length.too_long) == ("random", "random_crop")


@pytest.mark.parametrize(("shortest", "whole"), [(0.1, 0.5), (2, 0.95)])
def test_a_crop_stops_at_the_median_or_at_a_tail_if_that_saves_little(tmp_path, shortest, whole):
    seconds = np.r_[np.linspace(shortest, 2.2, 202), np.linspace(2.2, 6.2 - shortest, 198)]
    found = recommend(lengths_only(tmp_path, seconds, label=named(seconds > 2.2)))
    assert found.figures.cropped / 400 == pytest.approx(1 - whole, abs=0.02)


@pytest.mark.parametrize("length", [{"max_seconds": 5}, {"too_long": "drop"}])
def test_the_users_own_limit_is_kept_and_batches_still_stay_random(tmp_path, length):
    seconds, classes = telling()
    found = recommend(lengths_only(tmp_path, seconds, label=named(classes)), config(length=length))
    assert found.choice == "random" and length.items() <= dict(found.config.length).items()
    assert any("would pad less instead" in reason for reason in found.reasons)


def test_transcribed_speakers_are_grouped_and_not_cropped_but_flagged(tmp_path):
    seconds, classes = telling()
    texts = [f"word {number}" for number in range(len(seconds))]
    found = recommend(lengths_only(tmp_path, seconds, speaker=named(classes), text=texts))
    assert found.config.batching.strategy == "buckets" and not found.figures.cropped
    assert found.figures.lopsided_text in found.reasons


def test_a_limit_on_shapes_does_not_bring_the_grouping_back(tmp_path):
    seconds, classes = telling()
    figures = recommend(lengths_only(tmp_path, seconds, label=named(classes)), max_shapes=4).figures
    assert (figures.shapes, figures.lopsided) == (1, False)


def test_a_limit_on_shapes_leaves_a_clip_out_rather_than_take_one_a_step(tmp_path):
    corpus = lengths_only(tmp_path, long_tailed(7), label=["a"] * 7)
    found = recommend(corpus, max_shapes=2)
    assert found.figures.rows[0] == 2 and recommend(corpus, found.config).config == found.config


@hypothesis.settings(max_examples=40)
@given(
    count=st.one_of(st.integers(2, 900), st.sampled_from([33, 65, 257, 641])),
    kind=st.sampled_from(["telling", "unrelated", "alike"]),
    caps=st.sampled_from([{}, {}, {"batch_size": 16}, {"batch_seconds": 40}]),
)
def test_steps_of_classes_are_even_and_none_is_single(tmp_path_factory, count, kind, caps):
    seconds, classes = telling(count, seed=count)
    seconds = {"telling": seconds, "unrelated": long_tailed(count), "alike": [1.0] * count}[kind]
    corpus = lengths_only(tmp_path_factory.mktemp("even"), seconds, label=named(classes))
    found = recommend(corpus, **caps)
    fewest, _, most = found.figures.rows
    assert fewest >= (2 if "batch_size" in caps else max(most / 2, 2))
    assert most <= caps.get("batch_size", np.inf if caps else 34)
    assert found.figures.peak_seconds <= caps.get("batch_seconds", np.inf)
    assert recommend(corpus, found.config).config == found.config


@pytest.mark.parametrize(
    ("count", "settings"),
    [
        (97, {"augment": {"speeds": [0.9, 1, 1.1]}}),
        (333, {"augment": {"speeds": [0.9, 1, 1.1]}}),
        (333, {"sampling": {"balance": "label"}}),
        (2500, {"length": {"too_long": "windows", "max_seconds": 1}}),
    ],
)
def test_steps_stay_even_where_the_leftovers_change_each_epoch(tmp_path, count, settings):
    labels = named(np.random.default_rng(1).choice(4, count, p=[0.4, 0.2, 0.2, 0.2]))
    corpus = lengths_only(tmp_path, long_tailed(count), label=labels)
    found = recommend(corpus, config(**settings))
    for epoch in range(8):
        figures = plan_epoch(corpus, found.config, epoch=epoch).figures
        assert figures.rows[0] >= 0.6 * figures.rows[2] > 1 and figures.lost < 0.015
    assert recommend(corpus, found.config).config == found.config


def test_few_windows_are_all_kept_and_the_chance_of_a_single_one_is_told(tmp_path):
    corpus = lengths_only(tmp_path, np.linspace(70, 99, 12), label=["a", "b"] * 6)
    found = recommend(corpus)
    assert found.figures.lost == 0 and "may hold a single one" in " ".join(found.reasons)
    assert "batches are even" not in " ".join(found.reasons)


def test_the_budget_holds_the_longest_clip_though_the_first_epoch_speeds_it_up():
    seconds = [1.0, 2.0] * 20 + [40.0]
    found = recommend(seconds, config(augment={"speeds": [1.5]}, length={"max_seconds": 50}))
    assert found.config.batching.batch_seconds >= 40


def test_without_labels_no_random_step_is_single_either():
    found = recommend([1.0] * 65)
    assert found.figures.rows[0] > 1 and any("single" in reason for reason in found.reasons)


def test_padding_is_not_made_worse_or_the_reason_is_given():
    rare_long = np.r_[np.ones(30_000), np.linspace(1.02, 1.1, 12)]
    spread = np.random.default_rng(0).uniform(0.97, 1, 3000)
    for seconds, shapes in [(rare_long, None), (spread, None), (rare_long, 1)]:
        found = recommend(seconds, max_shapes=shapes)
        rise = round(found.figures.padding, 3) - round(found.baseline.padding, 3)
        assert shapes or rise <= 0.021
        assert any("Padding rises" in reason for reason in found.reasons) == (rise > 0)
    assert rise > 0.05


def test_what_a_random_crop_leaves_out_is_deferred_and_not_lost():
    data = items([1, 3, 4, 0.1], [0] * 4)
    length = {"min_seconds": 0.5, "max_seconds": 2, "too_long": "random_crop"}
    figures = plan_epoch(data, config(length=length)).figures
    assert (figures.lost, figures.deferred) == pytest.approx((0.1 / 8.1, 3 / 8.1))
    seen = sum(
        int(batch["lengths"].sum()) for batch in make_dataloader(data, config(length=length))
    )
    assert seen / 810 == pytest.approx(1 - figures.lost - figures.deferred)
    scored = plan_epoch(data, config(length=length), train=False).figures
    assert (scored.lost, scored.deferred) == pytest.approx((3.1 / 8.1, 0))


def test_spoken_digits_are_still_grouped(shared):
    found = recommend(open_corpus(shared / "corpora/fsdd"))
    assert found.figures.padding < 0.13 and found.figures.rows[0] >= 24
    assert not found.figures.lopsided
