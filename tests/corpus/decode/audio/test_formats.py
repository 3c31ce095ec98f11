import io

import numpy as np
import pytest
import soundfile
from support.encoded import FORMATS, LOSSLESS, by_ffmpeg, by_soundfile, id3, voice

from inspector.corpus.decode import audio
from inspector.corpus.decode.audio import Span, base, decode, probe, stream

RATE = 16000


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("name", FORMATS)
def test_probe_decode_windows_and_stream_agree(name, channels, tmp_path):
    signal = voice(2.345, RATE, channels)
    path = tmp_path / "named wrongly.wav"
    path.write_bytes(FORMATS[name](signal, RATE))
    found = probe(str(path))
    whole, rate = decode(str(path))
    assert found == (len(whole), rate, channels, None)
    assert (whole.dtype, whole.shape[1], whole.flags.writeable) == (np.float32, channels, True)
    if name in LOSSLESS:
        np.testing.assert_array_equal(whole, signal)
    else:
        assert len(whole) / rate == pytest.approx(2.345, abs=0.13)
        assert whole.std() == pytest.approx(signal.std(), rel=0.15)
    end = len(whole)
    for start, frames in [(0, 1), (4095, 2), (4096, 4096), (20001, 7000), (end - 9, 99), (end, 5)]:
        window, window_rate = decode(str(path), start, frames)
        assert window_rate == rate
        np.testing.assert_array_equal(window, whole[start : start + frames])
    blocks = list(stream(str(path), 5000))
    assert {len(block) for block in blocks[:-1]} == {5000}
    np.testing.assert_array_equal(np.concatenate(blocks), whole)


@pytest.mark.parametrize("name", ["wav", "flac", "mp3-vbr", "vorbis", "m4a", "sphere"])
def test_a_span_and_bytes_read_like_a_file(name, tmp_path):
    encoded = FORMATS[name](voice(1), RATE)
    (tmp_path / "shard").write_bytes(b"\xff" * 777 + encoded + encoded)
    span = Span(str(tmp_path / "shard"), 777, len(encoded))
    assert probe(span) == probe(encoded)
    np.testing.assert_array_equal(decode(span, 100, 10**6)[0], decode(encoded)[0][100:])


@pytest.mark.parametrize("name", ["wav", "flac", "mp3-vbr", "mp3-no-xing", "aac"])
def test_tags_at_either_end_change_nothing(name):
    encoded = FORMATS[name](voice(1), RATE)
    tagged = id3(30_000) + id3(50) + encoded + b"TAG" + bytes(125)
    assert probe(tagged) == probe(encoded)
    np.testing.assert_array_equal(decode(tagged)[0], decode(encoded)[0])


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 32000, 44100, 48000])
def test_mp3_is_gapless_and_matches_another_decoder(rate):
    signal = voice(1.2345, rate)
    encoded = by_soundfile(signal, rate, "MP3")
    assert probe(encoded) == (len(signal), rate, 1, None)
    expected, _ = soundfile.read(io.BytesIO(encoded), dtype="float32", always_2d=True)
    np.testing.assert_allclose(decode(encoded)[0], expected, atol=1e-4)


@pytest.mark.parametrize("name", ["wav", "flac", "flac-piped", "mp3-vbr", "aiff", "vorbis", "m4a"])
def test_small_blocks_join_up(name, monkeypatch):
    encoded = FORMATS[name](voice(3, channels=2), RATE)
    whole, _ = decode(encoded)
    for module in (audio.wav, audio.flac, audio.mp3, audio.sndfile, audio.ffmpeg):
        monkeypatch.setattr(module, "BLOCK_SAMPLES", 10_000)
    np.testing.assert_array_equal(decode(encoded)[0], whole)
    np.testing.assert_array_equal(decode(encoded, 7777, 30_000)[0], whole[7777:37_777])


@pytest.fixture
def bytes_read(monkeypatch):
    counts = []
    real = base.pread

    def counting(descriptor, count, offset):
        counts.append(count)
        return real(descriptor, count, offset)

    monkeypatch.setattr(base, "pread", counting)
    return counts


@pytest.mark.parametrize("name", ["wav", "flac", "flac-ffmpeg", "flac-piped"])
def test_a_window_of_a_long_lossless_file_reads_little(name, tmp_path, bytes_read, monkeypatch):
    monkeypatch.setattr(audio.ffmpeg, "read", None)
    signal = voice(300)
    signal[RATE * 20 : RATE * 200] = 0  # so that bytes are a poor guide to time
    path = tmp_path / "long"
    path.write_bytes(FORMATS[name](signal, RATE))
    assert probe(str(path)).frames == len(signal)
    assert sum(bytes_read) < 60_000
    for start in np.random.default_rng(0).integers(0, len(signal), 60):
        bytes_read.clear()
        window, _ = decode(str(path), start, RATE)
        np.testing.assert_array_equal(window, signal[start : start + RATE])
        assert sum(bytes_read) < 400_000


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [
        ("mp3-vbr", 0),
        ("mp3-no-xing", 0),
        ("vorbis", 0),
        ("opus", 1e-3),
        ("m4a", 0.05),
        ("webm", 1e-3),
    ],
)
def test_a_late_window_of_a_lossy_file_is_in_its_place(name, tolerance):
    rate = 48000 if name == "webm" else 8000
    encoded = FORMATS[name](voice(40, rate), rate)
    whole, rate = decode(encoded)
    for start in (31 * rate + 17, 35 * rate + 4321, len(whole) - 500):
        window, _ = decode(encoded, start, rate)
        np.testing.assert_allclose(window, whole[start : start + rate], atol=tolerance, rtol=0)


def test_a_long_mp3_is_surveyed_once_and_again_when_it_changes(tmp_path, bytes_read):
    part = by_ffmpeg(voice(10), RATE, "mp3", "libmp3lame", write_xing="0", id3v2_version="0")
    path = tmp_path / "long.mp3"
    path.write_bytes(part * 60)
    frames = probe(str(path)).frames
    bytes_read.clear()
    assert len(decode(str(path), frames - RATE)[0]) == RATE
    assert sum(bytes_read) < 20_000
    path.write_bytes(part * 120)
    assert probe(str(path)).frames == 2 * frames


def test_windows_are_checked():
    encoded = FORMATS["wav"](voice(0.1), RATE)
    with pytest.raises(ValueError, match="negative"):
        decode(encoded, -1)
    with pytest.raises(ValueError, match="block_frames"):
        next(stream(encoded, 0))
    assert decode(encoded, 5, 0)[0].shape == (0, 1)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    whole = FORMATS["m4a"](voice(1, RATE), RATE)
    assert b"Lavf" in whole  # the encoder's tag
    (tmp_path / "a.m4a").write_bytes(whole)
    (tmp_path / "b.m4a").write_bytes(whole.replace(b"Lavf", b"\xe9t\xe9\xff"))
    assert probe(str(tmp_path / "b.m4a")) == probe(str(tmp_path / "a.m4a"))
