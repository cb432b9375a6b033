"""Functions that fetch and authorise together. Hidden and missing rows look the same."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Case, Q, QuerySet, When
from django.utils import timezone
from guardian.shortcuts import get_objects_for_user

from brains.core.actors import Actor, Surface
from brains.core.errors import Forbidden, NotFound, Unauthenticated
from brains.core.schemas import RowT
from brains.core.sql import columns_of, fetch_prepared, instance_from
from brains.models import (
    PERSONAL_SLUG,
    AuditEvent,
    Brain,
    Device,
    GroupRole,
    Invitation,
    Repository,
    Role,
    Task,
    TaskScope,
    Token,
    UserRole,
)
from recollect_client._shared.text import clean_text

# Recording every use would turn each recall into a write.
_LAST_USED_PRECISION = timedelta(minutes=1)


def grants_sql(*, user: str, brain: str) -> str:
    """Return SQL for the codenames that a user holds on a Brain, directly or through a team.

    The arguments are SQL for the two ids. `role_from` makes a role of the result.
    """
    return f"""ARRAY(
        SELECT (SELECT codename FROM auth_permission WHERE id = permission_id) FROM (
            SELECT permission_id FROM brains_userrole
            WHERE content_object_id = {brain} AND user_id = {user}
            UNION ALL
            SELECT permission_id FROM brains_grouprole JOIN auth_user_groups USING (group_id)
            WHERE content_object_id = {brain} AND user_id = {user}
        ) AS granted
    )"""


_GRANTS = f"SELECT {grants_sql(user='%(user)s', brain='%(brain)s')}"
# Every request authenticates, and as a queryset this was a fifth of a recall.
_LIVE_TOKEN = f"""
    SELECT {grants_sql(user="token.user_id", brain="token.brain_id")},
        {columns_of(Token, "token")}, {columns_of(User, "holder")}, {columns_of(Device, "device")},
        {columns_of(Brain, "brain")}, {columns_of(Brain, "personal")}
    FROM brains_token AS token
    JOIN auth_user AS holder ON holder.id = token.user_id
    JOIN brains_device AS device ON device.id = token.device_id
    JOIN brains_brain AS brain ON brain.id = token.brain_id
    LEFT JOIN brains_brain AS personal ON personal.owner_id = token.user_id
    WHERE token.digest = %s AND token.revoked_at IS NULL AND holder.is_active
        AND (SELECT revoked_at FROM brains_token WHERE id = token.parent_id) IS NULL
"""


def personal_brain_of(user: User) -> Brain:
    try:
        return user.personal_brain
    except Brain.DoesNotExist:
        defaults = {"slug": PERSONAL_SLUG, "name": "Personal"}
        return Brain.objects.get_or_create(owner=user, defaults=defaults)[0]


def role_in(user: User, brain: Brain) -> Role | None:
    """Return the highest role that the user has in the Brain, directly or through a team."""
    [(grants,)] = fetch_prepared(_GRANTS, {"user": user.pk, "brain": brain.pk})
    return role_from(user, brain, grants)


def role_from(user: User, brain: Brain, codenames: Iterable[str]) -> Role | None:
    """Return the user's role in the Brain, given what `grants_sql` found."""
    if not user.is_active:
        return None
    if brain.is_personal:  # Closed even to superusers.
        return Role.MANAGER if brain.owner_id == user.pk else None
    if user.is_superuser:  # As in guardian, which gives them every permission.
        return Role.MANAGER
    return next((role for role in reversed(Role) if role.codename in codenames), None)


def visible_brains(user: User, at_least: Role = Role.READER) -> QuerySet[Brain]:
    if not user.is_active:  # Guardian would still list their Brains.
        return Brain.objects.none()
    granted = get_objects_for_user(
        user,
        [role.codename for role in Role if role.rank >= at_least.rank],
        Brain.objects.filter(owner=None),
        any_perm=True,
        accept_global_perms=False,
    )
    return Brain.objects.filter(Q(owner=user) | Q(pk__in=granted.values("pk")))


def brains_at(slug: str) -> QuerySet[Brain]:
    """Return the shared Brain that has, or once had, this address."""
    return Brain.objects.filter(Q(slug=slug) | Q(former_slugs__contains=[slug]), owner=None)


def actor_for_user(user: User, slug: str, surface: Surface = Surface.PORTAL) -> Actor:
    personal = personal_brain_of(user)
    brain = personal if slug == PERSONAL_SLUG else brains_at(clean_text(slug)).first()
    role = role_in(user, brain) if brain else None
    if brain is None or role is None:
        raise NotFound(f"You have no Brain called '{slug}'. Ask one of its managers for a role.")
    return Actor(user, brain, role, surface, personal_brain=personal)


