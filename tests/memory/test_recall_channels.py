from unittest.mock import patch

import pytest
from django.db import connection
from django.db.models import Count, Sum
from django.test.utils import CaptureQueriesContext

from memory import tasks
from memory.models import Posting, TermCount
from memory.search import corpus
from memory.search.query import Channel
from tests.support.sessions import HostSession, edit, fails, passes, prompt

EXACTLY = {
    "api/v2/users.py": "Pagination for api/v2/users.py is by cursor.",
    "can't": "The worker can't reach the queue from the office network.",
    "PAY-4821": "Ticket PAY-4821 explains why we wait between attempts.",
    "std::move": "Calling std::move on a const object silently copies it.",
    '"': 'A stray " in the header breaks the importer.',
    "--no-verify": "Hooks are skipped by --no-verify, so never pass it.",
    "3.11.7": "The build image has 3.11.7 installed.",
}
LOOKALIKES = [
    "api/v1/users.py has the users API, and api/v2/orders.py the v2 orders.",
    "We cannot, can not and could not. It can.",
    "PAY-482, PAY-48210 and pay 4821 are other tickets.",
    "Move the std library, then move std again.",
    "Verify that there is no verify step.",
    "3.11 and 11.7 and 3.7 are versions.",
]


def remember(person, *texts, **more):
    return [person.api("memory.contribute", text=text, **more)["id"] for text in texts]


@pytest.mark.parametrize("with_model", [False, True])
def test_the_memory_with_the_exact_string_is_first(writer, request, with_model):
    for text in (*EXACTLY.values(), *LOOKALIKES):
        writer.api("source.import", title="Note", text=text)
    if with_model:
        request.getfixturevalue("semantic")
        tasks.embed_entries()
    for channels in (None, ["exact"]):
        firsts = {query: writer.api.recalled(query, channels=channels)[0] for query in EXACTLY}
        assert firsts == EXACTLY


@pytest.mark.parametrize(
    ("stored", "queries", "channel"),
    [
        ("部署前先运行migrate命令", ["部署", "migrate"], "keyword"),
        ("部署前先运行migrate命令", ["部署", "migrate"], "exact"),
        ("The Straße café in Łódź", ["STRASSE", "cafe\u0301", "CAFE", "lodz"], "keyword"),
        ("Ο ΛΟΓΟΣ", ["λόγος"], "keyword"),
        ("Call account.getUserName() once", ["user name", "names"], "keyword"),
        ("Call account.getUserName() once", ["get_user_name", "get user name"], "exact"),
        ("It broke at api/v2/users.py:12", ["see /srv/app/api/v2/users.py", "users.py"], "exact"),
    ],
)
def test_other_spellings_find_it(writer, stored, queries, channel):
    remember(writer, stored, "Something else entirely.")
    for query in queries:
        assert writer.api.recalled(query, channels=[channel]) == [stored], query


def test_bm25_follows_its_formula(writer):
    remember(writer, "apple apple pear", "apple plum fig kiwi lime", "grape")
    best = writer.api("memory.explain", query="apple", channels=["keyword"])["candidates"][0]
    # idf = ln(1 + 1.5 / 2.5), and 2 * 2.2 / (2 + 1.2) at the mean length.
    assert best["bm25"] == pytest.approx(0.470004 * 1.375, abs=1e-5)


def test_private_text_changes_no_score_of_another_user(writer, teammate):
    remember(writer, "The merger closes in spring.", "Lunch is at noon.")

    def score():
        return writer.api("memory.explain", query="merger")["candidates"][0]["bm25"]

    before = score()
    HostSession(teammate.agent).post(*[prompt("Draft the merger note")] * 5)
    assert score() == before


def test_term_counts_agree_with_the_postings_through_deletions_and_merges(writer):
    def assert_agree():
        counted = TermCount.objects.exclude(term="").values_list("term").annotate(n=Sum("entries"))
        actual = Posting.objects.values_list("term").annotate(n=Count("entry"))
        assert dict(counted.exclude(n=0)) == dict(actual)

    gone, _ = remember(writer, "Invoices round down.", "Refunds round up.")
    tasks.sweep()
    writer.api("memory.withdraw", id=gone, reason="Wrong")
    remember(writer, "Totals round once.")
    assert_agree()
    tasks.sweep()
    assert_agree()
    assert list(TermCount.objects.filter(term="").values_list("entries", "occurrences")) == [(2, 6)]
    assert not TermCount.objects.filter(term="invoic").exists()


