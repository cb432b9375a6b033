"""Every registered page, over data that holds a marker wherever admin must not look."""

from datetime import timedelta
from html import unescape
from re import findall

import pytest
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount, SocialApp
from django.contrib import admin
from django.contrib.auth.models import Group, Permission, User
from django.contrib.contenttypes.models import ContentType
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django_q.models import Schedule

from brains.core.crypto import encrypt_secret
from brains.core.database import enqueue_at
from brains.models import Brain, Role, Task, Token
from brains.services.members import set_role
from config.apps import register_admin_pages
from memory.llm.backlog import today
from memory.models import (
    CapturePolicy,
    Comment,
    EmbeddingVersion,
    ModelPolicy,
    Page,
    Predicate,
    Proposal,
    Provider,
    Spend,
)
from skills.models import Skill
from tests.support.console import as_staff, finished_job, page_of
from tests.support.people import Person
from tests.support.runners import connect_demo
from tests.support.sessions import HostSession, prompt
from tests.support.trees import snapshot
from tools.models import Call, Connection, Runner, ToolGroup, Vault, VaultPrefix

MARKER = "kestrel"

register_admin_pages()  # Some tests walk them before anything has loaded the URLs.


def skill(name):
    return {"SKILL.md": f"---\nname: {name}\ndescription: About {name}.\n---\nDo it.\n"}


def discuss(api, word):
    """A page with a comment, a proposal and a mark."""
    page = Page.objects.get(pk=api("page.create", title=word, text=word)["id"])
    api("comment.add", page=str(page.pk), text=f"{word} remark")
    api("page.propose", title=word, text=f"{word} mended")
    claim = api("memory.contribute", text=f"{word} has moved.")["id"]
    page.marks.create(passage=page.source.passages.get(), line=1, quote=word, claim_id=claim)


def fill(name):
    """A shared Brain and a personal one, each with a row of nearly everything."""
    brain = Brain.objects.create(slug=name, name=name.title())
    person = Person(f"{name}-owner", brain, Role.MANAGER)
    user, team = person.user, Group.objects.create(name=f"{name}-team")
    user.groups.add(team)
    set_role(brain, team, Role.READER)
    User.objects.filter(pk=user.pk).update(password="pbkdf2_sha256$1$kestrelsalt$kestrelhash")
    user.refresh_from_db()

    HostSession(person.agent).play(prompt("KESTREL plan"), prompt("Remember: tabs, not spaces"))
    person.agent("workspace.start_task", title="KESTREL work")
    person.api("skills.publish", files=skill("release"))
    person.api("memory.erase", id=person.api("memory.contribute", text="Tag first.")["id"])
    snapshot(person.api, {"README.md": "Invoices round half-even."})
    runner = connect_demo(person)
    person.api("group.grant", group="demo", user=user.username, right="use")
    person.api("group.grant", group="demo", team=team.name, right="use")
    demo = Connection.objects.get(brain=brain)
    Connection.objects.filter(pk=demo.pk).update(sealed_secret="kestrel-sealed")
    Call.objects.create(
        brain=brain,
        user=user,
        connection=demo,
        connection_name="demo",
        tool="echo",
        arguments="kestrel",
        result="kestrel",
        message="kestrel",
        seal="kestrel",
        state="succeeded",
        due_at=user.date_joined,
        approved_by=user,
    )

    own, mine = user.personal_brain, person.api.at("personal")
    Brain.objects.filter(pk=own.pk).update(name="Kestrel's own")
    person.api("memory.contribute", text="KESTREL is mine", personal=True)
    mine("source.import", title="KESTREL", text="KESTREL", repository="kestrel")
    mine("skills.publish", files=skill("kestrel"))
    discuss(person.api, "Plan")
    discuss(mine, "KESTREL")
    SocialApp.objects.create(
        provider="openid_connect", provider_id=name, name=name, secret="kestrel"
    )
    SocialAccount.objects.create(
        user=user, provider=name, uid=name, extra_data={"token": "kestrel"}
    )
    Authenticator.objects.create(user=user, type="totp", data={"secret": "kestrel"})
    mine("group.create", group="kestrel")
    mine("memory.erase", id=mine("memory.contribute", text="KESTREL flies.")["id"])
    snapshot(mine, {"kestrel.md": "KESTREL"}, branch="kestrel")
    group = ToolGroup.objects.get(brain=own)
    Connection.objects.create(brain=own, name="kestrel", group=group, problem="kestrel")
    device = user.devices.create(name="kestrel-laptop")
    Token.objects.create(user=user, device=device, brain=own, digest=f"kestrel-{name}")
    for machine in device, Token.objects.get(pk=runner.caller.id).device:
        Runner.objects.create(
            brain=own,
            device=machine,
            name=f"kestrel-{machine.name}",
            instance=runner.instance,
            seen_at=user.date_joined,
        )

    provider = Provider.objects.create(name=name, protocol="openai", sealed_key="kestrel")
    for place, word in (brain, "plain"), (own, MARKER):
        ModelPolicy.objects.create(brain=place, provider=provider, model=word, last_error=word)
        CapturePolicy.objects.create(brain=place, excluded_paths=[word])
        Predicate.objects.create(brain=place, name=word)
        Spend.objects.create(brain=place, day=today(), tokens=5)
    vault = Vault.objects.create(name=name, address="http://127.0.0.1", sealed_secret="kestrel")
    VaultPrefix.objects.create(vault=vault, brain=brain, prefix=name)
    EmbeddingVersion.objects.get_or_create(model="a-model", probe=[1.0])

    private = {"args": (MARKER,), "kwargs": {"text": MARKER}}
    finished_job(success=True, result=MARKER, **private)
    finished_job(success=False, result="kestrel : Traceback\nValueError: a\nkestrel: b", **private)
    Schedule.objects.create(name=name, func="memory.tasks.sweep", args="'kestrel'")
    enqueue_at(user.date_joined + timedelta(days=1), "memory.tasks.learn_session", MARKER)
    return person


