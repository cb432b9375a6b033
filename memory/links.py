"""Links to the portal, and short ids: a claim or source may be named by its first digits."""

import re
from collections.abc import Callable
from typing import Annotated
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from pydantic import BeforeValidator, ValidationInfo, WithJsonSchema

from brains.core.actors import Actor
from brains.core.errors import Invalid, NotFound
from memory.access import id_starts_with, visible_claims, visible_sources
from memory.models import Attachment, Claim, Comment, Page, Passage, Proposal, Source
from memory.models.sources import passage_path

SHORT_ID_CHARACTERS = 8
MATCHES_SHOWN = 5
_DIGITS = re.compile(rf"[0-9a-f]{{{SHORT_ID_CHARACTERS},32}}", re.IGNORECASE)
_CLAIM_LINK = re.compile(r"/(?:c|claims)/([0-9a-f]{8})")
_PASSAGE_LINK = re.compile(r"/s/([0-9a-f]{8})/([0-9]{1,9})")

Rows = QuerySet[Claim] | QuerySet[Source]


# By the format "uuid" alone, a client would refuse a short id.
_SHORT = {"type": "string", "pattern": f"^[0-9a-fA-F-]{{{SHORT_ID_CHARACTERS},36}}$"}
_SCHEMA = WithJsonSchema({"anyOf": [{"type": "string", "format": "uuid"}, _SHORT]})


def link_to(target: Attachment | Claim | Comment | Page | Passage | Proposal | Source) -> str:
    """Return the absolute address of its page in the portal."""
    return f"{settings.PUBLIC_URL}{target.get_absolute_url()}"


def link_to_passage(slug: str, source_id: UUID, position: int, kind: str) -> str:
    return f"{settings.PUBLIC_URL}{passage_path(slug, source_id, position, kind)}"


def short_id(key: UUID | str) -> str:
    return str(key)[:SHORT_ID_CHARACTERS]


def short_link(item_id: str) -> str:
    """Return a short address for a claim's id, or for a passage's `source:position`."""
    key, _, position = item_id.partition(":")
    # Written out, because `reverse` costs more than all the rest of rendering an item.
    path = f"s/{short_id(key)}/{position}" if position else f"c/{short_id(key)}"
    return f"{settings.PUBLIC_URL}/{path}"


def is_id(text: str) -> bool:
    """Return whether it is a whole id, or enough of the start of one."""
    return bool(_DIGITS.fullmatch(text.replace("-", "")))


def ids_starting_with(rows: Rows, prefix: str) -> list[UUID]:
    matches = rows.filter(id_starts_with(prefix)).order_by("created_at")
    return list(matches.values_list("pk", flat=True)[:MATCHES_SHOWN])


def resolve_id(rows: Rows, text: str) -> UUID:
    """Return the id of the one row that `text` names. Pass only rows that the caller may see."""
    noun = rows.model._meta.verbose_name
    if not is_id(text):
        raise Invalid(_not_an_id(text))
    matches = ids_starting_with(rows, text)
    if not matches:
        raise NotFound(f"There is no such {noun} in this Brain: no id begins with {text}.")
    if len(matches) > 1:
        raise Invalid(
            f"The id {text} is ambiguous. Give more of it, to name one {noun} of these: "
            f"{', '.join(map(str, matches))}."
        )
    return matches[0]


def _not_an_id(text: str) -> str:
    if link := _CLAIM_LINK.search(text):
        return f"That is a link. The claim's id is {link[1]}."
    if link := _PASSAGE_LINK.search(text):
        return f"That is a passage's link. Call source.inspect with id {link[1]}, start {link[2]}."
    source, _, position = text.partition(":")
    if is_id(source) and position.isdecimal():
        return "That names a passage. Call source.inspect with its two parts as `id` and `start`."
    return f"That is not an id. Give its first {SHORT_ID_CHARACTERS} characters, or all of it."


def _expand_among(visible: Callable[[Actor], Rows]) -> BeforeValidator:
    """Make a short id whole while the input is parsed, so that handlers see only whole ones."""

    def expand(value: object, info: ValidationInfo) -> object:
        if not isinstance(value, str):
            return value
        try:
            return UUID(value)
        except ValueError:
            if not is_id(value) or info.context is None:
                raise ValueError(_not_an_id(value)) from None
        return resolve_id(visible(info.context), value)

    return BeforeValidator(expand)


ClaimId = Annotated[UUID, _expand_among(visible_claims), _SCHEMA]
SourceId = Annotated[UUID, _expand_among(visible_sources), _SCHEMA]
