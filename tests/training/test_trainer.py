"""The Trainer adapter, with the real Trainer. Run as a script, this file is one of two ranks."""

import copy
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support.making import config
from support.peers import require
from support.ranks import run_two_ranks
from support.speech_models import WAV2VEC2, WHISPER, processor, small_model, transcribed

from inspector import CollateError, make_dataloader, open_corpus, recommend

transformers = require("transformers")

from inspector.training.trainer import Seq2SeqTrainer, Trainer  # noqa: E402

PLAIN_SGD = {"optim": "sgd", "learning_rate": 1.0, "max_grad_norm": 0, "max_steps": 1}


def masking(name):
    """The processor, with the attention mask that keeps padding from wav2vec 2.0."""
    chosen = copy.deepcopy(processor(name))
    chosen.feature_extractor.return_attention_mask = name == WAV2VEC2
    return chosen


class Recording(Trainer):
    """Keeps a fingerprint of each batch, in a `compute_loss` of its own as users write one."""

    def compute_loss(self, model, inputs, *args, **options):
        vars(self).setdefault("seen", []).append(fingerprint(inputs))
        assert len(inputs.lengths) == len(inputs["labels"])
        return super().compute_loss(model, inputs, *args, **options)


def fingerprint(batch):
    return next(iter(batch.values()))[:, 0].flatten()[:64].tolist()


def trainer_for(out, corpus, settings, name=WAV2VEC2, reduction="mean", **arguments):
    arguments = {"save_strategy": "no", "use_cpu": True, "disable_tqdm": True, **arguments}
    return Recording(
        small_model(name, ctc_loss_reduction=reduction) if name == WAV2VEC2 else small_model(name),
        transformers.TrainingArguments(str(out), **arguments),
        train_dataset=corpus,
        eval_dataset=corpus,
        processing_class=masking(name),
        config=settings,
    )


def planned(corpus, settings, epochs, **place):
    loader = make_dataloader(corpus, settings, processor=masking(WAV2VEC2), **place)
    return [[fingerprint(batch) for batch in loader] for _ in range(epochs)]


def uneven(corpus, world_size=1):
    """A config whose second epoch is longer than its first."""
    for seed in range(99):
        settings = config(batching={"batch_seconds": 2.5 + seed % 8 / 4, "seed": seed})
        sampler = make_dataloader(corpus, settings, rank=0, world_size=world_size).batch_sampler
        if sampler.count(1) > sampler.count(0):
            return settings
    raise AssertionError("every seed gives a second epoch no longer than the first")


def weights(model):
    return torch.cat([values.detach().flatten() for values in model.parameters()])


def whole_gradient(corpus, name, reduction):
    """That of one batch of every clip, with no Trainer."""
    model = (
        small_model(name, ctc_loss_reduction=reduction) if name == WAV2VEC2 else small_model(name)
    )
    (batch,) = make_dataloader(corpus, config(), processor=masking(name), train=False)
    loss = model(**batch).loss
    loss.backward()
    parts = [torch.zeros_like(p) if p.grad is None else p.grad for p in model.parameters()]
    return loss.item(), torch.cat([part.flatten() for part in parts])


def one_step(trainer):
    before = weights(trainer.model)
    trainer.train()
    return before - weights(trainer.model)


def assert_same_gradient(found, expected):
    assert (found - expected).norm() < 1e-4 * expected.norm()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return transcribed(tmp_path_factory.mktemp("clips"), count=16)


@pytest.fixture(scope="module")
def corpus(folder):
    return open_corpus(folder, split="train", cache=False)


