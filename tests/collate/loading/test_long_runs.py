"""Clips that can't be read, passes of equal length, and checkpoints."""

import itertools
import json

import pytest
from support.making import class_folders, config, ids_of, long_tailed, ramps
from support.peers import require

from inspector import BatchSampler, CollateError, CorpusError, make_dataloader, open_corpus
from inspector.collate import CollateWarning

ITEMS = ramps(long_tailed(60) / 10)
BUDGET = config(batching={"batch_seconds": 3})


@pytest.fixture
def damaged(tmp_path):
    """Twelve clips, of which the three shortest went bad after the scan."""
    corpus = open_corpus(class_folders(tmp_path, 12))
    bad = corpus.clips.sort("seconds").head(3)["id"].to_list()
    (tmp_path / bad[0]).unlink()
    for id_ in bad[1:]:
        (tmp_path / id_).write_bytes(b"no audio" * 99)
    return corpus, set(bad)


def test_the_default_error_names_the_option(damaged):
    with pytest.raises(CorpusError, match=r'clip\d+\.wav.*on_error="skip"'):
        list(make_dataloader(damaged[0], config()))
    with pytest.raises(CollateError, match='"raise" or "skip"'):
        make_dataloader(damaged[0], config(), on_error="ignore")


@pytest.mark.parametrize("workers", [0, 1])
def test_skipping_gives_every_other_clip_once_and_says_which(damaged, workers):
    corpus, bad = damaged
    settings = config(batching={"strategy": "sorted", "batch_size": 2})
    loader = make_dataloader(corpus, settings, on_error="skip", num_workers=workers)
    with pytest.warns(CollateWarning, match="is skipped") as caught:
        seen = sorted(itertools.chain(*ids_of(loader)))
    assert seen == sorted(set(corpus.clips["id"]) - bad)
    assert loader.skipped.keys() == bad
    assert all(any(id_ in str(each.message) for each in caught) for id_ in bad)


@pytest.mark.filterwarnings("ignore:Clip .* skipped")
@pytest.mark.parametrize("batching", [{"batch_size": 1}, {"batch_size": 2, "parts": 2}])
def test_skipping_keeps_the_ranks_in_step(damaged, batching):
    corpus, bad = damaged
    options = {"world_size": 2, "on_error": "skip"}
    ranks = [
        list(make_dataloader(corpus, config(batching=batching), rank=r, **options)) for r in (0, 1)
    ]
    assert len(ranks[0]) == len(ranks[1]) == 6
    assert set(itertools.chain(*ids_of(ranks[0] + ranks[1]))) == set(corpus.clips["id"]) - bad
    assert len({frozenset(batch) for batch in ranks[0] + ranks[1]}) == 1


class Failing:
    """Item 3 never loads, item 4 is None, and item 5 loads only once."""

    def __init__(self):
        self.reads = 0

    def __len__(self):
        return 8

    def __getitem__(self, index):
        self.reads += index == 5
        if index == 3 or (index == 5 and self.reads > 1):
            raise RuntimeError("bad frame")
        return None if index == 4 else ITEMS[index]


def test_a_datasets_own_errors_are_raised_or_skipped():
    with pytest.raises(RuntimeError, match=r'bad frame.*on_error="skip"'):
        make_dataloader(Failing(), config())
    with pytest.warns(CollateWarning):
        loader = make_dataloader(Failing(), config(), on_error="skip")
        assert sorted(*ids_of(loader)) == ["c0", "c1", "c2", "c6", "c7"]
    assert sorted(loader.skipped) == ["3", "4", "5"]
    with pytest.warns(CollateWarning, match="Clip 1 .*None"):
        stream = make_dataloader(iter([ITEMS[0], None]), config(), on_error="skip")
        assert ids_of(stream) == [["c0"]]


def test_an_item_whose_length_changes_is_named_and_keeps_the_budget():
    items = ramps([1])
    loader = make_dataloader(items, config(batching={"batch_seconds": 1}))
    items[0] = ramps([2])[0]
    with pytest.warns(CollateWarning, match="had 1,000 samples.*now has 2,000"):
        assert [batch["inputs"].shape for batch in loader] == [(1, 1000)]


def test_equal_steps_lays_the_epochs_end_to_end():
    plain, equal = (make_dataloader(ITEMS, BUDGET, equal_steps=e) for e in (False, True))
    epochs, passes = [ids_of(plain) for _ in range(9)], [ids_of(equal) for _ in range(7)]
    assert len(set(map(len, epochs))) > 1
    assert set(map(len, passes)) == {len(epochs[0])} == {len(equal)}
    flat = list(itertools.chain(*passes))
    assert flat == list(itertools.chain(*epochs))[: len(flat)]
    equal.batch_sampler.resume(5, 2)
    assert ids_of(equal) == passes[5][2:]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("stop", [3, -2, -1])
def test_a_state_counts_what_reached_the_loop(workers, stop):
    wanted = make_dataloader(ITEMS, BUDGET)
    epochs = [ids_of(wanted) for _ in range(3)]
    loader = make_dataloader(ITEMS, BUDGET, num_workers=workers)
    list(loader)
    taken = stop % len(epochs[1]) + 1
    for step, _ in enumerate(loader, 1):
        if step == taken:
            break
    resumed = make_dataloader(ITEMS, BUDGET)
    resumed.batch_sampler.load_state_dict(json.loads(json.dumps(loader.batch_sampler.state_dict())))
    assert ids_of(resumed) + ids_of(resumed) == epochs[1][taken:] + epochs[2]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("taken", [3, None])
def test_torchdatas_stateful_loader_resumes(workers, taken):
    stateful = require("torchdata.stateful_dataloader").StatefulDataLoader
    seconds = long_tailed(60) / 10

    def loader():
        sampler = BatchSampler(seconds, BUDGET)
        return stateful(range(60), batch_sampler=sampler, collate_fn=list, num_workers=workers)

    whole = BatchSampler(seconds, BUDGET)
    epochs = [list(whole) for _ in range(4)]
    first, second = loader(), loader()
    assert list(first) == epochs[0]
    assert list(itertools.islice(first, taken)) == epochs[1][:taken]
    second.load_state_dict(first.state_dict())
    rest = [epochs[1][taken:], epochs[2]] if taken else epochs[2:]
    assert [list(second), list(second)] == rest
