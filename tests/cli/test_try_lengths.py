import json

import pytest
from support.making import class_folders, config

from inspector.plan.trial import network


@pytest.fixture
def padwise(command, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "STEPS", 2)
    class_folders(tmp_path / "data", count=90)
    config().save("c.json")
    return command


def test_the_table_as_text_and_as_json(padwise):
    code, out, _ = padwise("try-lengths data --max-seconds 0.2,none")
    assert code == 0 and "0.2 s" in out and "no limit" in out and "stand-in" in out
    code, out, _ = padwise("try-lengths data --config c.json --max-seconds 0.2,none --json")
    rows = json.loads(out)["lengths"]
    assert [row["max_seconds"] for row in rows] == [0.2, None]
    assert all(0 <= row["accuracy"] <= 1 for row in rows)


def test_the_report_can_hold_it(padwise, tmp_path):
    assert padwise("report data --try-lengths --out r.html")[0] == 0
    assert "Accuracy at each maximum length" in (tmp_path / "r.html").read_text("utf-8")


def test_lengths_that_are_not_numbers_are_refused(padwise):
    code, _, err = padwise("try-lengths data --max-seconds 2s")
    assert code == 2 and "2,4,none" in err
