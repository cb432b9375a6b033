"""Who may see a proposal: only the people who could accept it."""

from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from brains.access import visible_brains
from brains.core.actors import Actor
from brains.core.errors import NotFound
from brains.models import Role
from memory.models import Proposal

# A proposal for a deleted page stays open, and waits again if the page is restored.
WAITING = Q(status=Proposal.Status.OPEN, page__deleted_at=None)


def visible_proposals(actor: Actor) -> QuerySet[Proposal]:
    related = ("brain", "page__source", "base", "result", "author", "decided_by")
    proposals = actor.brain.proposals.select_related(*related)
    return proposals if actor.can_curate else proposals.none()


def access_proposal(actor: Actor, proposal_id: UUID) -> Proposal:
    if proposal := visible_proposals(actor).filter(pk=proposal_id).first():
        return proposal
    raise NotFound("There is no such proposal in this Brain. proposal.list shows their ids.")


def proposals_awaiting(user: User) -> QuerySet[Proposal]:
    """Return the proposals that a user could accept, in any Brain."""
    return Proposal.objects.filter(WAITING, brain__in=visible_brains(user, Role.WRITER))
