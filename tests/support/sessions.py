"""Host sessions, as the plugin would post them."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

from django.utils.module_loading import import_string

SHOP = "git.example/acme/shop"
TRACEBACK = """Traceback (most recent call last):
  File "test_calc.py", line 2, in <module>
    assert add(2, 3) == 5, "add is wrong"
AssertionError: add is wrong"""


def prompt(text):
    return {"kind": "prompt", "text": text}


def reply(text="Done."):
    return {"kind": "reply", "text": text}


def passes(command, output=""):
    return {"kind": "command", "command": command, "text": output, "ok": True}


def fails(command, output=TRACEBACK):
    return {"kind": "command", "command": command, "text": output, "ok": False}


def edit(path="calc.py", before="return a - b", after="return a + b"):
    return {"kind": "edit", "path": path, "before": before, "after": after}


def fetched(text):
    return {"kind": "tool", "tool": "WebFetch", "text": text, "ok": True, "remote": True}


A_FIX = (
    prompt("The test fails. Fix it."),
    fails("python3 test_calc.py"),
    edit(),
    passes("python3 test_calc.py && echo passed", "passed"),
    reply("add() subtracted. It is fixed."),
)


def run_jobs():
    """Do what the worker would: run each job that is due in django-q2's queue."""
    from django_q.models import OrmQ  # Benchmarks play sessions too, without Django set up.

    while job := OrmQ.objects.filter(lock__lte=datetime.now(UTC)).order_by("pk").first():
        task = job.task
        job.delete()
        import_string(task["func"])(*task["args"], **task["kwargs"])


class HostSession:
    def __init__(self, caller, repository=SHOP, **more):
        self.caller = caller
        self.session = {"host": "claude-code", "id": str(uuid4()), "repository": repository, **more}
        self.clock = datetime.now(UTC)
        self.has_started = False

    def stamp(self, event):
        self.clock += timedelta(microseconds=1)
        return {"id": uuid4().hex, "at": self.clock.isoformat(), **event}

    def post(self, *events):
        stamped = [self.stamp(event) for event in events]
        return self.caller("plugin.capture", session=self.session, events=stamped)

    def play(self, *events):
        """Post the events, end the turn, and let the worker learn."""
        self.post(*events, reply(""))
        run_jobs()
        return self

    def hook(self, event, **arguments):
        self.has_started |= event == "session_start"
        return self.caller("plugin.context", session=self.session, event=event, **arguments)

    def context_for(self, text):
        """Return what a prompt adds. As in a host, the session's start comes first."""
        if not self.has_started:
            self.hook("session_start")
        return self.hook("prompt", prompt=text)["context"]

    @property
    def task(self):
        return self.hook("session_start")["task"]
