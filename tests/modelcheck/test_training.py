"""Gradients, the hardest clips, and what the check leaves behind."""

import copy
import random

import numpy as np
import pytest
import torch
from support import zoo
from support.speech_models import WAV2VEC2, processor, small_model, transcribed
from support.zoo import CONFIG, Net, clips, conv, linear, masked
from torch import nn
from torch.nn import functional as F

from inspector import CollateConfig, CollateError, check_model, open_corpus
from inspector.modelcheck.indices import CheckedIndices
from inspector.modelcheck.state import Snapshot

pytestmark = pytest.mark.usefixtures("untimed")


def classifier():
    model, forward, _ = zoo.SOUND["masked convolutions"].build()
    return model, forward


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_parts_keep_the_gradient_of_a_loss_for_each_clip(reduction):
    model, forward = classifier()

    def loss(output, batch):
        return F.cross_entropy(output, batch["labels"], reduction=reduction)

    for form in (loss, lambda batch: loss(forward(batch), batch)):
        report = check_model(model, clips(), CONFIG, forward=forward, loss=form)
        assert report.parts.kept and report.parts.change < 1e-5 and not report.failed_clips


def test_a_loss_that_counts_padding_or_compares_clips_changes_the_gradient():
    model, forward = classifier()

    def contrast(output, _):
        return F.cross_entropy(100 * output @ output.T, torch.arange(len(output)))

    for report in (
        check_model(model, clips(), CONFIG, forward=forward, loss=contrast),
        check_model(linear(), clips(), CONFIG, loss=lambda output: (output - 1).square().mean()),
    ):
        assert report.padding_matters is False and not report.parts.kept


def test_a_model_that_returns_only_its_loss_is_judged_by_its_gradient():
    for run, kept in ((masked, True), (lambda x, n: x, False)):
        model = Net(None, first=linear(), conv=conv())

        def forward(batch, m=model, run=run):
            x, n = m.first(batch["inputs"]), batch["lengths"]
            return masked(zoo.over_time(m.conv, run(x, n)), n).square().sum()

        report = check_model(model, clips(), CONFIG, forward=forward)
        assert (report.padding_matters, report.parts.kept) == (None, kept)


def test_a_loss_may_divide_by_the_totals_of_a_step():
    model, forward = classifier()
    config = CONFIG.updated({"batching.parts": 2})
    loss = lambda out, batch: out.square().sum() / batch["step_clips"]  # noqa: E731
    assert check_model(model, clips(), config, forward=forward, loss=loss).parts.kept


def test_packing_gets_a_gap_as_wide_as_the_model_reaches():
    model = nn.Sequential(conv(7))
    forward = lambda batch: model(batch["inputs"].mT)  # noqa: E731
    packed = check_model(model, clips(), CONFIG, forward=forward).packed
    assert (packed.kept, packed.gap) == (True, 8)
    model, forward, _ = zoo.SOUND["a masked Transformer"].build()
    packed = check_model(model, clips(), CONFIG, forward=forward).packed
    assert packed is None or not packed.kept


@pytest.mark.parametrize(
    "look_up",
    [
        lambda table, ids: F.embedding(ids, table),
        lambda table, ids: table[ids],
        lambda table, ids: table.index_select(0, index=ids),
    ],
)
def test_an_index_out_of_range_never_reaches_a_device(look_up):
    table = torch.empty(4, 6, device="meta")  # like a GPU, it raises nothing by itself
    with CheckedIndices():
        assert look_up(table, torch.arange(4)).is_meta
        with pytest.raises(IndexError):
            look_up(table, torch.arange(5))


def test_a_device_side_assert_gets_a_remedy(monkeypatch):
    def fail(self):
        raise RuntimeError("CUDA error: device-side assert triggered")

    model = linear()
    monkeypatch.setattr(Snapshot, "restore", fail)
    with pytest.raises(CollateError, match="on the CPU"):
        check_model(model, clips(), CONFIG)


def test_a_model_that_takes_only_packed_batches():
    model, config = nn.Sequential(conv()), CONFIG.updated({"padding.to": "packed"})

    def forward(batch):
        return model((batch["inputs"] * batch["segments"].bool()[..., None]).mT)

    assert check_model(model, clips(), config, forward=forward).culprits == ["0"]
    apart = config.updated({"padding.gap": 1})
    assert check_model(model, clips(), apart, forward=forward).padding_matters is False


def test_clips_with_an_infinite_loss_or_an_error_are_named():
    items = [item | {"label": [1, 2, 3]} for item in clips(40, 30, 60)]
    items[7] |= {"label": [1, 2] * 20}
    items[21] |= {"features": items[21]["features"][:4]}
    model = nn.Sequential(conv(5, stride=2, padding=0))

    def loss(output, batch):
        scores, frames = output.permute(2, 0, 1).log_softmax(2), (batch["lengths"] - 3) // 2
        return F.ctc_loss(scores, batch["labels"].clamp(min=0), frames, batch["label_lengths"])

    forward = lambda batch: model(batch["inputs"].mT)  # noqa: E731
    report = check_model(model, items, CONFIG, forward=forward, loss=loss)
    reasons = {clip.id: clip.reason for clip in report.failed_clips}
    assert reasons.keys() == {"c7", "c21"} and reasons["c7"] == "The loss is inf."
    assert "Kernel size" in reasons["c21"] and report.parts.kept and "c21" in str(report)


