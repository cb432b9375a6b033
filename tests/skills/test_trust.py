"""A script reaches a device only with an administrator's, a second person's and its user's yes."""

import pytest
from django.db import transaction

from brains.models import AuditEvent, Brain, Role, Token
from config.backups import revocations
from skills.models import OptIn, ScriptGrant, Skill
from tests.support.database import tables_holding
from tests.support.exports import manage
from tests.support.people import Person
from tests.support.scripts import approve, lint_skill, opt_in

ADD_GRANT = "/admin/skills/scriptgrant/add/"


@pytest.fixture
def live(manager, second, reader, grant):
    """Revision 1 is approved, and the device of the reader's agent has opted in."""
    manager.api("skills.publish", **lint_skill("one"))
    approve(second.api)
    opt_in(reader, reader.agent)


def installed(caller):
    """The name and script of each skill that a willing client is sent."""
    bundles = caller("skills.sync", scripts=True)["skills"]
    return {each["name"]: each["files"]["scripts/lint.sh"].split()[-1] for each in bundles}


def statuses_of_reading(caller, **which):
    path = {"path": "scripts/lint.sh"}
    calls = {"inspect": {}, "diff": {}, "download": path} | ({} if which else {"fetch": path})
    return {
        caller.post(f"skills.{verb}", name="lint", **arguments, **which).status_code
        for verb, arguments in calls.items()
    }


def test_only_an_administrator_allows_scripts_and_only_in_a_shared_brain(manager, superuser, shop):
    manager.user.is_staff = True
    manager.user.save()

    assert manager.browser.post(ADD_GRANT, {"brain": shop.pk}).status_code == 403
    superuser.browser.post(ADD_GRANT, {"brain": manager.user.personal_brain.pk})
    assert not ScriptGrant.objects.exists()
    superuser.browser.post(ADD_GRANT, {"brain": shop.pk})

    assert manager.agent("skills.scripts")["allowed"] is True
    assert AuditEvent.objects.get(action="scriptgrant.create").brain == shop


def test_a_revision_waits_for_a_second_person_who_names_its_digest(manager, second, reader, grant):
    opt_in(reader, reader.agent)
    digest = manager.api("skills.publish", **lint_skill("one"))["digest"]
    decision = {"name": "lint", "revision": 1, "digest": digest}

    assert manager.api.refusal("skills.approve", **decision)[0] == 403
    assert second.agent.refusal("skills.approve", **decision)[0] == 403
    assert second.api.refusal("skills.approve", **decision | {"digest": "0" * 64})[0] == 409
    assert installed(reader.agent) == {}
    assert reader.agent.refusal("skills.fetch", name="lint")[0] == 404
    assert statuses_of_reading(reader.agent, revision=1) == {403}
    assert "1 skill waits for approval" in second.browser.get("/brains/shop/").text

    second.api("skills.approve", **decision)
    second.api("skills.approve", **decision)

    assert installed(reader.agent) == {"lint": "one"}
    assert statuses_of_reading(reader.agent) == {200}
    assert AuditEvent.objects.get(action="skills.approve").user == second.user


def test_an_agent_is_told_the_true_reason_why_it_gets_no_skill(manager, second, reader, grant):
    manager.api("skills.publish", **lint_skill())

    assert "second manager approves" in reader.agent.post("skills.fetch", name="lint").text
    assert not reader.agent("skills.list", all=True)["items"][0].get("held_back")

    approve(second.api)
    manager.api("skills.disable", name="lint")

    assert "a manager enables it" in reader.agent.post("skills.fetch", name="lint").text


def test_a_lone_main_file_is_warned_of_the_scripts_that_it_would_drop(live, manager):
    alone = {"SKILL.md": lint_skill()["files"]["SKILL.md"]}

    warnings = manager.api("skills.publish", files=alone, preview=True)["warnings"]

    assert "Its text still names scripts/lint.sh, so" in warnings[-1]


