import os
import pickle
import socket
import struct
from pathlib import Path

import numpy as np
import pytest
from fastcrc import crc32
from support.encoded import FORMATS, LOSSLESS, by_ffmpeg, by_soundfile, id3, voice

from inspector.corpus import open_corpus
from inspector.corpus.decode.audio import Unreadable, decode, probe, stream

RATE = 16000
SIGNAL = voice(6)


def encoded(name):
    return FORMATS[name](SIGNAL, RATE)


def agreed(source):
    """The probe and the samples, which must have one length."""
    found = probe(source)
    samples, rate = decode(source)
    assert (found.frames, found.channels, found.sample_rate) == (*samples.shape, rate)
    return found, samples


CUTTABLE = "wav wav-24 rf64 w64 wav-ima wav-ulaw flac flac-ffmpeg flac-piped aiff sphere au"
CUTTABLE += " mp3-vbr mp3-cbr mp3-no-xing vorbis opus webm"


@pytest.mark.parametrize("name", CUTTABLE.split())
def test_a_cut_file_is_usable_and_reported(name):
    whole = encoded(name)
    found, samples = agreed(whole[: len(whole) * 2 // 3 + 1])
    assert found.damage[0] == "truncated"
    assert 2 < found.frames / found.sample_rate < 4.5
    if name in LOSSLESS:
        np.testing.assert_array_equal(samples, SIGNAL[: found.frames])


@pytest.mark.parametrize("missing", [1, 2, 3, 50, 1500])
def test_a_flac_cut_inside_its_last_frame_is_noticed(missing):
    found, _ = agreed(encoded("flac")[:-missing])
    assert (found.frames, found.damage[0]) == (len(SIGNAL) // 4096 * 4096, "truncated")


@pytest.mark.parametrize("smallest", [0, 4000, 0xFFFFFF])
def test_a_flac_that_misstates_its_smallest_frame_is_whole(smallest):
    whole = encoded("flac")
    found, _ = agreed(whole[:12] + smallest.to_bytes(3) + whole[15:])
    assert (found.frames, found.damage) == (len(SIGNAL), None)


def test_files_named_flac_are_scanned_as_their_bytes_are_probed(tmp_path):
    whole = encoded("flac")
    files = {name: encoded(name) for name in ("flac", "flac-ffmpeg", "flac-piped", "wav")}
    files |= {"cut": whole[:-1], "joined": whole * 2, "padded": whole + bytes(9)}
    files["tagged"] = id3(100) + whole
    for name, content in files.items():
        (tmp_path / f"{name}.flac").write_bytes(content)
    corpus = open_corpus(tmp_path, cache=False)
    found = {name: probe(content) for name, content in sorted(files.items())}
    scanned = {Path(p).stem: n for p, n in corpus.clips.select("path", "frames").rows()}
    assert scanned == {name: each.frames for name, each in found.items()}
    damaged = {name for name, each in found.items() if each.damage}
    assert {Path(path).stem for path in corpus.problems["path"]} == damaged >= {"cut"}


def test_a_flac_with_a_damaged_middle_decodes_to_what_is_left():
    hurt = bytearray(encoded("flac"))
    hurt[50_000:50_020] = bytes(20)
    samples, _ = decode(bytes(hurt))
    assert len(samples) == len(SIGNAL) - 4096
    np.testing.assert_array_equal(samples[-9000:], SIGNAL[-9000:])


@pytest.mark.parametrize("name", ["flac", "mp3-vbr", "mp3-no-xing"])
def test_a_download_that_stopped_in_a_file_of_full_size(name):
    whole = encoded(name)
    found, _ = agreed(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    assert found.frames / RATE == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize("name", ["mp3-vbr", "mp3-cbr", "mp3-no-xing", "vorbis", "opus", "flac"])
def test_files_joined_end_to_end_have_both_lengths(name):
    found, _ = agreed(encoded(name) * 2)
    assert found.frames / found.sample_rate == pytest.approx(12, abs=0.2)


@pytest.mark.parametrize("seconds", [1, 9])
def test_different_flacs_joined_have_both_lengths(seconds):
    found, _ = agreed(encoded("flac") + FORMATS["flac"](voice(seconds), RATE))
    assert found.frames / RATE == pytest.approx(6 + seconds, abs=0.3)


def test_a_flac_cut_between_frames_is_noticed():
    whole = encoded("flac")
    found, _ = agreed(whole[: whole.rindex(b"\xff\xf8\x75")])
    assert (found.frames, found.damage[0]) == (len(SIGNAL) // 4096 * 4096, "truncated")


@pytest.mark.parametrize("error", [-1, 1])
def test_a_xing_count_that_is_one_out_is_kept_to(error):
    whole = encoded("mp3-vbr")
    at = whole.index(b"Xing") + 8
    count = int.from_bytes(whole[at : at + 4]) + error
    found, _ = agreed(whole[:at] + count.to_bytes(4) + whole[at + 4 :])
    assert (found.frames, found.damage) == (len(SIGNAL) + 576 * error, None)


@pytest.mark.parametrize(
    ("name", "at", "flip"), [("flac", 18, 4), ("flac", 20, 2), ("mp3-vbr", 3, 192)]
)
def test_a_header_with_the_wrong_rate_or_channels_is_not_believed(name, at, flip):
    hurt = bytearray(encoded(name))
    hurt[at] ^= flip
    found, _ = agreed(bytes(hurt))
    assert (found.sample_rate, found.channels) == (RATE, 1)


def test_mp3s_of_different_rates_and_widths_join_at_the_first_ones():
    other = by_ffmpeg(voice(3, 44100, 2), 44100, "mp3", "libmp3lame")
    found, _ = agreed(encoded("mp3-cbr") + other)
    assert (found.sample_rate, found.channels) == (RATE, 1)
    assert found.frames / RATE == pytest.approx(9, abs=0.2)


def test_a_vbr_mp3_without_its_xing_frame_is_counted():
    whole = encoded("mp3-vbr")
    found, _ = agreed(whole[whole.index(b"\xff\xf3", 200) :])
    assert found.damage is None
    assert found.frames / RATE == pytest.approx(6, abs=0.11)


def test_junk_inside_an_mp3_is_stepped_over():
    whole = encoded("mp3-no-xing")
    junk = np.random.default_rng(0).bytes(3000)
    found, _ = agreed(whole[:9000] + junk + whole[9000:])
    assert (found.frames, found.damage[0]) == (probe(whole).frames, "corrupt")


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFFFFF, 0x7FFFF000, 0x80000000])
def test_a_wavs_placeholder_size_means_the_rest_of_the_file(size):
    whole = encoded("wav")
    found, samples = agreed(whole[:40] + struct.pack("<I", size) + whole[44:])
    assert found.damage is None
    np.testing.assert_array_equal(samples, SIGNAL)


def test_chunks_around_a_wavs_samples_are_not_audio():
    whole = encoded("wav")
    odd, large = b"bext\3\0\0\0abc\0", b"LIST" + struct.pack("<I", 20_000) + bytes(20_000)
    found, samples = agreed(whole[:36] + odd + large + whole[36:] + large)
    assert found.damage is None
    np.testing.assert_array_equal(samples, SIGNAL)


def test_audio_past_a_wavs_declared_size_is_reported():
    found, _ = agreed(encoded("wav") * 2)
    assert (found.frames, found.damage[0]) == (len(SIGNAL), "bad_header")


def test_a_wav_over_4_gib_has_its_whole_length(tmp_path):
    path = tmp_path / "huge.wav"
    path.write_bytes(encoded("wav"))
    os.truncate(path, path.stat().st_size + 2**32)  # sparse
    assert probe(str(path)) == (len(SIGNAL) + 2**31, RATE, 1, None)


def test_nans_and_loud_values_come_through():
    values = np.array([[np.nan], [np.inf], [3000.0]], np.float32)
    np.testing.assert_array_equal(decode(by_soundfile(values, RATE, "WAV", "FLOAT"))[0], values)


@pytest.mark.parametrize(
    ("content", "kind", "words"),
    [
        (b"", "empty", "0 bytes"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "lfs_pointer", "lfs pull"),
        (b"<!DOCTYPE html><html>404</html>", "not_audio", "web page"),
        (b"\0\5\x16\7" + bytes(4092), "not_audio", "macOS"),
        (b"some words\n" * 50, "not_audio", "known format"),
        (np.random.default_rng(0).bytes(50_000), "not_audio", "known format"),
        (bytes(5000), "not_audio", "zeros"),
        (id3(500), "no_audio", "tags"),
        (encoded("wav")[:44], "no_audio", "no audio"),
        (encoded("wav")[:30], "corrupt", "header"),
        (encoded("m4a")[:9000], "corrupt", "index"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_audio_is_named(content, kind, words, tmp_path):
    path = tmp_path / "clip.mp3"
    path.write_bytes(content)
    for read in (probe, decode, lambda source: list(stream(source, 100))):
        with pytest.raises(Unreadable, match=words) as caught:
            read(str(path))
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (copy.kind, str(copy)) == (kind, f"{path}: {copy.reason}")


def test_paths_that_are_no_files(tmp_path):
    kinds = {tmp_path / "gone.wav": "missing", tmp_path / "a\0b": "missing", tmp_path: "unreadable"}
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.wav")
        kinds[tmp_path / "pipe.wav"] = "unreadable"
    for path, kind in kinds.items():
        with pytest.raises(Unreadable) as caught:
            probe(str(path))
        assert caught.value.kind == kind


def test_playlists_are_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "real.aac").write_bytes(encoded("aac"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/real.aac"
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{}\n#EXT-X-ENDLIST\n"
        concat = "ffconcat version 1.0\nfile real.aac\n"
        for text in (playlist.format(url), playlist.format("real.aac"), concat):
            (tmp_path / "list.m3u8").write_text(text)
            with pytest.raises(Unreadable, match="playlists are not followed"):
                probe("list.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["vorbis", "opus"])
def test_an_ogg_whose_last_page_is_whole_but_not_flagged_is_whole(name):
    whole = FORMATS[name](voice(4), 16000)
    data, page = bytearray(whole), whole.rfind(b"OggS")
    data[page + 5] &= ~4
    data[page + 22 : page + 26] = bytes(4)
    data[page + 22 : page + 26] = (crc32.cksum(bytes(data[page:])) ^ 0xFFFFFFFF).to_bytes(
        4, "little"
    )
    found = probe(bytes(data))
    assert found.damage is None
    assert len(decode(bytes(data))[0]) == found.frames == pytest.approx(64_000, abs=500)
    assert probe(whole[:page]).frames == len(decode(whole[:page])[0])
    assert probe(bytes(data[:-9])).damage[0] == "truncated"
