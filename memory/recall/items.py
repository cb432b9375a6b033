"""Load claims and passages as the items that a caller sees, with the claims that dispute them."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import Q, QuerySet

from brains.core.actors import Actor
from brains.core.scopes import Scope
from brains.core.sql import columns_of, instance_from
from brains.models import Brain
from memory.access import passages_visible_to, visible_claims
from memory.claims.schemas import CitationOutput
from memory.claims.selectors import describe_anchor, describe_citation
from memory.language.terms import EXACT, fold
from memory.links import link_to, link_to_passage
from memory.models import RECALLED, Anchor, Basis, Citation, Claim, Origin, Passage, Source
from memory.recall.marks import fields_for_passage, marks_by_source
from memory.recall.schemas import Item
from memory.search.candidates import Candidate
from memory.search.sql import fetch, prefer_indexes
from recollect_client._shared.text import clip

_PASSAGE_CHARACTERS = 2000
_CITATIONS_SHOWN = 5
_MATCH_CHARACTERS = 300
_ORIGINS_OF: dict[str, tuple[Origin, ...]] = {
    Basis.PERSON: (Origin.USER, Origin.DOCUMENT),
    Basis.RESULT: (Origin.LOCAL,),
    Basis.FINDING: (Origin.AGENT,),
}
_LINE_NUMBER = re.compile(r" \(line (\d+)\)$")

PartT = TypeVar("PartT", Citation, Anchor)


# These are SQL because building them as querysets took half of a recall's time. They hold no access
# rule: `memory.access` chooses the rows. Subqueries and OFFSET keep the planner to key look-ups.
_CLAIMS = f"""
    SELECT {columns_of(Claim, "claim")},
        (SELECT slug FROM brains_brain WHERE id = claim.brain_id),
        (SELECT username FROM auth_user WHERE id = claim.author_id),
        (SELECT key FROM brains_repository WHERE id = claim.repository_id),
        (SELECT count(*) > 0 FROM memory_feedback
            WHERE claim_id = claim.id AND NOT is_dismissed AND verdict <> 'helped')
    FROM memory_claim AS claim WHERE id = ANY(%s::uuid[])
"""
_PASSAGES = """
    SELECT passage.id, source_id, position, text, ref, origin, speaker, kind, line, page, at,
        entry.*, source.*
    FROM memory_passage AS passage, LATERAL (
        SELECT excerpt, folder FROM memory_entry WHERE passage_id = passage.id OFFSET 0
    ) AS entry, LATERAL (
        SELECT kind AS source_kind, ref AS source_ref, title, path, created_at,
            (SELECT slug FROM brains_brain WHERE id = source.brain_id) AS brain,
            environment, (SELECT username FROM auth_user WHERE id = source.author_id) AS author,
            (SELECT key FROM brains_repository WHERE id = source.repository_id) AS repository
        FROM memory_source AS source WHERE id = passage.source_id OFFSET 0
    ) AS source
    WHERE passage.id = ANY(%s::bigint[])
        AND (SELECT true FROM ({visible}) AS visible (id) WHERE visible.id = passage.id)
"""
_CONFLICTS = """
    SELECT claim_id, other_id FROM memory_conflict
    WHERE claim_id = ANY(%(ids)s::uuid[]) OR other_id = ANY(%(ids)s::uuid[])
