"""Run the service's own calls, in threads of the web processes.

A server may keep state in a session, and a session lives in one process. So a call that used such
a session names its process as `session_holder`, and the user's next call is handed to that one.
"""

import json
import logging
import os
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING
from uuid import UUID, uuid4, uuid5
from weakref import WeakValueDictionary

from django import db

from brains.core.database import release_connection, wait_for, wake
from recollect_client._shared.upstream.model import Json, NotSent, Outcome, fingerprint
from recollect_client._shared.upstream.transport import Challenged
from tools.calls import lifecycle
from tools.connections import accounts, catalogue
from tools.connections.sessions import use_link
from tools.models import Auth, Call, Connection, State

if TYPE_CHECKING:
    from recollect_client._shared.upstream.session import Link

# A holder that has not claimed its call by then is taken for dead.
_HOLDER_SECONDS = 3
_SEED = uuid4()
logger = logging.getLogger(__name__)

# The calls that threads of this process are running. Each thread hands over its call as it ended.
running_here: WeakValueDictionary[UUID, Future[Call | None]] = WeakValueDictionary()


def this_process() -> UUID:
    """Return an id that no other process has, on any machine, not even a fork of this one."""
    return uuid5(_SEED, str(os.getpid()))


def belongs_here(call: Call) -> bool:
    return call.session_holder in (None, this_process())


def run_on_service(call: Call) -> None:
    """Start the call in a thread, so that it occupies no worker, or leave it to its holder.

    If two threads start on a queued call, only one claims it.
    """
    if call.state == State.CLAIMED or belongs_here(call):
        running = running_here[call.pk] = Future()
        threading.Thread(target=_run, args=[call, running], name="call", daemon=True).start()
    else:
        wake(call.session_holder)
        standby = threading.Timer(_HOLDER_SECONDS, _run, [call, Future()])
        standby.daemon = True
        standby.start()


@cache
def _start_taking_calls() -> None:
    threading.Thread(target=_take_calls, name="handed calls", daemon=True).start()


def _take_calls() -> None:
    """Run the calls that other processes hand to this one, for as long as it lives."""
    handed = Call.objects.filter(
        session_holder=this_process(), state=State.QUEUED, finished_at=None
    ).values_list("pk", flat=True)
    while True:
        try:
            for call_id in wait_for(this_process(), lambda: list(handed.all()), 3600):
                if call := lifecycle.claim(call_id):
                    run_on_service(call)
        except db.Error:
            release_connection()
            time.sleep(1)


def _run(given: Call, running: Future[Call | None]) -> None:
    finished = None
    try:
        call = given if given.state == State.CLAIMED else lifecycle.claim(given.pk)
        if call and (outcome := send(call)):
            finished = lifecycle.finish(call.pk, call.fence, outcome)
    except Exception as error:
        # Not the traceback, which may quote a result. The lease ends the call.
        logger.error("Call %s broke off with %s.", given.pk, type(error).__name__)
    finally:
        running.set_result(finished)
        db.connection.close()


def send(call: Call) -> Outcome | None:
    """Send a claimed call and return its outcome, or None if the last check stopped it."""
    connection = call.connection
    if connection is None:
        return Outcome("failed", message="Its connection has been removed.")
    try:
        return use_link(connection, call.user_id, partial(_send_over, call, connection))
    except NotSent as error:
        catalogue.record_failure(connection, error)
        return Outcome("failed", message=f"It did not run. {error}")


def _send_over(call: Call, connection: Connection, link: "Link") -> Outcome | None:
    if link.has_news or catalogue.is_check_due(connection):
        catalogue.record_tools_seen_by(call.user, connection, link.tools)
    holder = None
    if link.session.may_keep_state:
        holder = this_process()
        _start_taking_calls()
    if not lifecycle.start(call.pk, call.fence, fingerprint(link.tools.get(call.tool)), holder):
        return None
    release_connection()
    arguments, seconds = json.loads(call.arguments), connection.timeout_seconds
    is_cancelled, on_progress = partial(_renew_lease, call), partial(_note_progress, call)
    try:
        outcome = link.call(call.tool, arguments, seconds, is_cancelled, on_progress)
    except Challenged:
        lifecycle.take_back(call.pk, call.fence)
        raise
    if outcome.state == "unknown" and link.session.is_denied and connection.auth != Auth.CREDENTIAL:
        return outcome._replace(message=f"{outcome.message} {accounts.how_to_link(connection)}.")
    return outcome


def _renew_lease(call: Call) -> bool:
    """Renew the lease, and return whether the call has been cancelled."""
    own = Call.objects.filter(pk=call.pk, fence=call.fence)
    try:
        lifecycle.renew(own)
        return own.filter(cancel_requested=True).exists()
    except db.DatabaseError:
        return False
    finally:
        release_connection()


def _note_progress(call: Call, progress: Json) -> None:
    with suppress(db.DatabaseError):
        lifecycle.record_progress(Call.objects.filter(pk=call.pk), progress)
