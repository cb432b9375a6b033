from django.contrib.auth.models import Group, User
from django.db import connection
from django.utils import timezone
from django_q.models import Failure, OrmQ, Schedule

from brains.access import role_in
from brains.models import AuditEvent, Role, Token, UserRole
from brains.services.members import set_role
from memory.embeddings import embedding
from memory.models import Claim, Embedding, EmbeddingVersion, Source, Tree
from memory.search import vectors
from tests.support.console import act, as_staff, finished_job
from tests.support.people import Person
from tests.support.runners import PlayedRunner
from tests.support.trees import snapshot
from tools.models import Runner, UserGrant


def actions_by(person):
    return set(AuditEvent.objects.filter(user=person.user).values_list("action", flat=True))


def test_offboarding_says_what_will_go_and_then_takes_it(superuser, manager, writer):
    user, signed_in = writer.user, writer.browser
    user.groups.add(Group.objects.create(name="ops"))
    manager.api("group.create", group="deploy")
    manager.api("group.grant", group="deploy", user="writer", right="use")
    PlayedRunner(writer, name=None)
    writer.api("memory.contribute", text="Tag first.")
    device = user.devices.create(name="kestrel")
    Token.objects.create(user=user, device=device, brain=user.personal_brain, digest="own")

    page = act(superuser.browser, "offboard", user).text
    for line in "Tokens: 3", "writer of Shop", "Groups: ops", "Use on deploy in Shop", "Runners":
        assert line in page
    assert "kestrel" not in page
    assert User.objects.get(pk=user.pk).is_active

    act(superuser.browser, "offboard", user, confirmed="yes")
    assert not User.objects.get(pk=user.pk).is_active
    assert signed_in.get("/brains/shop/").status_code == 302
    assert writer.agent.refusal("workspace.list")[0] == 401
    held = [UserRole.objects.filter(user=user), UserGrant.objects.filter(user=user), user.groups]
    assert not any(r.exists() for r in [*held, Runner.objects, user.tokens.filter(revoked_at=None)])
    assert manager.api.recalled("tag") == ["Tag first."]
    expected = {"user.offboard", "token.revoke", "runner.remove", "member.revoke", "group.revoke"}
    assert expected <= actions_by(superuser)


def test_a_last_manager_is_offboarded_only_with_a_successor(superuser, manager, writer, shop):
    browser = superuser.browser
    assert "would have no manager: Shop" in act(browser, "offboard", manager.user).text
    for choice in "", manager.user.pk:
        act(browser, "offboard", manager.user, confirmed="yes", successor=choice)
        assert User.objects.get(pk=manager.user.pk).is_active
    act(browser, "offboard", manager.user, confirmed="yes", successor=writer.user.pk)
    assert not User.objects.get(pk=manager.user.pk).is_active
    assert role_in(writer.user, shop) is Role.MANAGER


def test_managers_who_leave_together_or_manage_through_a_group_count(superuser, manager, shop):
    lead, team = Person("lead", shop, Role.READER), Group.objects.create(name="leads")
    team.user_set.add(lead.user)
    set_role(shop, team, Role.MANAGER)
    assert "no manager" not in act(superuser.browser, "offboard", manager.user).text
    assert "no manager: Shop" in act(superuser.browser, "offboard", manager.user, lead.user).text


def test_nobody_offboards_themselves_and_staff_offboard_nobody(superuser, manager, writer):
    page = act(superuser.browser, "offboard", superuser.user, writer.user, confirmed="yes").text
    assert "cannot offboard yourself" in page
    act(as_staff(manager.user, "change_user"), "offboard", writer.user, confirmed="yes")
    assert not User.objects.filter(is_active=False).exists()


def test_revoking_a_device_ends_it_in_every_brain_and_spares_the_others(superuser, writer):
    device, own = Token.objects.get(pk=writer.agent.id).device, writer.user.personal_brain
    Token.objects.create(user=writer.user, device=device, brain=own, digest="own")
    Runner.objects.create(brain=own, device=device, instance=device.pk, seen_at=timezone.now())
    assert "Revoke 1 device?" in act(superuser.browser, "revoke", device).text
    assert writer.agent("workspace.list")
    act(superuser.browser, "revoke", device, confirmed="yes")
    assert not device.tokens.filter(revoked_at=None).exists()
    assert not device.runners.exists()
    assert writer.api("workspace.list")
    assert "device.revoke" in actions_by(superuser)


