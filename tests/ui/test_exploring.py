"""The clip viewer, the filter, Batches and Groups, in a real browser."""

import csv
import re
from itertools import pairwise

import numpy as np
import pytest
from support import app_corpora, peers

from inspector import CollateConfig, open_corpus

peers.require("playwright")
from support.browser import expect  # noqa: E402

FILTER = re.compile(r"filter_list\s*Filter")


def playhead(tab):
    return tab.page.get_by_role("slider", name="Playhead")


def at(tab):
    return float(playhead(tab).get_attribute("aria-valuenow"))


def point(tab, across, down=0.1):
    playhead(tab).scroll_into_view_if_needed()
    box = playhead(tab).bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def drag(tab, start, stop):
    tab.page.mouse.move(*start)
    tab.page.mouse.down()
    tab.page.mouse.move(*stop, steps=4)
    tab.page.mouse.up()


def until(tab, test):
    """Wait for something of the one audio element."""
    tab.page.wait_for_function(f"(audio = document.querySelector('audio')) && ({test})")


def name(tab):
    return tab.main.locator(".pw-name")


def chip(tab, words):
    return tab.page.get_by_role("button", name=re.compile(f"^Remove the filter: .*{words}"))


def use(tab, folder, changes):
    path = folder.parent / "settings.json"
    path.write_text(CollateConfig().updated(changes).to_json(), "utf-8")
    return tab.open(folder).load_config(path)


@pytest.fixture
def tones(tmp_path):
    """Clips of 8, 7, ... 1 s, named by their lengths."""
    for seconds in range(1, 9):
        app_corpora.tone(tmp_path / "tones" / f"{seconds}s.wav", seconds)
    return tmp_path / "tones"


def test_playing_seeking_and_looping_need_no_server(tab, tones):
    tab.open(tones).go("Clips")
    expect(tab.main.locator(".pw-lane img")).to_have_count(3)
    tab.page.evaluate("() => { WebSocket.prototype.send = () => { window.sent = true } }")
    for across in (0.75, 0.25):
        tab.page.mouse.click(*point(tab, across))
        assert at(tab) == pytest.approx(8 * across, abs=0.02)
    tab.page.keyboard.press("ArrowRight")
    assert at(tab) == pytest.approx(2.16, abs=0.02)
    tab.page.keyboard.press("Space")
    until(tab, "audio.currentTime > 2.4")
    tab.page.keyboard.press("Space")
    until(tab, "audio.paused")
    assert 2.3 < at(tab) < 8
    drag(tab, point(tab, 0.5), point(tab, 0.55))
    tab.button("Loop").click()
    until(tab, "audio.loop && !audio.paused && Math.abs(audio.duration - 0.4) < 0.02")
    assert 3.98 <= at(tab) <= 4.42
    tab.page.mouse.move(*point(tab, 0.25, 0.6))
    expect(tab.main.locator(".pw-tip")).to_have_text(re.compile(r"^2\.0\d s · [\d,]+ Hz$"))
    assert tab.page.evaluate("window.sent") is None


def test_a_zoom_sharpens_and_can_be_repeated_and_undone(tab, tones):
    tab.open(tones).go("Clips")
    image = tab.main.locator(".pw-lane img").first
    for middle in (3, 2.75):
        before = image.get_attribute("src")
        drag(tab, point(tab, 0.25), point(tab, 0.5))
        tab.page.keyboard.press("z")
        expect(image).not_to_have_attribute("src", before)
        tab.page.mouse.click(*point(tab, 0.5))
        assert at(tab) == pytest.approx(middle, abs=0.02)
    tab.button("Zoom out").click()
    tab.page.mouse.click(*point(tab, 0.5))
    assert at(tab) == pytest.approx(4, abs=0.02)


def test_keys_review_clips_faster_than_the_server_answers(tab, tones, tmp_path):
    use(tab, tones, {"length.max_seconds": 2.5}).go("Clips").click(FILTER)
    tab.choose("Filter by", "What the config does").choose("The clip is", re.compile("^cropped$"))
    tab.page.keyboard.press("Escape")
    expect(tab.headline).to_contain_text("6 clips cropped")
    playhead(tab).click()
    for key in ("x", "ArrowDown", "ArrowDown", "x", "x", "ArrowDown"):
        tab.page.keyboard.press(key)
    expect(name(tab)).to_have_text("5s.wav")
    expect(tab.main.locator(".pw-struck td:first-child")).to_have_text(["8s.wav", "6s.wav"])
    tab.settle().button("Exclude this clip").dblclick()
    expect(tab.settle().sidebar).to_contain_text("3 clips")
    tab.page.keyboard.press("i")
    expect(tab.main.locator(".pw-struck")).to_have_count(2)


