"""Reports on models whose cost is a formula, as `check_model` would give them."""

from itertools import product

from inspector import ModelReport

COSTS = {
    "attention": lambda rows, seconds: 0.003 + 1e-4 * rows * seconds + 1e-5 * rows * seconds**2,
    "recurrent": lambda rows, seconds: 0.005 * seconds * (1 + rows / 100),
}
CULPRIT = {"module": "block.<b>norm</b>", "kind": "GroupNorm", "cause": "norm", "place": "net.py:7"}


def report_on(kind="attention", *, is_sound=True, **changes):
    passes = [
        {"packed": False, "clips": rows, "padded": seconds, "longest": seconds, "set_up": 0}
        | {"real": 0.7 * rows * seconds, "seconds": COSTS[kind](rows, seconds)}
        for rows, seconds in product((1, 4, 16, 64), (1, 3, 10, 30))
    ]
    found = {
        "padding_matters": not is_sound,
        "culprit_details": [] if is_sound else [CULPRIT],
        "parts": {"change": 0 if is_sound else 0.5, "kept": is_sound},
        "passes": passes,
    }
    return ModelReport(model="Net", device="a GPU", **found | changes)
