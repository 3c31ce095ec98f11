import random
import zlib
from collections import Counter
from dataclasses import replace

import polars as pl
import pytest
from support.corpora import build, column
from support.making import noise, write_wav
from support.signals import encoded, signals

from inspector.corpus import CorpusError, Resplit, open_corpus

SHARES = {"train": 0.8, "dev": 0.1, "test": 0.1}


def table(root, rows):
    text = "path,duration,label,speaker,fold\n" + "".join(f"{row}\n" for row in rows)
    return open_corpus(build(root, {"m.csv": text}))


ROWS = [f"{n}.wav,1,c{n % 10},s{n // 100},{n // 120 + 1}" for n in range(600)]


def test_by_clip_every_label_gets_the_shares(tmp_path):
    corpus = table(tmp_path, ROWS).resplit(SHARES)
    sizes = {"train": 48, "dev": 6, "test": 6}
    assert Counter(corpus.clips["label", "split"].rows()) == {
        (f"c{n}", split): size for n in range(10) for split, size in sizes.items()
    }
    assert not corpus.split_chosen
    assert corpus.select("dev").whole() is corpus


@pytest.mark.parametrize("by", [None, "speaker", "fold"])
def test_only_the_clips_and_the_seed_matter(tmp_path, by):
    def splits(rows, shares=SHARES, seed=0):
        return list(
            dict(
                sorted(column(table(tmp_path, rows).resplit(shares, by, seed), "split").items())
            ).values()
        )

    expected = splits(ROWS)
    assert splits(random.Random(0).sample(ROWS, 600), dict(reversed(SHARES.items()))) == expected
    assert splits([f"deep/{row}" for row in ROWS]) == expected
    assert splits(ROWS, seed=2) != expected


def test_a_seeded_split_is_pinned(tmp_path):
    test = table(tmp_path, ROWS[:30]).resplit(SHARES, seed=1).select("test")
    assert test.clips["id"].to_list() == ["6.wav", "25.wav", "29.wav"]


def test_no_speaker_is_in_two_splits_and_no_split_is_empty(tmp_path):
    clips = table(tmp_path, ROWS).resplit(SHARES, by="speaker").clips
    speakers = Counter(split for _, split in set(clips["speaker", "split"].rows()))
    assert speakers == {"train": 4, "dev": 1, "test": 1}


