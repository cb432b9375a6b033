import base64

import pytest

from brains.models import AuditEvent, Tombstone
from memory import tasks
from memory.models import Embedding
from tests.support.database import tables_holding
from tests.support.sessions import HostSession, edit, fails, passes, prompt, reply

MARKER = "KESTREL-41"
TRACE = "kestrel"  # Also finds the marker as the index splits and folds it.


def import_and_cite(person, text, *claims, **source):
    source = person.api("source.import", title="Notes", text=text, **source)["id"]
    for claim in claims:
        person.agent("memory.contribute", text=claim, evidence=[{"source": source, "quote": claim}])
    return source


def test_erasing_one_of_two_sources_removes_its_marker_and_keeps_the_other_fact(manager, semantic):
    shared, secret = "Invoices round half-even.", f"The launch is called {MARKER}."
    doomed = import_and_cite(manager, f"{secret} {shared}", secret, shared, request_id="first")
    import_and_cite(manager, shared, shared)
    pinned = manager.api.claims()[-1]["id"]
    manager.api("memory.pin", id=pinned, reason=f"About {MARKER}", request_id="second")
    tasks.embed_entries()
    assert {"memory_claim", "memory_posting", "brains_storedresult"} <= set(tables_holding(TRACE))

    counts = manager.api("source.erase", id=doomed)

    assert (counts["sources"], counts["passages"], counts["claims"], counts["vectors"]) == (
        1,
        1,
        1,
        2,
    )
    assert tables_holding(TRACE) == []
    assert manager.api.recalled(MARKER) == []
    assert [(claim["text"], claim["status"]) for claim in manager.api.claims()] == [
        (shared, "active")
    ]
    assert Embedding.objects.count() == 2


def test_a_preview_counts_the_same_and_changes_nothing(manager):
    source = import_and_cite(manager, f"Use {MARKER}.", f"Use {MARKER}.")
    before, logged = tables_holding(TRACE), AuditEvent.objects.count()
    preview = manager.api("source.erase", id=source, preview=True)
    assert (tables_holding(TRACE), AuditEvent.objects.count()) == (before, logged + 1)
    assert not Tombstone.objects.exists()
    assert manager.api("source.erase", id=source) == preview | {"preview": False}


def test_a_tombstone_holds_ids_and_a_retry_cannot_bring_the_content_back(manager):
    request = {"title": MARKER, "text": MARKER, "request_id": "once"}
    source = manager.api("source.import", **request)["id"]
    manager.api("source.erase", id=source)
    assert [str(key) for key in Tombstone.objects.get().erased_ids] == [source]
    assert "erased" in manager.api.refusal("source.import", **request)[1]
    assert tables_holding(TRACE) == []


def test_erasing_a_document_takes_its_earlier_versions(manager):
    import_and_cite(manager, f"Use {MARKER}.", ref="notes.md")
    manager.api("source.erase", id=import_and_cite(manager, "Use another.", ref="notes.md"))
    assert tables_holding(TRACE) == []


@pytest.fixture
def session(writer):
    session = HostSession(writer.agent, branch=f"fix/{MARKER}")
    return session.play(
        prompt(f"Remember: the code name is {MARKER}."),
        prompt(f"I prefer {MARKER} in answers. Make the {MARKER} build pass."),
        fails(f"make {MARKER}", f"Error: no {MARKER}"),
        edit(f"{MARKER}.py", "", MARKER.lower()),
        passes(f"make {MARKER}"),
        edit(),
        reply(f"{MARKER} builds."),
    )


def test_erasing_a_session_takes_all_that_was_learned_and_refuses_late_events(writer, session):
    writer.agent("memory.contribute", text=f"{MARKER} is slow.", task=session.task)
    assert writer.api("source.erase", id=writer.api("source.list")["items"][0]["id"])["claims"] == 5
    session.play(prompt(f"Remember: {MARKER} again."))
    assert tables_holding(TRACE) == []


def test_a_claim_that_a_session_only_repeated_survives_it(manager, writer):
    manager.api("memory.contribute", text="Invoices round half-even.")
    HostSession(writer.agent).play(prompt("Remember: invoices round half-even."))
    writer.api("source.erase", id=writer.api("source.list")["items"][0]["id"])
    assert writer.api.recalled("invoices") == ["Invoices round half-even."]


