import json
import threading
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.http import http_date

from brains.core.crypto import encrypt_secret
from memory import tasks
from memory.claims.evidence import evidence_of
from memory.claims.recording import queue_judgement
from memory.llm import providers
from memory.llm.backlog import due_work, today
from memory.llm.providers import ModelAnswer, Prompt, ProviderError
from memory.models import ModelPolicy, ModelWork, Passage, Provider, Session, Spend
from tests.support.database import tables_holding
from tests.support.provider import Raw, ScriptedProvider, Stopped, add_provider
from tests.support.sessions import HostSession, prompt, run_jobs

KEY = "provider-key-MERLIN"
GOOD, BAD = "The ledger closes at 17:00 on weekdays.", "The vault opens at 09:00 on Mondays."
CUT_OFF, REFUSAL = Stopped("max_tokens", '{"cla'), Stopped("refusal")
PAGE = "/brains/shop/learning/"
VERSION = "?api-version=2024-10-21"

both_protocols = pytest.mark.parametrize("model", ["anthropic", "openai"], indirect=True)


@pytest.fixture
def model(request, manager):
    with ScriptedProvider() as scripted:
        add_provider(
            manager.brain,
            name="local",
            protocol=getattr(request, "param", "openai"),
            base_url=f"{scripted.url}/v1",
            sealed_key=encrypt_secret(KEY),
        )
        manager.api("policy.set_model", enabled=True, provider="local", model="m")
        yield scripted
        scripted.shutdown()


@pytest.fixture(scope="module")
def shared_model():
    with ScriptedProvider() as scripted:
        yield scripted
        scripted.shutdown()


def failure_of(model, protocol, answer):
    """Return the error that one call raises on this answer. It needs no database."""
    model.intercept = lambda body: answer
    provider = Provider(
        protocol=protocol, base_url=f"{model.url}/v1", sealed_key=encrypt_secret(KEY)
    )
    with pytest.raises(ProviderError) as raised:
        providers.ask(provider, "m", Prompt("Answer.", "{}", ModelAnswer, max_tokens=100))
    assert "MERLIN" not in str(raised.value)
    return raised.value


def status(person):
    return person.api("policy.inspect")["model"]


def set_aside(person):
    return [(row["cause"], row["windows"], row["claims"]) for row in status(person)["set_aside"]]


def cap_of(body):
    return body.get("max_tokens") or body["max_completion_tokens"]


def caps(model):
    return [cap_of(body) for _, body in model.requests]


def on_bad(answer):
    return lambda body: answer if BAD in json.dumps(body) else None


def thinks_for(tokens):
    return lambda body: CUT_OFF if cap_of(body) < tokens else None


def error(status, message="", headers=None, **fields):
    """An error that repeats the key, as some servers' do."""
    return Raw(status, {"error": {"message": f"{message} {KEY}", **fields}}, headers or {})


def completion(**choice):
    return Raw(200, {"choices": [choice]})


def say(person, *texts):
    for text in texts:
        HostSession(person.agent).post(prompt(text))
    Session.objects.update(learn_due_at=timezone.now())
    tasks.sweep()
    run_jobs()


def wait_out_pauses(times=1):
    for _ in range(times):
        ModelPolicy.objects.update(paused_until=timezone.now())
        ModelWork.objects.update(deferred_until=None)
        tasks.sweep()
        run_jobs()


def contribute(person, *texts):
    for text in texts:
        HostSession(person.agent).post(prompt(text))
        person.agent("memory.contribute", text=text, evidence=[{"quote": text}])


@both_protocols
def test_a_thinking_model_gets_a_higher_cap_and_starts_with_room_next_time(writer, model):
    model.intercept = thinks_for(4096)
    say(writer, GOOD)
    low, high = caps(model)
    assert low < 4096 <= high
    assert (status(writer)["spent_today"], status(writer)["backlog"]) == (200, 0)
    say(writer, BAD)
    assert caps(model)[2:] == [4096]


