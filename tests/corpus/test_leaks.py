from support.corpora import build

from inspector.corpus import open_corpus


def segments(*spans, file="talk.wav"):
    return [{"audio_filepath": file, "offset": a, "duration": b - a} for a, b in spans]


def leaked(corpus):
    return corpus.clips["id"].filter(corpus.leaked).to_list()


def test_overlapping_segments_leak_and_neighbours_do_not(tmp_path):
    train, test = segments((0, 2), (2, 4), (4.5, 5), (6, 8)), segments((3, 6), (3.2, 3.4))
    build(tmp_path, {"train.jsonl": train, "test.jsonl": test, "talk.wav": 8})
    expected = ["talk.wav#2.0-4.0", "talk.wav#4.5-5.0"]
    whole = open_corpus(tmp_path)
    assert leaked(whole) == leaked(whole.select("train")) == expected
    assert leaked(open_corpus(tmp_path, split="train")) == expected
    assert not leaked(whole.select("test"))


def test_a_file_leaks_under_another_spelling(tmp_path):
    files = {"train.csv": "path\nwav/a.wav\nwav/b.wav\n", "dev.csv": "path\n./wav/../wav/a.wav\n"}
    build(tmp_path, files | {"wav/a.wav": 1, "wav/b.wav": 1})
    corpus = open_corpus(tmp_path, split="train")
    assert corpus.clips["path"].filter(corpus.leaked).to_list() == [str(tmp_path / "wav/a.wav")]
    assert leaked(corpus.resplit({"train": 0.5, "test": 0.5}))  # dev is still held out
    assert not leaked(corpus.resplit({"train": 0.5, "dev": 0.5}))


def test_namesakes_and_other_channels_are_no_leak(tmp_path):
    files = {"train/m.csv": "path\na.wav\n", "test/m.csv": "path\na.wav\n"}
    assert not leaked(
        open_corpus(build(tmp_path / "a", files | {"train/a.wav": 1, "test/a.wav": 1}))
    )
    for split, side in (("train", 0), ("test", 1)):
        kaldi = {"wav.scp": "r /gone/call.wav\n", "segments": f"u{side} r 0 1 {side}\n"}
        build(tmp_path / "b" / split, kaldi)
    assert not leaked(open_corpus(tmp_path / "b"))
    build(tmp_path / "b/test", {"segments": "u1 r 0.5 2\n"})
    assert len(leaked(open_corpus(tmp_path / "b"))) == 1
