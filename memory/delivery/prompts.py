"""What a prompt brings: at most three items, each on a strong and specific match."""

from collections.abc import Sequence
from dataclasses import replace

from memory.delivery.actions import match_folders
from memory.delivery.exchanges import settling_exchange
from memory.delivery.matching import Match, measure
from memory.delivery.recipients import Recipient
from memory.language.errors import brings_error
from memory.language.sentences import is_question
from memory.language.topics import topic_terms, without_slash_command
from memory.models import Claim, Passage, Source
from memory.policies.selectors import recall_threshold
from memory.recall.focus import without_overridden
from memory.recall.items import Found
from memory.recall.pool import Candidate
from memory.recall.ranking import Ranking, Search, rank
from memory.recall.schemas import DEFAULT_LIMIT, Cut
from memory.recall.selection import select
from recollect_client._text import clip

MOST_ITEMS = 3
_PASSAGE_CHARACTERS = 800
_PROMPT_CHARACTERS = 16_000


def match_prompt(recipient: Recipient, prompt: str) -> list[Found]:
    prompt = without_slash_command(prompt)
    opening = clip(prompt, _PROMPT_CHARACTERS)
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
    found = []
    if strong:
        selection = select(recipient.actor, ranking, MOST_ITEMS, received=recipient.has_read)
        found = [_shortened(row) for row in selection.found.values()]
    if named := [path for path in ranking.focus if path != recipient.folder]:
        nearest = map(_shortened, match_folders(recipient, named))
        found = without_overridden(list({r.item.id: r for r in (*found, *nearest)}.values()), named)
    if len(found) < MOST_ITEMS:
        found += settling_exchange(
            recipient, replace(search, query=opening, meaning=ranking.meaning)
        )
    return found


def _strong_claims(
    recipient: Recipient, ranking: Ranking, related: Sequence[Candidate], prompt: str
) -> set[Candidate]:
    by_id = {each.claim_id: each for each in related if each.claim_id}
    if not by_id:
        return set()
    claims = recipient.claims().filter(pk__in=list(by_id)).exclude(kind=Claim.Kind.HANDOVER)
    rows = claims.values_list("pk", "kind", "text", "learned_from__kind")
    strong = set()
    for pk, kind, text, source_kind in rows:
        match = measure(by_id[pk], ranking)
        if kind == Claim.Kind.FIX and source_kind != Source.Kind.COMMIT:
            is_strong = brings_error(prompt, text)
        else:
            is_strong = match.names_code or match.is_close(
                margin=0.15 if match.names else 0.25, share=0.2
            )
        if is_strong:
            strong.add(by_id[pk])
    return strong


def _strong_passages(
    recipient: Recipient, ranking: Ranking, related: Sequence[Candidate], prompt: str
) -> set[Candidate]:
    """Pick the commits that explain a name, and the one passage that best answers a question."""
    by_id = {each.passage_id: each for each in related if each.passage_id}
    if not by_id:
        return set()
    passages = Passage.objects.filter(pk__in=list(by_id)).exclude(
        source__path__in=recipient.loaded_files, source__repository__isnull=False
    )
    kinds = dict(passages.values_list("pk", "source__kind"))
    commits, answers = [], []
    for pk, each in by_id.items():
        if pk not in kinds:
            continue
        match = measure(each, ranking)
        if kinds[pk] == Source.Kind.COMMIT and match.names_code:
            commits.append(each)
        elif _answers(match, kinds[pk], asks=is_question(prompt)):
            answers.append(each)
    return {*commits, *answers[:1]}


def _answers(match: Match, source_kind: str, *, asks: bool) -> bool:
    # The agent can read the code for itself.
    if source_kind == Source.Kind.OUTLINE:
        return False
    if asks and match.is_close(margin=0.25, share=0.5):
        return True
    return len(match.words) > 2 and match.is_close(margin=0.4, share=0.6)


def _shortened(found: Found) -> Found:
    """Cut a long passage down to the part from its best line on."""
    text = found.item.text
    if found.claim or len(text) <= _PASSAGE_CHARACTERS:
        return found
    start = min(max(text.find(found.item.match or ""), 0), len(text) - _PASSAGE_CHARACTERS)
    start = text.rfind("\n", 0, start) + 1 if "\n" in text[:start] else start
    end = start + _PASSAGE_CHARACTERS
    text = "…" * bool(start) + text[start:end] + "…" * (end < len(text))
    return found._replace(item=found.item.model_copy(update={"text": text}))
