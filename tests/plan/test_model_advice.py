"""Recommend and the commands, given a report on a model."""

import json

import numpy as np
import pytest
from support.reports import report_on
from typer.testing import CliRunner

from inspector import CollateConfig, CollateError, open_corpus, recommend
from inspector.cli import cli

SECONDS = np.random.default_rng(0).lognormal(1.8, 0.65, 2000).clip(1, 35).tolist()
BASE = CollateConfig().updated({"audio.sample_rate": 100})


def test_attention_gets_the_fastest_parts_and_their_time():
    report = report_on("attention")
    found, usual = recommend(SECONDS, BASE, model=report), recommend(SECONDS, BASE)
    assert found.config.batching.strategy == "random" and found.config.batching.parts > 2
    assert found.config.length == usual.config.length and not found.offers
    seconds = report.epoch_seconds(SECONDS, found.config)
    assert seconds <= 1.15 * report.epoch_seconds(SECONDS, usual.config)
    for count in (2, 4, 8):
        other = found.config.updated({"batching.parts": count})
        assert seconds <= report.epoch_seconds(SECONDS, other)
    words = " ".join(found.reasons)
    assert f"{seconds:.1f} s in Net on a GPU" in words and "step_clips" in words
    assert recommend(SECONDS, found.config, model=report).config == found.config


@pytest.mark.parametrize(
    "report",
    [
        report_on("recurrent"),
        report_on(is_sound=False),
        report_on(parts=None),
        report_on(passes=[]),
    ],
)
def test_otherwise_the_choice_is_the_usual_one(report):
    assert recommend(SECONDS, BASE, model=report).config == recommend(SECONDS, BASE).config


def test_packing_is_chosen_with_the_gap_that_was_proved():
    passes = [
        {"packed": True, "clips": 32, "padded": s, "longest": 20, "real": s, "seconds": s / 1e5}
        | {"set_up": 0}
        for s in (100, 200, 400)
    ]
    packed = {"change": 0, "kept": True, "gap": 8}
    report = report_on(packed=packed, passes=[*report_on().passes, *passes])
    padding = recommend(SECONDS, BASE, model=report).config.padding
    assert (padding.to, padding.gap) == ("packed", 8)


def test_a_limit_on_shapes_still_holds():
    assert recommend(SECONDS, BASE, model=report_on(), max_shapes=3).figures.shapes <= 3


def test_a_faulty_model_is_told_how_to_evaluate_and_offered_no_parts():
    report = report_on(is_sound=False)
    found = recommend(SECONDS, BASE, model=report)
    assert not found.offers and "batching.batch_size 1" in " ".join(found.reasons)
    in_parts = recommend(SECONDS, BASE.updated({"batching.parts": 4}), model=report)
    assert "Parts don't keep the gradient of Net." in in_parts.reasons


def test_other_features_than_those_checked_are_pointed_out():
    report = report_on(settings={"features.kind": "mfcc"})
    assert "another features.kind" in " ".join(recommend(SECONDS, BASE, model=report).reasons)


def test_a_model_in_place_of_its_report_is_refused():
    with pytest.raises(CollateError, match="check_model"):
        recommend(SECONDS, model="model.json")


def test_the_commands_follow_a_report(sample_data, tmp_path):
    def run(command, *flags):
        arguments = [command, sample_data / "lengths", "--model", tmp_path / "m.json", *flags]
        result = CliRunner().invoke(cli, list(map(str, arguments)))
        assert result.exit_code == 0, result.output
        return result

    report, path = report_on(), tmp_path / "c.json"
    report.save(tmp_path / "m.json")
    assert "An epoch should spend" in run("recommend", "--out", path).stdout
    seconds = report.epoch_seconds(open_corpus(sample_data / "lengths"), CollateConfig.load(path))
    planned = json.loads(run("plan", "--config", path, "--json").stdout)
    assert (planned["epoch_seconds"], planned["keeps_gradient"]) == (seconds, True)

    report_on(is_sound=False).save(tmp_path / "m.json")
    compared = run("compare")
    assert "gradient differs" in compared.stdout and "Padding changes" in compared.stderr
    rows = {row["name"]: row for row in json.loads(run("compare", "--json").stdout)}
    assert rows["sorted"]["epoch_seconds"] < rows["random"]["epoch_seconds"]
    run("report", "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "block.&lt;b&gt;norm" in page and "<th>Your model</th>" in page
