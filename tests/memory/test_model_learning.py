from datetime import timedelta

import pytest
from django.utils import timezone

from brains.core.crypto import encrypt_secret
from memory import tasks
from memory.learning.extraction import Extraction, Window
from memory.models import ModelPolicy, ModelWork, Provider, Spend
from recollect_client._shared.checkpoints import INSTRUCTION
from tests.support.console import without_inlines
from tests.support.database import tables_holding
from tests.support.provider import ScriptedProvider, add_provider, claim
from tests.support.sessions import A_FIX, HostSession, fetched, passes, prompt, reply, run_jobs

KEY = "provider-key-KESTREL"
SAID = "The ledger closes at 17:00 on weekdays."
LEDGER = claim("The ledger closes at 17:00.", SAID)
EVERYTHING = ["prompts", "replies", "commands", "edits", "tools", "documents"]


@pytest.fixture
def model(request, manager):
    scripted = ScriptedProvider()
    protocol = getattr(request, "param", "anthropic")
    url = scripted.url + ("/v1" if protocol == "openai" else "")
    add_provider(
        manager.brain, name="local", protocol=protocol, base_url=url, sealed_key=encrypt_secret(KEY)
    )
    manager.api("policy.set_model", enabled=True, provider="local", model="m", may_send=EVERYTHING)
    yield scripted
    scripted.shutdown()
    scripted.server_close()


both_protocols = pytest.mark.parametrize("model", ["anthropic", "openai"], indirect=True)


def status(person):
    return person.api("policy.inspect")["model"]


def standing(person, **filters):
    return [(row["text"], row["status"]) for row in person.api.claims(**filters)]


def test_no_model_is_used_by_default(writer):
    HostSession(writer.agent).play(prompt(SAID))
    assert (status(writer)["enabled"], status(writer)["backlog"]) == (False, 0)


@both_protocols
def test_a_claim_is_extracted_then_judged_in_a_second_call(writer, model):
    model.script = [[LEDGER]]
    HostSession(writer.agent).play(prompt(SAID))
    assert standing(writer) == [(LEDGER["text"], "active")]
    assert writer.api.claims()[0]["origin"] == "model"
    (headers, extraction), _ = model.requests
    assert KEY in str(headers)
    assert "json_schema" in str(extraction.get("output_config") or extraction["response_format"])
    assert (status(writer)["spent_today"], status(writer)["backlog"]) == (200, 0)


def test_a_procedure_is_learned_from_a_document(writer, model):
    steps = "To release, tag the commit and then push the tag."
    model.script = [[claim(steps, steps, kind="procedure")]]
    writer.api("source.import", title="Guide", text=steps)
    run_jobs()
    assert standing(writer, kind="procedure") == [(steps, "active")]


def test_a_question_and_an_invented_path_give_no_active_claim(writer, model):
    model.script = [
        [
            claim("Redis is configured in `ops/redis.conf`.", "Would Redis help?", kind="decision"),
            claim("Redis will help.", "Redis help", kind="decision"),
            claim("The cache is warm.", "Words that nobody said"),
        ]
    ]
    HostSession(writer.agent).play(prompt("Would Redis help?"))
    learned = {row["text"][:10]: (row["status"], row["reason"]) for row in writer.api.claims()}
    assert {state for state, _ in learned.values()} == {"held"}
    assert "ops/redis.conf" in learned["Redis is c"][1]
    assert "only asks" in learned["Redis will"][1]
    assert "does not occur" in learned["The cache "][1]


def test_the_judge_holds_claims_whoever_proposed_them(writer, model):
    model.supports = lambda text: False
    model.script = [[LEDGER]]
    HostSession(writer.agent).play(prompt(SAID), prompt("Remember: invoices round half-even"))
    for caller, text in (
        (writer.agent, "It closes on weekdays."),
        (writer.api, "The ledger shuts."),
    ):
        caller("memory.contribute", text=text, evidence=[{"quote": SAID}])
    run_jobs()
    claims = writer.api.claims()
    assert {row["origin"] for row in claims} == {"model", "rule", "agent", "person"}
    assert {(row["status"], row["reason"]) for row in claims} == {
        ("held", "The model found it unsupported: It goes too far.")
    }


