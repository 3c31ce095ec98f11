import pickle
import warnings
from collections import Counter
from itertools import combinations, islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.making import config, long_tailed
from torch.utils.data import DataLoader

from inspector import BatchSampler, CollateError, Collator, measure_lengths
from inspector.collate import CollateWarning
from inspector.collate.batching.schedule import Schedule
from inspector.plan.figures import repeat_rate

STRATEGIES = ["random", "sorted", "buckets", "pools"]
SECONDS = long_tailed(300)


def sampler_of(strategy="pools", seconds=SECONDS, batching=None, **options):
    caps = batching or {"batch_seconds": 40}
    return BatchSampler(
        seconds, config(batching={"strategy": strategy, "pool_size": 60, **caps}), **options
    )


@settings(max_examples=150)
@given(
    sizes=st.lists(st.integers(1, 400), min_size=1, max_size=40),
    strategy=st.sampled_from(STRATEGIES),
    caps=st.sampled_from(
        [{"batch_size": 3}, {"batch_seconds": 1.3}, {"batch_size": 4, "batch_seconds": 0.9}]
    ),
    to=st.sampled_from(["longest", "max_length", "bucket"]),
    multiple=st.sampled_from([1, 7]),
    kind=st.sampled_from(["waveform", "log_mel"]),
    rate=st.sampled_from([None, 777]),
    world_size=st.integers(1, 4),
)
def test_each_clip_once_within_the_caps_in_equal_steps(
    sizes, strategy, caps, to, multiple, kind, rate, world_size
):
    edges = [0.1, 0.2005] if to == "bucket" else None
    chosen = config(
        items={"sample_rate": 1000},
        audio={"sample_rate": rate},
        length={"max_seconds": 0.3003},
        features={"kind": kind, "n_fft": 32, "hop_length": 10, "n_mels": 4},
        padding={"to": to, "multiple_of": multiple},
        batching={"strategy": strategy, "pool_size": 9, "edges": edges, **caps},
    )
    items = [np.ones(size, np.float32) for size in sizes]
    lengths, collate = measure_lengths(items, chosen), Collator(chosen)
    seen, steps = Counter(), set()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for rank in range(world_size):
            sampler = BatchSampler(lengths, chosen, rank=rank, world_size=world_size)
            promised, batches = len(sampler), list(sampler)
            steps |= {promised, len(batches)}
            for batch in batches:
                rows, padded = collate([items[i] for i in batch])["mask"].shape
                seconds = rows * padded * (1 if kind == "waveform" else 10) / (rate or 1000)
                assert rows <= caps.get("batch_size", rows)
                assert seconds <= caps.get("batch_seconds", seconds)
                seen.update(batch)
    assert len(steps) == 1
    assert sorted(seen) == list(range(len(sizes)))
    repeats = seen.total() - len(sizes)
    assert repeats == max(0, steps.pop() * world_size - len(sizes)) < world_size
    assert any("will repeat" in str(each.message) for each in caught) == bool(repeats)


def test_exact_batches_on_tiny_lengths():
    def batches(strategy, **batching):
        return sorted(map(sorted, sampler_of(strategy, [1, 9, 1, 5, 1, 5], batching)))

    assert batches("sorted", batch_seconds=10) == [[0, 2, 4], [1], [3, 5]]
    assert batches("buckets", batch_size=9, edges=[1, 5]) == [[0, 2, 4], [1], [3, 5]]
    assert batches("buckets", batch_size=9, num_buckets=50) == [[0, 2, 4], [1], [3, 5]]
    assert batches("pools", batch_seconds=30, step_cost=0.3) == [[0, 2, 4], [1, 3, 5]]


def test_a_budget_that_is_met_exactly_is_used():
    assert len(sampler_of("random", [0.1] * 6, {"batch_seconds": 0.3}, sample_rate=16000)) == 2


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("seconds", [[2.0], [2.0] * 40, [0.0, 0.0, 1.0]])
def test_degenerate_lengths(strategy, seconds):
    assert sorted(i for b in sampler_of(strategy, seconds) for i in b) == list(range(len(seconds)))


def test_dropped_clips_keep_the_others_indices():
    chosen = config(length={"min_seconds": 1, "max_seconds": 3, "too_long": "drop"}, exclude=["d"])
    assert list(BatchSampler([0.9, 1, 3, 2, 3.1], chosen, ids="abcde", train=False)) == [[1, 2]]


