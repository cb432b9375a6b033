"""The two endpoints that a host's hooks call.

`give_context` answers a hook with text for its agent, and `capture` stores the session's events.

A hook may time out before it hands an answer to its agent. The client then names that answer in
the `lost` of a later request, and the server sends its contents again.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from brains.core.actors import Actor
from brains.core.errors import Invalid
from brains.core.operation import parse
from brains.core.schemas import scrub_written
from brains.core.scopes import scope_of_task
from brains.models import Repository, TaskScope
from brains.services.repositories import register_repository
from brains.services.tasks import scope_of_session, set_task_location, set_task_open
from coordination.services import LEASE
from coordination.sessions import HookReport, check_in, keep_alive, take_back_news
from memory.access import capture_policy_of
from memory.delivery import prompts
from memory.delivery import services as delivery
from memory.delivery.briefing import BRIEFINGS
from memory.delivery.recipients import HookBlock, Recipient
from memory.recall.services import Occasion
from memory.sources.capture import Event, SessionContext, capture_events, is_excluded_path
from memory.sources.sharing import is_shared
from memory.trees.checkouts import needs_upkeep
from runners import schemas
from runners.backfill import new_backfill_events, record_live_events
from skills.delivery import SessionSkills, take_back_instructions
from skills.schemas import Manifest

# Beyond 10,000, Claude Code shows the model only a preview. The client adds its reminder.
_CONTEXT_BYTES = 9700


class _Missed(NamedTuple):
    """What an agent missed in lost answers."""

    memory: delivery.LostMemory = delivery.LostMemory()
    instructions: bool = False
    warned_paths: Sequence[str] = ()


class _Parts(NamedTuple):
    """What one answer delivers."""

    instructions: str = ""
    peers: str = ""
    blocks: Sequence[HookBlock] = ()
    manifest: Manifest | None = None


def give_context(actor: Actor, payload: schemas.ContextInput) -> schemas.ContextOutput:
    """Answer a hook with shared instructions, news of peers and memory, which share one budget."""
    is_asked = payload.event == "prompt" and not payload.defers
    return _answer(actor, payload, prompts.read_prompt(payload.prompt) if is_asked else None)


@transaction.atomic
def _answer(
    actor: Actor, payload: schemas.ContextInput, prompt: prompts.Prompt | None
) -> schemas.ContextOutput:
    session, scope = payload.session, enter_session(actor, payload.session)
    actor = replace(actor, task_scope=scope)
    starts_capture = payload.event == "session_start" and actor.can_contribute
    repository = _register_repository(actor, session) if starts_capture else None
    parts = _Parts() if payload.defers else _deliver(actor, scope.task_id, payload, prompt)
    instructions, peers, blocks, manifest = parts

    summary = delivery.summarize(blocks)
    if starts_capture and is_shared(actor.brain, scope.task):
        summary = f"Every member of {actor.brain.name} can read this session. {summary}".rstrip()
    return schemas.ContextOutput(
        task=scope.task_id,
        context="\n".join(filter(None, [instructions, peers, *(each.context for each in blocks)])),
        summary=summary,
        briefed=any(block.occasion == Occasion.SESSION_START for block in blocks),
        captures=actor.can_contribute,
        checkpoints=actor.can_contribute and actor.brain.checkpoints,
        upkeep=bool(repository and needs_upkeep(repository)),
        skills=manifest,
        items=[row.item for block in blocks for row in block.whole if row.item.anchors],
    )


def capture(actor: Actor, payload: schemas.CaptureInput) -> schemas.CaptureOutput:
    """Store a batch of a session's events, from its hooks or from its transcript."""
    valid, rejected = _parse_events(payload.events)
    session, scope = payload.session, _task_scope(actor, payload.session)
    events = new_backfill_events(scope.task, valid) if payload.backfill else valid
    repository = _register_repository(actor, session)
    place = SessionContext(session.host, session.branch or "", repository, scope.environment)
    # Not for a backfill, since nobody can tell whether an old session's branch was merged.
    if not payload.backfill:
        record_live_events(scope.task, events)
        place = place._replace(unmerged_branch=session.unmerged_branch, is_live=True)
        set_task_location(scope.task, branch=session.unmerged_branch, folder=session.folder or "")
    captured = capture_events(actor, scope.task, place, events)
    _forget_lost_answers(scope.task_id, payload.lost)

    notes_waiting = False
    if events and events[-1].kind == "session_end":
        set_task_open(scope.task, False)
    elif events and not payload.backfill and events[-1].at > timezone.now() - LEASE:
        report = HookReport(scope.task_id, place.host, place.branch)
        notes_waiting = keep_alive(replace(actor, task_scope=scope), report)
    return schemas.CaptureOutput(
        accepted=captured.accepted,
        duplicates=captured.duplicates + len(valid) - len(events),
        rejected=rejected,
        notes_waiting=notes_waiting,
    )


def enter_session(actor: Actor, session: schemas.HostSession) -> TaskScope:
    """Return the scope of a live session's task, which is then open and knows where it works."""
    scope = _task_scope(actor, session)
    set_task_open(scope.task, True)
    set_task_location(scope.task, branch=session.unmerged_branch, folder=session.folder or "")
    return scope