def test_the_judge_does_not_overrule_a_reviewer(writer, model):
    model.supports = lambda text: False
    HostSession(writer.agent).post(prompt(SAID))
    waiting = writer.agent("memory.contribute", text=SAID, evidence=[{"quote": SAID}])
    writer.api("memory.accept", id=waiting["id"])
    run_jobs()
    assert (waiting["status"], standing(writer)) == ("held", [(SAID, "active")])


@both_protocols
def test_a_batch_outlasts_the_providers_failures_and_is_learned_once(manager, writer, model):
    model.script = [401, "Certainly! Here are the claims:", [LEDGER]]
    HostSession(writer.agent).play(prompt(SAID))
    for cause in ("answered 401", "not the JSON asked for"):
        assert (status(writer)["backlog"], writer.api.claims()) == (1, [])
        assert cause in manager.browser.get("/brains/shop/learning/").text
        assert cause in HostSession(writer.agent).hook("session_start")["context"]
        manager.browser.post("/brains/shop/learning/retry/")
        run_jobs()
    assert standing(writer) == [(LEDGER["text"], "active")]
    assert "stalled" not in HostSession(writer.agent).hook("session_start")["context"]
    assert len(model.windows) == 3
    assert tables_holding("KESTREL") == []


def test_rules_go_on_while_the_provider_is_unreachable_and_the_sweep_retries(writer, model):
    Provider.objects.update(base_url=model.url + "/wrong")
    HostSession(writer.agent).play(*A_FIX)
    assert [state for _, state in standing(writer, kind="fix")] == ["active"]
    assert "404" in status(writer)["stall"]
    Provider.objects.update(base_url=model.url)
    ModelPolicy.objects.update(paused_until=timezone.now())
    tasks.sweep()
    run_jobs()
    assert (status(writer)["backlog"], status(writer)["stall"]) == (0, None)


def test_calls_stop_at_the_daily_cap_and_the_work_waits(client, manager, writer, model):
    manager.api("policy.set_model", daily_tokens=10_000)
    model.tokens_per_call = 2500
    HostSession(writer.agent).post(
        *(prompt(f"Event {n} about the ledger") for n in range(499)), reply()
    )
    run_jobs()
    capped, calls = status(writer), len(model.requests)
    assert 0 < capped["spent_today"] == calls * 2500 <= 10_000
    assert capped["backlog"] > 0
    assert "budget is spent" in capped["stall"]
    assert client.get("/healthz").json()["pending_jobs"] == 0
    assert writer.api.recalled("ledger")

    Spend.objects.update(day=timezone.now().date() - timedelta(days=1))
    ModelPolicy.objects.update(paused_until=timezone.now())
    tasks.sweep()
    run_jobs()
    assert len(model.requests) > calls


def test_a_long_session_is_sent_in_windows_each_passage_once(writer, model):
    session = HostSession(writer.agent).play(*(prompt(f"{n} " + "word " * 300) for n in range(12)))
    session.play(prompt("One more"))
    tasks.sweep()
    run_jobs()
    assert len(model.windows) > 2
    assert [row["passage"] for window in model.windows for row in window] == list(range(13))


def test_only_what_the_policy_allows_is_sent(manager, writer, model):
    manager.api("policy.set_model", may_send=["prompts", "tools"])
    secret = "ghp_" + "Zq7" * 12
    HostSession(writer.agent).play(
        prompt(f"Use {secret} <private>OSPREY</private>"),
        passes("ls", "OSPREY"),
        fetched("OSPREY"),
        *A_FIX,
    )
    writer.api("source.import", title="Plan", text="OSPREY")
    writer.api("memory.contribute", text="OSPREY", evidence=[{"quote": "OSPREY"}])
    run_jobs()
    assert "Use [redacted]" in model.received
    for withheld in ("OSPREY", secret, "a + b", "subtracted"):
        assert withheld not in model.received


