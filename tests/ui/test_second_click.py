"""Controls and messages, on the second action and after it."""

import json
import re
import shutil

import numpy as np
import soundfile
from support import app_corpora, peers

from inspector import CollateConfig, make_dataloader, open_corpus

expect = peers.require("playwright.sync_api").expect


def saved(tab, folder):
    return CollateConfig.load(tab.download("Save", folder))


def test_an_error_outlasts_background_work(tab, tmp_path):
    tab.open(app_corpora.manifest(tmp_path / "data" / "large.jsonl", 25_000, text=False)).go("Tune")
    for label, value in (("Maximum (s)", "6"), ("Minimum (s)", "9")):
        tab.box(label).fill(value)
        tab.box(label).press("Enter")
    expect(tab.messages).to_contain_text("is above length.max_seconds")
    expect(tab.main).not_to_contain_text("stimate")
    expect(tab.click("Batching").messages).to_contain_text("is above length.max_seconds")
    expect(tab.type("Most clips", 16).messages).to_have_count(0)

    (tmp_path / "typo.json").write_text('{"version": 1, "length.max_seconds": 3}')
    tab.sidebar.get_by_test_id("stPopoverButton").click()
    tab.page.locator("input[type=file]").set_input_files(tmp_path / "typo.json")
    expect(tab.messages).to_contain_text("typo.json")
    tab.page.keyboard.press("Escape")
    expect(tab.main).not_to_contain_text("stimate")
    expect(tab.messages).not_to_contain_text("Did you mean 'length.max_seconds'")
    expect(tab.click("Dismiss").messages).to_have_count(0)


def test_a_confirmation_goes_with_its_settings_and_the_loaders_warnings_show(tab, tmp_path):
    length = {"length.max_seconds": 3, "length.too_long": "drop", "length.evaluation": "same"}
    CollateConfig().updated({"items.passthrough": ["age"]} | length).save(tmp_path / "team.json")
    tab.go("Tune").load_config(tmp_path / "team.json")
    expect(tab.click("Batching").messages).to_contain_text("Loaded team.json.")
    expect(tab.type("Most clips", 8).messages).to_have_count(0)
    expect(tab.main).to_contain_text("items.passthrough names 'age'")
    expect(tab.go("Export").main).to_contain_text("items.passthrough names 'age'")
    expect(tab.main).to_contain_text("length.evaluation")


def test_scan_options_store_columns_and_stay_unfolded(tab, tmp_path):
    tab.click("Scan options").open(app_corpora.sounds(tmp_path / "one")).click("Manifest columns")
    tab.choose("Column for text", re.compile("^target$")).click("Rescan")
    tab.press(tab.main.get_by_text("Log count"))
    expect(tab.main).to_contain_text("Transcribed")
    tab.open(app_corpora.sounds(tmp_path / "two", "path,sentence,speaker")).click("By speaker")
    expect(tab.reload().figure("Clips")).to_have_text("6")
    column = tab.page.get_by_role("combobox", name="Column for text")
    expect(column).to_have_value("sentence (detected)")
    expect(tab.main.get_by_role("alert")).to_have_count(0)


def test_presets_and_recommend_in_any_order(tab, tmp_path):
    voice = app_corpora.common_voice(tmp_path / "voice")
    tab.open(voice).go("Tune").click("Presets").click("Use Keyword spotting")
    expect(tab.button("Keyword spotting is in use")).to_be_disabled()
    expect(tab.click("Use wav2vec 2.0").figure("Audio lost")).to_have_text("0%")
    expect(tab.button("Use Keyword spotting")).to_be_enabled()
    tab.click("Recommend").click("Use Whisper").click("Recommend")
    expect(tab.sidebar).to_contain_text(re.compile(r"Preset\s*Whisper"))
    batch = next(iter(make_dataloader(open_corpus(voice, split="train"), saved(tab, tmp_path))))
    assert batch["inputs"].shape[1] == 480_000


