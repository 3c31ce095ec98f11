"""The collate config: one JSON file that says how clips become batches."""

import json
import os
import reprlib
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import ConfigDict, ValidationError, model_validator

from ..atomic import replacing
from ..errors import CollateError
from .base import Names, Section
from .batching import Batching, Padding, check_across_sections
from .features import Features, Output
from .items import Items
from .labels import Ctc, Labels
from .sampling import Sampling
from .signal import Audio, Augment, Length
from .text import MAX_BYTES, check_size, explain, parse

FORMAT = 2
_FORMAT_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "audio": {"allow_nan": True},
    "length": {"too_long": "keep_start", "evaluation": "same"},
    "padding": {"mode": "constant"},
}


class CollateConfig(Section):
    """How clips become batches: channels, resample, drop, crop, normalise, features, pad."""

    model_config = ConfigDict(json_schema_extra={"required": ["version"]})

    version: Literal[1, 2] = 2
    """The format of this file. Format 1 has other defaults, which are filled in as it is read."""
    audio: Audio = Audio()
    augment: Augment = Augment()
    length: Length = Length()
    features: Features = Features()
    padding: Padding = Padding()
    batching: Batching = Batching()
    sampling: Sampling = Sampling()
    labels: Labels = Labels()
    ctc: Ctc = Ctc()
    output: Output = Output()
    items: Items = Items()
    exclude: Names = ()
    """The ids of clips to leave out."""

    @model_validator(mode="before")
    @classmethod
    def _upgrade(cls, data: Any) -> Any:
        if not isinstance(data, dict) or data.get("version") != 1:
            return data
        sections = {
            name: {**defaults, **given}
            for name, defaults in _FORMAT_1_DEFAULTS.items()
            if isinstance(given := data.get(name, {}), Mapping)
        }
        return data | sections | {"version": FORMAT}

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_across_sections(self)
        try:
            "".join((*self.exclude, *self.labels.vocabulary)).encode()
        except UnicodeEncodeError:
            raise ValueError(
                "exclude or labels.vocabulary holds half of a \\u escape pair; remove that entry"
            ) from None
        return self

    @property
    def padding_mode(self) -> str:
        """What `padding.mode` comes to. Whoever sets a `padding.value` means it to be used."""
        if self.padding.mode != "auto":
            return self.padding.mode
        is_log = self.features.kind != "waveform" and not self.features.mean
        return "silence" if is_log and not self.padding.value else "constant"

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a config file. Raises `CollateError`, naming the file, the key and the remedy.

        >>> CollateConfig.load("absent.json")  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        inspector.collate.errors.CollateError: Can't read the config absent.json: ...
        """
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise CollateError(
                f"Can't read the config {os.fspath(path)}: {error.strerror}. Check the path."
            ) from None
        return cls.from_json(data, name=os.fspath(path))

    @classmethod
    def from_json(cls, text: str | bytes, *, name: str = "The config") -> Self:
        """Read a config from JSON text. `name` says in errors where it came from.

        >>> CollateConfig.from_json('{"version": 2, "exclude": ["a.wav"]}').exclude
        ('a.wav',)
        """
        return cls.from_dict(parse(text, name), name=name)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any], *, name: str = "The config") -> Self:
        """Build a config from nested dicts, as in the file. Raises `CollateError` as `load` does.

        >>> CollateConfig.from_dict({"version": 2, "length": {"max_seconds": 3}}).length.max_seconds
        3.0
        """
        if not isinstance(data, Mapping):
            raise CollateError(f"{name} is a {type(data).__name__}. Give a dict, or use load().")
        if "version" not in data:
            raise CollateError(f'{name} has no version. Add "version": {FORMAT}.')
        if data["version"] not in (1, FORMAT) or data["version"] is True:
            raise CollateError(
                f"{name} has version {reprlib.repr(data['version'])}, and this padwise reads "
                f"versions 1 and {FORMAT}. Upgrade padwise, or correct the number."
            )
        check_size(data, name)
        try:
            return cls.model_validate(dict(data))
        except ValidationError as error:
            raise CollateError(f"{name}: {explain(error, cls)}") from None

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy with some values changed. Raises `CollateError` for a bad one.

        >>> CollateConfig().updated({"features.n_mels": 80}).features.n_mels
        80
        """
        data = self.model_dump()
        for path, value in changes.items():
            section, _, key = path.rpartition(".")
            if section and isinstance(data.setdefault(section, {}), dict):
                data[section][key] = value
            else:
                data[path] = value
        return self.from_dict(data)

    def to_dict(self) -> dict[str, Any]:
        """Every value, as nested dicts and lists.

        >>> CollateConfig().to_dict()["batching"]["batch_size"]
        32
        """
        return self.model_dump(mode="json")

    def flat(self) -> dict[str, Any]:
        """Every value by its dotted key, as `updated` takes them.

        >>> CollateConfig().flat()["padding.side"]
        'right'
        """
        values: dict[str, Any] = {}
        for name, section in self.to_dict().items():
            if isinstance(section, dict):
                values |= {f"{name}.{key}": value for key, value in section.items()}
            else:
                values[name] = section
        return values

    def to_json(self) -> str:
        """Every value spelled out, so that later defaults can't change what the file means.

        >>> CollateConfig.from_json(CollateConfig().to_json()) == CollateConfig()
        True
        """
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the config. A failed write leaves any earlier file as it was.

        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     CollateConfig(exclude=("a.wav",)).save(f"{folder}/collate.json")
        ...     CollateConfig.load(f"{folder}/collate.json").exclude
        ('a.wav',)
        """
        try:
            with replacing(path) as draft:
                draft.write_bytes(self.to_json().encode())
        except OSError as error:
            raise CollateError(
                f"Can't write the config {os.fspath(path)}: {error.strerror}. Choose another path."
            ) from None


def check_config(config: object) -> None:
    """Refuse a path or a dict where a config belongs."""
    if not isinstance(config, CollateConfig):
        raise CollateError(
            f"The config is a {type(config).__name__}. Use CollateConfig.load(path) or "
            "CollateConfig.from_dict(values)."
        )


def format_1_json(config: CollateConfig, sections: set[str]) -> str:
    """The values of some sections that differ from format 1's defaults, as it wrote them."""
    usual = CollateConfig().flat()
    values, changes = config.flat(), {"audio.channel_names": ()}
    for name, defaults in _FORMAT_1_DEFAULTS.items():
        keys = (f"{name}.{key}" for key in defaults if values[f"{name}.{key}"] == defaults[key])
        changes |= {key: usual[key] for key in keys}
    return config.updated(changes).model_dump_json(include=sections, exclude_defaults=True)
