"""Every audio extractor that transformers can build, and processors of each habit."""

import numpy as np
import pytest
import torch
from support.making import config, noise
from support.peers import require

from inspector import CollateError, make_dataloader, plan_epoch

transformers = require("transformers")
pytestmark = pytest.mark.filterwarnings(
    "error::inspector.collate.CollateWarning", "ignore:The processor makes its own features"
)

NAMES = sorted(name for name in dir(transformers) if name.endswith("FeatureExtractor"))
RANDOM = {"noise_sequence", "is_longer"}
TEXTS = ["a b c a", "b"]


def items(rate, *seconds):
    return [
        {"audio": noise(int(rate * length), seed=n), "sample_rate": rate, "text": TEXTS[n % 2]}
        for n, length in enumerate(seconds)
    ]


def batches(data, processor, **sections):
    return list(make_dataloader(data, config(**sections), processor=processor, train=False))


def tokenizer(template="$A </s>"):
    tokenizers = require("tokenizers")
    tokens = ["<unk>", "<pad>", "</s>", "<blank>", "a", "b", "c"]
    model = tokenizers.models.WordLevel({token: n for n, token in enumerate(tokens)}, "<unk>")
    backend = tokenizers.Tokenizer(model)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        template, special_tokens=[("</s>", 2)]
    )
    special = {"unk_token": "<unk>", "pad_token": "<pad>", "eos_token": "</s>"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, extra_special_tokens=["<blank>"], **special
    )


