"""The gate: these functions fetch and authorise together. Hidden and missing look the same."""

from datetime import timedelta
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone
from guardian.shortcuts import get_objects_for_user

from brains.core.actors import Actor, Surface
from brains.core.errors import NotFound, Unauthenticated
from brains.core.prepared import Prepared, one
from brains.models import (
    PERSONAL_SLUG,
    AuditEvent,
    Brain,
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
_LIVE_TOKEN = Prepared(
    Token.objects.select_related("user__personal_brain", "brain").filter(
        digest=one("digest", "text"), revoked_at=None, parent__revoked_at=None, user__is_active=True
    )
)
_GRANTED_ROLES = Prepared(
    UserRole.objects.filter(content_object=one("brain"), user=one("user"))
    .values_list("permission__codename")
    .union(
        GroupRole.objects.filter(content_object=one("brain"), group__user=one("user")).values_list(
            "permission__codename"
        )
    )
)


def personal_brain_of(user: User) -> Brain:
    try:
        return user.personal_brain
    except Brain.DoesNotExist:
        defaults = {"slug": PERSONAL_SLUG, "name": "Personal"}
        return Brain.objects.get_or_create(owner=user, defaults=defaults)[0]


def role_in(user: User, brain: Brain) -> Role | None:
    if not user.is_active:
        return None
    if brain.is_personal:
        return Role.MANAGER if brain.owner_id == user.pk else None
    if user.is_superuser:  # As in guardian, which gives them every permission.
        return Role.MANAGER
    held = {codename for (codename,) in _GRANTED_ROLES.rows(brain=brain.pk, user=user.pk)}
    return next((role for role in reversed(Role) if role.codename in held), None)


def visible_brains(user: User, at_least: Role = Role.READER) -> QuerySet[Brain]:
    if not user.is_active:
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
    return Actor(user=user, brain=brain, role=role, surface=surface, personal_brain=personal)


def authenticate_token(secret: str) -> Token:
    now = timezone.now()
    token = _LIVE_TOKEN.first(digest=Token.digest_of(secret))
    if token is None:
        raise Unauthenticated(
            "This token is unknown or revoked. Run `recollect connect` again, or issue a new one."
        )
    if token.expires_at and token.expires_at <= now:
        raise Unauthenticated("This token has expired. Get a new one from token.renew.")
    if token.last_used_at is None or token.last_used_at < now - _LAST_USED_PRECISION:
        Token.objects.filter(pk__in=[token.pk, token.parent_id]).update(last_used_at=now)
    return token


def actor_for_token(token: Token, slug: str, surface: Surface) -> Actor:
    """The role is read afresh on each request, so a token never exceeds its user's rights."""
    personal = personal_brain_of(token.user) if token.reaches_personal_brain else None
    brain = next((b for b in (token.brain, personal) if b and b.answers_to(slug)), None)
    role = role_in(token.user, brain) if brain else None
    if brain is None or role is None:
        raise NotFound(
            f"This token reaches no Brain called '{slug}'. Check the name, and your role there."
        )
    return Actor(
        user=token.user,
        brain=brain,
        role=role,
        surface=surface,
        personal_brain=personal,
        token=token,
    )


def own_tasks(actor: Actor) -> QuerySet[Task]:
    return Task.objects.filter(brain=actor.brain, user=actor.user)


def access_task_scope(actor: Actor, task_or_pin: UUID) -> TaskScope:
    """A task's id gives its current scope; an id from `workspace.begin`, the one it pinned."""
    scope = (
        TaskScope.objects.select_related("task")
        .filter(Q(task=task_or_pin) | Q(pk=task_or_pin))
        .filter(task__brain=actor.brain, task__user=actor.user)
        .last()
    )
    if scope is None:
        raise NotFound("You have no such task in this Brain. workspace.start_task opens one.")
    return scope


def visible_tokens(actor: Actor) -> QuerySet[Token]:
    """Lasting tokens of this Brain: everyone's for a manager, otherwise one's own."""
    tokens = Token.objects.filter(brain=actor.brain, parent=None)
    return tokens if actor.can_manage else tokens.filter(user=actor.user)


def access_token(actor: Actor, token_id: UUID) -> Token:
    token = visible_tokens(actor).filter(pk=token_id).first()
    if token is None:
        raise NotFound("There is no such token in this Brain. token.list shows their ids.")
    return token


def visible_invitations(actor: Actor) -> QuerySet[Invitation]:
    invitations = actor.brain.invitations.select_related("created_by", "accepted_by")
    return invitations if actor.can_manage else invitations.none()


def access_invitation(actor: Actor, invitation_id: UUID) -> Invitation:
    invitation = visible_invitations(actor).filter(pk=invitation_id).first()
    if invitation is None:
        raise NotFound("There is no such invitation in this Brain. invitation.list shows the ids.")
    return invitation


def access_invitation_by_link(secret: str) -> Invitation:
    invitation = Invitation.objects.filter(digest=Token.digest_of(secret)).first()
    if invitation is None:
        raise NotFound("There is no such invitation. Check that you have the whole link.")
    return invitation


def audit_events_visible_to(user: User) -> QuerySet[AuditEvent]:
    if not user.is_superuser:
        return AuditEvent.objects.filter(brain__in=visible_brains(user, Role.MANAGER))
    # Selected by exclusion, so that events of deleted Brains stay in view.
    private = Brain.objects.filter(owner__isnull=False).exclude(owner=user)
    return AuditEvent.objects.exclude(brain__in=private)


def access_repository(actor: Actor, key: str) -> Repository:
    repository = actor.brain.repositories.filter(aliases__key=key).first()
    if repository is None:
        raise NotFound("There is no such repository in this Brain. repository.list shows them.")
    return repository
