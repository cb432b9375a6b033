"""Erasing a string reaches all of it, and tells nothing of what its caller cannot read."""

import io
from functools import partial
from uuid import uuid4

import docx
import pytest
from django.apps import apps
from django.contrib.postgres.fields import ArrayField
from django.db import connection
from django.db.models import JSONField
from django.test.utils import CaptureQueriesContext

from brains.erasure.tables import Table, check_text_columns, erasable_tables, tables
from brains.models import AuditEvent, Invitation, StoredResult
from memory.models import Branch, Claim
from tests.support import documents
from tests.support.database import tables_holding
from tests.support.documents import as_file
from tests.support.exports import fill_rich_brain
from tests.support.inventory import fill
from tests.support.sessions import SHOP, HostSession, prompt

KEY = "wren4821lark9930"


def test_a_column_that_is_not_declared_is_refused(monkeypatch):
    assert check_text_columns() == []
    monkeypatch.setitem(tables(), Invitation, Table(Invitation, "brain", kept="digest role"))
    (error,) = check_text_columns()
    assert (error.obj, "differ in label" in error.msg) == (Invitation, True)


def with_marker(field, value, marker):
    if isinstance(field, ArrayField):
        return [*value, marker]
    if not isinstance(field, JSONField):
        return f"{marker} {value}"[: field.max_length]
    return [*value, marker] if isinstance(value, list) else {**(value or {}), "note": marker}


def test_a_marker_goes_from_every_column_that_is_declared_erasable(db):
    manager, writer = fill_rich_brain()
    brain = manager.brain
    fill(manager)
    for person in (manager, writer):
        session = HostSession(person.agent)
        session.hook("session_start")
        session.hook("file_edit", paths=["calc.py"])
    manager.api("memory.add_predicate", name="planted", request_id="once")
    Branch.objects.create(
        repository=brain.repositories.first(), name="spike", user=manager.user, clone="laptop"
    )
    page = brain.pages.filter(source__passages__isnull=False).first()
    removals = [brain.trees.first().removals.create(path="calc.py", key=1) for _ in range(4)]
    page.marks.create(passage=page.source.passages.first(), line=1, removal=removals[-1])
    apps.get_model("runners.Pairing").objects.update(brain=brain)
    with connection.cursor() as cursor:
        # Past the triggers that keep some rows from changing.
        cursor.execute(
            "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL session_replication_role = replica"
        )
        for table in erasable_tables():
            keys = list(table.rows_of(brain).values_list("pk", flat=True).distinct())
            assert keys, f"This test makes no {table.model._meta.label}."
            # In turn, so that a row which goes for one column hides no other.
            for number, name in enumerate(table.erased.split()):
                row = table.model._base_manager.filter(pk=keys[number % len(keys)])
                field = table.model._meta.get_field(name)
                marker = f"{KEY}{uuid4().hex[:4]}"
                row.update(**{name: with_marker(field, getattr(row.get(), name), marker)})
        cursor.execute("SET LOCAL session_replication_role = DEFAULT; SET CONSTRAINTS ALL DEFERRED")
    assert len(tables_holding(KEY)) == len(list(erasable_tables()))
    manager.api("memory.erase_text", text=KEY)
    assert tables_holding(KEY) == []


def in_bold_parts():
    document, file = docx.Document(), io.BytesIO()
    paragraph = document.add_paragraph(f"The code is {KEY[:6]}")
    paragraph.add_run(KEY[6:]).bold = True
    document.save(file)
    return file.getvalue()


LONG = " ".join(f"wren{number:04} keeps a note." for number in range(100))


@pytest.mark.parametrize(
    ("text", "name", "write"),
    [
        (KEY, "a.pdf", lambda: documents.pdf(f"The code is {KEY[:7]}\n{KEY[7:]} today.")),
        (KEY, "a.docx", in_bold_parts),
        (KEY, "a.md", lambda: f"The code is {KEY[:6]}**{KEY[6:]}**."),
        (
            "wren ends # Next wren",
            "a.md",
            lambda: "# One\n\nThe wren ends\n\n# Next\n\nwren starts",
        ),
        (LONG, "a.md", lambda: f"Before. {LONG} After."),
    ],
    ids=["line break", "bold", "emphasis", "two passages", "2,200 characters"],
)
def test_a_string_is_erased_however_it_lies(manager, text, name, write):
    manager.api("source.import", **as_file(name, write()))
    assert manager.api("memory.erase_text", text=text, preview=True)["passages"] >= 1
    assert tables_holding("wren")
    manager.api("memory.erase_text", text=text)
    assert tables_holding("wren") == []


def queries_of(caller, operation, **arguments):
    with CaptureQueriesContext(connection) as queries:
        caller(operation, **arguments)
    return [query["sql"] for query in queries]


@pytest.mark.parametrize("text", [KEY, "пароль"])
def test_erasing_does_no_work_for_the_sources_that_lack_the_string(manager, text):
    counts = []
    for others in (1, 6):
        for number in range(others):
            manager.api("source.import", title="Other", text=f"Note {number} of {others}.")
        manager.api("source.import", title="Keys", text=f"Key {others} is {text.upper()}.")
        counts.append(len(queries_of(manager.api, "memory.erase_text", text=text)))
        assert tables_holding(text) == []
    assert counts[0] == counts[1]


