"""Send a claim to review when the text or code beneath it changes, and back if that returns."""

from collections.abc import Iterable

from django.db.models import Q, QuerySet

from memory.claims.anchors import anchor_to_evidence
from memory.claims.evidence import Evidence, Verdict, evidence_of, locate
from memory.claims.recording import apply_verdict
from memory.claims.revising import OUTDATED, lock_claims, revise
from memory.claims.verification import find_faults, is_supported
from memory.models import RECALLED, Anchor, Citation, Claim, File, Passage, ReasonCode, Source
from memory.search import index

_RETURNED = "reattached"


def move_citations(versions: QuerySet[Source], *, by_agent: bool, is_settled: bool = True) -> None:
    """Move citations from the replaced versions of these sources to the current ones.

    Lost citations move too: a quote may come back, and only its citation keeps withdrawn text out
    of recall. Unless `is_settled`, the versions are of an unmerged branch, and no quote is lost.
    """
    needs_moving = Q(source__replaced_at__isnull=False)
    if is_settled:
        # These came back on another branch, which may since have been merged.
        needs_moving |= Q(is_gone=True) & ~Q(claim__origin=Claim.Proposer.RULE)
    citations = Citation.objects.filter(needs_moving, source__in=versions)
    lock_claims(*citations.values_list("claim__brain", flat=True))
    current = Passage.objects.filter(source__in=versions.filter(replaced_at=None))
    returned = []
    for citation in citations.select_related("source"):
        assert citation.source is not None
        successor = current.filter(source__path=citation.source.path)
        found = locate(citation.quote, successor)
        if not found.passage:
            found = locate(citation.quote, _other_places(citation, current))
        if found.passage:
            is_back = citation.is_gone and is_settled and not _was_dropped_by_rule(citation, found)
            _move(citation, found, is_gone=citation.is_gone and not is_back)
            if is_back and not citation.is_repetition:
                returned.append(citation)
        elif is_settled and not citation.is_gone and _is_gone(citation, successor):
            mark_citation_gone(citation, by_agent=by_agent)
    # Last, so that a contradicting claim that rested on the old text has already gone to review.
    for citation in returned:
        _reinstate(Claim.objects.get(pk=citation.claim_id), citation.ref, by_agent=by_agent)


def outdate_anchors(anchors: Iterable[Anchor], *, by_agent: bool) -> None:
    """Mark the anchors as gone, and their claims as outdated."""
    paths = {}
    for anchor in anchors:
        anchor.is_gone = True
        anchor.save(update_fields=["is_gone"])
        paths[anchor.claim_id] = anchor.path
    for claim in Claim.objects.filter(pk__in=paths, status__in=RECALLED):
        reason = f"What it rests on in {paths[claim.pk]} has changed on the default branch."
        _outdate(claim, reason, ReasonCode.CODE_CHANGED, by_agent=by_agent)


def mark_citation_gone(citation: Citation, *, by_agent: bool) -> None:
    """Mark a citation as gone, and its claim as outdated unless other quotes support it."""
    assert citation.source is not None
    citation.is_gone = True
    citation.save(update_fields=["is_gone"])
    citation.anchors.all().delete()
    claim = citation.claim
    if citation.is_repetition or claim.status not in RECALLED:
        return
    others = claim.citations.filter(is_gone=False, source__replaced_at=None).exclude(
        source__path=citation.source.path, source__ref=citation.source.ref
    )
    if (trusted := _trusted_evidence(others)) and is_supported(claim, trusted):
        return
    if not _may_hold(claim, by_agent=by_agent):
        claim.anchors.create(citation=citation, path=citation.ref, is_gone=True)
    reason = "Its source has changed, and no longer says this."
    _outdate(claim, reason, ReasonCode.SOURCE_CHANGED, by_agent=by_agent)


