"""The computations behind the pages."""

import io
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
from support import app_corpora

from inspector import CollateConfig, CorpusError, make_dataloader, open_corpus
from inspector.corpus.health.findings import findings
from inspector.plan import plan_epoch, recommend
from inspector.present import batch, clip, pictures
from inspector.present.envelope import envelope, whole_envelope
from inspector.present.epoch import skyline
from inspector.present.lengths import LengthSummary
from inspector.present.pictures.clip import features, traces
from inspector.present.sound import wav
from inspector.present.summary import changed_keys, checklist, config_facts
from inspector.present.treatment import clip_schedule, treatment_of
from inspector.present.units import Units
from inspector.ui.server.folders import list_folder


def quiet(*_):
    pass


def config_with(changes):
    return CollateConfig().updated(changes)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return open_corpus(app_corpora.digits(tmp_path_factory.mktemp("digits")))


@pytest.fixture(scope="module")
def hour(tmp_path_factory):
    """An hour of silence, with one click at 40 minutes."""
    path = tmp_path_factory.mktemp("hour") / "long.flac"
    with soundfile.SoundFile(path, "w", 8000, 1) as file:
        for minute in range(60):
            block = np.zeros(480_000, np.float32)
            block[0] = 0.5 * (minute == 40)
            file.write(block)
    return open_corpus(path.parent)


@pytest.mark.parametrize("log", [False, True])
def test_histograms_count_every_clip_once(digits, log):
    lengths = LengthSummary(digits)
    for bars in (lengths.bars(log), lengths.bars(log, "speaker")):
        assert sum(bar.clips for bar in bars) == len(digits)
    config = config_with({"length.min_seconds": 0.3, "length.max_seconds": 0.8})
    figures = plan_epoch(digits, config).figures
    beyond = [bar for bar in lengths.bars_under(config.length, log) if bar.group == "beyond"]
    assert sum(bar.clips for bar in beyond) == figures.cropped + figures.dropped > 0


@pytest.mark.parametrize(
    "changes",
    [
        {"length.max_seconds": 0.5, "length.too_long": "random_crop", "padding.side": "both"},
        {"features.kind": "mfcc", "output": {"layout": "time_last", "channel_axis": "first"}},
    ],
)
def test_a_previewed_batch_is_the_loaders(digits, changes):
    config = config_with(changes)
    plan = plan_epoch(digits, config)
    view = batch.batch_view(plan, 1, quiet)
    real = list(make_dataloader(digits, config))[1]["inputs"].numpy()
    assert view.tensors["inputs"][0] == str(list(real.shape))
    expected = real[:, :, None] if real.ndim == 2 else real[:, 0].transpose(0, 2, 1)
    np.testing.assert_array_equal(view.inputs, expected)
    sound = soundfile.info(io.BytesIO(batch.row_sound(plan, view, 0)))
    assert sound.duration == pytest.approx(view.seconds)


RECIPES = {
    "trimmed": {"audio.trim_db": 20, "audio.trim_keep_seconds": 0.02},
    "speeds": {
        "augment.speeds": [0.9, 1.1],
        "length.max_seconds": 2.0,
        "length.too_long": "random_crop",
    },
    "windows": {
        "length.max_seconds": 1.5,
        "length.too_long": "windows",
        "length.overlap_seconds": 0.2,
    },
    "parts": {"batching.parts": 2},
    "packed": {"padding.to": "packed", "padding.gap": 3, "features.kind": "kaldi_fbank"},
}


@pytest.fixture(scope="module")
def speech(sample_data):
    return open_corpus(sample_data / "speech", split="train").subset(range(12))


@pytest.mark.filterwarnings("ignore::inspector.collate.CollateWarning")
@pytest.mark.parametrize("name", RECIPES)
def test_the_preview_of_a_recipe_is_the_loaders_batch(speech, name):
    config = config_with(RECIPES[name] | {"batching.batch_size": 6})
    plan, real = plan_epoch(speech, config), list(make_dataloader(speech, config))[1]
    view, outline = batch.batch_view(plan, 1), batch.batch_outline(plan, 1)
    np.testing.assert_array_equal(view.inputs.reshape(real["inputs"].shape), real["inputs"].numpy())
    np.testing.assert_array_equal([outline.starts, outline.ends], [view.starts, view.ends])
    sound = soundfile.info(io.BytesIO(batch.row_sound(plan, view, 0)))
    assert sound.duration == pytest.approx(view.seconds, abs=0.02)
    assert view.cropped.any() == (name == "speeds")
    picture = pictures.batch(view, range(len(view.cuts)), Units.of(speech))
    assert {area.row for area in picture.areas} == set(range(len(real["ids"])))


