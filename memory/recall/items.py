"""Load claims and passages as the items that a caller sees, with the claims that dispute them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from brains.core.actors import Actor
from brains.core.scopes import Scope
from brains.models import PERSONAL_SLUG
from memory.access import (
    visible_claims,
    visible_passages,
)
from memory.claims.schemas import CitationOutput
from memory.claims.selectors import describe_anchor, describe_citation
from memory.language.terms import EXACT, fold
from memory.links import link_to, link_to_passage
from memory.models import (
    RECALLED,
    Anchor,
    Basis,
    Citation,
    Claim,
    Conflict,
    Origin,
    Passage,
    Source,
)
from memory.models.usage import open_disputes
from memory.recall.schemas import Item
from memory.search.candidates import Candidate
from recollect_client._shared.text import clip

_PASSAGE_CHARACTERS = 2000
_CITATIONS_SHOWN = 5
_MATCH_CHARACTERS = 300
_ORIGINS_OF: dict[str, tuple[Origin, ...]] = {
    Basis.PERSON: (Origin.USER, Origin.DOCUMENT),
    Basis.RESULT: (Origin.LOCAL,),
    Basis.FINDING: (Origin.AGENT,),
}
# Rows, not model instances: building those took a third of a recall's time.
_PASSAGE_FIELDS = (
    "pk",
    "source",
    "position",
    "text",
    "ref",
    "origin",
    "speaker",
    "kind",
    "line",
    "page",
    "at",
    "entry__excerpt",
    "entry__folder",
    "source__kind",
    "source__title",
    "source__ref",
    "source__path",
    "source__brain",
    "source__created_at",
    "source__environment",
    "source__repository__key",
    "source__author__username",
)
_IS_DISPUTED = Exists(open_disputes().filter(claim=OuterRef("pk")))
_LINE_NUMBER = re.compile(r" \(line (\d+)\)$")


class Hit(NamedTuple):
    """An item, with the claim or passage behind it and its scores."""

    item: Item
    claim: Claim | None = None
    citations: Sequence[Citation] = ()
    passage_id: int | None = None
    scores: Mapping[str, float] = {}

    def changed(self, **fields: object) -> "Hit":
        """Return a copy whose item has these fields replaced."""
        return self._replace(item=self.item.model_copy(update=fields))

    @property
    def rounded_scores(self) -> dict[str, float]:
        """Its scores, as a receipt keeps them."""
        return {name: round(score, 3) for name, score in self.scores.items() if score}


def load_candidates(actor: Actor, candidates: Sequence[Candidate]) -> dict[Candidate, Hit]:
    """Load the candidates that the actor may see. The index holds only a copy of who may."""
    loaded: dict[object, Hit] = {}
    if claim_ids := [each.claim_id for each in candidates if each.claim_id]:
        hits = load_claims(visible_claims(actor).filter(pk__in=claim_ids))
        loaded |= {UUID(hit.item.id): hit for hit in hits}
    terms = {each.passage_id: each.term_scores for each in candidates if each.passage_id}
    loaded |= load_passages(actor, terms).items()
    return {
        each: hit._replace(scores={"total": each.total, **each.scores})
        for each in candidates
        if (hit := loaded.get(each.claim_id or each.passage_id))
    }


def load_passages(actor: Actor, terms: Mapping[int, Mapping[str, float]]) -> dict[int, Hit]:
    """Load passages by their ids, each with the scores of the terms that it matched."""
    if not terms:
        return {}
    passages = visible_passages(actor).filter(pk__in=list(terms), entry__isnull=False).order_by()
    return {
        row["pk"]: Hit(_passage_item(actor, row, terms[row["pk"]]), passage_id=row["pk"])
        for row in passages.values(*_PASSAGE_FIELDS)
    }


def load_claims(claims: QuerySet[Claim]) -> list[Hit]:
    related = claims.select_related("author", "brain", "repository")
    by_id = {claim.pk: claim for claim in related.annotate(is_disputed=_IS_DISPUTED)}
    if not by_id:
        return []
    # Not prefetch_related, which builds two more querysets for each claim.
    citations, anchors = defaultdict(list), defaultdict(list)
    for citation in Citation.objects.filter(claim__in=list(by_id)):
        citation.claim = by_id[citation.claim_id]
        citations[citation.claim_id].append(citation)
    for anchor in Anchor.in_force.filter(claim__in=list(by_id)):
        anchors[anchor.claim_id].append(anchor)
    return [
        Hit(_claim_item(each, citations[pk], anchors[pk], each.is_disputed), each, citations[pk])
        for pk, each in by_id.items()
    ]


def disputed_pairs(actor: Actor, claims: Sequence[Claim]) -> list[tuple[UUID, UUID]]:
    """Return the ids, the newer first, of each dispute that one of these claims is party to."""
    ids = [claim.pk for claim in claims]
    conflicts = Conflict.objects.filter(Q(claim__in=ids) | Q(other__in=ids))
    # There are seldom any, so the parties are checked by a second query and not by joins.
    if not (pairs := list(conflicts.values_list("claim", "other"))):
        return []
    is_readable = Q(trusted_at__isnull=False) | Q(author=actor.user)
    parties = Claim.objects.filter(is_readable, pk__in=set(chain(*pairs)), status__in=RECALLED)
    recalled = set(parties.values_list("pk", flat=True))
    return [pair for pair in pairs if recalled.issuperset(pair)]


def with_rivals(actor: Actor, hits: Sequence[Hit], scope: Scope) -> list[Hit]:
    """Mark disputed claims, and put each in its place with its rivals that are in scope."""
    pairs = disputed_pairs(actor, [hit.claim for hit in hits if hit.claim])
    if not pairs:
        return list(hits)
    parties = {claim_id for pair in pairs for claim_id in pair}
    by_id = {hit.item.id: hit for hit in hits}
    missing = (
        visible_claims(actor)
        .filter(scope.as_filter(actor), pk__in=parties)
        .exclude(pk__in=[hit.claim.pk for hit in hits if hit.claim])
    )
    by_id |= {hit.item.id: hit for hit in load_claims(missing)}
    known = [(str(new), str(old)) for new, old in pairs if {str(new), str(old)} <= by_id.keys()]
    placed: dict[str, Hit] = {}
    for hit in hits:
        group = {hit.item.id}.union(*(pair for pair in known if hit.item.id in pair))
        for party in sorted(group, key=lambda each: by_id[each].item.at, reverse=True):
            placed.setdefault(party, _marked(by_id[party], known))
    return list(placed.values())


def _marked(hit: Hit, pairs: list[tuple[str, str]]) -> Hit:
    newer = [new for new, old in pairs if old == hit.item.id]
    older = [old for new, old in pairs if new == hit.item.id]
    if not (newer or older):
        return hit
    return hit.changed(disputed=True, newer_rivals=newer, older_rivals=older)


def _claim_item(
    claim: Claim, citations: list[Citation], anchors: list[Anchor], disputed: bool
) -> Item:
    # First comes the quote that gave it its basis.
    citations = sorted(
        (each for each in citations if each.source_id and not each.is_corrected),
        key=lambda citation: citation.origin not in _ORIGINS_OF.get(claim.basis, ()),
    )
    return Item(
        id=str(claim.pk),
        kind=Claim.Kind(claim.kind),
        text=claim.text,
        status=Claim.Status(claim.status),
        citations=[describe_citation(citation) for citation in citations[:_CITATIONS_SHOWN]],
        basis=claim.rests_on,
        applies_when=claim.applies_when or None,
        anchors=[describe_anchor(anchor) for anchor in anchors],
        possibly_outdated=any(anchor.is_gone for anchor in anchors),
        disputed=disputed,
        folder=claim.folder or None,
        branch=claim.branch or None,
        origin=Claim.Proposer(claim.origin),
        author=claim.author.username,
        at=claim.valid_from,
        repository=claim.repository.key if claim.repository else None,
        environment=claim.environment or None,
        url=link_to(claim),
    )


def _passage_item(actor: Actor, row: Mapping[str, Any], terms: Mapping[str, float]) -> Item:
    slug = actor.brain.slug if row["source__brain"] == actor.brain.pk else PERSONAL_SLUG
    url = link_to_passage(slug, row["source"], row["position"], row["source__kind"])
    text = clip(row["entry__excerpt"] or row["text"], _PASSAGE_CHARACTERS)
    ref = row["ref"] or row["source__ref"] or row["source__path"] or None
    offset, match = _best_line(text, terms) if row["source__path"] else (0, None)
    line = row["line"]
    if row["kind"] == Passage.Kind.OUTLINE:
        if place := _LINE_NUMBER.search(text.split("\n")[offset]):
            line = int(place[1]) or line
    elif line and not row["entry__excerpt"]:
        line += offset
    return Item(
        id=f"{row['source']}:{row['position']}",
        kind="passage",
        text=text,
        status=None,
        citations=[CitationOutput(source=row["source"], ref=ref, quote=text, url=url)],
        # A session's title is its first prompt, which curation may have taken out of recall.
        title="A session" if row["source__kind"] == Source.Kind.SESSION else row["source__title"],
        path=row["source__path"] or None,
        page=row["page"],
        line=line,
        match=match,
        folder=row["entry__folder"] or None,
        origin=Origin(row["origin"]),
        author=row["speaker"] or row["source__author__username"],
        at=row["at"] or row["source__created_at"],
        repository=row["source__repository__key"],
        environment=row["source__environment"] or None,
        url=url,
    )


def _best_line(text: str, terms: Mapping[str, float]) -> tuple[int, str]:
    """Return the offset and text of the line that matches the terms best."""
    # A stem begins its word, but for a last "i" that stands for a "y".
    stems = {term.removeprefix(EXACT).removesuffix("i"): score for term, score in terms.items()}
    lines = text.split("\n")
    scores = [sum(s for stem, s in stems.items() if stem in line) for line in map(fold, lines)]
    offset = scores.index(max(scores))
    return offset, lines[offset].strip()[:_MATCH_CHARACTERS]
