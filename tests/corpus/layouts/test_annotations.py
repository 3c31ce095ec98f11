"""Long recordings with subtitles, Audacity's labels or TextGrids."""

import numpy as np
import pytest
from praatio import textgrid
from support.corpora import RATE, build, kinds, noted, ramp

from inspector.corpus import open_corpus

SRT = (
    "1\n00:00:01,000 --> 00:00:03,500\n{\\an8}So <i>it was</i>\n1999\n\n"
    "2\n00:00:05,000 --> 00:00:06,000\nR&amp;D\n"
)
VTT = (
    "WEBVTT\n\nNOTE made by hand\n\nintro\n00:01.000 --> 00:03.500 align:start\n"
    "<v Ann>So it was\n1999\n\n"
    "NOTE more\n\n2\n00:00:05.000 --> 00:00:06.000\nR&amp;D\n"
)
SAID = [(1, 3.5, "So it was 1999"), (5, 6, "R&D")]
WORDS = [(0.5, 1.5, "so"), (1.5, 2, "sil"), (4, 5, "late")]


def grid(root, form="long_textgrid", **tiers):
    made = textgrid.Textgrid()
    for name, marks in tiers.items():
        made.addTier(textgrid.IntervalTier(name, marks, 0, 8))
    made.addTier(textgrid.PointTier("tones", [(1, "H")], 0, 8))
    made.save(str(build(root, {"talk.wav": 8}) / "talk.TextGrid"), form, True)
    return root


def assert_said(corpus):
    assert corpus.clips["id", "text"].rows() == [
        ("talk.wav#1.0-3.5", SAID[0][2]),
        ("talk.wav#5.0-6.0", "R&D"),
    ]
    np.testing.assert_array_equal(
        corpus.reader().read(1) * 32768, ramp(8 * RATE)[5 * RATE : 6 * RATE]
    )
    assert corpus.problems.is_empty()


@pytest.mark.parametrize(
    "files",
    [
        {"talk.srt": SRT},
        {"talk.en-GB.SRT": SRT.replace("\n", "\r\n").encode("utf-16")},
        {"subs/talk.wav.vtt": "\ufeff" + VTT},
        {"talk.txt": "1,00\t3,50\tSo it was 1999\n\\\t80\t900\n4\t4\tp\n5\t6\tR&D\n"},
        {"talk.txt": 'start,end,text\n1.0,3.5,"So it was 1999"\n5.0,6.0,R&D\n'},
        # Whisper writes them all.
        {
            "talk.srt": SRT,
            "talk.vtt": VTT,
            "talk.txt": "So",
            "talk.tsv": "start\tend\ttext\n0\t9\tSo\n",
        },
        {"talk.srt": SRT, "talk.mp3": 8},
        {"talk.srt": SRT, "metadata.csv": "file_name,speaker\ntalk.wav,ann\n"},
    ],
)
def test_timed_text_gives_segments(tmp_path, files):
    assert_said(open_corpus(build(tmp_path, {"talk.wav": 8} | files)))


def test_a_subtitle_file_opens_by_itself_with_its_voices(tmp_path):
    build(tmp_path, {"talk.wav": 8, "talk.vtt": VTT, "other.wav": 1})
    assert_said(corpus := open_corpus(tmp_path / "talk.vtt"))
    assert corpus.clips["speaker"].to_list() == ["Ann", None]


def test_rolling_captions_give_each_line_once(tmp_path):
    cues = [
        (0, 2, " \none<00:00:01.000><c> two</c>"),
        (2, 2.01, "one two\n "),
        (2.01, 4, "one two\nthree four"),
    ]
    text = "WEBVTT\n\n" + "".join(
        f"00:{a:06.3f} --> 00:{b:06.3f}\n{said}\n\n" for a, b, said in cues
    )
    corpus = open_corpus(build(tmp_path, {"a.wav": 4, "a.en.vtt": text}))
    assert corpus.clips["text"].to_list() == ["one two", "three four"]


