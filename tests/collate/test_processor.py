import copy

import numpy as np
import pytest
import torch
from support.making import config, noise
from support.peers import require
from support.speech_models import WAV2VEC2, WHISPER, processor, small_model, transcribed

from inspector import make_dataloader, mix, open_corpus, plan_epoch, recommend
from inspector.collate import CollateConfig, CollateError, CollateWarning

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


def test_a_mask_that_the_extractor_is_set_to_return_is_returned(corpus):
    own = copy.deepcopy(processor(WAV2VEC2))
    own.feature_extractor.return_attention_mask = True
    batch = first_batch(corpus, own)
    assert batch["attention_mask"].sum(1).tolist() == batch.lengths.tolist()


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


def test_a_bare_extractor_of_whisper_says_whose_ids_the_labels_are():
    labels = {"kind": "characters", "vocabulary": ["a"]}
    with pytest.warns(CollateWarning, match="no tokenizer"):
        batch = first_batch(clips("aa"), processor(WHISPER).feature_extractor, labels=labels)
    assert batch["labels"].tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("shape", "items"),
    [
        ((80, 3000), {"axes": "features_time", "sample_rate": 16000}),
        ((80, 3000), {"axes": "features_time", "sample_rate": 100}),
        ((80, 3000), {"axes": "channels_time", "sample_rate": 16000}),
        ((80, 3000), {}),
        ((1024, 128), {"sample_rate": 16000}),
    ],
)
@pytest.mark.parametrize("form", [list, iter])
def test_ready_made_features_are_not_taken_for_audio(shape, items, form):
    data = form([{"input_features": np.ones(shape, np.float32)}] * 2)
    with pytest.raises(CollateError, match=r"ready-made features.*processor"):
        first_batch(data, WHISPER, items=items, audio={"channels": "mono"})


def wordy():
    """Whisper adds two tokens to these, so that the second has 448 and the third 449."""
    texts = ["a", "a" + " a" * 445, "a" + " a" * 446]
    return [item | {"id": f"c{n}"} for n, item in enumerate(clips(*texts))]


@pytest.mark.parametrize("form", [list, iter])
def test_a_transcript_over_whispers_limit_is_left_out_and_named(form):
    with pytest.warns(CollateWarning) as said:
        (batch,) = make_dataloader(form(wordy()), config(), processor=processor(WHISPER))
    (over,) = said
    assert "'c2', are left out" in str(over.message)
    assert (sorted(batch.ids), batch["labels"].shape) == (["c0", "c1"], (2, 448))
    assert small_model(WHISPER)(**batch).loss.isfinite()


def test_the_members_of_a_mix_are_judged_by_their_transcripts():
    plain, chosen = clips("A B"), processor(WAV2VEC2)
    settings = CollateConfig()
    (batch,) = make_dataloader(
        mix({"a": plain, "b": clips("C", label=3)}), settings, processor=chosen
    )
    assert sorted(batch.label_lengths.tolist()) == [1, 3]
    with pytest.raises(CollateError, match="'b' gives none"):
        make_dataloader(mix({"a": plain, "b": clips(None)}), settings, processor=chosen)


def test_a_steps_tokens_include_the_prompt_of_a_clip_with_no_transcript():
    settings = config(batching={"batch_size": 4, "parts": 2})
    data = clips("a", None, "a b", None)
    with pytest.warns(CollateWarning, match="no transcript"):
        parts = list(make_dataloader(data, settings, processor=processor(WHISPER)))
    assert parts[0].step_tokens == sum((part["labels"] != -100).sum() for part in parts)


def test_the_plan_leaves_it_out_too_and_evaluation_refuses_it():
    plan = plan_epoch(wordy(), config(), processor=processor(WHISPER))
    assert plan.used.tolist() == [True, True, False] and "448" in plan.notices[0].text
    with pytest.raises(CollateError, match=r"'c2' is over the 448"):
        first_batch(wordy(), WHISPER, length={"evaluation": "auto"})


def test_a_plan_without_the_tokenizer_names_what_may_be_over():
    data = clips("some ordinary words " * 30, "ఈ రోజు " * 30)
    (notice,) = plan_epoch(data, recommend(data, preset="whisper").config).notices
    assert "1 of 2 transcripts, such as that of clip 1," in notice.text


def test_a_transcript_that_a_transform_takes_over_the_limit_is_cut_with_no_end():
    options = {"processor": processor(WHISPER), "transform": lambda c: c | {"text": "a " * 500}}
    with pytest.warns(CollateWarning, match="learns the first 448"):
        (batch,) = make_dataloader(clips("a"), config(), **options)
    assert batch["labels"].shape == (1, 448) and batch["labels"][0, -1] == batch["labels"][0, -2]
    with pytest.raises(CollateError, match="can't score it"):
        list(make_dataloader(clips("a"), config(), train=False, **options))


