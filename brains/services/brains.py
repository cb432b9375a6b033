"""Creating and renaming Brains."""

from itertools import count

from django.db import transaction
from django.utils.text import slugify
from guardian.shortcuts import assign_perm

from brains import audit, schemas
from brains.access import brains_at, visible_brains
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, StateConflict
from brains.models import PERSONAL_SLUG, Brain, Role


def create_brain(actor: Actor, payload: schemas.CreateBrainInput) -> schemas.BrainOutput:
    """Create a Brain, with the actor as its manager. Any signed-in person may."""
    advisory_lock(Lock.ADDRESSES)
    if visible_brains(actor.user).filter(owner=None, name__iexact=payload.name).exists():
        raise StateConflict(
            f"You already have a Brain called '{payload.name}'. Choose another name."
        )
    slug = _free_slug(payload.name)
    brain = add_brain(slug=slug, name=payload.name, description=payload.description)
    assign_perm(Role.MANAGER.codename, actor.user, brain)
    audit.record(actor, "brain.create", brain)
    return schemas.BrainOutput.model_validate(brain)


@transaction.atomic
def add_brain(*, slug: str, name: str, description: str = "") -> Brain:
    _require_free(slug)
    return Brain.objects.create(slug=slug, name=name, description=description)


def update_brain(actor: Actor, payload: schemas.UpdateBrainInput) -> schemas.BrainOutput:
    brain = Brain.objects.select_for_update(no_key=True).get(pk=actor.brain.pk)
    given = payload.model_dump(include={"name", "description", "slug"}, exclude_none=True)
    changes = {name: value for name, value in given.items() if value != getattr(brain, name)}
    if brain.is_personal and changes:
        raise Forbidden("A personal Brain keeps its name and its address.")
    if slug := changes.get("slug"):
        if not brain.answers_to(slug):
            _require_free(slug)
        brain.former_slugs = sorted({*brain.former_slugs, brain.slug} - {slug})
    moved = audit.changes({"slug": brain.slug}, {"slug": slug or brain.slug})
    for name, value in changes.items():
        setattr(brain, name, value)
    if changes:
        brain.save(update_fields=[*changes, "former_slugs"])
        audit.record(actor, "brain.update", brain, fields=", ".join(changes), **moved)
    return schemas.BrainOutput.model_validate(brain)


def _require_free(slug: str) -> None:
    advisory_lock(Lock.ADDRESSES)
    if slug == PERSONAL_SLUG:
        raise StateConflict("'Personal' names each user's own Brain. Choose another name.")
    if brains_at(slug).exists():
        raise StateConflict(f"A Brain already has the address '{slug}'. Choose another.")


def _free_slug(name: str) -> str:
    """Make an address from the name's Latin letters and digits, numbered if it is taken."""
    stem = slugify(name)[:55].strip("-_")
    stem = stem if stem.strip("0123456789-_") else f"brain-{stem}".rstrip("-")
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(slug for slug in candidates if not brains_at(slug).exists())
