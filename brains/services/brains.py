from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.utils.text import slugify
from guardian.shortcuts import assign_perm

from brains import audit, schemas
from brains.actors import Actor
from brains.erasure import Erasure, leave_tombstone
from brains.errors import Conflict, Forbidden
from brains.models import PERSONAL_SLUG, Brain, Role, Tombstone
from brains.selectors import describe_brain


def create_brain(actor: Actor, payload: schemas.CreateBrainInput) -> schemas.BrainOutput:
    """Any signed-in person may make a Brain, and becomes its manager."""
    brain = add_brain(
        slug=slugify(payload.name)[:60].strip("-_") or _next_numbered_slug(),
        name=payload.name,
        description=payload.description,
    )
    assign_perm(Role.MANAGER.codename, actor.user, brain)
    audit.record(actor, "brain.create", brain)
    return describe_brain(brain)


def add_brain(*, slug: str, name: str, description: str = "") -> Brain:
    if slug == PERSONAL_SLUG:
        raise Conflict("'Personal' names each user's own Brain. Choose another name.")
    try:
        with transaction.atomic():
            return Brain.objects.create(slug=slug, name=name, description=description)
    except IntegrityError:
        raise Conflict(f"A Brain already has the address '{slug}'. Choose another name.") from None


@transaction.atomic
def delete_brain(user: User, brain: Brain) -> None:
    """Everything in it goes too, except its audit log and its tombstones."""
    if not user.is_superuser:
        raise Forbidden("Only a superuser may delete a Brain.")
    if brain.owner_id is not None:
        raise Forbidden("A personal Brain cannot be deleted.")
    audit.record_in_admin(user, "brain.delete", brain, slug=brain.slug)
    leave_tombstone(Erasure(brain, Tombstone.Kind.BRAIN), user, by_manager=True)
    remove_brain(brain)


def remove_brain(brain: Brain) -> None:
    # First, because their revisions protect the repositories that they name.
    brain.skills.all().delete()
    brain.delete()


def _next_numbered_slug() -> str:
    """For a name with no Latin letters or digits."""
    newest = Brain.objects.order_by("pk").last()
    return f"brain-{newest.pk + 1 if newest else 1}"
