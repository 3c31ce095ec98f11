"""What people come to do, from start to finish in a browser."""

import json
import re
import subprocess
import sys
import zipfile

import pytest
from support import app_corpora, peers

from inspector import CollateConfig, make_dataloader, open_corpus
from inspector.wording import percent

expect = peers.require("playwright.sync_api").expect


def run(script, cwd):
    done = subprocess.run([sys.executable, script], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def heard(tab, seconds):
    """Wait until the player holds so many seconds of audio."""
    length = "document.querySelector('audio')?.duration"
    tab.page.wait_for_function(f"Math.abs({length} - {seconds}) < 0.01")


def test_from_a_folder_to_a_loader_that_matches_the_screen(tab, sample_data, tmp_path):
    corpus = open_corpus(sample_data / "speech", split="train")
    expect(tab.figure("Clips")).to_have_text(str(len(corpus)))
    expect(tab.main.get_by_test_id("stVegaLiteChart")).to_contain_text("Length (s)")

    tab.go("Clips")
    expect(tab.main.locator(".pw-lane img").first).to_be_visible()
    heard(tab, corpus.seconds.max())

    tab.go("Tune").type("Maximum (s)", 4.5).click("Padding").choose("Side", "Left")
    tab.choose("Fill with", "Reflect").click("Batching").choose("Strategy", "Pools")
    expect(tab.sidebar).to_contain_text("pools of")
    shown = {name: tab.figure(name).inner_text() for name in ("Padding", "Audio lost", "Steps")}
    peak = tab.figure("Peak").inner_text()

    tab.go("Batches")
    first_shape = tab.main.locator("tr", has_text="inputs").locator("td").nth(1).inner_text()
    config = CollateConfig.load(tab.go("Export").download("Download collate.json", tmp_path))
    assert (config.length.max_seconds, config.padding.side) == (4.5, "left")
    assert config.padding.mode == "reflect"

    batches = list(make_dataloader(corpus, config))
    real = sum(int(batch["mask"].sum()) for batch in batches)
    sizes = [batch["mask"].numel() for batch in batches]
    rate = config.audio.sample_rate
    assert shown == {
        "Padding": percent(1 - real / sum(sizes)),
        "Audio lost": percent(1 - real / rate / corpus.seconds.sum()),
        "Steps": str(len(batches)),
    }
    assert float(peak.removesuffix(" s")) == pytest.approx(max(sizes) / rate, rel=0.006)
    assert first_shape == str(list(batches[0]["inputs"].shape))


def test_common_voice_to_a_running_loop_in_five_clicks(tab, tmp_path):
    tab.open(app_corpora.common_voice(tmp_path / "voice")).click("Recommend")
    expect(tab.main).to_contain_text("Recommended: padding")
    tab.go("Export").download("Download collate.json", tmp_path)
    snippet = tab.main.locator(".st-key-folder_snippet code").inner_text()
    assert tab.clicks + 1 <= 5  # the last one copies the snippet
    assert 'split="train"' in snippet
    (tmp_path / "loop.py").write_text(snippet, "utf-8")
    assert f"epoch 0: {tab.figure('Steps').inner_text()} steps" in run("loop.py", tmp_path)


def test_a_maximum_length_for_digits_with_mfccs(tab, tmp_path):
    folder = app_corpora.digits(tmp_path / "digits")
    tab.open(folder).go("Tune").click("Input").choose("Features", "MFCC")
    tab.click("Length").click("p90")
    expect(tab.main).to_contain_text("The speaker “slow” has")
    expect(tab.main.locator(".pw-table tr").nth(1)).to_contain_text("slow ⚠")

    tab.click("Hear what is cut")
    config = CollateConfig.load(tab.download("Save", tmp_path))
    assert (config.features.kind, config.padding_mode) == ("mfcc", "silence")
    limit, longest = config.length.max_seconds, open_corpus(folder).seconds.max()
    tab.button("Cropped").click()
    playhead = tab.page.get_by_role("slider", name="Playhead")
    tab.page.wait_for_function("document.querySelector('audio').ended")
    assert float(playhead.get_attribute("aria-valuemax")) == pytest.approx(longest, abs=0.01)
    assert float(playhead.get_attribute("aria-valuenow")) >= limit - 0.01
    tab.button("Kept").click()
    heard(tab, limit)

    tab.click("clips cropped or dropped")
    expect(tab.headline).to_contain_text("12 clips cropped or dropped")


def test_sensor_files_to_shards_and_a_tensorflow_pipeline(tab, tmp_path):
    tab.open(app_corpora.sensors(tmp_path / "sensors"))
    expect(tab.figure("Clips")).to_have_text("24")
    expect(tab.figure("Longest")).to_contain_text("steps")
    tab.click("Recommend").go("Export").click("TFRecord shards")
    tab.type("Output prefix", tmp_path / "out" / "runs").type("Shards", 2).click("Write shards")
    expect(tab.main).to_contain_text("Wrote 24 records in 2 shards")
    assert len(list((tmp_path / "out").glob("runs.tfrecord-*-of-00002"))) == 2

    peers.require("tensorflow")
    code = (
        "import runs_reader\n"
        "shapes = [batch['inputs'].shape for batch in runs_reader.load()]\n"
        "print(sum(shape[0] for shape in shapes), {shape[2] for shape in shapes})\n"
    )
    (tmp_path / "out" / "train.py").write_text(code)
    assert run("train.py", tmp_path / "out").strip() == "24 {4}"


def test_a_manifest_alone_to_lhotse_settings_and_a_report(tab, tmp_path):
    tab.open(app_corpora.manifest(tmp_path / "data" / "train.jsonl", 600))
    expect(tab.main).to_contain_text("(lengths only)")
    expect(tab.go("Clips").main).to_contain_text("gives lengths only")
    tab.go("Tune").click("Recommend").go("Compare")
    tab.press(tab.main.locator(".st-key-adopt_buckets button"))
    expect(tab.sidebar).to_contain_text("buckets")

    tab.go("Export").click("Bundles and other toolkits").click("Lhotse")
    expect(tab.main).to_contain_text("Padding predicted with Lhotse")
    with zipfile.ZipFile(tab.download("lhotse.zip", tmp_path)) as bundle:
        assert any(b"duration_bins" in bundle.read(name) for name in bundle.namelist())
    padding = tab.figure("Padding").inner_text()
    report = tab.click("Report").download("report.html", tmp_path).read_text("utf-8")
    assert padding in report
    assert not re.search(r'(src|href)="https?:', report)


def test_a_colleagues_config_changes_by_one_value_only(tab, tmp_path):
    theirs = CollateConfig().updated(
        {
            "audio.sample_rate": 11025,
            "length": {"min_seconds": 0.0123456789, "max_seconds": 777.123456789},
            "features": {"kind": "log_mel", "n_mels": 23, "top_db": None, "fmax": 3999.5},
            "padding": {"mode": "constant", "value": -11.512925464970229, "multiple_of": 7},
            "batching": {"strategy": "pools", "batch_size": 5000, "seed": 2**63 + 1},
            "batching.edges": [0.5, 1 / 3 + 1],
            "items.passthrough": ["speaker", 3],
            "exclude": ["elsewhere/**a**.wav"],
        }
    )
    theirs.save(tmp_path / "theirs.json")
    tab.load_config(tmp_path / "theirs.json").open(app_corpora.digits(tmp_path / "digits"))
    tab.go("Tune")
    before = tab.figure("Steps").inner_text()
    for panel in ("Padding", "Input", "Presets", "Every setting"):
        tab.click(panel)
    for section in ("features", "batching", "items", "JSON"):
        tab.click(re.compile(f"^{section}$"))
    tab.click("Batching").type("Most clips", 8)
    expect(tab.figure("Steps")).not_to_have_text(before)
    mine = tab.go("Export").download("Download collate.json", tmp_path)
    assert json.loads(mine.read_bytes()) == theirs.updated({"batching.batch_size": 8}).to_dict()
