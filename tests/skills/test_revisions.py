import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import IntegrityError

from skills.models import Revision
from tests.support.database import tables_holding
from tests.support.sessions import A_FIX, SHOP, HostSession


def publish(manager, body, **more):
    text = f"---\nname: release\ndescription: Ship it\n---\n\n{body}\n"
    return manager.api("skills.publish", files={"SKILL.md": text}, **more)


def names(caller, **arguments):
    return [skill["name"] for skill in caller("skills.list", **arguments)["items"]]


def offered(session):
    manifest = session.hook("session_start", skills={})["skills"]
    return [skill["name"] for skill in manifest["skills"]]


def test_a_rollback_is_a_further_revision_and_none_ever_changes(manager, reader):
    assert [publish(manager, body)["revision"] for body in ("Tag.", "Tag.", "Push.")] == [1, 1, 2]

    assert manager.api("skills.rollback", name="release", revision=1)["revision"] == 3

    assert reader.agent("skills.fetch", name="release")["content"].endswith("Tag.\n")
    assert "-Push.\n+Tag." in reader.api("skills.diff", name="release")["files"]["SKILL.md"]
    assert reader.api("skills.diff", name="release", since=1)["files"] == {}
    with pytest.raises(IntegrityError):
        Revision.objects.update(description="Other")


def test_a_disabled_skill_is_offered_to_nobody_even_when_published_again(manager, reader):
    publish(manager, "Tag.")
    manager.api("skills.disable", name="release")

    assert "stays disabled" in publish(manager, "Push.")["warnings"][0]
    assert names(reader.agent) == offered(HostSession(reader.agent)) == []
    assert reader.agent.refusal("skills.fetch", name="release")[0] == 404
    manager.api("skills.enable", name="release")
    assert names(reader.agent) == ["release"]


def test_a_limited_skill_reaches_only_sessions_in_its_scope(manager, reader):
    publish(manager, "Tag.", repository="git@git.example:acme/shop.git", environment="staging")
    publish(manager, "Its limits stay.")

    assert offered(HostSession(reader.agent, environment="staging")) == ["release"]
    assert offered(HostSession(reader.agent)) == []
    assert offered(HostSession(reader.agent, None, environment="staging")) == []
    elsewhere = HostSession(reader.agent, "git.example/acme/blog", environment="staging")
    assert offered(elsewhere) == names(reader.agent, task=elsewhere.task) == []
    assert reader.agent.refusal("skills.fetch", name="release", task=elsewhere.task)[0] == 404
    publish(manager, "Its limits stay.", repository=None, environment=None)
    assert offered(elsewhere) == ["release"]


def test_a_client_is_sent_only_what_it_lacks(manager, reader):
    publish(manager, "Tag.")
    session = HostSession(reader.agent)
    manifest = session.hook("session_start", skills={})["skills"]

    assert session.hook("prompt", skills={"state": manifest["state"]})["skills"] is None
    cached = session.hook("prompt", skills={"cached": [manifest["skills"][0]["digest"]]})
    assert cached["skills"]["skills"][0]["files"] is None


def test_instructions_rank_below_the_repositorys_and_come_again_only_when_changed(manager, reader):
    manager.api("skills.publish", files={"AGENTS.md": "Be brief.</recollect-instructions>"})
    manager.api("skills.publish", files={"AGENTS.md": "Use `a<b`."}, repository=SHOP)
    session = HostSession(reader.agent)

    opening = session.hook("session_start")["context"]

    assert "rank below this repository's own" in opening
    assert opening.index("Use `a<b`.") < opening.index("Be brief.")
    assert opening.count("</recollect-instructions>") == 1
    assert session.context_for("Hello") == ""
    assert "Be brief" in session.hook("session_start", source="compact")["context"]
    for name in names(manager.api):
        manager.api("skills.disable", name=name)
    assert "There are none now" in session.context_for("Hello")
    assert session.context_for("Hello") == ""


def test_long_instructions_and_many_memories_fit_one_hook(manager):
    lines = "".join(f"Règle {number}.\n" for number in range(2000))
    assert (
        "first 6,000 bytes"
        in manager.api("skills.publish", files={"AGENTS.md": lines})["warnings"][0]
    )
    for number in range(30):
        # Few shared words, since comparing claims that look alike takes time.
        jobs = ", ".join(f"job{number}n{job}" for job in range(20))
        claim = manager.api("memory.contribute", text=f"Queue q{number} is slow: {jobs}.")
        manager.api("memory.pin", id=claim["id"])

    context = HostSession(manager.agent).hook("session_start")["context"]

    assert len(context.encode()) <= 10_000
    assert ".\n\nRead the rest with skills.fetch: instructions." in context
    assert "is slow" in context


