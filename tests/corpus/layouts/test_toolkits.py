"""What the toolkits' own readers make of their manifests."""

import numpy as np
import pytest
from support.corpora import build, column, noted, ramp, wav
from support.peers import require

from inspector.corpus import CorpusError, open_corpus


def test_nemo_row_keys(tmp_path):
    rows = [
        {"audio_filepath": "a.wav", "text": "one", "normalized_text": "no", "_skipme": ""},
        {"audio_filename": "b.wav", "text_filepath": "t/b.txt", "_skipme": False},
        {"audio_filepath": ["c.wav"], "normalized_text": "three", "_skipme": 0},
        {"audio_filepath": "d.wav", "text": "no", "_skipme": "too slow"},
        {"audio_filepath": "e.wav", "text": "no", "_skipme": True},
    ]
    files = {f"{name}.wav": 1 for name in "abcde"} | {"t/b.txt": "two\n", "m.json": rows}
    corpus = open_corpus(build(tmp_path, files))
    assert column(corpus, "text") == {"a.wav": "one", "b.wav": "two", "c.wav": "three"}
    assert (corpus.problems.height, corpus.skipped) == (0, {"rows marked _skipme": 2})


@pytest.mark.parametrize(
    ("command", "channels"),
    [
        ("sox {} -t wav -r 16k -b 16 -e signed - |", [0, 1]),
        ("/usr/bin/sox -c 2 -t wavpcm '{}' -t wav - remix 2 |", [1]),
        ("ffmpeg -v 8 -i {} -f wav -acodec pcm_s16le -|", [0, 1]),
        ("ffmpeg -nostdin -i {} -ar 16000 -f wav pipe:1 2>/dev/null |", [0, 1]),
        ("sph2pipe -f wav -p -c 2 {} | sox -t wav - -r 16000 -t wav - |", [1]),
        ("cat {} |", [0, 1]),
        ("sox {} -t wav - speed 0.9 |", None),
        ("sox -r 16000 {} -t wav - |", None),
        ("sox {} -t wav - trim 0 0.1 |", None),
        ("sox {0} {0} -t wav - |", None),
        ("ffmpeg -ss 1 -i {} -f wav - |", None),
        ("ffmpeg -i {} -af atempo=2 -f wav - |", None),
        ("cat {} | wav-reverberate - - |", None),
    ],
)
def test_only_commands_that_convert_one_file_are_read(tmp_path, command, channels):
    path = wav(tmp_path / "a.wav", 1, channels=2)
    corpus = open_corpus(
        build(tmp_path, {"b.wav": 1, "wav.scp": f"b b.wav\na {command.format(path)}"})
    )
    if channels is None:
        assert (len(corpus), "command" in corpus.problems["kind"]) == (1, True)
    else:
        assert np.array_equal(corpus.reader().read(1) * 32768, ramp(8000, 2)[:, channels])
        assert noted(corpus, "changes of rate") == ("16k" in command or "16000" in command)


@pytest.mark.parametrize(
    "files",
    [{"wav.scp": "u w/a.wav w/b.wav"}, {"m.json": [{"audio_filepath": ["w/a.wav", "w/b.wav"]}]}],
)
def test_a_file_for_each_channel_is_not_read_as_one_of_them(tmp_path, files):
    with pytest.raises(CorpusError, match="one for each channel"):
        open_corpus(build(tmp_path, files | {"w/a.wav": 1, "w/b.wav": 1}))


