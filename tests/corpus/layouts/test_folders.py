import os

import polars as pl
import pytest
from support.corpora import build, column, kinds, noted, wav
from support.encoded import by_soundfile, voice

from inspector.corpus import CorpusError, open_corpus

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


def opened(root, *names, **options):
    return open_corpus(build(root, dict.fromkeys(names, 0.25)), **options)


@pytest.mark.parametrize(
    ("expected"),
    [
        {"cat/1.wav": (None, "cat"), "dog/deep/er/1.WAV": (None, "dog")},
        {"x/train/cat/1.wav": ("train", "cat"), "x/TEST/dog/1.wav": ("test", "dog")},
        {"train/1.wav": ("train", None), "dev-clean/1.wav": ("dev-clean", None)},
        {"train/1.wav": (None, "train"), "car/1.wav": (None, "car")},
        {"contest/1.wav": (None, "contest"), "test_tone/1.wav": (None, "test_tone")},
        {"cat/train/1.wav": ("train", "cat"), "dog/val/1.wav": ("val", "dog")},
        {"test/train/1.wav": ("test", "train"), "test/car/1.wav": ("test", "car")},
        {"recordings/a.wav": (None, None), "recordings/b.wav": (None, None)},
        {"7_jackson_32.wav": (None, "7"), "0_theo_1.wav": (None, "0")},
        {"01/7_01_3.wav": (None, "7"), "02/7_02_3.wav": (None, "7")},
        {"20240101_porch_1.wav": (None, None), "20240102_porch_1.wav": (None, None)},
    ],
)
def test_splits_and_labels_come_from_names(tmp_path, expected):
    corpus = opened(tmp_path, *expected)
    assert {i: (s, c) for i, s, c in corpus.clips["id", "split", "label"].rows()} == expected


def test_every_file_is_a_clip_a_problem_or_a_skip(tmp_path):
    files = {"a.wav": 1, "empty.wav": "", "text.wav": "hello", "README": "hi", "._a.wav": "x"}
    corpus = open_corpus(build(tmp_path, files | {"Thumbs.db": "x", "__MACOSX/a.wav": "x"}))
    assert column(corpus, "seconds") == {"a.wav": 1.0}
    assert kinds(corpus) == [("empty.wav", "empty"), ("text.wav", "not_audio")]
    assert corpus.skipped == {"hidden or system files": 3, "other files": 1}


def test_a_truncated_file_is_a_clip_and_a_problem(tmp_path):
    path = wav(tmp_path / "a.wav", 1)
    path.write_bytes(path.read_bytes()[: 44 + 8000])
    corpus = open_corpus(tmp_path)
    assert corpus.seconds.tolist() == [0.5]
    assert corpus.problems["kind", "id"].rows() == [("truncated", "a.wav")]


@pytest.mark.skipif(os.name == "nt", reason="needs links, pipes and raw names")
def test_links_pipes_and_raw_names(tmp_path):
    root = build(tmp_path / "c", {"z/a.wav": 1})
    wav(tmp_path / "elsewhere/b.wav")
    (root / "z/loop").symlink_to(root)
    (root / "up").symlink_to(tmp_path)
    wav(tmp_path / "neighbour.wav")
    (root / "alias").symlink_to(root / "z")
    (root / "more").symlink_to(tmp_path / "elsewhere")
    (root / "gone.wav").symlink_to("nowhere")
    (root / "self").symlink_to("self")
    os.mkfifo(root / "pipe.wav")
    corpus = open_corpus(root)
    assert list(column(corpus, "id")) == ["more/b.wav", "z/a.wav"]
    assert kinds(corpus) == [("gone.wav", "broken_link"), ("self", "broken_link")]
    try:
        wav(root / os.fsdecode(b"caf\xe9.wav"))
    except OSError:
        return  # This file system takes only UTF-8.
    assert "bad_name" in open_corpus(root).problems["kind"]


def test_an_unreadable_folder_is_a_problem(tmp_path, monkeypatch):
    build(tmp_path, {"open/a.wav": 1, "shut/b.wav": 1})
    scandir = os.scandir

    def guarded(path):
        if os.path.basename(os.path.normpath(path)) == "shut":
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert kinds(open_corpus(tmp_path)) == [("shut", "unreadable_folder")]


def test_one_audio_file(tmp_path):
    build(tmp_path, {"a.wav": 1, "b.wav": 2})
    assert column(open_corpus(tmp_path / "b.wav"), "seconds") == {"b.wav": 2.0}


def test_audio_without_extensions(tmp_path):
    build(tmp_path, {"one": 1, "README": "hello"})
    assert column(open_corpus(tmp_path), "seconds") == {"one": 1}
    assert len(open_corpus(tmp_path / "one")) == 1


