"""Small replicas of public corpora, with the other files that their downloads hold."""

import json

import numpy as np
import polars as pl
import pytest
from support.corpora import RATE, build, column, noted, ramp, wav

from inspector.corpus import open_corpus

CHAPTERS = ";ID |READER|MINUTES| SUBSET | TITLE\n" + "".join(
    f"{n}  | 110 | 19.77 | dev-clean | In Chancery\n" for n in range(9)
)
EVENTS = "filename\tonset\toffset\tevent_label\na.wav\t0.25\t0.75\tDog\n"
FLEURS = "9\t71.wav\tHi, you.\thi you\th i | y o u |\t8000\tMALE\n"
CLIP_INFO = json.dumps({"64": {"title": "guitar.wav"}, "16": {"title": "dog.wav"}})

# The files beside the clips, then each clip's label, text, speaker and split.
CORPORA = {
    "LibriSpeech": (
        {
            "BOOKS.TXT": "11 | Alice in Wonderland | Lewis Carroll\n",
            "CHAPTERS.TXT": CHAPTERS,
            "dev-clean/8/9/8-9.trans.txt": "8-9-0000 HI YOU\n",
        },
        {"dev-clean/8/9/8-9-0000.flac": (None, "HI YOU", "8", "dev-clean")},
    ),
    "LibriTTS": (
        {
            "CHAPTERS.txt": CHAPTERS,
            "dev-clean/8/9/8_9.trans.tsv": "8_9_000001_000001\tHi 2\tHi two\n",
            "dev-clean/8/9/8_9_000001_000001.normalized.txt": "Hi two",
        },
        {"dev-clean/8/9/8_9_000001_000001.wav": (None, "Hi two", "8", "dev-clean")},
    ),
    "MLS": (
        {
            "dev/segments.txt": "8_9_000000\thttp://example.invalid/a.mp3\t10.5\t11.5\n",
            "dev/transcripts.txt": "8_9_000000\thi you\n",
        },
        {"dev/audio/8/9/8_9_000000.flac": (None, "hi you", "8", "dev")},
    ),
    "TIMIT": (
        {"TEST/DR1/FAKS0/SA1.TXT": "0 46797 She had\n", "TEST/DR1/FAKS0/SA1.PHN": "0 9 h#\n"},
        {"TEST/DR1/FAKS0/SA1.WAV": (None, "She had", "FAKS0", "test")},
    ),
    "FLEURS": ({"dev.tsv": FLEURS}, {"audio/dev/71.wav": (None, "Hi, you.", None, "dev")}),
    "VoxCeleb": (
        {
            "veri_test.txt": "0 id1/x/1.wav id2/y/1.wav\n",
            "iden_split.txt": "1 id1/x/1.wav\n3 id2/y/1.wav\n",
        },
        {
            "wav/id1/x/1.wav": ("id1", None, "id1", None),
            "wav/id2/y/1.wav": ("id2", None, "id2", None),
        },
    ),
    "AISHELL": (
        {"transcript/all.txt": "B2W1 而 对\nB3W1 楼市 成交\n"},
        {
            "wav/train/S0002/B2W1.wav": (None, "而 对", "S0002", "train"),
            "wav/dev/S0003/B3W1.wav": (None, "楼市 成交", "S0003", "dev"),
        },
    ),
    "JSUT": (
        {"transcript_utf8.txt": "B_01:水を買う。\n"},
        {"wav/B_01.wav": (None, "水を買う。", None, None)},
    ),
    "OpenSLR 83": (
        {"line_index.csv": "EN01, wef_1, hi you\n"},
        {"wef_1.wav": (None, "hi you", None, None)},
    ),
    "Flashlight": (
        {"dev.lst": "u1 /old/x/u1.wav 1000.0 hi you\n"},
        {"x/u1.wav": (None, "hi you", None, "dev")},
    ),
    "FunASR": (
        {"dev.jsonl": [{"key": "u", "source": "a.wav", "target": "hi you"}]},
        {"a.wav": (None, "hi you", None, "dev")},
    ),
    "RAVDESS": ({}, {"Actor_02/03-01-05-01-01-01-02.wav": ("angry", None, "02", None)}),
    "CREMA-D": ({}, {"AudioWAV/1001_DFA_ANG_XX.wav": ("ANG", None, "1001", None)}),
    "FSD50K": (
        {
            "ground_truth/dev.csv": "fname,labels,split\n64,Guitar,train\n16,Bark,val\n",
            "metadata/collection_dev.csv": "fname,labels\n64,Music\n16,Dog\n",
            "metadata/dev_clips_info.json": CLIP_INFO,
        },
        {
            "FSD50K.dev_audio/64.wav": ("Guitar", None, None, "train"),
            "FSD50K.dev_audio/16.wav": ("Bark", None, None, "val"),
        },
    ),
    "NSynth": (
        {},
        {
            "nsynth-train/audio/a.wav": (None, None, None, "train"),
            "nsynth-valid/audio/b.wav": (None, None, None, "valid"),
        },
    ),
    "LibriMix": (
        {},
        {f"{name}/a.wav": (None, None, None, name) for name in ("dev", "test", "train-100")},
    ),
    "PhysioNet": (
        {"REFERENCE.csv": "a1,1\na2,-1\n"},
        {"a1.wav": ("1", None, None, None), "a2.wav": ("-1", None, None, None)},
    ),
    "Kaggle": (
        {"train.csv": "ID,Class\n1,dog\n", "test.csv": "ID\n3\n"},
        {"Train/1.wav": ("dog", None, None, "train"), "Test/3.wav": (None, None, None, "test")},
    ),
    "Common Voice 1": (
        {
            f"cv-{n}-train.csv": f"filename,text\ncv-{n}-train/0.mp3,hi\n"
            for n in ("valid", "other")
        },
        {
            "cv-valid-train/0.mp3": (None, "hi", None, "train"),
            "cv-other-train/0.mp3": (None, "hi", None, "other-train"),
        },
    ),
    "Aligned words": (
        {"a.txt": "0.1\t0.5\tdog\n0.5\t0.9\tcat\n", "b.txt": "10 20 thirty"},
        {"a.wav": (None, "dog cat", None, None), "b.wav": (None, "10 20 thirty", None, None)},
    ),
}


