"""Base classes and field types that every app's schemas share."""

import re
from datetime import UTC, datetime
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin
from uuid import UUID

from django.core import signing
from django.db.models import Model, QuerySet
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, ValidationInfo

from brains.core.errors import invalid_argument
from brains.models import Brain
from recollect_client._shared.redaction.scrubbing import OWN_TAGS, redact, strip_private
from recollect_client._shared.remotes import normalise_remote

Host = Annotated[str, StringConstraints(pattern=r"^[a-z0-9-]{1,40}$")]
# A name or a digest that is only looked up or compared.
Key = Annotated[str, StringConstraints(max_length=500)]
LongText = Annotated[str, StringConstraints(max_length=5_000_000)]
# Above every limit on a file's size, since those give a more helpful error.
Base64 = Annotated[str, StringConstraints(max_length=16 * 1024 * 1024)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Commit = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{0,64}$")]

_CLOSING_TAG = re.compile(rf"</(?:private|{OWN_TAGS})\s*>", re.IGNORECASE)

RowT = TypeVar("RowT", bound=Model)


def scrub_written(text: str) -> str:
    """Remove secrets and private spans from text that somebody chose to store.

    In capture, an unclosed `<private>` hides all that follows. A document may merely mention
    the tag, so here it hides nothing.
    """
    end = max((tag.end() for tag in _CLOSING_TAG.finditer(text)), default=0)
    return redact(strip_private(text[:end]) + text[end:])


def scrubbed(limit: int) -> AfterValidator:
    """Return a validator that scrubs text, then cuts it: a marker can outgrow its secret."""
    return AfterValidator(lambda text: scrub_written(text).strip()[:limit])


def require_content(text: str) -> str:
    if not text:
        raise ValueError("There is no text: it is empty, or all of it is private")
    return text


def _as_utc(moment: datetime) -> datetime:
    if not 1000 <= moment.year <= 9000:
        raise ValueError("The year must be between 1000 and 9000")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def _as_repository_key(remote: str, info: ValidationInfo) -> str:
    if not (key := normalise_remote(remote)):
        raise ValueError("Give a git remote, such as git.example/acme/shop")
    # As in "shop" or "acme/shop", which people and models write for a repository that they know.
    is_short = re.fullmatch(r"[\w.-]+|[\w-]+/[\w./-]+", key)
    return _full_key(key, info.context.brain) if is_short and info.context else key[:300]


def _full_key(name: str, brain: Brain) -> str:
    """Return the key of the Brain's repository that a short name stands for, or else the name."""
    if brain.repositories.filter(aliases__key=name).exists():
        return name
    found = brain.repositories.filter(aliases__key__iendswith=f"/{name}").distinct()[:5]
    if len(keys := [repository.key for repository in found]) > 1:
        raise ValueError(f"Several repositories have that name. Choose from {', '.join(keys)}")
    return keys[0] if keys else name[:300]


def _as_relative_path(path: str) -> str:
    path = path.removeprefix("./").removesuffix("/")
    if not {"", ".", ".."}.isdisjoint(path.split("/")):
        raise ValueError("Give a path relative to the repository's root, such as src/app.py")
    return scrub_written(path)[:500]


def _as_slug(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise ValueError("Give a name of letters, digits, dashes and underscores")
    return name


Moment = Annotated[datetime, AfterValidator(_as_utc)]
RepositoryKey = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=300),
    AfterValidator(_as_repository_key),
]
Environment = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=60),
    AfterValidator(lambda label: scrub_written(label).lower()[:60]),
]
Label = Annotated[str, StringConstraints(max_length=200), scrubbed(200)]
RelativePath = Annotated[str, StringConstraints(max_length=500), AfterValidator(_as_relative_path)]
Slug = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=60), AfterValidator(_as_slug)
]


class StrictModel(BaseModel):
    # A misspelt argument must fail loudly: ignoring `repo=` would silently widen a scope.
    model_config = ConfigDict(extra="forbid", frozen=True)


class Input(StrictModel):
    task: UUID | None = Field(None, description="A task's id, or an id from workspace.begin.")

    @classmethod
    def list_fields(cls) -> set[str]:
        """Return the names of the fields that take a list."""
        return {name for name, field in cls.model_fields.items() if _is_list(field.annotation)}


class WriteInput(Input):
    request_id: str | None = Field(
        None, min_length=1, max_length=200, description="Makes a retry return the first result."
    )


class PageInput(Input):
    cursor: Key | None = Field(None, description="The `next` of the previous page.")
    limit: int = Field(50, ge=1, le=200)


class Output(BaseModel):
    model_config = ConfigDict(
        frozen=True, from_attributes=True, json_schema_serialization_defaults_required=True
    )

    def for_model(self) -> dict[str, Any] | str:
        """Return what a language model should read, with each text once."""
        return self.model_dump(mode="json", exclude_none=True)


def _is_list(annotation: object) -> bool:
    origin = get_origin(annotation)
    if origin in (Union, UnionType, Annotated):
        return any(_is_list(option) for option in get_args(annotation))
    return origin is list


def paginate(
    rows: QuerySet[RowT], page: PageInput, *, by: str = "created_at"
) -> tuple[list[RowT], str | None]:
    """Return one page and the next one's cursor. Rows added meanwhile do not shift the pages."""
    salt = rows.model._meta.label
    if page.cursor:
        try:
            moment, last = signing.loads(page.cursor, salt=salt)
        except signing.BadSignature:
            raise invalid_argument(
                "cursor", "Pass the `next` of the previous page, unchanged."
            ) from None
        # The first condition lets an index start at the cursor, however deep the page.
        rows = rows.filter(**{f"{by}__lte": moment}).exclude(**{by: moment, "pk__gte": last})
    found = list(rows.order_by(f"-{by}", "-pk")[: page.limit + 1])
    if len(found) <= page.limit:
        return found, None
    edge = found[page.limit - 1]
    return found[:-1], signing.dumps([getattr(edge, by).isoformat(), str(edge.pk)], salt=salt)
