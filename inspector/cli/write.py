"""The commands that write for other tools: `export`, `manifest`, `tfrecord` and `report`."""

from pathlib import Path
from typing import Annotated

import typer

from .flags import (
    ConfigPath,
    CorpusPath,
    MaybeConfig,
    MaybeModel,
    Overwrite,
    ScanFlags,
    load_report,
    with_scan_flags,
)
from .terminal import progress_bar, save, say, warn


@with_scan_flags
def export(
    flags: ScanFlags,
    path: CorpusPath,
    config: ConfigPath,
    to: Annotated[
        str,
        typer.Option(
            metavar="TARGET", help="torch, tensorflow, lhotse, nemo, speechbrain or transformers."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write the config as files for PyTorch, tf.data or another toolkit."""
    from .. import export as exports
    from ..collate import CollateConfig
    from ..plan import plan_epoch
    from ..wording import counted, percent
    from .summaries import show_warnings

    if to not in exports.TARGETS:
        raise typer.BadParameter(f"Choose one of {', '.join(exports.TARGETS)}.", param_hint="--to")
    settings = CollateConfig.load(config)
    corpus = flags.open(path, settings)
    result = exports.export(corpus, settings, to)
    result.write(out, overwrite=overwrite)
    show_warnings(plan_epoch(corpus, settings))
    for line in result.warnings:
        warn(line)
    say(f"Wrote {counted(len(result.files), 'file')} to {out}. Start with {out / result.main}.")
    say(f"Predicted padding with {exports.TARGETS[to].title}: {percent(result.padding)}")


@with_scan_flags
def manifest(
    flags: ScanFlags,
    path: CorpusPath,
    to: Annotated[str, typer.Option(metavar="FORMAT", help="nemo, lhotse, kaldi or csv.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    config: Annotated[
        Path | None, typer.Option(metavar="C.json", help="Leave out the clips that this excludes.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the clips as a manifest for each split, for NeMo, Lhotse or Kaldi, or as CSV."""
    from ..collate import CollateConfig
    from ..export.manifests import FORMATS, make_manifests
    from ..wording import counted, join_names

    if to not in FORMATS:
        raise typer.BadParameter(f"Choose one of {', '.join(FORMATS)}.", param_hint="--to")
    settings = CollateConfig.load(config) if config else None
    corpus = flags.open(path)
    made = make_manifests(corpus, to, settings)
    made.write(out, overwrite=overwrite)
    for notice in made.notices:
        warn(notice.worded())
    names = join_names(made.names, 12)
    say(f"Wrote {made.count:,} of {counted(len(corpus), 'clip')} to {out}: {names}.")


@with_scan_flags
def tfrecord(
    flags: ScanFlags,
    path: CorpusPath,
    out: Annotated[
        str,
        typer.Option(
            metavar="PREFIX", help="Shards are PREFIX.tfrecord-00000-of-0000N. DIR/ is a folder."
        ),
    ],
    shards: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many. By default, by size.")
    ] = None,
    config: MaybeConfig = None,
    encoding: Annotated[str, typer.Option(help="float, int16 or flac.")] = "float",
    gzip: Annotated[bool, typer.Option("--gzip", help="Compress the shards.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write a corpus as TFRecord shards, with a reader in pure TensorFlow. A rerun resumes."""
    from ..collate import CollateConfig
    from ..export.tfrecord import write_shards
    from ..present.units import size
    from ..wording import counted, percent

    settings = CollateConfig.load(config) if config else None
    corpus = flags.open(path)
    with progress_bar() as progress:
        written = write_shards(
            corpus,
            out,
            shards=shards,
            config=settings,
            encoding=encoding,
            gzip=gzip,
            overwrite=overwrite,
            ray=flags.ray,
            progress=progress,
        )
    for line in written.warnings:
        warn(line)
    resumed = f" ({written.resumed} already there)" if written.resumed else ""
    say(
        f"{counted(written.records, 'record')}, {size(written.bytes)}, in "
        f"{counted(len(written.paths), 'shard')}{resumed}, from {written.paths[0]}. "
        f"Read them with {written.reader}."
    )
    say(f"Predicted padding with that reader: {percent(written.padding)}")


@with_scan_flags
def report(
    flags: ScanFlags,
    path: CorpusPath,
    out: Annotated[Path, typer.Option(metavar="R.html", help="The file to write.")] = Path(
        "padwise-report.html"
    ),
    config: Annotated[
        Path | None, typer.Option(metavar="C.json", help="By default, the recommended config.")
    ] = None,
    model: MaybeModel = None,
    with_trial: Annotated[
        bool, typer.Option("--try-lengths", help="Add the accuracy at several maximum lengths.")
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write one self-contained HTML page on a corpus and a config."""
    from ..collate import CollateConfig
    from ..export.places import Claim
    from ..plan import recommend, try_lengths
    from ..present.report import report_html

    settings = CollateConfig.load(config) if config else None
    corpus = flags.open(path, settings)
    checked = load_report(model)
    settings = settings or recommend(corpus, model=checked).config
    with progress_bar() as progress:
        trial = try_lengths(corpus, settings, progress=progress) if with_trial else None
    page = report_html(corpus, settings, trial, checked)
    save({out: page.encode()}, Claim.of(corpus), overwrite, "report")
