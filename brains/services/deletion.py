"""Deleting a Brain. It closes at once, and jobs delete what one request has no time for."""

from uuid import uuid4

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from django_q.tasks import async_task

from brains import audit
from brains.core.errors import Forbidden
from brains.erasure.services import Erasure, leave_tombstone
from brains.erasure.tables import tables
from brains.models import Brain, Tombstone

# Django loads the rows that it deletes, and those that depend on them.
ROWS_AT_ONCE = 5000


@transaction.atomic
def delete_brain(user: User, brain: Brain) -> bool:
    """Delete a Brain and everything in it, except its audit log and its tombstones.

    Return whether all of it is gone already. Either way, nobody can reach it any more.
    """
    if not user.is_superuser:
        raise Forbidden("Only a superuser may delete a Brain.")
    if brain.is_personal:
        raise Forbidden("A personal Brain cannot be deleted.")
    audit.record_in_admin(user, "brain.delete", brain, slug=brain.slug)
    leave_tombstone(Erasure(brain, Tombstone.Kind.BRAIN), user, by_manager=True)
    if _remove_some(brain):
        return True
    _close(brain)
    _request_purge(brain.pk)
    return False


@transaction.atomic
def purge(brain_id: int) -> None:
    """Run the job: delete some more of a closed Brain, and queue it again for the rest."""
    closed = Brain.with_deleted.filter(pk=brain_id, deleted_at__isnull=False)
    # If another job holds the row, this one ends, so that the other worker stays free.
    if (brain := closed.select_for_update(skip_locked=True, no_key=True).first()) is None:
        return
    if _remove_some(brain):
        audit.record_by_server(brain_id, "brain.purge", Brain(pk=brain_id))
    else:
        _request_purge(brain_id)


def request_what_is_due() -> None:
    for brain_id in Brain.with_deleted.exclude(deleted_at=None).values_list("pk", flat=True):
        _request_purge(brain_id)


def remove_brain(brain: Brain) -> None:
    """Delete all of a Brain's rows now, with no check of rights and no record."""
    while not _remove_some(brain):
        pass


def _close(brain: Brain) -> None:
    """End all access to the Brain, and free its addresses."""
    brain.deleted_at, brain.slug, brain.former_slugs = timezone.now(), uuid4().hex, []
    brain.save(update_fields=["deleted_at", "slug", "former_slugs"])
    brain.tokens.filter(revoked_at=None).update(revoked_at=brain.deleted_at)
    for rows in (brain.user_roles, brain.group_roles, brain.invitations):
        rows.all().delete()


def _request_purge(brain_id: int) -> None:
    async_task("brains.services.deletion.purge", brain_id)


def _remove_some(brain: Brain) -> bool:
    """Delete a batch of the Brain's rows, and the Brain with the last. Return whether it went."""
    for label in settings.DELETED_FIRST:
        model = apps.get_model(label)
        rows = tables()[model].rows_of(brain).order_by()
        ids = list(rows.values_list("pk", flat=True)[:ROWS_AT_ONCE])
        model._base_manager.filter(pk__in=ids).delete()
        if len(ids) == ROWS_AT_ONCE:
            return False
    brain.delete()
    return True
