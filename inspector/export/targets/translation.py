"""Carry a config over to another toolkit, keeping account of every key.

A target says which settings it takes, and `keys` names the rest. Padding is predicted from what was
taken.
"""

import json
import textwrap
from itertools import groupby

from ...collate import CollateConfig
from ...collate.batching.selection import Fate
from ...collate.config.signal import SPEECH_RATE
from ...collate.features import extractor_for
from ...corpus import Corpus
from ...plan import plan_epoch
from ..errors import ExportError
from ..keys import choices, spelled_out, unsupported_keys
from ..manifests import make_manifests
from ..result import Export

CROPS = ("keep_start", "keep_center", "keep_end", "random_crop")

_INSTEAD = {
    "audio": "Apply this where your recipe loads its audio.",
    "augment": "Set this up in your recipe's own augmentation, which changes the lengths.",
    "length": "These clips are kept as they are.",
    "features": "Set up your recipe's own feature extractor to match, in librosa's terms:",
    "padding": "The predicted padding is that of batches without this.",
    "batching": "The exported batching has no use for this.",
    "sampling": "Every clip comes once in an epoch. Weigh them in your recipe's own sampler.",
    "labels": "Your recipe encodes labels itself.",
    "ctc": "Clips too short for their transcripts stay in.",
    "output": "Your model's own code decides the axes.",
    "items": "This describes a Dataset for padwise's Collator.",
    "exclude": "These clips stay in.",
    "length.evaluation": "The export is for training. Apply no length limits in evaluation.",
    "batching.parts": "Each batch comes whole, and the predicted padding is that of whole batches.",
}
"""What to say of a key that is left out, by the key or else by its section."""


