"""`recollect hook HOST`: queue what happened, and answer with what the Brain knows.

The host's adapter parses the payload, and `capture` scrubs it into events. `context` asks the Brain
about them while `recording` queues them. The adapter formats the answer, and a detached process
uploads the queue.

A hook never gets in the agent's way: it raises nothing, makes at most one request, and imports only
the standard library.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from recollect_client._hook.capture import capture
from recollect_client._hook.context import Response, ask, question_for
from recollect_client._hook.recording import (
    Recorded,
    note_answer,
    now,
    record,
    relay_messages,
    stamp_events,
)
from recollect_client._hook.session import (
    has_started,
    note_scheduled,
    prune,
    wants_checkpoints,
    was_scheduled,
)
from recollect_client._hosts.payloads import prompt_of
from recollect_client._hosts.registry import adapter_for
from recollect_client._local.background import start_folder_refresh, start_upkeep, start_uploader
from recollect_client._local.connections import Connection
from recollect_client._local.credentials import read_token
from recollect_client._local.queue import open_queue
from recollect_client._local.signals import Deliveries, has_timed_out, prune_deliveries
from recollect_client._local.threads import Pending
from recollect_client._local.workspace import Workspace, find_workspace
from recollect_client._shared import events
from recollect_client._shared.checkpoints import CHECKPOINT, REMINDER
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.events import Answer, HostEvent, Prompt, Reply, SessionStart
from recollect_client._shared.files import digest, log_failure, read_state
from recollect_client._skills.session import SessionSkills

# Waiting for the server ends by then, which leaves time to start and stop within 2 s.
_WAIT_SECONDS = 1.4
# The reminder is left out if it would take the context past what a host shows whole.
_CONTEXT_BYTES = 10_000
_SUMMARY_CHARACTERS = 300


class _Outcome(NamedTuple):
    answer: Answer
    # These run after the answer is printed, so that they compete with the request nowhere.
    follow_ups: list[Callable[[], None]]
    deliveries: Deliveries | None = None
    was_answered: bool = False


def run_hook(host: str) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    if not (adapter := adapter_for(host)):
        return
    try:
        raw_payload = sys.stdin.buffer.read()
        payload = json.loads(raw_payload.decode("utf-8-sig", "replace"))
        if not (host_event := adapter.parse_event(payload)):
            return
        # The same payload delivered twice is the same event.
        outcome = _handle(host, host_event, digest(raw_payload.strip()), deadline)
        was_printed = False
        try:
            if output := adapter.format_answer(payload, outcome.answer):
                lines = output if isinstance(output, list) else [output]
                # Not through sys.stdout, whose failed flush at exit would change the exit code.
                with open(os.dup(sys.stdout.fileno()), "wb") as stdout:
                    stdout.write("".join(f"{json.dumps(line)}\n" for line in lines).encode())
            was_printed = True
        finally:
            if outcome.deliveries:
                outcome.deliveries.release(was_answered=was_printed and outcome.was_answered)
            for follow_up in outcome.follow_ups:
                follow_up()
    except Exception as error:
        log_failure("hook", error)


def _handle(host: str, host_event: HostEvent, payload_id: str, deadline: float) -> _Outcome:
    at, activity = now(), host_event.activities[0]
    host_event = _with_unreported_end(host, host_event)
    is_start = isinstance(activity, SessionStart)
    skills = SessionSkills(host, host_event)
    follow_ups: list[Callable[[], None]] = [start_folder_refresh] if is_start else []
    if isinstance(host_event.activities[-1], events.Unload):
        follow_ups.append(skills.release)

    # Nothing is captured or asked outside a connected folder.
    try:
        workspace = find_workspace(host_event.working_folder, host_event.project_folder)
    except RecollectError as error:
        return _Outcome(Answer(notice=error.message if is_start else ""), follow_ups)
    if not workspace:
        return _Outcome(Answer(), follow_ups)
    connection = workspace.connection
    session = workspace.describe_session(host, host_event.session_id, refresh=is_start)
    host_event = _with_true_author(host_event)
    captured = [event for each in host_event.activities if (event := capture(each, workspace))]

    # Ask the Brain, and queue the events while it works.
    request, deliveries = None, Deliveries(connection, session, host_event.subagent)
    if question := question_for(host_event, captured, connection, deliveries):
        wants_skills = is_start or host_event.is_prompt or isinstance(activity, events.Load)
        if wants_skills and host_event.takes_context:
            question |= skills.holdings(workspace, afresh=not host_event.is_prompt)
        request = Pending(partial(ask, workspace, session, question, deliveries, deadline))
    recorded = record(host_event, stamp_events(captured, payload_id, at), workspace, session)
    _note_schedules(host_event)
    response = request.result() if request else Response(Answer())
    if request and host_event.session_id:
        allowed = response.allows_checkpoints
        note_answer(host, host_event.session_id, task=response.task, checkpoints=allowed)

    answer = _complete_answer(host_event, response, recorded)
    if response.manifest:
        answer = skills.install(response.manifest, answer, connection)
    follow_ups.append(lambda: skills.report(connection, session))
    answer = answer._replace(notice=recorded.notice or answer.notice)
    if recorded.has_untold or not host_event.shows_messages:
        answer = relay_messages(host, host_event, answer)
    starts_agent = isinstance(activity, events.Start)
    if recorded.has_queued or (starts_agent and _has_background_work(connection)):
        follow_ups.append(lambda: start_uploader(connection))
    follow_ups.append(lambda: _start_upkeep_if_due(host_event, workspace, response))
    follow_ups += [prune, prune_deliveries] if is_start else []
    is_kept = host_event.takes_context or "defers" in (question or {})
    return _Outcome(answer, follow_ups, deliveries, was_answered=bool(response.task) and is_kept)


def _with_unreported_end(host: str, host_event: HostEvent) -> HostEvent:
    """End the session with its turn, in a run that reported no start and will report no end."""
    if not host_event.may_end_session or has_started(host, host_event.session_id):
        return host_event
    activities = [*host_event.activities, events.SessionEnd(), events.Unload()]
    return host_event._replace(activities=activities)


def _with_true_author(host_event: HostEvent) -> HostEvent:
    """Turn a prompt that the agent scheduled into the agent's own text."""
    match host_event.activities:
        case [Prompt(text), *rest] if host_event.is_prompt:
            if host_event.is_scheduled or was_scheduled(text):
                activities = [Reply(text, interim=True), *rest]
                return host_event._replace(activities=activities, is_scheduled=True)
    return host_event


