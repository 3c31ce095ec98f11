"""What only a browser can show: brushing, reloading, layout, and users' text."""

import csv
import re
import zipfile

import pytest
from support import app_corpora, peers

from inspector import CollateConfig, open_corpus
from inspector.ui.navigation import PAGES

expect = peers.require("playwright.sync_api").expect

_OVERFLOWING = "cells => cells.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.outerHTML)"
# Whatever sticks out of the window, or has more text than room and no tooltip with the rest.
_CLIPPED = """() => [...document.querySelectorAll(
        '[data-testid=stMain], [data-testid=stMetricValue] *, [data-testid=stMetricLabel] p,' +
        'button p, label p, [class^=pw-], .pw-row > div, img, .vega-embed')]
    .filter(e => e.offsetWidth > 1 && (e.scrollWidth > e.clientWidth + 1 && e.clientWidth
        && !e.title || e.getBoundingClientRect().right > innerWidth + 1))
    .map(e => e.outerHTML.slice(0, 200))"""


# The contrast of a button's text with its background, as WCAG 2 defines it.
_CONTRAST = """button => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(value => value / 255)
        .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
        .reduce((sum, value, at) => sum + value * [0.2126, 0.7152, 0.0722][at], 0.05);
    const style = getComputedStyle(button);
    return light(style.color) / light(style.backgroundColor);
}"""


@pytest.mark.parametrize(("theme", "width"), [("light", 1280), ("dark", 1024)])
def test_every_page_fits_and_has_a_headline(new_tab, theme, width):
    tab = new_tab(theme=theme)
    tab.page.set_viewport_size({"width": width, "height": 720})
    background = tab.page.get_by_test_id("stApp").evaluate("e => getComputedStyle(e).background")
    assert ("rgb(255, 255, 255)" in background) == (theme == "light")
    assert tab.button("Recommend").evaluate(_CONTRAST) >= 4.5
    tab.click("Recommend")
    for page in PAGES:
        tab.go(page.capitalize())
        assert len(tab.headline.inner_text().split()) >= 4
        assert not tab.main.get_by_role("alert").count()
        assert tab.page.evaluate(_CLIPPED) == []
        assert tab.main.get_by_role("tablist").evaluate_all(_OVERFLOWING) == []
    tab.go("Compare").page.set_viewport_size({"width": 860, "height": 720})
    assert tab.settle().main.locator(".pw-row > div").evaluate_all(_OVERFLOWING) == []


def test_brushing_the_histogram_leads_to_those_clips(tab, sample_data):
    offer = tab.brush(0.5, 0.9).button(re.compile(r"Show the \d+ clips from"))
    count, low, high = re.search(
        r"(\d+) clips from (\S+) s to (\S+) s", offer.inner_text()
    ).groups()
    seconds = open_corpus(sample_data / "speech", split="train").seconds
    assert int(count) == ((float(low) <= seconds) & (seconds <= float(high))).sum()
    expect(tab.press(offer).headline).to_contain_text(f"{count} clips")


def test_quick_moves_are_not_undone_by_the_controls_that_follow_them(tab):
    tab.go("Tune").type("Maximum (s)", 6)
    tab.page.get_by_role("slider").focus()
    for pause in (0, 210, 230, 260, 300, 350, 400, 210):  # around the slider's own delay
        tab.page.keyboard.press("ArrowLeft", delay=pause)
    expect(tab.sidebar).to_contain_text("≤ 5.2 s")
    expect(tab.settle().page.locator('input[aria-label="Maximum (s)"]')).to_have_value("5.2")
    expect(tab.type("Maximum (s)", "").sidebar).to_contain_text("no limit")


def test_browsing_to_a_folder(tab):
    tab.click("Browse").click("Up").choose("Folders (4)", "series").click("Open this folder")
    expect(tab.figure("Longest")).to_contain_text("steps")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)


def test_users_text_is_shown_as_typed(tab, tmp_path):
    said = "你好 مرحبا **bold** ![x](x.png) <b>b</b> :red[r] :smile: $a^2$ -> `c`"
    speaker, folder = "_甲_ [a](b) $x", tmp_path / "__数据__"
    rows = ["path\ttext\tspeaker"]
    for number in range(12):
        app_corpora.tone(folder / f"__{number}__.wav", 2 if number < 4 else 0.5)
        rows.append(f"__{number}__.wav\t{said}\t{speaker if number < 4 else 'other'}")
    (folder / "list.tsv").write_text("\n".join(rows), "utf-8")

    expect(tab.open(folder).main).to_contain_text("__数据__")
    expect(tab.click("By speaker").main.get_by_test_id("stVegaLiteChart")).to_contain_text(speaker)
    tab.go("Tune").type("Maximum (s)", 1)
    expect(tab.main).to_contain_text(f"The speaker “{speaker}” has")
    for page in ("Clips", "Batches"):
        expect(tab.go(page).main.locator(".pw-quote")).to_have_text(said)
    expect(tab.go("Clips").main.locator(".pw-name")).to_have_text("__0__.wav")


def test_a_finding_leads_to_its_clips_and_exclusions_travel(tab, tmp_path):
    tab.choose("Samples and recent folders", "Sample: a messy folder").go("Health")
    tab.click("Decode every clip")
    expect(tab.main).to_contain_text("Duplicates across splits: ")
    silent = tab.main.locator(".st-key-finding_silent")
    tab.press(silent.get_by_role("button", name="Exclude"))
    assert "silent" in tab.download("Problems as CSV", tmp_path).read_text("utf-8")
    tab.press(silent.get_by_role("button", name="Show clips"))
    expect(tab.button(re.compile("^Include"))).to_be_visible()
    name = tab.main.locator(".pw-name").inner_text()
    assert CollateConfig.load(tab.download("Save", tmp_path)).exclude == (name,)
    listed = tab.click(re.compile("^More")).download("Clips as CSV", tmp_path).read_text("utf-8")
    assert [line.split(",")[0] for line in listed.splitlines()] == ["id", name]
    assert next(csv.DictReader(listed.splitlines()))["excluded"] == "true"
    tab.page.keyboard.press("Escape")
    tab.go("Export").click("Manifests").click("Kaldi")
    with zipfile.ZipFile(tab.download("kaldi-manifests.zip", tmp_path)) as folders:
        files = b"".join(folders.read(each) for each in folders.namelist() if "wav.scp" in each)
    assert (b"/" in files, name.encode() in files) == (True, False)