@pytest.mark.filterwarnings("ignore::inspector.collate.CollateWarning")
def test_the_viewers_kept_part_is_what_the_loader_gives(speech):
    changes = {"length.max_seconds": 1.0, "length.too_long": "random_crop"}
    config = config_with(RECIPES["trimmed"] | changes)
    schedule, (real,) = clip_schedule(speech, config), make_dataloader(speech, config)
    names = set()
    for id_, row, length in zip(real["ids"], real["inputs"], real["lengths"], strict=True):
        index = speech.clips["id"].index_of(id_)
        parts = treatment_of(schedule, index, Units.of(speech)).parts
        edges = [edge for part in parts for edge in (part.start, part.stop)]
        assert [0, *edges[1::2]] == pytest.approx([*edges[::2], speech.seconds[index]])
        (kept,) = (part for part in parts if part.kept)
        whole = clip.stretch_of(speech, index, config).samples[:, 0]
        shown = whole[round(kept.start * 16000) : round(kept.stop * 16000)]
        np.testing.assert_allclose(shown, row[:length], atol=1e-4)
        names |= {part.name for part in parts}
    assert {"Trimmed end", "Cropped before", "Kept", "Cropped after"} <= names


def test_windows_cover_their_clip(speech):
    index = int(speech.seconds.argmax())
    schedule = clip_schedule(speech, config_with(RECIPES["windows"]))
    parts = treatment_of(schedule, index, Units.of(speech)).parts
    assert [part.name for part in parts[:2]] == ["Window 1", "Window 2"]
    assert (parts[0].start, parts[-1].stop) == pytest.approx((0, speech.seconds[index]))
    assert parts[0].stop - parts[1].start == pytest.approx(0.2)


def test_a_clip_can_be_looked_at_when_the_config_drops_them_all(speech):
    schedule = clip_schedule(speech, config_with({"length.min_seconds": 100}))
    assert treatment_of(schedule, 0, Units.of(speech)).summary == "Dropped: too short"


@pytest.mark.parametrize("kind", ["waveform", "mfcc", "kaldi_fbank"])
def test_a_tone_is_drawn_at_its_frequency(digits, kind):
    spectra = clip.stretch_of(digits, 0, config_with({"features.kind": kind})).spectra()
    lane = features(spectra, per_step=False)[0]
    height = (spectra.bands.mean(axis=0).argmax() + 0.5) / spectra.bands.shape[1]
    assert np.interp(height, np.linspace(0, 1, len(lane.scale)), lane.scale) == pytest.approx(
        330, abs=30
    )


def test_each_channel_of_a_series_has_its_own_scale(tmp_path):
    wave = np.sin(np.arange(50) / 3)
    np.savetxt(tmp_path / "a.txt", np.c_[wave, 1000 + wave / 10, 0 * wave], "%.4f")
    lanes = traces(clip.stretch_of(open_corpus(tmp_path), 0, CollateConfig()))
    assert [lane.title for lane in lanes] == ["Channel 1", "Channel 2", "Channel 3"]
    assert [words for _, words in lanes[1].ticks] == ["999.9", "1000.1"]
    assert lanes[2].scale == [-1, 1]


def test_an_oversize_batch_is_cut_down_but_keeps_its_length(digits, monkeypatch):
    plan = plan_epoch(digits, CollateConfig())
    padded = int(plan.epoch.padded[0])
    monkeypatch.setattr(batch, "MOST_VALUES", 3 * padded)
    view = batch.batch_view(plan, 0, quiet)
    assert view.inputs.shape == (3, padded, 1)
    assert "cut down to 3 of its 32 rows" in view.note


def test_one_hot_words_count_towards_a_previews_size(sample_data, monkeypatch):
    corpus = open_corpus(sample_data / "speech", split="train")
    labels = {"kind": "words", "vocabulary": [f"w{n}" for n in range(20_000)], "unknown": "w0"}
    cropped = {"length.max_seconds": 0.1, "length.too_long": "keep_start"}
    config = config_with({"labels": labels | {"one_hot": True}} | cropped)
    monkeypatch.setattr(batch, "MOST_VALUES", 2_000_000)
    view = batch.batch_view(plan_epoch(corpus, config), 0, quiet)
    assert np.prod(json.loads(view.tensors["labels"][0])) <= 2_000_000
    assert "cut down" in view.note


def test_a_constant_among_features_is_heard_as_silence(digits):
    plan = plan_epoch(digits, config_with({"features.kind": "log_mel", "padding.value": -80}))
    view = batch.batch_view(plan, 0, quiet)
    sound, _ = soundfile.read(io.BytesIO(batch.row_sound(plan, view, view.ends.argmin())))
    assert sound.max() == pytest.approx(0.3, abs=0.01)
    assert not sound[-100:].any()