def test_speakers_of_very_uneven_size_still_give_the_shares(tmp_path):
    rows = [f"{s}-{n}.wav,1,,s{s}," for s in range(1, 200) for n in range(1000 // s)]
    sizes = Counter(table(tmp_path, rows).resplit(SHARES, by="speaker").clips["split"])
    assert {name: n / len(rows) for name, n in sizes.items()} == pytest.approx(SHARES, abs=0.005)


def test_held_out_values(tmp_path):
    corpus = table(tmp_path, [*ROWS, "x.wav,1,c0,,1"])
    held = corpus.resplit({"test": "s2", "dev": 0.2}, by="speaker")
    assert set(held.select("test").clips["speaker"]) == {"s2"}
    assert [len(held.select(name)) for name in held.splits] == [401, 100, 100]
    assert held.notes[1:] == ("1 clip with no speaker went to the split train.",)
    again = corpus.resplit(**held.select("dev").resplitting.as_keywords())
    assert again.fingerprint == held.fingerprint
    assert set(corpus.resplit({"test": [5]}, by="fold").select("test").clips["fold"]) == {5}


@pytest.mark.parametrize(
    ("text", "by", "shares"),
    [
        ("80/10/10", None, SHARES),
        ("0.8, 0.1, 0.1", "speaker", SHARES),
        ("train=80,dev=10,test=10,seed=3", "speaker", SHARES),
        ("dev=10%,test=0.1", None, SHARES),
        ("test=1", "fold", {"train": 1, "test": ["1"]}),
        ("dev=4,test=5", "fold", {"train": 1, "dev": ["4"], "test": ["5"]}),
        ("test=[100]", "speaker", {"train": 1, "test": ["100"]}),
        (
            "test=[Lee, Ann+bob],dev=.25",
            "speaker",
            {"train": 0.75, "test": ["Lee, Ann", "bob"], "dev": 0.25},
        ),
    ],
)
def test_the_text_of_the_flag(text, by, shares):
    parsed = Resplit.parse(text, by)
    assert parsed.as_keywords()["shares"] == shares
    assert Resplit.parse(str(parsed), by) == parsed


@pytest.mark.parametrize(
    ("text", "by", "words"),
    [
        ("", None, "need a name"),
        ("half", None, "does not describe"),
        ("80/10", None, "add up to 90"),
        ("test=.1,test=.2", None, "repeats"),
        ("all=1", None, "split's name"),
        ("test=s1", None, "--resplit-by"),
        ("test=zoe", "speaker", "'zoe'.*s0, s1"),
        ("test=s1,dev=s1", "speaker", "only one split"),
        ("80/20", "accent", "'accent'.*fold"),
        ("80/20", "seconds", "2 splits can't be filled from 1 value"),
    ],
)
def test_mistakes_get_a_message(tmp_path, text, by, words):
    with pytest.raises(CorpusError, match=words):
        table(tmp_path, ROWS).resplit(**Resplit.parse(text, by).as_keywords())


def sides(corpus, key):
    """For each value of an expression, how many splits it is in."""
    return set(corpus.clips.group_by(key).agg(pl.col("split").n_unique())["split"])


def test_a_corpus_without_ties_splits_as_it_always_has(sample_data):
    digests = []
    for name, by in (("speech", None), ("speech", "label"), ("series", None)):
        corpus = open_corpus(sample_data / name)
        made = [sorted(corpus.resplit(SHARES, by, n).clips["id", "split"].rows()) for n in range(5)]
        digests.append(zlib.crc32(repr(made).encode()))
    assert digests == [2886293370, 3029878458, 3342480234]


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("by", [None, "text"])
def test_a_recordings_segments_share_a_split(tmp_path, by, labelled):
    rows = [
        f"{n}.wav,{k},1,t{n} {k},{f'c{n % 2}' * labelled}\n"
        for n in range(200)
        for k in range(n % 7 + 1)
    ]
    found = []
    for order in (rows, rows[::-1]):
        text = "path,offset,duration,text,label\n" + "".join(order)
        made = open_corpus(build(tmp_path, {"m.csv": text})).resplit(SHARES, by)
        assert sides(made, "path") == {1}
        for _, clips in made.clips.group_by("label" if by is None else pl.lit(0)):
            shares = {name: n / clips.height for name, n in Counter(clips["split"]).items()}
            assert shares == pytest.approx(SHARES, abs=0.025)
        found.append(sorted(made.clips["id", "split"].rows()))
    assert found[0] == found[1]


@pytest.mark.parametrize(
    "names", [("{}_mic1.wav", "{}_mic2.wav"), ("{}.wav", "{} (1).wav"), ("{}.wav", "x{}.wav")]
)
def test_twins_and_copies_share_a_split(tmp_path, names):
    for n, clip in enumerate(signals(30)):
        for name in names:
            (tmp_path / name.format(n)).write_bytes(encoded(clip))
    made = open_corpus(tmp_path, verify="x" in names[1]).resplit(SHARES)
    assert sides(made, pl.col("id").str.extract(r"(\d+)")) == {1}
    assert Counter(made.clips["split"]) == {"train": 48, "dev": 6, "test": 6}


def test_chapters_are_no_microphones(tmp_path):
    for number in range(20):
        write_wav(tmp_path / f"moby_ch{number:02}.wav", noise(1000 * (number + 1), seed=number))
    assert len(open_corpus(tmp_path).resplit({"test": 0.2}).select("test")) == 4


def test_ties_that_did_not_leak_move_no_clip(tmp_path):
    single = table(tmp_path, ROWS).resplit(SHARES)
    first, second = single.select("train").clips["path"][:2]
    tied = replace(single, clips=single.clips.with_columns(pl.col("path").replace(second, first)))
    assert tied.resplit(SHARES).clips["split"].equals(single.clips["split"])


def test_speakers_who_share_a_recording(tmp_path):
    rows = [f"{n // 2}.wav,{n % 2},1,s{n % 20}\n" for n in range(60)] + ["x.wav,0,1,s1\n"]
    corpus = open_corpus(
        build(tmp_path, {"m.csv": f"path,offset,duration,speaker\n{''.join(rows)}"})
    )
    made = corpus.resplit(SHARES, "speaker")
    assert (len(made), sides(made, "path"), sides(made, "speaker")) == (61, {1}, {1})
    held = corpus.resplit({"test": "s0", "dev": 0.2}, "speaker")
    assert (len(held), sides(held, "path"), sides(held, "speaker")) == (58, {1}, {1})
    assert set(held.select("test").clips["speaker"]) == {"s0"}
    assert "held-out speaker: 3" in held.notes[-1]


def test_one_recording_is_parted_only_on_request(tmp_path):
    rows = "".join(f"a.wav,{n},1,s{n % 3}\n" for n in range(20))
    corpus = open_corpus(build(tmp_path, {"m.csv": f"path,offset,duration,speaker\n{rows}"}))
    for shares, by in ((SHARES, None), (SHARES, "speaker"), ({"test": "s0"}, "speaker")):
        with pytest.raises(CorpusError, match="--resplit-by id"):
            corpus.resplit(shares, by)
    assert len(corpus.resplit(SHARES, "id").select("train")) == 16


def test_rejected_clips_are_left_out_unless_they_were_chosen(tmp_path):
    names = ("train", "other", "invalidated", "rejected")
    rows = "".join(f"{n}.wav,1,{names[n % 4]}\n" for n in range(40))
    corpus = open_corpus(build(tmp_path, {"m.csv": f"path,duration,split\n{rows}"}))
    made = corpus.resplit(SHARES)
    assert made.clips["id"].to_list() == [f"{n}.wav" for n in range(40) if n % 4 < 2]
    assert "20 clips of invalidated, rejected" in made.notes[-1]
    assert len(corpus.select("invalidated").resplit(SHARES)) == 10


def test_shared_speakers_are_counted_until_they_are_kept_apart(tmp_path):
    made = table(tmp_path, ROWS).resplit(SHARES)
    assert "share 6 of the 6 speakers" in made.notes[-1]
    assert "speakers" not in " ".join(made.resplit(SHARES, "speaker").notes)


def test_parquet_rows_that_link_to_one_file_share_a_split(tmp_path):
    build(tmp_path, {f"{n}.wav": 0.1 for n in range(10)})
    links = [{"bytes": None, "path": f"{n % 10}.wav"} for n in range(40)]
    audio = pl.Series(links, dtype=pl.Struct({"bytes": pl.Binary, "path": pl.String}))
    pl.DataFrame({"audio": audio}).write_parquet(tmp_path / "data.parquet")
    assert sides(open_corpus(tmp_path / "data.parquet").resplit(SHARES), "path") == {1}


def ids_by_split(corpus):
    return dict(corpus.clips.group_by("split").agg("id").rows())


@pytest.mark.parametrize("by", [None, "speaker"])
def test_kept_clips_stay_and_new_ones_fill_the_shares(tmp_path, by):
    rows = [f"{n}.wav,1,c{n % 5},s{n // 20},1" for n in range(1200)]
    before = table(tmp_path, rows[:590]).resplit(SHARES, by)
    grown = table(tmp_path, random.Random(0).sample(rows[10:], 1190))
    after = grown.resplit(SHARES, by, keep=ids_by_split(before))
    old, new = column(before, "split"), column(after, "split")
    assert all(new[id_] == old[id_] for id_ in old.keys() & new.keys())
    assert Counter(new.values()) == pytest.approx({"train": 952, "dev": 119, "test": 119}, abs=20)
    counts = Counter(after.clips[by or "label", "split"].rows())
    if by:
        assert len(counts) == 60
    else:
        assert all(abs(counts[f"c{n}", "test"] - 23.8) < 1.5 for n in range(5))
    ordered = table(tmp_path, rows[10:]).resplit(SHARES, by, keep=ids_by_split(before))
    assert column(ordered, "split") == new


def test_kept_clips_that_turn_out_to_leak_are_left_out_and_never_moved(tmp_path):
    keep = {"train": ["0.wav", "100.wav"], "test": ["1.wav"]}
    corpus = table(tmp_path, ROWS[:3] + ROWS[100:102]).resplit(
        {"test": ["s0"]}, "speaker", keep=keep
    )
    splits = {"1.wav": "test", "2.wav": "test", "100.wav": "train", "101.wav": "train"}
    assert column(corpus, "split") == splits
    assert any("share a speaker" in notice.text for notice in corpus.notices)
