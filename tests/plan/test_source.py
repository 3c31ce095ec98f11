import numpy as np
import polars as pl
import pytest
import torch
from support.making import config, long_tailed, noise
from torch.utils.data import DataLoader

from inspector import BatchSampler, CollateError, Collator, measure_lengths
from inspector.collate.clips import clips_of
from inspector.plan import plan_epoch, recommend


class Spoken(torch.utils.data.Dataset):
    def __init__(self):
        self.samples = np.rint(long_tailed(120) * 800).astype(int)
        self.reads = 0

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        self.reads += 1
        return {"audio": noise(self.samples[index]), "sample_rate": 8000, "text": "ab"}


@pytest.mark.parametrize("form", [list, tuple, np.array, torch.tensor, pl.Series])
def test_lengths_come_in_any_flat_form(form):
    assert clips_of(form([1.5, 2.0, 0.25])).seconds.tolist() == [1.5, 2, 0.25]


def test_a_dataset_is_read_once_and_its_recommendation_is_what_a_loader_gives():
    dataset = Spoken()
    found = recommend(dataset)
    assert dataset.reads == len(dataset)
    assert found.config.labels.vocabulary[2:] == ("a", "b")
    sampler = BatchSampler(measure_lengths(dataset, found.config), found.config)
    loader = DataLoader(dataset, batch_sampler=sampler, collate_fn=Collator(found.config))
    masks = [batch["mask"] for batch in loader]
    assert len(masks) == found.figures.steps
    real, padded = sum(int(mask.sum()) for mask in masks), sum(mask.numel() for mask in masks)
    assert 1 - real / padded == pytest.approx(found.figures.padding)


def test_a_dataset_keeps_its_own_token_ids_and_its_rate():
    items = [
        {"audio": noise(800 * n), "sample_rate": 8000, "text": "a", "labels": [7]} for n in (1, 2)
    ]
    settings = recommend(items).config
    assert (settings.labels.kind, settings.audio.sample_rate) == ("auto", None)


def test_a_preset_settles_the_mixed_rates_of_a_dataset():
    items = [(noise(4000), 8000, "yes"), (noise(4000), 16000, "no")]
    found = recommend(items, preset="keywords")
    assert found.figures.peak_shape == (2, 16000)
    assert found.headline in found._repr_html_()


def test_signals_with_no_rate_are_counted_in_steps():
    corpus = clips_of([noise(30), noise(50)])
    assert corpus.in_steps
    assert plan_epoch(corpus, config()).figures.peak_shape[:2] == (2, 50)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("data/speech", "open_corpus"),
        (iter([1.0]), "len"),
        ([], "empty"),
        ([1.0, -2], "Clip 1"),
        ([1.0, None], "Clip 1"),
        ([1.0, "long"], "one length in seconds"),
        ([{"colour": "red"}], "Item 0"),
    ],
)
def test_anything_else_is_refused(source, words):
    with pytest.raises(CollateError, match=words):
        clips_of(source)
