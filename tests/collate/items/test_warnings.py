"""Whatever is wrong in an item, or left out of the batch, is named once. Clean items are silent."""

import io
import warnings

import numpy as np
import pytest
import soundfile
import torch
from support.making import config, noise
from support.peers import require

from inspector.collate import BatchSampler, CollateError, CollateWarning, Collator, measure_lengths

A = noise(3000)
UPPER = {"kind": "characters", "vocabulary": ["?", " ", *"EHLORT"], "unknown": "?"}


def heard(items, /, **sections):
    """The batch, and all that two batches from one Collator warn of."""
    collate = Collator(config(**sections))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        collate(items)
        batch = collate(items)
    assert all(warning.category is CollateWarning for warning in caught)
    return batch, [str(warning.message) for warning in caught]


@pytest.mark.parametrize(
    "item",
    [
        {"audio": A, "label": 3, "span": [0.5, 1.5], "words": ["a"] * 40, "raw": b"x" * 99},
        {"input_values": A, "attention_mask": np.ones(3000, "i4"), "labels": list(range(30))},
        {"noisy": A, "clean": A.copy(), "box": np.zeros(4), "empty": []},
        (torch.from_numpy(A)[None], 16000, "HI", 19, 198, 0),
        (A, np.zeros(527, "f4"), "a.wav", 4),
    ],
)
def test_clean_items_are_silent(item):
    assert heard([item, item])[1] == []


@pytest.mark.parametrize(
    ("item", "place"),
    [
        ({"audio": A, "video": torch.zeros(9, 4, 4, dtype=torch.uint8)}, "video"),
        ({"audio": A, "noise": A.tolist()}, "noise"),
        ({"audio": A, "label": 1, "phones": np.arange(50)}, "phones"),
        ({"audio": A, "reference": {"array": A, "sampling_rate": 8000}}, "reference"),
        ({"audio": A, "reference": (A, 8000)}, "reference"),
        ((A, A * 2, 1, A * 3), 3),
        ((A, 16000, {"sentence": "a", "pitch": noise(90)}), "pitch"),
        ((A, noise(9, 64), 7), 2),
    ],
)
def test_a_field_that_is_left_out_is_named_until_it_is_given_a_use(item, place):
    (message,) = heard([item, item])[1]
    assert f"field {place!r}" in message
    for key in ("ignore", "passthrough"):
        assert f"items.{key}" in message
        assert heard([item], items={key: [place]})[1] == []
    with pytest.warns(CollateWarning, match=f"field {place!r}"):
        measure_lengths([item], config())


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("key", ["audio", "clean"])
def test_values_that_are_not_finite_are_named(bad, key):
    item = {"audio": A, "clean": A, "id": "x", key: np.where(np.arange(3000) == 7, bad, A)}
    (message,) = heard([item])[1]
    assert "clip 'x' has 1 NaN or infinite" in message


def test_padding_with_nan_is_named():
    items = [np.vstack([noise(n, 3), np.full((50 - n, 3), np.nan)]) for n in (30, 40)]
    (message,) = heard(items)[1]
    assert "60 NaN" in message
    assert "cut them off" in message


@pytest.mark.parametrize("item", [None, (None, 1), {"audio": None, "label": 1}])
def test_an_item_that_is_none(item):
    for use in (Collator(config()), lambda items: measure_lengths(items, config())):
        with pytest.raises(CollateError, match=r"Item 1.* is None") as caught:
            use([(A, 0), item])
        assert "items.signal" not in str(caught.value)


@pytest.mark.parametrize(
    ("item", "sections"),
    [
        ({"input_features": noise(200, 80)}, {"audio": {"sample_rate": 16000}}),
        ({"mel": noise(200, 80)}, {"audio": {"sample_rate": 50}}),
        (noise(200, 80), {"audio": {"sample_rate": 16000}}),
        (noise(200, 3), {"audio": {"sample_rate": 16000}}),
        ({"fbank": noise(200, 80)}, {"features": {"kind": "mfcc"}}),
    ],
)
def test_ready_made_features_are_not_treated_as_audio(item, sections):
    settings = config(items={"sample_rate": 100}, **sections)
    for use in (Collator(settings), lambda items: measure_lengths(items, settings)):
        with pytest.raises(CollateError, match="ready-made features"):
            use([item])


def test_a_series_is_still_resampled():
    sections = {"items": {"sample_rate": 500}, "audio": {"sample_rate": 250}}
    batch, said = heard([noise(400, 12)], **sections)
    assert (batch["inputs"].shape, said) == ((1, 200, 12), [])
    (message,) = heard([noise(400, 64)], **sections)[1]
    assert "time_channels" in message
    sections["items"]["axes"], sections["audio"]["channels"] = "time_channels", "keep"
    batch, said = heard([noise(400, 64)], **sections)
    assert (batch["inputs"].shape, said) == ((1, 200, 64), [])


def test_the_audio_rate_beside_features_is_not_their_frame_rate():
    items = [{"input_features": noise(300, 80), "sampling_rate": 16000}]
    with pytest.raises(CollateError, match="frames per second"):
        Collator(config(length={"max_seconds": 2}))(items)
    batch, _ = heard(items, length={"max_seconds": 2}, items={"sample_rate": 100})
    assert batch["inputs"].shape == (1, 200, 80)


@pytest.mark.parametrize(
    "item",
    [
        {"flac": (torch.from_numpy(A)[None], 8000), "txt": "hi", "cls": 3},
        {"audio": [A, 8000], "json": {"text": "hi", "label": 3}},
        {"wav": (8000, A), "text": "hi", "label": 3},
        ((A, 8000), {"text": "hi", "label": 3}),
    ],
)
def test_a_signal_with_its_rate_in_one_field(item):
    batch, said = heard([item])
    assert (batch["text"], batch["labels"].tolist(), said) == (["hi"], [3], [])
    np.testing.assert_array_equal(batch["inputs"][0], A)
    assert measure_lengths([item], config()).tolist() == [3000 / 8000]


def test_samples_as_webdataset_decodes_them(tmp_path):
    wds = require("webdataset")

    with wds.TarWriter(str(tmp_path / "a.tar")) as shard:
        data = io.BytesIO()
        soundfile.write(data, A, 8000, format="WAV", subtype="FLOAT")
        shard.write({"__key__": "one", "wav": data.getvalue(), "txt": "hi", "cls": 3})
    decode = wds.handle_extension("wav", lambda data: soundfile.read(io.BytesIO(data)))
    batch, said = heard(
        list(wds.WebDataset(str(tmp_path / "a.tar"), shardshuffle=False).decode(decode))
    )
    assert (batch["ids"], batch["text"], batch["labels"].tolist(), said) == (
        ["one"],
        ["hi"],
        [3],
        [],
    )
    np.testing.assert_array_equal(batch["inputs"][0], A)


@pytest.mark.parametrize(
    "item", [(A, "hello there"), {"audio": A, "text": "hello there", "label": 1}]
)
def test_a_vocabulary_that_knows_few_of_the_characters(item):
    (message,) = heard([item], labels=UPPER)[1]
    assert message.startswith("91% of the characters")
    assert "upper and lower case" in message
    with pytest.warns(CollateWarning, match="91%"):
        BatchSampler(measure_lengths([item], config(labels=UPPER)), config(labels=UPPER))


def test_a_few_unknown_characters_are_no_cause():
    assert heard([(A, "HELLO THERE OTHER HOTEL!")] * 9, labels=UPPER)[1] == []
