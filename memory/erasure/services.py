from brains.actors import Actor, Right
from brains.erasure import MARK, Erasure, erase
from brains.errors import Invalid
from brains.models import Tombstone
from memory.access import access_claim, access_source
from memory.erasure import schemas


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
    return _erase(
        actor, Erasure(actor.brain, Tombstone.Kind.TEXT, text=payload.text), payload.preview
    )


def _erase(actor: Actor, erasure: Erasure, preview: bool) -> schemas.ErasedOutput:
    erase(actor, erasure, preview=preview)
    return schemas.ErasedOutput(preview=preview, **erasure.counts)
