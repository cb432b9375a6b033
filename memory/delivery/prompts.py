"""Find the memory that matches a prompt, a file, a command or an error."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import or_

from django.db.models import Q, QuerySet

from memory.access import recall_threshold
from memory.delivery.exchanges import settling_exchange
from memory.delivery.matches import Match, measure
from memory.delivery.recipients import Recipient
from memory.language import errors
from memory.language.folders import folders_above
from memory.language.sentences import is_question
from memory.language.shell import command_names, mentions_command
from memory.language.terms import topic_terms, without_slash_command
from memory.models import RECALLED, Citation, Claim, Passage, Source, Trait
from memory.recall.items import Hit, load_claims, load_passages
from memory.recall.schemas import DEFAULT_LIMIT
from memory.recall.selection import select, without_overridden
from memory.search.candidates import Candidate
from memory.search.index import file_keys, folder_keys
from memory.search.query import Channel, Cut
from memory.search.ranking import Ranking, Search, rank
from memory.search.sql import fetch, prefer_indexes
from recollect_client._shared.text import clip

MOST_ITEMS = 3
_PASSAGE_CHARACTERS = 800
_MOST_CHARACTERS = 16_000  # Of a prompt, or of a command's output.

_MOST_CLAIMS = 6
_MOST_FOR_A_COMMAND = 3
_MOST_SCANNED = 200
_RULINGS = Claim.Kind.having(Trait.RULING)
_KINDS_AND_TEXTS = """
    SELECT id, kind, text, (SELECT kind FROM memory_source WHERE id = claim.learned_from_id)
    FROM memory_claim AS claim WHERE id = ANY(%s::uuid[])
"""


def match_prompt(recipient: Recipient, prompt: str) -> list[Hit]:
    """Return strong matches, the rules of folders that it names, and an earlier exchange."""
    prompt = without_slash_command(prompt)
    opening = clip(prompt, _MOST_CHARACTERS)
    if not topic_terms(opening):
        return []
    search = Search(
        query=prompt,
        limit=DEFAULT_LIMIT,
        threshold=recall_threshold(recipient.actor.brain),
        folder=recipient.folder,
    )
    ranking = rank(recipient.corpus, search)
    related = [each for each in ranking.candidates if not each.cut]
    strong = _strong_claims(recipient, ranking, related, opening)
    strong |= _strong_passages(recipient, ranking, related, opening)
    for each in related:
        each.cut = None if each in strong else Cut.UNRELATED
    hits = []
    if strong:
        selected, _ = select(recipient.actor, ranking, MOST_ITEMS, received=recipient.received_ids)
        hits = [_shortened(hit) for hit in selected.values()]
    if named := [path for path in ranking.focus if path != recipient.folder]:
        nearest = map(_shortened, _match_folders(recipient, named))
        hits = without_overridden(list({r.item.id: r for r in (*hits, *nearest)}.values()), named)
    if len(hits) < MOST_ITEMS:
        in_sessions = replace(search, query=opening, vectors=ranking.vectors)
        hits += settling_exchange(recipient, in_sessions)
    return hits


def _strong_claims(
    recipient: Recipient, ranking: Ranking, related: Sequence[Candidate], prompt: str
) -> set[Candidate]:
    by_id = {each.claim_id: each for each in related if each.claim_id}
    if not by_id:
        return set()
    strong = []
    for pk, kind, text, source_kind in fetch(_KINDS_AND_TEXTS, [list(by_id)]):
        match = measure(by_id[pk], ranking)
        if kind == Claim.Kind.FIX and source_kind != Source.Kind.COMMIT:
            is_strong = errors.brings_error(prompt, text)
        else:
            margin = 0.15 if match.names else 0.25
            is_strong = match.names_code or match.is_close(margin=margin, share=0.2)
        if is_strong and kind != Claim.Kind.HANDOVER:
            strong.append(pk)
    # Most prompts have no strong match, so the costly check of what may be pushed comes last.
    if not strong:
        return set()
    return {
        by_id[pk] for pk in recipient.claims().filter(pk__in=strong).values_list("pk", flat=True)
    }


def _strong_passages(
    recipient: Recipient, ranking: Ranking, related: Sequence[Candidate], prompt: str
) -> set[Candidate]:
    """Pick the commits that explain a name, and the one passage that best answers a question."""
    by_id = {each.passage_id: each for each in related if each.passage_id}
    loaded_files = recipient.loaded_files
    if ids := [pk for pk, each in by_id.items() if each.path in loaded_files]:
        loaded = Passage.objects.filter(pk__in=ids, source__repository__isnull=False)
        for pk in loaded.values_list("pk", flat=True):
            del by_id[pk]
    commits, answers, asks = [], [], is_question(prompt)
    for each in by_id.values():
        match = measure(each, ranking)
        if each.source_kind == Source.Kind.COMMIT and match.names_code:
            commits.append(each)
        elif _answers(match, each.source_kind, asks=asks):
            answers.append(each)
    return {*commits, *answers[:1]}


def _answers(match: Match, source_kind: str, *, asks: bool) -> bool:
    # The agent can read the code for itself.
    if source_kind == Source.Kind.OUTLINE:
        return False
    if asks and match.is_close(margin=0.25, share=0.5):
        return True
    return len(match.words) > 2 and match.is_close(margin=0.4, share=0.6)


def _shortened(hit: Hit) -> Hit:
    """Cut a long passage down to the part from its best line on."""
    text = hit.item.text
    if hit.claim or len(text) <= _PASSAGE_CHARACTERS:
        return hit
    start = min(max(text.find(hit.item.match or ""), 0), len(text) - _PASSAGE_CHARACTERS)
    start = text.rfind("\n", 0, start) + 1 if "\n" in text[:start] else start
    end = start + _PASSAGE_CHARACTERS
    return hit.changed(text="…" * bool(start) + text[start:end] + "…" * (end < len(text)))


@prefer_indexes()
def match_files(recipient: Recipient, paths: list[str]) -> list[Hit]:
    """Return the claims for these files, then those for their folders, rulings first."""
    own = file_keys(paths)
    linked = recipient.unread_claims().filter(entry__link_keys__overlap=[*own, *folder_keys(paths)])
    # A handover only lists its files.
    claims = linked.exclude(kind=Claim.Kind.HANDOVER).alias(is_own=Q(entry__link_keys__overlap=own))
    claims = claims.filter(folder__in=_folders_of(paths))
    hits = load_claims(_rulings_first(claims, "-is_own", "-folder")[:_MOST_CLAIMS])
    return without_overridden(hits, paths) + _nearest_instructions(recipient, paths)


def _match_folders(recipient: Recipient, paths: Sequence[str]) -> list[Hit]:
    """Return the rules that belong to the folders of these paths, the nearest first."""
    claims = recipient.unread_claims().filter(folder__in=_folders_of(paths) - {""})
    rulings = claims.filter(Q(kind__in=_RULINGS) | Q(standing=True))
    hits = load_claims(rulings.order_by("-folder", "-valid_from")[:_MOST_CLAIMS])
    return without_overridden(hits, paths) + _nearest_instructions(recipient, paths)


def _nearest_instructions(recipient: Recipient, paths: Sequence[str]) -> list[Hit]:
    """Return the opening of the nearest folder's instruction file, unless claims quote it."""
    if not (folders := _folders_of(paths) - {""}):
        return []
    openings = recipient.corpus.entries().exclude(folder="").filter(folder__in=folders, position=0)
    nearest = openings.exclude(source__path__in=recipient.loaded_files).order_by("-folder").first()
    passage_id = nearest.passage_id if nearest else None
    if passage_id is None or passage_id in recipient.received_ids:
        return []
    if Citation.objects.filter(passage=passage_id, claim__status__in=RECALLED).exists():
        return []
    return list(load_passages(recipient.actor, {passage_id: {}}).values())


