"""Work belongs to its corpus, and outlasts other folders, reloads and restarts."""

import itertools
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from support import app_corpora, peers
from support.corpora import build

from inspector import CollateConfig, open_corpus
from inspector.corpus.storage.folders import data_folder

expect = peers.require("playwright.sync_api").expect

FOLDER = "Folder or manifest"
# The app, with a writer of shards that waits until a file named `go` exists.
_HELD_WRITER = """
import os, time
from inspector.export import tfrecord
from inspector.ui.shell import main

def held(*arguments, progress, write=tfrecord.write.write_shards, **options):
    while not os.path.exists("go"):
        progress("Held", 1, 4)
        time.sleep(0.05)
    return write(*arguments, progress=progress, **options)

tfrecord.write_shards = held
if __name__ == "__main__":
    main()
"""


def test_work_comes_back_after_another_folder_a_typo_and_a_reload(new_tab, tmp_path):
    voice = app_corpora.common_voice(tmp_path / "voice")
    digits = app_corpora.digits(tmp_path / "digits")
    tab = new_tab().open(voice).choose("Split", "test").click("Scan options")
    tab.type("Text encoding", "cp1252").go("Tune").type("Maximum (s)", 2.5).type("Maximum (s)", 2)

    tab.open(tmp_path / "vioce")
    expect(tab.headline).to_have_text("No clips could be opened here")
    assert CollateConfig.load(tab.download("Save", tmp_path)).length.max_seconds == 2
    expect(tab.reload().open(digits).sidebar).to_contain_text("no limit")
    expect(tab.button("Undo")).to_be_disabled()
    tab.type("Maximum (s)", 0.5).reload().open(voice)
    expect(tab.sidebar).to_contain_text("≤ 2 s")
    expect(tab.page.get_by_role("combobox", name="Split")).to_have_value("test")
    expect(tab.click("Undo").sidebar).to_contain_text("≤ 2.5 s")

    fresh = new_tab().open(voice)
    expect(fresh.sidebar).to_contain_text("≤ 2.5 s")
    expect(fresh.sidebar).to_contain_text("Set: Text encoding.")
    expect(fresh.click("Undo").sidebar).to_contain_text("no limit")
    expect(fresh.open(digits).sidebar).to_contain_text("≤ 0.5 s")


def test_a_pattern_is_shown_as_it_is_typed_and_kept_with_a_joined_table(new_tab, tmp_path):
    files = {"c/ann-1.wav": 1, "c/bob-2.wav": 1, "c/odd.wav": 1, "s.csv": "id,wer\nodd,0.5\n"}
    build(tmp_path, files | {"c/birds.csv": "number,genus\n1,wren\n2,owl\n"})
    tab = new_tab().open(tmp_path / "c").click("Scan options")
    tab.box("File name pattern").press_sequentially("{speaker}-{id}.wav")
    expect(tab.sidebar).to_contain_text("bob-2.wav → speaker bob, id 2")
    expect(tab.sidebar).to_contain_text("No match for 1 of 3 files, such as odd.wav")
    tab.click("Apply the pattern").type("Table to join", tmp_path / "s.csv")
    tab.click("Manifest columns").choose("Column for id", "number")
    fresh = new_tab().open(tmp_path / "c")
    expect(fresh.sidebar).to_contain_text(
        "Set: File name pattern, Table to join, Manifest columns."
    )
    expect(fresh.page.locator("body")).to_contain_text("birds.csv were joined to 2 clips")
    expect(fresh.page.locator("body")).to_contain_text("s.csv was joined by id to 1 of 3 clips")


def test_two_tabs_on_one_corpus_keep_their_own(new_tab, tmp_path, sample_data):
    folder = app_corpora.digits(tmp_path / "kept")
    first = new_tab().open(folder).go("Tune").type("Maximum (s)", 0.5)
    address = first.page.url
    expect(first.reload().sidebar).to_contain_text("≤ 0.5 s")
    expect(first.box(FOLDER)).to_have_value(str(folder))

    twin = new_tab(first.page.url).type("Maximum (s)", 0.7)
    assert twin.page.url != address
    expect(first.reload().sidebar).to_contain_text("≤ 0.5 s")
    expect(first.open(sample_data / "series").open(folder).sidebar).to_contain_text("≤ 0.5 s")
    expect(twin.reload().sidebar).to_contain_text("≤ 0.7 s")

    fresh = new_tab()
    expect(fresh.sidebar).to_contain_text("no limit")
    fresh.choose("Samples and recent folders", re.compile("^kept"))
    expect(fresh.figure("Clips")).to_have_text("120")