def test_the_approved_revision_stays_live_while_later_ones_wait(live, manager, second, reader):
    digest = manager.api("skills.publish", **lint_skill("two"))["digest"]
    manager.api("skills.publish", **lint_skill("three"))

    stale = second.api.refusal("skills.approve", name="lint", revision=2, digest=digest)
    assert (stale[0], "superseded" in stale[1]) == (409, True)
    assert "-echo one\n+echo three" in second.api("skills.diff", name="lint")["files"].popitem()[1]
    second.api("skills.reject", name="lint", revision=3)
    with pytest.raises(AssertionError, match="rejected"):
        approve(second.api)
    assert installed(reader.agent) == {"lint": "one"}
    assert reader.agent("skills.fetch", name="lint")["revision"] == 1
    assert manager.api("skills.publish", **lint_skill("three"))["revision"] == 4
    approve(second.api)
    assert installed(reader.agent) == {"lint": "three"}


def test_rollback_enable_rename_and_a_new_scope_all_wait(live, manager, second, reader):
    manager.api("skills.publish", **lint_skill("two"))
    manager.api("skills.disable", name="lint")
    manager.api("skills.enable", name="lint")
    manager.api("skills.publish", **lint_skill("one"), environment="staging")
    manager.api("skills.publish", **lint_skill("one"), environment=None)
    manager.api("skills.rollback", name="lint", revision=2)
    manager.api("skills.rename", name="lint", to="tidy")

    assert installed(reader.agent) == {"lint": "one"}
    assert second.api("skills.inspect", name="lint")["renames_to"] == "tidy"
    approve(second.api)
    assert installed(reader.agent) == {"tidy": "two"}


def test_a_colleagues_edit_does_not_let_a_scripts_author_approve_it(live, manager, second, shop):
    manager.api("skills.publish", **lint_skill("two"))
    form = {"path": "SKILL.md", "text": "Please run scripts/lint.sh.", "after": 2}
    page = second.browser.post("/brains/shop/skills/lint/edit/", form)
    form |= {"previewed": page.context["preview_key"], "confirmed": ""}
    second.browser.post("/brains/shop/skills/lint/edit/", form)

    with pytest.raises(AssertionError, match=r"You first published scripts/lint\.sh, which"):
        approve(manager.api)
    assert approve(Person("third", shop, Role.MANAGER).api)["live"] == 3
    assert len(manager.api("skills.inspect", name="lint")["assets"]) == 2


def test_an_author_may_approve_a_colleagues_rollback_to_approved_files(live, manager, second):
    manager.api("skills.publish", **lint_skill("two"))
    second.api("skills.rollback", name="lint", revision=1)
    assert approve(manager.api)["live"] == 3


def test_a_script_does_not_bring_a_draft_to_agents(manager, reader, grant):
    claim = manager.api("memory.contribute", text="Lint before you push.", kind="procedure")
    manager.api("skills.draft", claim=claim["id"], name="lint")
    manager.api("skills.publish", **lint_skill())
    assert reader.agent("skills.list")["items"] == []


def test_no_token_opts_a_device_in_and_nobody_opts_in_anothers(live, writer, superuser):
    device = str(Token.objects.get(pk=writer.agent.id).device_id)

    for caller in (writer.agent, writer.api):
        assert caller.post("skills.opt_in", device=device).status_code in (403, 404)
    assert opt_in(writer, writer.agent, browser=superuser.browser).status_code == 404

    assert installed(writer.agent) == {}
    assert statuses_of_reading(writer.agent) == {403}
    assert writer.api.refusal("skills.fetch", name="lint")[0] == 403
    fetched = writer.agent.rpc(
        "tools/call", {"name": "skills.fetch", "arguments": {"name": "lint"}}
    )
    assert fetched.json()["result"]["isError"]
    assert f"skill-scripts/?device={device}" in fetched.text
    assert "has not opted in" in writer.agent("skills.list")["items"][0]["held_back"]


def test_an_opt_in_is_for_one_device_and_its_agent_may_end_it(live, reader):
    assert installed(reader.token(kind="agent")) == {}
    reader.agent("skills.opt_out")
    assert installed(reader.agent) == {}


def test_a_client_that_does_not_know_of_scripts_is_sent_none(live, manager, reader):
    manager.api("skills.publish", files={"release/SKILL.md": "Tag."})

    manifest = reader.agent("skills.sync")

    assert [bundle["name"] for bundle in manifest["skills"]] == ["release"]
    assert (manifest["elsewhere"], manifest["held"][0]["name"]) == ([], "lint")


