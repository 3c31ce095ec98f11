"""The light install opens, plans and loads in an environment that has nothing else.

That environment's packages are links to those installed here, so nothing is downloaded. pip then
installs the light wheel into it, and would refuse if a requirement were not met.
"""

import ast
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import polars as pl
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support.requirements import closure

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
LEFT_OUT = {"jiwer", "librosa", "matplotlib", "rapidfuzz", "streamlit"}
PIP = [sys.executable, "-m", "pip", "--quiet"]


def by_name(lines):
    return {canonicalize_name(each.name): each for each in map(Requirement, lines)}


def build(source, folder):
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*PIP, "wheel", *offline, "--wheel-dir", folder, source], check=True)
    return next(folder.glob("*.whl"))


def distribution(wheel):
    name = f"padwise-{PROJECT['version']}.dist-info/"
    return metadata.PathDistribution(zipfile.Path(wheel, name))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build(ROOT / "light", tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def environment(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("light")
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for package in map(metadata.distribution, closure(distribution(wheel).requires)):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))
    return folder


@pytest.fixture(scope="module")
def run(wheel, environment, tmp_path_factory, sample_data):
    """Runs one of the environment's programs, away from the checkout."""
    home = tmp_path_factory.mktemp("work")
    shutil.copytree(sample_data, home / "sample_data")
    own = {"PATH": str(environment / "bin"), "PADWISE_CACHE_DIR": str(home / "cache")}
    install = ["--python", environment, "install", "--no-index", "--no-compile", wheel]
    subprocess.run([*PIP, *install], env=own, check=True)

    def run(program, *arguments, status=0, cwd=""):
        command = [environment / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=home / cwd, env=own, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    run.home = home
    return run


def test_the_commands_and_the_bundle_work(run):
    corpus = ["sample_data/speech", "--split", "test"]
    settings = [*corpus, "--config", "c.json"]
    assert "clips" in run("padwise", "scan", "sample_data/messy", "--verify")
    run("padwise", "recommend", *corpus, "--out", "c.json")
    assert '"padding"' in run("padwise", "plan", *settings, "--json")
    assert '"strategy"' in run("padwise", "compare", *settings, "--json")
    run("padwise", "export", *settings, "--to", "torch", "--out", "bundle")
    assert "epoch 0: " in run("python", "example.py", cwd="bundle")
    assert "records" in run("padwise", "tfrecord", *settings, "--out", "shards/test")


LOADING = """
import sys
from importlib.util import find_spec
import inspector
from inspector import *

assert inspector.__file__.startswith(sys.prefix)
assert not any(map(find_spec, {left_out}))
for path in ("sample_data/speech", "sample_data/series", "clips.parquet"):
    corpus = open_corpus(path, split="test" if "speech" in path else None)
    config = recommend(corpus).config
    if not corpus.is_series:
        config = config.updated({{"features.kind": "mfcc", "audio.sample_rate": 8000}})
    rows = sum(len(batch["lengths"]) for batch in make_dataloader(corpus, config))
    assert rows == plan_epoch(corpus, config).epoch.sizes.sum() > 0
assert len(open_corpus("lengths.xlsx")) == 2
for plot in (plot_lengths, plot_batch):
    try:
        plot(corpus)
    except ImportError as error:
        print(error)
"""


def test_corpora_load_and_the_plots_say_what_to_install(run, sample_data):
    files = sorted((sample_data / "speech").rglob("*.mp3"))[:3]
    audio = [{"bytes": file.read_bytes(), "path": file.name} for file in files]
    pl.DataFrame({"audio": audio}).write_parquet(run.home / "clips.parquet")
    pl.DataFrame({"duration": [1.5, 2]}).write_excel(run.home / "lengths.xlsx")
    said = run("python", "-c", LOADING.format(left_out=LEFT_OUT))
    assert said.count("Or run: pip install matplotlib\n") == 2


@pytest.mark.parametrize(
    ("command", "packages"),
    [([], "streamlit matplotlib librosa jiwer"), (["report", "sample_data/speech"], "matplotlib")],
)
def test_the_app_and_the_report_say_what_to_install(run, command, packages):
    said = run("padwise", *command, status=2)
    assert said.endswith(f"pip install {packages}\n") and "Traceback" not in said


def test_the_two_installs_differ_only_in_what_is_left_out(wheel, tmp_path):
    light, whole = distribution(wheel), distribution(build(ROOT, tmp_path))
    assert set(light.requires) < set(whole.requires)
    assert set(by_name(set(whole.requires) - set(light.requires))) == LEFT_OUT
    assert light.read_text("entry_points.txt") == whole.read_text("entry_points.txt")
    ours, theirs = ({f for f in each.files if f.parts[0] == "inspector"} for each in (light, whole))
    assert {file.name for file in ours ^ theirs} == {"LICENSE"}


def test_every_dependency_has_a_tested_version_within_its_range():
    lines = (ROOT / "requirements.txt").read_text("utf-8").splitlines()
    pins = by_name(line for line in lines if line and not line.startswith("#"))
    ranges = by_name(PROJECT["dependencies"])
    assert set(pins) - {"pytest"} == set(ranges)
    for name, wanted in ranges.items():
        assert str(pins[name].specifier).removeprefix("==") in wanted.specifier, name


# Where each package that the light install lacks may be imported.
HOMES = {
    "streamlit": ("ui/",),
    "matplotlib": ("present/pictures/",),
    "PIL": ("present/pictures/",),
    "jiwer": ("present/model_errors.py",),
    "rapidfuzz": ("present/model_errors.py",),
    "librosa": ("plan/reference.py",),
}
USERS_OWN = {"ray", "tensorflow", "transformers"}


def test_every_import_is_of_a_package_that_the_light_install_brings(wheel):
    """pandas, say, is in the whole install by way of Streamlit, so no other test would miss it."""
    brought = closure(distribution(wheel).requires)
    allowed = {*sys.stdlib_module_names, *USERS_OWN} | {
        module
        for module, owners in metadata.packages_distributions().items()
        if brought & set(map(canonicalize_name, owners))
    }
    strays = []
    for file in (ROOT / "inspector").rglob("*.py"):
        place = file.relative_to(ROOT / "inspector").as_posix()
        for node in ast.walk(ast.parse(file.read_bytes())):
            modules = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and not node.level:
                modules = [node.module]
            for top in {module.partition(".")[0] for module in modules} - allowed:
                if not place.startswith(HOMES.get(top, ())):
                    strays.append(f"{place} imports {top}")
    assert strays == []
