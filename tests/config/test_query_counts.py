"""A list page makes as many queries for many rows as for few."""

from django.contrib.auth.models import Group
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from brains.models import Role
from tests.support.people import Person
from tests.support.runners import PlayedRunner, connect_demo
from tests.support.sessions import A_FIX, SHOP, HostSession, prompt
from tests.support.trees import index_folder

LISTS = (
    *("home", "search", "claims", "review", "sessions", "sources", "working", "skills"),
    *("tools", "tool_groups", "approvals", "calls", "runners"),
    *("indexed", "predicates", "usage"),
    *("wiki", "topics", "activity", "members", "devices", "tokens"),
)


def add_one_of_everything(manager, name):
    person = Person(name, manager.brain, Role.MANAGER)
    Group.objects.create(name=f"team {name}")
    manager.api("member.grant", team=f"team {name}", role="reader")
    manager.browser.post("/new-brain/", {"name": name})
    remark = prompt(f"Remember: invoices go to {name}.")
    HostSession(manager.agent, f"git.example/acme/{name}").play(remark, *A_FIX)
    person.api("source.import", title=name, text=f"Invoices are kept by {name}.")
    person.agent("memory.contribute", text=f"{name} is wise.", evidence=[{"quote": "Unsaid."}])
    claim = person.api("memory.contribute", text=f"Ask {name} about {name}s.")["id"]
    person.agent("memory.inspect", id=claim)
    person.agent("memory.feedback", id=claim, verdict="wrong")
    person.agent("coordination.announce", goal=name, files=["calc.py"], repository=SHOP)
    person.api("skills.publish", files={f"{name}/SKILL.md": "Do it."})
    person.api("page.create", title=name, text="See [[ash]].")
    person.api("memory.add_predicate", name=f"owner_{name}")
    index_folder(person.api, {f"{name}.py": "def rate(): ...", "blank.md": " "})
    PlayedRunner(person, name)
    manager.api("connection.create", name=name, command=name)
    manager.api("group.grant", group="demo", user=name, right="use")
    person.agent("mcp.call", connection="demo", tool="echo", wait=0)


def count_queries(browser):
    counts = {}
    for name in LISTS:
        browser.get(reverse(name, args=["shop"]), {"q": "invoices"})  # Fills what is cached.
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(reverse(name, args=["shop"]), {"q": "invoices"}).status_code == 200
        counts[name] = len(queries)
    return counts


def test_no_list_page_makes_a_query_for_each_row(manager):
    connect_demo(manager)
    manager.api("connection.approve", name="demo", approval="manager")
    add_one_of_everything(manager, "ash")
    with_few = count_queries(manager.browser)
    for name in ("birch", "cedar", "elm"):
        add_one_of_everything(manager, name)

    assert count_queries(manager.browser) == with_few
