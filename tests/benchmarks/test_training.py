import re

import pytest
from support.making import lengths_only, long_tailed, noise

from benchmarks.training import accuracy, agreement, corpora, long
from benchmarks.training.__main__ import main
from benchmarks.training.runs import train
from benchmarks.training.tasks import MODELS, make_task
from inspector import CollateConfig
from inspector.plan.trial import network


@pytest.mark.parametrize("model", MODELS)
def test_parts_and_packing_train_each_model_as_random_batches_do(tmp_path, model):
    seconds = long_tailed(80) / 10 + 0.2
    corpus = lengths_only(tmp_path, seconds, label=[str(number % 3) for number in range(80)])
    task = make_task(
        model, corpus, [noise(int(100 * s), 13, seed=n) for n, s in enumerate(seconds)]
    )
    runs = {name: [*train(task, name, 0, 1, None)][-1] for name in ("random", "parts", "packed")}
    assert runs["random"].loss != pytest.approx(task.validation_loss(task.model(0)), rel=1e-3)
    for name in ("parts", "packed"):
        assert runs[name].loss == pytest.approx(runs["random"].loss, rel=1e-4)
        assert runs[name].padding < runs["random"].padding


def test_it_is_skipped_without_recordings(tmp_path, capsys):
    main([str(tmp_path / "absent")])
    assert capsys.readouterr().out.startswith("Skipped")


def test_the_long_transformer_keeps_its_gradient_in_parts():
    items = long.utterances(long_tailed(16) + 1, 10)
    settings = {"items": {"sample_rate": 10, "axes": "time_features"}, "labels.per_frame": False}
    whole = CollateConfig().updated(settings)
    steps = (long.steps(items, each)[0] for each in (whole, whole.updated({"batching.parts": 4})))
    assert long.gradient_change(long.Recogniser("transformer", 16, 1), *steps) < 1e-4


def test_the_accuracy_and_the_agreement_are_tabled(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(network, "STEPS", 2)
    machines = str(corpora.write_machines(tmp_path / "machines", clips=100))
    accuracy.main([machines, "--folds", "2", "--epochs", "1"])
    out = capsys.readouterr().out
    skews = dict(re.findall(r"^\| (\w+) \| (\d+)% \|", out, re.M))
    assert int(skews["buckets"]) > 5 > int(skews["recommended"]) and "deferred" in out
    knocks = str(corpora.write_knocks(tmp_path / "knocks", clips=90))
    agreement.main([knocks, "--seeds", "2", "--steps", "1"])
    assert re.search(
        r"^\| no limit.*1.00× \| 1.00× \|\n\nCorrelation", capsys.readouterr().out, re.M
    )