class Restless(nn.Module):
    """Changes all that a forward pass can change."""

    def __init__(self):
        super().__init__()
        self.norm, self.dropout, self.frozen = nn.BatchNorm1d(6), nn.Dropout(), linear().eval()
        self.table, self.calls, self.seen = nn.Embedding(3, 6, max_norm=0.1), 0, []
        self.register_buffer("last", torch.zeros(1))

    def forward(self, x):
        self.calls, self.last, self.cache = self.calls + 1, x.detach().flatten(), x
        self.seen.append(random.random() + np.random.rand())
        return self.frozen(self.dropout(zoo.over_time(self.norm, x))) + self.table(torch.tensor(0))


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_and_the_generators_are_left_as_they_were(fails, monkeypatch):
    monkeypatch.undo()
    model = Restless()
    model.frozen.weight.grad = gradient = torch.ones(6, 6)
    model.norm.register_forward_hook(lambda *_: None)
    before, keys = copy.deepcopy(model.state_dict()), set(vars(model))
    states = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    def forward(batch):
        output = model(batch["inputs"])
        if fails and torch.is_grad_enabled():
            raise KeyboardInterrupt
        return output

    if fails:
        with pytest.raises(KeyboardInterrupt):
            check_model(model, clips(), CONFIG, forward=forward)
    else:
        with torch.no_grad():
            report = check_model(model, clips(), CONFIG, forward=forward)
        assert report.passes and report.training_culprits == ["norm"] and not report.notes
    assert all(torch.equal(value, before[key]) for key, value in model.state_dict().items())
    assert [each.training for each in model.modules()] == [True, True, True, False, True]
    assert (model.calls, model.seen, set(vars(model))) == (0, [], keys)
    assert model.frozen.weight.grad is gradient and gradient.eq(1).all()
    assert model.norm.weight.grad is None and len(model.norm._forward_hooks) == 1
    assert not nn.modules.module._global_forward_hooks
    assert torch.get_default_dtype() == torch.float32
    assert states == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
    )


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (len, {}, "torch.nn.Module"),
        (nn.LazyLinear(3), {}, "lazy"),
        (linear(), {"loss": "ctc"}, "Give a function"),
        (nn.Linear(5, 5), {}, "can't be run on a batch.*shapes.*forward="),
        (linear(), {"loss": lambda output, batch: batch["none"]}, "KeyError.*loss="),
    ],
)
def test_bad_arguments(model, options, message):
    with pytest.raises(CollateError, match=message):
        check_model(model, clips(), CONFIG, **options)


def test_a_processors_batch_keeps_its_attributes_and_gives_its_own_loss(tmp_path):
    corpus, seen = open_corpus(transcribed(tmp_path, 8), split="train"), set()
    model, config = small_model(WAV2VEC2), CollateConfig().updated({"batching.parts": 2})

    def forward(batch):
        seen.update(batch.ids)
        return model(**batch)

    report = check_model(model, corpus, config, forward=forward, processor=processor(WAV2VEC2))
    assert len(seen) == len(corpus) and report.movement.decision == "transcript"
    # This processor gives no attention mask.
    assert report.culprits[-1] == "wav2vec2.encoder.layers.0.attention" and not report.parts.kept


@pytest.mark.parametrize("counts_padding", [False, True])
def test_autocast_neither_changes_the_gradient_nor_hides_a_change(counts_padding):
    torch.manual_seed(0)
    model = zoo.encoder().layers[0]

    def forward(batch):
        with torch.autocast("cpu", torch.bfloat16):
            return model(batch["inputs"], src_key_padding_mask=~batch["mask"]).float()

    def loss(output, batch):
        return (output[..., 0].square() * (batch["mask"] + 0.05 * counts_padding)).sum()

    assert (
        check_model(model, clips(), CONFIG, forward=forward, loss=loss).parts.kept != counts_padding
    )


def test_weights_that_training_mode_freezes_are_thawed_again():
    class Freezing(nn.Linear):
        def train(self, mode=True):
            self.bias.requires_grad = False
            return super().train(mode)

    check_model(model := Freezing(6, 6), clips(), CONFIG)
    assert model.bias.requires_grad


def test_dropout_hides_no_fault_of_training_in_the_same_module():
    def run(m, x):
        x = x - x.mean(1, keepdim=True) if m.training else x
        return F.dropout(m.first(x), 0.1, m.training)

    report = check_model(Net(run, first=linear()), clips(), CONFIG)
    assert report.padding_matters is False and report.training_culprits == [""]
    assert not report.parts.kept
