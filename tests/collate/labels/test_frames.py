"""Labels for each frame or step. The signals are ramps, so a value says where it came from."""

import warnings

import numpy as np
import pytest
import torch
from support.making import config, noise

from inspector import CollateConfig, CollateError, Collator, make_dataloader
from inspector.collate import CollateWarning

pytestmark = pytest.mark.filterwarnings("error::inspector.collate.CollateWarning")
PER_FRAME = {"per_frame": True}
AUDIO = {"sample_rate": 16000}


def at_fifty(*seconds):
    return [(noise(16000 * s), torch.arange(50 * s)) for s in seconds]


def test_labels_at_their_own_rate_follow_the_crop_side_and_rounding():
    settings = config(
        items=AUDIO,
        labels={**PER_FRAME, "frame_rate": 50},
        length={"max_seconds": 2, "too_long": "keep_end"},
        padding={"side": "left", "multiple_of": 9600},
    )
    batch = Collator(settings)(at_fifty(1, 4))
    assert batch["inputs"].shape == (2, 38400)
    assert batch["labels"].tolist() == [
        [-100] * 70 + list(range(50)),
        [-100] * 20 + list(range(100, 200)),
    ]
    assert batch["label_lengths"].tolist() == [50, 100]


@pytest.mark.parametrize(
    "sections",
    [
        {"length": {"max_seconds": 3, "too_long": "random_crop"}, "padding": {"side": "both"}},
        {"length": {"max_seconds": 2, "too_long": "windows", "overlap_seconds": 0.5}},
        {"length": {"max_seconds": 4, "too_long": "keep_center"}, "padding": {"multiple_of": 64}},
        {"padding": {"to": "packed", "gap": 3}},
    ],
)
def test_each_step_keeps_its_label(sections):
    steps = [np.arange(n) + 1000 * n for n in (25, 70, 131)]
    items = [(np.stack([each] * 3, axis=1).astype("f4"), each) for each in steps]
    settings = config(items={"sample_rate": 20}, labels=PER_FRAME, **sections)
    loader = make_dataloader(items, settings)
    for batch in [*loader, *loader]:
        expected = torch.where(batch["mask"], batch["inputs"][..., 0].long(), -100)
        assert torch.equal(batch["labels"], expected)
        assert torch.equal(batch["label_lengths"], batch["lengths"])


@pytest.mark.parametrize("speed", [0.8, 1.25])
def test_labels_follow_resampling_and_speed(speed):
    ramp = np.arange(8000, dtype="f4") / 80
    settings = config(
        items={"sample_rate": 8000},
        audio={"sample_rate": 16000},
        augment={"speeds": [speed]},
        length={"max_seconds": 0.5, "too_long": "keep_center"},
        labels={**PER_FRAME, "frame_rate": 100},
    )
    (batch,) = make_dataloader([(ramp, np.arange(100))], settings)
    middles = batch["inputs"][0, 80::160]
    np.testing.assert_allclose(batch["labels"][0] + 0.5, middles, atol=0.51)


@pytest.mark.parametrize("per_second", [100, 16000])
def test_labels_for_each_frame_or_sample_come_out_one_for_each_frame(per_second):
    settings = config(
        items=AUDIO,
        features={"kind": "log_mel"},
        length={"max_seconds": 0.5, "too_long": "keep_end"},
        labels=PER_FRAME,
    )
    batch = Collator(settings)([(noise(16000), np.arange(per_second) * 100 // per_second)])
    assert batch["inputs"].shape[1] == 51
    assert batch["labels"][0].tolist() == [*range(50, 100), 99]


def test_names_and_rows_of_floats_for_each_step():
    labels = {**PER_FRAME, "kind": "class", "vocabulary": ["sit", "run"], "one_hot": True}
    items = [(noise(n, 3), ["run"] * n) for n in (9, 10)]
    batch = Collator(config(labels=labels, padding={"side": "left"}))(items)
    assert batch["labels"][0].tolist() == [[0, 0]] + [[0, 1]] * 9
    targets = noise(10, 2)
    batch = Collator(config(labels=PER_FRAME))([{"x": noise(10, 3), "target": targets}])
    np.testing.assert_array_equal(batch["labels"][0], targets)


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (at_fifty(2), "50 for each second. Set labels.frame_rate"),
        ([(noise(99), 3)], "single label"),
    ],
)
def test_labels_that_do_not_fit_the_clip_are_refused(items, message):
    with pytest.raises(CollateError, match=message):
        Collator(config(items=AUDIO, labels=PER_FRAME))(items)


@pytest.mark.parametrize(
    ("items", "sections"),
    [
        (at_fifty(1, 4), {"length": {"max_seconds": 2}}),
        (at_fifty(4), {"length": {"max_seconds": 2, "too_long": "random_crop"}}),
        (at_fifty(1, 2), {"padding": {"side": "left"}}),
        (at_fifty(1, 2), {"padding": {"multiple_of": 9600}}),
        (at_fifty(1, 2), {"padding": {"to": "packed"}}),
        ([(noise(n), np.arange(n // 512)) for n in (9000, 30000)], {"padding": {"side": "both"}}),
        ([(noise(n, 3), np.arange(n)) for n in (9, 12)], {"padding": {"side": "left"}}),
    ],
)
def test_undeclared_labels_that_lose_alignment_warn_once(items, sections):
    collate = Collator(config(items=AUDIO, **sections))
    with pytest.warns(CollateWarning) as caught:
        collate(items)
    assert sum("labels.per_frame" in str(each.message) for each in caught) == 1
    collate(items)
    Collator(config(items=AUDIO, labels={"per_frame": False}, **sections))(items)


@pytest.mark.parametrize(
    "labels", [(np.zeros(527), np.zeros(527)), ([3, 1, 4], [1, 5]), (np.arange(30), np.arange(41))]
)
def test_other_vectors_are_not_taken_for_frame_labels(labels):
    items = [(noise(16000 * s), label) for s, label in zip((1, 4), labels, strict=True)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*whole transcript")
        assert "labels" in Collator(config(items=AUDIO, length={"max_seconds": 2}))(items)


def test_undeclared_frame_labels_are_never_cropped_out_of_step_by_default():
    settings = CollateConfig().updated({"items": AUDIO, "length.max_seconds": 2})
    with pytest.warns(CollateWarning, match=r"1 of 2 clips.*left out"):
        (batch,) = make_dataloader(at_fifty(1, 4), settings)
    assert batch["labels"].shape == (1, 50)
    pitches = [(signal, np.asarray(labels, "f4")) for signal, labels in at_fifty(1, 4)]
    with pytest.raises(CollateError, match="per_frame to true"):
        Collator(settings)(pitches)


def test_frame_labels_that_stay_in_step_need_no_declaring():
    assert Collator(config(items=AUDIO))(at_fifty(1, 2))["labels"].shape == (2, 100)
