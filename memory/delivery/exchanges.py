"""Find the exchange in which an earlier session settled the subject of a prompt."""

from dataclasses import dataclass, replace
from functools import cached_property
from uuid import UUID

from django.db.models import Q

from memory.access import visible_passages
from memory.claims.evidence import Evidence, OutsideContent
from memory.delivery.matches import Match, find_strong
from memory.delivery.recipients import Recipient
from memory.language.sentences import is_question, sentences
from memory.language.terms import topic_terms
from memory.links import link_to
from memory.models import Claim, Origin, Passage
from memory.recall.items import Hit
from memory.recall.schemas import Item
from memory.search.curated import without_ended_claims
from memory.search.ranking import Search, shortlist
from recollect_client._shared.checkpoints import is_correction

_MOST_SESSIONS = 5
# One discussion repeats the name of its subject in many turns.
_FEW_TURNS = 30
_MOST_PASSAGES = 600
_PROMPT_CHARACTERS, _REPLY_CHARACTERS = 300, 450
_SHARE_OF_SUBJECT = 0.6


@dataclass
class Exchange:
    """A prompt, and the last reply to it."""

    prompt: Passage
    reply: Passage | None = None

    @cached_property
    def asked(self) -> set[str]:
        return topic_terms(_text_of(self.prompt))

    @cached_property
    def terms(self) -> set[str]:
        return self.asked | topic_terms(_text_of(self.reply))

    @property
    def only_asks(self) -> bool:
        return all(map(is_question, sentences(_text_of(self.prompt))))


def settling_exchange(recipient: Recipient, search: Search) -> list[Hit]:
    """Return the exchange that last settled the prompt's subject, if a session clearly had it."""
    threads = [
        (thread, subject)
        for source, subject in _sessions_on(recipient, search).items()
        if (thread := _thread(_exchanges(recipient, source), subject))
    ]
    if not threads:
        return []
    # A session that only asked about the subject does not amend the one that decided it.
    thread, subject = max(
        threads, key=lambda pair: (not pair[0][-1].only_asks, pair[0][-1].prompt.at)
    )
    if thread[-1].prompt.pk in recipient.received_ids or _became_a_claim(thread[-1].prompt):
        return []
    hit = _as_hit(thread, subject)
    # Leave it out if its outcome has since been replaced or withdrawn.
    said = [(line.partition(": ")[2], hit.item.repository) for line in hit.item.text.split("\n")]
    left = without_ended_claims(recipient.actor, said)
    return [hit] if left == [line for line, _ in said] else []


def _became_a_claim(prompt: Passage) -> bool:
    """Return whether an active claim quotes most of it, and so is delivered in its place."""
    quotes = prompt.citations.filter(claim__status=Claim.Status.ACTIVE).values_list("quote")
    return any(2 * len(quote) > len(prompt.text) for (quote,) in quotes)


def _sessions_on(recipient: Recipient, search: Search) -> dict[str, Match]:
    """Return the other sessions that match strongly, each with its best match."""
    is_turn = Q(passage__kind__in=Passage.MESSAGES) & ~Q(source__session__task=recipient.task_id)
    turns, search = recipient.sessions.narrowed(is_turn), replace(search, finds_same_question=True)
    listed = shortlist(turns, search)
    rules = dict.fromkeys(listed.candidates, _is_on_the_subject)
    _, strong = find_strong(turns, search, listed, rules, few_entries=_FEW_TURNS)
    sessions: dict[str, Match] = {}
    for each, match in strong.items():
        if each.source and len(sessions) < _MOST_SESSIONS:
            sessions.setdefault(each.source, match)
    return sessions


def _is_on_the_subject(match: Match) -> bool:
    is_named = bool(match.names) and match.is_close(margin=0.15, share=0.2)
    return is_named or (len(match.words) > 2 and match.is_close(margin=0.4, share=0.6))


def _exchanges(recipient: Recipient, source: str) -> list[Exchange]:
    turns = visible_passages(recipient.actor).filter(source=UUID(source), kind__in=Passage.MESSAGES)
    latest = turns.select_related("entry", "source__author", "source__brain", "source__repository")
    exchanges: list[Exchange] = []
    for passage in reversed(latest.reverse()[:_MOST_PASSAGES]):
        if passage.kind == Passage.Kind.PROMPT:
            exchanges.append(Exchange(passage))
        elif exchanges:
            exchanges[-1].reply = passage
    # A prompt that was never answered settled nothing.
    return [exchange for exchange in exchanges if exchange.reply]