@pytest.mark.parametrize(
    "table",
    [
        "wav,duration,start,stop\na.wav,4,0,8000\na.wav,4,16000,24000\n",
        "wav,duration,start,stop\na.wav,1,0,8000\na.wav,1,16000,24000\n",
        "wav,duration,start,stop\na.wav,1,0,16000\na.wav,1,32000,48000\n",  # Since resampled.
        "wav,duration,start,stop\na.wav,4,0,1000\na.wav,4,2000,3000\n",
        "wav,duration,start,stop\na.wav,4,0,1\na.wav,4,2,3\n",
        "wav,start_sample,end_sample\na.wav,0,8000\na.wav,16000,24000\n",
        "wav,offset_samples,duration\na.wav,0,1\na.wav,16000,1\n",
    ],
)
def test_ranges_in_samples_milliseconds_or_seconds(tmp_path, table):
    corpus = open_corpus(build(tmp_path, {"a.wav": 4, "m.csv": table}))
    assert corpus.clips["at_start", "frames"].rows() == [(0, 8000), (16000, 8000)]


def test_lhotse_parts_are_each_read_at_their_own_level(tmp_path):
    lhotse = require("lhotse")
    for part in ("music", "noise"):
        recording = lhotse.Recording.from_file(wav(tmp_path / f"w/{part}.wav", 1))
        recordings = lhotse.RecordingSet.from_recordings([recording])
        recordings.to_file(tmp_path / f"x_recordings_{part}.jsonl.gz")
    said = lhotse.SupervisionSegment("s", "noise", 0, 0.5, language="en", custom={"snr": 2.5})
    supervisions = lhotse.SupervisionSet.from_segments([said])
    supervisions.to_file(tmp_path / "x_supervisions_noise.jsonl.gz")
    assert open_corpus(tmp_path).clips["seconds", "language", "snr"].rows() == [
        (1, None, None),
        (0.5, "en", 2.5),
    ]
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions).truncate(0.25, "start")
    cuts.to_file(tmp_path / "short.jsonl.gz")
    assert sorted(open_corpus(tmp_path).seconds) == [0.25, 1]


def test_an_audio_root_finds_librispeechs_audio(tmp_path):
    build(tmp_path, {"text/8/9/8-9.trans.txt": "8-9-0000 HI", "far/8/9/8-9-0000.flac": 1})
    with pytest.raises(CorpusError, match="--audio-root"):
        open_corpus(tmp_path / "text")
    assert open_corpus(tmp_path / "text", audio_root=tmp_path / "far").clips["text"][0] == "HI"


def test_a_rare_custom_field_of_lhotse_is_kept(tmp_path):
    source = {"type": "file", "channels": [0], "source": "a.wav"}
    recording = {"id": "a", "sources": [source], "sampling_rate": 8000, "duration": 1}
    cuts = [
        {"id": f"c{n}", "start": 0, "duration": 1, "recording": recording, "custom": {"snr": n}}
        for n in range(5000)
    ]
    cuts[1]["custom"]["accent"] = "Scots"
    clips = open_corpus(build(tmp_path, {"cuts.jsonl": cuts, "a.wav": 1})).clips
    assert clips["accent"].drop_nulls().to_list() == ["Scots"]


@pytest.mark.parametrize("shard_size", [2, None])
def test_lhotse_shar_as_lhotse_writes_it(tmp_path, shard_size):
    lhotse = require("lhotse")
    whole = lhotse.Recording.from_file(wav(tmp_path / "r.wav", 4)).to_cut()
    cuts = [whole.truncate(offset=n, duration=1).with_id(f"take.{n}") for n in range(3)]
    for n, cut in enumerate(cuts):
        said = {"text": f"t{n}", "speaker": "ann", "language": "fr"}
        cut.supervisions = [lhotse.SupervisionSegment(f"s{n}", "r", 0, 1, **said)]
    (folder := tmp_path / "shar/dev").mkdir(parents=True)
    lhotse.CutSet.from_cuts(cuts).to_shar(folder, {"recording": "wav"}, shard_size=shard_size)
    corpus = open_corpus(tmp_path / "shar")
    rows = [(f"t{n}", "ann", "fr", "dev") for n in range(3)]
    assert corpus.clips["text", "speaker", "language", "split"].rows() == rows
    assert (corpus.problems.height, corpus.notes) == (0, ())
    np.testing.assert_allclose(corpus[2]["audio"], cuts[2].load_audio()[0], atol=1e-4)
