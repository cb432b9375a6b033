"""The live lists of claims that pages embed. Each is read for its reader, and never stored."""

from django.db.models import Q, QuerySet
from django.template.loader import render_to_string
from pydantic import Field

from brains.access import access_repository
from brains.core.actors import Actor
from brains.core.errors import Forbidden, Invalid, NotFound
from brains.core.operation import parse
from brains.core.schemas import Label, RelativePath
from brains.core.scopes import ScopedInput, resolve_scope
from memory.models import Claim
from memory.wiki.markup.claim_lists import fault
from memory.wiki.topics import claims_about, current_claims

_OPTIONS = ("folder", "subject", "repository", "environment", "kind", "limit")


class _Options(ScopedInput):
    folder: RelativePath | None = None
    subject: Label | None = None
    kind: Claim.Kind | None = None
    limit: int = Field(10, ge=1, le=50)


def render_claim_list(actor: Actor, block: str, new_tab: bool) -> str:
    """Return the HTML of the claims that a block's options select, or of what is wrong with it."""
    try:
        options = parse(_Options, _read_options(block), actor)
        claims = _select(actor, options)
    except (Forbidden, Invalid, NotFound) as error:
        return fault(error.message)
    ordered = claims.select_related("brain", "author").order_by("-pinned", "-valid_from", "pk")
    shown = list(ordered[: options.limit])
    context = {
        "options": options,
        "claims": shown,
        "total": claims.count() if len(shown) == options.limit else len(shown),
        "new_tab": new_tab,
    }
    return render_to_string("wiki/_claim_list.html", context)


def _read_options(block: str) -> dict[str, str]:
    options: dict[str, str] = {}
    for line in filter(str.strip, block.splitlines()):
        name, _, value = (part.strip() for part in line.partition(":"))
        name, value = name.lower(), value.strip("\"'`")
        if name not in _OPTIONS:
            raise Invalid(f"“{name[:60]}” is not an option. Choose from {', '.join(_OPTIONS)}.")
        if not value or name in options:
            raise Invalid(f"Give “{name}” one value, after a colon.")
        options[name] = value.removesuffix("/") if name == "folder" else value
    if options.keys().isdisjoint(("folder", "subject", "repository")):
        raise Invalid("Name a folder, a subject or a repository, as in “folder: billing”.")
    return options


def _select(actor: Actor, options: _Options) -> QuerySet[Claim]:
    claims = current_claims(actor, resolve_scope(actor, options)).filter(branch="")
    if options.repository:
        claims = claims.filter(repository=access_repository(actor, options.repository))
    if options.kind:
        claims = claims.filter(kind=options.kind)
    else:
        claims = claims.exclude(kind=Claim.Kind.HANDOVER)
    claims = claims_about(claims, subject=options.subject)
    if not options.folder:
        return claims
    holds_there = Q(folder=options.folder) | Q(folder__startswith=f"{options.folder}/")
    of_its_files = claims_about(claims, folder=options.folder).values("pk")
    return claims.filter(holds_there | Q(pk__in=of_its_files))
