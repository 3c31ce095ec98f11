"""Each step here raises past a stated model of memory. No test uses a GPU."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support.making import config, lengths_only, long_tailed, noise
from support.peers import require
from support.ranks import run_two_ranks

from inspector import CollateConfig, CollateError, make_dataloader, open_corpus
from inspector.collate import CollateWarning
from inspector.plan import fit_budget, plan_epoch, recommend, starting_config

RATE = 100
SECONDS = long_tailed(3000)
BASE = config(audio={"sample_rate": RATE}, batching={"strategy": "sorted"})
MEMORY = {
    "linear": lambda rows, seconds: rows * seconds / 200,
    "attention": lambda rows, seconds: rows * (seconds + seconds**2 / 3) / 900,
    "attention alone": lambda rows, seconds: rows * seconds**2 / 3000,
    "weights and a cost per row": lambda rows, seconds: 0.4 + rows * (2 + seconds) / 600,
}


def failing_past(share):
    def step(batch):
        if share(batch) > 1:
            raise torch.OutOfMemoryError

    return step


def by_shape(memory):
    return failing_past(lambda batch: memory(len(batch["inputs"]), batch["inputs"].shape[1] / RATE))


def used(memory, settings, seconds=SECONDS):
    epoch = plan_epoch(seconds, settings).epoch
    return memory(epoch.rows, epoch.padded / RATE)


@pytest.mark.parametrize("model", MEMORY)
def test_memory_is_filled_at_every_length_and_never_exceeded(model):
    settings = fit_budget(by_shape(MEMORY[model]), SECONDS, BASE)
    shares = used(MEMORY[model], settings)
    assert shares.max() <= 0.95
    assert np.percentile(shares, 15) >= 0.7
    assert (settings.batching.quadratic_seconds is None) == ("attention" not in model)


@pytest.mark.parametrize(
    "changes",
    [
        {"batching.strategy": "random"},
        {"batching.strategy": "random", "batching.drop_last": True},
        {"batching.strategy": "buckets", "batching.edges": [3, 30], "padding.to": "bucket"},
        {"batching.strategy": "random", "batching.parts": 2, "batching.batch_size": 128},
        {"batching.strategy": "random", "padding.to": "packed", "padding.gap": 5},
        {"padding.to": "max_length", "length.max_seconds": 5},
        {"length.too_long": "windows", "length.max_seconds": 4},
        {"augment.speeds": [0.8, 1, 1.2]},
    ],
    ids=str,
)
def test_any_way_of_batching_stays_within_memory(changes):
    memory = MEMORY["linear" if changes.get("padding.to") == "packed" else "attention"]
    settings = fit_budget(by_shape(memory), SECONDS, BASE.updated(changes))
    assert 0.6 <= used(memory, settings).max() <= 0.95


def test_recommend_keeps_the_fitted_caps():
    memory = MEMORY["attention"]
    settings = recommend(SECONDS, fit_budget(by_shape(memory), SECONDS, BASE)).config
    shares = used(memory, settings)
    assert shares.max() <= 0.95 and np.median(shares) >= 0.7


@pytest.mark.parametrize("form", ["text", "ids"])
def test_a_short_clip_with_a_long_transcript_is_probed(form):
    def share(batch):  # a transducer's joint network
        return batch["inputs"].numel() * batch["labels"].shape[1] / 400_000

    seconds = long_tailed(400)
    counts = np.rint(seconds * 3).astype(int) + 1
    counts[np.argsort(seconds)[150]] = 120
    settings = BASE
    labels = [{"tokens": [1] * count} for count in counts]
    if form == "text":
        settings = BASE.updated({"labels": {"kind": "characters", "vocabulary": ["a"]}})
        labels = [{"text": "a" * count} for count in counts]
    dataset = [
        {"audio": noise(round(length * RATE)), "sample_rate": RATE, **label}
        for length, label in zip(seconds, labels, strict=True)
    ]
    fitted = fit_budget(failing_past(share), dataset, settings)
    assert 0.5 < max(map(share, make_dataloader(dataset, fitted))) <= 1


def test_a_corpus_is_probed_with_its_own_clips_and_the_batch_transform(sample_data):
    corpus, seen = open_corpus(sample_data / "speech", split="test"), []

    def step(pair):
        inputs, ids = pair
        seen.extend(ids)
        assert inputs.abs().max() > 0.05
        if inputs.numel() > 40 * 16000:
            raise torch.OutOfMemoryError

    fitted = fit_budget(
        step, corpus, starting_config(corpus), batch_transform=lambda b: (b["inputs"], b["ids"])
    )
    assert corpus.clips["id"][int(corpus.seconds.argmax())] in seen
    assert corpus.clips["id"][corpus.clips["text"].str.len_chars().arg_max()] in seen
    assert 20 < plan_epoch(corpus, fitted).figures.peak_seconds <= 36


def test_state_that_the_first_step_allocates_is_counted():
    steps = []

    def memory(rows, seconds):
        return 0.5 * bool(steps) + rows * seconds / 200

    def step(batch):
        by_shape(memory)(batch)
        steps.append(1)

    assert used(memory, fit_budget(step, SECONDS, BASE)).max() <= 1


@pytest.mark.parametrize("scale", [2.0**16, 2.0**24])
def test_adams_state_is_counted_though_a_grad_scaler_skips_the_first_updates(scale):
    model, scaler = torch.nn.Linear(1, 1), torch.amp.GradScaler("cpu", init_scale=scale)
    optimizer = torch.optim.Adam(model.parameters())

    def memory(rows, seconds):
        return 0.5 * bool(optimizer.state) + rows * seconds / 200

    def step(batch):
        by_shape(memory)(batch)
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16):
            loss = 30_000 * model(torch.ones(1, 1)).float().sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()

    settings = fit_budget(step, SECONDS, BASE)
    assert optimizer.state and 0.9 < used(memory, settings).max() <= 1


@pytest.mark.parametrize(
    "fail",
    [
        lambda: torch.empty(2**60, dtype=torch.uint8),
        lambda: np.empty(2**60, np.uint8),
        RuntimeError("MPS backend out of memory (MPS allocated: 17.4 GB)"),
        RuntimeError("cuDNN error: CUDNN_STATUS_NOT_SUPPORTED. This error may appear if"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_each_devices_way_of_running_out(fail):
    def step(batch):
        if len(batch["inputs"]) > 10:
            raise fail() if callable(fail) else fail

    assert fit_budget(step, [1.0] * 100, BASE).batching.batch_size == 9


@pytest.mark.parametrize(
    "changes",
    [{}, {"batching.batch_seconds": 10}, {"batching.parts": 2, "batching.batch_size": 64}],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*pads every clip")
def test_a_processors_window_is_counted_as_the_loader_counts_it(changes):
    extractor = require("transformers").WhisperFeatureExtractor(chunk_length=2)
    data = [{"audio": noise(800 + 200 * n), "sample_rate": 16000} for n in range(40)]
    step = failing_past(lambda batch: len(batch["input_features"]) / 10)
    fitted = fit_budget(step, data, config().updated(changes), processor=extractor)
    loader = make_dataloader(data, fitted, processor=extractor)
    assert max(len(batch["input_features"]) for batch in loader) == 9


def fit_as_a_rank(folder):
    torch.distributed.init_process_group("gloo")
    rank = torch.distributed.get_rank()
    step = by_shape(lambda rows, seconds: rows * seconds / (200, 100)[rank])
    fit_budget(step, SECONDS, BASE).save(folder / f"{rank}.json")
    with pytest.raises(CollateError, match="runs out of memory"):
        fit_budget(failing_past(lambda batch: 2 * rank), SECONDS, BASE)
    with pytest.raises(CollateError, match="ranks differ"):
        fit_budget(step, SECONDS[rank:], BASE)
    torch.distributed.destroy_process_group()


def test_every_rank_gets_the_budget_of_the_tightest(tmp_path):
    run_two_ranks(__file__, tmp_path)
    expected = fit_budget(by_shape(lambda rows, seconds: rows * seconds / 100), SECONDS, BASE)
    assert [CollateConfig.load(tmp_path / f"{rank}.json") for rank in "01"] == [expected] * 2


def test_a_clip_that_fits_only_alone_is_kept_and_one_that_cannot_is_named(tmp_path):
    corpus = lengths_only(tmp_path, [*SECONDS[:200], 50], text=["a"] * 201)
    settings = fit_budget(by_shape(MEMORY["attention alone"]), corpus, BASE)
    assert used(MEMORY["attention alone"], settings, corpus).max() <= 1
    with pytest.raises(CollateError, match=r"one row of 50 s.*length\.max_seconds"):
        fit_budget(by_shape(lambda rows, seconds: rows * seconds / 40), corpus, BASE)


def test_a_step_that_never_fails_is_said_and_a_chosen_batch_size_is_kept():
    with pytest.warns(CollateWarning, match="never ran out"):
        settings = fit_budget(len, SECONDS, BASE.updated({"batching.batch_size": 8}))
    assert plan_epoch(SECONDS, settings).figures.rows[1:] == (8, 8)


def test_any_other_error_of_the_step_is_the_users_to_see():
    with pytest.raises(KeyError):
        fit_budget(lambda batch: batch["absent"], SECONDS, BASE)
    with pytest.raises(RuntimeError, match="size"):
        fit_budget(lambda batch: torch.ones(2) @ torch.ones(3), SECONDS, BASE)


if __name__ == "__main__":
    fit_as_a_rank(Path(sys.argv[1]))
