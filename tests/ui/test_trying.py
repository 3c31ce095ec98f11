"""The trial of maximum lengths, on the Tune page."""

import numpy as np
import pytest
from support import peers

expect = peers.require("playwright.sync_api").expect


@pytest.fixture
def folder(tmp_path):
    """Two classes of one or two steps, so that there are only two lengths to try."""
    rng = np.random.default_rng(0)
    for number in range(90):
        path = tmp_path / "data" / ("<b>up", "*down*")[number % 2] / f"{number}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, rng.normal(number % 2 * 30, 1, 1 + (number > 9)).astype("f4"))
    return tmp_path / "data"


def test_a_trial_can_be_cancelled_is_kept_sets_the_maximum_and_goes_stale(
    new_tab, folder, tmp_path
):
    tab = new_tab().open(folder).go("Tune")
    trial = tab.main.locator(".st-key-trial")
    tab.button("Try lengths").click()
    tab.click("Cancel").button("Try lengths").click()
    expect(trial.get_by_test_id("stProgress")).to_be_visible()
    tab.go("Overview").page.go_back()
    expect(trial).to_contain_text("The shortest maximum that keeps the accuracy", timeout=300_000)

    tab = new_tab().open(folder).go("Tune")
    trial = tab.main.locator(".st-key-trial")
    box = tab.chart(2)
    tab.page.mouse.click(box["x"] + 90, box["y"] + box["height"] / 3)
    expect(tab.sidebar).to_contain_text("≤ 1 steps")
    expect(tab.settle().main).not_to_contain_text("stale")

    report = tab.go("Export").click("Report").download("Download report.html", tmp_path)
    assert "Which maximum length?" in report.read_text("utf-8")
    tab.go("Tune").choose("If longer", "Keep the end")
    expect(trial).to_contain_text("This result is stale")
    expect(tab.button("Try lengths")).to_be_visible()
    expect(tab.click("Undo").main).not_to_contain_text("stale")
