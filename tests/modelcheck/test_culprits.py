"""Verdicts and culprits, for models whose answer is known by construction and by an oracle."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support import zoo
from support.peers import require
from support.zoo import CONFIG, Net, clips, conv, linear
from torch import nn

from inspector import CollateConfig, Collator, check_model

pytestmark = [pytest.mark.usefixtures("untimed"), pytest.mark.filterwarnings("ignore::UserWarning")]
MODELS = zoo.SOUND | zoo.FAULTY


@pytest.mark.parametrize("name", MODELS)
def test_the_culprits_are_those_that_were_built_in(name):
    entry = MODELS[name]
    model, forward, config = entry.build()
    report = check_model(model, clips(), config, forward=forward)
    assert report.padding_matters is bool(entry.culprits)
    assert report.culprits == entry.culprits
    assert [each.cause for each in report.culprit_details] == entry.causes
    assert report.training_culprits == entry.training
    assert report.parts.kept is not bool(entry.culprits or entry.training)
    assert report.notes == ()


@pytest.mark.parametrize("name", [name for name in MODELS if "noise" not in name])
def test_an_oracle_agrees_with_each_construction(name):
    model, forward, config = MODELS[name].build()
    zoo.as_if_trained(model)
    assert zoo.leaks(forward, zoo.oracle_batches(config)) is bool(MODELS[name].culprits)


SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"intermediate_size": 16, "conv_dim": [8] * 7, "num_conv_pos_embeddings": 3}
SIZES |= {"num_conv_pos_embedding_groups": 2}
LAYER_NORM = {"feat_extract_norm": "layer", "do_stable_layer_norm": True}
GROUP_NORM = "feature_extractor.conv_layers.0.layer_norm"
ARCHITECTURES = {
    "Wav2Vec2ForCTC": (LAYER_NORM, [], []),
    "Wav2Vec2ForSequenceClassification": (LAYER_NORM, [], []),
    "WavLMModel": (LAYER_NORM, [], []),
    "HubertModel": ({}, [GROUP_NORM], []),
    "Data2VecAudioModel": ({}, [f"encoder.pos_conv_embed.layers.{n}.conv" for n in (1, 2)], []),
    "Wav2Vec2ConformerModel": (
        LAYER_NORM,
        [f"encoder.layers.{n}.conv_module.depthwise_conv" for n in (0, 1)],
        [f"encoder.layers.{n}.conv_module.batch_norm" for n in (0, 1)],
    ),
}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_transformers_architectures(name):
    transformers, (settings, culprits, training) = require("transformers"), ARCHITECTURES[name]
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**SIZES, **settings))
    extractor = transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True)
    waves = [np.random.default_rng(n).normal(0, 0.1, n).astype("f") for n in (3700, 4500, 7000)]
    items = [{"audio": wave, "sample_rate": 16000} for wave in waves]
    report = check_model(model, items, CollateConfig(), processor=extractor)
    assert (report.culprits, report.training_culprits) == (culprits, training)
    assert report.padding_matters is bool(culprits)
    assert report.parts.kept is not bool(culprits)

    options = {"sampling_rate": 16000, "padding": True, "return_tensors": "pt"}
    alone, batch = (model.eval()(**extractor(each, **options))[0] for each in (waves[:1], waves))
    assert torch.allclose(alone[0], batch[0, : alone.shape[1]], atol=1e-4) is not bool(culprits)


def test_the_movement_and_the_decisions_are_those_of_a_plain_loop():
    model, forward, config = zoo.FAULTY["the last step"].build()
    items, collate = clips(8), Collator(config)
    alone = torch.cat([forward(collate([item])) for item in items]).detach()
    batch = forward(collate(items)).detach()
    moved = check_model(model, items, config, forward=forward).movement
    assert (moved.clips, moved.decision) == (8, "class")
    assert moved.changed == int((alone.argmax(1) != batch.argmax(1)).sum()) > 0
    changes = (alone - batch).norm(dim=1) / alone.norm(dim=1)
    assert moved.largest == pytest.approx(float(changes.max()), 1e-4)


def test_a_culprit_has_its_source_line():
    model, forward, config = zoo.FAULTY["a mean between modules"].build()
    (culprit,) = check_model(model, clips(), config, forward=forward).culprit_details
    file, line = culprit.place.rsplit(":", 1)
    assert file == zoo.__file__ and "m.first(x).mean(1)" in culprit.code and int(line) > 1


def test_clips_of_one_length_are_shortened_to_find_out():
    model, forward, config = zoo.FAULTY["GroupNorm"].build()
    assert check_model(model, clips(8, 40, 41), config, forward=forward).culprits == ["norm"]


def test_lengths_that_must_be_a_multiple():
    model = nn.Sequential(conv(4, stride=4, padding=0), nn.ConvTranspose1d(6, 6, 4, 4))
    config = CONFIG.updated({"padding.multiple_of": 4, "output.layout": "time_last"})
    report = check_model(model, clips(), config, forward=lambda b: model(b["inputs"]) + b["inputs"])
    assert report.padding_matters is False


@pytest.mark.parametrize(
    ("run", "settings", "reason"),
    [
        (lambda m, x: m.first(x).sum(), {}, "not only a loss"),
        (lambda m, x: m.first(x).argmax(-1), {}, "too coarse"),
        (lambda m, x: m.first(x) * torch.nan, {}, "NaN|depends on"),
        (lambda m, x: m.first(x) * torch.randint(9, x.shape), {}, "random"),
        (lambda m, x: m.first(x).view(len(x), 60 * 6), {"padding.to": "max_length"}, "own length"),
    ],
)
def test_what_it_cannot_tell_it_says(run, settings, reason):
    config = CONFIG.updated({"length.max_seconds": 0.6} | settings)
    report = check_model(Net(run, first=linear()), clips(), config)
    assert report.padding_matters is None and "not known" in str(report)
    assert any(word in report.notes[0] for word in reason.split("|"))


def test_a_scripted_module_is_named_whole():
    scripted = torch.jit.script(nn.GroupNorm(1, 6))
    model = Net(lambda m, x: m.last(m.norm(x.mT).mT), norm=scripted, last=linear())
    assert check_model(model, clips(), CONFIG).culprits == ["norm"]


def test_a_compiled_model_is_looked_into():
    model, _, config = zoo.FAULTY["GroupNorm"].build()
    compiled = torch.compile(model, backend="eager")
    forward = lambda b: compiled(b["inputs"], b["lengths"])  # noqa: E731
    assert check_model(compiled, clips(), config, forward=forward).culprits == ["_orig_mod.norm"]


def test_random_augmentation_raises_no_alarm_and_hides_no_culprit():
    def augment(batch):
        x = batch["inputs"]
        return x * (torch.randint(5, x.shape) > 0), batch["lengths"]

    def add_noise(clip):
        return clip | {"audio": clip["audio"] + np.random.normal(0, 0.1, clip["audio"].shape)}

    for name in ("masked convolutions", "GroupNorm"):
        model, _, config = MODELS[name].build()
        hooks = {"transform": add_noise, "batch_transform": augment}
        report = check_model(model, clips(), config, forward=lambda b, m=model: m(*b), **hooks)
        assert (report.culprits, report.notes) == (MODELS[name].culprits, ())


def test_a_batch_transform_that_counts_the_padding_is_a_culprit():
    def centre(batch):
        return batch | {"inputs": batch["inputs"] - batch["inputs"].mean(1, keepdim=True)}

    (culprit,) = check_model(linear(), clips(), CONFIG, batch_transform=centre).culprit_details
    assert culprit.module == "" and ".mean(1" in culprit.code


def test_frames_beyond_the_length_that_a_model_returns_are_not_real():
    model = Net(
        lambda m, x, n: (m.conv(m.first(x).mT), n // 2), first=linear(), conv=conv(stride=2)
    )
    forward = lambda b: model(b["inputs"], b["lengths"])  # noqa: E731
    assert check_model(model, clips(16, 20), CONFIG, forward=forward).padding_matters is False


def test_a_model_that_sorts_its_rows():
    model = Net(lambda m, x, n: m.first(x[n.argsort()]), first=linear())
    report = check_model(model, clips(), CONFIG, forward=lambda b: model(b["inputs"], b["lengths"]))
    assert report.padding_matters is False and report.movement.largest < 1e-5


@pytest.mark.parametrize(
    "wrap", [lambda v: v.argsort(1), lambda v: SimpleNamespace(scores=v), lambda v: v.tolist()]
)
def test_a_sound_output_hides_no_leak_in_integers_an_object_or_a_list(wrap):
    model = Net(lambda m, x: (m.first(x), wrap(m.first(x).mean(1))), first=linear())
    report = check_model(model, clips(), CONFIG)
    assert (report.padding_matters, report.culprits) == (True, [""])
