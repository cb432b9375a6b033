"""Means to stop a write at a chosen point, and a record of what was acknowledged."""

from collections import Counter
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil
import psycopg

from config.launcher.processes import is_alive, wait_until
from recollect_client.client import Client
from tests.plugin.session import Session
from tests.support.server import PATIENCE_SECONDS

# A commit that waits for a standby is on the disk already, but nobody has been told so.
_WITHHOLD_ANSWERS = """
    CREATE SCHEMA test;
    CREATE TABLE test.withheld (name text);
    CREATE FUNCTION test.withhold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM set_config('synchronous_commit', 'on', true)
            FROM test.withheld WHERE name = TG_TABLE_NAME;
        RETURN NULL;
    END $$;
    CREATE TRIGGER withhold AFTER INSERT ON memory_passage EXECUTE FUNCTION test.withhold();
    CREATE TRIGGER withhold AFTER INSERT ON memory_claim EXECUTE FUNCTION test.withhold();
"""


def eventually(check):
    assert wait_until(check, PATIENCE_SECONDS), "The expected state never came."


def kill(*processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    eventually(lambda: not any(map(is_alive, processes)))


def kill_family(pid):
    """As when its machine loses power: no process is left to tidy up."""
    leader = psutil.Process(pid)
    leader.suspend()
    kill(*leader.children(recursive=True), leader)


class Database:
    def __init__(self, url):
        self.url = url

    def rows(self, statement, *arguments):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement, arguments or None)
            return cursor.fetchall() if cursor.description else []

    def prepare(self):
        assert self.rows("SHOW fsync") == self.rows("SHOW synchronous_commit") == [("on",)]
        self.rows(_WITHHOLD_ANSWERS)
        self.rows("ALTER SYSTEM SET synchronous_commit = local")
        self.rows("ALTER SYSTEM SET synchronous_standby_names = nobody")
        self.rows("SELECT pg_reload_conf()")
        # Or the next minute's sweep would cover for a recovery that never began.
        self.rows("DELETE FROM django_q_schedule")

    def await_writers(self, count):
        """Return once that many transactions are held up by one of the two blocks below."""
        held = "SELECT pid FROM pg_stat_activity WHERE wait_event IN ('relation', 'SyncRep')"
        eventually(lambda: len(self.rows(held)) >= count)

    @contextmanager
    def before_commit(self, table):
        connection = psycopg.connect(self.url)
        connection.execute(f"LOCK TABLE {table} IN SHARE MODE")
        try:
            yield
        finally:
            connection.close()

    @contextmanager
    def after_commit(self, table):
        self.rows("INSERT INTO test.withheld VALUES (%s)", table)
        try:
            yield
        finally:
            self.rows("DELETE FROM test.withheld")
            self.rows(
                "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
            )


def statement():
    """Like no other, so that each is a claim of its own."""
    return " ".join(f"w{uuid4().hex[:10]}" for _ in range(4))


class Ledger:
    """Writes to one Brain through the real hook and REST, and notes what was acknowledged."""

    def __init__(self, machine, database, url, brain, token):
        self.machine, self.database = machine, database
        self.client = Client(url, brain, token)
        self.client.timeout = PATIENCE_SECONDS
        self.folder = machine.repository()
        self.passages, self.claims, self.imports = [], [], {}
        machine.configure(url, brain, token)

    def say(self, reply_size=0):
        """A turn that states something. Without a notice, a hook has promised to deliver it."""
        session, claim = Session(self.folder), statement()
        prompt, reply = f"Remember: {claim}", f"{noise(reply_size)} {statement()}".strip()
        answers = [
            self.machine.hook(session.prompt(prompt)),
            self.machine.hook(session.stop(reply)),
        ]
        assert "not captured" not in str(answers)
        self.passages += [prompt, reply]
        self.claims.append(claim)

    def write(self, text):
        """An import over REST. Sending it again must return the same source."""
        answer = self.client.call(
            "source.import", title=text[:40], turns=[{"text": text}], request_id=text[:40]
        )
        assert self.imports.setdefault(text, answer["id"]) == answer["id"]

    def stored(self, what):
        return Counter(value for (value,) in self.database.rows(_QUERIES[what], self.client.brain))

    def check(self, server):
        """Deliver what is left. Then each acknowledged thing must be there, and only once."""
        assert self.machine.flush().stderr == ""
        assert self.machine.queued() == []
        for text in self.imports:
            self.write(text)
        server.wait_until_idle()
        assert self.stored("passages") == Counter([*self.passages, *self.imports])
        assert self.stored("imports") == Counter(self.imports.values())
        assert self.stored("claims") == self.stored("learnings") == Counter(self.claims)


def noise(size):
    """Text that PostgreSQL can hardly compress."""
    return " ".join(uuid4().hex[:9] for _ in range(size // 10))


_OF_BRAIN = "brain_id = (SELECT id FROM brains_brain WHERE slug = %s)"
_QUERIES = {
    "passages": "SELECT text FROM memory_passage"
    f" WHERE source_id IN (SELECT id FROM memory_source WHERE {_OF_BRAIN})",
    "imports": f"SELECT id::text FROM memory_source WHERE kind <> 'session' AND {_OF_BRAIN}",
    "claims": f"SELECT text FROM memory_claim WHERE kind = 'note' AND {_OF_BRAIN}",
    # Learning twice would make no second claim, but it would leave a second trace.
    "learnings": "SELECT text FROM memory_claim claim JOIN brains_auditevent"
    " ON target = 'claim:' || claim.id AND action = 'memory.learn'"
    f" WHERE kind = 'note' AND claim.{_OF_BRAIN}",
}
