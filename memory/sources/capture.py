"""Capture a session: turn its events into passages, apply the capture policy, and store them."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from textwrap import shorten
from typing import Literal, NamedTuple

from django.utils import timezone
from pydantic import BaseModel, Field

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.rows import update_row
from brains.core.schemas import LongText, Moment
from brains.core.sql import columns_of, fetch_prepared, instance_from
from brains.models import Repository, Task
from memory.access import capture_policy_of
from memory.learning.services import SCHEDULE, schedule_learning
from memory.models import CapturePolicy, Origin, Passage, Session, SharedBy, Source
from memory.search.sql import prefer_indexes
from memory.sources.services import store_passages
from memory.sources.sharing import begins_shared
from recollect_client._shared.authorship import AGENT, HOST, USER, split_prompt
from recollect_client._shared.read_guard import matches_any
from recollect_client._shared.redaction.scrubbing import (
    WITHHELD,
    is_credential_path,
    scrub_and_clip,
)
from recollect_client._shared.shell import runs_recollect, touches_credentials
from recollect_client._shared.text import clip

UNTITLED = "Untitled session"
TEXT_CHARACTERS = 16_000
_TARGET_CHARACTERS = 4_000

_OWN_TOOL = re.compile(r"(?:^|_)recollect(?:[_:]|$)")
_FETCHING_COMMAND = re.compile(
    r"(?:^|[;&|(`]\s*)(?:sudo\s+)?(?:curl|wget|https?|xh|lynx|w3m|gh\s+(?:api|issue|pr\s+view))\s",
    re.MULTILINE,
)
_LOOPBACK = re.compile(r"\b(?:localhost|127\.0\.0\.1)(?![\w.-])|\[::1\]")
_REMOTE_ADDRESS = re.compile(r"https?://(?!(?:localhost|127\.0\.0\.1|\[::1\])(?![\w.-]))")
_WORD = re.compile(r"""[^\s"'`=<>|;&(){},]+""")

# Testing for an empty id lets PostgreSQL use the partial index on event ids.
_LOCK_SESSION = f"""
    SELECT {columns_of(Session, "session")}, {columns_of(Source, "source")}, ARRAY(
        SELECT event_id FROM memory_passage
        WHERE source_id = session.source_id AND event_id = ANY(%s::text[]) AND event_id <> ''
    )
    FROM memory_session session JOIN memory_source source ON source.id = session.source_id
    WHERE session.task_id = %s FOR NO KEY UPDATE OF session
"""
_PROGRESS = ("passage_count", "last_event_at", "ended_at", "received_at", "expired_at")


class Captured(NamedTuple):
    accepted: int
    duplicates: int


class SessionContext(NamedTuple):
    """Where a session ran."""

    host: str
    branch: str
    repository: Repository | None
    environment: str
    unmerged_branch: str = ""
    # False for a backfill, whose user was never told that it would be shared.
    is_live: bool = False


class Event(BaseModel):
    """Unknown fields are ignored, because a client may be newer than its server."""

    id: str = Field(min_length=1, max_length=64)
    at: Moment
    kind: Literal["prompt", "reply", "command", "edit", "read", "tool", "session_end"]
    text: LongText = ""
    command: LongText = ""
    path: LongText = ""
    before: LongText = ""
    after: LongText = ""
    tool: LongText = ""
    input: LongText = ""
    line: int | None = Field(None, ge=1, lt=2**31, description="Where `after` now begins.")
    copies: int = Field(1, ge=1, le=1000, description="How often `after` stands in the file.")
    commit: str = Field("", pattern=r"^[0-9a-f]{0,64}$")
    ok: bool | None = None
    remote: bool = False
    interim: bool = Field(False, description="True for a reply that does not end its turn.")

    @property
    def ends_turn(self) -> bool:
        return self.kind in ("reply", "session_end") and not self.interim