def test_code_can_be_copied_and_charts_offer_no_csv(tab):
    tab.main.get_by_test_id("stVegaLiteChart").hover()
    expect(tab.main.locator("[data-testid=stElementToolbar] button:visible")).to_have_count(0)
    tab.context.grant_permissions(["clipboard-read", "clipboard-write"])
    block = tab.go("Export").main.locator(".st-key-folder_snippet")
    block.locator("code").hover()
    block.get_by_role("button", name=re.compile("copy", re.I)).click()
    assert "make_dataloader" in tab.page.evaluate("navigator.clipboard.readText()")


def leaky(folder):
    """Clip 0 is in train and test, and clip 1 in all three splits. Train's clip 0 has a twin."""
    rng = np.random.default_rng(0)
    for split in ("train", "dev", "test"):
        (folder / split).mkdir(parents=True)
        for number in range(4):
            soundfile.write(folder / split / f"{number}.wav", rng.normal(0, 0.1, 8000), 8000)
    for source, copy in (("0", "test/0"), ("1", "test/1"), ("1", "dev/1"), ("0", "train/2")):
        shutil.copy(folder / "train" / f"{source}.wav", folder / f"{copy}.wav")
    return folder


def test_findings_exclude_and_include_only_their_own(tab, tmp_path):
    def button(kind, name):
        return tab.main.locator(f".st-key-finding_{kind}").get_by_role("button", name=name)

    tab.open(leaky(tmp_path / "leaky")).go("Health").click("Decode every clip")
    button("duplicate", "Exclude").dblclick(delay=150)
    expect(button("duplicate", "Excluded")).to_be_disabled()
    assert saved(tab.settle(), tmp_path).exclude == ("train/2.wav",)
    copies = {"train/0.wav", "train/1.wav", "train/2.wav", "dev/1.wav"}
    assert set(saved(tab.press(button("split_leak", "Exclude")), tmp_path).exclude) == copies
    expect(tab.main).not_to_contain_text("Problems, file by file")
    expect(tab.go("Overview").main).to_contain_text("No problems were found")
    expect(tab.figure("Clips")).to_have_text("1")

    tab.go("Health").reload().press(button("split_leak", "Include"))
    assert saved(tab, tmp_path).exclude == ("train/2.wav",)
    expect(tab.messages).to_contain_text("Still excluded under another finding: 1 clip.")
    assert saved(tab.press(button("duplicate", "Include")), tmp_path).exclude == ()
    assert set(saved(tab.click("Undo").click("Undo"), tmp_path).exclude) == copies

    # The copies now share a split, and those that remain are the last.
    tab.go("Groups").click("New split").type("Dev (%)", 0).click("Make this split")
    expect(tab.go("Health").main.get_by_role("button", name=re.compile("Exclude$"))).to_have_count(
        0
    )
    expect(tab.main).not_to_contain_text("split leak")
    tab.click("Include all")
    expect(tab.main).not_to_contain_text("split leak")
    assert len(saved(tab.press(button("duplicate", "Exclude")), tmp_path).exclude) == 4
    expect(tab.go("Overview").main).not_to_contain_text("split leak")


def test_overview_counts_every_split_and_back_takes_one_press(tab, tmp_path):
    for number in range(8):
        app_corpora.tone(tmp_path / "corpus" / "train" / f"{number}.wav", 0.5)
        app_corpora.tone(tmp_path / "corpus" / "test" / f"{number}.wav", 2)
    cut = tmp_path / "corpus" / "test" / "0.wav"
    cut.write_bytes(cut.read_bytes()[:-3000])
    expect(tab.open(tmp_path / "corpus").main).to_contain_text("Other splits have 1 of them.")

    tab.click("By split").brush(0.6, 0.99).click(re.compile("Show the 8 clips from"))
    expect(tab.headline).to_contain_text("8 clips")
    tab.page.go_back()
    expect(tab.page.locator(".st-key-page_overview")).to_be_attached()
    tab.settle().page.go_forward()
    expect(tab.headline).to_contain_text("8 clips")
    assert "?tab=" in tab.page.url