def actor_across_brains(actor: Actor, most: int) -> Actor:
    """Return an actor who also reads the user's other Brains, up to `most` in all.

    Those in which the user holds a role come first, since a superuser may read every shared one.
    """
    if actor.token:
        raise Forbidden("A token reaches only its own Brain. Search all Brains in the portal.")
    own = UserRole.objects.filter(user=actor.user).values("content_object")
    teams = GroupRole.objects.filter(group__user=actor.user).values("content_object")
    others = visible_brains(actor.user).exclude(pk__in=actor.readable_brain_ids)
    ordered = others.order_by(Case(When(Q(pk__in=own) | Q(pk__in=teams), then=0), default=1), "-pk")
    ids = ordered.values_list("pk", flat=True)[: most - len(actor.readable_brain_ids)]
    return replace(actor, other_brain_ids=tuple(ids))


def authenticate_token(secret: str) -> Token:
    now = timezone.now()
    if (token := _live_token(secret)) is None:
        raise Unauthenticated(
            "This token is unknown or revoked. Run `recollect connect` again, or issue a new one."
        )
    if token.expires_at and token.expires_at <= now:
        raise Unauthenticated("This token has expired. Get a new one from token.renew.")
    if token.last_used_at is None or token.last_used_at < now - _LAST_USED_PRECISION:
        Token.objects.filter(pk__in=[token.pk, token.parent_id]).update(last_used_at=now)
    return token


def _live_token(secret: str) -> Token | None:
    """Return the token with its user, device, Brains and grants, unless it is revoked."""
    if not (rows := fetch_prepared(_LIVE_TOKEN, [Token.digest_of(secret)])):
        return None
    row = iter(rows[0])
    grants, token = next(row), instance_from(Token, row)
    token.grants = grants  # type: ignore[attr-defined]
    token.user = instance_from(User, row)
    token.device = instance_from(Device, row)
    token.brain = instance_from(Brain, row)
    if (personal := instance_from(Brain, row)).pk:
        token.user.personal_brain = personal
    return token


def actor_for_token(token: Token, slug: str, surface: Surface) -> Actor:
    """Return the actor for a token from `authenticate_token`, with its user's current role."""
    personal = personal_brain_of(token.user) if token.reaches_personal_brain else None
    brain = next((b for b in (token.brain, personal) if b and b.answers_to(slug)), None)
    grants = token.grants  # type: ignore[attr-defined]
    role = role_from(token.user, brain, grants) if brain else None
    if brain is None or role is None:
        raise NotFound(
            f"This token reaches no Brain called '{slug}'. Check the name, and your role there."
        )
    return Actor(token.user, brain, role, surface, personal_brain=personal, token=token)


def own_tasks(actor: Actor) -> QuerySet[Task]:
    return Task.objects.filter(brain=actor.brain, user=actor.user)


def access_task_scope(actor: Actor, task_or_pin: UUID) -> TaskScope:
    """Return a task's current scope, or the scope that `workspace.begin` pinned under this id."""
    own = TaskScope.objects.filter(task__brain=actor.brain, task__user=actor.user)
    return first_or_404(
        own.filter(Q(task=task_or_pin) | Q(pk=task_or_pin)).select_related("task").reverse(),
        "You have no such task in this Brain. workspace.start_task opens one.",
    )


def visible_tokens(actor: Actor) -> QuerySet[Token]:
    """Return the Brain's lasting tokens: everyone's for a manager, otherwise the actor's own."""
    tokens = Token.objects.filter(brain=actor.brain, parent=None)
    return tokens if actor.can_manage else tokens.filter(user=actor.user)


def access_token(actor: Actor, token_id: UUID) -> Token:
    missing = "There is no such token in this Brain. token.list shows their ids."
    return first_or_404(visible_tokens(actor).filter(pk=token_id), missing)


def visible_invitations(actor: Actor) -> QuerySet[Invitation]:
    invitations = actor.brain.invitations.select_related("created_by", "accepted_by")
    return invitations if actor.can_manage else invitations.none()


def access_invitation(actor: Actor, invitation_id: UUID) -> Invitation:
    missing = "There is no such invitation in this Brain. invitation.list shows the ids."
    return first_or_404(visible_invitations(actor).filter(pk=invitation_id), missing)


def access_invitation_by_link(secret: str) -> Invitation:
    missing = "There is no such invitation. Check that you have the whole link."
    return first_or_404(Invitation.objects.filter(digest=Token.digest_of(secret)), missing)


def access_repository(actor: Actor, key: str) -> Repository:
    missing = "There is no such repository in this Brain. repository.list shows them."
    return first_or_404(actor.brain.repositories.filter(aliases__key=key), missing)


def audit_events_visible_to(user: User) -> QuerySet[AuditEvent]:
    if not user.is_superuser:
        return AuditEvent.objects.filter(brain__in=visible_brains(user, Role.MANAGER))
    # Selected by exclusion, so that events of deleted Brains stay in view.
    private = Brain.objects.filter(owner__isnull=False).exclude(owner=user)
    return AuditEvent.objects.exclude(brain__in=private)


def first_or_404(rows: QuerySet[RowT], message: str) -> RowT:
    if (row := rows.first()) is None:
        raise NotFound(message)
    return row
