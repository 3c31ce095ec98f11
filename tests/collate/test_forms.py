"""The same clips get the same plan, batches and notices, in whatever form they are given."""

import warnings

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.forms import Stream, Wrapper
from support.making import noise, write_wav
from torch.utils.data import ConcatDataset, DataLoader, Subset

from inspector import (
    BatchSampler,
    CollateConfig,
    CollateError,
    Collator,
    CorpusError,
    make_dataloader,
    measure_lengths,
    open_corpus,
    plan_epoch,
    recommend,
)
from inspector.collate.cuts import Cut

COUNT = 18
LETTERS = {"kind": "characters", "vocabulary": ["?", " ", "a", "b"], "unknown": "?"}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("forms"), ["file_name,text,label,speaker,split"]
    for n, size in enumerate(np.random.default_rng(0).integers(400, 5000, COUNT)):
        write_wav(folder / f"{n:02}.wav", np.pad(noise(size, seed=n), (1500 * (n % 2), 0)))
        text = "" if n == 5 else "ab" * (1 + n % 4 * 3) + " c" * (n % 3)
        speaker = "slow" if size > 3000 else "quick"
        rows.append(f"{n:02}.wav,{text},k{n % 3},{speaker},{'test' if n % 6 == 0 else 'train'}")
    (folder / "metadata.csv").write_text("\n".join(rows))
    return open_corpus(folder, split="all")


def items_of(corpus):
    return [item | {"text": item["text"] or ""} for item in corpus]


def forms(corpus):
    items, first, rest = items_of(corpus), range(7), range(7, COUNT)
    backwards = range(COUNT - 1, -1, -1)
    return {
        "items": items,
        "a wrapper": Wrapper(corpus, lambda item: item | {"text": item["text"] or ""}),
        "subsets": Subset(Subset(corpus, backwards), backwards),
        "corpora joined": ConcatDataset([corpus.subset(first), Subset(corpus, rest)]),
        "items joined": ConcatDataset([items[:7], Subset(items, rest)]),
        "both joined": Subset(ConcatDataset([items[7:], corpus]), [*range(11, 18), *range(11)]),
    }


