"""Why batching by length trains worse: how far each step's gradient is from the whole corpus's.

A partly trained model gives every clip's gradient once. Any batch's gradient is then a sum of
those, so ways of batching can be compared without the chance of a training run.
"""

import numpy as np
import torch

from inspector import Collator
from inspector.plan import plan_epoch

from .tasks import Task

EPOCHS = 6
COORDINATES = 1500  # of the gradient, picked at random
Batches = list[np.ndarray]


def clip_gradients(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's gradient of its summed loss, scaled as Adam would, and what that sums over."""
    model, loader = task.model(0), task.loader("packed", 0)
    optimizer = torch.optim.Adam(model.parameters())
    for epoch, rate in enumerate((2e-3, 1.5e-3, 7e-4)):
        optimizer.param_groups[0]["lr"] = rate
        task.training.draw(epoch)
        for batch in loader:
            loss, total = model(batch)
            optimizer.zero_grad()
            (loss / total).backward()
            optimizer.step()
    weights = list(model.parameters())
    scale = torch.cat([optimizer.state[w]["exp_avg_sq"].flatten() for w in weights]).sqrt() + 1e-6
    picked, collate = torch.randperm(len(scale))[:COORDINATES], Collator(task.configs["rounded"])
    gradients, totals = [], []
    for item in task.training.items:
        loss, total = model(collate([item]))
        gradient = torch.cat([each.flatten() for each in torch.autograd.grad(loss, weights)])
        gradients.append((gradient / scale)[picked].numpy())
        totals.append(total)
    return np.array(gradients), np.array(totals)


def batchings(task: Task) -> dict[str, Batches]:
    """Several epochs of each, with two controls that each keep one trait of the pools."""
    rng, ours = np.random.default_rng(0), task.configs["recommended"]
    budget = {"batch_seconds": task.budget}
    pools = {"strategy": "pools", "pool_size": 350, "step_cost": 0.1, **budget}
    configs = {
        "Random, 32 clips": task.base,
        "Pools of 350": task.base.updated({"batching": pools}),
        "Ten buckets": task.base.updated({"batching": {"strategy": "buckets", **budget}}),
        "Recommended": ours,
    }
    schedules = {name: plan_epoch(task.training.items, c).schedule for name, c in configs.items()}
    found = {
        name: [np.array(batch) for number in range(EPOCHS) for batch in schedule.epoch(number)]
        for name, schedule in schedules.items()
    }
    clips, pooled = len(task.groups), found["Pools of 350"]
    found["Random clips, in the pools' batch sizes"] = [
        rng.choice(clips, len(batch), replace=False) for batch in pooled
    ]
    sorted_ = task.base.updated({"batching": {"strategy": "sorted"}})
    by_length = [np.array(batch) for batch in plan_epoch(task.training.items, sorted_).epoch]
    found["Sorted, 32 clips"] = by_length * EPOCHS
    group = np.unique([repr(each) for each in task.groups], return_inverse=True)[1]
    swaps = [np.empty(clips, int) for _ in range(EPOCHS)]
    for swap in swaps:
        swap[np.argsort(group, kind="stable")] = np.lexsort((rng.random(clips), group))
    found["Any lengths, with the sorted speakers and labels"] = [
        swap[batch] for swap in swaps for batch in by_length
    ]
    return found


def print_noise(tasks: list[Task]) -> None:
    """The variance of a step's gradient, over the steps in an epoch, against random batches."""
    rows: dict[str, list[str]] = {}
    for task in tasks:
        gradients, totals = clip_gradients(task)
        whole, noise = gradients.sum(0) / totals.sum(), {}
        for name, batches in batchings(task).items():
            errors = np.array([gradients[b].sum(0) / totals[b].sum() for b in batches]) - whole
            noise[name] = np.square(errors).sum(1).mean() / len(batches)
            sizes = [len(batch) for batch in batches]
            speakers = np.mean([len({task.groups[clip][0] for clip in b}) for b in batches])
            row = rows.setdefault(name, [f"{min(sizes)}–{max(sizes)}", f"{speakers:.1f}"])
            row.append(f"{noise[name] / noise['Random, 32 clips']:.2f}")
    print(f"| Batches | Clips | Speakers | {' | '.join(task.name for task in tasks)} |")
    print("|---" * (3 + len(tasks)) + "|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")