def test_a_whole_answer_counts_even_at_the_cap(writer, model):
    model.script = [Stopped("max_tokens", '{"claims": []}   ')]
    say(writer, GOOD)
    assert (len(model.requests), ModelWork.objects.count()) == (1, 0)


@pytest.mark.parametrize(
    ("protocol", "answer", "cause"),
    [
        ("anthropic", CUT_OFF, "cut_off"),
        ("anthropic", REFUSAL, "refused"),
        ("anthropic", Stopped("model_context_window_exceeded"), "too_long"),
        ("anthropic", error(400, "prompt is too long: 9 tokens > 8 maximum"), "too_long"),
        ("anthropic", error(413, type="request_too_large"), "too_long"),
        ("anthropic", "Certainly!", "malformed"),
        ("openai", CUT_OFF, "cut_off"),
        ("openai", REFUSAL, "refused"),
        ("openai", completion(finish_reason="content_filter"), "refused"),
        ("openai", completion(message={"refusal": KEY}, finish_reason="stop"), "refused"),
        ("openai", error(400, code="content_filter"), "refused"),
        ("openai", error(400, code="context_length_exceeded"), "too_long"),
    ],
)
def test_an_unusable_answer_is_a_fault_of_the_work(shared_model, protocol, answer, cause):
    assert failure_of(shared_model, protocol, answer).fault == cause


@pytest.mark.parametrize(
    ("model", "answer", "cause"),
    [
        ("anthropic", CUT_OFF, "cut_off"),
        ("anthropic", "Certainly!", "malformed"),
        ("openai", completion(message={"refusal": KEY}, finish_reason="stop"), "refused"),
        ("openai", error(400, code="context_length_exceeded"), "too_long"),
    ],
    indirect=["model"],
)
def test_a_bad_window_is_set_aside_and_other_work_goes_on(writer, model, answer, cause):
    model.intercept = on_bad(answer)
    say(writer, BAD, GOOD)
    assert status(writer)["last_success_at"]
    wait_out_pauses(5)
    assert model.received.count(BAD) == 3
    assert set_aside(writer) == [(cause, 1, 0)]
    assert (status(writer)["backlog"], status(writer)["stall"], due_work().count()) == (0, None, 0)
    assert tables_holding("MERLIN") == []


def test_a_cap_above_the_models_limit_counts_as_cut_off(writer, model):
    too_large = error(400, "max_tokens is too large: 8000.", param="max_tokens")
    model.script = [CUT_OFF, too_large, too_large]
    say(writer, BAD)
    assert set_aside(writer) == [("cut_off", 1, 0)]


@both_protocols
def test_a_timeout_counts_against_work_only_after_it_was_cut_off(writer, model, monkeypatch):
    monkeypatch.setattr(providers, "TIMEOUT_SECONDS", 0.05)
    test_is_over = threading.Event()
    model.intercept = lambda body: test_is_over.wait()
    model.handle_error = lambda *arguments: None
    try:
        say(writer, BAD)
        wait_out_pauses(3)
        assert ("did not answer" in status(writer)["stall"], set_aside(writer)) == (True, [])
        ModelWork.objects.update(cut_off_at=2000, faults=1)
        wait_out_pauses()
        assert set_aside(writer) == [("cut_off", 1, 0)]
    finally:
        test_is_over.set()


def test_a_higher_cap_waits_for_tomorrows_budget_while_other_work_goes_on(writer, model):
    model.script = [500]
    say(writer, BAD)
    ModelPolicy.objects.update(failures=0)
    ModelWork.objects.update(cut_off_at=8000)
    Spend.objects.update(tokens=190_000)
    wait_out_pauses()
    assert "no room for a higher one" in status(writer)["stall"]
    say(writer, GOOD)
    assert (len(model.requests), status(writer)["backlog"]) == (2, 1)
    Spend.objects.update(day=today() - timedelta(days=1))
    wait_out_pauses()
    assert not ModelWork.objects.exists()


