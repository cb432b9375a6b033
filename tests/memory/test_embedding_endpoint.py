"""A model behind an OpenAI-compatible endpoint, in health and in trouble."""

import threading
from io import StringIO

import pytest
from django.core.management import call_command

from memory import tasks
from memory.embeddings import embedding
from memory.search import vectors
from tests.support.database import tables_holding

NOTE = "The staging database is wiped every night."


def store(person, *texts):
    person.api("source.import", title="Notes", turns=[{"text": text} for text in texts])
    tasks.embed_entries()
    return person.api("index.status")


def by_meaning(person, query):
    return person.api.recalled(query, channels=["semantic"])


def test_passages_go_in_batches_and_each_gets_its_own_vector(writer, endpoint):
    status = store(writer, NOTE, *(f"Filler {number}" for number in range(40)))
    assert (status["state"], status["done"], status["dimensions"]) == ("ready", 41, 64)
    assert by_meaning(writer, "staging database wiped")[0] == NOTE
    assert max(len(texts) for _, texts in endpoint.requests) == 32
    assert {h["Authorization"] for h, _ in endpoint.requests} == {"Bearer the-endpoint-key"}


def test_what_is_stored_while_the_endpoint_works_is_not_left_behind(writer, endpoint, monkeypatch):
    writer.api("memory.contribute", text="Refunds take five days.")
    late, embed_batch = ["Invoices go out on Mondays."], vectors.embed_batch

    def embed_then_store(*arguments):
        batch = embed_batch(*arguments)
        if late:
            writer.api("memory.contribute", text=late.pop())
        return batch

    monkeypatch.setattr(vectors, "embed_batch", embed_then_store)
    tasks.embed_entries()

    assert "Invoices go out on Mondays." in endpoint.embedded


def test_prefixes_are_sent_and_are_part_of_the_identity(writer, endpoint, settings):
    names = {embedding.current(wait=None).name}
    settings.EMBEDDING_QUERY_PREFIX = "query: "
    names.add(embedding.current(wait=None).name)
    settings.EMBEDDING_PASSAGE_PREFIX = "passage: "
    names.add(store(writer, NOTE)["identity"])
    by_meaning(writer, "staging")
    assert len(names) == 3
    assert endpoint.embedded[-2:] == [f"passage: {NOTE}", "query: staging"]


def test_a_new_key_is_the_same_model(endpoint, settings):
    name = embedding.current(wait=None).name
    settings.EMBEDDING_KEY = "rotated"
    assert embedding.current(wait=None).name == name


@pytest.mark.parametrize("code", [400, 500])
def test_a_refused_text_holds_up_no_other_and_can_be_retried(writer, endpoint, code):
    endpoint.before = lambda texts: code if "Poison pill" in texts else None
    status = store(writer, "Before", "Poison pill", NOTE)
    assert (status["state"], status["done"], status["refused"]) == ("ready", 3, 1)
    assert by_meaning(writer, "staging database wiped")[0] == NOTE
    assert writer.api.recalled("Poison pill")[0] == "Poison pill"
    assert embedding.current(), "A refused query is no reason to back off."

    endpoint.before = lambda texts: None
    call_command("embeddings", "--retry", stdout=StringIO())
    tasks.embed_entries()
    assert writer.api("index.status")["refused"] == 0


def test_a_text_that_is_too_long_is_embedded_by_its_beginning(writer, endpoint):
    endpoint.before = lambda texts: 413 if max(map(len, texts)) > 500 else None
    assert store(writer, f"{NOTE} " * 40)["refused"] == 0


def test_an_endpoint_that_refuses_everything_loses_no_text(writer, endpoint):
    store(writer, "First")
    healthy_for = len(endpoint.requests) + 1
    endpoint.before = lambda texts: 400 if len(endpoint.requests) > healthy_for else None
    status = store(writer, NOTE)
    assert (status["state"], status["done"], status["refused"]) == ("unavailable", 1, 0)
    assert "answered 400" in status["last_error"]


def test_only_one_recall_waits_for_an_endpoint_that_hangs(client, writer, endpoint, settings):
    store(writer, NOTE)
    settings.EMBEDDING_TIMEOUT_MS = 50
    released = threading.Event()
    endpoint.before = lambda texts: released.wait(60) and None
    for query in ("staging one", "staging two", "staging three"):
        assert writer.api.recalled(query) == [NOTE]
    assert client.get("/healthz").json()["semantic"] is False
    assert "did not answer" in writer.browser.get("/brains/shop/").text

    released.set()
    assert embedding.current(wait=None)
    assert not [texts for _, texts in endpoint.requests if texts[0].endswith(("two", "three"))]


@pytest.mark.parametrize("answer", [{"data": []}, {"data": [{"embedding": "AAAA"}]}, {"ok": 1}])
def test_an_answer_in_another_protocol_is_explained(endpoint, answer):
    endpoint.before = lambda texts: answer
    assert embedding.current(wait=None) is None
    assert "a vector for each text" in embedding.why_unavailable()


@pytest.mark.parametrize("key", ["hush-hush", "hush-hush\nmore"])
def test_the_key_is_never_shown_stored_or_logged(writer, endpoint, settings, caplog, key):
    settings.EMBEDDING_KEY = key
    endpoint.before = lambda texts: 401
    status = store(writer, NOTE)
    page = writer.browser.get("/brains/shop/embeddings/").text
    assert "RECOLLECT_EMBEDDING_KEY" in status["last_error"]
    assert "RECOLLECT_EMBEDDING_KEY" in page
    assert "hush-hush" not in f"{status} {page} {caplog.text}"
    assert tables_holding("hush-hush") == []
