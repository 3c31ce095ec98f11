"""The clock, the progress bar, and the limits that keep a large model's check to minutes."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import torch
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

_Item = TypeVar("_Item")
_SCHEDULER = Path("/proc/thread-self/schedstat")


def clock(device: torch.device | None = None) -> float:
    """Seconds, once the device is done. Linux tells how many of a CPU's went to other programs."""
    if device is not None and device.type != "cpu":
        torch.accelerator.synchronize(device)
        return time.perf_counter()
    while _SCHEDULER.exists():
        queued, now = _SCHEDULER.read_text().split()[1], time.perf_counter()
        if queued == _SCHEDULER.read_text().split()[1]:  # or a wait fell between the two readings
            return now - int(queued) / 1e9
    return time.perf_counter()


class Stages:
    """One bar, on a terminal or in a notebook, that each stage fills in turn."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._bar = Progress(
            *(TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn()),
            console=console,
            auto_refresh=False,  # a thread that draws would disturb the timings
            transient=True,
            disable=not (console.is_terminal or console.is_jupyter),
        )
        self._task = self._bar.add_task("Reading the clips", total=1)
        self._bar.start()

    def each(
        self, stage: str, items: Sequence[_Item], *, seconds: float = float("inf"), least: int = 1
    ) -> Iterator[_Item]:
        """The items in turn. After the first `least`, they end once `seconds` have passed."""
        began = clock()
        for number, item in enumerate(items):
            if number >= least and clock() - began > seconds:
                return
            self.show(stage, number, len(items))
            yield item

    def show(self, stage: str, done: int = 0, total: int = 1) -> None:
        self._bar.update(self._task, description=stage, completed=done, total=total, refresh=True)

    def close(self) -> None:
        self._bar.live.stop()
