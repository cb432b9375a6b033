"""Marks on pages that name code which has gone, or that a newer claim disputes."""

import pytest
from django_q.models import OrmQ

from memory import tasks
from memory.models import Upkeep
from memory.wiki.upkeep import checking
from tests.support.database import tables_holding
from tests.support.sessions import run_jobs
from tests.support.trees import index_folder, snapshot

INVOICE = (
    "class Invoice:\n    def add_line(self): ...\n    def total(self): ...\n"
    "def round_cents(): ...\ndef send(): ...\n"
)
CODE = {"billing/invoice_rules.py": INVOICE, "scripts/deploy.md": "Deploy it.", "main.py": "A = 1"}
LEFT = {"main.py": "A = 1"}
PORT = "The staging gateway listens on port 8100."
NEW_PORT = "The staging gateway listens on port 8200."


def write(person, text, title="Runbook"):
    page = person.api("page.create", title=title, text=text)
    run_jobs()
    return page


def edit(person, page, text):
    revision = person.api("page.inspect", id=page["id"])["revision"]
    person.api("page.update", id=page["id"], base_revision=revision, text=text)
    run_jobs()


def say(caller, text, **more):
    claim = caller("memory.contribute", text=text, **more)
    run_jobs()
    return claim


def marks(person, page):
    return person.agent("page.inspect", id=page["id"])["upkeep"]["marks"]


def reasons(person, page):
    return [mark["reason"] for mark in marks(person, page)]


def test_a_removed_file_marks_its_place_until_it_returns_or_the_page_is_mended(writer, reader):
    snapshot(writer.api, CODE)
    page = write(writer, "Intro.\n\n## Ship\n\nFirst tag.\nThen read `scripts/deploy.md`.")
    assert marks(reader, page) == []
    snapshot(writer.api, LEFT, commit="bee0002")
    [mark] = marks(reader, page)
    assert (mark["reason"], mark["commit"]) == ("`scripts/deploy.md` has been removed.", "bee0002")
    place = {"line": 6, "quote": "scripts/deploy.md", "heading": "Ship", "anchor": "h-ship"}
    assert mark["places"] == [place]

    snapshot(writer.api, CODE, commit="bee0003")
    assert marks(reader, page) == []
    snapshot(writer.api, LEFT, commit="bee0004")
    assert len(marks(reader, page)) == 1
    edit(writer, page, "Just tag.")
    assert marks(reader, page) == []


def test_a_save_keeps_the_marks_that_it_does_not_mend_before_any_job_runs(writer):
    snapshot(writer.api, CODE)
    page = write(writer, f"- [ ] Tag\n\n{PORT}\n\nRead `scripts/deploy.md`.")
    snapshot(writer.api, LEFT, commit="bee0002")
    say(writer.api, NEW_PORT)

    writer.api("page.tick", id=page["id"], revision=1, line=1, done=True)
    assert [mark["kind"] for mark in marks(writer, page)] == ["claim", "file"]
    mended = f"{PORT}\n\nWe removed `scripts/deploy.md`."
    writer.api("page.update", id=page["id"], base_revision=2, text=mended)
    assert [mark["kind"] for mark in marks(writer, page)] == ["claim"]


def test_a_moved_file_says_where_it_went_through_a_second_move(writer):
    snapshot(writer.api, CODE)
    page = write(writer, "See scripts/deploy.md, and `round_cents()`.")
    moved = {**LEFT, "money/rules.py": INVOICE}
    snapshot(writer.api, moved | {"ops/ship.md": "Deploy it."}, commit="bee0002")
    assert reasons(writer, page) == ["`scripts/deploy.md` has moved to `ops/ship.md`."]
    snapshot(writer.api, moved | {"run/ship.md": "Deploy it now."}, commit="bee0003")
    assert marks(writer, page)[0]["moved_to"] == "run/ship.md"


