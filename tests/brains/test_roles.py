from django.contrib.auth.models import Group

from brains.access import actor_for_user
from brains.models import Role


def test_whoever_creates_a_brain_manages_it(outsider):
    response = outsider.browser.post("/new-brain/", {"name": "Café Orders"})
    assert response["Location"] == "/brains/cafe-orders/"
    assert actor_for_user(outsider.user, "cafe-orders").role is Role.MANAGER


def test_a_name_without_latin_letters_still_gets_an_address(outsider):
    response = outsider.browser.post("/new-brain/", {"name": "商店"}, follow=True)
    assert "<h1>商店</h1>" in response.text


def test_a_taken_name_is_explained_and_the_input_is_kept(writer):
    response = writer.browser.post("/new-brain/", {"name": "SHOP", "description": "Typed text"})
    assert "already have a Brain called" in response.text
    assert "Typed text" in response.text


def test_a_group_gives_its_role_to_its_members_until_they_leave(manager, reader):
    group = Group.objects.create(name="eng")
    group.user_set.add(reader.user)
    manager.api("member.grant", team="eng", role="writer")
    assert reader.api("workspace.list")["role"] == "writer"
    group.user_set.clear()
    assert reader.api("workspace.list")["role"] == "reader"


def test_a_token_loses_what_its_user_loses(manager, writer):
    manager.api("member.grant", user="writer", role="reader")
    assert writer.api.refusal("memory.contribute", text="A note.")[0] == 403
    manager.api("member.revoke", user="writer")
    assert writer.api.refusal("memory.recall", query="note")[0] == 401


def test_the_last_manager_cannot_step_down(manager):
    assert manager.api.refusal("member.revoke", user="manager")[0] == 409
    assert manager.api("workspace.list")["role"] == "manager"


def test_an_unknown_member_is_explained_on_the_page(manager):
    form = {"holder": "user", "name": "nobody", "role": "reader"}
    assert "There is no user" in manager.browser.post("/brains/shop/members/", form).text


def test_a_personal_brain_accepts_no_grants(manager, writer):
    status, message = manager.api.at("personal").refusal(
        "member.grant", user="writer", role="reader"
    )
    assert status == 403
    assert "cannot be shared" in message


def test_a_superuser_manages_shared_brains_but_sees_no_personal_one(superuser, writer):
    claim = writer.api("memory.contribute", text="I like tabs.", personal=True)["id"]
    assert actor_for_user(superuser.user, "shop").role is Role.MANAGER
    for slug in ("personal", "shop"):
        assert superuser.browser.get(f"/brains/{slug}/claims/{claim}/").status_code == 404
        assert writer.browser.get(f"/brains/{slug}/claims/{claim}/").status_code == 200


def test_a_hidden_brain_looks_like_a_missing_one(shop, outsider):
    hidden = outsider.api.at("shop").refusal("workspace.list")
    missing = outsider.api.at("ship").refusal("workspace.list")
    assert (hidden[0], hidden[1].replace("shop", "ship")) == missing
