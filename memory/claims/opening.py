"""`memory.inspect`: one claim in detail, or several in brief."""

from uuid import UUID

from brains.actors import Actor
from brains.errors import Invalid, NotFound
from memory.access import access_claim, visible_claims
from memory.claims import schemas
from memory.claims.selectors import describe_in_detail, is_model_reading
from memory.links import short_id, short_link
from memory.models import Claim, Origin
from memory.short_ids import resolve_id
from memory.usage.services import record_use
from recollect_client._text import clip

_QUOTES_SHOWN = 2
_QUOTE_CHARACTERS = 300


def inspect_claims(actor: Actor, payload: schemas.InspectClaimInput) -> schemas.InspectedOutput:
    if payload.id:
        return schemas.InspectedOutput(
            **dict(_open(actor, [access_claim(actor, payload.id).pk])[0])
        )
    found, errors = [], []
    for given in dict.fromkeys(payload.ids or ()):
        try:
            found.append(resolve_id(visible_claims(actor), given.strip()))
        except (Invalid, NotFound) as error:
            errors.append(schemas.IdErrorOutput(id=given, message=error.message))
    claims = _open(actor, list(dict.fromkeys(found)))
    if not claims:
        reasons = dict.fromkeys(error.message for error in errors)
        raise NotFound(" ".join(["None of these ids names one claim.", *reasons]))
    # The API promises every field of a claim at the top of this answer, so the first stands there.
    first, *others = claims
    shortened = {"citations": first.citations[:_QUOTES_SHOWN], "revisions": []}
    return schemas.InspectedOutput(
        **dict(first) | shortened, others=[_in_brief(claim) for claim in others], errors=errors
    )


def _open(actor: Actor, claim_ids: list[UUID]) -> list[schemas.ClaimDetailOutput]:
    claims = describe_in_detail(actor, claim_ids)
    # A person who browses or reviews claims does not show that any work needed them.
    if claims and is_model_reading(actor):
        record_use(actor, claim_ids, opened=True)
    return claims


def _in_brief(claim: schemas.ClaimDetailOutput) -> schemas.BriefClaimOutput:
    # A bare quote has no room for its origin, so one that would need a warning is left out.
    quotes = [
        clip(citation.quote, _QUOTE_CHARACTERS)
        for citation in claim.citations
        if citation.origin not in (None, Origin.OUTSIDE) and citation.quote not in claim.text
    ]
    return schemas.BriefClaimOutput(
        id=short_id(claim.id),
        kind=claim.kind,
        status=claim.status,
        text=claim.text,
        author=claim.author,
        on=claim.valid_from.date(),
        url=short_link(str(claim.id)),
        basis=claim.basis,
        environment=claim.environment,
        folder=claim.folder,
        unmerged_branch=claim.branch,
        contradicted_by=[short_id(other.id) for other in (*claim.challengers, *claim.conflicts)],
        files=claim.files,
        quotes=quotes[:_QUOTES_SHOWN],
        reason=None if claim.status == Claim.Status.ACTIVE else claim.reason,
        superseded_by=short_id(claim.superseded_by) if claim.superseded_by else None,
        possibly_outdated=claim.possibly_outdated,
        disputed=claim.disputed,
    )
