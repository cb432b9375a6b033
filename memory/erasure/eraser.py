"""This app's eraser: delete or redact all that goes with a claim, a source or a string."""

import re
from collections.abc import Iterable, Sequence
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden
from brains.erasure.fingerprints import fingerprint_of, recover_strings, texts_of
from brains.erasure.redaction import (
    MARK,
    delete_containing,
    redact_name,
    redact_rows,
    redact_text,
    rows_containing,
)
from brains.erasure.services import Erasure
from brains.erasure.tables import tables
from brains.models import Tombstone
from memory.claims.evidence import evidence_of
from memory.claims.predicates import BUILT_IN
from memory.claims.revising import lock_claims, reinstate, set_text
from memory.claims.verification import is_supported
from memory.erasure.services import redact_passages
from memory.graph.analysis import discard_summary
from memory.models import (
    Anchor,
    Attachment,
    Citation,
    Claim,
    Embedding,
    Feedback,
    File,
    Mark,
    Page,
    PageLink,
    PageRevision,
    Passage,
    Proposal,
    Revision,
    Session,
    Source,
    Symbol,
)
from memory.models.pages import slug_of
from memory.search import index
from memory.search.sql import prefer_indexes
from memory.sources.capture import retitle_session
from memory.sources.services import versions_of
from memory.wiki.attachments import index_attachments
from memory.wiki.importing.matching import digest_of
from memory.wiki.locks import lock_wiki
from memory.wiki.services import free_slug, lift_children, store_links

_COUNTED = {
    "memory.Source": "sources",
    "memory.Passage": "passages",
    "memory.Claim": "claims",
    "memory.Revision": "revisions",
    "memory.Citation": "citations",
    "memory.Embedding": "vectors",
    "memory.Page": "pages",
    "memory.Attachment": "attachments",
    "memory.Comment": "comments",
    "memory.Proposal": "proposals",
}


@prefer_indexes()
def erase_from_memory(actor: Actor, erasure: Erasure) -> None:
    """Apply an erasure to this app's tables. The ERASERS setting names this function."""
    sessions = Session.objects.filter(pk__in=erasure.ids)
    for task_id in sessions.values_list("task", flat=True):
        advisory_lock(Lock.SESSION, task_id)
    lock_wiki(erasure.brain.pk)
    lock_claims(erasure.brain.pk, *_quoting_brains(actor, erasure))
    if erasure.kind == Tombstone.Kind.CLAIM:
        erase = _replay_claim if erasure.is_replay else _erase_claim
        erase(actor, erasure)
    elif erasure.kind == Tombstone.Kind.SOURCE:
        _erase_sources(actor, erasure, _sources_to_erase(actor, erasure))
    else:
        _erase_text(erasure)
    discard_summary(erasure.brain.pk)
    # Until they are merged, the counts of an erased word still spell it out.
    index.merge_term_counts()


def _quoting_brains(actor: Actor, erasure: Erasure) -> set[int]:
    """Return the personal Brains whose claims may quote what is erased."""
    if erasure.text and erasure.spares_personal_claims:
        return set()
    brain = erasure.brain
    quoting = Citation.objects.filter(source__brain=brain).exclude(claim__brain=brain).order_by()
    return {*actor.readable_brain_ids, *quoting.values_list("claim__brain", flat=True).distinct()}


def _erase_claim(actor: Actor, erasure: Erasure) -> None:
    """Delete a claim, and redact its quotes from the sources that the actor could erase whole."""
    claim = Claim.objects.get(pk__in=erasure.ids)
    citations = claim.citations.filter(source__isnull=False)
    own = Q(source__author=actor.user)
    citations = citations.filter(own | Q(source__brain=actor.brain) if actor.can_manage else own)
    cited = [key for key in claim.citations.values_list("passage", flat=True) if key]
    quoted = list(citations.values_list("source", "quote"))
    _delete_claims(erasure, [claim.pk])
    wording = claim.text.rstrip(".!") if len(claim.text.split()) > 1 else ""
    for source_id, quote in quoted:
        source = Source.objects.filter(pk__in=[source_id, *_page_history(actor, source_id)])
        for literal in dict.fromkeys(filter(str.strip, (quote, wording))):
            source_ids = source.values_list("pk", flat=True)
            erasure.fingerprints.append(fingerprint_of(literal, source_ids))
            _redact(erasure, literal, source, _citing(actor, [source_id]))
    _clear_targets(cited)