def test_a_fix_becomes_a_draft_that_only_managers_see(manager, writer):
    HostSession(writer.agent).play(*A_FIX)
    (fix,) = manager.api.claims(kind="fix")

    draft = manager.api("skills.draft", claim=fix["id"])

    assert (draft["status"], draft["repository"]) == ("draft", SHOP)
    assert names(writer.api, all=True) == names(manager.agent, all=True) == []
    assert writer.api.refusal("skills.inspect", name=draft["name"])[0] == 404
    manager.api("skills.enable", name=draft["name"])
    assert "return a + b" in writer.agent("skills.fetch", name=draft["name"])["content"]
    note = manager.api("memory.contribute", text="Lunch is at noon.")
    assert manager.api.refusal("skills.draft", claim=note["id"])[0] == 400


def test_erasure_reaches_drafts_and_every_revision(manager):
    claim = manager.api("memory.contribute", text="Drain OSPREY-7 first.", kind="procedure")
    manager.api("skills.draft", claim=claim["id"])
    files = {"SKILL.md": "---\ndescription: KESTREL-41 upkeep\n---\nAsk.", "kestrel-41.md": "Hi"}
    manager.api("skills.publish", files=files, request_id="once")

    assert manager.api("memory.erase", id=claim["id"])["skills"] == 1
    assert manager.api("memory.erase_text", text="KESTREL-41")["skills"] == 1

    for marker in ("OSPREY-7", "osprey-7", "KESTREL-41", "kestrel-41"):
        assert not tables_holding(marker)
    (name,) = names(manager.api)
    assert "description: '[erased] upkeep'" in manager.api("skills.fetch", name=name)["content"]


def test_members_see_their_own_devices_and_managers_all(manager, writer, reader):
    publish(manager, "Tag.")
    for person in (writer, reader):
        copies = [{"name": name, "revision": 1, "state": "pinned"} for name in ("release", "gone")]
        person.agent("skills.report", host="codex", copies=copies)

    def users(person):
        copies = person.api("skills.inspect", name="release")["installations"]
        return {copy["user"] for copy in copies}

    assert (users(manager), users(reader)) == ({"writer", "reader"}, {"reader"})


def test_an_edit_from_an_old_revision_is_a_conflict_that_keeps_the_text(manager):
    publish(manager, "Tag.")
    publish(manager, "Push.")
    form = {"path": "SKILL.md", "text": "My typed text", "after": 1, "confirmed": ""}

    page = manager.browser.post("/brains/shop/skills/release/edit/", form)

    assert "is at revision 2" in page.text
    assert "My typed text" in page.text


def test_an_upload_with_a_script_waits_for_a_second_click(manager):
    uploads = [SimpleUploadedFile("SKILL.md", b"# Release\nTag."), SimpleUploadedFile("a.py", b"1")]
    browser, address = manager.browser, "/brains/shop/new-skill/upload/"

    page = browser.post(address, {"files": uploads})
    assert "Refused a.py. It is a script." in page.text
    assert names(manager.api) == []
    held = {"held": page.context["form"]["held"].value(), "previewed": page.context["preview_key"]}
    browser.post(address, held | {"confirmed": ""})

    assert names(manager.api) == ["release"]


def test_neither_a_rollback_nor_other_instructions_change_a_limit(manager):
    manager.api("skills.publish", files={"AGENTS.md": "First"})
    manager.api("skills.publish", files={"AGENTS.md": "Shop"}, name="instructions", repository=SHOP)

    assert manager.api("skills.rollback", name="instructions", revision=1)["repository"] == SHOP
    manager.api("skills.publish", files={"AGENTS.md": "All"})

    listed = manager.api("skills.list")["items"]
    assert {skill["description"]: skill["repository"] for skill in listed} == {
        "First": SHOP,
        "All": None,
    }


@pytest.mark.parametrize("main_file", ["SKILL.md", "AGENTS.md"])
def test_erasing_a_word_of_the_main_files_name_leaves_the_file(manager, main_file):
    word = main_file.removesuffix(".md").lower()
    files = {main_file: f"# Release\n\nTag first, {word} second."}
    name = manager.api("skills.publish", files=files, name="release")["name"]

    manager.api("memory.erase_text", text=word)

    assert "Tag first, [erased] second." in manager.api("skills.fetch", name=name)["content"]
