"""The user's own code: a `transform` on each cut, and a `batch_transform` on each batch."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Samples, as_array
from ..batch import Row
from ..batching.draws import digest
from ..errors import CollateError

Transform = Callable[[dict[str, Any]], Mapping[str, Any]]


@contextmanager
def own_randomness() -> Iterator[None]:
    """Leave the global generators as they were: without workers, the training loop shares them."""
    import torch  # Only a hook needs it: planning imports this module, and must start quickly.

    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])


def seed_for(row: Row, seed: int, purpose: str) -> None:
    """Seed Python, NumPy and torch by the cut, so that workers and batch-mates don't matter."""
    import torch

    cut, id_ = row.cut, row.example.id
    clip = cut.clip if id_ is None else id_
    key = digest(f"{purpose}/{seed}/{cut.epoch}/{clip}/{cut.repeat}/{cut.start}")
    random.seed(key)
    np.random.seed([key >> 32, key & 0xFFFFFFFF])
    torch.default_generator.manual_seed(key)


def transformed(row: Row, transform: Transform, number: int) -> Row:
    """A row as `transform` returns it.

    A new key joins the batch: as an aligned signal if it is a float array as long as `audio`, and
    otherwise as a list.
    """
    example, name = row.example, row.example.name(number)
    # Copies, since the samples may be a view of the Dataset's own, and transforms write in place.
    signals = {
        "audio" if key == "inputs" else key: each.copy() for key, each in row.signals.items()
    }
    rate = int(row.rate) if row.rate % 1 == 0 else row.rate
    known = {"sample_rate": rate, "id": example.id, "label": example.label, "text": example.text}
    given = {"speaker": None, **example.context, **example.extras, **known, **signals}
    result = transform(dict(given))
    if not isinstance(result, Mapping) or result.get("audio") is None:
        raise CollateError(
            f"transform returned a {type(result).__name__} with no `audio` for {name}. Return the "
            "dict that it was given, with `audio` changed."
        )
    if result.get("sample_rate", rate) != rate:
        raise CollateError(
            f"transform changed the sample rate of {name}. Set audio.sample_rate instead."
        )
    before = row.signals["inputs"]
    if example.signal.is_audio and as_array(result["audio"]).dtype.kind in "iu":
        raise CollateError(
            f"transform returned `audio` of integers for {name}. Return floats, with full scale "
            "at 1, as it was given."
        )
    audio = _samples(result["audio"], before)
    if audio.ndim not in (1, 2) or audio.shape[1:] != before.shape[1:]:
        raise CollateError(
            f"transform was given `audio` of shape {list(before.shape)} (time first) for {name}, "
            f"and returned {list(audio.shape)}. Keep its axes and channels."
        )
    if len(audio) > len(before):
        raise CollateError(
            f"transform lengthened `audio` of {name} from {len(before):,} to {len(audio):,} "
            "samples, which would break the plan and the budget. Cut it back to its length, and "
            "change speed with augment.speeds."
        )
    aligned, extras = {"inputs": audio}, dict(example.extras)
    for key in (*row.signals, *result):
        if key in ("inputs", "audio", *known, *aligned):
            continue
        value = result.get(key, given.get(key))
        is_target = key in ("target", "clean") and value is not given.get(key)
        if key in signals or ((key not in given or is_target) and _is_signal(value, before, audio)):
            aligned[key] = _samples(value, before)
            if len(aligned[key]) != len(audio):
                raise CollateError(
                    f"After transform, `audio` of {name} has {len(audio):,} samples and {key!r} "
                    f"has {len(aligned[key]):,}. Cut them alike."
                )
        elif key in extras or key not in given:
            extras[key] = value
    label, text = (result.get(key, known[key]) for key in ("label", "text"))
    example = replace(example, label=label, text=text, extras=extras)
    return replace(row, example=example, signals=aligned)


def _samples(value: Any, like: Samples) -> Samples:
    values = as_array(value).astype(np.float32, copy=False)
    return values[0] if like.ndim == 1 and values.shape[:-1] == (1,) else values  # as torchaudio's


def _is_signal(value: Any, before: Samples, audio: Samples) -> bool:
    if not getattr(value, "ndim", 0) or "float" not in str(value.dtype):
        return False
    return len(_samples(value, before)) in (len(before), len(audio))
