import numpy as np
import pytest
import torch
from support.making import config, noise
from support.peers import require
from support.speech_models import WAV2VEC2, WHISPER, processor, small_model, transcribed

from inspector import make_dataloader, open_corpus
from inspector.collate import CollateError, CollateWarning

pytestmark = pytest.mark.filterwarnings("error::inspector.collate.CollateWarning")


def clips(*texts, seconds=0.5, **more):
    return [
        {"audio": noise(int(seconds * 16000) + 800 * n), "sample_rate": 16000, "text": text, **more}
        for n, text in enumerate(texts)
    ]


def first_batch(data, chosen, **sections):
    chosen = processor(chosen) if isinstance(chosen, str) else chosen
    return next(iter(make_dataloader(data, config(**sections), processor=chosen, train=False)))


@pytest.fixture
def corpus(tmp_path):
    return open_corpus(transcribed(tmp_path), split="test")


def test_whisper_gets_its_processors_features_and_tokens(corpus):
    batch, own = first_batch(corpus, WHISPER), processor(WHISPER)
    assert set(batch) == {"input_features", "labels"}
    model = small_model(WHISPER)
    decoder_inputs = require("transformers").models.whisper.modeling_whisper.shift_tokens_right(
        batch["labels"], model.config.pad_token_id, model.config.decoder_start_token_id
    )
    for row in range(len(corpus)):
        clip = corpus[row]
        made = own(audio=clip["audio"], text=clip["text"], sampling_rate=16000)
        np.testing.assert_array_equal(batch["input_features"][row], made["input_features"][0])
        tokens, labels = made["labels"], batch["labels"][row]
        assert labels[labels != -100].tolist() == tokens[1:]
        assert decoder_inputs[row, : len(tokens) - 1].tolist() == tokens[:-1]
    assert model(**batch).loss.isfinite()


def test_wav2vec2_gets_each_clip_as_the_processor_gives_it_alone(corpus):
    batch, own = first_batch(corpus, WAV2VEC2, padding={"multiple_of": 7000}), processor(WAV2VEC2)
    assert set(batch) == {"input_values", "labels"}
    assert batch["input_values"].shape[1] % 7000 == 0
    for row in range(len(corpus)):
        clip = corpus[row]
        made = own(audio=clip["audio"], text=clip["text"], sampling_rate=16000)
        values, count = batch["input_values"][row], len(clip["audio"])
        np.testing.assert_array_equal(values[:count], made["input_values"][0])
        assert not values[count:].any()
        labels = batch["labels"][row]
        assert labels[labels != -100].tolist() == made["labels"]
    assert small_model(WAV2VEC2)(**batch).loss.isfinite()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Wav2Vec2FeatureExtractor", {"return_attention_mask": True}),
        ("SeamlessM4TFeatureExtractor", {}),
    ],
)
def test_a_feature_extractor_alone_with_a_mask_and_classes(name, options):
    extractor = getattr(require("transformers"), name)(**options)
    items = clips(None, None, label="b")
    batch = first_batch(items, extractor, labels={"kind": "class", "vocabulary": ["a", "b"]})
    audio = [item["audio"] for item in items]
    made = extractor(audio, sampling_rate=16000, padding=True, return_tensors="pt")
    assert batch.pop("labels").tolist() == [1, 1]
    torch.testing.assert_close(batch, dict(made), atol=1e-5, rtol=0)


def test_clips_are_resampled_to_the_processors_rate(tmp_path):
    corpus = open_corpus(transcribed(tmp_path, rate=8000), split="test")
    assert first_batch(corpus, WAV2VEC2)["input_values"].shape[1] == corpus.seconds.max() * 16000


def test_the_budget_counts_whispers_thirty_seconds():
    with pytest.warns(CollateWarning, match="pads every clip to 30 s"):
        batch = first_batch(clips(*"abcde"), WHISPER, batching={"batch_seconds": 70})
    assert len(batch["labels"]) == 2


@pytest.mark.parametrize(
    ("seconds", "sections", "message"),
    [
        (31, {}, "keeps only the first 30 s"),
        (1, {"audio": {"sample_rate": 8000}}, "Set it to 16000"),
        (1, {"batching": {"batch_seconds": 20}}, "Unset batching.batch_seconds"),
        (1, {"padding": {"to": "packed"}}, "packed"),
    ],
)
def test_what_the_processor_cannot_give_is_refused_at_once(seconds, sections, message):
    with pytest.raises(CollateError, match=message):
        make_dataloader(
            clips("a", seconds=seconds), config(**sections), processor=processor(WHISPER)
        )


def test_a_tokenizer_is_no_processor():
    with pytest.raises(CollateError, match="AutoProcessor"):
        first_batch(clips("a"), processor(WHISPER).tokenizer)


@pytest.mark.parametrize(
    ("items", "sections", "message"),
    [
        (clips("hello there"), {}, "unknown to the processor"),
        (clips("HELLO", ""), {}, "no transcript"),
        (clips("HELLO"), {"features": {"kind": "mfcc"}}, "features.kind will not be used"),
        (clips("HELLO", clean=noise(8000)), {}, "leaves out 'clean'"),
        (clips(None, label="dog"), {}, "has no labels"),
    ],
)
def test_what_does_not_reach_the_model_is_named(items, sections, message):
    with pytest.warns(CollateWarning, match=message):
        first_batch(items, WAV2VEC2, **sections)


@pytest.mark.parametrize("too_long", ["keep_start", "windows"])
def test_a_transcript_that_a_cut_makes_false_is_named(too_long):
    settings = config(length={"max_seconds": 0.3, "too_long": too_long})
    with pytest.warns(CollateWarning, match="whole transcript"):
        list(make_dataloader(clips("HELLO"), settings, processor=processor(WAV2VEC2)))


def test_the_transcript_that_the_config_names_is_the_one_tokenized():
    batch = first_batch(clips("raw, 1", spoken="ONE"), WAV2VEC2, items={"label": "spoken"})
    assert batch["labels"].tolist() == [processor(WAV2VEC2).tokenizer("ONE").input_ids]