def _replay_claim(actor: Actor, erasure: Erasure) -> None:
    """Erase a claim again, finding its quotes by their fingerprints.

    The data may predate the claim, or some of its citations, and still hold its words.
    """
    recorded = list(erasure.fingerprints)
    if Claim.objects.filter(pk__in=erasure.ids).exists():
        _erase_claim(actor, erasure)
    for fingerprint in recorded:
        sources = Source.objects.filter(pk__in=fingerprint.sources)
        citing = _citing(actor, fingerprint.sources)
        passages = Passage.objects.filter(source__in=sources)
        texts = texts_of(
            passages,
            sources,
            PageRevision.objects.filter(source__in=sources),
            Attachment.objects.filter(source__in=sources),
            Citation.objects.filter(claim__in=citing),
            Revision.objects.filter(claim__in=citing),
            Feedback.objects.filter(claim__in=citing),
        )
        for literal in recover_strings([fingerprint], texts).values():
            held = [p.pk for p in passages.only("text") if redact_text(p.text, literal) != p.text]
            _redact(erasure, literal, sources, citing)
            _clear_targets(held)


def _citing(actor: Actor, source_ids: Iterable[UUID]) -> QuerySet[Claim]:
    """Return the claims that quote these sources, and that the actor could erase."""
    citations = Citation.objects.filter(source__in=source_ids)
    own = Q(author=actor.user)
    claims = Claim.objects.filter(own | Q(brain=actor.brain) if actor.can_manage else own)
    return claims.filter(pk__in=citations.values("claim"))


def _clear_targets(cited: Sequence[int]) -> None:
    # An event's command or path is stored twice, and goes with the text that began with it.
    Passage.objects.filter(pk__in=cited, text__startswith=MARK).update(target="")
    index.reindex_passages(cited)


def _sources_to_erase(actor: Actor, erasure: Erasure) -> QuerySet[Source]:
    """Select a source and its earlier versions, and take their page out of the wiki's tree."""
    if erasure.is_replay:
        # Only the versions that went at the time.
        sources = Source.objects.filter(pk__in=list(erasure.ids))
        _roll_back_pages(sources)
        return sources
    source = Source.objects.get(pk__in=erasure.ids)
    others = _detach_page(actor, source)
    if not others and not source.replaced_at and source.kind != Source.Kind.SESSION:
        earlier = versions_of(source).filter(replaced_at__isnull=False)
        erasable = earlier if actor.can_manage else earlier.filter(author=source.author)
        others = list(erasable.values_list("pk", flat=True))
    return Source.objects.filter(pk__in=[source.pk, *others])


def _erase_sources(actor: Actor, erasure: Erasure, sources: QuerySet[Source]) -> None:
    """Delete sources, and the claims that their other evidence does not support by itself."""
    # As lists, since a subquery on one side of an OR has PostgreSQL read every claim.
    source_ids = list(sources.values_list("pk", flat=True))
    tasks = list(Session.objects.filter(source__in=sources).values_list("task", flat=True))
    Feedback.objects.filter(task__in=tasks).delete()
    _delete(erasure, Proposal.objects.filter(task__in=tasks))
    # A claim that the source merely repeated owes nothing to it, and loses only that citation.
    founding = Citation.objects.filter(source__in=sources, is_repetition=False)
    founded = list(founding.values_list("claim", flat=True))
    derived = Q(pk__in=founded) | Q(task__in=tasks) | Q(learned_from__in=source_ids)
    # Another user's personal claim is theirs. It loses only the quote, and is not counted.
    theirs = Q(brain__owner__isnull=False) & ~Q(brain__owner=actor.user.pk)
    claims = list(Claim.objects.filter(derived).exclude(theirs))
    # With its task's id in the tombstone, capture refuses late events of an erased session.
    erasure.ids |= {*source_ids, *tasks}
    citing = list(Citation.objects.filter(source__in=sources).values_list("claim", flat=True))
    Anchor.objects.filter(citation__source__in=sources).delete()
    Citation.objects.filter(source__in=sources, claim__in=Claim.objects.filter(theirs)).delete()
    # The file keeps its digest, so that it is not sent again until it changes.
    Symbol.objects.filter(file__source__in=sources).delete()
    File.objects.filter(source__in=sources).update(skipped="It was erased.", specifiers=[])
    pages = list(PageRevision.objects.filter(source__in=sources).values_list("page", flat=True))
    _delete(erasure, sources)
    _clear_import_digests(pages)

    def stands_alone(claim: Claim) -> bool:
        evidence = [item for item in evidence_of(claim) if item.passage]
        return bool(evidence) and is_supported(claim, evidence)

    doomed = [claim.pk for claim in claims if not stands_alone(claim)]
    # In a replay, the claims that went at the time go again, whatever supports them now.
    doomed += Claim.objects.filter(pk__in=erasure.ids).values_list("pk", flat=True)
    # The survivors now owe everything to what is left.
    Citation.objects.filter(claim__in=claims).update(is_repetition=False)
    erasure.ids.update(doomed)
    still_cited = list(Citation.objects.filter(claim__in=doomed).values_list("passage", flat=True))
    _delete_claims(erasure, doomed)
    index.reindex_passages(still_cited)
    index.update_link_keys(Claim.objects.filter(pk__in=citing))