def test_a_series_rate_converts_the_lengths(tab, tmp_path):
    tab.open(app_corpora.sensors(tmp_path / "sensors")).go("Tune").type("Maximum (steps)", 150)
    tab.click("Batching").type("Budget (steps)", 100)
    expect(tab.main.get_by_role("alert")).to_contain_text(re.compile(r"\d steps"))
    expect(tab.main.get_by_role("alert")).not_to_contain_text(re.compile(r"\d s\b"))
    steps = tab.type("Budget (steps)", 1000).figure("Batches").inner_text()
    expect(tab.click("Input").box("Rate (Hz)")).to_have_count(0)

    tab.click("Scan options").type("Series rate (steps a second)", 50)
    expect(tab.sidebar).to_contain_text(re.compile("≤ 3 s.* 20 s"))
    expect(tab.figure("Steps")).to_have_text(steps)
    expect(tab.click("Undo").sidebar).to_contain_text(re.compile("≤ 3 s.* 2 s"))
    tab.type("Series rate (steps a second)", "")
    expect(tab.sidebar).to_contain_text(re.compile("≤ 150 steps.* 100 steps"))


def test_charts_take_the_same_click_twice(tab):
    tab.go("Tune")
    for _ in range(2):
        box = tab.chart(1)
        tab.page.mouse.click(box["x"] + 0.4 * box["width"], box["y"] + 60, delay=50)
        expect(tab.sidebar).to_contain_text("≤")
        expect(tab.settle().click("Undo").sidebar).to_contain_text("no limit")
    tab.go("Compare")
    for _ in range(2):
        point = tab.main.locator("path[aria-label*='Batching: 3 buckets']")
        point.scroll_into_view_if_needed()
        point.click(force=True)
        expect(tab.sidebar).to_contain_text("3 buckets")
        expect(tab.settle().click("Undo").sidebar).to_contain_text("random")


def test_buckets_are_refitted_and_their_controls_go_with_them(tab):
    tab.go("Compare").press(tab.main.locator(".st-key-adopt_buckets button"))
    tab.go("Tune").type("Maximum (s)", 4).go("Compare")
    expect(tab.main.locator(".st-key-adopt_buckets button")).to_have_text("In use")
    row = tab.main.locator(".pw-row", has_text="Random batches within fixed ranges")
    point = tab.main.locator("path[aria-label*='Batching: 10 buckets']").get_attribute("aria-label")
    assert f"Padding: {row.locator('b').nth(1).inner_text()}" in point

    expect(tab.go("Tune").click("Batching").button("Fit edges")).to_be_visible()
    expect(tab.choose("Strategy", "Pools").button("Fit edges")).to_have_count(0)


def test_a_choice_leaves_nothing_behind(tab, tmp_path):
    def adopt(name):
        return tab.go("Compare").press(tab.main.locator(f".st-key-adopt_{name} button")).go("Tune")

    tab.open(app_corpora.digits(tmp_path / "digits")).go("Tune")
    tab.click("Padding").type("Multiple of", 2)
    for way in ("parts", "packed"):
        adopt(way).click("Input").choose("Features", "MFCC")
        assert float(tab.figure("Padding").inner_text().removesuffix("%")) < 30
        tab.choose("Features", "Waveform")
    assert saved(adopt("random"), tmp_path).padding.multiple_of == 2

    tab.open(app_corpora.common_voice(tmp_path / "voice")).click("Batching").click("Recommend")
    recommended = saved(tab, tmp_path)
    expect(tab.go("Compare").main.locator(".st-key-adopt_recommended button")).to_have_text(
        "In use"
    )
    assert saved(tab.go("Tune").type("Most shapes", 2), tmp_path).labels.width
    assert saved(tab.reload().type("Most shapes", ""), tmp_path) == recommended
    assert saved(tab.choose("Strategy", "Pools"), tmp_path).padding.to == "longest"
    expect(tab.type("Most shapes", 2).click("Reset").box("Most shapes")).to_have_value("")
    expect(tab.click("Undo").box("Most shapes")).to_have_value("2")


