"""What an action brings: the claims for a file, the rules for a command, the fix for an error."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet

from memory.delivery.recipients import Recipient
from memory.folders import folders_above
from memory.language.commands import command_names, mentions_command
from memory.language.errors import ERROR_CHARACTERS, error_line, is_about_error, last_line
from memory.models import RECALLED, Citation, Claim
from memory.policies.selectors import recall_threshold
from memory.recall.focus import without_overridden
from memory.recall.items import Found, load_claims, load_passages
from memory.recall.ranking import Search, rank
from memory.recall.schemas import DEFAULT_LIMIT, Channel
from memory.recall.selection import select
from memory.recall.ties import file_keys, folder_keys
from recollect_client._text import clip

_MOST_CLAIMS = 6
_MOST_FOR_A_COMMAND = 3
_MOST_SCANNED = 200
_OUTPUT_CHARACTERS = 16_000
_REMEDIES = (Claim.Kind.FIX, Claim.Kind.INVESTIGATION, Claim.Kind.PROCEDURE, Claim.Kind.NOTE)
_RULINGS = (Claim.Kind.DECISION, Claim.Kind.CONSTRAINT)


def match_files(recipient: Recipient, paths: list[str]) -> list[Found]:
    """Return the claims for these files, then those for their folders, rulings first."""
    own = file_keys(paths)
    tied = recipient.unread_claims().filter(entry__ties__overlap=[*own, *folder_keys(paths)])
    # A handover only lists its files.
    claims = tied.exclude(kind=Claim.Kind.HANDOVER).alias(is_own=Q(entry__ties__overlap=own))
    claims = claims.filter(folder__in=_folders_of(paths))
    found = load_claims(_rulings_first(claims, "-is_own", "-folder")[:_MOST_CLAIMS])
    return without_overridden(found, paths) + _nearest_instructions(recipient, paths)


def match_folders(recipient: Recipient, paths: Sequence[str]) -> list[Found]:
    """Return the rules that belong to the folders of these paths, the nearest first."""
    claims = recipient.unread_claims().filter(folder__in=_folders_of(paths) - {""})
    rulings = claims.filter(Q(kind__in=_RULINGS) | Q(standing=True))
    found = load_claims(rulings.order_by("-folder", "-valid_from")[:_MOST_CLAIMS])
    return without_overridden(found, paths) + _nearest_instructions(recipient, paths)


def _nearest_instructions(recipient: Recipient, paths: Sequence[str]) -> list[Found]:
    """Return the opening of the nearest folder's instruction file, unless claims quote it."""
    if not (folders := _folders_of(paths) - {""}):
        return []
    openings = recipient.corpus.entries().exclude(folder="").filter(folder__in=folders, position=0)
    nearest = openings.exclude(source__path__in=recipient.loaded_files).order_by("-folder").first()
    if nearest is None or nearest.passage_id is None or nearest.passage_id in recipient.has_read:
        return []
    if Citation.objects.filter(passage=nearest.passage_id, claim__status__in=RECALLED).exists():
        return []
    return list(load_passages(recipient.actor, {nearest.passage_id: {}}).values())


def _folders_of(paths: Sequence[str]) -> set[str]:
    return {folder for path in paths for folder in folders_above(path.rstrip("/"))}


def match_command(recipient: Recipient, command: str) -> list[Found]:
    """Return the rules and traps that name this command."""
    if not (names := command_names(command)):
        return []
    words = {word for name in names for word in name.split()} - {"git", "run"}
    holds_one = reduce(or_, (Q(entry__excerpt__icontains=word) for word in words))
    claims = recipient.unread_claims().filter(holds_one)
    if recipient.folder:
        claims = claims.filter(folder__in=folders_above(recipient.folder))
    claims = claims.exclude(kind__in=[Claim.Kind.HANDOVER, Claim.Kind.FIX, Claim.Kind.FACT])
    rows = _rulings_first(claims).values_list("pk", "kind", "applies_when", "text")
    about = [
        pk
        for pk, kind, applies_when, text in rows[:_MOST_SCANNED]
        if any(
            mentions_command(f"{applies_when}\n{text}", name, is_rule=kind == Claim.Kind.CONSTRAINT)
            for name in names
        )
    ][:_MOST_FOR_A_COMMAND]
    return load_claims(_rulings_first(Claim.objects.filter(pk__in=about))) if about else []


def match_failure(recipient: Recipient, output: str) -> list[Found]:
    """Return the claims that say what to do about this very error."""
    output = clip(output, _OUTPUT_CHARACTERS)
    error = error_line(output) or last_line(output)[:ERROR_CHARACTERS]
    search = Search(
        query=error,
        limit=DEFAULT_LIMIT,
        threshold=recall_threshold(recipient.actor.brain),
        channels=(Channel.EXACT, Channel.KEYWORD),
        needs_topic=True,
    )
    ranking = rank(recipient.corpus.claims_of(*_REMEDIES), search)
    alike, _ = select(recipient.actor, ranking, search.limit, received=recipient.has_read)
    found = [row for row in alike.values() if is_about_error(row.item.text, error)]
    ids = [row.item.id for row in found]
    pushed = set(map(str, recipient.claims().filter(pk__in=ids).values_list("pk", flat=True)))
    return [row for row in found if row.item.id in pushed][:_MOST_CLAIMS]


def _rulings_first(claims: QuerySet[Claim], *before: str) -> QuerySet[Claim]:
    return claims.alias(is_ruling=Q(kind__in=_RULINGS)).order_by(
        *before, "-is_ruling", "-valid_from"
    )