def _erase_text(erasure: Erasure) -> None:
    """Erase a string where a plain redaction is not enough. The last eraser does the rest."""
    brain, literal = erasure.brain, erasure.text
    claims = Q(brain=brain)
    if not erasure.spares_personal_claims:
        quoting = Citation.objects.filter(source__brain=brain).values("claim")
        claims |= Q(pk__in=quoting) | Q(task__brain=brain)
    _redact(erasure, literal, brain.sources.all(), Claim.objects.filter(claims))
    # The next run sends such a file again, so it has to be renamed at its origin too.
    delete_containing(File.objects.filter(tree__brain=brain), literal, "path")
    redact_rows(brain.predicates.all(), literal, "name", rewrite=redact_name)
    custom = brain.claims.exclude(predicate__in=[predicate.name for predicate in BUILT_IN])
    redact_rows(custom, literal, "predicate", rewrite=redact_name)


def _redact(
    erasure: Erasure, literal: str, sources: QuerySet[Source], claims: QuerySet[Claim]
) -> None:
    """Redact a string from these sources and claims, and rebuild what is derived from them."""
    retitled = redact_rows(sources, literal)
    passages = redact_passages(sources, literal)
    _redact_pages(erasure, literal, sources, retitled)
    _empty_attachments(erasure, literal, sources, passages)
    delete_containing(Mark.objects.filter(passage__source__in=sources), literal)
    redact_rows(Symbol.objects.filter(file__source__in=sources), literal)
    anchors = delete_containing(Anchor.objects.filter(claim__in=claims), literal)
    citations = redact_rows(Citation.objects.filter(claim__in=claims), literal)
    revisions = redact_rows(Revision.objects.filter(claim__in=claims), literal)
    verdicts = redact_rows(Feedback.objects.filter(claim__in=claims), literal)
    fields = set(tables()[Claim].erased.split()) - {"files", "predicate"}
    # Files first, so that the rows which are saved below no longer hold the path.
    refiled = list(rows_containing(claims, literal, "files"))
    for claim in refiled:
        claim.files = [path for path in claim.files if redact_text(path, literal) == path]
        claim.save(update_fields=["files"])
    reworded = list(dict.fromkeys([*redact_rows(claims, literal, *fields), *refiled]))

    touched = sources.filter(pk__in={p.source_id for p in passages} | {s.pk for s in retitled})
    # A digest of the old content would let someone test guesses at it.
    touched.update(digest="")
    for source in touched.filter(kind=Source.Kind.SESSION):
        retitle_session(source)
    stale = Passage.objects.filter(Q(pk__in=[p.pk for p in passages]) | Q(source__in=retitled))
    for is_stale in (Q(entry__passage__in=stale), Q(entry__claim__in=reworded)):
        erasure.counts["vectors"] += Embedding.objects.filter(is_stale).count()
    index.reindex_passages(stale.values_list("pk", flat=True), text_changed=True)
    for claim in reworded:
        set_text(claim, claim.text)
        claim.save()
        index.index_claim(claim)
    relinked = {c.claim_id for c in citations} | {a.claim_id for a in anchors}
    index.update_link_keys(Claim.objects.filter(pk__in=relinked))
    erasure.reworded.update(claim.pk for claim in reworded)
    erasure.counts.update(
        labels=len(retitled) + len(verdicts),
        passages=len(passages),
        citations=len(citations),
        revisions=len(revisions),
        claims=len(reworded),
    )
    # A claim that says nothing any more must not stay active, or pinned.
    emptied = [c.pk for c in reworded if not re.search(r"\w", c.text.replace(MARK, ""))]
    erasure.counts["claims"] -= len(emptied)
    _delete_claims(erasure, emptied)


def _delete_claims(erasure: Erasure, ids: Sequence[UUID]) -> None:
    """Delete claims. What they replaced passes to their own successors, or is reinstated."""
    successors = dict(Claim.objects.filter(pk__in=ids).values_list("pk", "superseded_by"))
    replaced = Claim.objects.filter(superseded_by__in=ids, status=Claim.Status.SUPERSEDED)
    predecessors = dict(replaced.exclude(pk__in=ids).values_list("pk", "superseded_by"))
    _delete(erasure, Claim.objects.filter(pk__in=ids))
    for claim_id, successor in predecessors.items():
        for _ in successors:
            successor = successors.get(successor, successor)
        if successor and successor not in successors:
            Claim.objects.filter(pk=claim_id).update(superseded_by=successor)
        else:
            reinstate(Claim.objects.get(pk=claim_id), "The claim that replaced it was erased.")


