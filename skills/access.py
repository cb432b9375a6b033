"""Which skills an actor may see. Drafts and other people's installations are for managers."""

from django.db.models import F, QuerySet

from brains.core.actors import Actor
from brains.core.errors import NotFound
from skills.models import Installation, Revision, Skill


def visible_skills(actor: Actor) -> QuerySet[Skill]:
    skills = Skill.objects.filter(brain=actor.brain)
    return skills if actor.can_manage else skills.exclude(status=Skill.Status.DRAFT)


def latest_revisions(actor: Actor) -> QuerySet[Revision]:
    latest = Revision.objects.filter(skill__in=visible_skills(actor), number=F("skill__revision"))
    return latest.select_related("skill", "repository").order_by("skill__name")


def access_skill(actor: Actor, name: str) -> Skill:
    if skill := visible_skills(actor).filter(name=name).first():
        return skill
    raise NotFound(f"There is no skill '{name}' in this Brain. skills.list shows their names.")


def access_revision(skill: Skill, number: int | None = None) -> Revision:
    if revision := skill.revisions.filter(number=number or skill.revision).first():
        return revision
    raise NotFound(f"{skill} has no revision {number}. Its latest is {skill.revision}.")


def visible_installations(actor: Actor, skill: Skill) -> QuerySet[Installation]:
    everyones = skill.installations.select_related("device__user")
    return everyones if actor.can_manage else everyones.filter(device__user=actor.user)