def test_only_names_that_surely_mean_what_went_are_marked(writer):
    snapshot(writer.api, CODE | {"setup.py": "B = 1", "demos/blog.py": "class BaseHandler: ..."})
    snapshot(writer.api, LEFT, commit="bee0002")
    cases = {
        "`round_cents`": True,
        "`billing.invoice_rules.send(mail)`": True,
        "`Invoice.total`": True,
        "`add_line()`": True,
        "`invoice_rules.py:12`": True,
        "```sh\npython ./billing/invoice_rules.py --all\n```": True,
        "## History\n\nOld.\n\n## Now\n\n`round_cents`": True,
        "`scripts/never.md` and `never_there()`": False,
        "`send()`, `total` and `Invoice`": False,
        "`add_line`": False,
        "Give yours a `setup.py` and a `BaseHandler`.": False,
        "`decimal.round_cents`": False,
        "round_cents": False,
        "`deploy.md`": False,
        "https://git.example/old/scripts/deploy.md and /etc/scripts/deploy.md": False,
        "We removed `scripts/deploy.md`.": False,
        "## Changelog\n\n### 1.0\n\nAdded `round_cents`.": False,
        "```python\ndef round_cents(): ...\n```\n\nCall `round_cents`.": False,
    }
    pages = {text: write(writer, text, f"Page {n}") for n, text in enumerate(cases)}
    assert {text: bool(marks(writer, page)) for text, page in pages.items()} == cases


def test_branches_folders_unread_files_and_inherited_methods_mark_nothing(writer):
    page = write(writer, "`scripts/deploy.md`, `round_cents()` and `Invoice.add_line`.")
    index_folder(writer.api, CODE)
    index_folder(writer.api, LEFT)
    snapshot(writer.api, CODE)
    snapshot(writer.api, LEFT, commit="bee0002", branch="wip", is_default_branch=False)
    assert marks(writer, page) == []
    inherited = INVOICE.replace("class Invoice:", "class Base:") + "class Invoice(Base): ...\n"
    snapshot(writer.api, CODE, commit="bee0003")
    tree = snapshot(writer.api, CODE | {"billing/invoice_rules.py": inherited}, commit="bee0004")
    unread = {"path": "billing/invoice_rules.py", "digest": "big", "skipped": "Too large."}
    writer.api("tree.update", id=tree["id"], files=[unread])
    writer.api("tree.finish", id=tree["id"], commit="bee0005", is_default_branch=True)
    run_jobs()
    assert marks(writer, page) == []


def test_a_snapshot_checks_only_the_pages_that_name_what_went(writer, monkeypatch):
    snapshot(writer.api, CODE)
    write(writer, "Read `main.py`.", "Other")
    write(writer, "Read `scripts/deploy.md`.")
    read, mentions_in = [], checking.mentions_in
    monkeypatch.setattr(checking, "mentions_in", lambda *p: read.append(p[0]) or mentions_in(*p))
    snapshot(writer.api, LEFT, commit="bee0002")
    assert read == ["Runbook"]


def test_the_sweep_finds_a_check_whose_job_was_lost(writer):
    snapshot(writer.api, CODE)
    snapshot(writer.api, LEFT, commit="bee0002")
    page = writer.api("page.create", title="Runbook", text="`scripts/deploy.md`")
    OrmQ.objects.all().delete()
    tasks.sweep()
    run_jobs()
    assert len(marks(writer, page)) == 1
    assert not Upkeep.objects.filter(awaits_check=True).exists()


def test_a_dismissal_is_a_persons_and_outlives_edits(writer, reader):
    snapshot(writer.api, CODE)
    page = write(writer, "Read `scripts/deploy.md`.")
    snapshot(writer.api, LEFT, commit="bee0002")
    which = {"id": page["id"], "mark": marks(writer, page)[0]["id"]}
    assert writer.agent.refusal("page.dismiss", **which)[0] == 403
    assert reader.api.refusal("page.dismiss", **which)[0] == 403
    assert writer.api.refusal("page.dismiss", id=page["id"], mark=page["id"])[0] == 404
    assert writer.api("page.dismiss", **which)["marks"] == []
    edit(writer, page, "Do read `scripts/deploy.md`.")
    assert marks(writer, page) == []


def test_a_newer_claim_marks_a_sentence_for_agents_too(writer, reader):
    text = f"## Network\n\n{PORT}\n\n## Pelicans\n\nFeed the pelicans daily."
    page = write(writer, text)
    claim = say(writer.api, NEW_PORT)
    [mark] = marks(reader, page)
    assert (mark["id"], mark["places"][0]["quote"]) == (claim["id"], PORT)

    recalled = reader.agent("memory.recall", query="staging gateway port", kind="passage")
    assert recalled["items"][0]["possibly_outdated"]
    assert f"(possibly outdated: A newer claim says: “{NEW_PORT}”" in recalled["context"]
    other = reader.agent("memory.recall", query="feed pelicans")
    assert not other["items"][0]["possibly_outdated"]
    assert "Another part of this page may be outdated" in other["context"]

    edit(writer, page, f"Intro.\n\n{text}")
    assert marks(reader, page)[0]["places"][0]["line"] == 5
    edit(writer, page, NEW_PORT)
    assert marks(reader, page) == []
    writer.api("page.restore", id=page["id"], revision=1)
    run_jobs()
    assert len(marks(reader, page)) == 1
    writer.api("memory.withdraw", id=claim["id"], reason="Wrong")
    assert marks(reader, page) == []