def _thread(exchanges: list[Exchange], subject: Match) -> list[Exchange]:
    """Return the last exchange that bears on the subject, after the one that it answers, if any."""
    thread: list[Exchange] = []
    before = None
    said: set[str] = set()  # The user's words on the subject so far.
    for exchange in exchanges:
        last = thread[-1] if thread else None
        corrects = is_correction(_text_of(exchange.prompt))
        # A later question about a settled matter leaves it settled.
        reopens = not (last and exchange.only_asks and not last.only_asks)
        if _is_about(exchange.asked, subject):
            thread = [exchange] if reopens else thread
        elif last and last is before and _continues(exchange, last, subject):
            thread = [last, exchange]
        elif (corrects and len(exchange.asked & said) > 1) or (
            _is_about(exchange.terms, subject)
            and reopens
            and (last is None or corrects or (last.only_asks and exchange.asked))
        ):
            thread = [exchange]
        if thread and thread[-1] is exchange:
            said |= exchange.asked
        before = exchange
    # What curation took out must not come back as the turn before it.
    return thread if thread and _text_of(thread[-1].prompt) else []


def _is_about(terms: set[str], subject: Match) -> bool:
    held = len(terms & subject.words)
    return bool(terms & subject.names) or held >= max(2, _SHARE_OF_SUBJECT * len(subject.words))


def _continues(exchange: Exchange, before: Exchange, subject: Match) -> bool:
    """Return whether it answers or corrects the exchange before it, and opens no other matter."""
    said = _text_of(exchange.prompt)
    if not said:
        return True
    was_asked = before.only_asks or "?" in _text_of(before.reply)
    stays = len(exchange.asked & before.terms) * 2 >= len(exchange.asked)
    if was_asked and exchange.asked and _is_about(exchange.terms, subject):
        return True
    if is_correction(said):
        return stays or len(exchange.terms & before.terms) > 1
    return stays and (was_asked or bool(exchange.asked)) and not exchange.only_asks


def _as_hit(thread: list[Exchange], subject: Match) -> Hit:
    last = thread[-1]
    prompt, source = last.prompt, last.prompt.source
    turns = [*(exchange.reply or exchange.prompt for exchange in thread[:-1]), prompt, last.reply]
    outside = OutsideContent(source.brain, source.author_id, [Evidence("", prompt)])
    lines = []
    for turn in filter(None, turns):
        is_users = turn.kind == Passage.Kind.PROMPT
        limit = _PROMPT_CHARACTERS if is_users else _REPLY_CHARACTERS
        said = _summarize(_text_of(turn), subject.words | last.asked, limit)
        if said and (is_users or not outside.is_echoed_by(said)):
            lines.append(f"{'User' if is_users else 'Agent (unverified)'}: {said}")
    item = Item(
        id=f"{source.pk}:{prompt.position}",
        kind="passage",
        text="\n".join(lines),
        status=None,
        citations=[],
        title="where an earlier session ended up",
        origin=Origin.USER,
        author=source.author.username,
        at=prompt.at or source.created_at,
        brain=source.brain.slug,
        repository=source.repository.key if source.repository else None,
        environment=source.environment or None,
        url=link_to(prompt),
    )
    return Hit(item, passage_id=prompt.pk)


def _summarize(text: str, terms: frozenset[str], limit: int) -> str:
    """Return the sentences that bear most on the terms and fit the limit, in their own order."""
    parts = [" ".join(part.split())[:limit] for part in sentences(text)]
    kept = set()
    for index in sorted(range(len(parts)), key=lambda i: -len(topic_terms(parts[i]) & terms)):
        if len(parts[index]) <= limit:
            kept.add(index)
            limit -= len(parts[index]) + 1
    return " ".join(parts[i] if i in kept else "…" for i in range(len(parts)) if {i, i - 1} & kept)


def _text_of(passage: Passage | None) -> str:
    """Return what may be recalled of a passage. The index has no entry for the rest."""
    if passage is None or not hasattr(passage, "entry"):
        return ""
    return passage.entry.excerpt or passage.text
