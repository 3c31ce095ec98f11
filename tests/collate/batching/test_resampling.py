"""Balancing and mixing: each group gets its share, its clips take turns, and the plan is exact."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.making import class_folders, ids_of, lengths_only, long_tailed, noise, ramps
from support.peers import require
from torch.utils.data import ConcatDataset, Subset

from inspector import (
    BatchSampler,
    CollateConfig,
    CollateError,
    CorpusError,
    fit_normalization,
    make_dataloader,
    make_tf_dataset,
    measure_lengths,
    mix,
    open_corpus,
    plan_epoch,
    plot_batch,
    recommend,
)
from inspector.collate.batching.schedule import Schedule

BALANCED = CollateConfig().updated({"sampling.balance": "label", "batching.batch_size": 8})


def classes(sizes, **fields):
    labels = np.repeat(np.arange(len(sizes)), sizes).tolist()
    seconds = np.random.default_rng(0).uniform(0.1, 0.9, len(labels))
    return [
        item | {"label": label} | {name: each[n % len(each)] for name, each in fields.items()}
        for n, (item, label) in enumerate(zip(ramps(seconds), labels, strict=True))
    ]


def flat_ids(batches):
    return [id_ for batch in batches for id_ in batch["ids"]]


def turns(schedule, epoch):
    return np.bincount(schedule.epoch(epoch).clips, minlength=len(schedule.clips))


@given(
    sizes=st.lists(st.integers(1, 40), min_size=1, max_size=7),
    strength=st.sampled_from([0, 0.3, 1]),
    first=st.sampled_from([0, 4090]),
)
def test_groups_get_their_shares_and_their_clips_take_turns(sizes, strength, first):
    schedule = Schedule(classes(sizes), BALANCED.updated({"sampling.strength": strength}))
    labels, claims = np.repeat(np.arange(len(sizes)), sizes), np.power(sizes, 1.0 - strength)
    shares, so_far = claims / claims.sum() * sum(sizes), 0
    for epoch in range(first, first + 12):
        counts = turns(schedule, epoch)
        so_far = so_far + counts
        assert counts.sum() == sum(sizes)
        assert (np.abs(np.bincount(labels, counts) - shares) < 1).all()
        spreads = [np.ptp(so_far[labels == label]) for label in range(len(sizes))]
        assert max(spreads) <= (2 if first else 1)  # a later start is in the middle of a round
    assert np.abs(np.bincount(labels, so_far) - 12 * shares).max() < 3


def test_the_draw_follows_the_seed_and_the_epoch_alone():
    data = classes([50, 4])
    one, again = Schedule(data, BALANCED), Schedule(data, BALANCED)
    other = Schedule(data, BALANCED.updated({"batching.seed": 1}))
    drawn = [turns(one, epoch).tolist() for epoch in (0, 1, 10**9)]
    assert [turns(again, epoch).tolist() for epoch in (10**9, 1, 0)] == drawn[::-1]
    assert drawn[0] != turns(other, 0).tolist() and drawn[0] != drawn[1]


def test_weights_are_relative_chances_within_a_class():
    data = classes([30, 6], weight=[0, np.float32(0.5), 2])
    for changes in ({"sampling.balance": None}, {}):
        schedule = Schedule(data, BALANCED.updated({"sampling.weights": "weight", **changes}))
        mean = sum(turns(schedule, epoch) for epoch in range(100)) / 100
        rates = np.tile([0, 0.6, 2.4], 12) * (1 if changes else np.repeat([0.6, 3], [30, 6]))
        np.testing.assert_allclose(mean, rates, atol=0.03)


def test_clips_with_no_value_keep_their_share():
    data = classes([12, 2, 6])
    for item in data[14:]:
        item["accent"] = float("nan")
    for item in data[:14]:
        item["accent"] = f"s{item['label']}"
    counts = turns(Schedule(data, BALANCED.updated({"sampling.balance": "accent"})), 0)
    assert [counts[:12].sum(), counts[12:14].sum(), *counts[14:]] == [7, 7, *[1] * 6]


@pytest.mark.parametrize("strategy", ["random", "sorted", "buckets", "pools"])
@pytest.mark.parametrize(
    "changes",
    [{}, {"batching.batch_size": None, "batching.batch_seconds": 70}, {"batching.parts": 2}],
)
def test_copies_are_spread_and_grouping_still_saves_padding(tmp_path, strategy, changes):
    labels = np.repeat(list("abcd"), [1500, 400, 70, 30])
    corpus = lengths_only(tmp_path, long_tailed(2000), label=labels)
    config = BALANCED.updated({"batching.batch_size": 16, "batching.num_buckets": 3}).updated(
        changes
    )
    plan = plan_epoch(corpus, config.updated({"batching.strategy": strategy}))
    steps = np.repeat(plan.epoch.step_of, plan.epoch.sizes)
    assert len(set(zip(steps, plan.epoch.clips, strict=True))) > 0.97 * 2000
    assert (plan.figures.clips, plan.figures.lost, plan.figures.dropped) == (2000, 0, 0)
    assert strategy == "random" or plan.padding < 0.7 * plan_epoch(corpus, config).padding


@pytest.mark.filterwarnings("ignore")
@given(
    strategy=st.sampled_from(["random", "sorted", "buckets", "pools"]),
    changes=st.sampled_from(
        [
            {},
            {"batching.parts": 2},
            {"padding.to": "packed", "batching.batch_seconds": 3},
            {"batching.batch_seconds": 2, "augment.speeds": [0.9, 1.1]},
            {"batching.drop_last": True, "batching.num_buckets": 2},
            {"length": {"max_seconds": 0.3, "too_long": "windows"}},
            {"length": {"max_seconds": 0.3, "too_long": "random_crop"}},
        ]
    ),
    world_size=st.integers(1, 3),
    epoch=st.integers(0, 3),
)
def test_the_loader_gives_the_plan_on_every_rank_and_resumes(strategy, changes, world_size, epoch):
    data = classes([40, 9, 2])
    config = BALANCED.updated({"batching.strategy": strategy, "batching.pool_size": 20} | changes)
    plan = plan_epoch(data, config, epoch=epoch, world_size=world_size)
    for rank in range(world_size):
        loader, resumed = (
            make_dataloader(data, config, rank=rank, world_size=world_size) for _ in "ab"
        )
        loader.batch_sampler.set_epoch(epoch)
        running = iter(loader)
        batches = list(islice(running, 1))
        resumed.load_state_dict(loader.state_dict())
        batches += running
        planned = [[f"c{n}" for n in each] for each in list(plan.epoch)[rank::world_size]]
        assert ids_of(batches) == planned and ids_of(resumed) == planned[1:]
        assert [b["mask"].shape[1] for b in batches] == plan.epoch.padded[rank::world_size].tolist()
        assert all(
            b["mask"].numel() <= 1000 * (config.batching.batch_seconds or 9) for b in batches
        )


def test_buckets_with_too_few_batches_for_the_copies_are_joined(tmp_path):
    corpus = lengths_only(tmp_path, long_tailed(500), label=np.repeat(list("abc"), [380, 100, 20]))
    config = BALANCED.updated({"batching.batch_size": 16, "batching.strategy": "buckets"})
    assert sum(len(set(batch)) for batch in plan_epoch(corpus, config).epoch) > 0.97 * 500


@pytest.mark.parametrize(
    "encode", [lambda k: [k], lambda k: torch.eye(2)[k], lambda k: np.eye(2, dtype=int)[k]]
)
def test_labels_that_are_arrays_are_balanced_and_cropped_as_classes(encode):
    data = [item | {"label": encode(item["label"])} for item in classes([36, 4])]
    counts = turns(Schedule(data, BALANCED.updated({"length.max_seconds": 0.3})), 0)
    assert (counts[:36].sum(), counts[36:].tolist()) == (20, [5] * 4)


def test_datasets_that_number_their_classes_differently_are_refused():
    datasets, rows = require("datasets"), [{"audio": [0.1] * 9, "sample_rate": 80, "label": 1}]
    pets, birds = (
        datasets.Dataset.from_list(rows).cast_column("label", datasets.ClassLabel(names=names))
        for names in (["cat", "dog"], ["dog", "bird"])
    )
    with pytest.raises(CollateError, match="member 'a' and the member 'b' stand for different"):
        plan_epoch(mix({"a": pets, "b": birds}), CollateConfig())
    assert plan_epoch(mix({"a": pets, "b": pets}), CollateConfig()).figures.clips == 2


def test_each_copy_has_its_own_crop_speed_and_noise():
    def draw(clip):
        return clip | {"drawn": np.random.random()}

    data = [item | {"audio": ramps([2])[0]["audio"]} for item in classes([39, 1])]
    length = {"max_seconds": 0.5, "too_long": "random_crop"}
    config = BALANCED.updated({"length": length, "augment.speeds": [0.8, 1, 1.25]})
    rows = [
        (
            round(float(batch["inputs"][row, 100]), 4),
            float(batch["speeds"][row]),
            batch["drawn"][row],
        )
        for batch in make_dataloader(data, config, transform=draw)
        for row, id_ in enumerate(batch["ids"])
        if id_ == "c39"
    ]
    starts, speeds, noises = map(set, zip(*rows, strict=True))
    assert (len(rows), len(speeds), len(noises)) == (20, 3, 20) and len(starts) > 17


def test_evaluation_a_sampler_and_a_stream():
    data = classes([12, 2])
    assert sorted(flat_ids(make_dataloader(data, BALANCED, train=False))) == sorted(
        item["id"] for item in data
    )
    sampler = BatchSampler(measure_lengths(data, BALANCED), BALANCED)
    assert list(sampler) == list(plan_epoch(data, BALANCED).epoch)
    with pytest.raises(CollateError, match=r"sampling section.*stream"):
        make_dataloader(iter(data), BALANCED)
    assert len(list(make_dataloader(iter(data), BALANCED, train=False))) == 2


@pytest.mark.parametrize(
    ("sampling", "words"),
    [
        ({"balance": "accent"}, "no clip has a value.*They have: id, label"),
        ({"weights": "gap"}, "'gap' of clip 'c1' is None"),
        ({"weights": "sign"}, "'sign' of clip 'c0' is -1"),
        ({"weights": "zero"}, "weights are 0 for all"),
    ],
)
def test_a_bad_column_is_named(sampling, words):
    data = classes([4], gap=[1, None], sign=[-1], zero=[0])
    with pytest.raises(CollateError, match=words):
        plan_epoch(data, CollateConfig().updated({"sampling": sampling}))


def test_recommend_points_out_an_imbalance_and_keeps_a_balance():
    found = recommend(classes([60, 5]))
    assert found.config.sampling.balance is None
    assert sum("“0” has 60 clips and “1” has 5" in reason for reason in found.reasons) == 1
    assert not any("sampling.balance" in reason for reason in recommend(classes([30, 9])).reasons)
    assert recommend(classes([60, 5]), BALANCED).config.sampling == BALANCED.sampling


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    large = open_corpus(class_folders(tmp_path_factory.mktemp("a"), 30))
    small = open_corpus(class_folders(tmp_path_factory.mktemp("b"), 6, rates=(16000,)))
    own = [{"audio": noise(900 + n), "sample_rate": 4000, "label": "go"} for n in range(4)]
    return {"a": large, "b": small, "own": own}


def test_a_mix_is_a_source_everywhere(members):
    mixed = mix(members, weights={"a": 2, "b": 1, "own": 1})
    found = recommend(mixed)
    config = fit_normalization(mixed, found.config)
    assert config.labels.vocabulary == ("go", "no", "stop", "yes")
    batches = list(make_dataloader(mixed, config, num_workers=1))
    ids = flat_ids(batches)
    assert Counter(id_.split(":")[0] for id_ in ids) == {"a": 20, "b": 10, "own": 10}
    assert {"b:no/clip000.wav", "own:3"} <= set(ids)
    real, padded = (sum(int(f(b["mask"])) for b in batches) for f in (torch.sum, torch.numel))
    assert 1 - real / padded == pytest.approx(found.figures.padding)
    for once in (
        make_dataloader(mixed, config, train=False),
        make_dataloader(mix(members), config),
    ):
        assert len(set(flat_ids(once))) == 40
    assert plot_batch(mixed, config).axes
    require("tensorflow")
    elements = make_tf_dataset(mixed, config).as_numpy_iterator()
    for ours, theirs in zip(batches, elements, strict=True):
        np.testing.assert_array_equal(ours["inputs"], theirs["inputs"])


def test_a_mix_keeps_its_members_exclusions_and_splits(members, sample_data):
    config = CollateConfig().updated({"audio.sample_rate": 8000, "batching.batch_size": 99})
    exclude = ["a:no/clip000.wav", "stop/clip001.wav"]
    pair = mix({name: members[name] for name in "ab"})
    (batch,) = make_dataloader(Subset(pair, range(36)), config.updated({"exclude": exclude}))
    assert len(batch["ids"]) == 33 and "b:no/clip000.wav" in batch["ids"]
    (stray,) = plan_epoch(pair, config.updated({"exclude": [*exclude, "b:gone.wav"]})).notices
    assert "1 of the config's 3 exclusions, such as 'b:gone.wav'" in stray.text
    speech = open_corpus(sample_data / "speech")
    with pytest.raises(CorpusError, match="Choose one"):
        make_dataloader(mix({"a": members["a"], "speech": speech}), config)
    halves = {
        name: speech.select("test").subset(rows) for name, rows in {"x": [0], "y": [1]}.items()
    }
    assert recommend(mix(halves)).config.labels == recommend(speech).config.labels


def test_members_that_cannot_share_a_batch_are_named(members, sample_data):
    audio, config = members["a"], CollateConfig().updated({"audio.sample_rate": 8000})
    series, numbered = open_corpus(sample_data / "series", split="all"), classes([2])
    spoken = [item | {"text": "a", "label": None} for item in numbered]
    letters = config.updated({"labels": {"kind": "characters", "vocabulary": ["a"]}})
    silent = [{"audio": noise(90), "sample_rate": 1000}]
    for source, settings, words in [
        (mix({"a": audio, "s": series}), config, "audio of the member 'a'.*series.* member 's'"),
        (ConcatDataset([audio, series]), config, "can't share a batch"),
        (mix({"a": audio, "n": numbered}), config, "member 'n' gives .* member 'a' gives none"),
        (mix({"t": spoken, "q": silent}), letters, "member 't' gives .* member 'q' gives none"),
        (ConcatDataset([Subset(audio, [])]), config, "is empty"),
        (mix({"a": audio, "x": [{"colour": "red"}]}), config, "In the member 'x': Item 0"),
        (mix({"m": mix({"a": audio}, {"a": 1}), "a": audio}), config, "can't be part of another"),
        (mix({"m": mix({"a": audio}, {"a": 1})}), config, "can't be part of another"),
        (
            mix({"a": audio, "q": silent}, {"a": 1, "q": 1}),
            config.updated({"length.min_seconds": 0.1}),
            "every clip of the member 'q'",
        ),
    ]:
        with pytest.raises(CollateError, match=words):
            plan_epoch(source, settings)


@pytest.mark.parametrize(
    ("given_members", "weights"),
    [([[1]], None), ({"a:b": [1]}, None), ({"a": iter([1])}, None)]
    + [({"a": [1]}, each) for each in ({"b": 1}, {"a": 0}, {"a": -1}, {"a": "1"}, [1])],
)
def test_a_mistaken_mix_is_refused(given_members, weights):
    with pytest.raises(CollateError):
        mix(given_members, weights)
