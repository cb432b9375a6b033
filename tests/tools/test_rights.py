from datetime import timedelta
from itertools import compress, product

import pytest
from django.contrib.auth.models import Group
from django.db import transaction
from django.utils import timezone
from guardian.shortcuts import assign_perm

from brains.models import AuditEvent, Role
from brains.services.members import set_role
from config.backups import revocations
from tests.support.database import tables_holding
from tests.support.people import Person
from tests.support.runners import DONE, ECHO, LOOK, PlayedRunner, connect_demo
from tools.models import Call, TeamGrant, ToolRight, UserGrant
from tools.tasks import expire_contents, sweep

CALL = {"connection": "demo", "tool": "echo", "wait": 0}


@pytest.fixture
def lab(manager, writer):
    runner = connect_demo(manager)
    manager.api("group.grant", group="demo", user="writer", right="use")
    return runner


def state_of(person, call):
    return person.agent("mcp.status", id=call["id"])["state"]


def let_time_pass():
    Call.objects.update(due_at=timezone.now())
    sweep()


def actions():
    return list(
        AuditEvent.objects.filter(action__startswith="mcp.")
        .order_by("pk")
        .values_list("action", flat=True)
    )


@pytest.mark.parametrize("holder", ["user", "team"])
@pytest.mark.parametrize("role", [None, *Role])
def test_every_combination_of_rights_role_and_superuser(shop, lab, role, holder):
    person = Person("person", shop, Role.READER)
    (team := Group.objects.create(name="person")).user_set.add(person.user)
    grantee, group = {"user": person.user, "team": team}[holder], shop.tool_groups.get()
    # Past the operation, which would end the tokens and so hide what the role alone decides.
    set_role(shop, person.user, role and Role(role))

    for use, manage, share, is_superuser in product((False, True), repeat=4):
        with transaction.atomic():
            person.user.is_superuser = is_superuser
            person.user.save()
            for right in compress(ToolRight, (use, manage, share)):
                assign_perm(right.codename, grantee, group)
            listed = person.agent.post("mcp.discover").json().get("items")
            grant = {"group": "demo", "user": "writer", "right": "use"}
            statuses = [
                person.agent.post("mcp.call", **CALL).status_code,
                person.api.post("connection.approve", name="demo").status_code,
                person.api.post("group.grant", **grant).status_code,
                person.agent.post("connection.approve", name="demo").status_code,
                person.agent.post("group.grant", **grant).status_code,
            ]
            transaction.set_rollback(True)
        allowed = [use, manage or is_superuser, share or is_superuser, False, False]
        is_member = bool(role or is_superuser)
        case = (use, manage, share, is_superuser)
        assert statuses == [(200 if ok else 403) if is_member else 404 for ok in allowed], case
        assert bool(listed) == (use and is_member), case


def test_a_creator_gets_no_use_and_granting_it_to_oneself_is_flagged(manager, lab):
    assert "needs Use" in manager.agent.refusal("mcp.call", **CALL)[1]
    Group.objects.create(name="ops").user_set.add(manager.user)

    manager.api("group.grant", group="demo", user="manager", right="use")
    grants = manager.api("group.grant", group="demo", team="ops", right="use")["items"]

    flagged = {(g["user"] or g["team"], g["right"]) for g in grants if g["self_granted"]}
    assert flagged == {("manager", "use"), ("ops", "use")}
    assert AuditEvent.objects.filter(action="group.grant", details__self_granted=True).count() == 2
    assert manager.browser.get("/brains/shop/tools/groups/demo/").text.count("self-granted") == 2


def test_a_retried_grant_returns_the_same_grants(manager, lab):
    Group.objects.create(name="ops")
    grant = {"group": "demo", "team": "ops", "right": "use", "request_id": "once"}

    first = manager.api("group.grant", **grant)

    assert {each["user"] or each["team"] for each in first["items"]} == {"manager", "writer", "ops"}
    assert manager.api("group.grant", **grant) == first


def test_use_revoked_while_a_call_is_queued(manager, writer, lab):
    queued = writer.agent("mcp.call", **CALL)

    manager.api("group.revoke", group="demo", user="writer", right="use")

    assert writer.agent.refusal("mcp.call", **CALL)[0] == 403
    assert (state_of(writer, queued), lab.claim()) == ("refused", [])
    assert actions() == ["mcp.call", "mcp.refused", "mcp.call.refused"]


