"""The argument and flags that say which corpus to open, shared by every command."""

import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from .terminal import note, progress_bar, warn

if TYPE_CHECKING:
    from ..collate import CollateConfig
    from ..corpus import Corpus, Resplit
    from ..plan.model import ModelReport

CorpusPath = Annotated[str, typer.Argument(metavar="PATH", help="A folder or a manifest file.")]
ConfigPath = Annotated[Path, typer.Option("--config", metavar="C.json", help="A collate config.")]
MaybeConfig = Annotated[
    Path | None, typer.Option("--config", metavar="C.json", help="A collate config.")
]
MaybeModel = Annotated[
    Path | None, typer.Option("--model", metavar="M.json", help="A report from check_model.")
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace existing files, whatever they hold.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@dataclass(frozen=True)
class ScanFlags:
    """The flags that every command shares. Most are keywords of `open_corpus`."""

    split: Annotated[str | None, typer.Option(help="One split. By default, every clip.")] = None
    resplit: Annotated[
        str | None,
        typer.Option(
            metavar="SHARES",
            help="Split every clip anew, as in 80/10/10 or test=jackson. --split then picks one.",
        ),
    ] = None
    resplit_by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Keep each speaker, or the like, within one split."),
    ] = None
    audio_root: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where a manifest's audio is.")
    ] = None
    layout: Annotated[str | None, typer.Option(help="The layout, if detection is wrong.")] = None
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="ROLE=NAME", help="Map a manifest column, as in text=caption."),
    ] = None
    pattern: Annotated[
        str | None,
        typer.Option(help="Columns from file names, as in '{speaker}_{}_{label}.wav'."),
    ] = None
    join: Annotated[
        str | None,
        typer.Option(metavar="TABLE", help="A table to add to the clips, by id or file name."),
    ] = None
    series_columns: Annotated[
        int | None, typer.Option(metavar="N", help="How many channels a series has.")
    ] = None
    series_rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="A series' steps per second.")
    ] = None
    series_channels: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help="The columns of a series to use, by name or number."),
    ] = None
    series_time_axis: Annotated[
        str | None,
        typer.Option(metavar="first|last", help="Which axis of an array is time."),
    ] = None
    text_encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The encoding of the text files, as in cp1251."),
    ] = None
    verify: Annotated[
        bool, typer.Option("--verify", help="Decode every clip, for true lengths and health.")
    ] = False
    no_cache: Annotated[
        bool,
        typer.Option("--no-cache", help="Neither read nor write the scan index and other caches."),
    ] = False
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Ray cluster to decode on.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """The flags as keywords for `open_corpus`."""
        given = asdict(self)
        pairs = [mapping.partition("=") for mapping in given.pop("column") or ()]
        if stray := [role for role, sign, _ in pairs if not sign]:
            raise typer.BadParameter(
                f"{stray[0]!r} is not ROLE=NAME, as in text=caption.", param_hint="--column"
            )
        given["columns"] = {role.strip(): name for role, _, name in pairs}
        given["cache"] = not given.pop("no_cache")
        del given["resplit"], given["resplit_by"]
        return given

    def resplitting(self) -> "Resplit | None":
        from ..corpus import Resplit

        if self.resplit is None and self.resplit_by is not None:
            raise typer.BadParameter(
                "Give the shares too, as in --resplit 80/10/10.", param_hint="--resplit-by"
            )
        return None if self.resplit is None else Resplit.parse(self.resplit, by=self.resplit_by)

    def open(
        self, path: str, config: "CollateConfig | None" = None, *, listing_problems: bool = False
    ) -> "Corpus":
        """Scan, and measure any silence that `config` trims, with progress and notes on stderr."""
        from ..corpus import open_corpus
        from ..corpus.health.verify import with_twins_rechecked
        from ..wording import counted

        resplit = self.resplitting()
        options = self.keywords()
        if resplit:  # Every clip is dealt, and the split is chosen from the new ones.
            options["split"] = None
        with progress_bar() as progress:
            corpus = open_corpus(path, progress=progress, **options)
        if resplit:
            corpus = with_twins_rechecked(corpus.resplit(**resplit.as_keywords()))
            corpus = corpus if self.split is None else corpus.select(self.split)
        for notice in corpus.notices:
            is_plain = notice.kind == "note" and notice.fix is None
            note(f"{'note' if is_plain else 'warning'}: {notice.worded()}")
        if self.split is None:
            among = f" ({', '.join(corpus.splits[:12])}); choose one with --split"
            several = len(corpus.splits) > 1
            note(f"Covering every clip{' of all splits' + among if several else ''}.")
        if corpus.problems.height and not listing_problems:
            warn(
                f"The scan found {counted(corpus.problems.height, 'problem')}. See `padwise scan`."
            )
        if config is not None and config.audio.trim_db:
            _measure_silence(corpus, config)
        return corpus


def _measure_silence(corpus: "Corpus", config: "CollateConfig") -> None:
    """The result is remembered, so whatever the command plans next is quick."""
    from ..collate import CollateError
    from ..collate.clips import clips_of

    with progress_bar() as progress, suppress(CollateError):  # The command raises it, or mends it.
        clips_of(corpus).sound(config, progress)


def with_scan_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags of `ScanFlags`, gathered into its `flags` parameter."""
    shared = [
        inspect.Parameter(
            f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
        )
        for f in fields(ScanFlags)
    ]
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "flags"]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        command(flags=ScanFlags(**{flag.name: given.pop(flag.name) for flag in shared}), **given)

    run.__signature__ = inspect.Signature(own + shared)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    return run


def load_report(path: Path | None) -> "ModelReport | None":
    from ..plan.model import ModelReport

    return ModelReport.load(path) if path else None
