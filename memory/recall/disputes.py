"""Claims that seem to contradict each other are delivered together, with the newer first."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q

from brains.actors import Actor
from brains.prepared import Prepared, many, one
from memory.access import visible_claims
from memory.models import RECALLED, Claim, Conflict
from memory.recall.items import Found, load_claims


def _is_recalled(side: str) -> Q:
    is_readable = Q((f"{side}__trusted_at__isnull", False)) | Q((f"{side}__author", one("user")))
    return is_readable & Q((f"{side}__status__in", RECALLED))


_PAIRS = Prepared(
    Conflict.objects.filter(
        Q(claim__in=many("ids", "uuid")) | Q(other__in=many("ids", "uuid")),
        _is_recalled("claim"),
        _is_recalled("other"),
    ).values_list("claim", "other")
)


def disputed_pairs(actor: Actor, claims: Sequence[Claim]) -> list[tuple[UUID, UUID]]:
    """Return the ids, the newer first, of each dispute that one of these claims is party to."""
    return _PAIRS.rows(user=actor.user.pk, ids=[claim.pk for claim in claims]) if claims else []


def with_rivals(actor: Actor, rows: Sequence[Found], scope: Q) -> list[Found]:
    """Mark disputed claims, and put each in its place with its rivals that are in scope."""
    pairs = disputed_pairs(actor, [row.claim for row in rows if row.claim])
    if not pairs:
        return list(rows)
    parties = {claim_id for pair in pairs for claim_id in pair}
    by_id = {row.item.id: row for row in rows}
    missing = (
        visible_claims(actor)
        .filter(scope, pk__in=parties)
        .exclude(pk__in=[row.claim.pk for row in rows if row.claim])
    )
    by_id |= {row.item.id: row for row in load_claims(missing)}
    known = [(str(new), str(old)) for new, old in pairs if {str(new), str(old)} <= by_id.keys()]
    placed: dict[str, Found] = {}
    for row in rows:
        group = {row.item.id}.union(*(pair for pair in known if row.item.id in pair))
        for party in sorted(group, key=lambda each: by_id[each].item.at, reverse=True):
            placed.setdefault(party, _marked(by_id[party], known))
    return list(placed.values())


def _marked(row: Found, pairs: list[tuple[str, str]]) -> Found:
    newer = [new for new, old in pairs if old == row.item.id]
    older = [old for new, old in pairs if new == row.item.id]
    if not (newer or older):
        return row
    marks = {"disputed": True, "newer_rivals": newer, "older_rivals": older}
    return row._replace(item=row.item.model_copy(update=marks))
