"""Store, read back and compare the files of revisions."""

import base64
import hashlib
import json

from django.utils import timezone

from brains.core.actors import Actor
from brains.core.diffs import diff_of
from brains.core.errors import DomainError, StateConflict
from recollect_client._shared.bundles import SKILL_FILE, Asset, exact_digest, is_text_name
from skills.assets import as_text
from skills.bundles import Bundle, to_skill_name, validate_bundle
from skills.front_matter import read_document
from skills.models import Revision, Skill


def fill(revision: Revision, bundle: Bundle) -> None:
    """Put a bundle into an unsaved revision. Scripts are stored as text, so they can be read."""
    revision.description, revision.has_scripts = bundle.description, bool(bundle.assets)
    revision.files, revision.binaries = dict(bundle.files), {}
    for path, asset in bundle.assets.items():
        if (text := as_text(asset.data)) is None:
            revision.binaries[path] = base64.b64encode(asset.data).decode()
        else:
            revision.files[path] = text
    revision.executables = sorted(path for path, each in bundle.assets.items() if each.executable)
    seal(revision)


def seal(revision: Revision) -> None:
    """Set the columns that follow from a revision's files."""
    assets = assets_of(revision)
    revision.checksums = {path: hashlib.sha256(a.data).hexdigest() for path, a in assets.items()}
    revision.asset_bytes = sum(len(asset.data) for asset in assets.values())
    if revision.has_scripts:
        revision.digest = exact_digest(revision.files, revision.binaries, revision.executables)
    else:
        revision.digest = digest_of(revision.files)


def add(actor: Actor, revision: Revision) -> Revision:
    """Save a revision as its skill's latest. It goes live at once, unless it needs approval."""
    skill = revision.skill
    skill.revision += 1
    if not (revision.has_scripts or skill.status == Skill.Status.DRAFT):
        skill.live = skill.revision
    skill.save(update_fields=["revision", "live"])
    revision.number, revision.author = skill.revision, actor.user
    revision.created_at = timezone.now()
    revision.save()
    return revision


def overwrite(revisions: list[Revision]) -> None:
    """Save changed revisions by deleting and inserting them, since a trigger refuses updates."""
    Revision.objects.filter(pk__in=[revision.pk for revision in revisions]).delete()
    Revision.objects.bulk_create(revisions, batch_size=5)


def paths_of(revision: Revision) -> list[str]:
    return sorted([*revision.files, *revision.binaries])


def assets_of(revision: Revision) -> dict[str, Asset]:
    if not revision.has_scripts:
        return {}
    found = {path: base64.b64decode(encoded) for path, encoded in revision.binaries.items()}
    for path, text in revision.files.items():
        if text.startswith("#!") or not is_text_name(path):
            found[path] = text.encode()
    return {path: Asset(data, path in revision.executables) for path, data in found.items()}


def contents_of(revision: Revision) -> dict[str, str | Asset]:
    """Return a revision's files as `validate_bundle` takes them."""
    return {**revision.files, **assets_of(revision)}


def checked_again(revision: Revision, *, name: str) -> Bundle:
    """Return a revision's files under a name. Today's checks may refuse one that was imported."""
    try:
        return validate_bundle(contents_of(revision), name=name, scripts=revision.has_scripts)
    except DomainError as error:
        raise StateConflict(f"Revision {revision.number} cannot be used: {error.message}") from None


def name_in(revision: Revision) -> str:
    """Return the name that a revision's SKILL.md gives its skill."""
    written = read_document(revision.files[SKILL_FILE]).fields.get("name", "")
    return to_skill_name(str(written)) or revision.skill.name


def require_free_name(skill: Skill, name: str) -> None:
    if skill.brain.skills.filter(name=name).exclude(pk=skill.pk).exists():
        raise StateConflict(f"There is a skill called {name} already. Choose another name.")


def changes(old: Revision | None, new: Revision) -> dict[str, str]:
    """Return a unified diff for each path that differs, with a note on what no diff can show."""
    before, after = contents_of(old) if old else {}, contents_of(new)
    return {
        path: _difference(before.get(path), after.get(path))
        for path in sorted({*before, *after})
        if before.get(path) != after.get(path)
    }


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def _difference(old: str | Asset | None, new: str | Asset | None) -> str:
    before, after = _as_asset(old), _as_asset(new)
    verb = "added" if old is None else "removed" if new is None else "changed"
    notes = []
    if new is not None and before.executable != after.executable:
        notes.append("It is executable" if after.executable else "It is no longer executable")
    old_text, new_text = as_text(before.data), as_text(after.data)
    diff = diff_of(old_text or "", new_text or "")
    if before.data != after.data and None in (old_text, new_text):
        notes.append(f"A binary file is {verb}: {len(before.data):,} to {len(after.data):,} bytes")
    elif not (diff or notes):
        notes.append(f"Line ends are {verb}" if before.data else f"An empty file is {verb}")
    return "\n".join(filter(None, [*(f"@@ {note} @@" for note in notes), diff]))


def _as_asset(content: str | Asset | None) -> Asset:
    return content if isinstance(content, Asset) else Asset((content or "").encode())
