"""A newcomer's questions after the real `recollect snapshot` and `recollect index`."""

import json

from tests.plugin.test_anchors import commit, snapshot

SHOP = "git.example/acme/shop"
GUIDE = {"docs/deploying.md": "# Deploying\n\nDeploys happen on Tuesdays, after the freeze."}
CONDUCT = """# Code of conduct

We set up a welcoming environment for every dev. A positive environment is a kind environment.
"""
CONTRIBUTING = """# Contributing

## Getting started

To set up your environment, install uv and run `make bootstrap`. It creates the database too.
"""


def recalled(brain, query, **scope):
    return brain.call("memory.recall", query=query, **scope)["items"]


def test_the_contributing_guide_comes_before_the_code_of_conduct(online, clone, brain):
    commit(online, clone, {"CODE_OF_CONDUCT.md": CONDUCT, "CONTRIBUTING.md": CONTRIBUTING})
    snapshot(online, clone)
    assert recalled(brain, "How do I set up a dev environment?")[0]["path"] == "CONTRIBUTING.md"
    assert recalled(brain, "Is there a code of conduct?")[0]["path"] == "CODE_OF_CONDUCT.md"


def test_a_badge_answers_nothing(online, clone, brain):
    badge = "[![Coverage](https://img.shields.io/coverage/shop.svg)](https://ci.example/coverage)"
    commit(online, clone, {"README.md": f"# Shop\n\n{badge}\n\nIt sells hats."})
    snapshot(online, clone)
    assert [len(recalled(brain, word)) for word in ("coverage", "hats")] == [0, 1]


def test_the_manifest_comes_before_an_old_commit_and_the_changelog(online, clone, brain):
    why = "Depend on httpx version 0.23\n\nWe depend on this version of httpx for its new proxies."
    manifest = '[project]\nname = "shop"\ndependencies = ["httpx==0.{}"]\n'
    commit(online, clone, {"pyproject.toml": manifest.format(23)}, why)
    changelog = "# Changelog\n\n## 1.0\n\nWe now depend on version 0.23 of httpx."
    commit(online, clone, {"pyproject.toml": manifest.format(28), "CHANGELOG.md": changelog})
    snapshot(online, clone)
    assert "httpx==0.28" in recalled(brain, "Which version of httpx do we depend on?")[0]["text"]
    assert "proxies" in recalled(brain, "Why did we depend on httpx 0.23?")[0]["text"]


def test_a_short_revert_comes_before_the_commit_that_it_undoes(online, clone, brain):
    why = "Switch the sessions to Redis\n\nWe keep sessions in Redis because the database is slow."
    commit(online, clone, {"a.cfg": "redis"}, why)
    assert snapshot(online, clone)["learned"] == 1
    online.git(clone, "revert", "--no-edit", "HEAD")
    assert snapshot(online, clone)["to_review"] == 1
    revert = recalled(brain, "why did we revert the Redis sessions?")[0]
    assert revert["text"].startswith("Revert")

    online.git(clone, "revert", "--no-edit", "HEAD")
    snapshot(online, clone)
    titles = [source["title"] for source in brain.call("source.list", kind="commit")["items"]]
    assert [title for title in titles if "reverted" in title] == [f"{revert['title']} (reverted)"]


def test_a_revert_may_name_only_the_subject(online, clone, brain):
    commit(
        online, clone, {}, "Cache prices (#7)\n\nThe list of prices is read on every single page."
    )
    commit(online, clone, {}, 'Revert "Cache prices" (#9)\n\nThey went stale.')
    snapshot(online, clone)
    revert, undone = recalled(brain, "cache prices")
    assert "stale" in revert["text"]
    assert undone["title"].endswith("(reverted)")


def test_a_snapshot_says_what_it_taught_and_keeps_secrets_back(online, clone, brain):
    files = {
        "package.json": '{"name": "shop"}',
        "package-lock.json": '{"name": "Kestrel"}',
        ".github/workflows/ci.yml": "env:\n  DB_PASSWORD: Kestrel\n",
        "Makefile": "check:\n\tmypy .\n",
        "scripts/secrets/deploy": "Kestrel",
        "scripts/listed.sh": "echo Kestrel",
        "limits.py": 'MOST_HATS = 12\nAPI_KEY = "Kestrel"\n',
        "AGENTS.md": "Never push on Fridays.",
    }
    commit(online, clone, files)
    online.client_folder.mkdir(parents=True, exist_ok=True)
    (online.client_folder / "never-read.txt").write_text("listed.sh")
    output = online.recollect("snapshot", cwd=clone).stdout
    for part in ("manifest", "CI file", "task script", "source file", "document"):
        assert f"1 {part}," in output
    assert "the path alone of 2 files" in output
    assert "constraint: Never push on Fridays." in output
    assert recalled(brain, "Kestrel") == []
    assert "MOST_HATS = 12" in recalled(brain, "most hats")[0]["text"]
    assert recalled(brain, "How do I run the type checker?")[0]["path"] == "Makefile"


def test_an_indexed_checkout_is_recalled_once_and_only_in_its_repository(online, clone, brain):
    def index(*arguments):
        options = ("--brain", brain.brain, "--json", *arguments)
        result = online.recollect("index", clone, *options, cwd=clone)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["items"][0]

    def copies(repository):
        return len(recalled(brain, "deploys on Tuesdays", repository=repository))

    commit(online, clone, GUIDE)
    snapshot(online, clone)
    assert index()["repositories"] == [SHOP]
    assert (copies(SHOP), copies("git.example/acme/blog")) == (1, 0)
    assert index("--everywhere")["repositories"] == []
    assert (copies(SHOP), copies("git.example/acme/blog")) == (1, 1)


def test_each_checkout_within_a_folder_keeps_its_own_files(online, brain):
    commit(online, online.repository("code/shop"), GUIDE)
    (online.home / "code/notes.md").write_text("Deploys make me nervous.")
    assert online.recollect("index", "code", "--brain", brain.brain).returncode == 0
    found = recalled(brain, "deploys")
    assert {item["path"]: item["repository"] for item in found} == {
        "code/shop/docs/deploying.md": SHOP,
        "code/notes.md": None,
    }