def _folders_of(paths: Sequence[str]) -> set[str]:
    return {folder for path in paths for folder in folders_above(path.rstrip("/"))}


@prefer_indexes()
def match_command(recipient: Recipient, command: str) -> list[Hit]:
    """Return the rules and traps that name this command."""
    if not (names := command_names(command)):
        return []
    words = {word for name in names for word in name.split()} - {"git", "run"}
    holds_one = reduce(or_, (Q(entry__excerpt__icontains=word) for word in words))
    claims = recipient.unread_claims().filter(holds_one)
    if recipient.folder:
        claims = claims.filter(folder__in=folders_above(recipient.folder))
    claims = claims.filter(kind__in=Claim.Kind.having(Trait.CAUTION))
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


@prefer_indexes()
def match_failure(recipient: Recipient, output: str) -> list[Hit]:
    """Return the claims that say what to do about this very error."""
    output = clip(output, _MOST_CHARACTERS)
    error = errors.error_line(output) or errors.last_line(output)[: errors.ERROR_CHARACTERS]
    search = Search(
        query=error,
        limit=DEFAULT_LIMIT,
        threshold=recall_threshold(recipient.actor.brain),
        channels=(Channel.EXACT, Channel.KEYWORD),
        needs_topic=True,
    )
    ranking = rank(recipient.corpus.claims_of(*Claim.Kind.having(Trait.REMEDY)), search)
    alike, _ = select(recipient.actor, ranking, search.limit, received=recipient.received_ids)
    hits = [hit for hit in alike.values() if errors.is_about_error(hit.item.text, error)]
    allowed = set(recipient.claims().filter(pk__in=[hit.item.id for hit in hits]).only("pk"))
    return [hit for hit in hits if hit.claim in allowed][:_MOST_CLAIMS]


def _rulings_first(claims: QuerySet[Claim], *before: str) -> QuerySet[Claim]:
    claims = claims.alias(is_ruling=Q(kind__in=_RULINGS))
    return claims.order_by(*before, "-is_ruling", "-valid_from")
