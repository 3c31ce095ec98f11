"""`padwise app`."""

from typing import Annotated

import typer

from .flags import MaybeConfig, MaybeModel, ScanFlags, with_scan_flags


@with_scan_flags
def app(
    flags: ScanFlags,
    path: Annotated[
        str | None,
        typer.Argument(metavar="[PATH]", help="A folder or a manifest. By default, the sample."),
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The port.")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Don't open a browser.")] = False,
    config: MaybeConfig = None,
    model: MaybeModel = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Beyond loopback it needs --root.")
    ] = "127.0.0.1",
    root: Annotated[
        str | None, typer.Option(metavar="DIR", help="Read and write nothing outside this folder.")
    ] = None,
) -> None:
    """Open the app in a browser."""
    from ..corpus import ScanOptions
    from ..ui.server.launch import launch

    raise typer.Exit(
        launch(
            path,
            ScanOptions(**flags.keywords()),
            port=port,
            host=host,
            root=root,
            browser=not no_browser,
            config=None if config is None else str(config),
            model=None if model is None else str(model),
            resplit=flags.resplitting(),
        )
    )