def _outdate(claim: Claim, reason: str, code: ReasonCode, *, by_agent: bool) -> None:
    status = Claim.Status.HELD if _may_hold(claim, by_agent=by_agent) else claim.status
    revise(claim, Verdict(Claim.Status(status), reason, code), OUTDATED)


def _may_hold(claim: Claim, *, by_agent: bool) -> bool:
    """Return False if an agent's change would hold a trusted claim: it could empty recall."""
    return not (by_agent and claim.trusted_at)


def _other_places(citation: Citation, current: QuerySet[Passage]) -> QuerySet[Passage]:
    """Select where a quote may have moved. A short one, which any file may hold, stays close."""
    if citation.source and citation.source.folder and citation.claim.folder:
        # The same rule in another folder's instructions is another claim.
        current = current.filter(source__path__startswith=f"{citation.claim.folder}/")
    if len(citation.quote.split()) > 3:
        return current.exclude(source__kind=Source.Kind.COMMIT)
    return current.filter(source__in=citation.claim.citations.values("source"))


def _was_dropped_by_rule(citation: Citation, found: Evidence) -> bool:
    """Return whether the words never left the file, as in a narrowed or superseded rule."""
    assert citation.source is not None
    assert found.passage is not None
    old, new = citation.source, found.passage.source
    is_next = (new.path, new.version) == (old.path, old.version + 1)
    return is_next and citation.claim.origin == Claim.Proposer.RULE


def _reinstate(claim: Claim, ref: str, *, by_agent: bool) -> None:
    """Undo what losing a quote from `ref` did, unless a person has acted on the claim since."""
    if not claim.is_current or claim.reason_code != ReasonCode.SOURCE_CHANGED:
        return
    loss = claim.revisions.filter(action=OUTDATED).last()
    if loss is None or claim.revisions.filter(number__gt=loss.number, user__isnull=False).exists():
        return
    if lost := claim.citations.filter(is_gone=True, is_repetition=False):
        trusted = _trusted_evidence(claim.citations.filter(is_gone=False))
        if any(other.ref == ref for other in lost) or not is_supported(claim, trusted):
            return
    earlier = claim.revisions.filter(number__lt=loss.number)
    before = earlier.exclude(reason_code=ReasonCode.SOURCE_CHANGED).last()
    if before is None:
        return
    verdict = Verdict.of(before)
    if claim.status in RECALLED:
        revise(claim, verdict._replace(status=Claim.Status(claim.status)), _RETURNED)
    # An agent's change cannot hold a trusted claim, so it cannot release one either.
    elif _may_hold(claim, by_agent=by_agent):
        # The same words may have come back in a sentence that denies them.
        faults = find_faults(claim, evidence_of(claim))
        apply_verdict(claim, faults[0].verdict if faults else verdict, _RETURNED, evidence=())


def _move(citation: Citation, found: Evidence, *, is_gone: bool) -> None:
    assert found.passage is not None
    moved = found.cite(citation.claim)
    moved.pk, moved.is_repetition = citation.pk, citation.is_repetition
    moved.is_gone, moved.is_corrected = is_gone, citation.is_corrected
    moved.save()
    if not is_gone:
        citation.anchors.all().delete()
        if not moved.is_repetition:
            anchor_to_evidence(citation.claim, [moved])
    index.update_link_keys([citation.claim])
    index.reindex_passages([found.passage.pk])


def _is_gone(citation: Citation, successor: QuerySet[Passage]) -> bool:
    """Return whether a quote is gone, and does not just span passages or lie in an unread file."""
    assert citation.source is not None
    unread = File.objects.filter(~Q(skipped="") | Q(source=None), tree=citation.source.tree_id)
    if unread.filter(Q(path=citation.source.path) | Q(source__path=citation.source.path)).exists():
        return False
    whole = " ".join(successor.values_list("text", flat=True))
    return " ".join(citation.quote.split()) not in " ".join(whole.split())


def _trusted_evidence(citations: Iterable[Citation]) -> list[Evidence]:
    return [item for item in map(Evidence.of, citations) if item.is_trusted]
