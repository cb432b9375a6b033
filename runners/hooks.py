"""What the plugin asks of the server: context for a hook, and storage for its events.

Take back what the server sent in answers that a hook never handed to its agent.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from uuid import UUID

from django.utils import timezone

from brains.core.actors import Actor
from brains.core.errors import Invalid
from brains.core.operation import parse
from brains.core.schemas import scrub_written
from brains.core.scopes import scope_of_task
from brains.models import Repository, TaskScope
from brains.services.repositories import register_repository
from brains.services.tasks import move_task, scope_of_session, set_task_open
from coordination.services import LEASE
from coordination.sessions import HookReport, check_in, keep_alive, take_back_news
from memory.access import capture_policy_of
from memory.delivery import prompts
from memory.delivery import services as delivery
from memory.delivery.briefing import BRIEFINGS
from memory.delivery.recipients import Parcel, Recipient
from memory.delivery.services import LostMemory, resend_claims, take_back_memory
from memory.recall.services import Occasion
from memory.sources.capture import Event, Place, capture_events, is_excluded_path
from memory.sources.sharing import is_shared
from memory.trees.checkouts import needs_upkeep
from runners import schemas
from runners.backfill import not_yet_covered, note_live_events
from skills.delivery import Offers, take_back_instructions

# Beyond 10,000, Claude Code shows the model only a preview. The client adds its reminder.
_CONTEXT_BYTES = 9700


def give_context(actor: Actor, payload: schemas.ContextInput) -> schemas.ContextOutput:
    scope, is_start = _task_scope(actor, payload.session), payload.event == "session_start"
    set_task_open(scope.task, True)
    actor = replace(actor, task_scope=scope)
    move_task(
        scope.task, branch=payload.session.unmerged_branch, folder=payload.session.folder or ""
    )
    repository = _register(actor, payload.session) if is_start and actor.can_contribute else None
    instructions, manifest = "", None
    owed = take_back(scope.task_id, payload.lost, subagent=payload.subagent)
    if is_start or payload.event == "prompt" or (owed.instructions and not payload.in_subagent):
        offers = Offers(actor, scope_of_task(actor))
        instructions = offers.instructions(
            host=payload.session.host, afresh=is_start, delivery=payload.delivery
        )
        manifest = offers.manifest(payload.skills) if payload.skills else None
    # Notes can wait for the next hook, and instructions may have taken most of the room.
    visit = _visit(actor, payload)._replace(
        has_room_for_notes=not instructions, delivery=payload.delivery, unheard=owed.warned_paths
    )
    peers = check_in(actor, visit)
    room = _CONTEXT_BYTES - len((instructions + peers).encode())
    parcels = _deliver_with_lost(actor, payload, owed.memory, room=room)
    items = [row.item for parcel in parcels for row in parcel.whole]
    is_told = is_start and actor.can_contribute and is_shared(actor.brain, scope.task)
    notice = f"Every member of {actor.brain.name} can read this session." if is_told else ""
    return schemas.ContextOutput(
        task=scope.task_id,
        context="\n".join(filter(None, [instructions, peers, *(each.context for each in parcels)])),
        summary=" ".join(filter(None, [notice, delivery.summarize(parcels)])),
        briefed=any(parcel.occasion == Occasion.SESSION_START for parcel in parcels),
        captures=actor.can_contribute,
        checkpoints=actor.can_contribute and actor.brain.checkpoints,
        upkeep=bool(repository and needs_upkeep(repository)),
        skills=manifest,
        items=[
            schemas.AnchoredItem(
                id=item.id,
                url=item.url,
                repository=item.repository,
                branch=item.branch,
                anchors=item.anchors,
            )
            for item in items
            if item.anchors
        ],
    )


def capture(actor: Actor, payload: schemas.CaptureInput) -> schemas.CaptureOutput:
    valid, rejected = _sort_out(payload.events)
    session, scope = payload.session, _task_scope(actor, payload.session)
    events = not_yet_covered(scope.task, valid) if payload.backfill else valid
    place = Place(session.host, session.branch or "", _register(actor, session), scope.environment)
    # What became of an earlier session's branch can no longer be told.
    if not payload.backfill:
        note_live_events(scope.task, events)
        place = place._replace(unmerged_branch=session.unmerged_branch, is_live=True)
        move_task(scope.task, branch=place.unmerged_branch, folder=session.folder or "")
    captured = capture_events(actor, scope.task, place, events)
    take_back(scope.task_id, payload.lost)
    notes_waiting = False
    if events and events[-1].kind == "session_end":
        set_task_open(scope.task, False)
    elif events and not payload.backfill and events[-1].at > timezone.now() - LEASE:
        visit = HookReport(place.host, place.branch)
        notes_waiting = keep_alive(replace(actor, task_scope=scope), visit)
    return schemas.CaptureOutput(
        accepted=captured.accepted,
        duplicates=captured.duplicates + len(valid) - len(events),
        rejected=rejected,
        notes_waiting=notes_waiting,
    )


def _deliver_with_lost(
    actor: Actor, payload: schemas.ContextInput, lost: LostMemory, *, room: int
) -> list[Parcel]:
    session = payload.session
    to = Recipient(actor, session.host, session.branch or "", payload.subagent, payload.delivery)
    parcels: list[Parcel] = []

    def room_left() -> int:
        return room - sum(parcel.spent for parcel in parcels)

    if lost.briefing and payload.event not in BRIEFINGS:
        parcels += delivery.deliver_at_start(to, context_was_lost=False, room=room)
    parcels += _deliver(to, payload, room=room_left())
    return parcels + resend_claims(to, lost, room=room_left())


def _deliver(to: Recipient, payload: schemas.ContextInput, *, room: int) -> list[Parcel]:
    match payload.event:
        case "session_start" | "subagent_start":
            was_lost = payload.source in ("compact", "clear")
            return delivery.deliver_at_start(to, context_was_lost=was_lost, room=room)
        case "prompt":
            return delivery.deliver_for_prompt(to, payload.prompt, room=room)
        case "file_read" | "file_edit":
            found = prompts.match_files(to, payload.paths)
        case "command":
            # Codex reads files by commands.
            read = prompts.match_files(to, payload.paths) if payload.paths else []
            found = [*prompts.match_command(to, payload.command), *read]
        case "command_failed":
            found = prompts.match_failure(to, payload.output)
            found += prompts.match_command(to, payload.command)
        case _:
            return []
    return delivery.deliver_for_action(to, Occasion(payload.event), found, room=room)


def _visit(actor: Actor, payload: schemas.ContextInput) -> HookReport:
    paths, edited = [scrub_written(path)[:500] for path in payload.paths], []
    if payload.event == "file_edit":
        # What the Brain does not capture, it does not show to peers either.
        policy = capture_policy_of(actor.brain)
        edited = [path for path in paths if not is_excluded_path(policy, path)]
    session = payload.session
    return HookReport(
        session.host, session.branch or "", paths, edited, payload.prompt, payload.in_subagent
    )


def _task_scope(actor: Actor, session: schemas.HostSession) -> TaskScope:
    return scope_of_session(
        actor,
        host=session.host,
        session=session.id,
        repository=session.repository,
        aliases=session.aliases,
        formerly=session.formerly,
        environment=session.environment,
    )


def _register(actor: Actor, session: schemas.HostSession) -> Repository | None:
    return register_repository(actor.brain, session.repository, session.aliases, session.formerly)


def _sort_out(posted: list[Any]) -> tuple[list[Event], list[schemas.Rejection]]:
    events, rejected = [], []
    for raw in posted:
        try:
            events.append(parse(Event, raw))
        except Invalid as error:
            event_id = str(raw.get("id"))[:64] if isinstance(raw, dict) and "id" in raw else None
            rejected.append(schemas.Rejection(id=event_id, reason=error.message))
    return events, rejected


class Owed(NamedTuple):
    """What an agent should have had, and gets with this answer."""

    memory: LostMemory = LostMemory()
    instructions: bool = False
    warned_paths: Sequence[str] = ()


def take_back(task_id: UUID, keys: list[str], *, subagent: str = "") -> Owed:
    """Forget that these answers were sent. A key that is unknown, or named again, does nothing."""
    if not keys:
        return Owed()
    return Owed(
        take_back_memory(task_id, keys, subagent=subagent),
        take_back_instructions(task_id, keys),
        take_back_news(task_id, keys, in_subagent=bool(subagent)),
    )
