"""From hooks to claims and back, against the real server."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from tests.plugin.machine import eventually
from tests.plugin.session import Session, context_of

SHOP = "git.example/acme/shop"


def claims(server, brain):
    server.wait_until_idle()
    page = brain.call("memory.list")
    found = page["items"]
    while page["next"]:
        page = brain.call("memory.list", cursor=page["next"])
        found += page["items"]
    return found


def stored_sessions(brain):
    sources = brain.call("source.list")["items"]
    details = [brain.call("source.inspect", id=source["id"]) for source in sources]
    return json.dumps(details, ensure_ascii=False)


def test_one_event_posted_ten_times_at_once_gives_one_claim(server, online, brain, session):
    prompt = session.prompt("Remember: invoices round half-even")

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(online.hook, [prompt] * 10))
    online.hook(session.stop())
    online.flush()

    (claim,) = claims(server, brain)
    assert "invoices round half-even" in claim["text"]
    assert len(brain.call("memory.inspect", id=claim["id"])["citations"]) == 1


def test_fifty_sessions_are_learned_from_and_leave_no_process(server, online, brain, clone):
    def work(number):
        session = Session(clone)
        online.hook(session.prompt(f"Remember: warehouse W{number} ships from dock D{number}"))
        if number % 2:
            online.hook(session.end())

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(50)))
    online.settle()
    server.manage("sweep")

    assert online.queued() == []
    learned = " ".join(claim["text"] for claim in claims(server, brain))
    assert set(re.findall(r"W\d+", learned)) == {f"W{number}" for number in range(50)}


def test_a_token_is_in_no_queue_request_database_or_log(server, online, brain, session, gateway):
    secret = "Qm7Zx2Lw9Kt4Vb8Nc3Hd6Rf1Gj5Ps0YaUe2I"
    nested = json.dumps({"body": json.dumps({"api_key": secret})})
    across_the_cut = "".join(f"line {line} ghp_{secret}\n" for line in range(5_000))

    online.hook(session.prompt(f"Try it with {nested}"))
    online.hook(session.tool("mcp__api__call", {"request": nested}, nested))
    online.hook(session.command("deploy", stderr=f"denied for ghp_{secret}"))
    online.hook(session.failed_command("deploy", across_the_cut))
    online.hook(session.end())
    online.flush()
    server.wait_until_idle()

    stored = stored_sessions(brain)
    assert "denied for [redacted]" in stored
    places = [stored, repr(gateway.requests), repr(online.stored_bytes()), server.output]
    for fragment in (secret[:8], secret[-8:], online.env["RECOLLECT_TOKEN"]):
        assert not any(fragment in place for place in places)


def test_invalid_characters_are_replaced_and_the_rest_is_stored(online, brain, session):
    odd = "a\x00b\ud800c <|endoftext|>"

    answer = online.hook(session.prompt(odd))
    online.hook(session.tool("mcp__api__call", {odd: odd}, {odd: odd}))
    online.hook(session.stop("The password form needs a label"))

    assert "systemMessage" not in answer
    assert online.flush().stderr == ""
    stored = stored_sessions(brain)
    assert "a�b�c <|endoftext|>" in stored
    assert "The password form needs a label" in stored


def test_reading_a_file_adds_its_memories_and_changes_nothing_else(server, online, brain, session):
    brain.call("memory.contribute", text="billing/tax.py must not import Django.", repository=SHOP)
    server.wait_until_idle()

    answer = online.hook(session.read("billing/tax.py"))

    assert "must not import Django" in context_of(answer)
    assert answer == {
        "hookSpecificOutput": {
            "hookEventName": "PostToolUse",
            "additionalContext": context_of(answer),
        }
    }


def test_a_failed_command_brings_its_fix_once_and_changes_nothing_else(
    server, online, brain, clone, gateway
):
    earlier, later = Session(clone), Session(clone)
    error = "RoundingError: invoice total is off by a cent"
    online.hook(earlier.failed_command("make check", error))
    online.hook(earlier.edit("invoice.conf", "rounding = half-up", "rounding = half-even"))
    online.hook(earlier.command("make check", "totals agree"))
    online.hook(earlier.end())
    online.flush()
    server.wait_until_idle()

    answer, again = (online.hook(later.failed_command("make check", error)) for _ in range(2))

    assert "rounding = half-even" in context_of(answer)
    assert answer == {
        "hookSpecificOutput": {
            "hookEventName": "PostToolUseFailure",
            "additionalContext": context_of(answer),
        }
    }
    assert again == {}


def test_a_pasted_log_is_asked_about_whole_and_captured_clipped(online, session, gateway):
    half = "".join(f"12:00:{line} INFO request served\n" for line in range(3_500))
    log = f"{half}FATAL E4471 password=hunter22 <private>my diary</private>\n{half}"

    answer = online.hook(session.prompt(log))
    online.flush()

    assert "systemMessage" not in answer
    (question,), (upload,) = gateway.bodies("plugin/context"), gateway.bodies("plugin/capture")
    assert question["prompt"] == f"{half}FATAL E4471 password=[redacted] \n{half}"
    assert len(upload["events"][0]["text"]) <= 16_000


def test_of_200_matching_memories_three_arrive_whole(server, online, brain, session):
    for number in range(200):
        words = " ".join(f"item{number}x{word}" for word in range(40))
        text = f"Checkout rule {number}: {words}"[:295] + " END."
        brain.call("memory.contribute", text=text)
    server.wait_until_idle()

    briefing = context_of(online.hook(session.start()))
    context = context_of(online.hook(session.prompt("What is the checkout rule?")))

    shown = len(set(re.findall(r"Checkout rule \d+", briefing)))
    assert len(briefing.encode()) <= 5000
    assert f"Left out: {200 - shown} more" in briefing
    assert context.endswith("</recollect-memory>")
    assert context.count("Checkout rule") == context.count(" END.") == 3


def test_only_an_agent_without_the_bridge_is_told_its_task(online, brain, session, gateway):
    context = context_of(online.hook(session.start()))

    (question,) = gateway.bodies("plugin/context")
    answer = brain.call("plugin.context", **question | {"has_bridge": False})
    assert answer["task"] in answer["context"]
    assert answer["task"] not in context


def test_a_loopback_server_is_reached_without_the_proxy(online, session, dead_url):
    online.env |= {"http_proxy": dead_url, "HTTP_PROXY": dead_url}

    assert context_of(online.hook(session.start()))
    online.hook(session.stop())
    eventually(lambda: not online.queued())
