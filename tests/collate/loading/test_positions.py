"""A saved position resumes under the order that it was saved in, and under no other."""

from itertools import islice

import numpy as np
import pytest
from support.forms import Stream
from support.making import config, ids_of, ramps
from support.peers import require

from inspector import CollateError, make_dataloader
from inspector.collate.batching.schedule import Schedule

ITEMS = ramps(np.random.default_rng(0).uniform(0.1, 1, 60))
SETTINGS = config(
    features={"kind": "log_mel", "n_mels": 4, "n_fft": 32, "hop_length": 10},
    length={"max_seconds": 0.9},
    padding={"multiple_of": 8, "mode": "silence"},
    batching={"strategy": "pools", "pool_size": 20, "batch_seconds": 3},
    labels={"kind": "none"},
)


def stopped(loader, batches=5, epochs=0):
    """The state after some batches, and the rest of that pass."""
    loader.batch_sampler.set_epoch(epochs)
    running = iter(loader)
    list(islice(running, batches))
    return loader.state_dict(), ids_of(running)


@pytest.mark.parametrize("form", [list, Stream])
@pytest.mark.parametrize(
    ("items", "changes", "options"),
    [
        (ITEMS, {"features.hop_length": 20}, {}),
        (ITEMS, {"padding.multiple_of": 32}, {}),
        (ITEMS, {"batching.seed": 1}, {}),
        (ITEMS, {"exclude": ["c0"]}, {}),
        ([item | {"id": f"new {item['id']}"} for item in ITEMS], {}, {}),
        (ITEMS[::-1], {}, {}),
        (ITEMS, {}, {"rank": 0, "world_size": 2}),
        (ITEMS, {}, {"train": False}),
    ],
)
def test_another_order_is_refused_with_a_remedy_that_works(form, items, changes, options):
    state, _ = stopped(make_dataloader(form(ITEMS), SETTINGS), epochs=3)
    other, fresh = (
        make_dataloader(form(items), SETTINGS.updated(changes), **options) for _ in "ab"
    )
    with pytest.raises(CollateError, match=r"another order.*set_epoch\(3\)"):
        other.load_state_dict(state)
        next(iter(other))
    for loader in (other, fresh):
        loader.batch_sampler.set_epoch(3)
    assert ids_of(other) == ids_of(fresh)


@pytest.mark.parametrize("form", [list, Stream])
def test_what_leaves_the_order_alone_resumes(form):
    state, rest = stopped(make_dataloader(form(ITEMS), SETTINGS))
    other = make_dataloader(form(ITEMS), SETTINGS.updated({"features.n_mels": 3}))
    other.load_state_dict(state)
    assert other.state_dict() == state
    assert ids_of(other) == rest


def test_the_start_of_an_epoch_resumes_under_any_order():
    loader = make_dataloader(ITEMS, SETTINGS)
    list(loader)
    other = make_dataloader(ITEMS, SETTINGS.updated({"batching.seed": 1}))
    other.load_state_dict(loader.state_dict())
    assert (other.batch_sampler.epoch, sum(map(len, ids_of(other)))) == (1, 60)
    with pytest.raises(CollateError, match="state_dict"):
        other.load_state_dict({})


def test_equal_steps_resume_without_planning_the_earlier_epochs(monkeypatch):
    state, rest = stopped(make_dataloader(ITEMS, SETTINGS, equal_steps=True), epochs=40)
    planned, plan = [], Schedule.epoch
    monkeypatch.setattr(Schedule, "epoch", lambda *given: planned.append(given[1]) or plan(*given))
    resumed = make_dataloader(ITEMS, SETTINGS, equal_steps=True)
    resumed.load_state_dict(state)
    assert ids_of(resumed) == rest
    assert len(planned) <= 3
    with pytest.raises(CollateError, match="another order"):
        make_dataloader(ITEMS, SETTINGS).load_state_dict(state)


def test_a_sharded_stream_refuses_another_number_of_readers():
    rows = [{"id": f"c{n}", "audio": [0.1] * 40, "sample_rate": 8000} for n in range(96)]
    stream = require("datasets").Dataset.from_list(rows).to_iterable_dataset(num_shards=2)
    settings = config(batching={"batch_size": 8, "pool_size": 32})
    state, rest = stopped(make_dataloader(stream, settings, num_workers=2))
    with pytest.raises(CollateError, match="num_workers=2"):
        make_dataloader(stream, settings).load_state_dict(state)
    resumed = make_dataloader(stream, settings, num_workers=2)
    resumed.load_state_dict(state)
    assert ids_of(resumed) == rest


# Saved by the release that wrote configs of format 1, with the batch that came next. Never
# regenerate them.
@pytest.mark.parametrize(
    ("form", "options", "state", "following"),
    [
        (list, {}, {"epoch": 2, "consumed": 3, "setup": 1672652557}, ["c54", "c44", "c34", "c17"]),
        (
            list,
            {"equal_steps": True},
            {"epoch": 2, "consumed": 3, "setup": 1980679318},
            ["c12", "c52"],
        ),
        (
            list,
            {"rank": 1, "world_size": 2},
            {"epoch": 2, "consumed": 3, "setup": 1094394058},
            ["c40", "c42", "c6", "c29"],
        ),
        (
            list,
            {"train": False},
            {"epoch": 2, "consumed": 3, "setup": 1672652557},
            ["c43", "c39", "c42"],
        ),
        (
            Stream,
            {},
            {"epoch": 2, "consumed": 3, "setup": 1031607639},
            ["c11", "c3", "c13", "c2", "c15", "c1", "c18"],
        ),
    ],
)
def test_states_of_format_1_resume(form, options, state, following):
    loader = make_dataloader(form(ITEMS), SETTINGS, **options)
    loader.load_state_dict(state)
    assert next(iter(loader))["ids"] == following
    other = make_dataloader(form(ITEMS), SETTINGS.updated({"batching.seed": 1}), **options)
    with pytest.raises(CollateError, match="another order"):
        other.load_state_dict(state)
