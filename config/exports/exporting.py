"""Writing a Brain to a zip, from one snapshot of the database and a few rows at a time."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from brains import audit
from brains.actors import Actor, Right, Surface
from brains.models import Brain
from config.exports import readable, records
from config.exports.contents import Contents
from memory.access import is_open_to_members, visible_sources
from memory.models import Source
from recollect_client import __version__


def export_as(actor: Actor, file: IO[bytes]) -> records.Manifest:
    """What a manager may see: all of the Brain but other people's private sessions."""
    actor.require(Right.MANAGE)
    manifest = _write(actor.brain, visible_sources(actor), file)
    withheld = manifest.withheld_sessions
    if actor.surface is Surface.SERVER:  # The operator did it, not the user.
        _record_operator(actor.brain, withheld_sessions=withheld, user=actor.user.pk)
    else:
        audit.record(actor, "brain.export", actor.brain, withheld_sessions=withheld)
    return manifest


def export_for_operator(brain: Brain, file: IO[bytes], *, private: bool) -> records.Manifest:
    """What every manager may see. With `private`, everyone's sessions too."""
    sources = brain.sources.all()
    if not private:
        sources = sources.filter(is_open_to_members())
    manifest = _write(brain, sources, file)
    _record_operator(brain, withheld_sessions=manifest.withheld_sessions, private_sessions=private)
    return manifest


def _record_operator(brain: Brain, **details: audit.Detail) -> None:
    audit.record_by_server(brain.pk, "brain.export", brain, **details)


def _write(brain: Brain, sources: QuerySet[Source], file: IO[bytes]) -> records.Manifest:
    # Before the snapshot, so that an erasure that it misses counts as a later one.
    began = timezone.now()
    with _snapshot(), ZipFile(file, "w") as archive:
        contents = Contents(Brain.objects.get(pk=brain.pk), sources)
        erased = contents.erased_sessions()
        counts = {
            path: _add(archive, path, (f"{r.model_dump_json(exclude_none=True)}\n" for r in rows))
            for path, rows in contents.files_of_records().items()
        }
        manifest = records.Manifest(
            format=records.FORMAT,
            version=records.VERSION,
            written_by=f"Recollect {__version__}",
            exported_at=began,
            brain=contents.describe_brain(),
            withheld_sessions=len(contents.withheld),
            erased_sessions=erased,
            counts=counts,
        )
        for path, pieces in readable.documents(contents, manifest):
            _add(archive, path, pieces)
        _add(archive, records.MANIFEST, [manifest.model_dump_json(indent=2), "\n"])
    return manifest


@contextmanager
def _snapshot() -> Iterator[None]:
    """Writers carry on meanwhile, and none of what they write is seen."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if is_outermost:
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def _add(archive: ZipFile, path: str, pieces: Iterable[str]) -> int:
    """Returns the number of pieces."""
    entry = ZipInfo(path, timezone.now().timetuple()[:6])
    entry.compress_type, entry.external_attr = ZIP_DEFLATED, 0o100644 << 16
    count = 0
    # The size is not known beforehand, and that of the records may pass 2 GB.
    with archive.open(entry, "w", force_zip64=path.endswith(".jsonl")) as member:
        for piece in pieces:
            member.write(piece.encode())
            count += 1
    return count
