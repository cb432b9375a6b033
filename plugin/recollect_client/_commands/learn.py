"""`recollect learn`: say what it would cost, ask, and keep to the budget.

Have a host read sessions window by window, and contribute its claims.

Cut a session's passages into the windows that a host reads, and estimate what they cost.
"""

import json
import math
import os
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from typing import Any, NamedTuple

from recollect_client._hosts.headless import HOSTS, Host, claims_in
from recollect_client._local.callers import call_as_agent, connection_to, list_as_agent
from recollect_client._local.connections import Connection
from recollect_client._shared.checkpoints import RESULT_CHARACTERS, WORDS
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import TryLock, client_path, file_key, read_state, write_state
from recollect_client._shared.terminal import can_ask, confirm, counted, show, show_json, tell
from recollect_client._shared.text import clip

_EXIT_CODES = {"failed": 1, "interrupted": 130}
_RESUME = "Run `recollect learn` again to go on from here."

OUTCOMES = ("active", "held", "unverified", "known", "rejected")
_MOST_BAD_ANSWERS = 3

# An item of `plugin.backfilled`.
Session = dict[str, Any]
_WINDOW_BYTES = 48_000
# On the safe side for English, and about right for code and for other scripts.
_BYTES_A_TOKEN = 3
# The instruction, the host's own preamble and the answer.
_TOKENS_A_CALL = 2500
_FRAME_BYTES = 30
_LABELS = {"prompt": "user", "reply": "agent"}

Passage = dict[str, Any]


def run(options: Namespace) -> int:
    connection = connection_to(options.brain, os.getcwd())
    bookmarks = Bookmarks(connection)
    with TryLock(bookmarks.name) as is_free:
        if not (is_free or options.preview):
            raise RecollectError("busy", f"`recollect learn` is already running for {connection}.")
        # Again, since another run may have ended just now.
        bookmarks.load()
        result = _learn(options, connection, bookmarks)
    if options.json:
        show_json(result)
    return _EXIT_CODES.get(result["stopped"], 0)


class Bookmarks:
    """How far each session has been read, and the claims that are paid for but not yet sent."""

    def __init__(self, connection: Connection) -> None:
        self.name = f"learn-{file_key(connection.url, connection.brain)}"
        self._path = client_path("learning", f"{self.name}.json")
        self.load()

    def load(self) -> None:
        state = read_state(self._path)
        self.positions: dict[str, int] = state.get("positions", {})
        # For a session whose next window has failed, how often its answer was unusable.
        self.failures: dict[str, int] = state.get("failures", {})
        self.unsent: list[dict[str, Any]] = state.get("unsent", [])

    def save(self) -> None:
        state = {"positions": self.positions, "failures": self.failures, "unsent": self.unsent}
        write_state(self._path, state)

    def unread_passages(self, session: Session) -> int:
        return max(0, int(session["passages"]) - self.positions.get(session["id"], 0))

    def advance(self, session: Session, position: int) -> None:
        self.positions[session["id"]] = max(position, self.positions.get(session["id"], 0))
        self.failures.pop(session["id"], None)
        self.save()


def _learn(options: Namespace, connection: Connection, bookmarks: Bookmarks) -> dict[str, Any]:
    report = tell if options.json else show
    sessions = _unread_sessions(options, connection, bookmarks)
    estimate = sum(_estimate(session, bookmarks) for session in sessions)
    result = {
        "brain": str(connection),
        "host": None,
        "model": options.model,
        "preview": options.preview,
        "budget": options.budget,
        "sessions": len(sessions),
        "estimated_tokens": estimate,
        "sessions_read": 0,
        "tokens": 0,
        "claims": dict.fromkeys(OUTCOMES, 0),
        "unusable_answers": 0,
        "stopped": None,
        "message": None,
    }
    if not (sessions or bookmarks.unsent):
        report(f"There is nothing new to read in {connection}. `recollect backfill` adds sessions.")
        return result
    result["host"] = name = _choose_host(options.host, sessions)
    host = HOSTS[name](options.model)
    report(
        f"{counted(len(sessions), 'backfilled session')} to read in {connection}: "
        f"about {estimate:,} tokens.\n"
        f"{host.title} would send them to {options.model or 'its default model'}, latest first. "
        "That spends your own plan or API key.\n"
        f"This run keeps to {options.budget:,} tokens (--budget)."
    )
    if options.preview:
        return result
    if not (options.yes or (can_ask() and confirm(f"Run {host.title} now?"))):
        raise RecollectError("unconfirmed", "Nothing was run. Pass --yes to run it.")
    reading = Reading(connection, bookmarks, host, options.budget)
    stopped, message = _read_all(reading, sessions, options.budget)
    claims = {outcome: reading.claims[outcome] for outcome in OUTCOMES}
    report(
        f"Read {reading.sessions} of {counted(len(sessions), 'session')} for {reading.tokens:,} "
        f"tokens. Claims: {', '.join(f'{count} {outcome}' for outcome, count in claims.items())}."
    )
    if message:
        tell(f"{message}\n{_RESUME}")
    return result | {
        "sessions_read": reading.sessions,
        "tokens": reading.tokens,
        "claims": claims,
        "unusable_answers": reading.bad_answers,
        "stopped": stopped,
        "message": message,
    }


