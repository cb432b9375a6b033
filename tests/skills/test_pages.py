"""The portal's pages for skills: previews, renaming, deleting, status and loads."""

from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F
from django.utils.html import strip_tags

from skills.models import LoadCount
from tests.skills.test_bundles import SKILL
from tests.skills.test_revisions import names, offered, publish
from tests.support.scripts import LOGO
from tests.support.sessions import SHOP, HostSession
from tests.support.zips import zip_of

PAGE = "/brains/shop/skills/release/"


def words(response):
    return " ".join(strip_tags(response.text).split())


def confirming(preview):
    return {"previewed": preview.context["preview_key"], "confirmed": ""}


def test_text_that_is_edited_after_its_preview_is_previewed_again(manager):
    browser, address = manager.browser, "/brains/shop/new-skill/"
    form = {"path": "SKILL.md", "text": "# Release\nTag.", "after": 0}
    first = browser.post(address, form)
    form["text"] = "# Release\nTag.\n\nThen force-push."

    second = browser.post(address, form | confirming(first))

    assert "Nothing is published yet" in second.text
    browser.post(address, form | {"previewed": second.context["preview_key"], "text": SKILL})
    assert names(manager.api) == []
    browser.post(address, form | confirming(second))
    assert "force-push" in manager.api("skills.fetch", name="release")["content"]


def test_a_live_skills_text_that_is_edited_after_its_preview_is_previewed_again(manager):
    publish(manager, "Tag.")
    browser, address = manager.browser, f"{PAGE}edit/"
    form = {"path": "SKILL.md", "text": SKILL, "after": 1}
    first = browser.post(address, form | {"previewed": ""})
    form["text"] += "Then force-push.\n"

    second = browser.post(address, form | confirming(first))

    assert "+Then force-push." in words(second)
    assert manager.api("skills.inspect", name="release")["revision"] == 1
    browser.post(address, form | confirming(second))
    assert "force-push" in manager.api("skills.fetch", name="release")["content"]


@pytest.mark.parametrize(
    "file",
    [("SKILL.md", SKILL.encode()), ("new.zip", zip_of({"release/SKILL.md": SKILL}))],
    ids=["text", "zip"],
)
def test_an_upload_with_a_live_skills_name_shows_the_difference_first(manager, file):
    publish(manager, "Tag.")
    browser, address = manager.browser, "/brains/shop/new-skill/upload/"

    preview = browser.post(address, {"files": SimpleUploadedFile(*file)})

    assert manager.api("skills.inspect", name="release")["revision"] == 1
    assert "This would replace release" in preview.text
    assert "-Tag.+Tag, then push." in words(preview)
    held = {"held": preview.context["form"]["held"].value()}
    publish(manager, "A colleague's change.")
    again = browser.post(address, held | confirming(preview))
    assert "-A colleague" in words(again)
    browser.post(address, held | confirming(again))
    assert manager.api("skills.fetch", name="release")["content"] == SKILL


def test_an_uploaded_folder_keeps_its_binary_files_across_the_preview(manager, grant):
    browser, address = manager.browser, "/brains/shop/new-skill/upload/"
    uploads = [SimpleUploadedFile("SKILL.md", SKILL.encode()), SimpleUploadedFile("a.png", LOGO)]
    paths = '["release/SKILL.md", "release/assets/a.png"]'

    preview = browser.post(address, {"files": uploads, "paths": paths})
    form = {"held": preview.context["form"]["held"].value(), **confirming(preview)}

    assert "Refused assets/a.png" in browser.post(address, form | {"text_only": "on"}).text
    assert "waits for another manager" in browser.post(address, form, follow=True).text
    assert browser.get(f"{PAGE}download/?path=assets/a.png").getvalue() == LOGO