@pytest.mark.parametrize("name", CORPORA)
def test_replica(tmp_path, name):
    others, clips = CORPORA[name]
    corpus = open_corpus(build(tmp_path, others | dict.fromkeys(clips, 1)))
    rows = corpus.clips["id", "label", "text", "speaker", "split"].rows()
    assert {row[0]: row[1:] for row in rows} == clips
    assert corpus.seconds.tolist() == [1] * len(clips)
    assert corpus.problems.is_empty()


def test_ted_lium(tmp_path):
    lines = [
        ";; a comment",
        "talk 1 ann 0.25 0.5 <o,f0,female> hello <unk>",
        "talk 1 gap 0.5 0.75 <o,,unknown> ignore_time_segment_in_scoring",
        "talk 1 bob 0.75 1.0 <unk> thanks",
        "talk 1 bob",
    ]
    files = {"dev/sph/talk.sph": 1, "dev/stm/talk.stm": "\n".join(lines)}
    corpus = open_corpus(build(tmp_path, files))
    assert corpus.clips["seconds", "text", "speaker", "split"].rows() == [
        (0.25, "hello <unk>", "ann", "dev"),
        (0.25, "<unk> thanks", "bob", "dev"),
    ]
    assert corpus.problems["kind"].to_list() == ["bad_row"]
    assert corpus.skipped == {"comments and gaps between segments": 2}