def test_no_cap_exceeds_the_daily_budget(manager, writer, model):
    manager.api("policy.set_model", daily_tokens=10_000)
    model.intercept = on_bad(CUT_OFF)
    say(writer, BAD)
    assert caps(model)[0] < caps(model)[-1] < 10_000
    assert set_aside(writer) == [("cut_off", 1, 0)]


def test_the_page_counts_what_was_set_aside_and_retry_brings_it_back(manager, reader, model):
    model.script = [REFUSAL] * 3
    say(manager, BAD)
    page = manager.browser.get(PAGE).text
    assert "1 window. The model, or its provider" in page
    assert "Retry now" in page
    assert "Retry now" not in reader.browser.get(PAGE).text
    manager.browser.post(f"{PAGE}retry/")
    run_jobs()
    assert (len(model.requests), ModelWork.objects.count()) == (4, 0)


def test_another_model_gets_what_was_set_aside_and_another_budget_does_not(manager, model):
    model.script = [REFUSAL] * 3
    say(manager, BAD)
    assert manager.api("policy.set_model", model="m", daily_tokens=50_000)["model"]["set_aside"]
    manager.api("policy.set_model", model="other")
    run_jobs()
    assert not ModelWork.objects.exists()


def test_only_work_that_is_not_set_aside_keeps_a_session_from_expiring(writer, model):
    model.script = [REFUSAL] * 3 + [500]
    say(writer, BAD)
    say(writer, GOOD)
    Session.objects.update(received_at=timezone.now() - timedelta(days=31))
    tasks.enforce_policies()
    assert [passage.text for passage in Passage.objects.all()] == [GOOD]


@pytest.mark.parametrize(
    ("answer", "cause"), [(REFUSAL, "refused"), ('{"judgements": []}', "malformed")]
)
def test_a_claim_that_cannot_be_judged_is_decided_by_rule(manager, writer, model, answer, cause):
    def judging(body):
        is_judgement = isinstance(json.loads(body["messages"][-1]["content"]), list)
        return on_bad(answer)(body) if is_judgement else None

    model.intercept, model.supports = judging, lambda text: False
    contribute(writer, BAD, GOOD)
    wait_out_pauses(3)
    assert set_aside(writer) == [(cause, 0, 1)]
    assert {row["text"]: row["status"] for row in writer.api.claims()} == {
        BAD: "active",
        GOOD: "held",
    }
    model.intercept = on_bad(None)
    manager.api("policy.retry_model")
    run_jobs()
    assert {row["status"] for row in writer.api.claims()} == {"held"}


def test_a_claim_that_is_queued_again_is_no_longer_set_aside(writer, model):
    model.intercept = on_bad(REFUSAL)
    contribute(writer, BAD)
    run_jobs()
    claim = ModelWork.objects.get(source=None, set_aside_for="refused").claim
    queue_judgement(claim, evidence_of(claim))
    assert due_work().filter(claim=claim).exists()


@pytest.mark.parametrize(
    ("protocol", "answer", "cause"),
    [
        ("anthropic", 401, "check its key"),
        ("anthropic", error(529, type="overloaded_error"), "down or overloaded"),
        ("anthropic", error(400, "Your credit balance is too low to access"), "no credit left"),
        ("anthropic", error(400, "You have reached your specified API usage limits."), "spend"),
        ("anthropic", error(429, details={"error_code": "enforced_spend_limit_reached"}), "spend"),
        ("anthropic", error(402, type="billing_error"), "billing"),
        ("anthropic", error(429, type="rate_limit_error"), "limiting requests"),
        ("openai", error(500, "context length"), "down or overloaded"),
        ("openai", completion(message={}, finish_reason="error"), "failed while"),
        ("openai", error(429, type="insufficient_quota"), "quota or credit is used up"),
        ("openai", error(429, code="credit_balance_exhausted"), "no credit left"),
        ("openai", error(429, code="project_spend_limit_exceeded"), "spend limit"),
        ("openai", error(429, "Exceeded the rate limit. Raise your quota."), "limiting requests"),
        ("openai", error(404, code="DeploymentNotFound"), "no such deployment"),
        ("openai", error(400, "json_schema is enabled only for api versions"), "api-version"),
        ("openai", error(400, param="response_format"), "supports structured output"),
        ("openai", error(400, "Unknown: max_tokens, max_completion_tokens"), "takes neither"),
        ("openai", Raw(400, [KEY]), "answered 400"),
    ],
)
def test_an_outage_names_its_cause_and_is_no_fault(shared_model, protocol, answer, cause):
    failure = failure_of(shared_model, protocol, answer)
    assert (cause in str(failure), failure.fault) == (True, None)