def test_ids_that_whispers_tokenizer_made_lose_their_start_too():
    ids = processor(WHISPER).tokenizer("hello").input_ids
    assert first_batch(clips(None, labels=ids), WHISPER)["labels"].tolist() == [ids[1:]]


@pytest.mark.parametrize("form", ["corpus", "dataset", "stream"])
def test_a_language_column_tags_each_row(tmp_path, form):
    languages = ["de", "French", "pt-BR", None]
    data = open_corpus(transcribed(tmp_path, count=4), split="all").with_columns(language=languages)
    if form != "corpus":
        data = [data[row] | {"language": name} for row, name in enumerate(languages)]
    own = copy.deepcopy(processor(WHISPER))
    own.tokenizer.set_prefix_tokens("english", "transcribe")
    batch = first_batch(iter(data) if form == "stream" else data, own)
    assert own.tokenizer.language == "english"
    for labels, text, code in zip(
        batch["labels"], batch.text, ["de", "fr", "pt", "en"], strict=True
    ):
        own.tokenizer.set_prefix_tokens(code)
        assert labels[labels >= 0].tolist() == own.tokenizer(text).input_ids[1:]


@pytest.mark.parametrize("language", ["twi", "yue"])
def test_a_language_that_whisper_lacks_is_refused_at_once(language):
    with pytest.raises(CollateError, match=f"`language` column has '{language}'"):
        make_dataloader(clips("a", language=language), config(), processor=processor(WHISPER))


@pytest.mark.parametrize("name", [WAV2VEC2, WHISPER])
@pytest.mark.parametrize("transform", [None, lambda clip: clip | {"text": clip["text"][:3]}])
def test_parts_know_their_clips_and_their_steps_totals(corpus, name, transform):
    settings = config(batching={"batch_size": 3, "parts": 2})
    options = {"processor": processor(name), "transform": transform, "num_workers": 1}
    parts = list(make_dataloader(corpus, settings, **options))
    assert sorted(id_ for part in parts for id_ in part.ids) == corpus.clips["id"].to_list()
    totals = (3, round(corpus.seconds.sum() * 16000), sum((p["labels"] >= 0).sum() for p in parts))
    for part in parts:
        assert (part.step_clips, part.step_positions, part.step_tokens) == totals


def test_a_batch_keeps_its_clips_when_it_is_pinned_moved_or_extended(corpus, monkeypatch):
    batch = first_batch(corpus, WAV2VEC2)
    monkeypatch.setattr(
        torch.Tensor, "pin_memory", lambda values: values.clone()
    )  # which needs no accelerator
    pinned = torch.utils.data._utils.pin_memory.pin_memory(batch)
    moved = require("lightning").fabric.utilities.move_data_to_device(batch, "meta")
    assert moved["labels"].is_meta
    for other in pinned, moved, batch | {"labels": None}:
        assert other.ids == corpus.clips["id"].to_list() and other.keys() == batch.keys()


def test_a_rank_with_no_clips_left_gets_a_batch_with_no_rows():
    options = {"processor": processor(WAV2VEC2), "train": False, "rank": 1, "world_size": 2}
    with pytest.warns(CollateWarning):
        (batch,) = make_dataloader(clips("A", id="only"), config(), **options)
    assert (len(batch["input_values"]), len(batch["labels"]), batch.ids) == (0, 0, [])


@pytest.mark.parametrize(("name", "preset"), [(WAV2VEC2, "wav2vec2"), (WHISPER, "whisper")])
@pytest.mark.parametrize("base", [None, config()])
def test_a_limit_on_shapes_covers_the_labels(tmp_path, name, preset, base):
    corpus = open_corpus(transcribed(tmp_path), split="all")
    if name == WHISPER:  # more tokens than characters
        corpus = corpus.with_columns(text=["ఈ" * n for n in range(1, 13)])
    settings = recommend(corpus, base, preset=preset, batch_size=2, max_shapes=1).config
    loader = make_dataloader(corpus, settings, processor=processor(name))
    assert len({tuple(values.shape for values in batch.values()) for batch in loader}) == 1


def test_wav2vec2_trains_on_words_shorter_than_its_time_mask():
    data, model = clips("OK", "NO", seconds=0.1), small_model(WAV2VEC2).train()
    model.config.mask_time_prob = 0.5
    model.wav2vec2.masked_spec_embed = torch.nn.Parameter(torch.zeros(16))
    settings = recommend(data, preset="wav2vec2").config
    batches = list(make_dataloader(data, settings, processor=processor(WAV2VEC2)))
    assert sum(len(batch["labels"]) for batch in batches) == 2
    assert all(model(**batch).loss.isfinite() for batch in batches)


def test_the_transcript_that_the_config_names_is_the_one_tokenized():
    batch = first_batch(clips("raw, 1", spoken="ONE"), WAV2VEC2, items={"label": "spoken"})
    assert batch["labels"].tolist() == [processor(WAV2VEC2).tokenizer("ONE").input_ids]