def test_a_models_contradiction_goes_to_review_and_retires_nothing(writer, model):
    writer.api("memory.contribute", text="The ledger closes at 16:00.")
    model.script = [[LEDGER]]
    HostSession(writer.agent).play(prompt(SAID))
    assert dict(standing(writer)) == {
        LEDGER["text"]: "active",
        "The ledger closes at 16:00.": "active",
    }
    assert [case["text"] for case in writer.api("memory.review")["items"]] == [LEDGER["text"]]


def test_what_a_rule_has_learned_is_not_learned_twice(writer, model):
    model.script = [[claim("Invoices use half-even rounding rules.", "invoices round half-even")]]
    HostSession(writer.agent).play(prompt("Remember: invoices round half-even"))
    assert [row["origin"] for row in writer.api.claims()] == ["rule"]


def test_an_answer_about_text_that_was_erased_meanwhile_is_discarded(manager, model):
    manager.api("source.import", title="Plan", text="The code name is OSPREY.")
    window = Window(ModelPolicy.objects.get(), ModelWork.objects.get())
    manager.api("memory.erase_text", text="OSPREY")
    assert not window.apply(Extraction(claims=[claim("The code name is OSPREY.", "OSPREY")]))
    assert tables_holding("OSPREY") == []


def test_turning_the_model_off_releases_the_claims_that_wait_for_it(manager, writer, model):
    HostSession(writer.agent).post(prompt(SAID))
    writer.agent("memory.contribute", text=SAID, evidence=[{"quote": SAID}])
    manager.api("policy.set_model", enabled=False)
    assert standing(writer) == [(SAID, "active")]


def test_only_an_administrator_sets_an_endpoint_and_its_key_is_never_shown(manager, superuser):
    form = {"name": "hosted", "protocol": "anthropic", "key": KEY}
    form |= without_inlines("grants", "keepers")
    manager.browser.post("/admin/memory/provider/add/", form)
    assert manager.api.refusal("policy.set_model", provider="hosted")[0] == 404
    assert manager.api.refusal("policy.set_model", base_url="http://127.0.0.1:9")[0] == 400

    superuser.browser.post("/admin/memory/provider/add/", form)
    provider = Provider.objects.get()
    page = f"/admin/memory/provider/{provider.pk}/change/"
    assert provider.sealed_key
    assert provider.sealed_key not in superuser.browser.get(page).text
    assert tables_holding("KESTREL") == []
    superuser.browser.post(page, form | {"key": "", "base_url": "https://elsewhere.example"})
    assert Provider.objects.get().sealed_key == ""


def test_the_model_gets_the_checkpoints_instruction_and_the_exchange_before(writer, model):
    offer = "Ich schlage NATS vor, weil Kafka zu schwer ist."
    written = claim("Wir nehmen NATS, weil Kafka zu schwer ist.", "Ja, so machen wir es", passage=2)
    written["evidence"].append({"passage": 1, "quote": offer})
    written |= {"kind": "decision", "applies_when": "Ereignisse", "files": ["bus.py", "../x"]}
    model.script = [[], [written]]
    session = HostSession(writer.agent).play(prompt("Welchen Bus nehmen wir?"), reply(offer))
    session.play(prompt("Ja, so machen wir es."))

    [stored] = writer.api.claims()
    assert (stored["status"], stored["basis"]) == ("active", "person")
    assert (stored["applies_when"], stored["files"]) == ("Ereignisse", ["bus.py"])
    _, second = model.requests[1]
    assert INSTRUCTION in second["system"]
    assert offer in second["messages"][0]["content"]
