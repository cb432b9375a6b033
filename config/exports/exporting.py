"""Writes a Brain to a zip, from one snapshot of the database and a few rows at a time.

Beside the records it holds Markdown, which is for people. `import_brain` never reads that.
"""

import re
from collections.abc import Iterable, Iterator
from typing import IO, get_args
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from django.db.models import F, QuerySet
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor, Right, Surface
from brains.models import Brain
from config.backups.database import snapshot
from config.exports import records
from config.exports.contents import LARGE_ROWS, Contents
from config.exports.vault import Vault
from memory.access import is_open_to_members, visible_sources
from memory.models import Source
from recollect_client import __version__
from skills.models import Revision, Skill

Document = tuple[str, Iterable[str | bytes]]

_ACTION = "brain.export"


def export_as(actor: Actor, file: IO[bytes]) -> records.Manifest:
    """Export what a manager may see: all of the Brain but other people's private sessions."""
    actor.require(Right.MANAGE)
    manifest = _write(actor.brain, visible_sources(actor), file)
    brain, details = actor.brain, {"withheld_sessions": manifest.withheld_sessions}
    if actor.surface is Surface.SERVER:  # The operator did it, not the user.
        audit.record_by_server(brain.pk, _ACTION, brain, **details, user=actor.user.pk)
    else:
        audit.record(actor, _ACTION, brain, **details)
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
        for path, pieces in _markdown(contents, manifest):
            _add(archive, path, pieces)
        _add(archive, records.MANIFEST, [manifest.model_dump_json(indent=2), "\n"])
    return manifest


def _add(archive: ZipFile, path: str, pieces: Iterable[str | bytes]) -> int:
    """Write a member of the zip, and return the number of its pieces."""
    entry = ZipInfo(path, timezone.now().timetuple()[:6])
    entry.compress_type, entry.external_attr = ZIP_DEFLATED, 0o100644 << 16
    count = 0
    # The size is not known beforehand, and that of the records may pass 2 GB.
    with archive.open(entry, "w", force_zip64=path.endswith(".jsonl")) as member:
        for piece in pieces:
            member.write(piece.encode() if isinstance(piece, str) else piece)
            count += 1
    return count


def _markdown(contents: Contents, manifest: records.Manifest) -> Iterator[Document]:
    """Yield each file's path with the pieces of its text. The others fill in the README's index."""
    index = [f"# {_escaped(manifest.brain.name)}\n\n"]
    if manifest.brain.description:
        index.append(f"{_escaped(manifest.brain.description)}\n\n")
    index.append(
        f"A Recollect Brain, exported at {manifest.exported_at:%Y-%m-%d %H:%M} UTC in version "
        f"{manifest.version} of the format.\n`recollect manage import_brain` reads `manifest.json` "
        "and `records/`, which also hold the sources\nand all history. It ignores the Markdown.\n"
    )
    if withheld := manifest.withheld_sessions:
        index.append(f"\nPrivate sessions whose text is left out: {withheld:,}.\n")
    yield from _claims(contents, index)
    yield from _wiki(contents, index)
    yield from _skills(contents, index)
    yield "README.md", index


def _claims(contents: Contents, index: list[str]) -> Iterator[Document]:
    index.append("\n## Claims\n\n")
    for status in get_args(records.Status):
        if count := contents.brain.claims.filter(status=status).count():
            path = f"claims/{status}.md"
            index.append(f"- [{status.capitalize()}]({path}): {count:,}\n")
            yield path, _claims_with_status(contents, status)


def _claims_with_status(contents: Contents, status: str) -> Iterator[str]:
    yield f"# {status.capitalize()} claims\n"
    for claim in contents.claims(status=status):
        facts = {
            "Id": claim.id,
            "Author": f"{claim.author} ({claim.origin})",
            "Basis": claim.basis,
            "Applies when": claim.applies_when,
            "Files": ", ".join(claim.files),
            "Standing rule": claim.standing and "yes",
            "Repository": contents.repository_keys.get(claim.repository),
            "Environment": claim.environment,
            "Value": claim.predicate and f"{claim.subject} {claim.predicate} {claim.value}",
            "Pinned": claim.pinned and "yes",
            "Reason": claim.reason,
            "True until": claim.valid_until and claim.valid_until.date(),
            "Superseded by": claim.superseded_by,
            "Conflicts with": ", ".join(map(str, claim.conflicts)),
        }
        yield f"\n## {claim.kind.capitalize()}, {claim.valid_from.date()}\n\n"
        yield f"{_quoted(claim.text)}\n"
        yield from (f"- {name}: {_escaped(str(fact))}\n" for name, fact in facts.items() if fact)
        for citation in claim.citations:
            about = (citation.ref, citation.kind, citation.at and citation.at.date())
            place = _escaped(", ".join(str(part) for part in about if part)) or "found in no source"
            yield f"\nCitation ({place}):\n\n{_fenced(citation.quote)}"
        earlier = dict.fromkeys(old.text for old in claim.revisions if old.text != claim.text)
        yield from (f"\nEarlier wording:\n\n{_quoted(text)}" for text in earlier)


def _wiki(contents: Contents, index: list[str]) -> Iterator[Document]:
    vault = Vault(contents.brain)
    if vault.pages:
        index.append("\n## Wiki\n\n")
    for page, depth in vault.pages:
        link = f"[{_escaped(page.source.title)}]({quote(vault.path_of(page))})"
        index.append(f"{'  ' * depth}- {link}\n")
    for path, content in vault.files():
        yield path, [content]


def _skills(contents: Contents, index: list[str]) -> Iterator[Document]:
    latest = Revision.objects.filter(skill__brain=contents.brain, number=F("skill__revision"))
    latest = latest.select_related("skill").order_by("skill__name")
    for kind, folder in ((Skill.Kind.SKILL, "skills"), (Skill.Kind.INSTRUCTIONS, "instructions")):
        for place, revision in enumerate(latest.filter(skill__kind=kind).iterator(LARGE_ROWS)):
            skill = revision.skill
            if place == 0:
                index.append(f"\n## {folder.capitalize()}\n\n")
            index.append(
                f"- [{skill.name}]({folder}/{skill.name}/{skill.main_file}), {skill.status}: "
                f"{_escaped(revision.description)}\n"
            )
            for path, text in revision.files.items():
                yield f"{folder}/{skill.name}/{path}", [text]


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>#]", r"\\\g<0>", " ".join(text.split()))


def _quoted(text: str) -> str:
    """Return text as a block quote, or fenced if a viewer could act on its tags or links."""
    if re.search(r"[<\[\n\r]", text):
        return _fenced(text)
    return f"> {text}\n"


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}\n"
