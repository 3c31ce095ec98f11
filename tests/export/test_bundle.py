"""The PyTorch bundle, the schema, and writing an export."""

import errno
import io
import json
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import torch
from packaging.utils import canonicalize_name
from support.corpora import build
from support.exported import ROOT, run
from support.making import class_folders, config, noise
from support.requirements import closure

from inspector import (
    BatchSampler,
    CollateConfig,
    Collator,
    make_dataloader,
    measure_lengths,
    open_corpus,
)
from inspector.export import ExportError, export, json_schema
from inspector.plan import PRESETS, apply_preset, plan_epoch, recommend

SETTINGS = config(
    audio={"sample_rate": 16000},
    items={"sample_rate": 8000},
    length={"max_seconds": 0.5},
    features={"kind": "mfcc"},
    labels={"kind": "class", "vocabulary": ["no", "stop", "yes"]},
    batching={"strategy": "pools", "batch_seconds": 3},
)

RECIPE = {
    "audio.trim_db": 30,
    "augment.speeds": [0.9, 1.1],
    "length.too_long": "windows",
    "features.kind": "kaldi_fbank",
    "padding.to": "packed",
}

ISOLATED = """
import runpy, sys

class Only:
    def __init__(self, finder):
        self.finder = finder
    def __getattr__(self, name):
        return getattr(self.finder, name)
    def find_spec(self, name, *rest):
        return None if name.partition(".")[0] in {blocked} else self.finder.find_spec(name, *rest)

sys.meta_path[:] = map(Only, sys.meta_path)
import importlib.util
assert not any(map(importlib.util.find_spec, ["inspector", "polars", "librosa", "scipy"]))
runpy.run_path("example.py", run_name="__main__")

import numpy, torch
from padwise_collate import *
config = CollateConfig.load("collate.json")
dataset = [(signal, "yes") for signal in numpy.load("signals.npz").values()]
sampler = BatchSampler(measure_lengths(dataset, config), config)
loader = torch.utils.data.DataLoader(
    dataset, batch_sampler=sampler, collate_fn=Collator(config), num_workers=1
)
torch.save(list(loader), "batches.pt")

class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        return iter(dataset)

recipe = CollateConfig.load("recipe.json")
torch.save([list(make_dataloader(data, recipe)) for data in (dataset, Stream())], "recipe.pt")

both = mix({{"a": [{{"audio": dataset[0][0], "label": "no"}}], "b": dataset[:5]}})
balanced = config.updated({{"sampling.balance": "label"}})
names = [name for batch in make_dataloader(both, balanced) for name in batch["label_names"]]
assert sorted(names) == ["no"] * 3 + ["yes"] * 3
"""


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return open_corpus(class_folders(tmp_path_factory.mktemp("clips")))


@pytest.fixture
def bundle(corpus):
    return export(corpus, SETTINGS, "torch")


def test_the_bundle_gives_the_same_tensors_with_only_its_requirements(bundle, tmp_path):
    bundle.write(tmp_path)
    allowed = closure((tmp_path / "requirements.txt").read_text().split())
    blocked = {"inspector"} | {
        module
        for module, owners in metadata.packages_distributions().items()
        if not allowed & set(map(canonicalize_name, owners))
    }
    SETTINGS.updated(RECIPE).save(tmp_path / "recipe.json")
    signals = [noise(500 + 300 * n, seed=n) for n in range(20)]
    np.savez(tmp_path / "signals.npz", *signals)
    assert "epoch 0: " in run(tmp_path, "-c", ISOLATED.format(blocked=blocked), padwise=False)

    dataset = [(signal, "yes") for signal in signals]
    sampler = BatchSampler(measure_lengths(dataset, SETTINGS), SETTINGS)
    ours = [Collator(SETTINGS)([dataset[index] for index in batch]) for batch in sampler]
    for theirs, batch in zip(torch.load(tmp_path / "batches.pt"), ours, strict=True):
        for key in ("inputs", "mask", "lengths", "labels"):
            torch.testing.assert_close(theirs[key], batch[key])

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(dataset)

    for theirs, data in zip(torch.load(tmp_path / "recipe.pt"), (dataset, Stream()), strict=True):
        for their, our in zip(theirs, make_dataloader(data, SETTINGS.updated(RECIPE)), strict=True):
            for key in ("inputs", "segments", "speeds", "start_seconds"):
                torch.testing.assert_close(their[key], our[key])


def test_the_package_is_copied_byte_for_byte(bundle, corpus):
    home = ROOT / "inspector" / "collate"
    sources = {p.relative_to(home).as_posix(): p.read_bytes() for p in home.rglob("*.py")}
    copies = {name.partition("/")[2]: data for name, data in bundle.files.items() if "/" in name}
    assert "batching/sampler.py" in copies
    assert copies == sources
    assert CollateConfig.from_json(bundle.files["collate.json"]) == SETTINGS
    assert bundle.padding == plan_epoch(corpus, SETTINGS).padding


