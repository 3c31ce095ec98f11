import importlib
import os
import socket
import sys

import pytest
from support.peers import require
from support.ray_cluster import DiesOnce, ray_cluster  # noqa: F401

from inspector.corpus.decode.audio import Unreadable, probe
from inspector.corpus.problems import CorpusError
from inspector.corpus.storage.workers import map_chunks

# ruff: noqa: F811


def test_results_equal_the_local_ones_when_a_worker_is_killed(ray_cluster, tmp_path):
    function = DiesOnce(hex, tmp_path, call=5)
    assert list(map_chunks(function, range(20), ray=ray_cluster)) == [hex(n) for n in range(20)]
    assert function.died
    assert not require("ray").is_initialized()


def test_errors_arrive_whole_and_the_callers_connection_stays_open(ray_cluster, tmp_path):
    ray = require("ray")
    ray.init(address=ray_cluster, log_to_driver=False)
    try:
        with pytest.raises(Unreadable) as caught:
            list(map_chunks(probe, [str(tmp_path / "gone.wav")], ray=ray_cluster))
        assert (type(caught.value), caught.value.kind) == (Unreadable, "missing")
        with pytest.raises(CorpusError, match="Install the same version of padwise on every node"):
            list(map_chunks(__import__, ["not_on_the_nodes"], ray=ray_cluster))
        with pytest.raises(CorpusError, match="could not finish the work"):
            list(map_chunks(os._exit, [1], ray=ray_cluster))
        assert ray.is_initialized()
    finally:
        ray.shutdown()


def test_a_module_that_only_the_caller_has_is_named(ray_cluster, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def same(chunk):\n    return chunk\n")
    monkeypatch.syspath_prepend(tmp_path)
    same = importlib.import_module("only_here").same
    with pytest.raises(CorpusError, match=r"can't import 'only_here'\. Install"):
        list(map_chunks(same, [1], ray=ray_cluster))


def test_a_task_that_has_failed_is_not_cancelled_too(ray_cluster, monkeypatch):
    cancelled = []
    monkeypatch.setattr(require("ray"), "cancel", lambda task, force: cancelled.append(task))
    with pytest.raises(ValueError, match="invalid literal"):
        list(map_chunks(int, ["one"], ray=ray_cluster))
    assert cancelled == []


def test_an_address_where_nothing_listens_is_refused_at_once():
    require("ray")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(CorpusError, match=f"No Ray cluster answers at {address}.*ray start"):
            list(map_chunks(abs, [1], ray=address))


@pytest.mark.parametrize("address", ["", "local", "127.0.0.1", "127.0.0.1:port"])
def test_a_malformed_address_is_explained(address):
    require("ray")
    with pytest.raises(CorpusError, match="is not a Ray address"):
        list(map_chunks(abs, [1], ray=address))


def test_missing_ray_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(CorpusError, match="pip install 'ray"):
        list(map_chunks(abs, [1], ray="auto"))