def test_a_loaded_file_is_offered_to_a_corpus_with_work_and_goes_to_one_without(tab, tmp_path):
    one, other = app_corpora.digits(tmp_path / "one"), app_corpora.sounds(tmp_path / "other").parent
    CollateConfig().updated({"length.max_seconds": 0.6}).save(tmp_path / "team.json")
    tab.open(one).go("Tune").type("Maximum (s)", 0.4).open(other)
    tab.load_config(tmp_path / "team.json").reload().open(one)
    expect(tab.messages).to_contain_text("This corpus keeps its own config")
    expect(tab.sidebar).to_contain_text("≤ 0.4 s")
    expect(tab.click("Use that file here").sidebar).to_contain_text("From team.json, unchanged")
    expect(tab.click("Undo").sidebar).to_contain_text("≤ 0.4 s")
    tab.open(other).open(app_corpora.sounds(tmp_path / "new").parent)
    expect(tab.sidebar).to_contain_text(re.compile("From team.json, unchanged.*≤ 0.6 s"))


def test_an_older_tab_overwrites_nothing(new_tab):
    older, newer = new_tab().go("Tune"), new_tab().go("Tune")
    newer.type("Maximum (s)", 4)
    older.choose("Split", "test")
    fresh = new_tab()
    expect(fresh.sidebar).to_contain_text("≤ 4 s")
    expect(fresh.page.get_by_role("combobox", name="Split")).to_have_value("test")

    older.type("Maximum (s)", 5).type("Maximum (s)", 6)
    fresh = new_tab()
    expect(fresh.sidebar).to_contain_text("≤ 6 s")
    expect(fresh.click("Undo").click("Undo").sidebar).to_contain_text("≤ 4 s")


def test_the_command_lines_config_applies_once(new_tab, tmp_path):
    from support.browser import serve

    CollateConfig().updated({"length.max_seconds": 0.6}).save(tmp_path / "team.json")
    with serve(app_corpora.digits(tmp_path / "d"), "--config", tmp_path / "team.json") as server:
        new_tab(server.url).go("Tune").type("Maximum (s)", 0.5)
        expect(new_tab(server.url).sidebar).to_contain_text(re.compile("team.json.*≤ 0.5 s"))


def test_every_download_holds_what_was_just_typed(tab, tmp_path):
    def download(name, label, value):
        tab.box(label).fill(str(value))
        return tab.download(name, tmp_path)

    tab.open(app_corpora.digits(tmp_path / "digits")).go("Tune").click("Recommend")
    for limit in (0.5, 0.45, 0.4):
        config = CollateConfig.load(download("Save", "Maximum (s)", limit))
        assert config.length.max_seconds == limit >= max(config.batching.edges or [0])

    tab.settle().click("Scan options").go("Export").click("Manifests")
    for column in ("speaker", "voice"):
        pattern = f"id,{column}_age\n0_ada_0,30\n"
        (tmp_path / f"{column}.csv").write_text(pattern)
        bundle = download("manifests.zip", "Table to join", tmp_path / f"{column}.csv")
        with zipfile.ZipFile(bundle) as files:
            assert f"{column}_age".encode() in files.read(files.namelist()[0])
        tab.settle()
    tab.go("Clips").click(re.compile("^More"))
    assert len(tab.download("Clips as CSV", tmp_path).read_text("utf-8").splitlines()) == 121


