import pytest

from brains.models import Repository, RepositoryAlias
from brains.upgrades import upgrade_repositories
from tests.support.sessions import SHOP, HostSession, prompt, run_jobs
from tests.support.trees import snapshot

ROOT = "root:" + "a" * 40
STORE = "git.example/acme/store"
NOTE = prompt("Remember: invoices round half-even.")


def test_every_form_of_a_remote_is_one_repository(writer):
    for remote in (
        "git@git.example:acme/shop.git",
        "ssh://git@git.example:2222/acme/shop",
        "https://u:fake@git.example/acme/shop/",
    ):
        writer.api("memory.contribute", text="A note.", repository=remote)
    assert writer.api("workspace.list")["repositories"] == [SHOP]
    assert [alias.key for alias in RepositoryAlias.objects.all()] == [SHOP]


def test_knowledge_survives_a_repository_getting_its_first_remote(writer):
    HostSession(writer.agent, ROOT).play(NOTE)
    later = HostSession(writer.agent, SHOP, aliases=[ROOT])
    later.hook("session_start")
    assert "half-even" in later.context_for("How do invoices round?")
    assert writer.api("workspace.list")["repositories"] == [SHOP]


def test_a_shared_first_commit_alone_makes_two_repositories_and_an_offer(writer):
    HostSession(writer.agent, SHOP, aliases=[ROOT]).play(NOTE)
    fork = HostSession(writer.agent, "git.example/other/shop", aliases=[ROOT])
    fork.hook("session_start")
    assert fork.context_for("How do invoices round?") == ""
    listed = writer.api("repository.list")["items"]
    assert [each["look_alikes"] for each in listed] == [["git.example/other/shop"], [SHOP]]


def test_a_session_that_moves_files_its_claims_where_it_learned_them(writer):
    session = HostSession(writer.agent, "git.example/acme/blog").play(prompt("Look around."))
    session.session["repository"] = SHOP
    session.play(NOTE)
    assert writer.api.claims()[0]["repository"] == SHOP


@pytest.mark.parametrize("names", [{"formerly": [SHOP]}, {"aliases": [ROOT, SHOP]}])
def test_a_renamed_remote_or_a_fork_keeps_its_memory_even_for_a_reader(writer, reader, names):
    HostSession(writer.agent, SHOP, aliases=[ROOT]).play(NOTE)
    for person in (reader, writer):
        session = HostSession(person.agent, STORE, **{"aliases": [ROOT]} | names)
        assert "half-even" in session.hook("session_start")["context"]
    for name in (SHOP, STORE):
        assert reader.agent.recalled("invoices", repository=name) == ["invoices round half-even."]
    assert len(writer.api("workspace.list")["repositories"]) == 1


@pytest.mark.parametrize(("origin", "count"), [("git.example/acme/template", 3), (SHOP, 2)])
def test_two_projects_from_one_origin_stay_two(writer, origin, count):
    HostSession(writer.agent, origin, aliases=[ROOT]).hook("session_start")
    HostSession(writer.agent, STORE, aliases=[ROOT], formerly=[origin]).play(NOTE)
    blog = HostSession(writer.agent, "git.example/acme/blog", aliases=[ROOT], formerly=[origin])
    assert "half-even" not in blog.hook("session_start")["context"]
    assert len(writer.api("workspace.list")["repositories"]) == count


def test_a_short_name_is_the_known_repository_or_is_refused(writer):
    HostSession(writer.agent).hook("session_start")
    for name in ("shop", "Shop", "acme/shop"):
        writer.api("memory.contribute", text=f"A note on {name}.", repository=name)
    assert {claim["repository"] for claim in writer.api.claims()} == {SHOP}
    HostSession(writer.agent, "git.example/other/shop").hook("session_start")
    status, message = writer.api.refusal("memory.contribute", text="A note.", repository="shop")
    assert (status, SHOP in message) == (400, True)


def test_a_manager_merges_two_repositories_with_all_that_they_hold(manager, writer):
    HostSession(writer.agent, SHOP, aliases=[ROOT]).play(NOTE, prompt("Remember: we use Poetry."))
    snapshot(manager.api, {"AGENTS.md": "Never push on Fridays."})
    manager.api("skills.publish", files={"AGENTS.md": "Be brief."}, repository=SHOP)
    HostSession(writer.agent, STORE, aliases=[ROOT]).play(NOTE)
    writer.api("memory.contribute", text="We switched from Poetry to uv.", repository=STORE)
    page = "/brains/shop/repositories/"
    assert "may be the same as" in writer.browser.get(page).text
    assert writer.browser.post(page, {"repository": SHOP, "into": STORE}).status_code == 403

    assert manager.browser.post(page, {"repository": SHOP, "into": STORE}).status_code == 302
    run_jobs()
    assert manager.api("workspace.list")["repositories"] == [STORE]
    assert sorted(
        claim["text"] for claim in manager.api.claims(status="active", repository=SHOP)
    ) == [
        "Never push on Fridays.",
        "We switched from Poetry to uv.",
        "invoices round half-even.",
    ]
    assert "Be brief." in HostSession(writer.agent, STORE).hook("session_start")["context"]
    assert [tree["repository"] for tree in manager.api("source.stats")["trees"]] == [STORE]
    assert "already" in manager.api.refusal("repository.merge", repository=SHOP, into=STORE)[1]


def test_merging_keeps_the_newer_snapshot(manager):
    snapshot(manager.api, {"AGENTS.md": "Never push on Fridays.", "old.md": "Faxes are accepted."})
    snapshot(manager.api, {"AGENTS.md": "Never push on Fridays."}, repository=STORE)
    manager.api("repository.merge", repository=STORE, into=SHOP)
    run_jobs()
    assert manager.api.recalled("Fridays faxes") == ["Never push on Fridays."]
    assert manager.api("memory.review")["waiting"] == 0


def test_a_manager_keeps_look_alikes_apart_and_separates_a_name(manager):
    for name, more in ((SHOP, ["git.example/acme/blog"]), (STORE, [])):
        HostSession(manager.agent, name, aliases=[ROOT, *more]).hook("session_start")
    for name in (STORE, "git.example/acme/blog"):
        manager.browser.post("/brains/shop/repositories/apart/", {"repository": name})
    assert [each["look_alikes"] for each in manager.api("repository.list")["items"]] == [[]] * 3


def test_names_stored_by_the_release_are_found_in_todays_form(writer):
    old = Repository.objects.create(brain=writer.brain, key="dev.azure.com/acme/web/_git/shop")
    for key in (old.key, ROOT):
        RepositoryAlias.objects.create(brain=writer.brain, repository=old, key=key)
    upgrade_repositories(RepositoryAlias.objects.all())
    found = writer.api("repository.identify", repository="git@ssh.dev.azure.com:v3/acme/web/shop")
    assert Repository.objects.get(aliases__key=found["repository"]) == old
    assert Repository.objects.get().root_commit == "a" * 40
