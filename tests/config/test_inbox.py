"""What the inbox holds for whom, and when an item leaves it."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from brains.models import Role
from config.inbox.selectors import count_waiting, list_waiting
from memory.models import Comment, CommentNotice
from tests.support.people import Person
from tests.support.runners import connect_demo
from tools.models import Call


def inbox(person):
    titles = [item.title for listing in list_waiting(person.user) for item in listing.items]
    assert count_waiting(person.user) == len(titles)
    return titles


@pytest.fixture
def page(manager):
    return manager.api("page.create", title="Runbook", text="Ring the lead.")["id"]


def test_it_spans_the_brains_that_one_may_still_read(manager, reader, outsider, page):
    Person("reader", outsider.brain, Role.READER)
    plan = outsider.api("page.create", title="Plan")["id"]
    comment = outsider.api("comment.add", page=plan, text="@reader")["id"]
    manager.api("comment.add", page=page, text="@reader")
    assert inbox(reader) == ["manager mentioned you on Runbook", "outsider mentioned you on Plan"]

    manager.api("member.revoke", user="reader")
    assert inbox(reader) == ["outsider mentioned you on Plan"]
    reader.browser.post("/inbox/", {"brain": "other", "comment": comment})
    assert inbox(reader) == []


def test_a_proposal_waits_for_writers_while_its_page_lives(manager, writer, reader, page):
    edit = writer.agent("page.propose", id=page, text="Ring Ops.")["id"]
    new = writer.agent("page.propose", title="Rota", text="Weekly.")["id"]
    assert (inbox(manager), inbox(reader)) == (["Rota", "Runbook"], [])

    manager.api("proposal.decline", id=new)
    manager.api("page.delete", id=page)
    assert inbox(manager) == []
    assert "has been deleted" in manager.browser.get(f"/brains/shop/wiki/proposals/{edit}/").text
    manager.api("page.restore", id=page, revision=1)
    assert inbox(manager) == ["Runbook"]


def test_a_disputed_claim_waits_for_its_author_until_reviewed(manager, writer, teammate):
    doubted = writer.api("memory.contribute", text="Invoices are numbered by year.")["id"]
    teammate.agent("memory.feedback", id=doubted, verdict="outdated")
    writer.api("memory.contribute", text="The mailer retries 3 times.")
    rival = teammate.api("memory.contribute", text="The mailer retries 5 times.")["id"]

    assert inbox(writer) == ["The mailer retries 3 times.", "Invoices are numbered by year."]
    assert (inbox(teammate), inbox(manager)) == (["The mailer retries 5 times."], [])
    manager.api("memory.accept", id=doubted)
    manager.api("memory.withdraw", id=rival, reason="It is 3.")
    assert (inbox(writer), inbox(teammate)) == ([], [])


@pytest.mark.parametrize(("approval", "own"), [("caller", ["demo.echo"]), ("manager", [])])
def test_a_call_waits_for_those_who_may_approve_it(manager, writer, teammate, approval, own):
    connect_demo(manager)
    manager.api("connection.approve", name="demo", approval=approval)
    manager.api("group.grant", group="demo", user="writer", right="use")
    writer.agent("mcp.call", connection="demo", tool="echo", wait=0)

    assert (inbox(manager), inbox(writer), inbox(teammate)) == (["demo.echo"], own, [])
    Call.objects.update(due_at=timezone.now())
    assert inbox(manager) == []


def test_the_count_is_one_query_and_no_list_makes_one_for_each_row(manager, reader, page):
    def queries(action):
        with CaptureQueriesContext(connection) as made:
            action()
        return len(made)

    def visit():
        return [browser.get(path).text for path in ("/inbox/", "/brains/shop/wiki/pages/runbook/")]

    browser = reader.browser
    manager.api("comment.add", page=page, text="@reader [[Runbook]]")
    visit()
    with_one = queries(visit)
    many = [Comment(page_id=page, author=manager.user, text=f"[[Page {n}]]") for n in range(120)]
    CommentNotice.objects.bulk_create(
        CommentNotice(comment=comment, user=reader.user, is_mention=True)
        for comment in Comment.objects.bulk_create(many)
    )

    assert queries(lambda: count_waiting(reader.user)) == 1
    assert queries(visit) == with_one
    assert ">99+<" in visit()[0]
    assert "These are 50 of 121." in visit()[0]
