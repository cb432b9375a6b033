"""Which skills an actor may see, and whether their device may have scripts.

Drafts and other people's installations are for managers.
"""

from uuid import UUID

from django.conf import settings
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.expressions import RawSQL
from django.urls import reverse

from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, NotFound, StateConflict
from brains.models import Brain, Device, Token
from skills.models import Installation, OptIn, Revision, ScriptGrant, Skill
from skills.schemas import Hold

# The revisions that a Brain's agents get. This is SQL because every prompt asks.
FROM_LIVE_REVISIONS = f"""
    FROM skills_skill AS skill
    JOIN skills_revision AS revision ON skill_id = skill.id AND number = live
    WHERE brain_id = %s AND status = '{Skill.Status.PUBLISHED}'
"""
_NOT_ALLOWED = (
    "This Brain may not publish scripts and assets. An administrator can allow them, under Script "
    "grants in admin."
)


def visible_skills(actor: Actor) -> QuerySet[Skill]:
    skills = Skill.objects.filter(brain=actor.brain)
    return skills if actor.can_manage else skills.exclude(status=Skill.Status.DRAFT)


def latest_revisions(actor: Actor) -> QuerySet[Revision]:
    return _revisions(actor).filter(number=F("skill__revision"))


def live_revisions(actor: Actor) -> QuerySet[Revision]:
    """Return the revisions that agents get. One with scripts is live only once it is approved."""
    live = RawSQL(f"SELECT revision.id {FROM_LIVE_REVISIONS}", [actor.brain.pk])
    return _revisions(actor).filter(pk__in=live)


def access_skill(actor: Actor, name: str) -> Skill:
    if skill := visible_skills(actor).filter(name=name).first():
        return skill
    raise NotFound(f"There is no skill '{name}' in this Brain. skills.list shows their names.")


def lock_skill(actor: Actor, name: str) -> Skill:
    advisory_lock(Lock.SKILLS, actor.brain.pk)
    return access_skill(actor, name)


def access_revision(skill: Skill, number: int | None = None) -> Revision:
    if revision := skill.revisions.filter(number=number or skill.revision).first():
        return revision
    raise NotFound(f"{skill} has no revision {number}. Its latest is {skill.revision}.")


def access_files(actor: Actor, skill: Skill, number: int | None = None) -> Revision:
    """Return a revision to be read. An agent reads only scripts that its device could install."""
    revision = access_revision(skill, number)
    if actor.is_agent and revision.has_scripts:
        if revision.number != skill.live or skill.status != Skill.Status.PUBLISHED:
            raise Forbidden(
                f"Revision {revision.number} has scripts and is not live, so an agent token may "
                "not read it. Use the portal."
            )
        require_no_hold(actor)
    return revision


def visible_installations(actor: Actor, skill: Skill) -> QuerySet[Installation]:
    tokens = _connecting_tokens(actor.brain).filter(device=OuterRef("device"))
    everyones = skill.installations.select_related("device__user").annotate(
        connected=Exists(tokens)
    )
    return everyones if actor.can_manage else everyones.filter(device__user=actor.user)


def own_devices(actor: Actor) -> QuerySet[Device]:
    """Return the user's devices that are connected to the Brain, or have opted in there."""
    tokens = _connecting_tokens(actor.brain)
    opted_in = OptIn.objects.filter(brain=actor.brain).values("device")
    return actor.user.devices.filter(Q(pk__in=tokens.values("device")) | Q(pk__in=opted_in))


def access_device(actor: Actor, device_id: UUID) -> Device:
    if device := own_devices(actor).filter(pk=device_id).first():
        return device
    raise NotFound("You have no such device in this Brain. The portal's Skills page lists yours.")


def allows_scripts(brain: Brain) -> bool:
    return ScriptGrant.objects.filter(brain=brain).exists()


def require_scripts_allowed(brain: Brain) -> None:
    if not allows_scripts(brain):
        raise StateConflict(_NOT_ALLOWED)


def scripts_hold(actor: Actor) -> Hold | None:
    """Return why the actor's device gets no skill with scripts, or None if it does."""
    if not allows_scripts(actor.brain):
        return Hold.NOT_ALLOWED
    opt_ins = OptIn.objects.filter(brain=actor.brain)
    has_opted_in = actor.token and opt_ins.filter(device=actor.token.device_id).exists()
    return None if has_opted_in else Hold.NOT_OPTED_IN


def explain_hold(actor: Actor, hold: Hold) -> str:
    if hold is Hold.NOT_ALLOWED:
        return f"It has scripts or assets. {_NOT_ALLOWED}"
    return (
        "It has scripts or assets, and this device has not opted in to them. Its user can do that "
        f"in a browser: {opt_in_url(actor)}"
    )


def require_no_hold(actor: Actor) -> None:
    if hold := scripts_hold(actor):
        raise Forbidden(f"This skill is held back. {explain_hold(actor, hold)}")


def opt_in_url(actor: Actor) -> str:
    page = settings.PUBLIC_URL + reverse("skill_scripts", args=[actor.brain.slug])
    return f"{page}?device={actor.token.device_id}" if actor.token else page


def _connecting_tokens(brain: Brain) -> QuerySet[Token]:
    return brain.tokens.filter(parent=None, revoked_at=None).exclude(kind=Token.Kind.RUNNER)


def _revisions(actor: Actor) -> QuerySet[Revision]:
    visible = Revision.objects.filter(skill__in=visible_skills(actor))
    return visible.select_related("skill", "repository").order_by("skill__name")