def test_a_new_split_is_kept_clip_by_clip(tab, tmp_path):
    def exported():
        code = tab.go("Export").main.locator(".st-key-folder_snippet code").inner_text()
        (tmp_path / "collate.json").write_text(CollateConfig().to_json())
        opening = code[: code.index("    loader =")] + "    print(*corpus.clips['id'])"
        done = subprocess.run([sys.executable, "-c", opening], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr
        return set(done.stdout.decode().split())

    def speak(speakers):
        for speaker, take in itertools.product(speakers, range(4)):
            app_corpora.tone(tmp_path / "c" / f"{take}_{speaker}_0.wav", 0.3 + take / 10)

    speak("abcdefghij")
    tab.open(tmp_path / "c").click("Scan options")
    tab.box("File name pattern").fill("{label}_{speaker}_{}.wav")
    tab.click("Apply the pattern").go("Groups").click("New split").choose("Split by", "speaker")
    tab.type("Test (%)", 20).click("Make this split")
    before = open_corpus(tmp_path / "c", pattern="{label}_{speaker}_{}.wav").resplit(
        {"train": 0.7, "dev": 0.1, "test": 0.2}, by="speaker"
    )
    tested = before.select("test").clips
    one, other = sorted(set(tested["speaker"]))
    expect(tab.main).to_contain_text(f"Held out: {one}, {other}")

    speak("klmnopqrst")
    app_corpora.tone(tmp_path / "c" / f"9_{one}_0.wav", 0.3)
    tab.click("Rescan").choose("Split", "test")
    after = exported()
    assert after > {*tested["id"], f"9_{one}_0.wav"}
    assert len(after) == 17
    expect(tab.go("Overview").figure("Clips")).to_have_text("17")

    tab.click("Remove").click("Undo").choose("Split", "test").reload()
    assert exported() == after
    tab.go("Groups").click("New split")
    expect(tab.box("Test (%)")).to_have_value("20")
    expect(tab.click("Make this split").messages).to_contain_text("the splits in use")


def test_a_shard_form_and_its_outcome_belong_to_the_corpus(new_tab, tmp_path):
    digits, out = app_corpora.digits(tmp_path / "digits"), tmp_path / "out"
    tab = new_tab().open(digits).go("Export").click("TFRecord shards")
    tab.type("Output prefix", out / "digits").box("Shards").fill("two")
    expect(tab.click("Write shards").main).to_contain_text("“two” is not a whole number")
    assert not out.exists()

    tab = new_tab().open(digits).go("Export")
    expect(tab.main.get_by_role("alert")).to_contain_text("“two” is not a whole number")
    expect(tab.box("Output prefix")).to_have_value(str(out / "digits"))
    expect(tab.type("Shards", 2).click("Write shards").main).to_contain_text("in 2 shards")
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    tab.go("Groups").click("New split").click("Make this split").go("Export")
    expect(tab.main).to_contain_text("The clips or their splits have changed since")
    shutil.rmtree(out)
    expect(tab.reload().main).to_contain_text("have been moved or deleted")
    expect(tab.open(app_corpora.sounds(tmp_path / "other")).main).not_to_contain_text("deleted")


def test_the_releases_state_is_migrated_and_an_open_tab_survives_a_restart(new_tab, tmp_path):
    from support.browser import serve

    app_corpora.digits(tmp_path / "digits"), app_corpora.sounds(tmp_path / "sounds")
    old, tokens = tmp_path / "cache" / "app", {}
    old.mkdir(parents=True)
    for file in (Path(__file__).parent / "saved_by_release").iterdir():
        saved = file.read_text("ascii").replace("/corpora", str(tmp_path))
        (old / file.name).write_text(saved, "ascii")
        tokens["digits" in saved, "sounds" in saved] = file.stem
    env = {"PADWISE_CACHE_DIR": str(old.parent), "PADWISE_DATA_DIR": str(tmp_path / "data")}

    with serve(env=env) as server:
        bare = new_tab(server.url)
        expect(bare.main).to_contain_text(f"Last time you worked on {tmp_path}/sounds/list.csv")
        expect(bare.click("Continue with it").main).to_contain_text("Transcribed")
        expect(bare.open(tmp_path / "digits").sidebar).to_contain_text("≤ 0.5 s")
        bare.close()
        tab = new_tab(f"{server.url}/tune?tab={tokens[True, False]}")
        expect(tab.sidebar).to_contain_text(re.compile(r"≤ 0.5 s.*Excluded\s*1 clip"))
        tab.type("Maximum (s)", 0.6)
        before = tab.box("Maximum (s)").element_handle()
    shutil.rmtree(old.parent)
    with serve(env=env, port=server.port):
        tab.page.wait_for_function("box => !box.isConnected", arg=before)
        expect(tab.settle().type("Maximum (s)", 0.7).sidebar).to_contain_text("≤ 0.7 s")
        config = CollateConfig.load(tab.download("Save", tmp_path))
        assert (config.length.max_seconds, config.exclude) == (0.7, ("0_ada_0.wav",))
        expect(tab.click("Undo").click("Undo").sidebar).to_contain_text("≤ 0.5 s")


def test_a_shard_job_outlives_the_page(new_tab, tmp_path):
    from support.browser import ROOT, serve

    script = tmp_path / "server" / "held.py"
    shutil.copytree(ROOT / ".streamlit", script.parent / ".streamlit")
    script.write_text(_HELD_WRITER)
    digits = app_corpora.digits(tmp_path / "digits")
    with serve(script=script, cwd=script.parent) as server:
        tab = new_tab(server.url).open(digits).go("Export").click("TFRecord shards")
        tab.type("Output prefix", tmp_path / "out" / "digits").button("Write shards").click()
        expect(tab.main).to_contain_text("Writing digits… · Held · 1 of 4")
        tab.page.reload()
        expect(tab.main).to_contain_text("Writing digits… · Held · 1 of 4")
        expect(tab.button("Write shards")).to_be_disabled()
        expect(tab.click("Cancel").main).to_contain_text("Cancelled")

        tab.button("Write shards").click()
        expect(tab.main).to_contain_text("Held")
        tab.page.reload()
        (script.parent / "go").touch()
        expect(tab.main).to_contain_text(re.compile("Wrote 120 records .* from digits, to"))
        expect(tab.reload().main).to_contain_text("Wrote 120 records")
        tab.go("Tune").type("Maximum (s)", 0.5).go("Export")
        expect(tab.button("Write shards")).to_be_enabled()
        expect(tab.main).to_contain_text("These shards have an earlier config")


def test_runs_with_caches_of_their_own_share_no_data(monkeypatch, tmp_path):
    monkeypatch.delenv("PADWISE_DATA_DIR", raising=False)
    folders = []
    for cache in ("", tmp_path / "a", tmp_path / "b", tmp_path / "a"):
        monkeypatch.setenv("PADWISE_CACHE_DIR", str(cache))
        folders.append(data_folder())
    assert len(set(folders)) == 3
    assert not any(folder.is_relative_to(tmp_path) for folder in folders)
    monkeypatch.setenv("PADWISE_DATA_DIR", str(tmp_path / "data"))
    assert data_folder() == tmp_path / "data"