def test_the_graph_adds_claims_that_are_tied_to_a_file_or_subject(writer):
    session = HostSession(writer.agent)
    session.post(edit("billing/tax.py", "rate = 0.2", "rate = 0.19"))
    by_evidence = "The rate is 0.19."
    writer.agent(
        "memory.contribute",
        text=by_evidence,
        task=session.task,
        evidence=[{"quote": writer.api.recalled("rate")[0]}],
    )
    remember(writer, "legacy/tax.py is dead.", "Exemptions are cached by billing/tax.py.")
    remember(
        writer, "It runs on Fly.", subject="web shop", predicate="deployment_target", value="Fly"
    )

    def tied(query, **more):
        return set(writer.api.recalled(query, channels=["graph"], **more))

    about_tax = {by_evidence, "Exemptions are cached by billing/tax.py."}
    assert tied("Refactor /srv/shop/billing/tax.py") == about_tax
    assert tied("Where is the Web Shop?") == {"It runs on Fly."}
    assert tied("Carry on") == set()
    assert tied("Carry on", task=session.task) == about_tax
    assert by_evidence in writer.api.recalled("exemptions")
    assert by_evidence not in writer.api.recalled("exemptions", channels=["keyword", "exact"])


def test_nothing_of_another_brain_comes_through_any_channel(writer, outsider, semantic):
    theirs = "OSPREY-77 lives in billing/tax.py"
    source = outsider.api("source.import", title="OSPREY-77", text=theirs)["id"]
    (claim,) = remember(outsider, theirs, subject="tax")
    remember(writer, "KESTREL-41 lives in billing/tax.py")
    tasks.embed_entries()
    for channel in Channel:
        asked = {"query": theirs, "channels": [channel]}
        answer = writer.api("memory.recall", **asked)
        assert (len(answer["items"]), answer["omitted"]) == (1, 0), channel
        explained = writer.api("memory.explain", **asked)
        assert explained["considered"] == 1
        assert "osprey" not in f"{answer}{explained}".casefold()
    assert writer.api.refusal("memory.inspect", id=claim)[0] == 404
    assert writer.api.refusal("source.inspect", id=source)[0] == 404


@pytest.mark.parametrize("place", ["question first", "question last", "code in the middle"])
def test_a_pasted_log_does_not_drown_what_matters(writer, semantic, place):
    refunds = "Refunds are sent back to the original card within five days."
    code = "QX-7731 means that the ledger is locked."
    remember(writer, refunds, code, "The staging database is wiped every night.")
    tasks.embed_entries()
    lines = [f"2026-03-01 10:{n % 60:02}:07 INFO GET /p/{n} 200 req=a{n:07x}" for n in range(4200)]
    question = "How long until a customer gets their money returned?"
    index, line, wanted = {
        "question first": (0, question, refunds),
        "question last": (len(lines), question, refunds),
        "code in the middle": (2100, "2026-03-01 10:30:07 WARN status=QX-7731", code),
    }[place]
    lines.insert(index, line)
    log = "\n".join(["Hi,", *lines, "Thanks"])
    assert len(log) > 200_000
    assert writer.api.recalled(log) == [wanted]


def test_the_number_of_queries_does_not_grow_with_the_result(writer, semantic):
    for number in range(20):
        text = f"Invoice rule {number} is in rules/r{number}.py"
        source = writer.api("source.import", title=f"Rule {number}", text=text)["id"]
        remember(writer, text, evidence=[{"source": source, "quote": text}])
        writer.api("source.import", title=f"Note {number}", text=f"Invoice rule {number} is old")
    tasks.embed_entries()
    task = writer.api("workspace.start_task")["id"]
    for limit in (2, 20):
        with (
            CaptureQueriesContext(connection) as queries,
            patch.object(corpus, "fetch", wraps=corpus.fetch) as prepared,
            patch("memory.recall.items.fetch", prepared),
        ):
            items = writer.api.recalled(
                "invoice rule 7", limit=limit, task=task, budget_bytes=99999
            )
        assert (len(items), len(queries), prepared.call_count) == (limit, 5, 12)


def test_a_failure_that_quotes_another_module_gets_no_fix(writer, reader):
    def missing(name):
        return f"Traceback (most recent call last):\nModuleNotFoundError: No module named '{name}'"

    HostSession(writer.agent).play(
        fails("pytest", missing("yaml")), passes("pip install pyyaml"), passes("pytest", "1 passed")
    )
    session = HostSession(reader.agent)

    def context(output):
        return session.hook("command_failed", command="python app.py", output=output)["context"]

    assert context(missing("redis")) == ""
    assert context("Exit code 1") == ""
    assert "pip install pyyaml" in context(missing("yaml"))
    assert context(missing("yaml")) == ""
    [receipt] = writer.api("memory.receipts", id=writer.api.claims(kind="fix")[0]["id"])["items"]
    assert receipt["why"].startswith("Matched a command's error")


@pytest.mark.parametrize("unit", ["a", "a.", "a/", "1", "1-", "部", "-", "Aa"])
def test_a_query_that_is_one_huge_token_is_answered(writer, unit):
    remember(writer, "Refunds take five days.")
    query = f"Refunds take five days?\n{unit * (250_000 // len(unit))}"
    assert writer.api.recalled(query) == ["Refunds take five days."]