"""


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
    statement, values = _passages_query(actor.user, tuple(actor.readable_brain_ids))
    rows = fetch(statement, [list(terms), *values], named=True)
    marks = marks_by_source({row.source_id for row in rows if row.source_kind == Source.Kind.PAGE})
    hits = {row.id: Hit(_passage_item(row, terms[row.id]), passage_id=row.id) for row in rows}
    for row in rows:
        if row.source_id in marks:
            hits[row.id] = hits[row.id].changed(**fields_for_passage(row.id, marks[row.source_id]))
    return hits


@lru_cache(maxsize=1000)
def _passages_query(user: User, brains: tuple[int, ...]) -> tuple[str, Any]:
    """Return `_PASSAGES` with the access rule's own SQL in it, and the rule's values."""
    visible = passages_visible_to(user, brains).order_by().values("pk")
    statement, values = visible.query.sql_with_params()
    return _PASSAGES.format(visible=statement), values


@prefer_indexes()
def load_claims(claims: QuerySet[Claim]) -> list[Hit]:
    """Load the claims with their citations and anchors, in the queryset's order."""
    if not (ids := list(claims.values_list("pk", flat=True))):
        return []
    citations, anchors = _parts_of(ids, Citation), _parts_of(ids, Anchor, "NOT is_dismissed")
    hits = {}
    for *values, slug, author, repository, disputed in fetch(_CLAIMS, [ids]):
        claim = instance_from(Claim, values)
        claim.brain = Brain.from_db(connection.alias, ["id", "slug"], [claim.brain_id, slug])
        for citation in citations[claim.pk]:
            citation.claim = claim
        cited = citations[claim.pk]
        item = _claim_item(claim, cited, anchors[claim.pk], author, repository, disputed)
        hits[claim.pk] = Hit(item, claim, cited)
    return [hits[pk] for pk in dict.fromkeys(ids) if pk in hits]


def _parts_of(ids: list[UUID], model: type[PartT], where: str = "true") -> dict[UUID, list[PartT]]:
    """Return each claim's citations or anchors, oldest first."""
    parts = defaultdict(list)
    statement = f"""
        SELECT {columns_of(model, "part")} FROM {model._meta.db_table} AS part
        WHERE claim_id = ANY(%s::uuid[]) AND {where} ORDER BY claim_id, id
    """
    for row in fetch(statement, [ids]):
        part = instance_from(model, row)
        parts[part.claim_id].append(part)
    return parts


def disputed_pairs(actor: Actor, claims: Sequence[Claim]) -> list[tuple[UUID, UUID]]:
    """Return the ids, the newer first, of each dispute that one of these claims is party to."""
    ids = [claim.pk for claim in claims]
    # There are seldom any, so the parties are checked by a second query and not by joins.
    if not (pairs := fetch(_CONFLICTS, {"ids": ids}) if ids else []):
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
    if missing := parties - {hit.claim.pk for hit in hits if hit.claim}:
        rivals = visible_claims(actor).filter(scope.as_filter(actor), pk__in=missing)
        by_id |= {hit.item.id: hit for hit in load_claims(rivals)}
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
    claim: Claim,
    citations: list[Citation],
    anchors: list[Anchor],
    author: str,
    repository: str | None,
    disputed: bool,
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
        author=author,
        at=claim.valid_from,
        brain=claim.brain.slug,
        repository=repository,
        environment=claim.environment or None,
        url=link_to(claim),
    )


def _passage_item(row: Any, terms: Mapping[str, float]) -> Item:
    url = link_to_passage(row.brain, row.source_id, row.position, row.source_kind)
    text = clip(row.excerpt or row.text, _PASSAGE_CHARACTERS)
    ref = row.ref or row.source_ref or row.path or None
    offset, match = _best_line(text, terms) if row.path else (0, None)
    line = row.line
    if row.kind == Passage.Kind.OUTLINE:
        if place := _LINE_NUMBER.search(text.split("\n")[offset]):
            line = int(place[1]) or line
    elif line and not row.excerpt:
        line += offset
    return Item(
        id=f"{row.source_id}:{row.position}",
        kind="passage",
        text=text,
        status=None,
        citations=[CitationOutput(source=row.source_id, ref=ref, quote=text, url=url)],
        # A session's title is its first prompt, which curation may have taken out of recall.
        title="A session" if row.source_kind == Source.Kind.SESSION else row.title,
        path=row.path or None,
        page=row.page,
        line=line,
        match=match,
        folder=row.folder or None,
        origin=Origin(row.origin),
        author=row.speaker or row.author,
        at=row.at or row.created_at,
        brain=row.brain,
        repository=row.repository,
        environment=row.environment or None,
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
