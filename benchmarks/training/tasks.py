"""Each model's data, with the features computed once, and the ways of batching it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn

from inspector import CollateConfig, Collator, make_dataloader
from inspector.collate.batching.schedule import Schedule
from inspector.corpus import Corpus
from inspector.plan import plan_epoch, recommend

from .. import samplers
from .models import COEFFICIENTS, Batch, Classifier, Denoiser, Recogniser

MODELS = {"denoiser": Denoiser, "classifier": Classifier, "ctc": Recogniser}
METHODS = ("random", "rounded", "lhotse", "recommended", "parts", "packed")
DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
NOISE = 0.5
RATE = 8000


def mfccs(corpus: Corpus) -> list[np.ndarray]:
    """Each clip's MFCCs at 100 frames a second, standardized over the corpus."""
    features = {"kind": "mfcc", "n_fft": RATE * 32 // 1000, "hop_length": RATE // 100}
    settings = {"audio.sample_rate": RATE, "features": features, "labels.kind": "none"}
    loader = make_dataloader(corpus, CollateConfig().updated(settings), train=False)
    clips = [
        row[:length].numpy()
        for batch in loader
        for row, length in zip(batch["inputs"], batch["lengths"], strict=True)
    ]
    frames = np.concatenate(clips)
    mean, spread = frames.mean(0), frames.std(0)
    return [(clip - mean) / spread for clip in clips]


class Clips:
    """A Dataset whose frames hold noisy MFCCs, then clean ones. `draw` renews the noise."""

    def __init__(self, features: list[np.ndarray], labels: list[dict]) -> None:
        clean = np.concatenate(features)
        self._frames = np.hstack([clean, clean])
        views = np.split(self._frames, np.cumsum([len(clip) for clip in features])[:-1])
        self.items = [{"features": v, **label} for v, label in zip(views, labels, strict=True)]

    def draw(self, *seed: int) -> None:
        clean = self._frames[:, COEFFICIENTS:]
        noise = np.random.default_rng(seed).standard_normal(clean.shape, np.float32)
        self._frames[:, :COEFFICIENTS] = clean + NOISE * noise


@dataclass
class Task:
    name: str
    training: Clips
    validation: Clips
    base: CollateConfig
    groups: list[tuple]
    """Each training clip's speaker and label."""

    def model(self, seed: int) -> nn.Module:
        torch.manual_seed(seed)
        return MODELS[self.name](len(self.base.labels.vocabulary))

    @cached_property
    def configs(self) -> dict[str, CollateConfig]:
        found = recommend(self.training.items, self.base)
        # Parts and packing are offered with the recommended limit. Here they get whole clips, so
        # that their steps are those of random batches.
        whole = {"length": {}}
        offers = {offer.name: offer.config.updated(whole) for offer in found.offers}
        rounded = {"padding.multiple_of": offers["parts"].padding.multiple_of}
        plain = {"random": self.base, "rounded": self.base.updated(rounded), "lhotse": self.base}
        return plain | {"recommended": found.config} | offers

    @cached_property
    def schedule(self) -> Schedule:
        return plan_epoch(self.training.items, self.base).schedule

    @cached_property
    def budget(self) -> float:
        """The one that Recommend gives where there are no classes."""
        unlabelled = self.base.updated({"labels": {"kind": "none"}})
        own = self.configs["recommended"].batching.batch_seconds
        return own or recommend(self.training.items, unlabelled).config.batching.batch_seconds

    def loader(self, method: str, seed: int) -> Iterable[Batch]:
        """Each pass is an epoch."""
        config = self.configs[method].updated({"batching.seed": seed})
        if method != "lhotse":
            return make_dataloader(self.training.items, config)
        return LhotseLoader(self.training.items, self.schedule.seconds, self.budget, config)

    def validation_loss(self, model: nn.Module) -> float:
        """On whole clips, with the same noise every time."""
        self.validation.draw(0)
        config = self.base.updated({"batching.strategy": "sorted"})
        with torch.no_grad():
            scores = [model(b) for b in make_dataloader(self.validation.items, config, train=False)]
        return float(sum(loss for loss, _ in scores)) / sum(count for _, count in scores)


class LhotseLoader:
    """Lhotse's sampler, at its default of ten buckets, with the same collator."""

    def __init__(
        self, items: list, seconds: np.ndarray, budget: float, config: CollateConfig
    ) -> None:
        seed = 1000 * config.batching.seed  # Lhotse adds the epoch to its seed
        self._sampler = samplers.lhotse_sampler(samplers.lhotse_cuts(seconds), budget, 10, seed)
        self._items, self._collate, self._epoch = items, Collator(config), 0
        self._batches = self._draw()

    def _draw(self) -> list[list[int]]:
        self._sampler.set_epoch(self._epoch)
        self._epoch += 1
        return [[int(cut.id) for cut in batch] for batch in self._sampler]

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterable[Batch]:
        for batch in self._batches:
            yield self._collate([self._items[index] for index in batch])
        self._batches = self._draw()


def make_task(name: str, corpus: Corpus, features: list[np.ndarray]) -> Task:
    """A tenth of the clips is held out. CTC takes every other frame, and spells a digit's name."""
    rate, names = 100, corpus.clips["label"].to_list()
    labels, settings = [{}] * len(corpus), {"kind": "none"}
    if name == "classifier":
        labels = [{"label": label} for label in names]
        settings = {"kind": "class", "vocabulary": sorted(set(names))}
    elif name == "ctc":
        rate, features = 50, [clip[::2] for clip in features]
        texts = [dict(zip("0123456789", DIGITS, strict=True)).get(n, n) for n in names]
        labels = [{"text": text} for text in texts]
        letters = ["<blank>", *sorted(set("".join(texts)))]
        settings = {"kind": "characters", "vocabulary": letters, "blank": "<blank>"}
    items = {"sample_rate": rate, "axes": "time_features"}
    base = CollateConfig().updated({"items": items, "labels": settings, "padding.gap": 2})
    order = np.random.default_rng(0).permutation(len(corpus))
    held_out, training = np.split(order, [len(corpus) // 10])
    clips = (
        Clips([features[i] for i in rows], [labels[i] for i in rows])
        for rows in (training, held_out)
    )
    return Task(name, *clips, base, corpus.clips[training].select("speaker", "label").rows())
