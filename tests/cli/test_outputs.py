"""No output replaces the user's work or lands in the corpus, whichever command writes it."""

import os
import stat
from pathlib import Path

import pytest
from support.corpora import build
from support.making import config

from inspector import CollateConfig

WRITERS = [
    "scan {} --clips {}",
    "scan {} --problems {}",
    "recommend {} --out {}",
    "report {} --out {}",
    "export {} --config c.json --to nemo --overwrite --out {}",
    "tfrecord {} --overwrite --out {}",
]


@pytest.fixture(autouse=True)
def project(command, tmp_path):
    files = {f"store/{split}/{name}.wav": 0.2 for split in ("train", "test") for name in "ab"}
    store = (tmp_path / "store").as_posix()
    files |= {
        "kaldi/wav.scp": f"a {store}/train/a.wav\nb {store}/train/b.wav\n",
        "bare/wav.scp": f"a {store}/train/a.wav\n",
        "texts/text": "a one\nb two\n",
        "set/wavs/a.wav": 0.2,
        "set/list.csv": "path\nwavs/a.wav\n",
        "train.csv": "path,split\nstore/train/a.wav,train\nstore/test/a.wav,test\n",
        "test.csv": "path\nstore/test/b.wav\n",
        "lengths.csv": "path,duration\nfar.wav,1.5\n",
        "lists/lengths.csv": "path,duration\nfar.wav,1.5\n",
        "linked/no/b.wav": 0.2,
        "broken/wav.scp": "a nowhere.wav\n",
        "broken/text": "a one\n",
    }
    build(tmp_path, files)
    (tmp_path / "kaldi/text").symlink_to(tmp_path / "texts/text")
    (tmp_path / "linked/yes").symlink_to(tmp_path / "store/train")
    (tmp_path / "shortcut").symlink_to(tmp_path / "set/list.csv")
    (tmp_path / "door").symlink_to(tmp_path / "set")
    config().save("c.json")


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    ("corpus", "out"),
    [
        ("kaldi/wav.scp", "kaldi/text"),
        ("kaldi/wav.scp", "kaldi/new"),
        ("bare/wav.scp", "bare/text"),
        ("kaldi", "store/train/new"),
        ("set/list.csv", "set/new"),
        ("set/list.csv", "door/wavs/new"),
        ("train.csv --split train", "store/test/new"),
        ("linked", "store/train/new"),
        ("set", "gs://bucket/new"),
    ],
)
def test_nothing_lands_among_the_files_of_the_corpus(command, writer, corpus, out):
    before = snapshot()
    code, _, err = command(writer.format(corpus, out))
    assert code == 2
    assert "only reads" in err or "is a URL" in err
    assert snapshot() == before


@pytest.mark.parametrize("writer", WRITERS[:4])
@pytest.mark.parametrize(
    ("corpus", "out"),
    [
        ("kaldi/wav.scp", "texts/text"),
        ("kaldi", "texts/text"),
        ("set", "shortcut"),
        ("train.csv", "train.csv"),
    ],
)
def test_no_file_of_the_corpus_is_replaced(command, writer, corpus, out):
    before = snapshot()
    code, _, err = command(writer.format(corpus, out) + " --overwrite")
    assert (code, "only reads" in err) == (2, True)
    assert snapshot() == before


@pytest.mark.parametrize("out", ["broken/text", "broken/wav.scp", "broken/new.csv"])
def test_a_failed_scan_protects_its_files_too(command, out):
    before = snapshot()
    assert "only reads" in command(f"scan broken/wav.scp --problems {out}")[2]
    assert snapshot() == before
    assert command("scan broken/wav.scp --problems why.csv")[0] == 2
    assert "nowhere.wav" in Path("why.csv").read_text()


def test_audio_that_is_missing_claims_no_folder(command):
    Path("moved.csv").write_text("path\ngone.wav\n")
    assert command("scan moved.csv --problems why.csv")[0] == 2
    assert "gone.wav" in Path("why.csv").read_text()


def test_a_hard_link_does_not_lead_into_the_corpus(command):
    os.link("set/list.csv", "twin")
    command("scan set --clips twin")
    assert Path("set/list.csv").read_text() == "path\nwavs/a.wav\n"


def test_one_refused_output_stops_the_other(command):
    assert command("scan set --clips fine.csv --problems set/no.csv")[0] == 2
    assert not Path("fine.csv").exists()