class Translation:
    """One config on its way to one toolkit. Raises `CollateError` if it doesn't fit the corpus.

    Given a format of `manifests`, the export has one for each split. The attribute then names those
    to train on, and `trained` has their clips.
    """

    def __init__(
        self,
        corpus: Corpus,
        config: CollateConfig,
        toolkit: str,
        *,
        has_windows: bool = False,
        manifests: str | None = None,
    ) -> None:
        self._taken: set[str] = set()
        self._caveats: dict[str, str] = {}
        self.plan = plan_epoch(corpus, config)
        config = spelled_out(self.plan.schedule, config)
        if config.length.has_windows and has_windows:
            self.take("length.max_seconds", "length.too_long=windows", "length.overlap_seconds")
            self.caveat(
                "length.too_long",
                f"in {toolkit} the windows are the same in every epoch, and begin where their clip "
                "does. The last one can be very short, and length.min_seconds then applies to it.",
            )
        elif config.length.has_windows:
            config = config.updated({"length.too_long": "random_crop"})
            self.caveat(
                "length.too_long",
                f"{toolkit} gives one row for each clip, so an epoch has one random crop of a long "
                "clip, and the rest of it is left out. To use it all, cut it into segments first.",
            )
        self.corpus, self.config, self.toolkit = corpus, config, toolkit
        ruler = self.plan.schedule.ruler
        self.rate_known = ruler.rate_known
        rate = ruler.rate if ruler.rate_known else SPEECH_RATE
        self.rate = int(rate) if rate % 1 == 0 else rate
        self._values = config.flat()

        length = config.length
        self.drops_short = bool(length.min_seconds) and length.too_short == "drop"
        self.pads_short = bool(length.min_seconds) and length.too_short == "pad"
        self.drops_long = length.max_seconds is not None and length.too_long == "drop"
        self.crops = length.max_seconds is not None and length.too_long in CROPS
        self.take("batching.batch_size", "batching.batch_seconds", "batching.drop_last")
        if config.batching.batch_seconds is not None:
            self.take("batching.quadratic_seconds")
        if self.drops_short:
            self.take("length.min_seconds")
        if self.crops or self.drops_long:
            self.take("length.max_seconds", *choices("length.too_long", *CROPS, "drop"))
        self.trained, self.manifests, self._files = corpus, list[str](), dict[str, bytes]()
        self._without_manifests = "`padwise manifest` writes each split without excluded clips."
        if manifests is not None:
            self._add_manifests(manifests)
        if corpus.resplitting is not None and not self.manifests:
            text = f"the new splits are not carried over. {self._without_manifests}"
            self.caveat("resplit", text)
        if config.audio.channels == "auto" and not corpus.is_series and self.channels > 1:
            self.caveat(
                "audio.channels",
                f"some clips have several channels, and {toolkit} doesn't take their mean. "
                "Mix them down first.",
            )

    def _add_manifests(self, form: str) -> None:
        corpus, split = self.corpus, self.corpus.clips["split"]
        is_kept = self.plan.schedule.fates <= Fate.TOO_LONG  # The toolkit applies the limits.
        try:
            made = make_manifests(corpus.filter(corpus.held_out | is_kept), form, self.config)
        except ExportError as error:
            self._without_manifests = error.notice.worded()
            return
        self.take("exclude", "ctc.drop", "ctc.subsampling", "ctc.receptive_field")
        if said := [notice.text for notice in made.notices if notice.kind != "channels"]:
            self.caveat("manifests", " ".join(said))
        self._files = {f"manifests/{name}": data for name, data in made.files.items()}
        splits = list(made.first)[: None if corpus.split_chosen else 1]
        self.manifests = [f"manifests/{made.first[name]}" for name in splits]
        in_splits = split.is_in([name for name in splits if name]).fill_null(None in splits)
        self.trained = corpus.filter(in_splits.to_numpy() & is_kept)

    @property
    def channels(self) -> int:
        """The most channels that a clip is known to have."""
        return int(self.corpus.clips["channels"].fill_null(1).to_numpy().max())

    def take(self, *keys: str) -> None:
        """Record that the exported files do what these keys, or `choices` of keys, say."""
        self._taken.update(keys)

    def caveat(self, key: str, text: str) -> None:
        """Say how the exported files differ from what a key says, even if it is at its default."""
        self._caveats[key] = text

    def needs_rate(self, *, resamples: bool) -> None:
        """Record that the exported files count samples at `rate`, and whether they resample."""
        self.take("audio.sample_rate")
        if not self.rate_known:
            self.caveat(
                "audio.sample_rate",
                f"the clips' rate is unknown, so {SPEECH_RATE:,} Hz is assumed. Set it if that "
                "is wrong.",
            )
        elif not resamples and not self.corpus.clips["sample_rate"].eq_missing(self.rate).all():
            self.caveat(
                "audio.sample_rate",
                f"nothing here resamples. Your recipe must load its audio at {self.rate:,} Hz.",
            )

    def needs_audio(self) -> None:
        if self.corpus.is_series:
            self.caveat(
                "audio",
                f"{self.toolkit} loads recordings, and this corpus is series. The settings fit "
                f"recordings of the same lengths at {self.rate:,} Hz.",
            )

    def carried_config(self) -> CollateConfig:
        """What the toolkit does to lengths, as a config. Batching is left to the caller."""
        left = unsupported_keys(self.config, self._taken)
        keys = [key for key in self._values if key.startswith(("length.", "padding."))]
        return CollateConfig(version=1).updated(
            {key: self._values[key] for key in keys if key not in left}
            | {"audio.sample_rate": self.config.audio.sample_rate, "items.sample_rate": self.rate}
        )

    def warnings(self) -> tuple[str, ...]:
        left = [
            key for key in unsupported_keys(self.config, self._taken) if key not in self._caveats
        ]
        lines = [f"{key}: {text}" for key, text in self._caveats.items()]
        for section, keys in groupby(
            left, lambda key: key if key in _INSTEAD else key.split(".")[0]
        ):
            advice = _INSTEAD.get(section, "")
            if section == "exclude":
                advice += f" {self._without_manifests}"
            if section == "features":  # whoever gets the file may not have the config
                advice += f" {self._features()}."
            lines.append(f"{', '.join(keys)}: not carried over to {self.toolkit}. {advice}".strip())
        return tuple(lines)

    def _features(self) -> str:
        features = self.config.features
        values = features.model_dump(include={"kind", *extractor_for(features).keys})
        return ", ".join(f"{key}={json.dumps(value)}" for key, value in values.items())

    def export(self, name: str, text: str, padding: float) -> Export:
        """The export of one Python or YAML file, which ends with the warnings as comments."""
        warnings = self.warnings()
        if warnings:
            text += "\n" * (2 if name.endswith(".py") else 1)
            text += "# How this differs from the padwise config:\n"
            for line in warnings:
                text += textwrap.fill(line, 100, initial_indent="# - ", subsequent_indent="#   ")
                text += "\n"
        return Export({name: text.encode(), **self._files}, name, warnings, padding, self.corpus)
