import pytest
from django.contrib.auth.models import Group, User

from brains.models import AuditEvent, Role
from memory.models import Comment, CommentNotice
from memory.wiki.comments import schemas
from tests.support.people import Person

SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def page(writer):
    return writer.api("page.create", title="Runbook", text="Ring the lead.")["id"]


def threads(person, page, **more):
    found = person.api("comment.list", page=page, **more)["items"]
    return [[comment["text"] for comment in thread["comments"]] for thread in found]


def told():
    notices = CommentNotice.objects.filter(is_done=False)
    return sorted(notices.values_list("user__username", "is_mention"))


def test_a_thread_is_answered_resolved_and_reopened_by_a_reply(reader, writer, shop, page):
    first = reader.api("comment.add", page=page, text="Which lead?")["id"]
    reply = writer.api("comment.add", page=page, text="Ops.", reply_to=first)["id"]
    assert told() == [("reader", False)]
    reader.api("comment.add", page=page, text="Thanks.", reply_to=reply)
    assert threads(reader, page) == [["Which lead?", "Ops.", "Thanks."]]
    assert told() == [("writer", False)]

    assert Person("other", shop, Role.READER).api.refusal("comment.resolve", id=first)[0] == 403
    reader.api("comment.resolve", id=reply)
    assert (threads(reader, page), len(threads(reader, page, resolved=True)), told()) == ([], 1, [])

    writer.api("comment.add", page=page, text="One more thing.", reply_to=first)
    assert len(threads(reader, page)[0]) == 4


def test_a_comment_links_the_files_of_its_page(writer, reader, page):
    file = writer.api("attachment.add", page=page, filename="rota.txt", content_base64="QW5u")
    reader.api("comment.add", page=page, text="See [the rota](rota.txt).")
    [thread] = reader.api("comment.list", page=page)["items"]
    assert f'/attachments/{file["id"]}/"' in thread["comments"][0]["html"]


def test_only_those_who_may_read_are_offered_and_told(writer, manager, outsider, superuser, page):
    team = Group.objects.create(name="ops")
    User.objects.create(username="Ann.Lee@example.com").groups.add(team)
    User.objects.create(username="gone", is_active=False).groups.add(team)
    manager.api("member.grant", team="ops", role="reader")
    text = (
        "@ann.lee@example.com, (@superuser) @outsider @gone @nobody. `@manager` a@manager @writer"
    )

    added = writer.api("comment.add", page=page, text=text)

    assert told() == [("Ann.Lee@example.com", True), ("superuser", True)]
    assert added["warnings"][0].endswith("@gone, @nobody, @outsider.")
    html = writer.api("comment.list", page=page)["items"][0]["comments"][0]["html"]
    assert html.count('class="mention"') == 2
    offered = writer.api("comment.people", query="AN")["items"]
    assert [person["username"] for person in offered] == ["Ann.Lee@example.com", "manager"]


def test_nobody_is_told_of_a_personal_page(writer, superuser):
    own = writer.api.at("personal")
    own("comment.add", page=own("page.create", title="Diary")["id"], text="@superuser")
    assert (told(), own("comment.people")["items"]) == ([], [])


def test_an_edit_tells_only_those_whom_it_adds(writer, reader, manager, teammate, page):
    comment = writer.api("comment.add", page=page, text="@reader @teammate")["id"]
    reader.api("comment.dismiss", id=comment)

    writer.api("comment.edit", id=comment, text="@reader @manager")

    assert told() == [("manager", True)]
    assert manager.api.refusal("comment.edit", id=comment, text="Mine now.")[0] == 403


def test_deleting_keeps_replies_and_no_text(reader, writer, manager, page):
    first = reader.api("comment.add", page=page, text="Which lead, @manager?")["id"]
    reply = writer.api("comment.add", page=page, text="Ops.", reply_to=first)["id"]
    assert writer.api.refusal("comment.delete", id=first)[0] == 403

    reader.api("comment.delete", id=first)
    assert threads(reader, page) == [["", "Ops."]]
    assert reader.api.refusal("comment.edit", id=first, text="Back.")[0] == 409

    manager.api("comment.delete", id=reply)
    assert (Comment.objects.count(), told()) == (0, [])


def test_a_comment_is_scrubbed_shown_as_text_and_never_evidence(writer, page):
    text = f"# Zeppelins land at noon {SECRET}\n<b>x</b> [a](javascript:alert(1)) [[Runbook]]"
    assert "secret" in writer.api("comment.add", page=page, text=text)["warnings"][0]

    [comment] = writer.api("comment.list", page=page)["items"][0]["comments"]
    assert SECRET not in str(comment)
    assert [mark in comment["html"] for mark in ("<h1", "<b>", 'href="java')] == [False] * 3
    assert "/wiki/pages/runbook/" in comment["html"]
    assert writer.agent.recalled("Zeppelins") == []
    assert "Zeppelins" not in str(writer.agent("page.inspect", id=page))
    quote = "Zeppelins land at noon"
    claim = writer.agent("memory.contribute", text=quote, evidence=[{"quote": quote}])
    assert claim["status"] == "held"
    assert "Zeppelins" not in str(list(AuditEvent.objects.values()))


def test_bad_comments_are_refused_with_the_remedy(writer, outsider, page, monkeypatch):
    def refusal(**arguments):
        return writer.api.refusal("comment.add", **{"page": page, "text": "Hi"} | arguments)

    other = writer.api("page.create", title="Other")["id"]
    elsewhere = writer.api("comment.add", page=other, text="Hi")["id"]
    assert "no text" in refusal(text=" <private>x</private> ")[1]
    assert "5,000" in refusal(text="x" * 5001)[1]
    assert "another page" in refusal(reply_to=elsewhere)[1]
    assert outsider.api.refusal("comment.delete", id=elsewhere)[0] == 404

    monkeypatch.setattr(schemas, "MOST_OPEN_COMMENTS", 1)
    first = writer.api("comment.add", page=page, text="One")["id"]
    assert "Resolve a thread" in refusal()[1]
    writer.api("comment.resolve", id=first)
    writer.api("comment.add", page=page, text="Two")
    assert writer.api.refusal("comment.resolve", id=first, resolved=False)[0] == 409
    writer.api("page.delete", id=page)
    assert "deleted" in refusal()[1]


def test_erasure_reaches_comments(manager, reader, page):
    reader.api("comment.add", page=page, text="Ask Globex, @manager.")

    assert manager.api("memory.erase_text", text="Globex")["comments"] == 1
    assert threads(reader, page) == [["Ask [erased], @manager."]]

    source = manager.api("page.inspect", id=page)["source"]
    assert manager.api("source.erase", id=source)["comments"] == 1
    assert (Comment.objects.count(), told()) == (0, [])


def test_the_form_works_without_scripts(reader, page):
    address = f"/brains/shop/wiki/{page}/comment/"
    shown = reader.browser.post(address, {"do": "add", "text": "Hi @nobody"}, follow=True)
    assert "Hi @nobody" in shown.text
    assert "Not told" in shown.text