def test_erasing_a_claim_takes_the_words_that_it_quoted(manager, writer):
    HostSession(writer.agent).play(
        prompt(f"Remember: the code name is {MARKER}. Now tidy the ledger.")
    )
    manager.api("memory.erase", id=manager.api.claims()[0]["id"])
    assert tables_holding(TRACE) == []
    assert writer.api.recalled("ledger") == ["[erased] Now tidy the ledger."]


def test_erasing_a_fix_takes_its_commands_and_edits(manager, writer):
    command = f"make {MARKER}"
    HostSession(writer.agent).play(
        fails(command, "Error: no"), edit(f"{MARKER}.py"), passes(command)
    )
    manager.api("memory.erase", id=manager.api.claims()[0]["id"])
    assert tables_holding(TRACE) == []


def test_a_writer_cannot_cut_anothers_document_by_erasing_a_claim(manager, writer):
    manager.api("source.import", title="Guide", text="Deploy at noon.")
    claim = writer.api(
        "memory.contribute", text="Deploy at 9.", evidence=[{"quote": "Deploy at noon."}]
    )
    writer.api("memory.erase", id=claim["id"])
    assert writer.api.recalled("deploy") == ["Deploy at noon."]


def test_erasing_a_string_reaches_every_table_of_the_brain_and_no_other_brain(
    manager, writer, outsider, session
):
    turns = [{"ref": MARKER, "speaker": MARKER, "text": f"Say {MARKER} twice."}]
    manager.api(
        "source.import",
        title=MARKER,
        ref=MARKER,
        turns=turns,
        environment=MARKER,
        repository=MARKER,
    )
    manager.api(
        "workspace.start_task",
        title=MARKER,
        environment=MARKER,
        repositories=[MARKER],
        request_id="a",
    )
    typed = manager.api(
        "memory.contribute", text="It is live.", subject=MARKER, predicate="status", value=MARKER
    )
    manager.api("memory.withdraw", id=typed["id"], reason=MARKER, request_id="b")
    manager.api("memory.add_predicate", name="code_name", description=MARKER)
    manager.token(name=MARKER)

    counts = manager.api("memory.erase_text", text=MARKER.lower())

    assert (
        counts["passages"]
        == 7
        - writer.user.sources.get(kind="session").passages.filter(text__contains="[erased]").count()
    )
    # What was learned into a personal Brain is its owner's to erase.
    assert writer.api.at("personal")("memory.erase_text", text=MARKER)["claims"] == 1
    assert tables_holding(TRACE) == []
    assert "the code name is [erased]." in writer.api.recalled("code name")
    outsider.api("memory.contribute", text=f"Theirs: {MARKER}")
    manager.api("memory.erase_text", text=MARKER)
    assert outsider.api.recalled(MARKER) == [f"Theirs: {MARKER}"]


def test_only_a_manager_erases_what_is_anothers(manager, writer):
    source = import_and_cite(manager, "Deploy at noon.", "Deploy at noon.")
    assert writer.api.refusal("source.erase", id=source)[0] == 403
    assert writer.api.refusal("memory.erase", id=manager.api.claims()[0]["id"])[0] == 403


def test_the_portal_erases_only_the_text_that_it_previewed(manager):
    manager.api("memory.contribute", text=f"Use {MARKER} daily.")
    browser = manager.browser
    assert "Erase for good" in browser.post("/brains/shop/erase/", {"text": MARKER}).text
    browser.post("/brains/shop/erase/", {"text": "daily", "confirmed": MARKER})
    assert manager.api.claims()[0]["text"] == f"Use {MARKER} daily."
    browser.post("/brains/shop/erase/", {"text": MARKER, "confirmed": MARKER})
    assert tables_holding(TRACE) == []


def test_erasing_a_file_spares_the_versions_of_its_namesake(manager):
    def upload(title, text):
        content = base64.b64encode(text.encode()).decode()
        return manager.api("source.import", title=title, filename="a.md", content_base64=content)

    upload("Billing", "Bills go out on KESTREL-41.")
    upload("Billing", "Bills go out on Mondays.")
    upload("Shipping", "Parcels leave on OSPREY-7.")
    manager.api("source.erase", id=upload("Shipping", "Parcels leave daily.")["id"])

    assert tables_holding("KESTREL-41")
    assert not tables_holding("OSPREY-7")
