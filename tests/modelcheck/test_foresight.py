"""Foreseen epochs against a clock that the model moves itself, and the report's file."""

import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from inspector import CollateConfig, CollateError, ModelReport, check_model, plan_epoch
from inspector.modelcheck import timing

SECONDS = np.random.default_rng(0).lognormal(1.5, 0.7, 600).clip(0.5, 35).round(2).tolist()
BASE = CollateConfig().updated({"audio.sample_rate": 25})
CONFIGS = [
    {"batching.parts": 2},
    {"batching.parts": 8, "padding.multiple_of": 16},
    {"batching.strategy": "sorted"},
    {"batching": {"strategy": "buckets", "batch_seconds": 200}, "padding.to": "bucket"},
    {"length.max_seconds": 5, "batching.batch_size": 64},
]
COSTS = {
    "convolutional": lambda rows, time: 2e-3 + 1e-5 * rows * time,
    "recurrent": lambda rows, time: 2e-4 * time * (1 + rows / 40),
    "attention": lambda rows, time: 3e-3 + 4e-6 * rows * time + 2e-8 * rows * time**2,
    "on a GPU": lambda rows, time: max(0.02, 4e-6 * rows * time + 4e-9 * rows * time**2),
}


class Clocked(nn.Module):
    def __init__(self, cost, set_up=0.0, most=np.inf):
        super().__init__()
        self.weight, self.cost, self.set_up, self.most = (
            nn.Parameter(torch.ones(1)),
            cost,
            set_up,
            most,
        )
        self.clock = SimpleNamespace(now=0.0, shapes=set())

    def forward(self, x):
        if x.numel() > self.most:
            raise torch.OutOfMemoryError
        self.clock.now += self.cost(*x.shape) + self.set_up * (x.shape not in self.clock.shapes)
        self.clock.shapes.add(x.shape)
        return self.weight * x

    def epoch_seconds(self, config):
        epoch = plan_epoch(SECONDS, config).epoch
        shapes = list(zip(epoch.rows, epoch.padded, strict=True))
        return sum(self.cost(*shape) for shape in shapes) + self.set_up * len(set(shapes))


def check(model, monkeypatch):
    monkeypatch.setattr(timing, "clock", lambda *_: model.clock.now)
    return check_model(model, SECONDS, BASE)


@pytest.mark.parametrize(("name", "set_up"), [*((name, 0) for name in COSTS), ("attention", 0.05)])
def test_epochs_are_foreseen(name, set_up, monkeypatch):
    report = check(model := Clocked(COSTS[name], set_up), monkeypatch)
    assert len(report.passes) < 40
    for config in [BASE, *map(BASE.updated, CONFIGS)]:
        real = model.epoch_seconds(config)
        assert report.epoch_seconds(SECONDS, config) == pytest.approx(real, rel=0.15)
    assert report.epochs["this config"] == pytest.approx(report.epoch_seconds(SECONDS, BASE))


def test_it_backs_off_when_memory_runs_out(monkeypatch):
    report = check(model := Clocked(COSTS["attention"], most=8000), monkeypatch)
    assert "fit_budget" in str(report)
    assert report.epoch_seconds(SECONDS, BASE) == pytest.approx(model.epoch_seconds(BASE), rel=0.1)


def test_workers_keep_up_with_the_fastest_epoch():
    known = {"model": "Net", "device": "CPU", "padding_matters": False, "loader_seconds": 30}
    assert ModelReport(**known, epochs={"random": 40, "4 parts": 10}).workers == 4


def test_a_saved_report_foresees_the_same_without_torch(monkeypatch, tmp_path):
    report, path = check(Clocked(COSTS["attention"]), monkeypatch), tmp_path / "model.json"
    report.save(path)
    assert json.loads(path.read_text())["padding_matters"] is False
    assert str(ModelReport.load(path)) == str(report)
    code = (
        "import sys; from inspector import CollateConfig, ModelReport; "
        f"print(ModelReport.load({str(path)!r}).epoch_seconds([1, 9], CollateConfig()))"
    ) + "; assert 'torch' not in sys.modules"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert float(printed) == report.epoch_seconds([1, 9], CollateConfig())


GOOD = {"model_report": 1, "model": "Net", "device": "CPU", "padding_matters": True}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b" " * (3 << 20), "over 2 MB"),
        (CollateConfig().to_json().encode(), "no key"),
        (json.dumps(GOOD | {"model_report": 2}).encode(), "model_report"),
        (json.dumps(GOOD | {"loader_seconds": float("nan")}).encode(), "loader_seconds"),
    ],
    ids=range(6),
)
def test_other_files_are_refused(text, cause, tmp_path):
    (tmp_path / "model.json").write_bytes(text)
    with pytest.raises(CollateError, match=f"model.json is not a report.*{cause}.*check_model"):
        ModelReport.load(tmp_path / "model.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_resaved_report_opens_and_its_text_stays_text(encoding):
    culprit = {"module": "<b>\x1b[2J", "kind": "Net", "cause": "norm", "code": "<script>"}
    text = json.dumps(GOOD | {"culprit_details": [culprit]})
    report = ModelReport.from_json(text.encode(encoding))
    assert "\x1b" not in str(report) and "<b>" in str(report)
    assert "<script>" not in report._repr_html_() and "&lt;b&gt;" in report._repr_html_()
