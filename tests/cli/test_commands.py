import csv
import json
import re
import subprocess
import sys

import pytest
import torch
from support.corpora import build
from support.making import class_folders, config

from inspector import CollateConfig, CollateError, make_dataloader, open_corpus
from inspector.plan import preset_of


@pytest.fixture
def padwise(command, tmp_path):
    """Run the command in a folder with `data/` and `c.json`: (exit code, stdout, stderr)."""
    class_folders(tmp_path / "data" / "train", count=30)
    class_folders(tmp_path / "data" / "test", count=6, seed=1)
    (tmp_path / "data" / "train" / "no" / "[bold]empty.wav").touch()
    config(length={"max_seconds": 0.5}, batching={"batch_size": 4}).save("c.json")
    return command


def test_scan_as_json_and_csv(padwise, tmp_path):
    code, out, err = padwise("scan data --json --clips out/clips.csv --problems p.csv")
    result = json.loads(out)
    assert (code, result["layout"], result["clips"]) == (0, "folder", 36)
    assert [sorted(p) for p in result["problems"]] == [["kind", "message", "path"]]
    assert "every clip of all splits (train, test)" in err
    with open("out/clips.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert " ".join(rows[0]) == "id path seconds sample_rate channels label text speaker split"
    assert sum(float(row["seconds"]) for row in rows) == pytest.approx(result["total_seconds"])
    assert "empty.wav" in (tmp_path / "p.csv").read_text("utf-8")


def test_scan_marks_the_clips_that_a_config_excludes(padwise):
    def rows(flags=""):
        assert padwise(f"scan data --clips clips.csv --overwrite {flags}")[0] == 0
        with open("clips.csv", encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    config(exclude=(ids := [rows()[3]["id"]])).save("x.json")
    assert [row["id"] for row in rows("--config x.json") if row["excluded"] == "true"] == ids


def test_scan_shows_names_as_typed(padwise):
    code, out, _ = padwise("scan data --split train --verify --no-cache")
    assert code == 0
    assert "train/no/[bold]empty.wav" in out


def test_a_scan_with_no_usable_clip_lists_why(padwise, tmp_path):
    (tmp_path / "hollow").mkdir()
    (tmp_path / "hollow" / "a.wav").touch()
    code, out, err = padwise("scan hollow --json")
    assert (code, json.loads(out)["clips"], json.loads(out)["problems"][0]["kind"]) == (
        2,
        0,
        "empty",
    )
    assert "error:" in err


def test_plan_is_what_the_loader_does(padwise):
    code, out, _ = padwise("plan data --split train --config c.json --json --world-size 3")
    loader = make_dataloader(
        open_corpus("data", split="train"), CollateConfig.load("c.json"), rank=0, world_size=3
    )
    assert (code, json.loads(out)["steps"]) == (0, len(list(loader)))
    assert {"padding", "lost", "repeat_rate", "peak_seconds"} < set(json.loads(out))


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("scan data --fail-on-problems", 1),
        ("plan data --config c.json --max-padding 5%", 1),
        ("plan data --config c.json --max-lost 0.001", 1),
        ("plan data --config c.json --max-padding 0.9 --max-lost 50%", 0),
    ],
)
def test_thresholds(padwise, line, code):
    assert padwise(line)[0] == code


def test_recommend_writes_a_config_that_compare_and_report_take(padwise, tmp_path):
    code, out, _ = padwise("recommend data --out r.json --batch-size 8")
    assert (code, out[:8]) == (0, "padding ")
    assert CollateConfig.load("r.json").labels.vocabulary == ("no", "stop", "yes")
    rows = json.loads(padwise("compare data --config r.json --json")[1])
    assert [row["strategy"] for row in rows[:4]] == ["random", "sorted", "buckets", "pools"]
    assert {"parts", "packed"} < {row["name"] for row in rows}
    assert "attention" in padwise("compare data")[1]
    assert padwise("report data --config r.json --out r.html")[0] == 0
    assert "<img" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    "target", ["torch", "tensorflow", "lhotse", "nemo", "speechbrain", "transformers"]
)
def test_export(padwise, tmp_path, target):
    code, out, _ = padwise(f"export data --split train --config c.json --to {target} --out out")
    assert code == 0
    assert "Predicted padding" in out
    assert any((tmp_path / "out").iterdir())


def test_tfrecord_writes_shards_that_scan_and_resumes(padwise):
    assert padwise("tfrecord data --out shards/all --shards 3")[0] == 0
    assert "3 already there" in padwise("tfrecord data --out shards/all --shards 3")[1]
    assert json.loads(padwise("scan shards --json")[1])["clips"] == 36


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scan nowhere", "nowhere"),
        ("scan data --split tarin", "train, test"),
        ("scan data --layout nope", "nope"),
        ("scan data --column text", "ROLE=NAME"),
        ("scan data --clips data/clips.csv", "only reads"),
        ("scan data --clips c.json/clips.csv", "Can't write"),
        ("plan data --config absent.json", "absent.json"),
        ("plan data --config data", "Can't read the config"),
        ("plan data --config c.json --max-lost 7", "percentage"),
        ("plan data", "--config"),
        ("scan data --resplit-by label", "--resplit 80/10/10"),
        ("scan data --resplit 80/x", "80/10/10"),
        ("scan data --text-encoding klingon", "klingon"),
        ("recommend data --out r.json --preset bert", "wav2vec2"),
        ("recommend data --out r.json --batch-seconds -1", "batch_seconds"),
        ("export data --config c.json --to jax --out out", "speechbrain"),
        ("tfrecord data --out s --encoding mp3", "flac"),
        ("app --host 0.0.0.0 --no-browser", "--root"),
    ],
)
def test_a_mistake_exits_2_with_a_message(padwise, line, message):
    code, out, err = padwise(line)
    assert (code, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    "changes",
    [
        {"labels.kind": "class", "labels.vocabulary": ["no"]},
        {"features.kind": "mfcc", "features.fmax": 9000},
        {"features.kind": "mfcc", "features.mean": [0, 0], "features.std": [1, 1]},
        {"batching.batch_seconds": 0.1},
        {"batching.batch_size": 99, "batching.drop_last": True},
        {"length.min_seconds": 9},
    ],
)
def test_plan_refuses_what_the_loader_refuses(padwise, changes):
    (settings := config().updated(changes)).save("c.json")
    with pytest.raises(CollateError) as caught:
        list(make_dataloader(open_corpus("data", split="train"), settings))
    code, out, err = padwise("plan data --split train --config c.json")
    assert (code, out) == (2, "")
    assert str(caught.value) in err