def _delete(erasure: Erasure, rows: QuerySet[Claim | Proposal | Source]) -> None:
    _, deleted = rows.delete()
    erasure.counts.update({name: deleted.get(label, 0) for label, name in _COUNTED.items()})


def _page_history(actor: Actor, source_id: UUID) -> list[UUID]:
    """Return the revisions of the source's page, if it has one, that the actor may erase."""
    revisions = PageRevision.objects.filter(page__revisions=source_id)
    if not actor.can_manage:
        revisions = revisions.filter(source__author=actor.user)
    return list(revisions.values_list("source", flat=True))


def _detach_page(actor: Actor, source: Source) -> list[UUID]:
    """Take the page whose newest revision this is out of the tree, and return all its sources."""
    page = Page.objects.filter(source=source).first()
    if page is None:
        return []
    parts = (page.revisions.all(), page.attachments.all())
    if not actor.can_manage and any(p.exclude(source__author=actor.user).exists() for p in parts):
        raise Forbidden(
            "Others have written revisions of this page or attached files to it, so erasing it "
            "needs a manager. You can delete it, or edit it and then erase your earlier revision."
        )
    lift_children(page)
    # They would otherwise pass for the pages of an import at the top level.
    Page.objects.filter(imported_under=page).update(import_key="", import_digest="")
    return [key for part in parts for key in part.values_list("source", flat=True)]


def _roll_back_pages(sources: QuerySet[Source]) -> None:
    """Move each page whose newest revision is among these back to the one before, and delete it.

    In older data, a revision that was erased by itself may be its page's newest. The page is
    deleted rather than erased, so that its history can bring it back.
    """
    for page in Page.objects.filter(source__in=sources):
        page.refresh_from_db()  # It may have been lifted.
        lift_children(page)
        if left := page.revisions.exclude(source__in=sources).order_by("source__version").last():
            page.source, page.slug = left.source, left.slug
            page.deleted_at = page.deleted_at or timezone.now()
            page.save()
            store_links(page, left.text)
            index_attachments(page)


def _redact_pages(
    erasure: Erasure, literal: str, sources: QuerySet[Source], retitled: Sequence[Source]
) -> None:
    """Redact a string from wiki revisions, and rebuild the slugs and links made from them."""
    revisions = PageRevision.objects.filter(source__in=sources)
    reworded = redact_rows(revisions, literal, "text", "note")
    repeating = Proposal.objects.filter(Q(base__in=sources) | Q(result__in=sources))
    erasure.counts["proposals"] += len(redact_rows(repeating, literal))
    changed = {revision.page_id for revision in reworded}
    # An editor that is open still holds the text. A new number makes its save a conflict.
    altered = [row.pk for row in (*reworded, *retitled)]
    Source.objects.filter(pk__in=altered, page__isnull=False).update(version=F("version") + 1)
    misnamed = revisions.filter(Q(source__in=retitled) | Q(slug__icontains=literal))
    for revision in misnamed.select_related("source"):
        revision.slug = slug_of(redact_text(slug_of(revision.source.title), literal))
        revision.save(update_fields=["slug"])
        changed.add(revision.page_id)
    for page in Page.objects.filter(pk__in=changed).select_related("source__page_revision"):
        newest = page.source.page_revision
        # Two titles may have differed only in what was erased.
        page.slug = newest.slug = free_slug(page, newest.slug)
        newest.save(update_fields=["slug"])
        page.save(update_fields=["slug"])
        store_links(page, newest.text)
    spelling_it = Q(slug__icontains=literal) | Q(target__icontains=literal)
    PageLink.objects.filter(spelling_it, page__source__in=sources).delete()
    erasure.counts["pages"] += len(changed - erasure.reworded)
    erasure.reworded |= changed
    _clear_import_digests(changed)


def _clear_import_digests(page_ids: Iterable[UUID]) -> None:
    """Clear each digest that no revision has any more. It would let someone test guesses."""
    for page in Page.objects.filter(pk__in=page_ids).exclude(import_digest=""):
        revisions = page.revisions.values_list("source__title", "text")
        if all(digest_of(title, text) != page.import_digest for title, text in revisions):
            page.import_digest = ""
            page.save(update_fields=["import_digest"])


def _empty_attachments(
    erasure: Erasure, literal: str, sources: QuerySet[Source], redacted: Iterable[Passage]
) -> None:
    """Delete the content of the files that hold a string, since it cannot be cut out of them."""
    attachments = Attachment.objects.filter(source__in=sources, size__gt=0)
    holding = {attachment.pk for attachment in rows_containing(attachments, literal)}
    holding |= {passage.source_id for passage in redacted}
    emptied = attachments.filter(pk__in=holding).update(content=b"", text="", size=0)
    erasure.counts["attachments"] += emptied
