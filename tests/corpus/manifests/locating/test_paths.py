import os
import re
import unicodedata
from functools import partial

import pytest
from support.corpora import build, column, kinds, noted

from inspector.corpus import CorpusError, open_corpus

needs_links = pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")


def listing(*paths):
    return "path,text\n" + "".join(f"{path},x\n" for path in paths)


@pytest.mark.parametrize(
    "written",
    [
        "audio/Spk/café.wav",
        "./audio/Spk/café.wav",
        "audio\\Spk\\café.wav",
        "audio/spk/CAFÉ.WAV",
        unicodedata.normalize("NFD", "audio/Spk/café.wav"),
        "/home/ann/corpus/audio/Spk/café.wav",
        "C:\\Users\\ann\\Spk\\café.wav",
        "file:///old/audio/Spk/café.wav",
        "../c/audio/Spk/café.wav",
        "Spk/café.wav",
        "café.wav",
        "audio/Spk/café",
        "audio/Spk/café.mp3",
    ],
)
def test_paths_as_people_write_them(tmp_path, written):
    corpus = open_corpus(
        build(tmp_path / "c", {"audio/Spk/café.wav": 1, "m.csv": listing(written)})
    )
    assert (corpus.layout, column(corpus, "text")) == ("table", {"audio/Spk/café.wav": "x"})
    assert corpus.problems.is_empty()


def test_folders_in_the_other_unicode_form(tmp_path):
    stored = unicodedata.normalize("NFD", "é\u3000/ü\xa0u.wav")
    build(tmp_path, {stored: 1, "m.csv": listing("é\u3000/ü\xa0u.wav")})
    assert open_corpus(tmp_path / "m.csv").reader().read(0).shape == (8000, 1)


def test_moved_paths_are_explained(tmp_path):
    corpus = open_corpus(build(tmp_path, {"wavs/a.wav": 1, "m.csv": listing("/old/a.wav")}))
    assert noted(corpus, "/old/a.wav is wavs/a.wav")
    assert noted(corpus, "--audio-root")


@pytest.mark.parametrize("prefix", ["", "/old/disk/"])
def test_a_namesake_does_not_replace_a_missing_file(tmp_path, prefix):
    table = listing(*(prefix + name for name in ("a/1.wav", "a/2.wav", "b/1.wav", "c/3.wav")))
    corpus = open_corpus(build(tmp_path, {"a/1.wav": 1, "2.wav": 1, "3.wav": 1, "m.csv": table}))
    assert list(column(corpus, "id")) == ["a/1.wav"]
    assert sorted(corpus.problems["kind"]) == ["missing"] * 3 + ["unlisted"] * 2


def test_two_paths_are_not_merged_into_one_file(tmp_path):
    build(tmp_path, {"1.wav": 1, "m.csv": listing("/old/a/1.wav", "/old/b/1.wav")})
    with pytest.raises(CorpusError, match="2 missing"):
        open_corpus(tmp_path / "m.csv")


def test_another_manifests_file_is_not_borrowed(tmp_path):
    files = {"test/1.wav": 1, "test/m.csv": listing("1.wav"), "train/m.csv": listing("1.wav")}
    corpus = open_corpus(build(tmp_path, files))
    assert (corpus.splits, kinds(corpus)) == (("test",), [("1.wav", "missing")])


def test_paths_from_two_old_places(tmp_path):
    table = listing("/one/a/1.wav", "/two/deep/b/1.wav", "c/1.wav")
    files = {"a/1.wav": 1, "audio/b/1.wav": 2, "c/1.wav": 3, "m.csv": table}
    assert open_corpus(build(tmp_path, files)).seconds.tolist() == [1, 2, 3]


@pytest.mark.parametrize("folder", ["{}", "audio/{}", "{}_audio"])
def test_each_split_finds_its_own_folder(tmp_path, folder):
    files = {f"{folder.format(split)}/1.wav": n for n, split in enumerate(("test", "train"), 1)}
    build(tmp_path, files | {"train.csv": listing("1.wav"), "test.csv": listing("1.wav")})
    assert open_corpus(tmp_path).clips["split", "seconds"].rows() == [("test", 1), ("train", 2)]
    assert open_corpus(tmp_path / "train.csv").seconds.tolist() == [2]


@pytest.mark.parametrize("manifest", ["m.csv", "meta/m.csv"])
def test_audio_in_a_neighbouring_folder(tmp_path, manifest):
    build(tmp_path, {"my takes/1.wav": 1, manifest: listing("1.wav")})
    assert column(open_corpus(tmp_path / manifest), "text") == {"my takes/1.wav": "x"}


def test_one_file_present_among_many(tmp_path):
    table = listing(*(f"/old/{n}.wav" for n in range(1000)))
    corpus = open_corpus(build(tmp_path, {"wavs/517.wav": 1, "m.csv": table}) / "m.csv")
    assert (len(corpus), corpus.problems.height) == (1, 999)


@pytest.mark.parametrize("written", ["s/a.wav", "/old/s/a.wav", "a.wav", "s3://bucket/s/a.wav"])
def test_audio_root_comes_first(tmp_path, written):
    build(tmp_path, {"far/s/a.wav": 2, "c/s/a.wav": 1, "c/m.csv": listing(written)})
    corpus = open_corpus(tmp_path / "c/m.csv", audio_root=tmp_path / "far")
    assert column(corpus, "seconds") == {"s/a.wav": 2}


def test_ids_survive_a_move(tmp_path):
    root = build(tmp_path / "one", {"a/1.wav": 1, "m.csv": listing(tmp_path / "one/a/1.wav")})
    before = open_corpus(root).clips["id"].to_list()
    assert open_corpus(root.rename(tmp_path / "two")).clips["id"].to_list() == before