def test_removing_a_runner_ends_its_token(superuser, manager):
    runner = PlayedRunner(manager)
    act(superuser.browser, "remove", Runner.objects.get())
    assert runner.caller.refusal("runner.targets")[0] == 401
    assert "runner.remove" in actions_by(superuser)


def test_a_failed_job_is_retried_once(superuser, writer):
    finished_job(success=False, func="memory.tasks.analyse_graph", args=(writer.brain.pk,))
    job = Failure.objects.get()
    act(as_staff(writer.user, "view_failure"), "retry", job)
    assert not OrmQ.objects.exists()
    for _ in range(2):
        act(superuser.browser, "retry", job)
    queued = OrmQ.objects.get()
    assert (queued.func(), queued.args()) == (job.func, (writer.brain.pk,))
    assert not Failure.objects.exists()
    assert AuditEvent.objects.get(action="job.retry").user == superuser.user


def test_a_failure_is_discarded_and_a_schedule_brought_forward(superuser):
    finished_job(success=False)
    act(superuser.browser, "discard", Failure.objects.get())
    later = timezone.now().replace(year=2400)
    schedule = Schedule.objects.create(func="memory.tasks.sweep", next_run=later)
    act(superuser.browser, "run_now", schedule)
    assert Schedule.objects.get(pk=schedule.pk).next_run <= timezone.now()
    assert not Failure.objects.exists()
    assert not OrmQ.objects.exists()
    assert {"job.discard", "job.run"} <= actions_by(superuser)


def test_erasing_previews_first(superuser, writer):
    source = writer.api("source.import", title="Guide", text="Tag first.")["id"]
    writer.api("memory.contribute", text="Invoices round half-even.")
    for row, count in (
        (Source.objects.get(pk=source), "Passages: 1"),
        (Claim.objects.get(text__contains="Invoices"), "Claims: 1"),
    ):
        rows = type(row).objects.filter(pk=row.pk)
        assert count in act(superuser.browser, "erase", row).text
        assert rows.exists()
        act(superuser.browser, "erase", row, confirmed="yes")
        assert not rows.exists()
    assert {"erase.source", "erase.claim"} <= actions_by(superuser)


def test_staff_erase_no_more_than_their_role_allows(writer, teammate):
    writer.api("memory.contribute", text="Tag first.")
    browser, claim = as_staff(teammate.user, "view_claim"), Claim.objects.get()
    assert "will not be erased" in act(browser, "erase", claim).text
    assert "needs the manager role" in act(browser, "erase", claim, confirmed="yes").text
    assert Claim.objects.exists()


def test_an_indexed_folder_is_forgotten(superuser, writer):
    snapshot(writer.api, {"README.md": "Invoices round half-even."})
    assert "Files: 1" in act(superuser.browser, "forget", Tree.objects.get()).text
    act(superuser.browser, "forget", Tree.objects.get(), confirmed="yes")
    assert not Tree.objects.exists()


def test_re_embedding_makes_every_vector_anew(endpoint, superuser, writer, settings):
    writer.api("memory.contribute", text="Tag first.")
    assert embedding.current(wait=None)
    vectors.run_embedding_job()
    old = EmbeddingVersion.objects.get()
    listing = superuser.browser.get("/admin/memory/embeddingversion/").text
    assert (f">{settings.EMBEDDING_MODEL}<" in listing, old.model in listing) == (True, False)
    # In place of a commit: PostgreSQL truncates no table whose deferred checks are pending.
    connection.check_constraints()
    act(superuser.browser, "retry_refused", old)
    assert "1 of 1" in act(superuser.browser, "re_embed", old).text
    act(superuser.browser, "re_embed", old, confirmed="yes")
    assert not Embedding.objects.exists()
    vectors.run_embedding_job()
    assert Embedding.objects.count() == 1
    assert EmbeddingVersion.objects.get().pk > old.pk
    assert {"embeddings.retry", "embeddings.rebuild"} <= actions_by(superuser)


def test_vectors_are_kept_while_nothing_could_replace_them(superuser):
    old = EmbeddingVersion.objects.create(model="a-model", probe=[1.0])
    assert "Embedding is off" in act(superuser.browser, "re_embed", old, confirmed="yes").text
    assert EmbeddingVersion.objects.get() == old


def test_two_factor_sign_in_is_turned_off_for_the_chosen_user_alone(superuser, writer, reader):
    for person in (writer, reader):
        person.user.authenticator_set.create(type="totp", data={})

    act(superuser.browser, "reset_two_factor", writer.user)

    assert [person.user.authenticator_set.count() for person in (writer, reader)] == [0, 1]
