"""A prompt pays for the embedding model only if something shares enough of its words."""

import pytest

from memory import tasks
from memory.embeddings.embedding import Embedder
from tests.support.sessions import SHOP, HostSession

RULE = "Refunds above five hundred euros need the approval of the finance team."


@pytest.fixture
def embedded(writer, semantic, monkeypatch):
    """The queries that are embedded from here on, in a Brain that holds `RULE`."""
    writer.api("memory.contribute", text=RULE, repository=SHOP)
    tasks.embed_entries()
    texts, embed = [], Embedder.embed_queries
    monkeypatch.setattr(Embedder, "embed_queries", lambda e, t: texts.extend(t) or embed(e, t))
    return texts


def test_a_prompt_that_shares_one_word_is_not_embedded(writer, embedded):
    assert HostSession(writer.agent).context_for("Rename the finance dashboard's heading") == ""
    assert embedded == []


def test_a_promising_prompt_is_embedded_once(writer, embedded):
    prompt = "Who has to approve refunds above five hundred euros?"
    assert RULE in HostSession(writer.agent).context_for(prompt)
    assert embedded == [prompt]


def test_passages_that_share_more_words_crowd_out_no_claim(writer, embedded):
    notes = [{"text": f"Ticket {n}: large refunds, approval, euros, customer"} for n in range(60)]
    writer.api("source.import", title="Tickets", turns=notes)
    tasks.embed_entries()
    prompt = "Do large refunds of many euros to a customer need approval?"
    assert RULE in HostSession(writer.agent).context_for(prompt)


def test_an_endpoint_is_asked_before_any_transaction(writer, endpoint, slow_work):
    writer.api("memory.contribute", text=RULE, repository=SHOP)
    tasks.embed_entries()
    writer.api("memory.recall", query="recalled refunds")
    writer.api("memory.explain", query="explained refunds")
    writer.api("memory.ask", question="asked refunds")
    HostSession(writer.agent).context_for("prompted refunds")

    asked = {f"{verb} refunds" for verb in ("recalled", "explained", "asked", "prompted")}
    assert asked <= set(endpoint.embedded)
    assert slow_work.in_transaction == []