def test_stored_results_are_read_once_however_many_claims_are_reworded(manager):
    for name in ("Ash", "Birch", "Cedar"):
        manager.api("memory.contribute", text=f"{name} signs in with {KEY}.", request_id=name)
    manager.api("memory.contribute", text="Refunds take a day.", request_id="other")

    queries = queries_of(manager.api, "memory.erase_text", text=KEY)

    assert sum(query.startswith('UPDATE "brains_storedresult"') for query in queries) == 1
    kept = StoredResult.objects.filter(result__isnull=False)
    assert [row.request_id for row in kept] == ["other"]


def test_no_answer_depends_on_what_the_manager_cannot_read(manager, writer):
    session = HostSession(writer.agent).play(prompt(f"I interview at {KEY} on Friday."))
    evidence = [{"quote": f"I interview at {KEY} on Friday."}]
    own = writer.api.at("personal")
    claim = own("memory.contribute", text=f"I interview at {KEY} on Friday.", evidence=evidence)
    writer.agent("coordination.announce", task=session.task, goal="Tidy")
    for preview in (True, False):
        hit, miss = (
            manager.api("memory.erase_text", text=t, preview=preview) for t in (KEY, "zzzz")
        )
        assert hit == miss
    assert KEY in own("memory.inspect", id=claim["id"])["text"]
    assert KEY not in str(writer.api("source.list")["items"])
    assert AuditEvent.objects.filter(action="erase.preview").count() == 2


def test_the_preview_shows_the_matches_and_a_get_runs_none(manager):
    claim = manager.api("memory.contribute", text=f"The door code is {KEY}.")
    for page in ("erase/?text=wren", f"claims/{claim['id']}/erase/"):
        manager.browser.get(f"/brains/shop/{page}")
    assert not AuditEvent.objects.filter(action__startswith="erase").exists()
    page = manager.browser.post("/brains/shop/erase/", {"text": KEY}).text
    assert f"The door code is <mark>{KEY}</mark>" in page
    assert "/brains/shop/erase/" in manager.browser.get("/brains/shop/members/").text


def test_a_writers_erasure_leaves_a_managers_claim_that_quotes_the_same_words(manager, writer):
    text = "Refunds take five working days."
    evidence = [
        {"source": writer.api("source.import", title="Rules", text=text)["id"], "quote": text}
    ]
    hers = manager.api("memory.contribute", text=text, evidence=evidence, repository=SHOP)["id"]
    manager.api("memory.pin", id=hers)
    his = writer.api("memory.contribute", text="A refund takes a week.", evidence=evidence)["id"]
    writer.api("memory.erase", id=his)
    kept = manager.api("memory.inspect", id=hers)
    assert (kept["text"], kept["pinned"], kept["citations"][0]["quote"]) == (text, True, text)


def test_erasing_a_word_of_the_servers_reasons_strands_no_claim(manager, writer):
    text = "The queue drains at noon."
    held = writer.agent("memory.contribute", text=text, evidence=[{"quote": text}])
    assert held["status"] == "held"
    for word in ("evidence", "quote"):
        manager.api("memory.erase_text", text=word)
    source = manager.api("source.import", title="Queue", text=text)["id"]
    writer.agent("memory.contribute", text=text, evidence=[{"source": source, "quote": text}])
    assert list(Claim.objects.values_list("status", flat=True)) == ["active"]


def test_a_withdrawn_claim_that_an_agent_may_not_see_is_not_named_to_it(writer, teammate):
    text = "The queue drains at noon."
    hidden = writer.agent("memory.contribute", text=text)["id"]
    writer.api("memory.withdraw", id=hidden, reason="Kestrel made it up")
    answer = teammate.agent.post("memory.contribute", text=text)
    assert (answer.status_code, hidden in answer.text, "Kestrel" in answer.text) == (
        409,
        False,
        False,
    )


def is_locked_before(brain, statement, action):
    with CaptureQueriesContext(connection) as queries:
        action()
    run = [query["sql"] or "" for query in queries]
    first = next(index for index, sql in enumerate(run) if statement in sql)
    return any(f"'claims:{brain.pk}'" in sql for sql in run[:first])


def test_a_personal_claim_is_changed_only_under_its_brains_lock(manager, writer):
    text = "Refunds take five working days."
    source = manager.api("source.import", title="Rules", text=text)["id"]
    evidence = [{"source": source, "quote": text}]
    writer.api("memory.contribute", text=text, evidence=evidence, personal=True)
    erase = partial(manager.api, "source.erase", id=source)
    assert is_locked_before(writer.user.personal_brain, 'DELETE FROM "memory_citation"', erase)


def test_a_handover_is_composed_under_the_claims_lock(writer, shop):
    task = HostSession(writer.agent).play(prompt("Tidy the exports.")).task
    hand_over = partial(writer.agent, "memory.handover", task=task, goal="Tidy")
    assert is_locked_before(shop, 'FROM "memory_claim"', hand_over)
