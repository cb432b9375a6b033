"""One search over every Brain that a user may read."""

import pytest

from brains.access import actor_across_brains, actor_for_token, authenticate_token
from brains.core.actors import Surface
from brains.core.errors import Forbidden
from brains.models import Brain, Role
from memory.recall import services
from memory.views import search
from tests.support.people import Person
from tests.support.sessions import HostSession, prompt


def found(person, query, path="/search/", **more):
    items = person.browser.get(path, {"q": query, **more}).context["found"].items
    return {(item.brain, item.text) for item in items}


@pytest.fixture
def depot(writer):
    return Person("writer", Brain.objects.create(slug="depot", name="Depot"), Role.WRITER)


def test_it_finds_what_the_user_may_read_and_no_more(writer, depot, teammate, outsider, superuser):
    writer.api("memory.contribute", text="Pelicans eat at noon.")
    writer.api("memory.contribute", text="I dislike pelicans.", personal=True)
    depot.api("page.create", title="Pelicans", text="Ten crates.")
    outsider.api("memory.contribute", text="Pelicans are secret.")
    teammate.agent("memory.contribute", text="Pelicans may bite.")
    HostSession(teammate.agent).play(prompt("Sell the pelicans quietly"))

    shared = {("shop", "Pelicans eat at noon."), ("depot", "Ten crates.")}
    own = shared | {("personal", "I dislike pelicans.")}
    assert found(writer, "pelicans") == own
    assert found(writer, "pelicans", "/brains/shop/search/", scope="all") == own
    assert found(superuser, "pelicans") == shared | {("other", "Pelicans are secret.")}
    html = writer.browser.get("/search/", {"q": "pelicans"}).text
    assert ">Depot</span>" in html
    assert "/brains/depot/wiki/cited/" in html


def test_the_query_is_embedded_once_and_the_brains_are_bounded(writer, depot, monkeypatch):
    depot.api("memory.contribute", text="Pelicans eat at noon.")
    embedded = []
    monkeypatch.setattr(services, "embed_meanwhile", embedded.append)
    monkeypatch.setattr(search, "_MOST_BRAINS", 2)
    html = writer.browser.get("/search/", {"q": "pelicans"}).text
    assert len(embedded) == 1
    assert "covers 2 Brains, and leaves out 1" in html


def test_a_token_never_leaves_its_brain(writer, depot):
    depot.api("memory.contribute", text="Pelicans eat at noon.")
    assert writer.api.recalled("pelicans") == []
    assert writer.api.client.get("/search/", {"q": "pelicans"}).status_code == 302
    actor = actor_for_token(authenticate_token(writer.api.secret), "shop", Surface.REST)
    with pytest.raises(Forbidden):
        actor_across_brains(actor, 10)
