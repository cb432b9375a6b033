"""A week of two people's work with real git, and what each next session is told."""

from contextlib import closing

import pytest

from tests.plugin.machine import SHOP_REMOTE, Machine
from tests.plugin.session import Session, context_of

MONOREPO = {
    "billing/AGENTS.md": "Always run tests with pytest.\n",
    "billing/tax.py": "def rate():\n    return 0.19\n",
    "web/AGENTS.md": "Always run tests with vitest.\n",
    "web/app.ts": "export const app = 1;\n",
    "docs/guide.md": "Invoices are sent monthly.\n",
}
RETRY = "Card charges are retried by `charge_again`."
REDIS = "Carts are kept in Redis."


class Developer:
    """One person's machine, with a clone of the team's repository."""

    def __init__(self, machine, server, origin):
        self.machine, self.server, self.clone = machine, server, machine.home / "shop"
        machine.git(machine.home, "config", "--global", f"url.{origin}.insteadOf", SHOP_REMOTE)
        machine.git(machine.home, "clone", SHOP_REMOTE, self.clone)

    def git(self, *arguments, folder=None):
        return self.machine.git(folder or self.clone, *arguments)

    def commit(self, files, folder=None):
        for path, text in files.items():
            (file := (folder or self.clone) / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        self.git("add", "--all", folder=folder)
        self.git("commit", "--message", f"Change {', '.join(files)}", folder=folder)

    def says(self, *prompts, folder=None):
        """Play a session to its end, and return what its start and its prompts brought."""
        session = Session(folder or self.clone)
        payloads = [session.start(), *map(session.prompt, prompts), session.stop()]
        context = "".join(context_of(self.machine.hook(payload)) for payload in payloads)
        self.machine.flush()
        self.machine.settle()
        self.server.wait_until_idle()
        assert not (self.machine.client_folder / "client.log").exists()
        return context

    def is_told(self, *prompts, folder=None):
        """A session finds what has changed in the background, so the one after it is told."""
        self.says(folder=folder)
        return self.says(*prompts, folder=folder)


@pytest.fixture
def team(server, brain_and_token, machine, tmp_path):
    slug, token = brain_and_token
    origin = tmp_path / "origin.git"
    machine.git(tmp_path, "init", "--bare", "--initial-branch", "main", origin)
    machine.configure(server.url, slug, token)
    ann = Developer(machine, server, origin)
    ann.commit(MONOREPO)
    ann.git("push", "origin", "HEAD:main")
    with closing(Machine(tmp_path / "bob")) as other:
        other.configure(
            server.url, slug, server.issue_token("bob", slug, role="writer", agent=True)
        )
        yield ann, Developer(other, server, origin)


def test_a_week_of_team_work(team, brain):
    ann, bob = team

    # Monday: a snapshot, and a decision.
    assert ann.machine.recollect("snapshot", cwd=ann.clone).returncode == 0
    ann.says("Remember: we use Poetry.")
    told = bob.says("Add a test for web/app.ts")
    assert [word in told for word in ("we use Poetry", "vitest", "pytest")] == [True, True, False]

    # Tuesday: Ann works in a worktree, and Bob tries a spike.
    worktree = ann.machine.home / "retries"
    ann.git("worktree", "add", "-b", "retries", worktree)
    ann.commit({"billing/charge.py": "def charge_again():\n    return retry(3)\n"}, worktree)
    ann.says(f"Remember: {RETRY}", "Remember: the VPN drops long uploads.", folder=worktree)
    bob.git("switch", "--create", "spike")
    bob.says(f"Remember: {REDIS}")
    bob.commit({"billing/cart.py": "STORE = Redis()\n"})
    told = ann.says()
    assert f"(unmerged, on retries) {RETRY}" in told
    assert f"(unmerged, on spike) {REDIS}" in told
    assert told.count("unmerged") == 2

    # Wednesday: her branch is squashed and his is dropped. Only he starts a session.
    ann.git("merge", "--squash", "retries")
    ann.commit({"docs/guide.md": "Invoices are sent weekly.\n"})
    ann.git("push", "origin", "HEAD:main")
    ann.git("worktree", "remove", worktree)
    ann.git("branch", "--delete", "--force", "retries")
    bob.git("switch", "main")
    bob.git("branch", "--delete", "--force", "spike")
    bob.git("pull")
    told = bob.is_told()
    assert [word in told for word in (RETRY, "VPN", "unmerged", "Redis")] == [
        True,
        True,
        False,
        False,
    ]
    [retired] = brain.call("memory.list", status="forgotten")["items"]
    assert (retired["text"], retired["branch"]) == (REDIS, "spike")

    # Thursday: she changes her mind, and her session brings the snapshot up to date.
    ann.says("We switched from Poetry to uv.")
    told = bob.says()
    assert ("to uv" in told, "we use Poetry" in told) == (True, False)
    found = brain.call("memory.recall", query="When are invoices sent?")["items"]
    assert found[0]["text"] == "Invoices are sent weekly."

    # Friday: a folder and the repository are renamed.
    ann.git("mv", "web", "site")
    ann.commit({})
    ann.git("push", "origin", "HEAD:main")
    ann.git("remote", "set-url", "origin", "git@git.example:acme/store.git")
    told = ann.is_told("Add a test for site/app.ts")
    assert [word in told for word in ("to uv", "only in site/", "pytest")] == [True, True, False]
    assert "to uv" in bob.says()
    assert brain.call("workspace.list")["repositories"] == ["git.example/acme/store"]
    assert brain.call("memory.review")["waiting"] == 0


def merge(ann):
    ann.git("merge", "--no-ff", "--message", "Take it", "work")


def rebase(ann):
    ann.git("rebase", "main", "work")
    ann.git("switch", "main")
    ann.git("merge", "--ff-only", "work")


def pick(ann):
    ann.git("cherry-pick", "work")


def rename(ann):
    ann.git("branch", "--move", "work", "later")


@pytest.mark.parametrize(
    ("fate", "is_deleted", "branch"),
    [(merge, False, None), (rebase, True, None), (pick, True, None), (rename, False, "work")],
)
def test_what_becomes_of_work_that_was_committed_after_its_session(
    online, clone, server, brain, fate, is_deleted, branch
):
    origin = online.home / "origin"
    online.git(online.home, "clone", "--bare", clone, origin)
    clone.rename(online.home / "first")
    ann = Developer(online, server, origin)
    ann.git("switch", "--create", "work")
    ann.says(f"Remember: {REDIS}")
    ann.commit({"cart.py": "STORE = Redis()\n"})
    ann.git("switch", "main")
    ann.commit({"tax.py": "RATE = 0.19\n"})
    fate(ann)
    if is_deleted:
        ann.git("branch", "--delete", "--force", "work")
    ann.says()
    [claim] = brain.call("memory.list", kind="note")["items"]
    assert (claim["status"], claim["branch"]) == ("active", branch)