@pytest.mark.parametrize(
    ("model", "answer", "cause"),
    [
        ("anthropic", 401, "check its key"),
        ("openai", error(429, code="credit_balance_exhausted"), "no credit left"),
    ],
    indirect=["model"],
)
def test_an_outage_is_shown_and_sets_nothing_aside(writer, model, answer, cause):
    model.intercept = on_bad(answer)
    say(writer, BAD)
    wait_out_pauses(3)
    assert cause in status(writer)["stall"]
    assert (status(writer)["backlog"], set_aside(writer)) == (1, [])
    assert tables_holding("MERLIN") == []


@both_protocols
def test_an_unreachable_provider_sets_nothing_aside(writer, model):
    model.shutdown()
    model.server_close()
    say(writer, GOOD)
    wait_out_pauses(3)
    assert ("cannot be reached" in status(writer)["stall"], set_aside(writer)) == (True, [])


@both_protocols
def test_retry_after_is_honoured_up_to_an_hour(writer, model):
    def pause_for(header):
        ModelPolicy.objects.update(failures=0)
        model.script = [error(429, headers={"Retry-After": header})]
        wait_out_pauses()
        policy = ModelPolicy.objects.get()
        return round((policy.paused_until - policy.last_error_at) / timedelta(seconds=30)) * 30

    model.script = [500]
    say(writer, GOOD)
    assert pause_for("600") == 600
    assert 600 < pause_for(http_date(timezone.now().timestamp() + 900)) <= 900
    assert pause_for("9" * 400) == 3600
    assert [pause_for(header) for header in ("1", "-5", "nan", KEY)] == [30] * 4


@pytest.mark.parametrize(
    ("ending", "name", "answer"),
    [
        ("/v1", "max_tokens", error(400, "Unsupported parameter: 'max_tokens'")),
        ("/v1", "max_tokens", Raw(422, [{"type": "extra_forbidden", "loc": ["max_tokens"]}])),
        (VERSION, "max_completion_tokens", error(400, "Unrecognized: max_completion_tokens")),
    ],
)
def test_a_server_that_refuses_one_name_of_the_cap_gets_the_other(
    writer, model, ending, name, answer
):
    Provider.objects.update(base_url=model.url + ending)
    model.intercept = lambda body: answer if name in body else None
    say(writer, GOOD)
    first, second = caps(model)
    assert (first, status(writer)["backlog"], status(writer)["last_error"]) == (second, 0, None)


@pytest.mark.parametrize(
    ("script", "left", "outcome", "reason", "calls"),
    [
        ([CUT_OFF, '{"sentences": []}'], 200_000, "unanswered", "found no answer", 2),
        ([CUT_OFF] * 9, 200_000, "model_failed", "output cap", 3),
        ([CUT_OFF] * 9, 2_800, "model_failed", "output cap", 1),
        ([REFUSAL], 200_000, "model_failed", "refused", 1),
    ],
)
def test_ask_tries_a_higher_cap_within_the_budget(
    manager, model, shop, script, left, outcome, reason, calls
):
    manager.api("policy.set_model", may_send=["documents"])
    manager.api("memory.contribute", text=GOOD)
    Spend.objects.create(brain=shop, day=today(), tokens=200_000 - left)
    model.script = list(script)
    result = manager.api("memory.ask", question="When does the ledger close?")
    assert (result["outcome"], len(model.requests)) == (outcome, calls)
    assert reason in result["reason"]
    assert status(manager)["spent_today"] == 200_000 - left + 100 * calls
