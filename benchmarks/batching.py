"""`pools` against Lhotse, SpeechBrain and transformers; docs/benchmarks.md gives the method.

Lengths come from the CSV files in $PADWISE_LENGTHS, each a `duration` column; without it, from
generated lists. The table of single cases goes to stderr.
"""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import partial
from pathlib import Path

import numpy as np

from . import samplers
from .harness import Result, one_core, race
from .samplers import Batches, Score, score

SEEDS = (0, 1, 2)
TUNING_SEEDS = (100, 101)
EPOCHS = 3
STEP_COSTS = (2, 1, 0.5, 0.3, 0.2, 0.13, 0.08, 0.05, 0.03, 0.02, 0.01, 0.005)
MORE_STEPS = 1.03


def length_lists() -> dict[str, np.ndarray]:
    if folder := os.environ.get("PADWISE_LENGTHS"):
        return {p.stem: np.loadtxt(p, skiprows=1) for p in sorted(Path(folder).glob("*.csv"))}
    rng = np.random.default_rng(0)
    return {
        "generated, long tail": rng.lognormal(1.7, 0.4, 27_000).round(3),
        "generated, small and skewed": rng.lognormal(1.3, 0.8, 2500).round(3),
    }


def mean_score(
    seconds: np.ndarray, epochs_of: Callable[..., list[Batches]], seeds: tuple[int, ...]
) -> Score:
    scores = np.array([astuple(score(seconds, epochs_of(seed=s, epochs=EPOCHS))) for s in seeds])
    padding, steps, _, repeat_rate = scores.mean(axis=0)
    return Score(padding, steps, scores[:, 2].max(), repeat_rate)


def keeps_peer_limits(ours: Score, peer: Score) -> bool:
    return ours.repeat_rate <= peer.repeat_rate and ours.steps <= MORE_STEPS * peer.steps


def best_within_limits(
    seconds: np.ndarray, caps: dict[str, float], peer: Score
) -> tuple[dict, Score] | None:
    """The best settings on the tuning seeds that also keep to the peer's limits on `SEEDS`."""

    def pools(settings: dict, seeds: tuple[int, ...]) -> Score:
        epochs_of = partial(samplers.padwise_epochs, seconds, strategy="pools", **caps, **settings)
        return mean_score(seconds, epochs_of, seeds)

    low, high = 8.0, float(len(seconds))
    for _ in range(9):
        middle = (low * high) ** 0.5
        tried = pools({"pool_size": round(middle), "step_cost": 0.2}, TUNING_SEEDS[:1])
        low, high = (middle, high) if tried.repeat_rate <= peer.repeat_rate else (low, middle)
    candidates = []
    for scale in (1.03, 1, 0.97, 0.93, 0.85):
        for step_cost in STEP_COSTS:
            settings = {"pool_size": round(low * scale), "step_cost": step_cost}
            tried = pools(settings, TUNING_SEEDS)
            if tried.steps > MORE_STEPS * peer.steps:
                break
            if keeps_peer_limits(tried, peer):
                candidates.append((tried.padding, settings))
    for _, settings in sorted(candidates, key=lambda candidate: candidate[0]):
        if keeps_peer_limits(ours := pools(settings, SEEDS), peer):
            return settings, ours
    return None


def peers(
    seconds: np.ndarray,
) -> Iterator[tuple[str, dict[str, float], Callable[..., list[Batches]]]]:
    budget = max(32 * seconds.mean(), seconds.max())
    caps = {"batch_seconds": budget}
    for buckets in (10, 30):
        yield (
            f"Lhotse, {buckets}",
            caps,
            partial(samplers.lhotse_epochs, seconds, budget, buckets=buckets),
        )
    yield "SpeechBrain, 30", caps, partial(samplers.speechbrain_epochs, seconds, budget)
    yield "transformers", {"batch_size": 32}, partial(samplers.transformers_epochs, seconds, 32)


def case_row(name: str, peer_name: str, peer: Score, match: tuple[dict, Score] | None) -> str:
    if match is None:
        theirs = f"{peer.padding:.1%} | {peer.repeat_rate:.1%} | {peer.steps:.0f} | {peer.peak:.0f}"
        return f"| {name} | {peer_name} | {theirs} | no match |"
    settings, ours = match
    formats = {"padding": ".1%", "repeat_rate": ".1%", "steps": ".0f", "peak": ".0f"}
    cells = [f"{getattr(peer, k):{f}} → {getattr(ours, k):{f}}" for k, f in formats.items()]
    chosen = f"{settings['pool_size']}, {settings['step_cost']:g}"
    return f"| {name} | {peer_name} | {' | '.join(cells)} | {chosen} |"


def padding_results(lists: dict[str, np.ndarray]) -> Iterator[Result]:
    ratios: dict[str, list[float | None]] = {}
    for name, seconds in lists.items():
        for peer_name, caps, epochs_of in peers(seconds):
            peer = mean_score(seconds, epochs_of, SEEDS)
            match = best_within_limits(seconds, caps, peer)
            print(case_row(name, peer_name, peer, match), file=sys.stderr, flush=True)
            ratio = None if match is None else match[1].padding / peer.padding
            ratios.setdefault(peer_name.split(",")[0], []).append(ratio)
    for toolkit, found in ratios.items():
        mean = float(np.exp(np.mean(np.log([1 if r is None else r for r in found]))))
        detail = f"geometric mean of {len(found)} cases"
        if unmatched := found.count(None):
            detail += f"; no settings matched the peer in {unmatched}, which count as a tie"
        target = 0.65 if toolkit == "Lhotse" else 1
        yield Result(f"Padding of `pools`, against {toolkit}", mean, "≤", target, detail)


def speed_result(name: str, seconds: np.ndarray) -> Result:
    budget = max(32 * seconds.mean(), seconds.max())
    cuts = samplers.lhotse_cuts(seconds)
    with one_core():
        ours, *theirs = race(
            lambda: samplers.padwise_epochs(
                seconds, epochs=1, strategy="pools", batch_seconds=budget
            ),
            lambda: list(samplers.lhotse_sampler(cuts, budget, 10, 0)),
            lambda: list(samplers.lhotse_sampler(cuts, budget, 30, 0)),
        )
    detail = f"{ours * 1e3:.0f} ms, against {min(theirs) * 1e3:.0f} ms at Lhotse's faster setting"
    return Result(f"Planning an epoch of {name}", min(theirs) / ours, "≥", 10, detail)


def run(scratch: Path) -> Iterator[Result]:
    warnings.simplefilter("ignore")
    lists = length_lists()
    for name, seconds in lists.items():
        if len(seconds) >= 20_000:
            yield speed_result(name, seconds)
    yield from padding_results(lists)
