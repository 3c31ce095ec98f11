"""No output replaces a file of the corpus or lands among its files, whichever command writes it."""

import os
from pathlib import Path

import pytest
from support.corpora import build
from support.making import config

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
        ("train.csv", "test.csv"),
        ("set", "store/test/b.wav"),
    ],
)
def test_no_file_of_the_corpus_is_replaced(command, writer, corpus, out):
    before = snapshot()
    code, _, err = command(writer.format(corpus, out))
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


@pytest.mark.parametrize("corpus", ["data/train", "data/train/wav.scp"])
def test_another_splits_transcripts_are_not_replaced(command, tmp_path, corpus):
    scp = Path("bare/wav.scp").read_text()
    build(tmp_path, {"data/train/wav.scp": scp, "data/eval92/text": "a one\n"})
    assert "only reads" in command(f"scan {corpus} --clips data/eval92/text")[2]
    assert Path("data/eval92/text").read_text() == "a one\n"


@pytest.mark.parametrize("other", ["test", "testnoisy", "ValUnseen"])
def test_a_table_in_the_split_next_door_is_not_replaced(command, tmp_path, other):
    table = "file,label\nb.wav,x\n"
    build(tmp_path, {"train/a.wav": 1, f"{other}/b.wav": 1, f"{other}/labels.csv": table})
    assert command(f"scan train --clips {other}/labels.csv")[0] == 2
    assert (tmp_path / other / "labels.csv").read_text() == table
