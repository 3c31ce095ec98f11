"""Opening, planning and recommending for manifests of millions of clips: peak memory and time."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from .harness import Result, race

SMALL, LARGE, HUGE = 100_000, 1_000_000, 10_000_000
CONFIG = {"version": 1, "batching": {"strategy": "pools", "batch_seconds": 200}}


def write_manifest(path: Path, count: int) -> None:
    """Rows with a long path, a speaker and about 15 characters of text a second; no audio."""
    random = np.random.default_rng(0)
    seconds = np.clip(random.lognormal(1.6, 0.45, count), 0.5, 30).round(3).tolist()
    words = " ".join(f"word{number}" for number in random.integers(0, 999, 2000))
    with path.open("w") as file:
        if path.suffix == ".csv":
            file.write("path,duration,text,speaker\n")
        for row, length in enumerate(seconds):
            audio = f"/cluster/corpora/speech/en/clips/{row % 500:03}/utterance_{row:08}.flac"
            text, speaker = words[row % 9000 :][: int(15 * length)], f"speaker-{row % 5000}"
            if path.suffix == ".csv":
                file.write(f"{audio},{length},{text},{speaker}\n")
            else:
                cells = {"audio_filepath": audio, "duration": length, "text": text}
                file.write(json.dumps(cells | {"speaker": speaker}) + "\n")


def open_and_plan(manifest: str) -> tuple[float, int]:
    """The seconds taken, and this process's peak memory in bytes."""
    from inspector.collate import CollateConfig
    from inspector.corpus import open_corpus
    from inspector.plan import plan_epoch

    start = time.perf_counter()
    plan_epoch(open_corpus(manifest, cache=False), CollateConfig.model_validate(CONFIG))
    seconds = time.perf_counter() - start
    # On Linux, ru_maxrss would start from the parent's peak.
    if (status := Path("/proc/self/status")).exists():
        return seconds, 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    import resource

    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def time_and_peak(manifest: Path, rounds: int = 2) -> tuple[float, int]:
    """The best time and the worst peak of fresh processes."""
    command = [sys.executable, "-m", "benchmarks.scale", str(manifest)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(rounds)]
    return min(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def recommend_result(manifest: Path) -> Result:
    """Recommend, vocabulary included, against the figures of one plan of what it recommends."""
    from inspector.corpus import open_corpus
    from inspector.plan import plan_epoch, recommend

    corpus = open_corpus(manifest, cache=False)
    config = recommend(corpus).config
    ours, plan = race(
        lambda: recommend(corpus), lambda: plan_epoch(corpus, config).figures, rounds=2
    )
    times = f"{ours:.2f} s against {plan:.2f} s"
    return Result(
        "Recommend for a million clips: time over that of a plan", ours / plan, "≤", 2, times
    )


def huge_pools_result() -> Result:
    """One pool of every clip, and batches of thousands: the dynamic programme's worst case."""
    from inspector import CollateConfig, plan_epoch

    def planner(count: int) -> Callable[[], object]:
        seconds = np.random.default_rng(0).lognormal(1.6, 0.45, count)
        huge = {"strategy": "pools", "pool_size": count, "batch_size": count // 10}
        return partial(plan_epoch, seconds, CollateConfig().updated({"batching": huge}))

    small, large = race(planner(SMALL // 10), planner(SMALL), rounds=2)
    work = f"Planning {SMALL:,} clips in one pool and ten batches: time over that of a tenth"
    return Result(work, large / small, "≤", 15, f"{large:.2f} s against {small:.3f} s")


def run(scratch: Path) -> Iterator[Result]:
    for name, suffix in (("NeMo", "jsonl"), ("CSV", "csv")):
        manifest = scratch / f"manifest.{suffix}"
        write_manifest(manifest, SMALL)
        small, _ = time_and_peak(manifest)
        write_manifest(manifest, LARGE)
        large, peak = time_and_peak(manifest)
        work = f"Open and plan a million-clip {name} manifest"
        size = f"the file is {manifest.stat().st_size / 1e6:.0f} MB"
        yield Result(f"{work}: peak memory", peak / 1e9, "≤", 1, size, " GB")
        times = f"{large:.2f} s against {small:.2f} s"
        yield Result(f"{work}: time over that of 100,000", large / small, "≤", 12, times)
        if suffix == "csv":
            yield recommend_result(manifest)
        write_manifest(manifest, HUGE)
        seconds, peak = time_and_peak(manifest, rounds=1)
        detail = f"{seconds:.0f} s; the file is {manifest.stat().st_size / 1e9:.1f} GB"
        work = f"Open and plan a {name} manifest of ten million clips: peak memory"
        yield Result(work, peak / 1e9, "≤", 3, detail, " GB")
        manifest.unlink()
    yield huge_pools_result()


if __name__ == "__main__":
    print(json.dumps(open_and_plan(sys.argv[1])))
