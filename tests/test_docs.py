"""The docs' snippets run as pasted, their links lead somewhere, and the references are whole."""

import doctest
import importlib
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from support.peers import require

import inspector
from inspector import CollateConfig
from inspector.cli import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a cluster or never return; their own tests start them.
NOT_RUN = re.compile(r"--ray|^padwise( app\b|$)")


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    for language, code in blocks(page):
        if language == "python":
            yield code, [sys.executable, "-c", code]
        elif language in ("sh", "bash"):
            for line in code.replace("\\\n", " ").splitlines():
                words = shlex.split(line, comments=True)
                if words[:1] == ["padwise"] and not NOT_RUN.search(" ".join(words)):
                    yield line, [sys.executable, "-m", "inspector", *words[1:]]


@pytest.mark.parametrize("page", [p for p in PAGES if any(commands(p))], ids=lambda page: page.name)
def test_snippets_run_in_order(page, tmp_path, sample_data):
    shutil.copytree(sample_data, tmp_path / "sample_data")
    line = ["recommend", str(sample_data / "speech"), "--out", str(tmp_path / "collate.json")]
    cli(line, standalone_mode=False)
    for source, command in commands(page):
        if re.search(r"tensorflow|keras|_tf_|tf\.", source):
            require("tensorflow")
        for peer in ("audiomentations", "transformers"):
            if f"from {peer} " in source:
                require(peer)
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{source}\n{done.stderr[-2000:]}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_configs(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
    for language, code in blocks(page):
        if language == "json" and '"version"' in code:
            CollateConfig.from_json(code)


def test_every_config_key_is_documented_as_the_code_describes_it():
    page = (ROOT / "docs" / "config.md").read_text("utf-8")
    documented = dict(re.findall(r"^\| `(\w+\.\w+)` \| [^|]+ \| (.*) \|$", page, re.M))
    assert documented == {
        f"{section}.{key}": field.description
        for section, holder in CollateConfig.model_fields.items()
        for key, field in getattr(holder.annotation, "model_fields", {}).items()
    }


def test_the_public_surface_is_what_the_docs_describe():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [
        name for name in inspector.__all__ if name not in page or not getattr(inspector, name)
    ] == []
    subcommands = typer.main.get_command(cli).commands
    flags = {flag for command in subcommands.values() for p in command.params for flag in p.opts}
    assert {flag for flag in flags if flag.startswith("--")} == set(
        re.findall(r"--[a-z][a-z-]+", page)
    )
    assert set(subcommands) == set(re.findall(r"^padwise ([\w-]+) \[?PATH", page, re.M))


def test_every_public_function_has_an_example():
    public = [getattr(inspector, name) for name in inspector.__all__ if "Error" not in name]
    documented = {each: doctest.DocTestFinder().find(each) for each in public}
    assert [each for each, tests in documented.items() if not any(t.examples for t in tests)] == []


WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "inspector").rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_docstring_examples_run(module, tmp_path, sample_data, monkeypatch):
    for word, peer in (("tf_", "tensorflow"), ("trainer", "transformers")):
        if word in module:
            require(peer)
    (tmp_path / "sample_data").symlink_to(sample_data)
    monkeypatch.chdir(tmp_path)
    result = doctest.testmod(importlib.import_module(module), optionflags=doctest.ELLIPSIS)
    assert result.attempted and not result.failed
