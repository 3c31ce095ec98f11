"""Whether the ranks of a distributed run hold the same config and clips."""

import sys
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from typing import Any

from ..errors import CollateError

# A rank that comes later than this still compares itself with the others, so the wait only lets
# all of them give the error. It must end, since one rank alone may peek at a batch.
_PATIENCE = timedelta(seconds=30)
_checks: Counter[str] = Counter()


def process_group() -> Any:
    """`torch.distributed`, if it is initialised."""
    group = sys.modules.get("torch.distributed")
    return group if group and group.is_available() and group.is_initialized() else None


def shares_group(rank: int, world_size: int) -> bool:
    """Whether a sampler's rank and world size are this process's own, among several."""
    group = process_group()
    if group is None or world_size == 1:
        return False
    return (group.get_rank(), group.get_world_size()) == (rank, world_size)


def require_agreement(purpose: str, own: dict[str, int], remedy: str) -> None:
    """Raise `CollateError`, naming the key, if another rank gives other values.

    The ranks meet in the group's key-value store. Unlike a collective, that needs no device, and
    can't hang. Checks are paired by their count for each `purpose`, so that one rank's look at
    an evaluation batch is not held against the others' training.
    """
    group = process_group()
    store = group.group.WORLD.get_group_store()
    _checks[purpose] += 1
    check = f"{purpose}/{_checks[purpose]}"
    keys = [f"padwise/{check}/{rank}" for rank in range(group.get_world_size())]
    store.set(keys[group.get_rank()], " ".join(map(str, own.values())))
    with suppress(RuntimeError):
        store.wait(keys, _PATIENCE)
    for rank, key in enumerate(keys):
        theirs = map(int, store.get(key).split()) if store.check([key]) else own.values()
        for name, value in zip(own, theirs, strict=False):
            if value != own[name]:
                raise CollateError(
                    f"Ranks {group.get_rank()} and {rank} hold different {name}, so sharing the "
                    f"batches would repeat some clips and miss others. {remedy}"
                )
