"""Find the memory that matches a prompt, a file, a command or an error."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from django.db.models import Q, QuerySet

from memory.access import recall_threshold
from memory.delivery.exchanges import settling_exchange
from memory.delivery.matches import Match, Rule, find_strong
from memory.delivery.recipients import Recipient
from memory.language import errors
from memory.language.folders import folders_above
from memory.language.sentences import is_question
from memory.language.shell import command_names, mentions_command
from memory.language.terms import is_topical, terms_of, without_slash_command
from memory.models import RECALLED, Citation, Claim, Passage, Source, Trait
from memory.recall.items import Hit, load_claims, load_passages
from memory.recall.schemas import DEFAULT_LIMIT
from memory.recall.selection import select, without_overridden
from memory.search.candidates import Candidate
from memory.search.index import file_keys, folder_keys
from memory.search.query import Channel, Cut, Query, parse_query
from memory.search.query_vectors import GetVectors, embed_if_needed
from memory.search.ranking import Search, rank, shortlist
from memory.search.scoring import focus_of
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
# Most files and commands concern nothing, which these tell for a fraction of a queryset's cost.
_LINKED_CLAIMS = f"""
    SELECT claim_id FROM (
        SELECT claim_id, partition_id FROM memory_entry
        WHERE link_keys IS NOT NULL AND link_keys && %(keys)s::text[] OFFSET 0
    ) AS entry
    WHERE partition_id = ANY(%(searched)s::bigint[])
        AND (SELECT kind FROM memory_claim WHERE id = claim_id) <> '{Claim.Kind.HANDOVER}'
"""
_CLAIMS_WITH_A_WORD = """
    SELECT claim_id FROM memory_entry WHERE id = ANY(ARRAY(
        SELECT entry_id FROM memory_posting
        WHERE term = ANY(%(terms)s::text[]) AND partition_id = ANY(%(searched)s::bigint[])
    )) AND CASE
        WHEN EXISTS (
            SELECT FROM unnest(%(words)s::text[]) word WHERE strpos(upper(excerpt), upper(word)) > 0
        )
        THEN (SELECT kind FROM memory_claim WHERE id = claim_id) = ANY(%(kinds)s::text[])
    END
"""
_OPENINGS = """
    SELECT passage_id, (SELECT path FROM memory_source WHERE id = source_id) FROM (
        SELECT * FROM memory_entry WHERE folder <> '' AND folder = ANY(%(folders)s::text[]) OFFSET 0
    ) AS entry
    WHERE position = 0 AND partition_id = ANY(%(searched)s::bigint[]) ORDER BY folder DESC
