"""With no option set, transcripts stay true, and the model gets the right input and target."""

import json
import os
import warnings
from itertools import product

import numpy as np
import pytest
import soundfile
import torch
from support.forms import Stream, Wrapper
from support.making import config, noise, write_wav
from torch.utils.data import ConcatDataset

from inspector import (
    CollateConfig,
    CollateError,
    Collator,
    make_dataloader,
    open_corpus,
    plan_epoch,
    preprocess,
    recommend,
)
from inspector.collate import CollateWarning
from inspector.corpus import CorpusWarning

LETTERS = {"kind": "characters", "vocabulary": list("ab ")}
CLASSES = {"kind": "class", "vocabulary": ["x"]}


def defaults(**sections):
    return CollateConfig().updated(sections)


def items(seconds, **fields):
    return [
        {"audio": noise(round(s * 1000), seed=n), "sample_rate": 1000, "id": f"c{n}", **fields}
        for n, s in enumerate(seconds)
    ]


def corpus_of(folder, seconds, **columns):
    rows = []
    for n, length in enumerate(seconds):
        write_wav(folder / f"{n}.wav", noise(round(length * 8000), seed=n))
        rows.append({"file_name": f"{n}.wav"} | {k: v[n % len(v)] for k, v in columns.items()})
    (folder / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return open_corpus(folder)


def lengths_of(data, settings, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        batches = list(make_dataloader(data, settings, **options))
    return {id_: n for b in batches for id_, n in zip(b["ids"], b["lengths"].tolist(), strict=True)}


@pytest.mark.parametrize("form", [list, Stream])
@pytest.mark.parametrize(
    ("too_long", "evaluation", "training", "evaluating"),
    [  # What is kept of a transcribed clip and of another, both 3 s long, under a maximum of 1 s.
        ("auto", "auto", (None, 1), (3, 1)),
        ("auto", "whole", (None, 1), (3, 3)),
        ("auto", "same", (None, 1), (None, 1)),
        ("random_crop", "auto", (1, 1), (3, 1)),
        ("keep_end", "same", (1, 1), (1, 1)),
        ("drop", "auto", (None, None), (3, 3)),
    ],
)
def test_what_becomes_of_a_long_clip(form, too_long, evaluation, training, evaluating):
    data = items([3, 3, 0.5, 0.05], text="a b")
    data[1]["text"] = ""
    length = {"max_seconds": 1, "min_seconds": 0.1, "too_long": too_long, "evaluation": evaluation}
    for train, expected in ((True, training), (False, evaluating)):
        found = lengths_of(form(data), defaults(length=length), train=train)
        assert [found.get(id_) for id_ in ("c0", "c1")] == [s and s * 1000 for s in expected]
        assert ("c3" in found) == (not train and evaluation != "same")


@pytest.mark.parametrize(
    ("fields", "labels", "is_dropped"),
    [
        ({"text": "a b"}, LETTERS, True),
        ({"label": "a b"}, LETTERS, True),
        ({"labels": [4, 2, 9]}, {}, True),
        ({"labels": [4, 2, 9]}, {"per_frame": False}, False),
        ({"text": "_"}, {}, False),
        ({"text": "<unk>"}, {}, False),
        ({"label": 3}, {}, False),
        ({"text": "a b", "label": "x"}, CLASSES, False),
        ({"text": "a b"}, {"kind": "none"}, False),
    ],
)
def test_no_row_is_cropped_unasked_and_keeps_its_transcript(fields, labels, is_dropped):
    settings = defaults(length={"max_seconds": 1}, labels=labels, batching={"strategy": "sorted"})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        (batch,) = make_dataloader(items([0.5, 3], **fields), settings)
    assert batch["ids"] == ["c0", "c1"][: 2 - is_dropped]
    assert len(caught) == (is_dropped and not labels)  # only a guess is worth a word
    if fields.get("text") == "a b":
        assert batch["text"] == ["a b", ""][: 2 - is_dropped]


@pytest.mark.parametrize(
    ("labels", "too_long"),
    [*product([{}, {"kind": "none"}, LETTERS, CLASSES], ["keep_start", "random_crop", "windows"])],
)
def test_a_named_cut_is_obeyed_and_warned_of_under_every_kind(tmp_path, labels, too_long):
    corpus = corpus_of(tmp_path, [0.1, 0.5], text=["a b"], label=["x"])
    settings = defaults(length={"max_seconds": 0.2, "too_long": too_long}, labels=labels)
    with pytest.warns(CollateWarning, match="1 of 2 clips are cut"):
        (batch,) = make_dataloader(corpus, settings)
    assert batch["lengths"].max() == 1600 and set(batch["text"]) == {"a b"}
    if labels != LETTERS:
        ignoring = settings.updated({"items.ignore": ["text"]})
        assert not plan_epoch(corpus, ignoring).notices
        assert "text" not in next(iter(make_dataloader(corpus, ignoring)))


@pytest.mark.parametrize("limit", [{"padding.to": "max_length"}, {"batching.batch_seconds": 2}])
def test_a_clip_that_evaluation_can_neither_fit_nor_crop_is_named(limit):
    settings = defaults(length={"max_seconds": 1}).updated(limit)
    with pytest.raises(CollateError, match="clip 'c1'"):
        make_dataloader(items([0.5, 3], text="a"), settings, train=False)
    assert lengths_of(items([0.5, 3]), settings, train=False) == {"c0": 500, "c1": 1000}


def test_a_collator_and_inference_keep_a_clip_for_transcribing_whole(tmp_path):
    settings = defaults(audio={"sample_rate": 1000}, length={"max_seconds": 1}, labels=LETTERS)
    assert Collator(settings, train=False)(items([3], text="a"))["lengths"] == 3000
    assert preprocess(items([3])[0], settings)["lengths"] == 3000
    assert preprocess(items([3])[0], settings.updated({"labels": CLASSES}))["lengths"] == 1000
    assert Collator(settings)(items([3], text=""))["lengths"] == 1000
    with pytest.raises(CollateError, match="drops clip 'c0'"):
        Collator(settings)(items([3], text="a"))


@pytest.mark.parametrize("too_long", ["auto", "keep_start", "random_crop", "windows"])
def test_a_speed_never_cuts_a_transcribed_clip(too_long):
    length = {"max_seconds": 1, "too_long": too_long}
    settings = defaults(length=length, augment={"speeds": [0.9, 1.1]})
    (batch,) = make_dataloader(items([0.98] * 20, text="a"), settings)
    assert sorted(set(batch["lengths"].tolist())) == [891, 980] and len(batch["ids"]) == 20
    assert next(iter(make_dataloader(items([0.98] * 20), settings)))["speeds"].min() < 1


@pytest.mark.parametrize("wrap", [lambda c: c, lambda c: ConcatDataset([c]), lambda c: Wrapper(c)])
def test_a_truncated_clip_is_left_out_of_training_only_with_its_transcript(tmp_path, wrap):
    corpus_of(tmp_path, [1] * 3, text=["a"], label=["x"])
    os.truncate(tmp_path / "0.wav", 4000)
    data = wrap(open_corpus(tmp_path))
    with pytest.warns(CollateWarning, match=r"1 of 3 clips, such as clip '0.wav'.*truncated"):
        (batch,) = make_dataloader(data, defaults())
    assert sorted(batch["ids"]) == ["1.wav", "2.wav"]
    assert len(lengths_of(data, defaults(), train=False)) == 3
    assert len(lengths_of(data, defaults(labels=CLASSES))) == 3


@pytest.mark.filterwarnings("ignore::inspector.corpus.CorpusWarning")
def test_audio_that_turns_out_short_is_not_trained_on(tmp_path):
    corpus = corpus_of(tmp_path, [1, 1], text=["a"])
    soundfile.write(tmp_path / "0.wav", noise(2000), 8000, subtype="FLOAT")
    with pytest.raises(CollateError, match=r"clip '0.wav' ends early"):
        list(make_dataloader(corpus, defaults()))
    assert lengths_of(corpus, defaults(), on_error="skip") == {"1.wav": 8000}


def test_what_train_and_test_both_list_is_left_out_of_training(tmp_path):
    for name, numbers in {"train": range(5), "test": range(3, 6)}.items():
        for n in numbers:
            write_wav(tmp_path / "wavs" / f"{n}.wav", noise(800, seed=n))
        rows = "".join(f"wavs/{n}.wav,hi\n" for n in numbers)
        (tmp_path / f"{name}.csv").write_text(f"path,text\n{rows}")
    for train in (open_corpus(tmp_path, split="train"), open_corpus(tmp_path).select("train")):
        for form in (train, Wrapper(train)):
            with pytest.warns(CollateWarning, match=r"2 of 5 clips.*test split has the same audio"):
                (batch,) = make_dataloader(form, defaults())
            assert len(batch["ids"]) == 3
    carved = open_corpus(tmp_path, split="train").resplit({"dev": 0.2}).select("train")
    assert not any(name in id_ for id_ in lengths_of(carved, defaults()) for name in "34")
    assert len(lengths_of(open_corpus(tmp_path, split="test"), defaults(), train=False)) == 3


def test_the_loader_says_what_the_scan_lost(tmp_path):
    corpus_of(tmp_path, [0.1] * 20, text=["a"])
    for n in range(18):
        (tmp_path / f"{n}.wav").unlink()
    with pytest.warns(CorpusWarning, match=r"lost 18 .* \(18 missing\), which leaves 2 clips"):
        make_dataloader(open_corpus(tmp_path), defaults())


@pytest.mark.parametrize(
    ("features", "padding", "fill"),
    [
        ({"kind": "log_mel"}, {}, -100),
        ({"kind": "log_mel"}, {"to": "packed", "gap": 2}, -100),
        ({"kind": "kaldi_fbank"}, {}, np.log(np.finfo("f4").eps)),
        ({"kind": "log_mel"}, {"value": -80}, -80),
        ({"kind": "log_mel", "mean": [-20], "std": [9]}, {}, 0),
        ({"mean": [0.5], "std": [2]}, {}, 0),
    ],
)
def test_log_features_are_padded_with_silence(features, padding, fill):
    data = [item | {"sample_rate": 16000} for item in items([2, 5])]
    (batch,) = make_dataloader(data, defaults(features=features, padding=padding))
    np.testing.assert_allclose(batch["inputs"][~batch["mask"]], fill, atol=1e-4)


def test_format_1_keeps_its_defaults_and_is_saved_as_format_2():
    old = config(length={"max_seconds": 1})
    assert (old.length.too_long, old.length.evaluation) == ("keep_start", "same")
    assert (old.padding.mode, old.audio.allow_nan) == ("constant", True)
    assert old.to_dict()["version"] == 2 and CollateConfig.from_json(old.to_json()) == old
    assert CollateConfig.from_dict({"version": 2}) == CollateConfig()


def series(folder, header, row="1.5,2.5,3.5", count=2):
    folder.mkdir()
    for n in range(count):
        (folder / f"r{n}.csv").write_text(f"{header}\n" + f"{row}\n" * 20)
    return open_corpus(folder)


def test_channels_are_read_in_the_order_of_training(tmp_path):
    trained, other = (
        series(tmp_path / "a", "ax,ay,az"),
        series(tmp_path / "b", "AZ,ax,ay", "3.5,1.5,2.5"),
    )
    settings = recommend(trained).config
    assert settings.audio.channel_names == ("ax", "ay", "az")
    series(tmp_path / "c", "az,heat,ay,ax", "3.5,9.5,2.5,1.5")
    for batch in (
        next(iter(make_dataloader(other, settings))),
        next(iter(make_dataloader(ConcatDataset([trained, other]), defaults()))),
        preprocess(tmp_path / "b" / "r0.csv", settings),
        preprocess(tmp_path / "c" / "r0.csv", settings),
    ):
        assert (batch["inputs"] == torch.tensor([1.5, 2.5, 3.5])).all()
    with pytest.raises(CollateError, match="another order"):
        Collator(settings)([other[0]])
    with pytest.raises(CollateError, match="another order"):
        make_dataloader(Wrapper(other, lambda item: (item["audio"], 0)), settings)
    with pytest.raises(CollateError, match=r"are gx, gy, gz, and those of audio.channel_names"):
        plan_epoch(series(tmp_path / "d", "gx,gy,gz"), settings)


@pytest.mark.parametrize("form", [list, Stream])
def test_nan_reaches_the_model_only_if_it_is_allowed(form):
    data = items([0.1, 0.2])
    data[1]["audio"][7] = np.nan
    with pytest.raises(CollateError, match=r"clip 'c1' has 1 NaN.*audio.allow_nan"):
        list(make_dataloader(form(data), defaults()))
    assert lengths_of(form(data), defaults(), on_error="skip") == {"c0": 100}

    def mend(clip):
        return clip | {"audio": np.nan_to_num(clip["audio"])}

    assert len(lengths_of(form(data), defaults(), transform=mend, on_error="skip")) == 2
    with pytest.warns(CollateWarning, match="reach the model"):
        (batch,) = make_dataloader(form(data), defaults(audio={"allow_nan": True}))
    assert batch["inputs"].isnan().sum() == 1


def test_scores_are_floats_and_a_clip_with_none_is_not_trained_on(tmp_path):
    corpus = corpus_of(tmp_path, [0.1] * 4, label=["3.5", "-1.25", "N/A", "4"])
    settings = recommend(corpus).config
    with pytest.warns(CollateWarning, match=r"1 of 4 clips.*no score"):
        found = {
            i: x
            for b in make_dataloader(corpus, settings)
            for i, x in zip(b["ids"], b["labels"], strict=True)
        }
    assert found == {"0.wav": 3.5, "1.wav": -1.25, "3.wav": 4}
    assert (found["3.wav"].dtype, found["3.wav"].ndim) == (torch.float32, 0)
    assert Collator(settings)(items([0.1], label=np.int64(7)))["labels"].dtype == torch.float32
    with pytest.raises(CollateError, match=r"clip 'c0'.*needs one number"):
        make_dataloader(items([0.1], label="loud"), defaults(labels={"kind": "score"}))


@pytest.mark.parametrize("others", [["980"], ["2,500"], ["0.5"], ["3,5", "0.5"]])
def test_a_score_whose_comma_may_mark_thousands_is_refused(tmp_path, others):
    scores, settings = ["1,234", *others], defaults(labels={"kind": "score"})
    rows = [items([0.1], label=score)[0] for score in scores]
    corpus = corpus_of(tmp_path, [0.1] * len(scores), label=scores)
    for build in (make_dataloader, plan_epoch):
        with pytest.raises(CollateError, match="'1,234' could mark decimals or thousands"):
            build(corpus, settings)
    with pytest.raises(CollateError, match="could mark decimals or thousands"):
        Collator(settings)(rows)


def test_an_excluded_score_or_a_spreadsheets_error_is_not_read(tmp_path):
    corpus = corpus_of(tmp_path, [0.1] * 5, label=["1,234", "#NUM!", "#NAME?", " N/A ", "2"])
    settings = defaults(labels={"kind": "score"}, exclude=[corpus.clips["id"][0]])
    with pytest.warns(CollateWarning, match="they have no score"):
        (batch,) = make_dataloader(corpus, settings)
    assert batch["labels"].tolist() == [2]


def test_other_scores_of_any_split_show_a_decimal_comma(tmp_path):
    scores, splits = ["3,5", "4", "1,234", "#DIV/0!"], ["train", "train", "test", "test"]
    corpus = corpus_of(tmp_path, [0.1] * 4, label=scores).with_columns(split=splits)
    settings = defaults(labels={"kind": "score"})
    for split, expected in (("train", [3.5, 4]), ("test", [1.234, -100])):
        (batch,) = make_dataloader(corpus.select(split), settings, train=False)
        assert batch["labels"].tolist() == pytest.approx(expected)


def shorten(clip):
    return clip | {"audio": clip["audio"][:-9], "text": clip["text"] + " b"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"labels": LETTERS}, {"transform": shorten}),
        ({"labels": LETTERS}, {"on_error": "skip"}),
        ({"labels": {"per_frame": True, "frame_rate": 30}, "length.max_seconds": 0.77}, {}),
        ({"labels": {"per_frame": True, "frame_rate": 30}, "padding.side": "both"}, {}),
        ({"labels": {"per_frame": True, "frame_rate": 30}, "augment.speeds": [0.7]}, {}),
    ],
)
def test_a_steps_totals_are_what_it_holds(changes, options):
    data = items(np.random.default_rng(0).uniform(0.2, 2, 12), text="ab a")
    for item in data if "per_frame" in changes["labels"] else ():
        item |= {"text": None, "label": np.zeros(round(len(item["audio"]) * 0.03), int)}
    data[3]["audio"][5] = np.nan if "on_error" in options else 0
    settings = defaults(batching={"batch_size": 6, "parts": 2}).updated(changes)
    parts = list(make_dataloader(data, settings, **options))
    assert len(parts) == 4
    for step in (parts[:2], parts[2:]):
        lengths, tokens = (
            torch.cat([p[key] for p in step]) for key in ("lengths", "label_lengths")
        )
        for part in step:
            totals = [part[f"step_{name}"] for name in ("clips", "positions", "tokens")]
            assert totals == [len(lengths), lengths.sum(), tokens.sum()]
