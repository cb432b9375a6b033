import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memory import tasks
from tests.support.sessions import A_FIX, SHOP, HostSession, run_jobs
from tests.support.trees import snapshot

FILES = {
    "shop/__init__.py": "",
    "shop/tax.py": "class Rate:\n    def apply(self): ...",
    "shop/cart.py": "from shop.tax import Rate",
    "shop/invoice.py": "from . import tax",
    "shop/views.py": "import shop.cart",
    "web/app.js": "import x from './ui.js'",
    "web/ui.js": "export function apply() {}",
}


def remember(caller, text, **more):
    return caller("memory.contribute", text=text, repository=SHOP, **more)["id"]


def edges(person, node, **more):
    found = person.api("memory.graph_explore", node=node, **more)
    labels = {each["id"]: each["label"] for each in found["nodes"]}
    return {(labels[e["start"]], e["kind"], labels[e["end"]]) for e in found["edges"]}


def test_a_file_has_its_symbols_importers_and_claims(writer):
    snapshot(writer.api, FILES)
    remember(writer.api, "shop/tax.py caches rates, as web/ui.js does.")
    assert edges(writer, "tax.py") == {
        ("shop/tax.py caches rates, as web/ui.js does.", "about", "shop/tax.py"),
        ("shop/cart.py", "imports", "shop/tax.py"),
        ("shop/invoice.py", "imports", "shop/tax.py"),
        ("shop/tax.py", "defines", "Rate"),
        ("shop/tax.py", "defines", "Rate.apply"),
    }
    assert ("shop/views.py", "imports", "shop/cart.py") in edges(writer, "Rate", depth=3)
    assert {kind for _, kind, _ in edges(writer, "shop/tax.py", edges=["imports"])} == {"imports"}
    assert writer.api.refusal("memory.graph_explore", node="Nothing")[0] == 404


def test_claims_link_to_sources_subjects_and_each_other(writer):
    typed = {"subject": "Web Shop", "predicate": "deployment_target"}
    source = writer.api("source.import", title="Ops", text="It runs on Fly.")["id"]
    remember(writer.api, "It runs on Heroku.", **typed, value="Heroku")
    evidence = [{"source": source, "quote": "It runs on Fly."}]
    new = remember(writer.api, "It runs on Fly.", **typed, value="Fly", evidence=evidence)
    assert edges(writer, new) == {
        ("It runs on Fly.", "supersedes", "It runs on Heroku."),
        ("It runs on Fly.", "about", "web shop"),
        ("It runs on Fly.", "cites", "Ops"),
    }
    assert len(edges(writer, "Web Shop")) == 2
    remember(writer.api, "Invoices are sent by post.")
    rival = remember(writer.api, "Invoices are not sent by post.")
    assert [kind for _, kind, _ in edges(writer, rival)] == ["conflicts"]


def test_a_path_is_the_shortest_and_never_leads_through_what_is_hidden(writer, teammate, outsider):
    def path(person, **more):
        found = person.api("memory.graph_path", start="shop/views.py", end="web/app.js", **more)
        assert len(found["edges"]) == max(len(found["nodes"]) - 1, 0)
        return [node["label"] for node in found["nodes"]]

    snapshot(writer.api, FILES)
    bridge = "shop/cart.py feeds web/ui.js."
    hidden = remember(writer.agent, bridge)
    assert path(writer) == ["shop/views.py", "shop/cart.py", bridge, "web/ui.js", "web/app.js"]
    assert path(writer, depth=3) == []
    teammate.api = teammate.agent
    assert path(teammate) == []
    for stranger, node in ((teammate, hidden), (outsider, "shop/tax.py"), (outsider, "Rate")):
        assert stranger.api.refusal("memory.graph_explore", node=node)[0] == 404
    writer.api("memory.withdraw", id=hidden, reason="Wrong")
    assert path(writer) == []


def test_a_session_is_a_node_for_its_author_only(writer, reader):
    HostSession(writer.agent).play(*A_FIX)
    [fix] = writer.api.claims(kind="fix")
    assert "cites" in {kind for _, kind, _ in edges(writer, fix["id"])}
    assert {kind for _, kind, _ in edges(reader, fix["id"])} == {"about"}


@pytest.mark.parametrize("importers", [10, 60])
def test_a_walk_is_bounded_in_nodes_and_queries(writer, importers):
    snapshot(writer.api, {"hub.py": "", **{f"m{n}.py": "import hub" for n in range(importers)}})
    with CaptureQueriesContext(connection) as queries:
        found = writer.api("memory.graph_explore", node="file:hub.py", limit=importers)
    assert (len(found["nodes"]), found["truncated"]) == (importers, True)
    assert len(queries) == 10  # One sets the planner.


def test_the_job_finds_central_nodes_and_communities_among_what_all_may_see(writer):
    remember(writer.agent, "secret/plan.py feeds web/ui.js.")
    snapshot(writer.api, FILES)
    overview = writer.api("memory.graph_explore")
    assert overview["nodes"][0]["id"] == "file:shop/tax.py"
    groups = [
        {n["label"].split("/")[0] for n in each["central"]} for each in overview["communities"]
    ]
    assert all(len(group) == 1 for group in groups)
    assert set().union(*groups) == {"shop", "web"}


def test_the_sweep_analyses_a_brain_that_has_learned(writer):
    claim = remember(writer.api, "calc.py adds.")
    tasks.sweep()
    run_jobs()
    assert len(writer.api("memory.graph_explore")["nodes"]) == 2
    writer.api("memory.withdraw", id=claim, reason="Wrong")
    assert writer.api("memory.graph_explore")["nodes"] == []


def test_the_drawing_shows_text_as_text_and_each_node_leads_on(writer):
    snapshot(writer.api, FILES)
    remember(writer.api, "<script>shop/tax.py</script> and shop/tax.py")
    browser = writer.browser
    page = browser.get("/brains/shop/graph/", {"node": "shop/tax.py", "depth": 2}).text
    assert "<script>shop" not in page
    nodes = re.findall(r'<a class="node [^"]*" href="([^"]*)" transform="([^"]*)"', page)
    assert len({place for _, place in nodes}) == len(nodes) == 7
    for link, _ in nodes:
        assert "data-pannable" in browser.get(f"/brains/shop/graph/{unescape(link)}").text