def test_the_same_upload_again_needs_no_confirmation(manager, grant):
    manager.api("skills.publish", files={"SKILL.md": SKILL, "tag.sh": "true"})
    uploads = [
        SimpleUploadedFile("SKILL.md", SKILL.encode()),
        SimpleUploadedFile("tag.sh", b"true"),
    ]

    page = manager.browser.post("/brains/shop/new-skill/upload/", {"files": uploads}, follow=True)

    assert "Nothing is new." in page.text


def test_a_renamed_skill_keeps_its_history_and_its_new_name_on_a_rollback(manager, reader):
    publish(manager, "Tag.")
    manager.api("skills.publish", files={"AGENTS.md": "Be brief."})
    rename = {"action": "rename", "to": "instructions"}

    refused = manager.browser.post(f"{PAGE}decide/", rename, follow=True)
    moved = manager.browser.post(f"{PAGE}decide/", rename | {"to": "Ship It"})
    manager.api("skills.rename", name="instructions", to="rules")
    manager.api("skills.rollback", name="ship-it", revision=1)

    assert "There is a skill called instructions already" in refused.text
    assert moved["Location"] == "/brains/shop/skills/ship-it/"
    assert (names(reader.agent), offered(HostSession(reader.agent))) == (
        ["rules", "ship-it"],
        ["ship-it"],
    )
    assert "name: ship-it" in reader.agent("skills.fetch", name="ship-it")["content"]


def test_what_is_deleted_leaves_the_sessions_that_had_it(manager, reader):
    publish(manager, "Tag.")
    manager.api("skills.publish", files={"AGENTS.md": "Be brief."})
    (session := HostSession(reader.agent)).hook("session_start")

    manager.browser.post(f"{PAGE}decide/", {"action": "delete"})
    manager.api("skills.delete", name="instructions")

    assert "There are none now" in session.context_for("Hello")
    assert session.hook("prompt", skills={"state": "earlier"})["skills"]["skills"] == []
    assert names(manager.api, all=True) == []


def test_each_folder_has_its_own_status(manager):
    publish(manager, "Tag.")

    def report(state, **folder):
        copies = [{"name": "release", "revision": 1, "state": state}]
        manager.agent("skills.report", host="codex", copies=copies, **folder)

    report("temporary")
    report("blocked", folder="blog", folder_key="b")
    report("pinned", folder="shop", folder_key="a")
    page = words(manager.browser.get(PAGE))
    report("removed", folder="shop", folder_key="a")

    assert "codex in blog · Not installed" in page
    assert "codex in shop · Pinned" in page
    (left,) = manager.api("skills.inspect", name="release")["installations"]
    assert left["folder"] == "blog"


def test_no_page_says_that_agents_get_a_disabled_skill(manager):
    publish(manager, "Tag.")
    publish(manager, "Push.")
    manager.api("skills.disable", name="release")

    for query in ("", "?revision=1"):
        page = words(manager.browser.get(PAGE + query))
        assert "disabled, so no agent gets it" in page
        assert "Agents get" not in page
        assert "A session gets it" not in page


def test_an_old_revisions_page_gives_the_scope_that_a_rollback_would_have(manager):
    publish(manager, "Tag.")
    publish(manager, "Push.", repository=SHOP)

    page = words(manager.browser.get(f"{PAGE}?revision=1"))

    assert f"goes on applying to {SHOP}." in page
    assert "Applied to Every repository" in page
    assert manager.api("skills.rollback", name="release", revision=1)["repository"] == SHOP


def test_loads_are_counted_by_day_and_reading_in_the_portal_is_none(manager, reader):
    manager.api("skills.publish", files={"SKILL.md": SKILL, "notes.md": "More."})
    reader.agent("skills.fetch", name="release")
    LoadCount.objects.update(day=F("day") - timedelta(days=10))
    reader.agent("skills.fetch", name="release", path="notes.md")
    for _ in range(2):
        reader.agent("skills.report", host="codex", copies=[], loaded=["release", "unknown"])

    assert "2 in 7 days, 3 in 30 days and 3 in all" in words(reader.browser.get(PAGE))
    assert "3 loads" in words(reader.browser.get("/brains/shop/skills/"))