def test_what_is_cropped_is_shaded_and_heard_alone(tab, tones):
    use(tab, tones, {"length.max_seconds": 7.5}).go("Clips")
    shade, whole = tab.main.locator(".pw-removed").bounding_box(), playhead(tab).bounding_box()
    assert shade["width"] / whole["width"] == pytest.approx(0.5 / 8, abs=0.005)
    for _ in range(2):
        tab.button("Cropped").click()
        until(tab, "!audio.paused")
        assert at(tab) >= 7.5
        until(tab, "audio.ended")
    tab.button("Kept").click()
    until(tab, "!audio.paused && audio.duration === 7.5")


def test_a_long_recording_is_entered_anywhere_and_plays_on(tab, tmp_path):
    app_corpora.tone(tmp_path / "long" / "talk.wav", 300)
    tab.open(tmp_path / "long").go("Clips")
    strip = tab.main.locator(".pw-overview")
    expect(strip.locator("img")).to_be_visible()
    strip.click()
    expect(playhead(tab)).to_have_attribute("aria-valuenow", re.compile(r"^1(49|50)"))
    tab.page.mouse.click(*point(tab, 0.995))
    tab.page.keyboard.press("Space")
    expect(playhead(tab)).to_have_attribute("aria-valuenow", re.compile(r"^21[1-9]"))


def test_the_filter_narrows_sorts_downloads_and_lasts(tab, tmp_path):
    corpus = open_corpus(app_corpora.digits(tmp_path / "digits"))
    tab.open(corpus.path).go("Clips").type("Search", "SLOW").click(FILTER).type("From (s)", 1)
    wanted = corpus.clips.filter(speaker="slow").sort("seconds")
    wanted = wanted.filter(wanted["seconds"] >= 1)["id"].to_list()
    tab.page.keyboard.press("Escape")
    headline = f"{len(wanted)} clips from 1 s up, with “SLOW”"
    expect(tab.headline).to_contain_text(headline)
    for column, first in (
        ("Length (s)", wanted[0]),
        ("Length (s)", wanted[-1]),
        ("Clip", min(wanted)),
        ("Clip", max(wanted)),
    ):
        tab.press(tab.main.locator("th").get_by_role("button", name=column))
        expect(name(tab)).to_have_text(first)
    tab.click("Rescan").page.reload()
    expect(tab.settle().headline).to_contain_text(headline)
    listed = tab.click(re.compile("^More")).download("Clips as CSV", tmp_path)
    assert {row["id"] for row in csv.DictReader(listed.read_text("utf-8-sig").splitlines())} == set(
        wanted
    )
    tab.page.keyboard.press("Escape")
    expect(tab.press(chip(tab, "from 1 s")).headline).to_contain_text("40 clips with “SLOW”")
    expect(tab.press(chip(tab, "SLOW")).headline).to_contain_text("120 clips, ")
    tab.press(tab.page.get_by_role("button", name="Next page"))
    expect(tab.main.locator(".pw-viewer")).to_contain_text("51 of 120")


def test_any_row_of_a_batch_opens_in_the_viewer(tab, tones):
    use(tab, tones, {"length.max_seconds": 6.5}).go("Batches")
    expect(tab.page.get_by_role("button", name=re.compile(r"\(cropped\)"))).to_have_count(2)
    for clip, words in (
        ("8s.wav", "Cropped by 1.5 s"),
        ("2s.wav", "Kept whole"),
        ("8s.wav", "1.5 s"),
    ):
        tab.press(tab.page.get_by_role("button", name=re.compile(rf"^Row \d: {clip}")))
        expect(name(tab)).to_have_text(clip)
        expect(tab.main.locator(".pw-viewer")).to_contain_text(words)
    expect(tab.click("Show these clips").headline).to_contain_text("8 clips of batch 1")


def test_groups_make_a_split_and_lead_to_their_clips(tab, tmp_path):
    tab.open(app_corpora.digits(tmp_path / "digits")).go("Groups")
    for speaker in ("slow", "ada"):
        tab.choose("Group by", "By speaker")
        tab.press(tab.main.get_by_role("cell", name=speaker))
        expect(tab.headline).to_contain_text(f"40 clips with speaker {speaker}")
        tab.page.go_back()
        expect(tab.main.get_by_role("columnheader", name="Match")).to_be_visible()
    tab.click("New split").click("Make this split")
    expect(tab.headline).to_contain_text("All 3 speakers in evaluation")
    tab.choose("Split by", "speaker").type("Dev (%)", 0).choose("Or test on exactly these", "slow")
    tab.page.keyboard.press("Escape")
    expect(tab.click("Make this split").headline).to_contain_text("The median length is")
    tab.click("what to do, and the clips").click("Show clips")
    expect(tab.headline).to_contain_text("40 clips under “Splits that differ")