@prefer_indexes()
def capture_events(
    actor: Actor, task: Task, place: SessionContext, events: Sequence[Event]
) -> Captured:
    """Store each event once, however often and however concurrently it is posted."""
    policy, passages = capture_policy_of(actor.brain), {}
    for event in (part for whole in events for part in _split_by_author(whole)):
        if (passage := _to_passage(event)) and not is_excluded(policy, passage):
            truncate(policy, passage)
            passages[event.id] = passage

    session, stored = _lock_session(task, list(passages))
    if session is None:
        if not passages or actor.brain.tombstones.filter(erased_ids__contains=[task.pk]).exists():
            return Captured(accepted=len(events), duplicates=0)
        session = _open_session(actor, task, place, events[0])

    fresh = [passage for event_id, passage in passages.items() if event_id not in stored]
    for passage in fresh:
        passage.branch = place.unmerged_branch
    store_passages(session.source, fresh, start=session.passage_count)
    if session.source.title == UNTITLED and any(p.kind == Passage.Kind.PROMPT for p in fresh):
        retitle_session(session.source)

    session.received_at, session.expired_at = timezone.now(), None
    session.passage_count += len(fresh)
    for event in events:
        if event.at >= session.last_event_at:
            session.last_event_at = event.at
            session.ended_at = event.at if event.kind == "session_end" else None
    if session.passage_count > session.learned_count:
        schedule_learning(session, now=any(event.ends_turn for event in events))
    update_row(session, *_PROGRESS, *SCHEDULE)

    posted = {event.id for event in events}
    allowed = sum(event.id in passages for event in events)
    duplicates = allowed - sum(passage.event_id in posted for passage in fresh)
    return Captured(accepted=len(events) - duplicates, duplicates=duplicates)


def _lock_session(task: Task, event_ids: list[str]) -> tuple[Session | None, set[str]]:
    """Return the task's session, and those of these events that it has stored.

    The advisory lock keeps out other uploads and erasure, even before there is a session. The
    row's lock is for learning, which takes it only to record its progress.
    """
    advisory_lock(Lock.SESSION, task.pk)
    if not (rows := fetch_prepared(_LOCK_SESSION, [event_ids, task.pk])):
        return None, set()
    row = iter(rows[0])
    session = instance_from(Session, row)
    session.source = instance_from(Source, row)
    return session, set(next(row))


def _open_session(actor: Actor, task: Task, place: SessionContext, first: Event) -> Session:
    is_shared = place.is_live and begins_shared(actor.brain, task, first.at)
    source = Source.objects.create(
        shared_by=SharedBy.BRAIN if is_shared else "",
        brain=actor.brain,
        kind=Source.Kind.SESSION,
        title=UNTITLED,
        ref=task.session_key.rpartition(":")[0],
        author=actor.user,
        device_id=actor.token.device_id if actor.token else None,
        repository=place.repository,
        environment=place.environment,
    )
    audit.record(actor, "session.capture", source, task=task.pk)
    return Session.objects.create(
        source=source,
        task=task,
        host=place.host,
        branch=place.branch,
        last_event_at=first.at,
        reaches_personal_brain=actor.personal_brain is not None,
    )


def retitle_session(source: Source) -> None:
    """Title a session after its first prompt."""
    prompt = source.passages.filter(kind=Passage.Kind.PROMPT).first()
    source.title = shorten(prompt.text, 100, placeholder="…") if prompt else UNTITLED
    source.save(update_fields=["title"])


def _split_by_author(event: Event) -> Iterator[Event]:
    """Split a prompt into the user's words, the agent's text and the host's notices.

    The client does this first. The server does not count on that, as with redaction.
    """
    if event.kind != "prompt":
        yield event
        return
    kinds: dict[str, dict[str, object]] = {
        USER: {},
        AGENT: {"kind": "reply", "interim": True},
        HOST: {"kind": "tool", "tool": HOST},
    }
    for number, (author, text) in enumerate(split_prompt(event.text)):
        part_id = f"{number}{event.id}"[:64] if number else event.id
        yield event.model_copy(update={"id": part_id, "text": text, **kinds[author]})


