"""Give every rank of a distributed run the same number of steps."""

import heapq

import numpy as np

from ..arrays import Ints


def even_out(clips: Ints, sizes: Ints, padded: Ints, world_size: int) -> tuple[Ints, Ints]:
    """Make the number of batches a multiple of `world_size` by halving the largest.

    `padded` is indexed by clip. Only when every batch is down to one clip are clips repeated: the
    fewest that will do, and the shortest.
    """
    missing = -len(sizes) % world_size
    if not missing:
        return clips, sizes
    starts = np.cumsum(sizes) - sizes

    def entry(start: int, stop: int) -> tuple[float, int, int]:
        return -float(padded[clips[start:stop]].max()) * (stop - start), start, stop

    areas = np.maximum.reduceat(padded[clips], starts).astype(float) * sizes
    largest = np.argsort(-np.where(sizes > 1, areas, -1), kind="stable")[:missing]
    heap = [entry(starts[b], starts[b] + sizes[b]) for b in largest if sizes[b] > 1]
    heapq.heapify(heap)
    cuts: list[int] = []
    while heap and len(cuts) < missing:
        _, start, stop = heapq.heappop(heap)
        middle = (start + stop) // 2
        cuts.append(middle)
        for half in ((start, middle), (middle, stop)):
            if half[1] - half[0] > 1:
                heapq.heappush(heap, entry(*half))
    sizes = np.diff(np.sort(np.concatenate([starts, cuts, [len(clips)]]))).astype(np.int64)

    if repeats := missing - len(cuts):
        shortest = clips[np.argsort(padded[clips], kind="stable")]
        clips = np.concatenate([clips, np.resize(shortest, repeats)])
        sizes = np.concatenate([sizes, np.ones(repeats, dtype=np.int64)])
    return clips, sizes


def step_order(areas: np.ndarray, world_size: int, rng: np.random.Generator) -> Ints:
    """Shuffle batches so that each run of `world_size` is of like size: one step for all ranks.

    Batches that don't fill a last step are left out at random.
    """
    order = rng.permutation(len(areas))
    if world_size == 1:
        return order
    order = order[: len(order) - len(order) % world_size]
    steps = order[np.argsort(areas[order], kind="stable")].reshape(-1, world_size)
    return rng.permuted(rng.permutation(steps), axis=1).ravel()
