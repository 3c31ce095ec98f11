"""Random numbers for each clip that depend only on the seed, the epoch and the clip's id."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..clips import Column


def digest(text: str) -> int:
    """64 bits that are the same in every process, unlike `hash`."""
    data = text.encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())


def scrambled(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's mixing, under which 0 stays 0."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits


class Draws:
    """Clips with no ids go by their index. A clip that stands twice draws anew each time."""

    def __init__(self, ids: Column, seed: int) -> None:
        self._ids, self._seed = ids, seed

    @cached_property
    def repeats(self) -> Ints:
        """For each clip, how many earlier ones have its id."""
        repeats = np.zeros(len(self._ids), np.int64)
        hashes = np.fromiter(map(hash, map(str, self._ids)), np.int64, len(repeats))
        hashes.sort()
        if (hashes[1:] == hashes[:-1]).any():
            seen: Counter[str] = Counter()
            for clip, id_ in enumerate(map(str, self._ids)):
                repeats[clip] = seen[id_]
                seen[id_] += 1
        return repeats

    def for_crops(self, wanted: Ints, epoch: int) -> Floats:
        """From 0 up to 1 for the clips at `wanted`. Saved configs rely on this very formula."""
        chosen = np.zeros(len(self._ids), bool)
        chosen[wanted] = True
        draws = np.zeros(len(chosen))
        draws[chosen] = [
            (digest(f"{self._seed}/{epoch}/{name}") >> 11) / 2**53
            for name in self._names(chosen.tolist())
        ]
        return draws[wanted]

    def uniform(self, clips: Ints, epoch: int, purpose: str, copies: Ints | None = None) -> Floats:
        """From 0 up to 1, with no Python work for each clip after the first call.

        `copies` numbers each clip's turns in the epoch from 0, so that each draws anew.
        """
        bits = self._keys[clips] ^ np.uint64(digest(f"{self._seed}/{epoch}/{purpose}"))
        if copies is not None:
            bits ^= scrambled(copies.astype(np.uint64))
        return (scrambled(bits) >> np.uint64(11)) / 2.0**53

    @cached_property
    def _keys(self) -> NDArray[np.uint64]:
        count = len(self._ids)
        return np.fromiter(map(digest, self._names([True] * count)), np.uint64, count)

    def _names(self, chosen: list[bool]) -> Iterable[str]:
        for id_, repeat, wanted in zip(self._ids, self.repeats.tolist(), chosen, strict=True):
            if wanted:
                yield f"{id_}/{repeat}" if repeat else str(id_)