def _to_passage(event: Event) -> Passage | None:
    """Return an event's passage, or None if it is no evidence, as Recollect's own calls are not.

    The text is scrubbed again, whatever the client did.
    """
    if event.kind == "session_end" or _OWN_TOOL.search(event.tool) or runs_recollect(event.command):
        return None
    target = _scrub(event.command or event.path or event.tool, _TARGET_CHARACTERS)
    if not (text := _render(event, target)):
        return None
    return Passage(
        kind=event.kind,
        origin=_origin(event),
        text=text,
        target=target,
        succeeded=event.ok,
        event_id=event.id,
        at=event.at,
        line=event.line,
        copies=event.copies,
        commit=event.commit,
    )


def _render(event: Event, target: str) -> str:
    if event.kind in ("prompt", "reply"):
        return _scrub(event.text)
    if not target:
        return ""
    if event.kind == "read":
        # Only the lines that a claim quotes are sent, and only when it is contributed.
        lines = "" if is_credential_path(event.path) else _scrub(event.text, _TARGET_CHARACTERS)
        return f"Read {target}\n{lines}".rstrip()
    if event.kind == "edit":
        return f"Edited {target}\n{_diff(event)}".rstrip()
    arguments = target if event.kind == "command" else _scrub(event.input, _TARGET_CHARACTERS)
    output = WITHHELD if touches_credentials(arguments) else _scrub(event.text)
    if event.kind == "command":
        return f"$ {target}\n{output}".rstrip()
    return f"{target} {arguments}\n{output}".rstrip()


def _diff(event: Event) -> str:
    if is_credential_path(event.path):
        return WITHHELD
    sides = (("-", event.before), ("+", event.after))
    return "\n".join(
        f"{sign} {line}"
        for sign, text in sides
        for line in scrub_and_clip(text, _TARGET_CHARACTERS).splitlines()
    )


def _origin(event: Event) -> Origin:
    if event.kind == "prompt":
        return Origin.USER
    if event.remote or _fetches_from_outside(event.command):
        return Origin.OUTSIDE
    # Other tools include subagents, whose results are only a model's words.
    return Origin.AGENT if event.kind in ("reply", "tool") else Origin.LOCAL


def _fetches_from_outside(command: str) -> bool:
    if not _FETCHING_COMMAND.search(command):
        return False
    return bool(_REMOTE_ADDRESS.search(command)) or not _LOOPBACK.search(command)


def _scrub(text: str, limit: int = TEXT_CHARACTERS) -> str:
    return scrub_and_clip(text, limit).strip()


def is_excluded(policy: CapturePolicy, passage: Passage) -> bool:
    if passage.kind in policy.excluded_kinds:
        return True
    is_tool = passage.kind == Passage.Kind.TOOL
    tools = policy.excluded_tools if is_tool else ()
    if any(fnmatchcase(passage.target.casefold(), tool.casefold()) for tool in tools):
        return True
    if not policy.excluded_paths:
        return False
    if passage.kind in (Passage.Kind.EDIT, Passage.Kind.READ):
        return is_excluded_path(policy, passage.target)
    # A command or tool that names an excluded file may well print it.
    words = _WORD.findall(passage.text.partition("\n")[0] if is_tool else passage.target)
    return any(is_excluded_path(policy, word) for word in words)


def is_excluded_path(policy: CapturePolicy, path: str) -> bool:
    return matches_any(path, policy.excluded_paths)


def truncate(policy: CapturePolicy, passage: Passage) -> bool:
    """Shorten what follows the passage's command or path, and say whether that changed it."""
    start = passage.text.find(passage.target) + len(passage.target)
    text = passage.text[:start] + clip(passage.text[start:], policy.max_characters)
    was_longer, passage.text = text != passage.text, text
    return was_longer
