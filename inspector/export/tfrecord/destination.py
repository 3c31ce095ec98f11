"""The files of one set of shards: their names, what may be replaced, and what is already done.

A shard gets its name only by a rename, once it is whole. Drafts live in a hidden folder beside the
shards, with a receipt for each finished shard, by which a rerun of the same job knows it. While an
older set is in the way, finished shards wait in that folder too, until the last one is whole.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from filelock import FileLock, Timeout

from ...collate.atomic import copy_permissions, replacing
from ...collate.notices import Fix
from ...corpus import Corpus
from ..errors import ExportError
from ..places import Claim, has_contents
from .part import Tally


class Destination:
    """`job` is a digest of all that decides the shards' bytes."""

    def __init__(self, prefix: Path, count: int, job: str) -> None:
        self._prefix, self._job = prefix, job
        self.shards = [Path(f"{prefix}.tfrecord-{n:05}-of-{count:05}") for n in range(count)]
        self.reader = prefix.with_name(re.sub(r"^(?=\d)|\W", "_", prefix.name) + "_reader.py")
        self.drafts = prefix.with_name(f".{prefix.name}.padwise")
        self._old: list[Path] = []
        self._present: list[Path] = []

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be this prefix's only writer. The system frees the lock if the process is killed."""
        if self.drafts.is_symlink():
            raise ExportError(f"{self.drafts} is a link. Remove it, or choose another prefix.")
        self.drafts.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.drafts / "lock").acquire(blocking=False)
        except Timeout:
            raise ExportError(
                f"Another padwise is writing the shards {self._prefix}. Wait for it to finish, or "
                "choose another prefix."
            ) from None
        with held:
            try:
                yield
            finally:
                self._remove("*.draft")

    def survey(self, reader: bytes, claim: Claim, overwrite: bool) -> dict[Path, Tally]:
        """The shards that are already done. Raises `ExportError` if others are in the way."""
        pattern = re.compile(re.escape(self._prefix.name) + r"\.tfrecord-\d{5}-of-\d{5}")
        present = sorted(p for p in self._prefix.parent.iterdir() if pattern.fullmatch(p.name))
        self._present = present
        ours = {path: tally for path in present if (tally := self._receipt(path, path))}
        self._old = [path for path in present if path not in ours]
        if os.path.lexists(self.reader) and not has_contents(self.reader, reader):
            self._old.append(self.reader)
        claim.check(self._old)
        if self._old and not overwrite:
            more = f" and {len(self._old) - 1:,} more files exist" if self._old[1:] else " exists"
            raise ExportError(
                f"{self._old[0]}{more}, not written from these clips and settings, or changed "
                "since.",
                Fix("Choose another prefix, or replace what is there", "overwrite"),
            )
        if any(path.is_file() and not path.stat().st_mode & 0o004 for path in present):
            with suppress(OSError):  # The drafts of private shards are private too.
                self.drafts.chmod(0o700)
        self._remove("*.draft")  # of a run that was killed
        self._remove("*.shard", but_ours=True)
        for shard in self.shards:
            if tally := self._receipt(shard, self._job_file(shard, "shard")):
                ours[shard] = tally
        return {path: tally for path, tally in ours.items() if not tally.unreadable}

    @property
    def replaces_shards(self) -> bool:
        return any(path != self.reader for path in self._old)

    def finish(self, shard: Path, drafts: list[str], tally: Tally) -> None:
        """Join a shard's drafts, and give it its name unless an older set is still there."""
        first, *rest = drafts
        if rest:
            with open(first, "r+b") as whole:
                whole.seek(0, os.SEEK_END)
                for draft in rest:
                    with open(draft, "rb") as part:
                        shutil.copyfileobj(part, whole, 1 << 20)
                    os.unlink(draft)
                whole.flush()
                os.fsync(whole.fileno())
        if self._present:  # A set of another size has other names.
            copy_permissions(shard if shard.exists() else self._present[0], Path(first))
        with replacing(self._job_file(shard, "json")) as receipt:
            receipt.write_text(json.dumps({"stamp": _stamp(Path(first)), "tally": asdict(tally)}))
        os.replace(first, waiting := self._job_file(shard, "shard"))
        if not self._old and tally.records:
            waiting.replace(shard)

    def publish(self, reader: bytes) -> None:
        """Put the whole new set in the place of the old one. Only renames and removals are left."""
        draft = self.drafts / "reader.draft"
        draft.write_bytes(reader)
        copy_permissions(self.reader, draft)
        # Old files go first: left among new ones, they would make a stopped run look complete.
        for path in reversed(self._old):
            path.unlink()
        for shard in self.shards:
            if (waiting := self._job_file(shard, "shard")).exists():
                waiting.replace(shard)
        draft.replace(self.reader)
        self._remove("*.json", but_ours=True)

    def _job_file(self, shard: Path, ending: str) -> Path:
        """This job's receipt for a shard, or the shard itself while it waits."""
        return self.drafts / f"{self._job}-{shard.name.rpartition('.')[2]}.{ending}"

    def _remove(self, pattern: str, *, but_ours: bool = False) -> None:
        for path in self.drafts.glob(pattern):
            if not (but_ours and path.name.startswith(self._job)):
                with suppress(OSError):
                    path.unlink()

    def _receipt(self, shard: Path, file: Path) -> Tally | None:
        """What went into `shard`, if this job wrote it and `file` is that shard, unchanged."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            receipt = json.loads(self._job_file(shard, "json").read_bytes())
            if receipt["stamp"] == _stamp(file):
                return Tally(**receipt["tally"])
        return None


def checked_prefix(prefix: str | os.PathLike[str], corpus: Corpus) -> Path:
    """The absolute prefix. In a folder, shards are named after their split or their corpus."""
    folder, name = os.path.split(os.path.expanduser(prefix))
    if name in ("", ".", ".."):
        folder = os.path.join(folder, name)
        name = corpus.splits[0] if len(corpus.splits) == 1 else corpus.path.stem
        name = re.sub(r"[^\w-]+", "_", name) or "shards"
    Claim.of(corpus).check([Path(folder, f"{name}.tfrecord-*")])
    return Path(os.path.realpath(folder), name)


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]