def test_events_are_labels_unless_the_user_says_otherwise(tmp_path):
    marks = "1.0\t2.5\tBlue Jay\n3.0\t3.5\twren\n5.0\t9.0\tBlue Jay\n"
    corpus = open_corpus(build(tmp_path, {"field.wav": 8, "field_labels.txt": marks}))
    assert corpus.clips["seconds", "label", "text"].rows() == [
        (1.5, "Blue Jay", None),
        (0.5, "wren", None),
        (3, "Blue Jay", None),
    ]
    assert kinds(corpus) == [("field.wav", "segment_past_end")]
    assert noted(corpus, "--column text=marks") and corpus.manifest_columns == ("marks",)
    assert open_corpus(tmp_path, columns={"text": "marks"}).clips["text"][1] == "wren"


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_a_tier_of_utterances_cuts_and_an_alignment_does_not(tmp_path, form):
    phones = [(0.5, 0.6, "S"), (0.6, 0.7, "OW")]
    corpus = open_corpus(grid(tmp_path, form, phones=phones, words=WORDS))
    assert corpus.clips["seconds", "text"].rows() == [(8, "so late")]
    assert open_corpus(tmp_path, columns={"text": "phones"}).clips["text"].item() == "S OW"
    assert open_corpus(tmp_path, columns={"label": "words"}).clips["label"].to_list() == [
        "so",
        "late",
    ]
    moods = [(1, 3.5, "calm"), (5, 6, "cross")]
    corpus = open_corpus(grid(tmp_path, form, emotion=moods, words=WORDS, utterance=SAID))
    assert_said(corpus)
    assert corpus.clips["label"].to_list() == ["calm", "cross"]


def test_a_tier_for_each_speaker(tmp_path):
    assert_said(corpus := open_corpus(grid(tmp_path, Ann=SAID[:1], Bo=SAID[1:])))
    assert corpus.clips["speaker"].to_list() == ["Ann", "Bo"]
    assert len(open_corpus(tmp_path, columns={"text": "Bo"})) == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.srt", SRT.replace(":05,", ":0x,")),
        ("a.vtt", VTT.replace(":05.", ":0x.")),
        ("a.TextGrid", "File type"),
        ("a.txt", "1.0\t2.0\twren\n?\t3.5\towl\n"),
    ],
)
def test_a_damaged_annotation_is_a_problem(tmp_path, name, text):
    assert (name, "bad_manifest") in kinds(open_corpus(build(tmp_path, {"a.wav": 8, name: text})))


def test_annotations_of_a_few_recordings_are_named(tmp_path):
    build(tmp_path, {"a.wav": 8, "b.wav": 8, "c.wav": 8, "a.srt": SRT})
    assert noted(open_corpus(tmp_path), "--layout transcripts")
    assert len(open_corpus(tmp_path, layout="transcripts")) == 4


def test_two_marks_of_one_stretch_are_both_kept(tmp_path):
    marks = "1.0\t2.0\twren\n1.0\t2.0\trobin\n4.0\t5.0\twren\n"
    corpus = open_corpus(build(tmp_path, {"talk.wav": 8, "talk.txt": marks}))
    assert corpus.clips["label"].to_list() == ["wren", "robin", "wren"]
    assert corpus.clips["id"].is_unique().all()


def test_a_subtitle_with_two_voices_has_no_speaker(tmp_path):
    cues = VTT.replace("1999", "<v Bob>1999").replace("R&amp;", "<v.loud Al B>R&amp;")
    assert_said(corpus := open_corpus(build(tmp_path, {"talk.wav": 8, "talk.vtt": cues})))
    assert corpus.clips["speaker"].to_list() == [None, "Al B"]


@pytest.mark.parametrize("saved", ["café au lait\0", "café \0au lait"])
def test_a_stray_nul_does_not_make_a_transcript_utf_16(tmp_path, saved):
    corpus = open_corpus(build(tmp_path, {"a.wav": 1, "a.txt": saved.encode()}))
    assert corpus.clips["text"].to_list() == ["café au lait"]