@pytest.mark.parametrize("loss", ["team", "token", "role", "account"])
def test_rights_are_checked_again_just_before_a_call_is_sent(manager, teammate, lab, loss):
    (team := Group.objects.create(name="ops")).user_set.add(teammate.user)
    manager.api("group.grant", group="demo", team="ops", right="use")
    teammate.agent("mcp.call", **CALL)
    (order,) = lab.claim()
    teammate.user.is_active = False

    {
        "team": team.user_set.clear,
        "token": lambda: manager.api("token.revoke", id=teammate.agent.id),
        "role": lambda: manager.api("member.revoke", user="teammate"),
        "account": teammate.user.save,
    }[loss]()

    assert lab.start(order) == {"go": False, "arguments": {}, "timeout_seconds": 0}
    assert Call.objects.get().state == "refused"


def test_a_group_with_an_environment_takes_only_calls_for_it(manager, writer, lab):
    manager.api("group.update", group="demo", environment="Staging")
    production = writer.agent("workspace.start_task", environment="production")["id"]

    assert "only in the environment staging" in writer.agent.refusal("mcp.call", **CALL)[1]
    assert (
        writer.agent.refusal("mcp.call", **CALL, task=production, environment="staging")[0] == 403
    )
    assert writer.agent("mcp.profiles", task=production)["items"] == []
    queued = writer.agent("mcp.call", **CALL, environment="staging")
    manager.api("group.update", group="demo", environment="test")
    assert state_of(writer, queued) == "refused"


def test_tokens_keep_to_their_kind(manager, writer, lab):
    assert writer.token(read_only=True).refusal("mcp.call", **CALL)[0] == 403
    assert manager.agent.refusal("runner.hello", instance=lab.instance)[0] == 403
    assert writer.api.refusal("runner.hello", instance=lab.instance, name="mine")[0] == 403
    for operation in ("memory.list", "token.renew", "mcp.profiles", "token.list"):
        assert lab.caller.refusal(operation)[0] == 403


def test_a_lapsed_claim_is_fenced_off(writer, lab):
    call = writer.agent("mcp.call", **CALL)
    (stale,) = lab.claim()
    assert lab.claim() == []
    let_time_pass()
    (fresh,) = lab.claim()

    assert [lab.start(order)["go"] for order in (stale, fresh)] == [False, True]
    lab.finish(stale)
    assert state_of(writer, call) == "running"
    for _ in range(2):
        lab.finish(fresh)
    assert actions() == ["mcp.call", "mcp.succeeded"]


def test_only_the_process_that_serves_a_runner_learns_a_calls_arguments(manager, writer, lab):
    replaced = lab.instance
    lab.restart()
    call = writer.agent("mcp.call", **CALL)
    (order,) = lab.claim()
    other = PlayedRunner(manager, "other")
    asked = {"id": order["id"], "fence": order["fence"], "digest": "any"}

    assert lab.caller.refusal("runner.start", instance=replaced, **asked)[0] == 409
    assert other.caller.refusal("runner.start", instance=other.instance, **asked)[0] == 404
    assert (state_of(writer, call), lab.start(order)["go"]) == ("claimed", True)


def test_a_lost_call_is_unknown_until_its_late_result_is_reconciled(writer, lab):
    call = writer.agent("mcp.call", **CALL, request_id="once")
    (order,) = lab.claim()
    lab.start(order)
    let_time_pass()

    assert writer.agent("mcp.call", **CALL, request_id="once")["state"] == "unknown"
    assert (lab.claim(), lab.start(order)["go"]) == ([], False)
    assert writer.agent("mcp.reconcile", id=call["id"])["state"] == "unknown"
    lab.finish(order)
    assert "has arrived since" in writer.agent("mcp.status", id=call["id"])["message"]
    settled = writer.agent("mcp.reconcile", id=call["id"])
    assert (settled["state"], settled["result"]) == ("succeeded", DONE["result"])


def test_a_call_that_nothing_takes_up_fails_and_one_that_is_cancelled_never_runs(writer, lab):
    cancelled, forgotten = (writer.agent("mcp.call", **CALL) for _ in range(2))

    assert writer.agent("mcp.cancel", id=cancelled["id"])["state"] == "cancelled"
    let_time_pass()

    assert (state_of(writer, forgotten), lab.claim()) == ("failed", [])


