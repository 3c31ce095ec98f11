"""A trial's clips in memory, and the loaders that cut and batch them."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from ...collate import CollateConfig, CollateError
from ...collate.arrays import Floats
from ...collate.clips import clips_of
from ...collate.features import extractor_for
from ...corpus import Corpus

Items = list[dict[str, Any]]
_MOST_IN_A_BATCH = 16_000_000  # values, so that one very long clip doesn't take gigabytes


class Inputs:
    """Parts a config into the steps that are done once for a clip, and those done for each cut.

    Features are taken once, and a crop then takes their frames, unless speeds or normalising act
    on the samples of each cut. A config that gives raw audio gets MFCCs, as the network's own
    first step: on unheard speakers of FSDD they score 70%, and log-mels 58%.
    """

    def __init__(self, corpus: Corpus, config: CollateConfig) -> None:
        rate, features = clips_of(corpus).rate(config) or 1, config.features.model_dump()
        if not (corpus.is_series or extractor_for(config.features).framed):
            hop = max(round(rate / 100), 1)
            features = {"kind": "mfcc", "n_mfcc": 20, "hop_length": hop, "n_fft": 3 * hop + hop % 2}
        audio = config.audio.model_dump() | {"normalize": "none", "allow_nan": False}
        plain = CollateConfig().updated({"labels.kind": "none", "items.aligned": []})
        self._once = plain.updated({"audio": audio, "batching.batch_size": 1})
        self._each = CollateConfig().updated(
            {
                "audio": {"channels": "keep", "normalize": config.audio.normalize},
                "augment": config.augment.model_dump(),
                "length": config.length.model_dump(),
                "features": features,
            }
        )
        extractor = extractor_for(self._each.features, rate)
        channels = clips_of(corpus).kept_channels(config) or 1
        self._values_a_second = rate * channels
        # Each new shape costs a convolution more than a step does, so lengths are rounded.
        multiple = np.clip(np.median(corpus.seconds) * rate / extractor.hop / 4, 1, 10_000)
        self._each = self._each.updated({"padding.multiple_of": int(multiple)})
        if config.audio.normalize == "none" and not config.augment.speeds:
            self._once = self._once.updated({"features": features})
            self._each = self._each.updated({"features": {}})
            rate /= extractor.hop
            self._values_a_second = rate * channels * extractor.width
        self._each = self._each.updated({"items": {"sample_rate": rate, "axes": "time_channels"}})

    def sizes(self, corpus: Corpus) -> Floats:
        """How many values each clip takes in memory."""
        return corpus.seconds * self._values_a_second

    def read(self, corpus: Corpus, classes: tuple[str, ...], on_clip: Callable[[], None]) -> Items:
        """Every clip as an item, whose id is its place in the list."""
        items: Items = []
        labels = dict(corpus.clips.select("id", "label").rows())
        loader = _quiet_loader(corpus, self._once, train=False)
        for batch in loader:
            values = batch["inputs"][0, : batch["lengths"][0]].numpy()
            values = values[:, None] if values.ndim == 1 else values
            label = classes.index(labels[batch["ids"][0]])
            items.append({"audio": values, "label": label, "id": str(len(items))})
            on_clip()
        for id_, reason in loader.skipped.items():
            raise CollateError(f"Clip {id_!r} can't be read. Repair it, or exclude it. {reason}")
        return items

    def loader(self, items: Items, limit: float | None, *, train: bool, seed: int = 0) -> Any:
        """Random batches of 32 under a maximum length."""
        caps = {"batch_size": 32, "batch_seconds": _MOST_IN_A_BATCH / self._values_a_second}
        batching = caps | {"seed": seed, "strategy": "random" if train else "sorted"}
        config = self._each.updated({"length.max_seconds": limit, "batching": batching})
        return _quiet_loader(items, config, train=train)


def labels_of(items: Items) -> np.ndarray:
    return np.array([item["label"] for item in items])


def _quiet_loader(data: Corpus | Items, config: CollateConfig, train: bool) -> Any:
    """A loader's warnings would be of the trial's own configs, which the user can't change."""
    from ...collate import make_dataloader

    with warnings.catch_warnings(action="ignore"):
        return make_dataloader(data, config, train=train, rank=0, world_size=1, on_error="skip")