"""


class Prompt(NamedTuple):
    query: Query
    vectors: GetVectors


def read_prompt(text: str) -> Prompt | None:
    """Parse a prompt, unless it has no topic. This may wait for an endpoint to embed it."""
    query = parse_query(without_slash_command(text))
    return Prompt(query, embed_if_needed(query)) if any(map(is_topical, query.terms)) else None


def match_prompt(recipient: Recipient, prompt: Prompt) -> list[Hit]:
    """Return strong matches, the rules of folders that it names, and an earlier exchange."""
    search = Search(
        query=prompt.query,
        vectors=prompt.vectors,
        limit=DEFAULT_LIMIT,
        threshold=recall_threshold(recipient.actor.brain),
        folder=recipient.folder,
    )
    hits = _strong_matches(recipient, search)
    if named := [path for path in focus_of(prompt.query, "") if path != recipient.folder]:
        nearest = map(_shortened, _match_folders(recipient, named))
        hits = without_overridden(list({r.item.id: r for r in (*hits, *nearest)}.values()), named)
    if len(hits) < MOST_ITEMS:
        hits += settling_exchange(recipient, search)
    return hits


def _strong_matches(recipient: Recipient, search: Search) -> list[Hit]:
    """Return the claims, the commits that explain a name, and the one best answer in a document."""
    listed = shortlist(recipient.corpus, search)
    opening = clip(search.query.text, _MOST_CHARACTERS)
    rules = _claim_rules(listed.candidates, opening) | _passage_rules(listed.candidates, opening)
    ranking, matches = find_strong(recipient.corpus, search, listed, rules)
    # Most prompts have no strong match, so the costly check of what may be pushed comes last.
    strong = _pushable(recipient, list(matches))
    answers = [each for each in strong if each.passage_id and not _explains(each, matches[each])]
    if not (kept := set(strong).difference(answers[1:])):
        return []
    for each in ranking.candidates:
        each.cut = None if each in kept else each.cut or Cut.UNRELATED
    selected, _ = select(recipient.actor, ranking, MOST_ITEMS, received=recipient.received_ids)
    return [_shortened(hit) for hit in selected.values()]


def _claim_rules(candidates: Sequence[Candidate], prompt: str) -> dict[Candidate, Rule]:
    by_id = {each.claim_id: each for each in candidates if each.claim_id}
    rules: dict[Candidate, Rule] = {}
    for pk, kind, text, source_kind in fetch(_KINDS_AND_TEXTS, [list(by_id)]) if by_id else ():
        if kind == Claim.Kind.FIX and source_kind != Source.Kind.COMMIT:
            if errors.brings_error(prompt, text):
                rules[by_id[pk]] = lambda match: True
        elif kind != Claim.Kind.HANDOVER:
            rules[by_id[pk]] = _bears_on
    return rules


def _bears_on(match: Match) -> bool:
    return match.names_code or match.is_close(margin=0.15 if match.names else 0.25, share=0.2)


def _passage_rules(candidates: Sequence[Candidate], prompt: str) -> dict[Candidate, Rule]:
    asks = is_question(prompt)
    return {
        each: partial(_answers, each, asks=asks)
        for each in candidates
        # The agent can read the code for itself.
        if each.passage_id and each.source_kind != Source.Kind.OUTLINE
    }


def _answers(passage: Candidate, match: Match, *, asks: bool) -> bool:
    if _explains(passage, match) or (asks and match.is_close(margin=0.25, share=0.5)):
        return True
    return len(match.words) > 2 and match.is_close(margin=0.4, share=0.6)


def _explains(passage: Candidate, match: Match) -> bool:
    return passage.source_kind == Source.Kind.COMMIT and match.names_code


def _pushable(recipient: Recipient, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Leave out the claims that may not be pushed, and the files that the host loads by itself."""
    unwanted: set[object] = set()
    if ids := {each.claim_id for each in candidates if each.claim_id}:
        unwanted |= ids - set(recipient.claims().filter(pk__in=ids).values_list("pk", flat=True))
    files = recipient.loaded_files
    if own := [each.passage_id for each in candidates if each.passage_id and each.path in files]:
        loaded = Passage.objects.filter(pk__in=own, source__repository__isnull=False)
        unwanted.update(loaded.values_list("pk", flat=True))
    return [each for each in candidates if (each.claim_id or each.passage_id) not in unwanted]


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
    # The query leaves out handovers, which only list their files.
    linked = recipient.corpus.fetch(_LINKED_CLAIMS, keys=[*own, *folder_keys(paths)])
    hits = []
    if ids := [pk for (pk,) in linked]:
        claims = recipient.unread_claims().filter(pk__in=ids, folder__in=_folders_of(paths))
        claims = claims.alias(is_own=Q(entry__link_keys__overlap=own))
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
    openings = recipient.corpus.fetch(_OPENINGS, folders=list(folders))
    passage_id = next((pk for pk, path in openings if path not in recipient.loaded_files), None)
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
    words = {word for name in names for word in _telling_words(name)}
    cautions = [str(kind) for kind in Claim.Kind.having(Trait.CAUTION)]
    asked = {"words": list(words), "terms": terms_of(" ".join(words)), "kinds": cautions}
    found = recipient.corpus.claims().fetch(_CLAIMS_WITH_A_WORD, **asked)
    if not found:
        return []
    claims = recipient.unread_claims().filter(pk__in=[pk for (pk,) in found])
    if recipient.folder:
        claims = claims.filter(folder__in=folders_above(recipient.folder))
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


def _telling_words(name: str) -> list[str]:
    """Return the words of a command's name by which the index finds the claims that mention it."""
    words = name.split()
    return [word for word in words if word not in ("git", "run") and terms_of(word)] or words


@prefer_indexes()
def match_failure(recipient: Recipient, output: str) -> list[Hit]:
    """Return the claims that say what to do about this very error."""
    output = clip(output, _MOST_CHARACTERS)
    error = errors.error_line(output) or errors.last_line(output)[: errors.ERROR_CHARACTERS]
    search = Search(
        query=parse_query(error),
        limit=DEFAULT_LIMIT,
        threshold=recall_threshold(recipient.actor.brain),
        channels=(Channel.EXACT, Channel.KEYWORD),
        needs_topic=True,
    )
    ranking = rank(recipient.corpus.claims_of(*Claim.Kind.having(Trait.REMEDY)), search)
    alike, _ = select(recipient.actor, ranking, search.limit, received=recipient.received_ids)
    hits = [hit for hit in alike.values() if errors.is_about_error(hit.item.text, error)]
    if not hits:
        return []
    allowed = set(recipient.claims().filter(pk__in=[hit.item.id for hit in hits]).only("pk"))
    return [hit for hit in hits if hit.claim in allowed][:_MOST_CLAIMS]


def _rulings_first(claims: QuerySet[Claim], *before: str) -> QuerySet[Claim]:
    claims = claims.alias(is_ruling=Q(kind__in=_RULINGS))
    return claims.order_by(*before, "-is_ruling", "-valid_from")
