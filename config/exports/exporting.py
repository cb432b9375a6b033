"""Writes a Brain to a zip, from one snapshot of the database and a few rows at a time."""

from collections.abc import Iterable
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.db.models import QuerySet
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor, Right, Surface
from brains.models import Brain
from config.backups.database import snapshot
from config.exports import records
from config.exports.contents import Contents
from config.exports.markdown import documents
from memory.access import is_open_to_members, visible_sources
from memory.models import Source
from recollect_client import __version__

_ACTION = "brain.export"


def export_as(actor: Actor, file: IO[bytes]) -> records.Manifest:
    """Export what a manager may see: all of the Brain but other people's private sessions."""
    actor.require(Right.MANAGE)
    manifest = _write(actor.brain, visible_sources(actor), file)
    brain, withheld = actor.brain, manifest.withheld_sessions
    if actor.surface is Surface.SERVER:  # The operator did it, not the user.
        audit.record_by_server(
            brain.pk, _ACTION, brain, withheld_sessions=withheld, user=actor.user.pk
        )
    else:
        audit.record(actor, _ACTION, brain, withheld_sessions=withheld)
    return manifest


def export_for_operator(brain: Brain, file: IO[bytes], *, private: bool) -> records.Manifest:
    """Export what every manager may see. With `private`, add everyone's sessions."""
    sources = brain.sources.all()
    if not private:
        sources = sources.filter(is_open_to_members())
    manifest = _write(brain, sources, file)
    details = {"withheld_sessions": manifest.withheld_sessions, "private_sessions": private}
    audit.record_by_server(brain.pk, _ACTION, brain, **details)
    return manifest


def _write(brain: Brain, sources: QuerySet[Source], file: IO[bytes]) -> records.Manifest:
    # Before the snapshot, so that an erasure that it misses counts as a later one.
    began = timezone.now()
    with snapshot(), ZipFile(file, "w") as archive:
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
            brain=contents.brain_record(),
            withheld_sessions=len(contents.withheld),
            erased_sessions=erased,
            counts=counts,
        )
        for path, pieces in documents(contents, manifest):
            _add(archive, path, pieces)
        _add(archive, records.MANIFEST, [manifest.model_dump_json(indent=2), "\n"])
    return manifest


def _add(archive: ZipFile, path: str, pieces: Iterable[str]) -> int:
    """Write a member of the zip, and return the number of its pieces."""
    entry = ZipInfo(path, timezone.now().timetuple()[:6])
    entry.compress_type, entry.external_attr = ZIP_DEFLATED, 0o100644 << 16
    count = 0
    # The size is not known beforehand, and that of the records may pass 2 GB.
    with archive.open(entry, "w", force_zip64=path.endswith(".jsonl")) as member:
        for piece in pieces:
            member.write(piece.encode())
            count += 1
    return count