def heard(work):
    """What `work` gives, or its error, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = work()
        except CollateError as error:
            return str(error), []
    return result, [str(each.message) for each in caught]


def planned(source, config, train):
    plan = plan_epoch(source, config, train=train)
    return list(plan.epoch), plan.figures, [notice.text for notice in plan.notices]


def loaded(source, config, train):
    return [
        {key: value.tolist() if torch.is_tensor(value) else value for key, value in batch.items()}
        for batch in make_dataloader(source, config, train=train)
    ]


CONFIGS = st.fixed_dictionaries(
    {},
    optional={
        "audio": st.sampled_from([{"sample_rate": 4000}, {"trim_db": 30, "trim_keep_seconds": 0}]),
        "augment.speeds": st.just([0.8, 1.25]),
        "length.min_seconds": st.just(0.15),
        "length.max_seconds": st.sampled_from([0.3, 0.5]),
        "length.too_long": st.sampled_from(["keep_end", "random_crop", "drop", "windows"]),
        "length.evaluation": st.sampled_from(["same", "whole"]),
        "features": st.just({"kind": "log_mel", "n_mels": 4, "hop_length": 200}),
        "padding.to": st.just("bucket"),
        "padding.mode": st.just("constant"),
        "batching.strategy": st.sampled_from(["sorted", "buckets", "pools"]),
        "batching.batch_size": st.sampled_from([3, 5]),
        "batching.batch_seconds": st.sampled_from([0.6, 2]),
        "batching.parts": st.just(2),
        "labels": st.sampled_from(
            [
                LETTERS,
                LETTERS | {"unknown": None},
                {"kind": "class", "vocabulary": ["k0", "k1", "k2"]},
                {"kind": "none"},
            ]
        ),
        "ctc": st.just({"drop": True, "subsampling": 200}),
        "exclude": st.sampled_from([["03.wav", "09.wav"], ["gone.wav"]]),
    },
)


@settings(max_examples=120)
@given(changes=CONFIGS, train=st.booleans())
def test_every_form_has_the_same_plan_batches_and_notices(corpus, changes, train):
    if changes.get("exclude") == ["gone.wav"] and not train:
        del changes["exclude"]  # only a corpus knows that it is in no other split
    config = CollateConfig().updated(changes)
    plan, _ = heard(lambda: planned(corpus, config, train))
    batches, said = heard(lambda: loaded(corpus, config, train))
    for name, form in forms(corpus).items():
        assert heard(lambda form=form: planned(form, config, train))[0] == plan, name
        assert heard(lambda form=form: loaded(form, config, train)) == (batches, said), name
    lengths = measure_lengths(items_of(corpus), config)
    assert heard(lambda: planned(lengths, config, train))[0] == plan
    streamed, told = heard(lambda: loaded(Stream(items_of(corpus)), config, train))
    if isinstance(plan, str):
        assert batches == streamed == plan
        return
    ids = corpus.clips["id"].to_list()
    assert [batch["ids"] for batch in batches] == [[ids[n] for n in each] for each in plan[0]]
    assert said == told == plan[2]
    assert rows_in(streamed) == rows_in(batches)  # each pool has an order of its own
    if not (config.audio.trim_db or config.augment.speeds or config.length.has_windows):
        sampled = heard(lambda: list(BatchSampler(lengths, config, train=train)))
        assert sampled == (plan[0], said)


def rows_in(batches):
    rows = (zip(b["ids"], b["lengths"], b["inputs"], strict=True) for b in batches)
    return sorted((id_, values[:length]) for each in rows for id_, length, values in each)


@pytest.mark.parametrize("too_long", ["keep_start", "keep_center", "keep_end"])
def test_a_collator_cuts_as_the_loader_does(corpus, too_long):
    config = CollateConfig().updated({"length": {"max_seconds": 0.3, "too_long": too_long}})
    items = items_of(corpus)
    with pytest.warns(UserWarning, match="whole transcript"):
        sampler = BatchSampler(measure_lengths(items, config), config)
        (ours,) = make_dataloader(corpus, config)
    with pytest.warns(UserWarning, match="whole transcript.* in one batch"):
        (theirs,) = DataLoader(items, batch_sampler=sampler, collate_fn=Collator(config))
    assert torch.equal(ours["inputs"], theirs["inputs"])


def test_every_form_gets_the_same_recommendation(corpus):
    base = CollateConfig().updated(
        {"audio.sample_rate": 8000, "labels": LETTERS, "ctc": {"drop": True, "subsampling": 200}}
    )
    found = recommend(corpus, base)
    assert 0 < found.figures.dropped < COUNT
    for form in (*forms(corpus).values(), measure_lengths(items_of(corpus), base)):
        assert recommend(form, base) == found


@pytest.mark.parametrize(
    "wrap",
    [
        lambda data: ConcatDataset([data]),
        lambda data: Subset(ConcatDataset([data, data]), range(20)),
        lambda data: ConcatDataset([[data[1]], Subset(data, range(4))]),
        lambda data: Wrapper(data, lambda item: (item["audio"], 8000, item["label"])),
        lambda data: Wrapper(ConcatDataset([data])),
    ],
)
def test_no_wrapper_takes_test_clips_into_training(corpus, wrap):
    unchosen, config = open_corpus(corpus.path), CollateConfig()
    with pytest.raises(CorpusError, match="has the splits train, test"):
        make_dataloader(wrap(unchosen), config)
    with pytest.raises(CorpusError, match="has the splits train, test"):
        BatchSampler(measure_lengths(wrap(unchosen), config), config)
    assert len(make_dataloader(wrap(unchosen.select("train")), config)) == 1


def test_joined_corpora_are_planned_without_being_decoded(corpus, monkeypatch):
    monkeypatch.setattr(type(corpus.reader()), "read", None)
    assert plan_epoch(ConcatDataset([corpus, corpus]), CollateConfig()).figures.clips == 2 * COUNT


def test_a_transform_may_mend_what_the_vocabulary_lacks(corpus):
    config = CollateConfig().updated({"labels": LETTERS | {"unknown": None}})
    for form in (corpus, items_of(corpus)):
        with pytest.raises(CollateError, match="'c' is not in labels"):
            make_dataloader(form, config)
        (batch,) = make_dataloader(form, config, transform=lambda clip: clip | {"text": "ab"})
        assert batch["labels"].tolist() == [[2, 3]] * COUNT


def test_a_cut_is_a_plain_value():
    assert Cut(0, 0, 5) and Cut(0, 0, 5) == Cut(0, 0, 5) != Cut(0, 5, 5)