def test_the_zip_holds_the_files(bundle):
    with zipfile.ZipFile(io.BytesIO(bundle.zip())) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == bundle.files


def test_importing_the_package_is_light(tmp_path):
    heavy = "{'torch', 'tensorflow', 'polars', 'matplotlib', 'numpy'} & set(sys.modules)"
    program = f"import sys; from inspector.export import TARGETS; print({heavy})"
    assert run(tmp_path, "-c", program).strip() == "set()"


def test_differing_files_are_replaced_only_when_asked(bundle, tmp_path):
    paths = bundle.write(tmp_path)
    assert bundle.write(tmp_path) == paths
    (tmp_path / "example.py").write_text("mine")
    (tmp_path / "collate.json").unlink()
    with pytest.raises(ExportError, match=r"example\.py.*--overwrite"):
        bundle.write(tmp_path)
    assert (tmp_path / "example.py").read_text() == "mine"
    assert not (tmp_path / "collate.json").exists()
    bundle.write(tmp_path, overwrite=True)
    assert [path.read_bytes() for path in paths] == list(bundle.files.values())


def test_a_full_disk_leaves_the_old_files(bundle, tmp_path, monkeypatch):
    (tmp_path / "example.py").write_text("mine")
    write = Path.write_bytes

    def failing(path, data):
        if "sampler" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    monkeypatch.setattr(Path, "write_bytes", failing)
    with pytest.raises(ExportError, match="No space left"):
        bundle.write(tmp_path, overwrite=True)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_a_file_in_the_way_gets_a_message(bundle, tmp_path):
    (tmp_path / "out").write_text("")
    with pytest.raises(ExportError, match="Choose another folder"):
        bundle.write(tmp_path / "out")


def test_nothing_is_written_inside_the_corpus(bundle, corpus, tmp_path):
    (tmp_path / "link").symlink_to(corpus.path)
    for folder in (corpus.path, corpus.path / "new" / "deep", tmp_path / "link"):
        with pytest.raises(ExportError, match="inside the corpus"):
            bundle.write(folder, overwrite=True)
    assert {path.suffix for path in corpus.path.rglob("*")} == {"", ".wav"}


def test_a_manifest_claims_its_audio_but_a_bare_list_claims_nothing(tmp_path):
    build(tmp_path, {"set/a.wav": 1, "set/m.csv": "path\na.wav\n", "list.csv": "duration\n1\n2\n"})
    with pytest.raises(ExportError, match="inside the corpus"):
        export(open_corpus(tmp_path / "set/m.csv"), config(), "nemo").write(tmp_path / "set/out")
    assert export(open_corpus(tmp_path / "list.csv"), config(), "nemo").write(tmp_path / "out")


def test_nothing_is_written_outside_the_confined_folder(tmp_path):
    root = build(tmp_path / "root", {"set/a.wav": 1})
    result = export(open_corpus(root / "set", confine=root), config(), "nemo")
    (root / "link").symlink_to(tmp_path)
    for folder in (tmp_path / "out", root / ".." / "out", root / "link" / "out"):
        with pytest.raises(ExportError, match="only folder that this server may use"):
            result.write(folder)
    assert result.write(root / "out")[0].is_file()


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs" / "collate.schema.json").read_text(encoding="utf-8"))
    assert published == json_schema(), (
        "python -m inspector.export.schema > docs/collate.schema.json"
    )
    jsonschema.Draft202012Validator.check_schema(published)


def test_the_schema_accepts_real_configs(corpus):
    presets = [apply_preset(config(), name) for name in PRESETS]
    for settings in (config(), SETTINGS, recommend(corpus).config, *presets):
        jsonschema.validate(settings.to_dict(), json_schema())
    jsonschema.validate({"version": 1}, json_schema())


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"version": 3},
        {"version": 1, "lenght": {}},
        {"version": 1, "padding": {"side": "up"}},
        {"version": 1, "length": {"max_seconds": 0}},
        {"version": 1, "batching": {"batch_size": 0}},
        {"version": 1, "batching": {"edges": [-1]}},
        {"version": 1, "audio": {"sample_rate": True}},
    ],
)
def test_the_schema_refuses_what_padwise_refuses(values):
    with pytest.raises(ValueError, match="config"):
        CollateConfig.from_dict(values)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(values, json_schema())


def test_the_bundle_needs_no_older_versions_than_padwise_does(bundle):
    own = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert set(bundle.files["requirements.txt"].decode().split()) <= {
        line.partition(",")[0] for line in own
    }