def test_transcripts_beside_and_apart(tmp_path):
    files = {"a.wav": 1, "a.txt": "\ufeffOne\r\ntwo\r\n", "b.WAV": 1, "b.TXT": "0 46797 She had"}
    files |= {"wav/p1/p1_7_mic1.wav": 1, "txt/p1/p1_7.txt": "café".encode("cp1252"), "c.wav": 1}
    corpus = open_corpus(build(tmp_path, files))
    assert corpus.layout == "transcripts"
    assert list(column(corpus, "text").values()) == ["One two", "She had", None, "café"]
    assert corpus.problems["kind", "id"].rows() == [("no_transcript", "c.wav")]
    (tmp_path / "a.txt").write_text("edited")
    assert open_corpus(tmp_path).clips["text"][0] == "edited"


def test_noisy_and_clean_twins(tmp_path):
    files = {"noisy_trainset_wav/a.wav": 1, "clean_trainset_wav/a.wav": 1}
    files |= {"noisy_testset_wav/b.wav": 1, "clean_testset_wav/b.wav": 0.5}
    corpus = open_corpus(build(tmp_path, files | {"noisy_testset_wav/c.wav": 1}))
    assert corpus.clips["split", "label", "seconds"].rows() == [
        ("test", None, 0.5),
        ("train", None, 1.0),
    ]
    assert [kind for _, kind in kinds(corpus)] == ["target_mismatch", "missing_target"]
    reader = corpus.reader()
    assert reader.info(0).has_target
    assert reader.read(0).shape == reader.read(0, target=True).shape == (4000, 1)
    assert len(open_corpus(tmp_path, layout="folder")) == 5


def test_speech_commands(tmp_path):
    files = {f"yes/ab_nohash_{n}.wav": 1 for n in range(3)} | {"_background_noise_/hum.wav": 2}
    files["testing_list.txt"] = "yes\\ab_nohash_0.wav\r\nno/cd_nohash_0.wav\r\n"
    files["validation_list.txt"] = "yes/ab_nohash_1.wav\n"
    corpus = open_corpus(build(tmp_path, files))
    assert corpus.clips["split"].to_list() == ["test", "validation", "train"]
    assert corpus.clips["label", "speaker"].unique().rows() == [("yes", "ab")]
    assert kinds(corpus) == [("no/cd_nohash_0.wav", "missing")]
    assert corpus.skipped == {"background noise files": 1}


def test_librispeech(tmp_path):
    files = {f"Libri/dev-clean/8/9/8-9-000{n}.wav": 1 for n in (0, 1)}
    transcript = "Libri/dev-clean/8/9/8-9.trans.txt"
    corpus = open_corpus(build(tmp_path, files | {transcript: "8-9-0000 HI THERE\n8-9-0002 GONE"}))
    assert corpus.clips["text", "speaker", "split"].rows() == [
        ("HI THERE", "8", "dev-clean"),
        (None, "8", "dev-clean"),
    ]
    assert [kind for _, kind in kinds(corpus)] == ["no_transcript", "missing"]
    assert column(open_corpus(tmp_path / transcript), "text") == {"8-9-0000.wav": "HI THERE"}


@pytest.mark.parametrize(
    "stray", ["duration\n1.5\n", "id,label\n0,cat\n", "file,score\nother.wav,1\n", "a,b\n1,2\n"]
)
def test_a_stray_table_does_not_take_over(tmp_path, stray):
    corpus = open_corpus(build(tmp_path, {"a.wav": 1, "b.wav": 1, "stats.csv": stray}))
    assert (corpus.layout, len(corpus)) == ("folder", 2)
    assert noted(corpus, "stats.csv does not list the audio")


def test_a_pointer_in_place_of_the_manifest_is_reported(tmp_path):
    corpus = open_corpus(build(tmp_path, {"a.wav": 1, "metadata.csv": POINTER}))
    assert kinds(corpus) == [("metadata.csv", "lfs_pointer")]


def test_labels_beside_series_do_not_hide_them(tmp_path):
    files = {f"runs/{n}.txt": "1 2\n3 4\n" for n in range(3)}
    corpus = open_corpus(build(tmp_path, files | {"labels.csv": "file,label\n9.dat,a\n"}))
    assert (corpus.layout, len(corpus)) == ("series", 3)
    assert noted(corpus, "step")