def test_controls_that_leave_the_page_set_nothing_over_a_slow_link(tab, tmp_path):
    before = saved(tab.go("Tune").click("Batching").click("Recommend"), tmp_path)
    tab.settle().page.evaluate("""() => {
        const send = WebSocket.prototype.send;
        WebSocket.prototype.send = function (message) {
            const copy = message.slice();
            setTimeout(() => send.call(this, copy), 600);
        };
    }""")
    for name, pause in (("Padding", 500), ("Input", 1800)):
        tab.button(name).click()
        tab.page.wait_for_timeout(pause)
    assert saved(tab.reload(), tmp_path) == before
    expect(tab.click("Undo").button("Undo")).to_be_disabled()


def test_picks_on_overview_narrow_the_filter(tab, tmp_path):
    folder = app_corpora.digits(tmp_path / "digits")
    clips = open_corpus(folder).clips.filter(speaker="ada")
    tab.open(folder).click("By speaker").chart()
    tab.main.locator("path[aria-label*='Speaker: ada']").nth(2).click(force=True)
    tab.click(f"Show the {len(clips)} clips").go("Overview").click("All").brush(0.1, 0.5)
    label = tab.button(re.compile("Show the .* from")).inner_text()
    count, low, high = map(float, re.findall(r"[\d.]+", label))
    assert 0 < count == clips["seconds"].is_between(low, high).sum()
    tab.click(re.compile("Show the .* from"))
    expect(tab.headline).to_contain_text(re.compile(f"^{count:.0f} clips with speaker ada.* from"))


def test_who_pays_and_the_list_of_cut_clips_agree_with_the_headline(tab, tmp_path):
    for number in range(30):
        noise = np.random.default_rng(number).normal(0, 0.1, 3000 + 200 * number)
        (tmp_path / "c" / "only").mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / "c" / "only" / f"{number}.wav", np.pad(noise, 4000), 8000)
    (tmp_path / "labels.csv").write_text("id,speaker\n" + "".join(f"{n},a\n" for n in range(30)))
    changes = {"audio.trim_db": 40, "length.max_seconds": 1, "augment.speeds": [0.9, 1.1]}
    CollateConfig().updated(changes).save(tmp_path / "c.json")
    tab.open(tmp_path / "c").click("Scan options").type("Table to join", tmp_path / "labels.csv")
    tab.load_config(tmp_path / "c.json").go("Tune")
    cells = tab.main.locator(".pw-table tr").nth(1).locator("td").all_inner_texts()
    assert cells[4] == tab.figure("Audio lost").inner_text()
    expect(tab.main.locator(".pw-head")).to_contain_text(f"{cells[2]} clips cropped")
    tab.click("Hear what is cut").click(f"Show the {cells[2]} clips cropped or dropped")
    expect(tab.headline).to_contain_text(f"{cells[2]} clips cropped or dropped")


def test_the_json_editor_keeps_edits_with_a_typo(tab):
    editor = tab.go("Tune").click("Every setting").click("JSON").main.locator("textarea")
    values = json.loads(editor.input_value())
    values["length"]["max_seconds"], values["batching"]["batch_size"] = 4, 7
    for typo in (",", "}"):
        editor.fill(json.dumps(values) + typo)
        editor.press("Control+Enter")
        expect(tab.settle().main.get_by_role("alert")).to_contain_text("not valid JSON")
        expect(editor).to_have_value(json.dumps(values) + typo)
    editor.fill(json.dumps(values))
    editor.press("Control+Enter")
    expect(tab.sidebar).to_contain_text(re.compile("≤ 4 s.*7 clips"))
    expect(tab.main.get_by_role("alert")).to_have_count(0)


def test_an_emptied_cap_and_an_idle_ctc_check_are_explained(tab):
    tab.go("Tune").click("Batching").type("Most clips", "")
    expect(tab.messages).to_contain_text("set a budget and then empty Most clips")
    tab.type("Budget (s)", 100).type("Most clips", "")
    expect(tab.box("Most clips")).to_have_value("")

    expect(tab.click("CTC check").main).to_contain_text("no transcript can fail at this stride")
    expect(tab.main.locator(".pw-good")).to_have_count(0)
    tab.type("Samples per frame", 320)
    expect(tab.main.locator(".pw-good")).to_contain_text("At 50 frames a second")
