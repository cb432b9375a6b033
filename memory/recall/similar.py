"""The claims that resemble one just contributed, so that its agent can confirm or replace them."""

from django.db.models import Q

from brains.actors import Actor
from brains.scopes import Scope
from memory.access import visible_claims
from memory.claims import schemas
from memory.language.comparison import overlap
from memory.models import Claim
from memory.policies.selectors import recall_threshold
from memory.recall.corpus import open_corpus
from memory.recall.ranking import Search, rank
from memory.recall.selection import select

_MOST_SIMILAR = 3
_KINDS = [kind for kind in Claim.Kind if kind != Claim.Kind.HANDOVER]
# Related is not enough: the agent should see only what may say the same, or the opposite.
_CLOSER, _SHARED_WORDS = 0.2, 0.25


def add_similar(
    actor: Actor, payload: schemas.ContributeInput, answer: schemas.ContributeOutput
) -> schemas.ContributeOutput:
    """It runs after the transaction, because embedding the text may wait for another server."""
    claim = visible_claims(actor).select_related("repository").filter(pk=answer.id).first()
    if claim is None or claim.kind == Claim.Kind.HANDOVER or payload.confirms:
        return answer
    scope = Scope((claim.repository.key,) if claim.repository else (), claim.environment)
    search = Search(
        query=claim.text,
        limit=_MOST_SIMILAR,
        threshold=recall_threshold(actor.brain) + _CLOSER,
        needs_topic=True,
    )
    corpus = open_corpus(actor, scope, sessions=False).claims_of(*_KINDS)
    ranking = rank(corpus.narrowed(~Q(claim=claim.pk)), search)
    found, _ = select(actor, ranking, search.limit)
    close = [
        row.claim
        for candidate, row in found.items()
        if row.claim
        and (
            (candidate.cosine or 0) > ranking.threshold
            or overlap(set(claim.terms), set(row.claim.terms)) >= _SHARED_WORDS
        )
    ]
    rivals = visible_claims(actor).filter(challenges__claim=claim).select_related("author")
    similar = [
        schemas.SimilarClaim(
            id=other.pk, kind=Claim.Kind(other.kind), text=other.text, author=other.author.username
        )
        for other in dict.fromkeys([*rivals, *close])
        if other.brain_id == claim.brain_id
    ]
    return answer.model_copy(update={"similar": similar[:_MOST_SIMILAR]})