@pytest.mark.parametrize(
    ("files", "path", "options", "words"),
    [
        ({}, "", {}, "is empty"),
        ({"data/a.wav": 1}, "dtaa", {}, "Did you mean"),
        ({"notes.md": "hi"}, "", {}, "holds no audio"),
        ({"a.zip": "PK"}, "", {}, "Unpack"),
        ({"a.wav": POINTER}, "", {}, "Git LFS.*git lfs pull"),
        ({"m.csv": POINTER}, "m.csv", {}, "Git LFS.*git lfs pull"),
        ({"m.csv": ""}, "m.csv", {}, "is empty"),
        ({"m.csv": "path,text\n"}, "m.csv", {}, "lists none"),
        ({"m.xlsx": b"PK\x03\x04\0\0"}, "m.xlsx", {}, "as CSV"),
        ({"m.csv": "foo,bar\nx,y\n"}, "m.csv", {}, "foo, bar.*--column"),
        ({"a.wav": 1}, "", {"layout": "nope"}, "common_voice"),
        ({"a.wav": 1}, "", {"layout": "kaldi"}, "no files of the layout kaldi"),
        ({"a.wav": 1}, "", {"split": "train"}, "has no splits"),
        ({"test/a.wav": 1, "train/a.wav": 1}, "", {"split": "dev"}, "train, test, or all"),
        ({"a.wav": 1}, "", {"columns": {"colour": "x"}}, "not a column role"),
        ({"a.wav": 1}, "", {"audio_root": "/no/such/folder"}, "not a folder"),
    ],
)
def test_mistakes_get_a_message(tmp_path, files, path, options, words):
    with pytest.raises(CorpusError, match=words):
        open_corpus(build(tmp_path, files) / path, **options)


@pytest.mark.parametrize("container", ["AIFF", "AU", "W64", "MP3", "FLAC", "OGG", "RF64", "NIST"])
def test_any_format_without_an_extension(tmp_path, container):
    texts = {"NOTES": "FORMAT: one clip", "wide": "hello".encode("utf-16"), "tags": "ID3 is a tag"}
    corpus = open_corpus(
        build(tmp_path, {"one": by_soundfile(voice(1), 16000, container), **texts})
    )
    assert column(corpus, "seconds") == {"one": 1}
    assert kinds(corpus) == []


def test_converted_twins_count_once_and_namesakes_stay(tmp_path):
    files = {"A.WAV": 1, "A.WAV.wav": 1, "A.TXT": "hi", "B.mp3": 1, "B.wav": 1, "B.txt": "ho"}
    corpus = open_corpus(build(tmp_path / "a", files))
    assert column(corpus, "text") == {"A.WAV": "hi", "B.wav": "ho"}
    assert corpus.problems.is_empty() and corpus.skipped == {"the same audio in another format": 2}
    files = {
        "x/mp3/1.mp3": 1,
        "x/wav/1.wav": 1,
        "cat/2.mp3": 1,
        "dog/2.wav": 1,
        "3.wav": 1,
        "3.mp3": 2,
    }
    assert {*files} - {*open_corpus(build(tmp_path / "b", files)).clips["id"]} == {"x/mp3/1.mp3"}


@pytest.mark.parametrize("name", ["c.wav", "c"])
def test_a_file_in_two_folders_is_ambiguous(tmp_path, name):
    files = {f"audio/{file}.wav": 1 for file in ("one/a", "one/b", "one/c", "two/c")}
    table = f"file,class\na.wav,x\nb.wav,x\n{name},y\n".replace(".wav", name[1:])
    problems = open_corpus(build(tmp_path, files | {"m.csv": table})).problems
    assert (
        "audio/one/c.wav or audio/two/c.wav" in problems.filter(kind="ambiguous")["message"].item()
    )
    assert "missing" not in problems["kind"]


@pytest.mark.parametrize(
    ("form", "texts", "speaker"),
    [
        (
            "{file}|a_long_folder_name|ZH|{text}",
            ["你好。", "再见。", "谢谢。"],
            "a_long_folder_name",
        ),
        ("{file}|Mary Ann Evans|{text}", ["Yes.", "No, no.", "Well."], "Mary Ann Evans"),
        ("{file}|{text}|派蒙派蒙", ["你好。", "再见。", "谢谢。"], "派蒙派蒙"),
        ("{file}|narrator|JA|{text}", ["こんにちは。"], "narrator"),
        ("{file}|ann", [None] * 3, "ann"),
    ],
)
def test_a_pipe_lists_speaker_is_not_its_text(tmp_path, form, texts, speaker):
    files = {f"{n}.wav": 1 for n in range(len(texts))}
    lines = "".join(form.format(file=f, text=t) + "\n" for f, t in zip(files, texts, strict=True))
    corpus = open_corpus(build(tmp_path, files | {"voice.list": lines}))
    assert corpus.clips["text", "speaker"].rows() == [(text, speaker) for text in texts]


def test_splits_in_the_paths_of_a_parquet_manifest(tmp_path):
    files = {"data/train/a.wav": 1, "data/test/b.wav": 1}
    pl.DataFrame({"file_name": [*files]}).write_parquet(build(tmp_path, files) / "metadata.parquet")
    assert open_corpus(tmp_path).clips["split"].to_list() == ["train", "test"]