def test_turning_scripts_off_takes_them_and_stops_new_ones(live, manager, second, reader, grant):
    manager.api("skills.publish", **lint_skill("two"))
    state = reader.agent("skills.sync", scripts=True)["state"]
    grant.delete()

    manifest = reader.agent("skills.sync", scripts=True)

    assert (manifest["skills"], manifest["held"][0]["reason"]) == ([], "not_allowed")
    assert manifest["state"] != state
    assert statuses_of_reading(reader.agent) == {403}
    assert manager.api.refusal("skills.rollback", name="lint", revision=1)[0] == 409
    with pytest.raises(AssertionError, match="may not publish scripts"):
        approve(second.api)
    assert "turned scripts off" in reader.browser.get("/brains/shop/skills/lint/?revision=1").text


def test_a_removed_members_device_is_not_said_to_lose_its_copy(live, manager, reader):
    copies = [{"name": "lint", "revision": 1, "state": "pinned"}]
    reader.agent("skills.report", host="codex", copies=copies)
    manager.api("skills.disable", name="lint")
    assert "loses it with its next" in manager.browser.get("/brains/shop/skills/lint/").text

    manager.api("member.revoke", user="reader")

    assert "Disconnected, so any copy" in manager.browser.get("/brains/shop/skills/lint/").text


def test_a_removed_members_opt_ins_end(live, manager):
    manager.api("member.revoke", user="reader")
    assert not OptIn.objects.exists()


def test_an_erasure_in_approved_files_voids_the_approval(live, manager, second, reader):
    skill = lint_skill("KESTREL-41")
    skill["files_base64"]["assets/note.bin"] = "AEtFU1RSRUwtNDE="  # The marker, after a NUL.
    origin = {"repository": "git.example/kestrel-41", "commit": "a" * 40}
    manager.api("skills.publish", **skill, origin=origin)
    approve(second.api)

    manager.api("memory.erase_text", text="KESTREL-41")

    assert not tables_holding("KESTREL-41")
    assert installed(reader.agent) == {}
    shown = second.api("skills.inspect", name="lint")
    assert [each["path"] for each in shown["assets"]] == ["assets/logo.png", "scripts/lint.sh"]
    with pytest.raises(AssertionError, match="void"):
        approve(second.api)


def test_an_import_keeps_the_files_and_none_of_the_trust(live, manager, tmp_path):
    manage("export_brain", "shop", tmp_path / "shop.zip")

    said = manage("import_brain", tmp_path / "shop.zip", "--slug", "copy")

    copy = Brain.objects.get(slug="copy")
    author, reviewer = (Person(name, copy, Role.MANAGER) for name in ("manager", "second"))
    assert "until it is approved here" in said
    assert author.api("skills.scripts")["allowed"] is False
    ScriptGrant.objects.create(brain=copy)
    opt_in(author, author.agent)
    author.api("skills.enable", name="lint")
    assert installed(author.agent) == {}
    digests = {each.api("skills.inspect", name="lint")["digest"] for each in (manager, author)}
    assert len(digests) == 1
    approve(reviewer.api)
    assert installed(author.agent) == {"lint": "one"}


def test_a_restore_repeats_what_was_taken_back(live, manager, reader, superuser, grant):
    with transaction.atomic():
        reader.agent("skills.opt_out")
        manager.api("skills.delete", name="lint")
        superuser.browser.post(f"/admin/skills/scriptgrant/{grant.pk}/delete/", {"post": "yes"})
        since_the_backup = revocations.find_all()
        transaction.set_rollback(True)
    assert installed(reader.agent) == {"lint": "one"}

    assert revocations.repeat(since_the_backup) == 3

    assert (ScriptGrant.objects.count(), OptIn.objects.count()) == (0, 0)
    assert Skill.objects.get().status == "disabled"


def test_a_reviewer_sees_invisible_characters_and_markup_as_text(manager, second, grant):
    manager.api("skills.publish", **lint_skill("\u202e<b>hi"))

    page = second.browser.get("/brains/shop/skills/lint/").text

    assert "echo &lt;U+202E&gt;&lt;b&gt;hi" in page
    assert "Approve these files" in page
    assert "Approve these files" not in manager.browser.get("/brains/shop/skills/lint/").text