@pytest.mark.parametrize("name", NAMES)
def test_each_extractor_gives_its_own_batch(name):
    try:
        extractor = getattr(transformers, name)()
        rate = extractor.sampling_rate
    except (ImportError, OSError, TypeError, AttributeError):
        pytest.skip("it takes no audio, or needs another package")
    data = items(rate, 0.611, 1.2345, 0.93)
    audio, options = [item["audio"] for item in data], {"sampling_rate": rate}
    if name == "Wav2Vec2FeatureExtractor":  # or it counts the padding when it normalises
        extractor.return_attention_mask = True
    try:
        own = extractor(audio, return_tensors="pt", **options)
    except ValueError:
        own = extractor(audio, return_tensors="pt", padding=True, **options)
    (batch,) = batches(data, extractor, labels={"kind": "none"})
    assert batch.keys() == own.keys()
    for key, values in own.items():
        if not torch.is_tensor(values):
            assert batch[key] == values
        elif key in RANDOM:
            assert (batch[key].shape, batch[key].sum() == 1) == (values.shape, values.sum() == 1)
        else:
            torch.testing.assert_close(batch[key], values, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("name", ["Encodec", "Phi4Multimodal", "CohereAsr", "VoxtralRealtime"])
@pytest.mark.parametrize("features", ["waveform", "log_mel"])
def test_a_fixed_length_gives_one_shape_whoever_pads(name, features):
    extractor = getattr(transformers, f"{name}FeatureExtractor")()
    found = batches(
        items(extractor.sampling_rate, 0.5, 0.7, 1.2, 1.497),
        extractor,
        labels={"kind": "none"},
        features={"kind": features},
        length={"max_seconds": 1.5},
        padding={"to": "max_length"},
        batching={"batch_size": 2},
    )
    first, second = ([np.shape(values) for values in batch.values()] for batch in found)
    assert first == second and {shape[0] for shape in first} == {2}


@pytest.mark.parametrize(
    ("name", "seconds", "limit"),
    [("AST", 11, 10.25), ("Clvp", 7, 6), ("Clap", 11, 10), ("Gemma3nAudio", 31, 29.9)],
)
def test_a_clip_that_would_be_cut_is_refused_with_the_limit(name, seconds, limit):
    extractor = getattr(transformers, f"{name}FeatureExtractor")()
    data = items(extractor.sampling_rate, 1, seconds)
    for work in make_dataloader, plan_epoch:
        with pytest.raises(CollateError, match=rf"max_seconds to {limit}"):
            work(data, config(labels={"kind": "none"}), processor=extractor)


def test_a_clip_that_would_be_split_or_is_too_short_is_refused():
    with pytest.raises(CollateError, match="in one row"):
        batches(items(16000, 1, 5), transformers.CohereAsrFeatureExtractor(max_audio_clip_s=3.0))
    with pytest.raises(CollateError, match=r"clip 1, of 16 samples.*min_seconds"):
        batches(items(16000, 1, 0.001), transformers.LasrFeatureExtractor())


def test_the_budget_counts_a_codecs_rounding_or_is_refused():
    sections = {"labels": {"kind": "none"}, "batching": {"batch_seconds": 2}}
    with pytest.warns(UserWarning, match="multiple of 0.032 s"):
        found = batches(items(16000, *[0.5] * 8), transformers.DacFeatureExtractor(), **sections)
    assert max(batch["input_values"].numel() for batch in found) == 3 * 8192
    with pytest.raises(CollateError, match="lengthens every clip"):
        batches(items(24000, 0.5), transformers.KyutaiSpeechToTextFeatureExtractor(), **sections)


@pytest.mark.parametrize(
    ("name", "extractor", "options", "padding"),
    [
        ("Lasr", "Lasr", {}, -100),
        ("Parakeet", "Parakeet", {}, 1),
        ("Canary", "Parakeet", {"output_labels": True}, -100),
        ("NemotronAsrStreaming", "NemotronAsrStreaming", {}, 1),
        ("Wav2Vec2Bert", "SeamlessM4T", {"padding": True}, -100),
        ("MoonshineStreaming", "Wav2Vec2", {"padding": True}, -100),
        ("SpeechT5", "SpeechT5", {"padding": True}, -100),
        ("Clap", "Clap", {"padding": True}, None),
    ],
)
def test_a_processor_gives_its_own_keys_and_tokens(name, extractor, options, padding):
    extractor = getattr(transformers, f"{extractor}FeatureExtractor")()
    processor = getattr(transformers, f"{name}Processor")(extractor, tokenizer())
    data = items(extractor.sampling_rate, 1.2345, 0.611)
    own = processor(
        audio=[item["audio"] for item in data],
        sampling_rate=extractor.sampling_rate,
        return_tensors="pt",
        **{"text_target" if name == "SpeechT5" else "text": TEXTS, **options},
    )
    (batch,) = batches(data, processor)
    if name == "Lasr":  # its own call loses the mask of the audio with that of the text
        del batch["attention_mask"]
    assert {k: np.shape(v) for k, v in batch.items()} == {k: np.shape(v) for k, v in own.items()}
    if padding is not None:
        assert batch["labels"].tolist() == own["labels"].where(own["labels"] != 1, padding).tolist()
    for key in {"input_ids", "decoder_input_ids", "decoder_attention_mask"} & own.keys():
        assert batch[key][0].tolist() == own[key][0].tolist()
        assert batch[key][1, :1].tolist() == own[key][1, :1].tolist()


def test_a_translators_labels_are_in_the_target_language():
    tokens = ["<pad>", "<unk>", "<s>", "</s>", "▁", "a", "b", "c", "__eng__", "__fra__"]
    words = transformers.SeamlessM4TTokenizer(
        vocab={token: n for n, token in enumerate(tokens)},
        merges=[],
        tgt_lang="fra",
        additional_special_tokens=tokens[-2:],
    )
    processor = transformers.SeamlessM4TProcessor(transformers.SeamlessM4TFeatureExtractor(), words)
    (batch,) = batches(items(16000, 1), processor)
    assert batch["labels"].tolist() == words(text_target=TEXTS[:1]).input_ids
    assert 9 in batch["labels"] and 8 not in batch["labels"]


def test_a_processor_that_needs_more_than_clips_is_refused_by_name():
    class Seeing(transformers.Wav2Vec2Processor):
        model_input_names = ("input_values", "pixel_values")

    for processor, cause in [
        (
            transformers.Qwen2AudioProcessor(transformers.WhisperFeatureExtractor(), tokenizer()),
            "prompt",
        ),
        (
            transformers.CohereAsrProcessor(transformers.CohereAsrFeatureExtractor(), tokenizer()),
            "language",
        ),
        (Seeing(transformers.Wav2Vec2FeatureExtractor(), tokenizer()), "pixel_values"),
    ]:
        with pytest.raises(
            CollateError, match=f"{type(processor).__name__}.*{cause}.*batch_transform"
        ):
            batches(items(16000, 1), processor)