@pytest.mark.parametrize("accumulation", [1, 2])
def test_every_epoch_is_whole_and_a_checkpoint_resumes_at_its_batch(tmp_path, corpus, accumulation):
    settings = uneven(corpus)
    epochs = planned(corpus, settings, 3)
    options = {
        "gradient_accumulation_steps": accumulation,
        "save_strategy": "steps",
        "save_steps": 1,
    }
    whole = trainer_for(tmp_path, corpus, settings, **options)
    whole.train()
    steps = [-(-len(batches) // accumulation) for batches in epochs]
    assert whole.seen == [batch for batches in epochs for batch in batches]
    assert (whole.state.global_step, whole.state.max_steps) == (sum(steps), sum(steps))
    assert whole.state.epoch == 3

    # Before the last step of the long epoch, and at its end.
    for step, skipped in (
        (steps[1] - 1, (steps[1] - 1) * accumulation),
        (steps[1], len(epochs[1])),
    ):
        resumed = trainer_for(tmp_path / "again", corpus, settings, **options)
        resumed.train(resume_from_checkpoint=str(tmp_path / f"checkpoint-{steps[0] + step}"))
        assert resumed.seen == epochs[1][skipped:] + epochs[2]
        assert torch.equal(weights(resumed.model), weights(whole.model))


def test_a_number_of_steps_or_part_of_an_epoch(tmp_path, corpus):
    settings = uneven(corpus)
    first, second = planned(corpus, settings, 2)
    workers = {"dataloader_num_workers": 1, "dataloader_persistent_workers": True}
    half = -(-len(second) // 2)
    for limit in ({"max_steps": len(first) + half}, {"num_train_epochs": 1.5, **workers}):
        trainer = trainer_for(tmp_path, corpus, settings, **limit)
        trainer.train()
        assert trainer.seen == first + second[:half]


@pytest.mark.parametrize(
    ("name", "reduction"), [(WAV2VEC2, "mean"), (WAV2VEC2, "sum"), (WHISPER, None)]
)
def test_the_parts_add_up_to_the_whole_batchs_gradient(tmp_path, corpus, name, reduction):
    corpus = corpus.subset(range(7))
    loss, gradient = whole_gradient(corpus, name, reduction)
    settings = config(batching={"batch_size": 7, "parts": 3})
    trainer = trainer_for(tmp_path, corpus, settings, name, reduction, **PLAIN_SGD)
    per_clip = 7 if reduction == "sum" else 1
    assert trainer.evaluate()["eval_loss"] == pytest.approx(loss / per_clip, rel=1e-5)
    trainer.seen.clear()
    assert_same_gradient(one_step(trainer), gradient)
    assert len(trainer.seen) == 3


def test_a_dataset_of_ones_own_but_no_stream(tmp_path, corpus):
    items = [corpus[row] for row in range(len(corpus))]
    trainer = trainer_for(tmp_path, items, config(batching={"batch_size": 5}), num_train_epochs=1)
    trainer.train()
    assert sorted(map(len, trainer.seen)) == [2, 5, 5]
    with pytest.raises(CollateError, match="map-style"):
        trainer_for(tmp_path, iter(items), config(), max_steps=1).train()


def test_predictions_are_in_the_order_of_the_clips(tmp_path, corpus):
    settings = config(batching={"strategy": "sorted", "batch_size": 5})
    output = trainer_for(tmp_path, corpus, settings).predict(corpus)
    tokenizer = processor(WAV2VEC2).tokenizer
    texts = [tokenizer.decode(ids[ids >= 0], group_tokens=False) for ids in output.label_ids]
    assert texts == corpus.clips["text"].to_list()
    assert len(output.predictions) == len(corpus)


def test_predict_takes_a_config_with_few_shapes(tmp_path, corpus):
    settings = recommend(corpus, preset="wav2vec2", batch_seconds=4, max_shapes=2).config
    assert settings.batching.drop_last
    output = trainer_for(tmp_path, corpus, settings).predict(corpus)
    tokenizer = processor(WAV2VEC2).tokenizer
    texts = [tokenizer.decode(ids[ids >= 0], group_tokens=False) for ids in output.label_ids]
    assert texts == corpus.clips["text"].to_list()


def test_metrics_by_the_batch_are_told_of_the_last_one(tmp_path, corpus):
    calls = []

    def count_rows(step, compute_result):
        calls.append((len(step.label_ids), compute_result))
        return {"rows": sum(rows for rows, _ in calls)} if compute_result else None

    trainer = Trainer(
        small_model(WAV2VEC2),
        transformers.TrainingArguments(str(tmp_path), use_cpu=True, batch_eval_metrics=True),
        processing_class=processor(WAV2VEC2),
        compute_metrics=count_rows,
        config=config(batching={"batch_size": 5}),
    )
    assert trainer.evaluate(corpus)["eval_rows"] == 12
    assert trainer.predict(corpus).metrics["test_rows"] == 24
    assert calls == [(5, False), (5, False), (2, True)] * 2


def test_data_seed_takes_the_place_of_the_configs_seed(tmp_path, corpus):
    def order(settings, **arguments):
        loader = trainer_for(tmp_path, corpus, settings, **arguments).get_train_dataloader()
        return list(map(fingerprint, loader))

    usual, other = (config(batching={"batch_size": 3, "seed": seed}) for seed in (0, 7))
    assert order(usual, data_seed=7) == order(other) != order(usual)


def test_a_decoder_is_not_trained_on_the_configs_own_ids(tmp_path, corpus):
    settings = recommend(corpus, preset="whisper").config
    for extractor in processor(WHISPER).feature_extractor, transformers.Wav2Vec2FeatureExtractor():
        trainer = Seq2SeqTrainer(
            small_model(WHISPER),
            transformers.Seq2SeqTrainingArguments(str(tmp_path), use_cpu=True),
            train_dataset=corpus,
            processing_class=extractor,
            config=settings,
            train_options={"batch_transform": dict},
        )
        with pytest.raises(CollateError, match=r"no tokenizer.*processing_class=processor"):
            trainer.train()


@pytest.mark.parametrize("version", ["4.57.1", "5.3.0", "5.28.0.dev0", "6.0.0"])
def test_an_untested_transformers_is_refused(monkeypatch, version):
    monkeypatch.setattr("inspector.training.trainer.transformers.__version__", version)
    with pytest.raises(CollateError, match=f"{version}.*pip install"):
        Trainer(torch.nn.Linear(1, 1), config=config())


def test_whisper_generates_while_evaluating(tmp_path, corpus):
    arguments = transformers.Seq2SeqTrainingArguments(
        str(tmp_path), use_cpu=True, predict_with_generate=True, generation_max_length=6
    )
    trainer = Seq2SeqTrainer(
        small_model(WHISPER),
        arguments,
        eval_dataset={"few": corpus.subset(range(3))},
        processing_class=processor(WHISPER),
        compute_metrics=lambda output: {"rows": len(output.predictions)},
        config=config(batching={"batch_size": 2}),
    )
    metrics = trainer.evaluate()
    assert metrics["eval_few_rows"] == 3
    assert np.isfinite(metrics["eval_few_loss"])


def test_accumulation_that_would_split_a_batch_is_refused(tmp_path, corpus):
    settings = config(batching={"parts": 2})
    with pytest.raises(CollateError, match=r"multiple of batching\.parts"):
        trainer_for(tmp_path, corpus, settings, gradient_accumulation_steps=3)


def test_two_processes(tmp_path, folder, corpus):
    run_two_ranks(__file__, folder, tmp_path)
    loss, gradient = whole_gradient(corpus.subset(range(11)), WAV2VEC2, "mean")
    for rank in range(2):
        found = json.loads((tmp_path / f"{rank}.json").read_text())
        first, second = planned(corpus, uneven(corpus, 2), 2, rank=rank, world_size=2)
        assert found["seen"] == first + second
        assert found["resumed"] == second[1:]
        assert found["loss"] == pytest.approx(loss, rel=1e-5)
        assert_same_gradient(torch.tensor(found["gradient"]), gradient)


def run_as_a_rank(folder, out):
    corpus = open_corpus(folder, split="train", cache=False)
    settings = uneven(corpus, 2)
    options = {"num_train_epochs": 2, "save_strategy": "steps", "save_steps": 1}
    whole, resumed = (trainer_for(out / name, corpus, settings, **options) for name in "ab")
    whole.train()
    torch.distributed.barrier()
    step = len(make_dataloader(corpus, settings)) + 1
    resumed.train(resume_from_checkpoint=str(out / "a" / f"checkpoint-{step}"))
    in_parts = config(batching={"batch_size": 6, "parts": 2})
    parts = trainer_for(out / "c", corpus.subset(range(11)), in_parts, **PLAIN_SGD)
    found = {"seen": whole.seen, "resumed": resumed.seen, "loss": parts.evaluate()["eval_loss"]}
    # Evaluating first is part of the test: the stock Trainer then leaves the ranks apart.
    found["gradient"] = one_step(parts).tolist()
    (out / f"{os.environ['RANK']}.json").write_text(json.dumps(found))
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    run_as_a_rank(*map(Path, sys.argv[1:]))