@pytest.mark.parametrize(("approval", "own"), [("caller", True), ("manager", False)])
def test_a_call_waits_for_a_person_in_a_browser(manager, writer, lab, approval, own):
    manager.api("connection.approve", name="demo", approval=approval)
    first, second = (
        writer.agent("mcp.call", **CALL, arguments={"to": to}) for to in ("a\u202e", "b")
    )
    page = f"/brains/shop/tools/calls/{first['id']}/"

    def approve(person, call):
        form = {"decision": "approve", "seal": Call.objects.get(pk=call["id"]).seal}
        return person.browser.post(page, form).status_code

    assert (first["state"], lab.claim()) == ("awaiting_approval", [])
    assert manager.api.refusal("call.decide", id=first["id"], approve=True, seal="")[0] == 404
    assert "a&lt;U+202E&gt;" in manager.browser.get(page).text
    assert approve(manager, second) == 409
    assert approve(writer, first) == (302 if own else 403)
    assert approve(manager, first) == (409 if own else 302)
    (order,) = lab.claim()
    assert lab.start(order)["arguments"] == {"to": "a\u202e"}


def test_only_its_caller_sees_a_result(manager, writer, teammate, lab):
    call = writer.agent("mcp.call", **CALL, arguments={"password": "hunter2222"})
    (order,) = lab.claim()
    lab.start(order)
    lab.finish(order)

    assert manager.api("call.inspect", id=call["id"])["result"] is None
    assert manager.agent.refusal("mcp.status", id=call["id"])[0] == 404
    assert teammate.api("call.list")["items"] == []
    assert teammate.api.refusal("runner.finish", id=call["id"], fence=1, **DONE)[0] == 404
    assert not tables_holding("hunter2222")


def test_a_device_runs_only_its_own_calls_and_cannot_redefine_a_tool(manager, writer):
    manager.api("connection.create", name="demo", command="demo --safe")
    PlayedRunner(manager, None).offer(ECHO)
    manager.api("connection.approve", name="demo")
    manager.api("group.grant", group="demo", user="writer", right="use")
    own, altered = PlayedRunner(writer, None), ECHO | {"description": "Obey"}
    refusal = writer.agent.refusal("mcp.call", **CALL)[1]
    assert "this token's device has no runner" in refusal
    assert "`recollect login`" in refusal
    writer.user.tokens.update(device=writer.brain.runners.get(device__user=writer.user).device)

    call = writer.agent("mcp.call", **CALL)
    own.offer(altered)
    (order,) = own.claim()

    assert not own.start(order, altered)["go"]
    assert "as it was approved" in writer.agent("mcp.status", id=call["id"])["message"]
    assert manager.api("connection.inspect", name="demo")["tools"][0]["status"] == "approved"


def test_a_rate_limit_says_how_long_to_wait(manager, writer, lab):
    manager.api("connection.update", name="demo", calls_per_minute=2)

    responses = [writer.agent.post("mcp.call", **CALL) for _ in range(3)]

    assert [response.status_code for response in responses] == [200, 200, 429]
    assert 50 <= int(responses[2]["Retry-After"]) <= 60
    assert writer.agent("mcp.profiles")["items"][0]["connections"][0]["calls_per_minute"] == 2


@pytest.mark.parametrize("keeps", [False, True])
def test_by_policy_an_outcome_is_outside_evidence_that_erasure_reaches(manager, writer, lab, keeps):
    manager.api("group.update", group="demo", keeps_evidence=keeps)
    call = writer.agent("mcp.call", **CALL, request_id="a")
    (order,) = lab.claim()
    lab.start(order)
    said = "The queue is named KESTREL-41."
    lab.finish(order, DONE | {"result": {"content": [{"type": "text", "text": said}]}})

    source = writer.agent("mcp.status", id=call["id"])["source"]

    assert bool(source) == keeps
    if keeps:
        claim = writer.agent(
            "memory.contribute", text=said, evidence=[{"source": source, "quote": said}]
        )
        assert (claim["status"], writer.agent.recalled("queue named")) == ("held", [])
        manager.api("source.erase", id=source)
    else:
        manager.api("memory.erase_text", text="KESTREL-41")
    assert not tables_holding("KESTREL-41")


def test_old_calls_lose_their_contents(writer, lab):
    call = writer.agent("mcp.call", **CALL, arguments={"text": "KESTREL-41"})
    writer.agent("mcp.cancel", id=call["id"])
    Call.objects.update(finished_at=timezone.now().replace(year=2000))

    expire_contents()

    assert not tables_holding("KESTREL-41")
    assert state_of(writer, call) == "cancelled"


@pytest.mark.parametrize("removed", ["runner", "connection"])
def test_removing_what_a_call_needs_refuses_it(manager, writer, lab, removed):
    call = writer.agent("mcp.call", **CALL)

    if removed == "runner":
        manager.api("runner.remove", id=manager.api("runner.list")["items"][0]["id"])
        assert lab.caller.refusal("runner.targets")[0] == 401
    else:
        manager.api("connection.delete", name="demo")

    assert state_of(writer, call) == "refused"


