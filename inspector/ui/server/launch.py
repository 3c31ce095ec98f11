"""Start the server."""

import ipaddress
import os
import socket
import sys
import threading
import time
import webbrowser
from dataclasses import replace

from ...collate import CollateConfig
from ...corpus import CorpusError, Resplit, ScanOptions
from ...corpus.scan.refusal import no_such_path
from ...corpus.storage.confine import Fence
from ...plan.model import ModelReport
from ...present.packages import require_packages
from .startup import Startup, shipped_path

SCRIPT = shipped_path("ui/entry/app.py", "app.py")
"""Streamlit reads its settings from the `.streamlit` folder beside this script."""
_USUAL_PORTS = range(8501, 8601)
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def launch(
    path: str | None,
    options: ScanOptions,
    *,
    port: int | None,
    host: str = "127.0.0.1",
    root: str | None,
    browser: bool,
    config: str | None = None,
    resplit: Resplit | None = None,
    model: str | None = None,
) -> int:
    """Serve the app until it is stopped, and return the exit status.

    With `root`, nothing outside that folder is read, written or listed.

    Raises:
        CorpusError: for a wrong path or root, a busy port, or a host beyond loopback with no root.
        CollateError: if `config` or `model` can't be read.
        ImportError: under the light install.
    """
    require_packages("The app", "streamlit", "matplotlib", "librosa", "jiwer")
    host = host.strip("[]")
    if not is_loopback(host) and root is None:
        raise CorpusError(
            f"--host {host} lets other machines read your files, with no login. Add --root DIR to "
            "say which folder they may see, or keep the default host and use an SSH tunnel."
        )
    startup = _validate_startup(path, options, root, config)
    startup = replace(startup, resplit=resplit.as_keywords() if resplit else None)
    if model is not None:
        ModelReport.load(model)
        startup = replace(startup, model=os.path.abspath(model))
    port = _free_port(host, port)
    if not is_loopback(host):
        print(
            f"Warning: there is no login. Anyone who can reach port {port} on {host} can read "
            f"the data under {startup.root}, and write shards there.",
            file=sys.stderr,
        )
    startup.publish()
    own = _EVERY_ADDRESS.get(host, host)
    url = f"http://{_bracketed(own)}:{port}"
    threading.Thread(target=_announce, args=(own, port, url, browser), daemon=True).start()

    from streamlit.web import cli

    forbid_address_lookups()
    cli.main(["run", str(SCRIPT), *server_flags(host, port)], standalone_mode=False)
    return 0


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def server_flags(host: str, port: int) -> list[str]:
    """Streamlit's options that no environment variable or config file may undo."""
    # Beyond loopback, the names by which others reach this machine can't be known.
    names = ["localhost", "127.0.0.1", "[::1]", _bracketed(host)] if is_loopback(host) else ["*"]
    return [
        f"--server.address={host}",
        f"--server.port={port}",
        *(f"--server.allowedHosts={name}" for name in dict.fromkeys(names)),
        "--server.headless=true",
        "--server.baseUrlPath=",
        "--server.enableCORS=true",
        "--server.enableXsrfProtection=true",
        "--browser.gatherUsageStats=false",
        "--logger.hideWelcomeMessage=true",
    ]


def forbid_address_lookups() -> None:
    """Streamlit asks a web service for this machine's address, and has no option against it."""
    from streamlit import net_util

    for name in ("get_external_ip", "get_internal_ip"):
        setattr(net_util, name, lambda: None)


def _validate_startup(
    path: str | None, options: ScanOptions, root: str | None, config: str | None
) -> Startup:
    if root is not None:
        root = os.path.realpath(os.path.expanduser(root))
        if not os.path.isdir(root):
            raise CorpusError(f"--root {root} is not a folder. Check the path.")
    fence = Fence(root)
    if path is not None:
        path = os.path.abspath(os.path.expanduser(path))
        fence.require(path)
        if not os.path.exists(path):
            raise no_such_path(path, fence.allows(os.path.dirname(path)))
    if options.audio_root is not None:
        options = replace(
            options, audio_root=os.path.abspath(os.path.expanduser(options.audio_root))
        )
    if config is not None:
        CollateConfig.load(config)
        config = os.path.abspath(config)
    return Startup(path, replace(options, confine=root), config)


def _free_port(host: str, wanted: int | None) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET

    def refusal(port: int) -> str | None:
        try:
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            cause = error.__context__ or error  # without the address that create_server adds
            return getattr(cause, "strerror", None) or str(cause)
        return None

    if reason := refusal(0):
        raise CorpusError(f"Can't listen on {host}: {reason}. Give --host one of this machine's.")
    for port in _USUAL_PORTS if wanted is None else [wanted]:
        if not (reason := refusal(port)):
            return port
    raise CorpusError(f"Can't listen on port {port}: {reason}. Choose another with --port.")


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _announce(host: str, port: int, url: str, browser: bool) -> None:
    """Give the address once the server answers there."""
    while True:
        try:
            socket.create_connection((host, port), timeout=1).close()
            break
        except OSError:
            time.sleep(0.05)
    print(f"padwise is at {url} (Ctrl+C stops it)", flush=True)
    if browser:
        webbrowser.open(url)