def test_a_character_and_a_box_lead_to_their_clips(tab, tmp_path):
    tab.open(app_corpora.common_voice(tmp_path / "voice")).go("Groups").click("Transcripts")
    box = tab.main.get_by_test_id("stVegaLiteChart").bounding_box()
    drag(tab, (box["x"] + box["width"] / 2, box["y"] + 150), (box["x"] + box["width"], box["y"]))
    offer = tab.button(re.compile("in the box"))
    count = int(re.search(r"\d+", offer.inner_text())[0])
    assert 0 < count < 42
    expect(tab.press(offer).headline).to_contain_text(f"{count} clips from")
    tab.go("Groups").click("Transcripts")
    tab.press(tab.page.get_by_role("button", name=re.compile("^A: U")))
    expect(tab.headline).to_contain_text(re.compile(f"^{count} clips from .* the character “A”"))


def test_picks_narrow_the_filter_and_pages_leave_out_the_excluded(tab, tmp_path):
    tab.open(app_corpora.digits(tmp_path / "digits")).go("Groups").choose("Group by", "By speaker")
    tab.press(tab.main.get_by_role("cell", name="slow")).go("Groups").click("Class balance")
    tab.press(tab.main.get_by_role("cell", name="7", exact=True))
    expect(tab.headline).to_contain_text("4 clips with speaker slow, with label 7")
    expect(tab.click("Exclude this clip").headline).to_contain_text("3 clips with")
    expect(tab.main).to_contain_text("also has 1 excluded clip")
    expect(tab.go("Groups").headline).to_contain_text("119 clips")
    expect(tab.main.get_by_role("row", name=re.compile("^7 "))).to_contain_text("11 (")


def test_the_sidebars_split_works_after_its_chip_is_removed(tab, tmp_path):
    tab.open(app_corpora.common_voice(tmp_path / "voice")).go("Clips")
    expect(tab.press(chip(tab, "in split train")).headline).to_contain_text("42 clips")
    expect(tab.choose("Split", "test").headline).to_contain_text(re.compile("^6 clips"))
    tab.press(chip(tab, "in split test"))
    expect(tab.press(chip(tab, "in every split")).headline).to_contain_text(re.compile("^6 clips"))
    tab.go("Groups").press(tab.main.get_by_role("cell", name="test"))
    expect(tab.choose("Split", "train").headline).to_contain_text("36 clips, ")


def test_a_small_split_is_not_said_to_look_alike(tab, tmp_path):
    for number in range(23):
        app_corpora.tone(
            tmp_path / "c" / ("train" if number > 2 else "test") / f"{number}.wav", 0.1
        )
    expect(tab.open(tmp_path / "c").go("Groups").headline).to_have_text(
        "Too small to compare: test (3 clips)"
    )


def test_a_zoomed_view_follows_the_playhead(tab, tones):
    tab.open(tones).go("Clips")
    drag(tab, point(tab, 0.25), point(tab, 0.3))
    for key in ("z", "Space"):
        tab.page.keyboard.press(key)
    until(tab, "audio.currentTime > 3")
    tab.page.keyboard.press("Space")
    until(tab, "audio.paused")
    image = tab.main.locator(".pw-lane img").first
    expect(image).to_have_attribute("style", re.compile(r"width: (99\.|100)"))  # sharp again
    for _ in range(2):
        paused = at(tab)
        tab.page.mouse.click(*point(tab, 0.001))
        assert paused - 0.42 < at(tab) <= paused + 0.01
        for _ in range(2):
            tab.page.keyboard.press("ArrowLeft")
    expect(tab.button("Zoom out")).to_be_visible()


def test_a_length_filter_takes_numbers_and_follows_the_rate(tab, tmp_path):
    tab.open(app_corpora.sensors(tmp_path / "runs")).go("Clips").click(FILTER)
    expect(tab.type("To (steps)", "nan").messages).to_contain_text("“nan” is not a number")
    count = tab.type("To (steps)", 100).headline.inner_text().split()[0]
    tab.page.keyboard.press("Escape")
    tab.click("Scan options").type("Series rate (steps a second)", 50)
    expect(tab.headline).to_contain_text(f"{count} clips up to 2 s")


def test_the_numbers_of_many_lanes_keep_apart(tab, tmp_path):
    (tmp_path / "wide").mkdir()
    np.savetxt(tmp_path / "wide" / "run.txt", np.random.default_rng(0).normal(size=(90, 22)))
    numbers = tab.open(tmp_path / "wide").go("Clips").main.locator(".pw-lane-ticks span")
    expect(numbers).to_have_count(44)
    boxes = numbers.evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    boxes.sort(key=lambda box: box["top"])
    assert min(below["top"] - above["bottom"] for above, below in pairwise(boxes)) >= 4
