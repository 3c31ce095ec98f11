"""Evaluation scores each clip once, and ranks that disagree are refused."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.forms import Stream
from support.making import ramps
from support.peers import require

from inspector import BatchSampler, CollateConfig, make_dataloader, make_tf_dataset, plan_epoch


@given(
    seconds=st.lists(st.sampled_from([0.02, 0.05, 0.3]), min_size=2, max_size=14),
    bad=st.sets(st.integers(1, 13), max_size=5),
    world_size=st.integers(1, 5),
    size=st.integers(1, 5),
    layout=st.sampled_from([{}, {"batching.parts": 3}, {"padding.to": "packed"}]),
    strategy=st.sampled_from(["random", "sorted", "buckets", "pools"]),
    form=st.sampled_from([list, Stream]),
)
def test_each_clip_comes_once_in_equal_steps(
    seconds, bad, world_size, size, layout, strategy, form
):
    items = ramps(seconds)
    for item in (items[n] for n in bad if n < len(items)):
        item["audio"][0] = np.nan
    batching = {"batch_size": max(size, layout.get("batching.parts", 1)), "strategy": strategy}
    config = CollateConfig().updated({"batching": batching | {"pool_size": 4}}).updated(layout)
    options = {"train": False, "world_size": world_size, "on_error": "skip"}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ranks = [
            list(make_dataloader(form(items), config, rank=r, **options)) for r in range(world_size)
        ]
        sampled = [
            BatchSampler(
                seconds,
                config.updated({"items.sample_rate": 1000}),
                train=False,
                rank=r,
                world_size=world_size,
            )
            for r in range(world_size)
        ]
    ids = [id_ for batches in ranks for batch in batches for id_ in batch["ids"]]
    assert sorted(ids) == sorted(item["id"] for n, item in enumerate(items) if n not in bad)
    assert len({len(batches) for batches in ranks}) == 1
    assert all(
        len(b["lengths"]) == len(b["labels"]) == len(b["ids"]) for each in ranks for b in each
    )
    assert [len(each) for each in sampled] == [len(list(each)) for each in sampled]
    assert sorted(n for each in sampled for batch in each for n in batch) == list(range(len(items)))
    assert plan_epoch(items, config, train=False, world_size=world_size).figures.clips == len(items)


@pytest.mark.filterwarnings("ignore:.*no rows")
def test_tf_data_gives_each_clip_once_too():
    require("tensorflow")
    config = CollateConfig().updated({"batching.batch_size": 1})
    ranks = [
        list(make_tf_dataset(ramps([0.1] * 3), config, train=False, rank=rank, world_size=2))
        for rank in range(2)
    ]
    ids = [[batch["ids"].numpy().tolist() for batch in batches] for batches in ranks]
    assert ids == [[[b"c0"], [b"c2"]], [[b"c1"], []]]


TWO_PROCESSES = """
import json, sys, warnings
import numpy as np, torch, torch.distributed as dist
from support.making import ramps
from inspector import CollateConfig, CollateError, make_dataloader
from inspector.collate.batching import agreement
from datetime import timedelta

rank, folder = int(sys.argv[1]), sys.argv[2]
warnings.simplefilter("ignore")
dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
layers = torch.nn.Sequential(torch.nn.Conv1d(1, 2, 3), torch.nn.BatchNorm1d(2))
model, found = torch.nn.parallel.DistributedDataParallel(layers).eval(), {}
for name, count, batching, bad in [
    ("odd", 5, {"batch_size": 1}, []),
    ("one", 1, {}, []),
    ("parts", 7, {"batch_size": 3, "parts": 3}, []),
    ("skipping", 6, {"batch_size": 1}, [1, 4]),
]:
    items, found[name] = ramps([0.1] * count), []
    for number in bad:
        items[number]["audio"][0] = np.nan
    config = CollateConfig().updated({"batching": batching})
    for batch in make_dataloader(items, config, train=False, on_error="skip"):
        with torch.no_grad():
            model(batch["inputs"][:, None])
        dist.all_gather_object(gathered := [None, None], batch["ids"])
        found[name] += gathered[0] + gathered[1]
usual, items = CollateConfig(), ramps([0.1] * 8)
if not rank:
    agreement._PATIENCE, patience = timedelta(seconds=0.1), agreement._PATIENCE
    next(iter(make_dataloader(items[:4], usual, train=False)))
    agreement._PATIENCE = patience
found["after a look"] = len(list(make_dataloader(items, usual)))
for name, data, config in [
    ("budget", items, usual.updated({"batching.batch_seconds": 0.2 + rank})),
    ("clips", items[::-1] if rank else items, usual),
    ("stream", iter(items[::-1] if rank else items), usual),
]:
    try:
        next(iter(make_dataloader(data, config)))
    except CollateError as error:
        found[name] = str(error)
found["own share"] = len(list(make_dataloader(items[rank::2], usual, rank=0, world_size=1)))
dist.barrier()
print(json.dumps(found))
"""


def test_two_processes(tmp_path):
    command = [sys.executable, "-c", f"import sys; sys.path[:0] = {sys.path!r}\n{TWO_PROCESSES}"]
    ranks = [
        subprocess.Popen([*command, str(rank), tmp_path], stdout=subprocess.PIPE, text=True)
        for rank in range(2)
    ]
    try:
        outputs = [rank.communicate(timeout=240)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    for found in (json.loads(output.splitlines()[-1]) for output in outputs):
        kept = {"odd": range(5), "one": [0], "parts": range(7), "skipping": [0, 2, 3, 5]}
        for name, numbers in kept.items():
            assert sorted(found[name]) == [f"c{n}" for n in numbers]
        assert "different configs" in found["budget"]
        assert "different clips" in found["clips"]
        assert "different items of the stream" in found["stream"]
        assert found["own share"] == found["after a look"] == 1
