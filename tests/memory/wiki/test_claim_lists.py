"""Live lists of claims in pages."""

import pytest

from tests.support.sessions import SHOP


def block(options):
    return f"```claims\n{options}\n```\n"


def shown(person, options):
    return person.api("page.preview", text=block(options))["html"]


def test_each_reader_sees_the_current_claims_that_are_theirs_to_read(writer, teammate):
    page = writer.api("page.create", title="Billing", text=block("folder: billing/"))
    about = {"files": ["billing/tax.py"], "repository": SHOP}
    claim = writer.api("memory.contribute", text="Tax rounds <b>down</b>.", **about)
    writer.api("memory.contribute", text="Ledgers are kept.", folder="billing/a", repository=SHOP)
    writer.api("memory.contribute", text="Mail is queued.", files=["mail/send.py"])
    writer.api("memory.contribute", text="My kestrel note.", personal=True, **about)
    writer.agent("memory.contribute", text="A guess at pelicans.", **about)

    own, other = (p.api("page.inspect", id=page["id"])["html"] for p in (writer, teammate))
    assert "Tax rounds &lt;b&gt;down" in other
    assert "Ledgers" in other
    assert ("pelicans" in own, "pelicans" in other) == (True, False)
    assert not any(word in own + other for word in ("kestrel", "Mail"))
    assert teammate.api.recalled("tax rounds down", kind="passage") == []

    writer.api("memory.withdraw", id=claim["id"], reason="Wrong")
    assert "Tax" not in teammate.api("page.inspect", id=page["id"])["html"]


def test_handovers_are_listed_only_when_asked_for(writer):
    writer.api("memory.handover", goal="Export invoices", repository=SHOP)
    whole = f"repository: {SHOP}"

    assert "Export invoices" not in shown(writer, whole)
    assert "Export invoices" in shown(writer, f"{whole}\nkind: handover")


def test_a_list_is_narrowed_and_bounded(writer):
    for text in ("Redis holds the carts.", "Redis evicts by age.", "Kafka holds events."):
        writer.api("memory.contribute", text=text, kind="fact")
    assert "1 of 2" in shown(writer, 'Subject: "Redis"\n\nlimit: 1')
    assert "No claim matches" in shown(writer, "subject: Redis\nkind: decision")
    many = writer.api("page.preview", text=block("subject: Redis") * 11)["html"]
    assert (many.count("claim-list"), many.count("at most 10 lists")) == (10, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Name a folder, a subject or a repository"),
        ("<i>foldr: a", "“&lt;i&gt;foldr” is not an option. Choose from folder,"),
        ("folder:", "Give “folder” one value"),
        ("folder: a\nfolder: b", "Give “folder” one value"),
        ("folder: a\nlimit: 500", "limit: Input should be less than or equal to 50"),
        ("folder: a\nkind: rumour", "kind: Input should be"),
        ("repository: nowhere", "There is no such repository"),
    ],
)
def test_a_wrong_option_is_explained_in_place(writer, options, message):
    assert message in shown(writer, options)