@pytest.mark.parametrize("role", ["id", "path"])
def test_ids_that_are_part_of_a_files_name(tmp_path, role):
    files = {f"songs/all/{name}.wav": 1 for name in ("xc25119", "xc007")}
    build(tmp_path, files | {"m.csv": "number,genus\n25119,wren\n7,owl\n119,tit\n31,jay\n"})
    columns = {role: "number", "label": "genus"}
    with pytest.raises(CorpusError, match="--pattern"):
        open_corpus(tmp_path, columns=columns)
    corpus = open_corpus(tmp_path, columns=columns, pattern="xc{id:d}.wav")
    assert column(corpus, "label") == {
        "songs/all/xc25119.wav": "wren",
        "songs/all/xc007.wav": "owl",
    }
    assert corpus.problems.filter(kind="missing")["path"].to_list() == ["119", "31"]


@pytest.mark.parametrize(
    "table", [listing("A1.wav", "A2.wav"), "id,text\nA1,x\nA2,x\n", "A1 x y\nA2 z\n"]
)
def test_a_table_opened_directly_finds_what_its_folder_does(tmp_path, table):
    build(tmp_path, {"takes/day 1/ann/A1.wav": 1, "takes/day 2/bob/A2.wav": 2, "m.txt": table})
    direct = open_corpus(tmp_path / "m.txt")
    assert direct.seconds.tolist() == [1, 2]
    assert direct.clips.equals(open_corpus(tmp_path).clips)


def test_a_disk_that_ignores_case(tmp_path, monkeypatch):
    build(
        tmp_path,
        {"Audio/Ann/a.wav": 1, "m.csv": listing("audio/ann/a.wav"), "n.csv": listing("a.wav")},
    )

    def folding(real, path, *rest, **more):
        spelled = re.sub("(?i)/audio(?=/|$)", "/Audio", os.fspath(path))
        return real(re.sub("(?i)/ann(?=/|$)", "/Ann", spelled), *rest, **more)

    for name in ("stat", "scandir"):
        monkeypatch.setattr(os, name, partial(folding, getattr(os, name)))
    for path in ("", "m.csv", "n.csv"):
        corpus = open_corpus(tmp_path / path, cache=False)
        assert (corpus.clips["id"].to_list(), kinds(corpus)) == (["Audio/Ann/a.wav"], [])


def test_a_corpus_and_a_failed_scan_know_their_files(tmp_path):
    build(tmp_path, {"w/a.wav": 1, "d/wav.scp": "u ../w/a.wav", "d/text": "u hi"})
    with pytest.raises(CorpusError) as caught:
        open_corpus(tmp_path / "d/wav.scp", split="test")
    for known in (caught.value, open_corpus(tmp_path / "d/wav.scp")):
        assert known.sources == (str(tmp_path / "d/text"), str(tmp_path / "d/wav.scp"))
        assert known.folders == (f"{tmp_path}/w/",)


@pytest.fixture
def fenced(tmp_path):
    """A served folder, beside one whose name starts the same."""
    build(tmp_path, {"served/a.wav": 1, "served-not/b.wav": 2, "served-not/text": "u secret\n"})
    return tmp_path / "served", tmp_path / "served-not"


def test_paths_outside_the_fence_are_refused_alike(fenced):
    served, outside = fenced
    for path in (outside, outside / "absent", served / ".."):
        with pytest.raises(CorpusError, match="is outside"):
            open_corpus(path, confine=served)
    with pytest.raises(CorpusError, match="is outside"):
        open_corpus(served, audio_root=outside, confine=served)


@pytest.mark.parametrize("path", ["", "m.csv"])
def test_rows_outside_the_fence_are_not_read(fenced, path):
    served, outside = fenced
    rows = (
        "a.wav",
        outside / "b.wav",
        "../served-not/b.wav",
        outside / "no.wav",
        "served-not/b.wav",
    )
    build(served, {"m.csv": listing(*rows)})
    corpus = open_corpus(served / path, confine=served)
    assert list(column(corpus, "id")) == ["a.wav"]
    assert corpus.problems["kind"].to_list() == ["outside_root"] * 3 + ["missing"]
    assert 2 in open_corpus(served / path).seconds


def test_targets_outside_the_fence_are_not_read(fenced):
    served, outside = fenced
    build(served, {"m.csv": f"path,target\na.wav,a.wav\na.wav,{outside / 'b.wav'}\n"})
    assert len(open_corpus(served, confine=served)) == 1


@needs_links
def test_links_out_of_the_fence_are_not_followed(fenced):
    served, outside = fenced
    (served / "b.wav").symlink_to(outside / "b.wav")
    (served / "more").symlink_to(outside)
    corpus = open_corpus(served, confine=served)
    assert kinds(corpus) == [("b.wav", "outside_root"), ("more", "outside_root")]
    (served / "text").symlink_to(outside / "text")
    build(served, {"wav.scp": "u a.wav\nv b.wav\nw more/b.wav\n"})
    for path in (served, served / "wav.scp"):
        assert column(open_corpus(path, confine=served), "text") == {"a.wav": None}
    (served / "a.wav").unlink()
    (served / "a.wav").symlink_to(outside / "b.wav")
    with pytest.raises(CorpusError, match="is outside"):
        corpus.reader().read(0)


@needs_links
def test_a_link_into_the_fence_does_not_open_its_own_folder(fenced):
    served, outside = fenced
    build(served, {"1-2.trans.txt": "b HI\n"})
    (outside / "1-2.trans.txt").symlink_to(served / "1-2.trans.txt")
    with pytest.raises(CorpusError, match="is outside"):
        open_corpus(outside / "1-2.trans.txt", confine=served)