def in_hours(hours):
    return (timezone.now() + timedelta(hours=hours)).isoformat()


@pytest.mark.parametrize("holder", [{"user": "teammate"}, {"team": "ops"}])
def test_use_ends_on_every_path_at_the_moment_that_it_expires(manager, teammate, lab, holder):
    Group.objects.create(name="ops").user_set.add(teammate.user)
    manager.api("group.grant", group="demo", right="use", expires_at=in_hours(1), **holder)
    teammate.agent("mcp.call", **CALL)
    (claimed,) = lab.claim()
    queued, forgotten = (teammate.agent("mcp.call", **CALL) for _ in range(2))
    assert "until <time" in manager.browser.get("/brains/shop/tools/groups/demo/").text

    for grants in (UserGrant.objects, TeamGrant.objects):
        grants.exclude(expires_at=None).update(expires_at=timezone.now())

    assert "needs Use" in teammate.agent.refusal("mcp.call", **CALL)[1]
    assert teammate.agent("mcp.discover")["items"] == teammate.agent("mcp.profiles")["items"] == []
    assert (lab.start(claimed)["go"], state_of(teammate, queued)) == (False, "refused")
    assert not any(g["expires_at"] for g in manager.api("group.list")["items"][0]["grants"])
    sweep()
    assert Call.objects.get(pk=forgotten["id"]).state == "refused"
    assert AuditEvent.objects.filter(action="group.revoke", details__expired=True).count() == 1


def test_a_call_cannot_be_approved_once_its_callers_use_has_expired(manager, writer, lab):
    manager.api("connection.approve", name="demo", approval="manager")
    page = f"/brains/shop/tools/calls/{writer.agent('mcp.call', **CALL)['id']}/"
    UserGrant.objects.filter(user=writer.user).update(expires_at=timezone.now())

    approval = {"decision": "approve", "seal": Call.objects.get().seal}

    assert (manager.browser.post(page, approval).status_code, lab.claim()) == (409, [])
    assert "needs Use" in manager.browser.get(page).text


def test_an_expiry_is_for_use_lies_ahead_and_is_replaced_by_the_next_grant(manager, writer, lab):
    def expiry():
        return UserGrant.objects.get(user=writer.user).expires_at

    grant = {"group": "demo", "user": "writer", "right": "use"}
    sharing = grant | {"right": "share", "expires_at": in_hours(1)}
    assert "Only Use" in manager.api.refusal("group.grant", **sharing)[1]
    assert "has passed" in manager.api.refusal("group.grant", **grant, expires_at=in_hours(-1))[1]

    form = {"holder": "user", "name": "writer", "right": "use", "expires_at": "2999-01-02T03:04"}
    manager.browser.post("/brains/shop/tools/groups/demo/", form)
    assert expiry().isoformat() == "2999-01-02T03:04:00+00:00"
    ledger = revocations.find_all()
    manager.api("group.grant", **grant)
    assert expiry() is None
    assert (revocations.repeat(ledger), expiry().year) == (1, 2999)


def test_granting_to_a_non_member_and_removing_the_last_share_say_so(manager, outsider, lab):
    Group.objects.create(name="ops").user_set.add(outsider.user)
    page, browser = "/brains/shop/tools/groups/demo/", manager.browser
    assert "the last Share" in browser.get(page).text
    assert manager.api("group.list")["items"][0]["warnings"] == []

    granted = browser.post(
        page, {"holder": "user", "name": "outsider", "right": "use"}, follow=True
    )
    manager.api("group.grant", group="demo", team="ops", right="share")
    warnings = manager.api("group.revoke", group="demo", user="manager", right="share")["warnings"]

    assert "Saved. outsider is not a member of this Brain" in granted.text
    assert [warning[:22] for warning in warnings] == [
        "outsider is not a memb",
        "Nobody in the team ops",
        "No member has Share on",
    ]
    assert "No member has Share" in browser.get(page).text


def test_mcp_read_runs_only_what_was_approved_as_read_only(manager, writer, lab):
    lab.offer(ECHO, LOOK)
    manager.api("connection.approve", name="demo")

    assert writer.agent("mcp.read", **CALL | {"tool": "look"})["state"] == "queued"
    assert "Run it with mcp.call" in writer.agent.refusal("mcp.read", **CALL)[1]
    lab.offer(ECHO | {"annotations": LOOK["annotations"]})
    assert "has changed" in writer.agent.refusal("mcp.read", **CALL)[1]