@pytest.mark.parametrize(
    ("seconds", "settings", "message"),
    [
        ([1, 9], {"batching": {"batch_seconds": 5}}, "Raise batch_seconds to 9"),
        ([1], {"length": {"min_seconds": 2}}, "drops all 1 clips"),
        ([], {}, "empty"),
        ([1, float("nan")], {}, "Clip 1 has the length nan"),
        ([[1, 2]], {}, "one length in seconds per clip"),
        ([1], {"exclude": ["a"]}, "ids="),
        ([1], {"ctc": {"drop": True}}, "label_lengths="),
        ([1], {"features": {"kind": "mfcc"}}, "audio.sample_rate"),
    ],
)
def test_mistakes_raise_before_the_first_batch(seconds, settings, message):
    with pytest.raises(CollateError, match=message):
        BatchSampler(seconds, config(**settings))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_order_is_a_function_of_seed_and_epoch(strategy):
    sampler, other = sampler_of(strategy), pickle.loads(pickle.dumps(sampler_of(strategy)))
    first, second = list(sampler), list(sampler)
    other.set_epoch(1)
    assert first != second == list(other)
    assert first != list(sampler_of(strategy, batching={"batch_seconds": 40, "seed": 1}))
    fixed = sampler_of(strategy, train=False)
    assert list(fixed) == list(fixed)


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
)
def test_a_loop_without_set_epoch_gets_each_epoch_in_turn(options):
    reference = sampler_of()
    loader = DataLoader(range(300), batch_sampler=sampler_of(), collate_fn=list, **options)
    for _ in range(3):
        promised, batches = len(loader), list(loader)
        assert batches == list(reference)
        assert promised == len(batches)


def test_only_a_pass_that_yields_moves_on():
    sampler = sampler_of()
    iter(sampler), iter(sampler)
    under_way = iter(sampler)
    next(under_way)
    assert sampler.epoch == 0
    next(iter(sampler))
    del under_way
    assert sampler.epoch == 2


@pytest.mark.parametrize("consumed", [0, 5, -1])
def test_resuming_with_prefetching_workers(consumed):
    def loader(sampler):
        return DataLoader(range(300), batch_sampler=sampler, collate_fn=list, num_workers=2)

    whole = sampler_of()
    whole.set_epoch(3)
    epoch, following = list(whole), list(whole)
    consumed %= len(epoch) + 1
    interrupted, resumed = sampler_of(), sampler_of()
    interrupted.set_epoch(3)
    before = list(islice(loader(interrupted), consumed))
    resumed.resume(3, consumed)
    resumed.set_epoch(3)
    assert len(resumed) == len(epoch) - consumed
    assert before + list(loader(resumed)) == epoch
    assert list(resumed) == following


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("world_size", [1, 3])
def test_drop_last_gives_full_batches_and_leaves_out_other_clips_each_epoch(strategy, world_size):
    caps = {"batch_size": 7, "drop_last": True, "num_buckets": 3}
    ranks = [
        sampler_of(strategy, batching=caps, rank=r, world_size=world_size)
        for r in range(world_size)
    ]
    epochs = [[batch for rank in ranks for batch in rank] for _ in range(2)]
    assert {len(batch) for batch in epochs[0]} == {7}
    first, second = ({i for batch in epoch for i in batch} for epoch in epochs)
    assert len(first) == 7 * len(epochs[0]) >= 300 - 7 * (world_size + 2)
    assert first != second
    assert sum(map(len, sampler_of(strategy, batching=caps, train=False))) == 300


def test_ranks_get_batches_of_like_size_at_each_step():
    seconds = long_tailed(2000)
    areas = np.array(
        [
            [
                len(b) * seconds[b].max()
                for b in sampler_of("sorted", seconds, {"batch_size": 8}, rank=r, world_size=2)
            ]
            for r in range(2)
        ]
    )
    assert np.median(areas.max(0) / areas.min(0)) < 1.02
    assert 0.3 < (areas[0] > areas[1]).mean() < 0.7


def test_too_few_clips_for_the_ranks_warns():
    with pytest.warns(CollateWarning, match="1 will repeat"):
        assert len(sampler_of("random", [1.0], rank=1, world_size=2)) == 1


def test_larger_pools_pad_less_and_repeat_more_between_any_two_epochs():
    seconds, found = long_tailed(6000), []
    for size in (100, 400, 1600):
        chosen = config(batching={"strategy": "pools", "pool_size": size, "batch_seconds": 130})
        schedule = Schedule(seconds, chosen.updated({"items.sample_rate": 1000}))
        epochs = [schedule.epoch(number) for number in (0, 1, 2, 7, 60)]
        rates = [repeat_rate(a, b) for a, b in combinations(epochs, 2)]
        assert max(rates) < 1.25 * min(rates)
        found.append((np.mean(rates), -np.dot(epochs[0].sizes, epochs[0].padded)))
    assert (np.diff(found, axis=0) > 0).all()


@pytest.mark.parametrize("others", [0, 500])
def test_a_very_common_length_fills_whole_batches_that_keep_changing(others):
    seconds = np.concatenate([np.ones(4500), np.linspace(0.3, 0.99, others)])
    chosen = config(batching={"strategy": "pools", "pool_size": 100, "batch_seconds": 32})
    schedule = Schedule(seconds, chosen.updated({"items.sample_rate": 1000}))
    first, second = schedule.epoch(0), schedule.epoch(9)
    assert sorted(first.clips) == list(range(len(seconds)))
    assert sorted(first.sizes[first.padded == 1000]) == [4500 % 32] + [32] * (4500 // 32)
    assert repeat_rate(first, second) < 0.03