def _unread_sessions(
    options: Namespace, connection: Connection, bookmarks: Bookmarks
) -> list[Session]:
    since = options.since and datetime.combine(options.since, time()).astimezone().isoformat()
    listed = list_as_agent(connection, "plugin.backfilled", since=since)
    unread = [each for each in listed if each["size"] and bookmarks.unread_passages(each)]
    # A session on which the host fails must not hold up the others.
    return sorted(unread, key=lambda session: session["id"] in bookmarks.failures)


def _estimate(session: Session, bookmarks: Bookmarks) -> int:
    unread = bookmarks.unread_passages(session)
    return estimate_tokens(session["size"] * unread // session["passages"], unread)


def _choose_host(wanted: str | None, sessions: list[Session]) -> str:
    candidates = [wanted] if wanted else list(HOSTS)
    if not (installed := [name for name in candidates if HOSTS[name].is_installed()]):
        programs = " or ".join(f"`{HOSTS[name].program}`" for name in candidates)
        raise RecollectError("host", f"There is no {programs} on PATH to read the sessions.")
    sessions_by_host = Counter(session["host"] for session in sessions)
    return max(installed, key=sessions_by_host.__getitem__)


class Window(NamedTuple):
    passages: list[Passage]

    @property
    def end(self) -> int:
        """The position at which the next window begins."""
        return int(self.passages[-1]["position"]) + 1

    @property
    def has_words(self) -> bool:
        return any(passage["kind"] in WORDS for passage in self.passages)

    @property
    def material(self) -> str:
        """One JSON object a line, so that no text can pass for another's or for an instruction."""
        return "".join(map(_line_of, self.passages))

    @property
    def tokens(self) -> int:
        return _TOKENS_A_CALL + len(self.material.encode()) // _BYTES_A_TOKEN

    def time_of(self, quotes: list[str]) -> str:
        """Return when the last of the quotes was first said, or else when the window ends."""
        texts = [" ".join(passage["text"].split()) for passage in self.passages]
        places = [
            next((n for n, text in enumerate(texts) if " ".join(quote.split()) in text), -1)
            for quote in quotes
        ]
        return str(self.passages[max(places, default=-1)]["at"])


class Reading:
    """One run, with what it has spent and learned so far."""

    def __init__(self, connection: Connection, bookmarks: Bookmarks, host: Host, budget: int):
        self._connection, self._bookmarks, self._host = connection, bookmarks, host
        self._budget, self._bad_answers_in_a_row = budget, 0
        self.tokens = self.sessions = self.bad_answers = 0
        self.claims = Counter[str]()

    def read(self, session: Session) -> None:
        """Raises `OverBudget`, or `RecollectError` if the host or the server fails."""
        for window in windows_of(self._passages(session)):
            if window.has_words and not self._read_window(session, window):
                return
        self._bookmarks.advance(session, session["passages"])
        self.sessions += 1

    def send_claims(self) -> None:
        unsent = self._bookmarks.unsent
        while unsent:
            try:
                answer = call_as_agent(self._connection, "memory.contribute", **unsent[0])
                self.claims[answer["status"] if answer["new"] else "known"] += 1
            except RecollectError as error:
                # These are about this claim, or its session has been erased since.
                if error.status not in (400, 404, 409) or error.code == "bad_answer":
                    raise
                self.claims["rejected"] += 1
                tell(f"A claim was rejected: {error}")
            del unsent[0]
            self._bookmarks.save()

    def _passages(self, session: Session) -> Iterator[Passage]:
        start = self._bookmarks.positions.get(session["id"], 0)
        while start is not None:
            try:
                page = call_as_agent(
                    self._connection, "source.inspect", id=session["id"], start=start, limit=200
                )
            except RecollectError as error:
                # It was erased, or has expired, since it was listed.
                if error.code == "not_found":
                    return
                raise
            yield from page["passages"]
            start = page["next"]

    def _read_window(self, session: Session, window: Window) -> bool:
        """Return whether to go on with this session."""
        if self.tokens + window.tokens > self._budget:
            raise OverBudget(window.tokens)
        answer, failures = self._host.ask(window.material), self._bookmarks.failures
        self.tokens += answer.tokens or (0 if answer.problem else window.tokens)
        claims = claims_in(answer.value)
        if claims is None and answer.problem:
            failures.setdefault(session["id"], 0)
            self._bookmarks.save()
            raise RecollectError("host", f"{self._host.title} failed: {answer.problem}")
        if claims is None:
            self._note_bad_answer(session, window)
            return False
        self._bad_answers_in_a_row = 0
        self._bookmarks.unsent += [_contribution(claim, session, window) for claim in claims]
        self._bookmarks.advance(session, window.end)
        self.send_claims()
        return True

    def _note_bad_answer(self, session: Session, window: Window) -> None:
        """A later run tries the window once more, and then passes over it."""
        self.bad_answers += 1
        self._bad_answers_in_a_row += 1
        if self._bookmarks.failures.get(session["id"]):
            tell(f"The answer was unusable again, so a part of session {session['id']} is skipped.")
            self._bookmarks.advance(session, window.end)
        else:
            tell(f"The answer was not the JSON asked for. Session {session['id']} is put off.")
            self._bookmarks.failures[session["id"]] = 1
            self._bookmarks.save()
        if self._bad_answers_in_a_row == _MOST_BAD_ANSWERS:
            raise RecollectError(
                "host",
                f"{self._host.title} gave {_MOST_BAD_ANSWERS} unusable answers in a row. "
                "Try another --model or --host.",
            )


def _read_all(
    reading: Reading, sessions: list[Session], budget: int
) -> tuple[str | None, str | None]:
    """Return what stopped it early, if anything did, and a message about that."""
    try:
        reading.send_claims()
        for number, session in enumerate(sessions, 1):
            tell(
                f"Reading session {number} of {len(sessions)}; "
                f"{reading.tokens:,} of {budget:,} tokens spent"
            )
            reading.read(session)
    except OverBudget as over:
        return "budget", f"Stopped at the budget: the next part needs about {over.tokens:,} tokens."
    except (RecollectError, OSError) as error:
        return "failed", str(error)
    except KeyboardInterrupt:
        return "interrupted", "Interrupted. What was read is kept."
    return None, None


class OverBudget(Exception):
    """The next window would cost more than is left."""

    def __init__(self, tokens: int) -> None:
        super().__init__(tokens)
        self.tokens = tokens


def _contribution(claim: dict[str, Any], session: Session, window: Window) -> dict[str, Any]:
    return claim | {
        "task": session["task"],
        "evidence": [{"source": session["id"], "quote": quote} for quote in claim["evidence"]],
        "valid_from": window.time_of(claim["evidence"]),
    }


def windows_of(passages: Iterable[Passage]) -> Iterator[Window]:
    """Leave out outside content, and cut between turns unless one fills half a window."""
    window: list[Passage] = []
    sizes: list[int] = []
    for passage in passages:
        if passage["origin"] == "outside":
            continue
        size = len(_line_of(passage).encode())
        while window and sum(sizes) + size > _WINDOW_BYTES:
            starts = [n for n, each in enumerate([*window, passage]) if each["kind"] == "prompt"]
            cut = max(starts, default=0)
            cut = cut if sum(sizes[:cut]) >= _WINDOW_BYTES // 2 else len(window)
            yield Window(window[:cut])
            window, sizes = window[cut:], sizes[cut:]
        window.append(passage)
        sizes.append(size)
    if window:
        yield Window(window)


def estimate_tokens(size: int, passages: int) -> int:
    """Estimate the cost of so many passages, of `size` bytes in all."""
    size += passages * _FRAME_BYTES
    return math.ceil(size / _WINDOW_BYTES) * _TOKENS_A_CALL + size // _BYTES_A_TOKEN


def _line_of(passage: Passage) -> str:
    kind, text = passage["kind"], passage["text"]
    fields = {_LABELS.get(kind, kind): text if kind in WORDS else clip(text, RESULT_CHARACTERS)}
    if passage["succeeded"] is False:
        fields["failed"] = True
    return json.dumps(fields, ensure_ascii=False) + "\n"