def test_no_claim_shows_through_a_mark_until_everyone_may_read_it(writer, teammate):
    page = write(writer, PORT)
    say(writer.api, "The staging gateway listens on port 8300.", personal=True)
    claim = say(writer.agent, NEW_PORT)
    assert (claim["status"], marks(writer, page)) == ("unverified", [])
    teammate.api("memory.accept", id=claim["id"])
    run_jobs()
    assert reasons(writer, page) == [f"A newer claim says: “{NEW_PORT}”"]


@pytest.mark.parametrize(
    ("text", "more"),
    [
        (PORT, {}),
        ("The production gateway listens on port 443.", {}),
        (NEW_PORT, {"valid_from": "2020-01-01T00:00:00Z"}),
        (NEW_PORT, {"environment": "qa"}),
    ],
)
def test_a_claim_that_agrees_is_older_or_is_about_something_else_marks_nothing(writer, text, more):
    page = write(writer, PORT)
    say(writer.api, text, **more)
    assert marks(writer, page) == []


def test_only_a_close_contradiction_or_an_outright_reversal_disputes_a_sentence(writer):
    cases = [
        ("We use Redis for sessions.", "We switched from Redis to Memcached for sessions.", True),
        ("Deploys are allowed on Fridays.", "Deploys are not allowed on Fridays.", True),
        (
            "The reason is that templates read the context as a primary source of loop variables.",
            "Templates do not read the context as storage, only as a primary source.",
            False,
        ),
    ]
    for number, (sentence, claim, is_marked) in enumerate(cases):
        page = write(writer, sentence, f"Page {number}")
        say(writer.api, claim)
        assert bool(marks(writer, page)) == is_marked, claim


def test_replacing_or_correcting_a_claim_marks_the_words_that_it_quoted(writer):
    quote = "Ask the payments team before a refund"
    page = write(writer, f"{quote}, always.")
    old = say(writer.api, f"{quote}.", evidence=[{"source": page["source"], "quote": quote}])
    fuller = say(writer.api, f"{quote} of any size, by email.", replaces=old["id"])
    assert marks(writer, page) == []
    writer.api("memory.withdraw", id=fuller["id"], reason="Too much")
    writer.api("memory.correct", id=old["id"], text="Support decides on refunds alone.")
    run_jobs()
    [mark] = marks(writer, page)
    assert mark["places"][0]["quote"] == quote
    say(writer.api, "Finance signs off every refund.", replaces=mark["id"])
    assert reasons(writer, page) == ["A newer claim says: “Finance signs off every refund.”"]


def test_erasing_a_string_reaches_marks_and_removals(manager):
    snapshot(manager.api, LEFT | {"ops/kestrel.md": "Fly."})
    write(manager, "Read `ops/kestrel.md`.")
    snapshot(manager.api, LEFT, commit="bee0002")
    assert {"memory_mark", "memory_removal"} <= set(tables_holding("kestrel"))
    manager.api("memory.erase_text", text="kestrel")
    run_jobs()
    assert tables_holding("kestrel") == []


def test_a_model_that_opens_a_marked_page_is_told_why(writer):
    page = write(writer, PORT)
    say(writer.api, NEW_PORT)
    call = {"name": "page.inspect", "arguments": {"id": page["id"]}}

    [block] = writer.agent.rpc("tools/call", call).json()["result"]["content"]

    assert f"possibly outdated: A newer claim says: “{NEW_PORT}”" in block["text"]


def test_erasing_a_claim_takes_its_quote_out_of_marks(manager):
    page = write(manager, PORT)
    old = say(manager.api, PORT, evidence=[{"source": page["source"], "quote": PORT}])
    say(manager.api, NEW_PORT, replaces=old["id"])
    assert "memory_mark" in tables_holding("port 8100")
    manager.api("memory.erase", id=old["id"])
    run_jobs()
    assert "memory_mark" not in tables_holding("port 8100")
