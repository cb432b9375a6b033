from brains.models import RepositoryAlias
from tests.support.sessions import SHOP, HostSession, prompt

ROOT = "root:" + "a" * 40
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


def test_a_fork_is_another_repository(writer):
    HostSession(writer.agent, SHOP, aliases=[ROOT]).play(NOTE)
    fork = HostSession(writer.agent, "git.example/other/shop", aliases=[ROOT])
    fork.hook("session_start")
    assert fork.context_for("How do invoices round?") == ""


def test_a_session_that_moves_files_its_claims_where_it_learned_them(writer):
    session = HostSession(writer.agent, "git.example/acme/blog").play(prompt("Look around."))
    session.session["repository"] = SHOP
    session.play(NOTE)
    assert writer.api.claims()[0]["repository"] == SHOP