def test_each_channels_first_mfcc_is_left_out_of_the_picture(tmp_path):
    soundfile.write(tmp_path / "two.wav", np.zeros((8000, 2)), 8000)
    corpus = open_corpus(tmp_path)
    plan = plan_epoch(corpus, config_with({"features.kind": "mfcc", "audio.channels": "keep"}))
    image = batch.batch_view(plan, 0, quiet).image(0, 0, 1, 700)
    assert len(image) == 24
    np.testing.assert_allclose(image, 0, atol=1e-3)  # silence has only a first coefficient


def test_a_config_is_summed_up_with_both_limits_and_its_changes():
    config = config_with({"length.min_seconds": 0.2, "exclude": ["a"]})
    assert config_facts(config, Units("s", "audio"))["Length"] == "≥ 0.2 s, drop"
    assert set(changed_keys(CollateConfig(), config)) == {"length.min_seconds", "exclude"}


def test_the_epoch_pictures_areas_are_its_padding(digits):
    plan = plan_epoch(digits, CollateConfig())
    picture = skyline(plan)
    widths = np.diff(picture.edges)
    assert 1 - (picture.real @ widths) / (picture.padded @ widths) == pytest.approx(plan.padding)


def test_a_centre_crop_removes_both_ends(digits):
    index = int(digits.seconds.argmax())
    spare = (digits.seconds[index] - 0.5) / 2
    config = config_with({"length.max_seconds": 0.5, "length.too_long": "keep_center"})
    parts = treatment_of(clip_schedule(digits, config), index, Units.of(digits)).parts
    removed = [(part.start, part.stop) for part in parts if not part.kept]
    np.testing.assert_allclose(removed, [(0, spare), (spare + 0.5, 2 * spare + 0.5)], atol=2e-4)


def test_an_hour_is_previewed_in_bounded_memory(hour):
    config = CollateConfig()
    tracemalloc.start()
    try:
        whole = whole_envelope(hour, 0, quiet)
        window = clip.stretch_of(hour, 0, config, 2390)
        sound, shape = wav(window.samples, window.rate), envelope(window.samples, window.rate)
        assert len(window.spectra().mfcc) > 1000
        view = batch.batch_view(plan_epoch(hour, config), 0, quiet)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 40e6  # the samples alone are 115 MB
    assert whole.times[whole.high.argmax()] == pytest.approx(2400, abs=4)
    assert shape.times[shape.high.argmax()] == pytest.approx(10, abs=0.1)
    assert soundfile.info(io.BytesIO(sound)).duration == window.stop - window.start == 60
    assert "cut down" in view.note


def test_silence_and_nans_can_be_drawn_and_played():
    samples = np.array([[0], [np.nan], [np.inf], [0.25]], np.float32)
    assert envelope(samples, 8000).high.ravel().tolist() == [0, 0, 0, 0.25]
    played, _ = soundfile.read(io.BytesIO(wav(samples, 8000)))
    np.testing.assert_allclose(played, [0, 0, 0, 0.25], atol=1e-4)


def test_the_folder_browser_stays_within_the_root(tmp_path):
    root = tmp_path / "root"
    (root / "inside").mkdir(parents=True)
    (root / "way_out").symlink_to(tmp_path, target_is_directory=True)
    assert list_folder(str(root), None).folders == ["inside", "way_out"]
    assert list_folder(str(root), str(root)).folders == ["inside"]
    with pytest.raises(CorpusError, match="outside"):
        list_folder(str(root / "way_out"), str(root))


def test_the_first_mfcc_needs_no_heavy_library(sample_data):
    code = f"""
import sys
import inspector.ui.shell, inspector.ui.pages.overview, inspector.ui.pages.clips
from inspector import CollateConfig, open_corpus
from inspector.present.clip import stretch_of
corpus = open_corpus({str(sample_data / "speech")!r})
assert stretch_of(corpus, 0, CollateConfig()).spectra().mfcc.shape[1] == 13
print(sorted({{"torch", "librosa", "tensorflow", "scipy"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr


def test_copies_are_not_called_absent_until_the_clips_are_decoded(sample_data):
    scanned = open_corpus(sample_data / "messy")
    assert "needs every clip decoded" in checklist(scanned, [])["Duplicates across splits"]
    decoded = open_corpus(sample_data / "messy", verify=True)
    assert checklist(decoded, findings(decoded))["Duplicates across splits"] == "2 clips"


def test_series_are_worded_as_signals_and_whole_steps(sample_data):
    units = Units("steps", "signal")
    assert units.length(48.8) == "49 steps"
    series = open_corpus(sample_data / "series")
    assert Units.of(series) == units
    assert "of signal lost" in recommend(series).headline