def _note_schedules(host_event: HostEvent) -> None:
    for scheduled in host_event.schedules:
        for part in prompt_of(scheduled):
            if isinstance(part, Prompt):
                with suppress(OSError):
                    note_scheduled(part.text)


def _complete_answer(host_event: HostEvent, response: Response, recorded: Recorded) -> Answer:
    """Add the line for the user, and either the checkpoint or, to a briefing, the reminder."""
    activity = host_event.activities[0]
    summary = activity.summary if isinstance(activity, events.Save) else response.answer.summary
    # It goes to a terminal, and may quote a teammate's text.
    line = "".join(char if char.isprintable() else " " for char in summary[:_SUMMARY_CHARACTERS])
    answer = response.answer._replace(summary=line)
    if recorded.is_checkpoint_due:
        return answer._replace(checkpoint=CHECKPOINT)
    # An empty Brain has no briefing to send with a prompt, and needs the reminder most.
    opens = response.has_briefing or (host_event.briefs_at_prompt and recorded.is_first_prompt)
    if not (opens and response.allows_checkpoints and wants_checkpoints()):
        return answer
    context = "\n".join(filter(None, [REMINDER, answer.context]))
    fits = len(context.encode(errors="replace")) <= _CONTEXT_BYTES
    return answer._replace(context=context) if fits else answer


def _has_background_work(connection: Connection) -> bool:
    if read_token(connection).needs_renewal or has_timed_out(connection):
        return True
    try:
        with open_queue(timeout=0.1) as queue:
            return any(backlog.key == connection.key for backlog in queue.backlogs())
    except (OSError, RecollectError) as error:
        log_failure("hook", error)
        return False


def _start_upkeep_if_due(host_event: HostEvent, workspace: Workspace, response: Response) -> None:
    """Start the checkout's upkeep if a branch may have changed since it last ran."""
    checkout, activity = workspace.checkout, host_event.activities[0]
    ends_turn = isinstance(activity, Reply) and not (activity.interim or host_event.in_subagent)
    if not (checkout and (ends_turn or isinstance(activity, SessionStart))):
        return
    seen = read_state(checkout.state_path("upkeep")).get("tips")
    has_moved = seen and seen != checkout.tips_of(checkout.default_branch() or "")
    if response.needs_upkeep or has_moved or checkout.is_on_unmerged_branch():
        start_upkeep(workspace.root)
