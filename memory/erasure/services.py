from collections import Counter
from typing import Any

from django.conf import settings
from django.db.models import Q

from brains.actors import Actor, Right
from brains.blotting import MARK
from brains.erasure import Erasure, erase, record_erasure, run_erasers
from brains.errors import Invalid
from brains.models import Tombstone
from brains.text_prints import print_of
from memory.access import access_claim, access_source
from memory.erasure import schemas
from memory.erasure.matches import Match, find_all, find_readable
from memory.models import Claim, Embedding, Passage

_MATCHES_SHOWN = 50


def erase_claim(actor: Actor, payload: schemas.EraseInput) -> schemas.ErasedOutput:
    claim = access_claim(actor, payload.id)
    if claim.author_id != actor.user.pk:
        actor.require(Right.MANAGE)
    return _erase(actor, Erasure(claim.brain, Tombstone.Kind.CLAIM, {claim.pk}), payload.preview)


def erase_source(actor: Actor, payload: schemas.EraseSourceInput) -> schemas.ErasedOutput:
    source = access_source(actor, payload.id)
    if source.author_id != actor.user.pk:
        actor.require(Right.MANAGE)
    return _erase(actor, Erasure(source.brain, Tombstone.Kind.SOURCE, {source.pk}), payload.preview)


def erase_text(actor: Actor, payload: schemas.EraseTextInput) -> schemas.ErasedOutput:
    if payload.text.casefold() in MARK:
        raise Invalid(f"text: That is part of the mark {MARK}, which erasure itself leaves.")
    literal, personal = payload.text, actor.personal_brain
    matches = list({m.subject: m for m in find_readable(actor, actor.brain, literal)}.values())
    counts = Counter(match.table.counted_as for match in matches)
    counts["vectors"] = _count_vectors(matches)
    erasure = Erasure(actor.brain, Tombstone.Kind.TEXT, text=literal)
    # The excerpts of a real erasure would hand the text back, to be logged or stored.
    shown = [_describe(match) for match in matches[:_MATCHES_SHOWN]] if payload.preview else []
    if not payload.preview:
        spellings = (match.found[0] for match in find_all(actor.brain, literal))
        distinct = {" ".join(each.split()).lower(): each for each in (literal, *spellings)}
        erasure.prints = [print_of(spelling) for spelling in distinct.values()]
        run_erasers(actor, erasure)
    erasure.counts = counts
    record_erasure(actor, erasure, preview=payload.preview)
    elsewhere = (
        find_readable(actor, personal, literal) if personal and personal != actor.brain else ()
    )
    return schemas.ErasedOutput(
        preview=payload.preview, matches=shown, in_personal_brain=any(elsewhere), **counts
    )


def _count_vectors(matches: list[Match]) -> int:
    passages, claims = ([m.row for m in matches if isinstance(m.row, k)] for k in (Passage, Claim))
    return Embedding.objects.filter(
        Q(entry__passage__in=passages) | Q(entry__claim__in=claims)
    ).count()


def _describe(match: Match) -> schemas.MatchOutput:
    before, text, after = match.excerpt
    page: Any = next(
        (
            each
            for each in (match.subject, getattr(match.row, "claim", None))
            if hasattr(each, "get_absolute_url")
        ),
        None,
    )
    return schemas.MatchOutput(
        kind=str(match.subject._meta.verbose_name),
        before=before,
        text=text,
        after=after,
        url=settings.PUBLIC_URL + page.get_absolute_url() if page else None,
    )


def _erase(actor: Actor, erasure: Erasure, preview: bool) -> schemas.ErasedOutput:
    erase(actor, erasure, preview=preview)
    return schemas.ErasedOutput(preview=preview, **erasure.counts)
