"""Whatever lies beside a corpus is joined or named, and a clean corpus is quiet."""

import io
import tarfile

import pytest
from support.corpora import build, column, noted, wav

from inspector.corpus import CorpusError, open_corpus

KALDI = {
    "w/a.wav": 1,
    "w/b.wav": 1,
    "wav.scp": "u1 w/a.wav\nu2 w/b.wav\n",
    "text": "u1 hi\nu2 ho\n",
}


def warnings(corpus):
    return [notice.text for notice in corpus.notices if notice.kind != "note"]


def pack(path, *names):
    sound = wav(path.with_name("sound")).read_bytes()
    path.with_name("sound").unlink()
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            member.size = len(sound)
            archive.addfile(member, io.BytesIO(sound))


@pytest.mark.parametrize(
    "keys", [("a.wav", "b.wav"), ("w/a", "w/b"), ("u1", "u2"), ("/old/w/a.wav", "C:\\w\\B.WAV")]
)
def test_a_table_beside_another_layout_is_joined(tmp_path, keys):
    table = "id,label,accent\n{1},dog,\n{0},cat,scots\n".format(*keys)
    corpus = open_corpus(build(tmp_path, KALDI | {"meta/labels.csv": table}))
    assert corpus.clips["text", "label", "accent"].rows() == [
        ("hi", "cat", "scots"),
        ("ho", "dog", None),
    ]
    assert noted(corpus, "meta/labels.csv were joined to 2 clips")
    assert (warnings(corpus), corpus.skipped) == ([], {})


def test_a_list_of_test_clips_holds_them_out(tmp_path):
    corpus = open_corpus(build(tmp_path, KALDI | {"lists/test.txt": "b\n"}))
    assert column(corpus, "split") == {"w/a.wav": "train", "w/b.wav": "test"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("more/other.jsonl", [{"audio_filepath": "z.wav", "duration": 1}]),
        ("more/events.csv", "path,start,end,label\na.wav,0,0.5,dog\n"),
        ("more/rejected.txt", "a.wav\n"),
        ("more/asr.csv", "path,text\na.wav,other words\n"),
        ("more/speakers.csv", "speaker,split\nann,test\n"),
        ("more/trials_test.txt", "1 w/a.wav w/b.wav\n"),
        ("test.zip", "PK"),
    ],
)
def test_what_could_change_the_data_warns(tmp_path, name, content):
    corpus = open_corpus(build(tmp_path, KALDI | {name: content}))
    assert corpus.clips["text", "seconds"].rows() == [("hi", 1), ("ho", 1)]
    assert [name in text for text in warnings(corpus)] == [True]


def test_other_tables_are_only_noted_and_prose_is_not(tmp_path):
    files = {
        "README": "See a.wav",
        "notes.txt": "We recorded this, at last.\nEnjoy\n",
        "w.zip": "PK",
    }
    files |= {"spk2utt": "s u1 u2\n", "utt2lang": "u1 en\n", "settings.json": '{"rate": 1}'}
    corpus = open_corpus(build(tmp_path, KALDI | files))
    assert (corpus.notices, corpus.clips["lang"].to_list()) == ((), ["en", None])
    corpus = open_corpus(build(tmp_path, {"books.csv": "title,year\nEmma,1815\n"}))
    assert (noted(corpus, "books.csv"), warnings(corpus)) == (True, [])


def test_reported_clips_are_no_part_of_a_corpus(tmp_path):
    files = {"a.wav": 1, "b.wav": 1, "corpus.tsv": "path\tspeaker\na.wav\tann\n"}
    corpus = open_corpus(
        build(tmp_path, files | {"reported.tsv": "path\tspeaker\nb.wav\tcritic\n"})
    )
    assert column(corpus, "speaker") == {"a.wav": "ann"}
    assert any("reported.tsv names clips" in text for text in warnings(corpus))


def test_a_table_of_part_of_a_folder_and_its_remedy(tmp_path):
    files = {f"cut/{n}.wav": 0.1 for n in range(4)} | {
        "raw/a.wav": 1,
        "m.csv": "result,take\nill,a.wav\n",
    }
    assert noted(open_corpus(build(tmp_path, files)), "no role: result. If one is the label")
    assert column(open_corpus(tmp_path, columns={"label": "result"}), "label") == {
        "raw/a.wav": "ill"
    }


def test_a_table_of_labels_keeps_the_transcripts_beside_the_audio(tmp_path):
    corpus = open_corpus(
        build(tmp_path, {"a.wav": 1, "a.txt": "hi", "m.csv": "path,label\na.wav,x\n"})
    )
    assert corpus.clips["text", "label"].rows() == [("hi", "x")]


def test_tables_that_disagree_are_named(tmp_path):
    files = {"a.wav": 1, "1.csv": "path,label\na.wav,x\n", "2.csv": "path,label\na.wav,y\n"}
    corpus = open_corpus(build(tmp_path, files))
    assert (column(corpus, "label"), noted(corpus, "2.csv gives 1 clip")) == ({"a.wav": "x"}, True)


def test_tables_describe_the_members_of_their_own_splits_shards(tmp_path):
    for split in ("train", "test"):
        pack(tmp_path / f"shards/{split}.tar", "1.wav")
        build(tmp_path, {f"{split}.csv": f"path,duration,text\n1.wav,0.5,for {split}\n"})
    rows = open_corpus(tmp_path).clips["split", "text", "has_audio"].rows()
    assert rows == [("test", "for test", True), ("train", "for train", True)]


@pytest.mark.parametrize("path", ["", "m.csv"])
def test_audio_still_in_an_archive_is_named(tmp_path, path):
    build(tmp_path, {"audio/all.zip": "PK", "m.csv": "path,text\na.wav,x\n"})
    with pytest.raises(CorpusError, match=r"audio/all\.zip: unpack"):
        open_corpus(tmp_path / path)
    build(tmp_path, {"m.csv": "path,duration\na.wav,1\n"})
    assert noted(open_corpus(tmp_path / path), "audio/all.zip: unpack")


@pytest.mark.parametrize(
    ("twins", "how"),
    [
        (("p_1_mic1.wav", "p_1_mic2.wav"), "microphone"),
        (("a.wav", "a (1).wav"), "as a copy"),
        (("a.wav", "a - Copy.wav"), "as a copy"),
        (("x/a.wav", "y/a.flac"), "format"),
    ],
)
def test_twins_are_named(tmp_path, twins, how):
    files = {f"{n}.wav": 0.1 for n in range(9)} | dict.fromkeys(twins, 1)
    assert [how in text for text in warnings(open_corpus(build(tmp_path, files)))] == [True]


def test_twin_trees_at_two_rates_are_named_and_namesakes_in_classes_are_not(tmp_path):
    assert open_corpus(build(tmp_path, {"x/a.wav": 1, "y/a.wav": 1})).notices == ()
    wav(tmp_path / "y/a.wav", 1, rate=16_000)
    assert noted(open_corpus(tmp_path), "at another rate")
