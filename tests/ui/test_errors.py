"""A model's errors on Clips and Groups, in a real browser."""

import re

import polars as pl
import pytest
from support import app_corpora, peers

from inspector import CollateConfig

peers.require("playwright")
from support.browser import expect  # noqa: E402

FILTER = re.compile(r"filter_list\s*Filter")
MARKUP = "<img/src=x>**b**"


@pytest.fixture
def folder(tmp_path):
    """Twelve clips of 0.1 to 1.2 s. The model fails on the three longest, and skipped the first."""
    names = [f"{n:02}.wav" for n in range(1, 13)]
    for number, name in enumerate(names, 1):
        app_corpora.tone(tmp_path / "corpus" / name, number / 10)
    columns = {"path": names, "text": "One, two three four.", "speaker": ["ann", "bob"] * 6}
    columns["label"] = ["2", "10", "10"] * 4
    pl.DataFrame(columns).write_csv(tmp_path / "corpus" / "list.csv")
    said = ["one two three four"] * 8 + ["one two", "one to three four", f"one {MARKUP}"]
    table = pl.DataFrame({"id": names[1:], "pred_text": said, "guess": "10"})
    table.write_csv(tmp_path / "said.csv")
    CollateConfig().updated({"length.max_seconds": 0.95}).save(tmp_path / "config.json")
    return tmp_path


@pytest.fixture
def joined(tab, folder):
    tab.open(folder / "corpus").click("Scan options").type("Table to join", folder / "said.csv")
    return tab


def header(tab, title):
    return tab.main.locator("th").get_by_role("button", name=title)


def test_clips_sort_and_filter_by_error_and_mark_the_words(joined):
    tab = joined.go("Clips")
    expect(tab.main.locator(".pw-head")).to_contain_text(
        re.compile("WER 13.6% and CER .* 11 clips. Not scored: 1 with no prediction. .* lower case")
    )
    tab.press(header(tab, "WER"))
    expect(tab.main.locator("mark")).to_have_text(["two", "three", "four.", MARKUP])
    expect(tab.main.locator(".pw-compared img")).to_have_count(0)
    tab.click("Next clip")
    expect(tab.main.locator("mark")).to_have_text(["three", "four."])
    tab.click(FILTER).choose("Filter by", "WER").type("From (%)", 50)
    expect(tab.headline).to_contain_text("2 clips with WER from 50% up")


def test_groups_show_who_and_which_lengths_fail(joined, folder):
    tab = joined.load_config(folder / "config.json").go("Groups")
    expect(tab.main).to_contain_text(
        "WER is 50.0% on the 3 clips over the maximum of 0.95 s, and 0%"
    )
    expect(tab.main.get_by_test_id("stVegaLiteChart")).to_contain_text("max 0.95 s")
    tab.click("Side by side").choose("Group by", "By speaker")
    bob = tab.main.get_by_role("row", name="bob")
    expect(bob).to_contain_text("20.8%")
    tab.press(bob).go("Groups").click("Errors")
    box = tab.chart()
    tab.page.mouse.click(box["x"] + 0.9 * box["width"], box["y"] + 100)
    expect(tab.headline).to_contain_text("2 clips with speaker bob, from 1 s to 1.2 s")
    expect(tab.main.locator(".pw-name")).to_have_text("12.wav")
    tab.settle().click("Exclude this clip").go("Groups")
    expect(tab.main).to_contain_text("WER is 37.5% on the 2 clips over")
    expect(tab.click("Side by side").main.get_by_role("row", name="bob")).to_contain_text("10.0%")


def test_a_column_named_in_the_app_is_judged_as_classes(joined):
    tab = joined.click("Manifest columns").choose("Column for prediction", "guess").go("Clips")
    expect(tab.main).to_contain_text("The model is wrong on 27.3% of 11 clips")
    tab.click(FILTER).choose("Filter by", "Verdict").choose("Values", "wrong")
    expect(tab.headline).to_contain_text("3 clips predicted wrong")
    expect(tab.main.locator("mark")).to_have_text(["2", "10"])