def pages():
    yield from ["/admin/", "/admin/database/"]
    for model, model_admin in admin.site._registry.items():
        yield f"/admin/{model._meta.app_label}/"
        yield from [page_of(model), page_of(model) + "?_facets=1", page_of(model, "add")]
        for key in model.objects.values_list("pk", flat=True)[:12]:
            yield from (page_of(model, view, key) for view in ("change", "history", "delete"))
            yield f"/admin/r/{ContentType.objects.get_for_model(model).pk}/{key}/"
        for options in model_admin, *model_admin.inlines:
            meta = options.model._meta
            for field in options.autocomplete_fields:
                query = f"app_label={meta.app_label}&model_name={meta.model_name}"
                yield f"/admin/autocomplete/?{query}&field_name={field}"


def without_frame(browser, monkeypatch):
    """Check once what surrounds every page, and then spare each page the work of building it."""
    page = browser.get(page_of(Group))
    assert "nav-sidebar" in page.text
    assert MARKER not in page.text.lower()
    sections = page.context["available_apps"]
    monkeypatch.setattr(admin.site, "get_app_list", lambda request, app_label=None: sections)
    monkeypatch.setattr(admin.site, "enable_nav_sidebar", False)


def links_in(listing):
    """Return a list's own links. Those that sort become one, which sorts by all their columns."""
    queries = {unescape(query) for query in findall(r'<a href="(\?[^"]+)"', listing)}
    sorting = {query for query in queries if query.startswith("?o=")}
    columns = {column for query in sorting for column in findall(r"\d+", query)}
    return queries - sorting | {f"?o={'.'.join(sorted(columns))}"}


def test_no_page_shows_a_secret_a_personal_brain_or_an_unshared_session(superuser, monkeypatch):
    fill("acme")
    browser, seen = superuser.browser, ""
    without_frame(browser, monkeypatch)
    for page in dict.fromkeys(pages()):
        response = browser.get(page)
        assert response.status_code in (200, 302, 403, 404), page
        shown = response.text + response.get("Location", "")
        assert MARKER not in shown.lower(), page
        seen += shown
    for expected in "tabs, not spaces", "ValueError", "/brains/acme/tools/connections/demo/":
        assert expected in seen
    assert all(each in seen for each in ("Plan remark", "Plan mended", "A newer claim says"))
    assert not any(digest in seen for digest in Token.objects.values_list("digest", flat=True))


def test_every_filter_and_search_works_and_finds_nothing_private(superuser, monkeypatch, rf):
    fill("acme")
    without_frame(superuser.browser, monkeypatch)

    def get(model_admin, query):
        """Call the view itself: the test above has taken each list through the middleware."""
        request = rf.get(page_of(model_admin.model) + query)
        request.user = superuser.user
        response = model_admin.changelist_view(request)
        assert response.status_code == 200, request.get_full_path()
        return response.render()

    for model_admin in admin.site._registry.values():
        for query in links_in(get(model_admin, "").text):
            assert MARKER not in get(model_admin, query).text.lower(), (model_admin, query)
        if model_admin.search_fields:
            assert get(model_admin, f"?q={MARKER}").context_data["cl"].result_count == 0


@pytest.mark.parametrize(
    ("model", "lookup"),
    [(Task, "title"), (Token, "digest"), (Call, "arguments"), (Provider, "sealed_key")],
)
def test_an_address_cannot_filter_by_a_hidden_field(superuser, model, lookup):
    assert superuser.browser.get(page_of(model), {f"{lookup}__startswith": "k"}).status_code == 400


def test_each_list_makes_a_fixed_number_of_queries(superuser, monkeypatch):
    browser = superuser.browser
    without_frame(browser, monkeypatch)

    def counts():
        found = {}
        for page in ["/admin/", *map(page_of, admin.site._registry)]:
            with CaptureQueriesContext(connection) as queries:
                assert browser.get(page).status_code == 200
            found[page] = len(queries)
        return found

    fill("acme")
    counts()  # Fills what is cached.
    small = counts()
    fill("bolt")
    fill("cask")
    assert counts() == small


def test_staff_see_only_what_their_roles_show_in_the_portal(db):
    person = fill("acme")
    Provider.objects.update(sealed_key=encrypt_secret("a-key"))
    reader = Person("reader", person.brain, Role.READER)
    browser = as_staff(reader.user, "view_connection", "view_token", "view_call", "view_skill")
    reader.user.user_permissions.add(
        *Permission.objects.filter(codename__in=["view_comment", "view_proposal"])
    )
    assert browser.get(page_of(Comment)).context["cl"].result_count == 1
    for model in Call, Proposal, Skill, Token:
        assert browser.get(page_of(model)).context["cl"].result_count == 0
    demo = browser.get(page_of(Connection, "change", person.brain.connections.get().pk)).text
    assert "field-runs_on" in demo
    assert "field-command" not in demo
    assert browser.get("/admin/").context["checks"] == []
    assert browser.get("/admin/database/").status_code == 403