def _deliver(
    actor: Actor, task_id: UUID, payload: schemas.ContextInput, prompt: prompts.Prompt | None
) -> _Parts:
    missed = _forget_lost_answers(task_id, payload.lost, subagent=payload.subagent)
    instructions, manifest = _deliver_skills(actor, task_id, payload, missed)
    # Notes can wait for the next hook, and instructions may have taken most of the room.
    peers = _check_in(actor, task_id, payload, missed, with_notes=not instructions)
    room = _CONTEXT_BYTES - len((instructions + peers).encode())
    blocks = _deliver_memory(actor, payload, prompt, missed, room=room)
    return _Parts(instructions, peers, blocks, manifest)


def _deliver_skills(
    actor: Actor, task_id: UUID, payload: schemas.ContextInput, missed: _Missed
) -> tuple[str, Manifest | None]:
    """Return the shared instructions that are due, and the client's skills if they changed."""
    owes_instructions = missed.instructions and not payload.in_subagent
    if payload.event not in ("session_start", "prompt") and not owes_instructions:
        return "", None
    skills, is_start = SessionSkills(actor, scope_of_task(actor)), payload.event == "session_start"
    instructions = skills.instructions(
        task_id, host=payload.session.host, repeat=is_start, delivery=payload.delivery
    )
    return instructions, skills.manifest(payload.skills) if payload.skills else None


def _check_in(
    actor: Actor, task_id: UUID, payload: schemas.ContextInput, missed: _Missed, *, with_notes: bool
) -> str:
    """Tell the other sessions where this one works, and return its news of them."""
    paths, edited = [scrub_written(path)[:500] for path in payload.paths], []
    if payload.event == "file_edit":
        # What the Brain does not capture, it does not show to peers either.
        policy = capture_policy_of(actor.brain)
        edited = [path for path in paths if not is_excluded_path(policy, path)]
    report = HookReport(
        task_id=task_id,
        host=payload.session.host,
        branch=payload.session.branch or "",
        checkout=payload.checkout,
        paths=paths,
        edited=edited,
        prompt=payload.prompt,
        in_subagent=payload.in_subagent,
        has_room_for_notes=with_notes,
        delivery=payload.delivery,
        lost_warnings=missed.warned_paths,
    )
    return check_in(actor, report)


def _deliver_memory(
    actor: Actor,
    payload: schemas.ContextInput,
    prompt: prompts.Prompt | None,
    missed: _Missed,
    *,
    room: int,
) -> list[HookBlock]:
    """Deliver a briefing that was lost, then the event's own memory, then claims that were lost."""
    files, branch = payload.loaded_files, payload.session.branch or ""
    to = Recipient(actor, files, branch, payload.subagent, payload.delivery, payload.has_bridge)
    blocks: list[HookBlock] = []

    def room_left() -> int:
        return room - sum(block.spent for block in blocks)

    if missed.memory.briefing and payload.event not in BRIEFINGS:
        blocks += delivery.deliver_at_start(to, context_was_lost=False, room=room)
    blocks += _deliver_for_event(to, payload, prompt, room=room_left())
    return blocks + delivery.resend_claims(to, missed.memory, room=room_left())


def _deliver_for_event(
    to: Recipient, payload: schemas.ContextInput, prompt: prompts.Prompt | None, *, room: int
) -> list[HookBlock]:
    match payload.event:
        case "session_start" | "subagent_start":
            was_lost = payload.source in ("compact", "clear")
            return delivery.deliver_at_start(to, context_was_lost=was_lost, room=room)
        case "prompt":
            return delivery.deliver_for_prompt(to, prompt, room=room)
        case "file_read" | "file_edit":
            found = prompts.match_files(to, payload.paths)
        case "command":
            # Some hosts read files by commands.
            read = prompts.match_files(to, payload.paths) if payload.paths else []
            found = [*prompts.match_command(to, payload.command), *read]
        case "command_failed":
            found = prompts.match_failure(to, payload.output)
            found += prompts.match_command(to, payload.command)
        case _:
            return []
    return delivery.deliver_for_action(to, Occasion(payload.event), found, room=room)


def _forget_lost_answers(task_id: UUID, keys: list[str], *, subagent: str = "") -> _Missed:
    """Forget that these answers were sent. A key that is unknown, or named again, does nothing."""
    if not keys:
        return _Missed()
    return _Missed(
        delivery.take_back_memory(task_id, keys, subagent=subagent),
        take_back_instructions(task_id, keys),
        take_back_news(task_id, keys, in_subagent=bool(subagent)),
    )


def _parse_events(posted: list[Any]) -> tuple[list[Event], list[schemas.Rejection]]:
    """Validate the events one by one, so that a bad one does not lose its batch."""
    events, rejected = [], []
    for raw in posted:
        try:
            events.append(parse(Event, raw))
        except Invalid as error:
            event_id = str(raw.get("id"))[:64] if isinstance(raw, dict) and "id" in raw else None
            rejected.append(schemas.Rejection(id=event_id, reason=error.message))
    return events, rejected


def _task_scope(actor: Actor, session: schemas.HostSession) -> TaskScope:
    """Return the scope of the session's task, opening the task on first sight."""
    return scope_of_session(
        actor,
        host=session.host,
        session=session.id,
        repository=session.repository,
        aliases=session.aliases,
        formerly=session.formerly,
        environment=session.environment,
    )


def _register_repository(actor: Actor, session: schemas.HostSession) -> Repository | None:
    return register_repository(actor.brain, session.repository, session.aliases, session.formerly)