def test_each_side_of_a_call_is_its_own_channel(tmp_path):
    wav(tmp_path / "call.wav", 1, channels=2)
    corpus = open_corpus(build(tmp_path, {"a.stm": "call A x 0 0.5 hi\ncall B y 0.5 1 hello\n"}))
    read = np.round(corpus.reader().read(1) * 32768)
    assert np.array_equal(read, ramp(RATE, 2)[RATE // 2 :, 1:])


def test_a_sound_events_offset_is_its_end(tmp_path):
    corpus = open_corpus(build(tmp_path, {"a.wav": 1, "events.tsv": EVENTS}))
    assert corpus.clips["at_start", "seconds", "label"].rows() == [(RATE // 4, 0.5, "Dog")]


def test_a_table_of_recordings_describes_their_segments(tmp_path):
    files = {"a.wav": 1, "events.tsv": EVENTS, "files.csv": "id,speaker,split\na,ann,test\n"}
    corpus = open_corpus(build(tmp_path, files))
    assert corpus.clips["seconds", "speaker", "split"].rows() == [(0.5, "ann", "test")]


def test_a_split_whose_audio_is_absent_is_reported(tmp_path):
    files = {"a.wav": 1, "train.csv": "path,label\na.wav,x\n", "test.csv": "path\nb.wav\n"}
    assert open_corpus(build(tmp_path, files)).problems["path"].to_list() == ["b.wav"]


def test_an_espnet_dump_without_its_audio(tmp_path):
    files = {"wav.scp": "u dump/u.flac\n", "utt2num_samples": "u 24000\n"}
    corpus = open_corpus(build(tmp_path, files))
    assert column(corpus, "seconds") == {"dump/u.flac": 1.5}
    assert noted(corpus, "16000 Hz was assumed")


def test_labels_in_either_unicode_form_are_one(tmp_path):
    table = "duration,label\n1,caf\u00e9\n2,cafe\u0301\n"
    assert open_corpus(build(tmp_path, {"m.csv": table})).clips["label"].n_unique() == 1


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"AudioWAV/a.wav": 1, "AudioMP3/a.mp3": 1}, "counts once"),
        ({"a.wav": 1, "a.eaf": "<?xml"}, "a.eaf were not read"),
        ({"wav/a.wav": 1, "etc/txt.done.data": '( a "Hi" )'}, "txt.done.data were not read"),
        ({"a.wav": 1, "m.jsonl": [{"path": "a.wav", "segments": [{"end": 1}]}]}, "`segments`"),
        ({"lengths.txt": "1.5\n2.5\n"}, "add the header `duration`"),
    ],
)
def test_what_is_not_read_is_said(tmp_path, files, words):
    assert noted(open_corpus(build(tmp_path, files)), words)


def test_tables_may_spell_the_same_file_differently(tmp_path):
    files = {"w/a.wav": 1, "labels.csv": "id,label\na,x\n", "text.csv": "path,text\nw/a.wav,hi\n"}
    corpus = open_corpus(build(tmp_path, files))
    assert corpus.clips["label", "text"].rows() == [("x", "hi")]
    assert corpus.problems.is_empty()


def test_a_table_of_durations_keeps_the_folders_classes(tmp_path):
    files = {"a/1.wav": 1, "b/1.wav": 1, "d.csv": "path,duration\na/1.wav,1\nb/1.wav,1\n"}
    assert open_corpus(build(tmp_path, files)).clips["label"].to_list() == ["a", "b"]


def test_an_end_of_minus_one_is_the_files_end(tmp_path):
    files = {"a.wav": 1, "m.csv": "path,start,end\na.wav,0.25,-1\n"}
    assert open_corpus(build(tmp_path, files)).seconds.tolist() == [0.75]


@pytest.mark.parametrize(
    ("line", "expected"), [("a|hi you|1.5", (1.5, "hi you")), ("a.wav|007|1.5", (1.5, "007"))]
)
def test_a_file_list_with_durations_and_no_audio(tmp_path, line, expected):
    corpus = open_corpus(build(tmp_path, {"metadata.csv": line + "\n"}))
    assert corpus.clips["seconds", "text"].rows() == [expected]


def test_an_audio_folder_with_parquet_metadata(tmp_path):
    build(tmp_path, {"a.wav": 1})
    table = pl.DataFrame({"file_name": ["a.wav"], "text": ["hi"]})
    table.write_parquet(tmp_path / "metadata.parquet")
    assert open_corpus(tmp_path).clips["seconds", "text"].rows() == [(1, "hi")]