@pytest.mark.parametrize("line", ["plan data", "export data --to torch --out out"])
def test_the_loaders_warnings_are_printed_once(padwise, line):
    config(items={"passthrough": ["accent"]}, exclude=["gone.wav"]).save("c.json")
    code, _, err = padwise(f"{line} --config c.json")
    assert (code, err.count("'accent'"), err.count("gone.wav")) == (0, 1, 1)


def test_a_resplit_comes_before_the_split_and_travels_in_the_export(padwise, tmp_path):
    assert json.loads(padwise("scan data --resplit 50/25/25 --json")[1])["splits"] == {
        "train": 18,
        "dev": 9,
        "test": 9,
    }
    flags = "--resplit test=yes --resplit-by label --split test"
    assert json.loads(padwise(f"plan data --config c.json --json {flags}")[1])["clips"] == 12
    padwise(f"export data --config c.json --to tensorflow --out out {flags}")
    assert ".resplit(" in (tmp_path / "out/example.py").read_text("utf-8")


def test_text_is_read_in_the_encoding_that_is_named(padwise, tmp_path):
    (tmp_path / "m.csv").write_bytes("duration,text\n1.5,да\n".encode("cp1251"))
    assert padwise("scan m.csv --text-encoding cp1251 --clips out.csv")[0] == 0
    assert "да" in (tmp_path / "out.csv").read_text("utf-8")


def test_series_are_described_in_steps(padwise, tmp_path):
    for steps in (300, 400):
        build(tmp_path, {f"series/{steps}.csv": "1.5,2.5\n" * steps})
    config(batching={"batch_seconds": 350}).save("small.json")
    config().save("c.json")
    for line in ("scan series", "plan series --config c.json", "plan series --config small.json"):
        said = "".join(padwise(line)[1:])
        assert re.search(r"[48]00 steps", said) and not re.search(r"\d s\b", said)


def test_recommend_takes_a_preset_a_shape_limit_and_statistics(padwise):
    assert padwise("recommend data --out w.json --preset whisper")[0] == 0
    assert preset_of(CollateConfig.load("w.json")) == "whisper"
    line = "recommend data --split train --out r.json --batch-size 4 --max-shapes 2 --standardize"
    assert padwise(line)[0] == 0
    loader = make_dataloader(open_corpus("data", split="train"), CollateConfig.load("r.json"))
    batches = list(loader)
    assert len({batch["inputs"].shape for batch in batches}) <= 2
    values = torch.cat([batch["inputs"][batch["mask"]] for batch in batches])
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.02)


def test_no_output_replaces_audio_that_a_manifest_lists(padwise, tmp_path):
    clip = tmp_path / "data/train/no/clip000.wav"
    (tmp_path / "list.csv").write_text(f"path\n{clip}\n")
    before = clip.read_bytes()
    assert padwise("scan list.csv --clips data/train/no/clip000.wav")[0] == 2
    assert clip.read_bytes() == before
    assert padwise("scan list.csv --clips beside.csv")[0] == 0


def test_planning_imports_nothing_heavy(padwise):
    script = (
        "import sys, atexit; from inspector.cli import main;"
        "heavy = {'torch', 'streamlit', 'librosa', 'tensorflow', 'matplotlib', 'av', 'pandas'};"
        "atexit.register(lambda: print(heavy & set(sys.modules)));"
        "main(['plan', 'data', '--config', 'c.json'])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.endswith("set()\n")


@pytest.mark.parametrize(
    "line", ["report data --config c.json --out ./c.json", "scan data --clips a --problems ./a"]
)
def test_a_slip_in_an_output_path_writes_nothing(padwise, tmp_path, line):
    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert padwise(line)[0] == 2
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == before


def test_plan_and_compare_flag_lopsided_steps(command, sample_data):
    config(batching={"strategy": "sorted", "batch_size": 8}).save("sorted.json")
    series = f"{sample_data / 'series'} --config sorted.json"
    _, out, err = command(f"plan {series}")
    assert re.search(r"Class skew +\d+% +lopsided", out) and "Steps are lopsided" in err
    rows = {row["name"]: row for row in json.loads(command(f"compare {series} --json")[1])}
    assert rows["sorted"]["lopsided"] and not rows["random"]["lopsided"]
    assert re.search(r"^sorted.*\d% ⚠", command(f"compare {series}")[1], re.M)
