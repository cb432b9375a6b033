"""Have a host read sessions window by window, and contribute its claims."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from recollect_client._agent_calls import call_as_agent
from recollect_client._connections import Connection
from recollect_client._errors import RecollectError
from recollect_client._files import client_path, file_key, read_state, write_state
from recollect_client._learning.answers import claims_in
from recollect_client._learning.hosts import Host
from recollect_client._learning.windows import Passage, Window, windows_of
from recollect_client._terminal import tell

OUTCOMES = ("active", "held", "unverified", "known", "rejected")
_MOST_BAD_ANSWERS = 3

# An item of `plugin.backfilled`.
Session = dict[str, Any]


class OverBudget(Exception):
    """The next window would cost more than is left."""

    def __init__(self, tokens: int) -> None:
        super().__init__(tokens)
        self.tokens = tokens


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


def _contribution(claim: dict[str, Any], session: Session, window: Window) -> dict[str, Any]:
    return claim | {
        "task": session["task"],
        "evidence": [{"source": session["id"], "quote": quote} for quote in claim["evidence"]],
        "valid_from": window.time_of(claim["evidence"]),
    }