@pytest.mark.parametrize(
    "line",
    [
        "scan train.csv --clips clips.csv --problems problems.csv",
        "recommend train.csv --out collate.json",
        "recommend lengths.csv --out collate.json",
        "recommend lists/lengths.csv --out lists/collate.json",
        "recommend train.csv --config c.json --out c.json",
        "report train.csv --out train.html",
        "export train.csv --split train --config c.json --to torch --out exported",
        "tfrecord train.csv --out shards/all",
    ],
)
def test_a_project_folder_takes_outputs_again_and_again(command, line):
    assert [command(line)[0] for _ in range(2)] == [0, 0]


def grow_corpus():
    build(Path(), {f"set/wavs/{name}.wav": 0.9 for name in "bc"})
    Path("set/list.csv").write_text("path\nwavs/a.wav\nwavs/b.wav\nwavs/c.wav\nwavs/gone.wav\n")


@pytest.mark.parametrize("writer", WRITERS[:4])
@pytest.mark.parametrize("out", ["test.csv", "store/test/b.wav", "texts/text", "c.json"])
def test_any_other_file_is_replaced_only_on_request(command, writer, out):
    before = snapshot()
    code, _, err = command(writer.format("set", out))
    assert (code, out in err, "--overwrite" in err, snapshot()) == (2, True, True, before)
    assert command(writer.format("set", out) + " --overwrite")[0] == 0
    assert snapshot() != before


@pytest.mark.parametrize("writer", WRITERS[:4])
def test_an_earlier_output_is_replaced_until_it_is_edited(command, writer):
    line, out = writer.format("set --no-cache", "out"), Path("out")
    out.touch()
    assert command(line)[0] == 0
    first = out.read_bytes()
    out.chmod(0o640)
    grow_corpus()
    assert command(line)[0] == 0
    assert (out.read_bytes() != first, stat.S_IMODE(out.stat().st_mode)) == (True, 0o640)
    out.write_bytes(edited := out.read_bytes() + b"\n")
    assert (command(line)[0], out.read_bytes()) == (2, edited)


def test_another_commands_output_is_not_replaced(command):
    assert [command(f"{name} set --out out")[0] for name in ("recommend", "report")] == [0, 2]


def test_exclusions_are_work_whoever_wrote_them(command):
    grow_corpus()
    CollateConfig(exclude=("wavs/a.wav",)).save("base.json")
    assert command("recommend set --config base.json --out out.json")[0] == 0
    assert command("recommend set --config base.json --out base.json")[0] == 0
    for name in ("out.json", "base.json"):
        assert command(f"recommend set --out {name}")[0] == 2
        assert CollateConfig.load(name).exclude == ("wavs/a.wav",)


def test_a_config_is_updated_in_place_only_if_its_settings_survive(command):
    CollateConfig().updated({"features.kind": "mfcc", "batching.batch_size": 7}).save("my.json")
    assert command("recommend set --config my.json --out my.json --batch-size 9")[0] == 2
    assert command("recommend set --config my.json --out my.json --batch-size 7")[0] == 0
    assert command("recommend set --out my.json")[0] == 2


def test_replaced_bundles_and_shards_keep_their_permissions(command):
    grow_corpus()
    lines = ["export set --config c.json --to torch --out out", "tfrecord set --out out/a"]
    assert [command(line)[0] for line in lines] == [0, 0]
    for path in Path("out").glob("*.*"):
        path.chmod(0o600 if path.is_file() else 0o755)
    config(batching={"batch_size": 2}).save("c.json")
    assert command(f"{lines[0]} --overwrite")[0] == 0
    assert command(f"{lines[1]} --shards 2 --overwrite")[0] == 0
    assert not [path for path in Path("out").glob("*.*") if path.stat().st_mode & 0o077]


@pytest.mark.parametrize("writer", WRITERS)
def test_a_disk_that_numbers_every_file_0(command, monkeypatch, tmp_path, writer):
    real = os.stat

    def without_inode(path, **options):
        status = real(path, **options)
        if isinstance(path, int) or not os.path.abspath(path).startswith(str(tmp_path)):
            return status
        fields, named = status.__reduce__()[1]
        return os.stat_result((fields[0], 0, *fields[2:]), named)

    monkeypatch.setattr(os, "stat", without_inode)
    line = writer.format("set", "new/out") + " --config c.json" * writer.startswith("report")
    assert [command(line)[0] for _ in range(2)] == [0, 0]
    assert "only reads" in command(writer.format("set", "door/out"))[2]
