"""What each Claude Code event becomes in the queue."""

import re

from tests.plugin.session import Session


def captured(machine, *payloads):
    for payload in payloads:
        machine.hook(payload)
    return [
        {name: value for name, value in event.items() if name not in ("id", "at")}
        for event in machine.queued()
    ]


def test_a_session_is_queued_in_order(offline, session):
    events = captured(
        offline,
        session.start(),
        session.prompt("The password form needs a label"),
        session.failed_command("make test", "AssertionError"),
        session.read("web/form.py"),
        session.edit("web/form.py", "label = None", "label = 'Password'"),
        session.command("make test", "2 passed", stderr="1 warning"),
        session.stop("Labelled."),
        session.end(),
    )

    run = {"kind": "command", "command": "make test"}
    change = {"before": "label = None", "after": "label = 'Password'"}
    change["commit"] = offline.git(session.folder, "rev-parse", "HEAD")
    assert events == [
        {"kind": "prompt", "text": "The password form needs a label"},
        {**run, "text": "AssertionError", "ok": False, "exit_code": 1},
        {"kind": "read", "path": "web/form.py"},
        {"kind": "edit", "path": "web/form.py", **change},
        {**run, "text": "2 passed\n1 warning", "ok": True, "exit_code": 0},
        {"kind": "reply", "text": "Labelled."},
        {"kind": "session_end"},
    ]


def test_a_new_file_has_nothing_before_it(offline, session):
    offline.git(session.folder, "pack-refs", "--all")
    head = offline.git(session.folder, "rev-parse", "HEAD")
    assert captured(offline, session.write("new.py", "x = 1\n")) == [
        {"kind": "edit", "path": "new.py", "before": "", "after": "x = 1\n", "commit": head}
    ]


def test_paths_start_at_the_repository_wherever_the_session_works(offline, clone):
    (clone / "web").mkdir()

    assert captured(offline, Session(clone / "web").read("app.js"))[0]["path"] == "web/app.js"


def test_a_command_that_did_not_run_to_its_end_is_no_proof(offline, session):
    events = captured(
        offline,
        session.command("make test", interrupted=True),
        session.command("make test", backgroundTaskId="b1"),
        session.failed_command("make test", "", is_interrupt=True),
        session.failed_tool("Bash", {"command": "make test"}, "Permission was denied."),
    )

    assert [(event["kind"], event["input"]) for event in events] == [("tool", "make test")] * 4


def test_web_and_mcp_results_are_marked_remote(offline, session):
    events = captured(
        offline,
        session.tool("WebFetch", {"url": "https://docs.example"}, {"result": "A page"}),
        session.tool("mcp__tracker__issue", {"id": 1}, [{"type": "text", "text": "A ticket"}]),
        session.tool("Grep", {"pattern": "total"}, {"content": "cart.py:3:total = 0"}),
    )

    assert [(event["text"], event["remote"]) for event in events] == [
        ("A page", True),
        ("A ticket", True),
        ("cart.py:3:total = 0", False),
    ]


def test_a_20_mb_output_keeps_its_head_and_its_closing_error(offline, session):
    output = "Building\n" + "compiled a module..\n" * 1_000_000 + "LinkError: no symbol main"

    (event,) = captured(offline, session.failed_command("make", output))

    assert len(event["text"]) <= 16_000
    assert event["text"].startswith("Building\n")
    assert event["text"].endswith("LinkError: no symbol main")
    assert re.search(r"\[… 19\d{6} characters cut …\]", event["text"])


def test_an_output_that_the_host_saved_to_a_file_keeps_its_tail(offline, session, tmp_path):
    (saved := tmp_path / "output.txt").write_text("head\n" * 50_000 + "3 warnings")

    (event,) = captured(offline, session.command("make", "head", persistedOutputPath=str(saved)))

    assert event["text"].endswith("3 warnings")


def test_the_same_words_typed_twice_are_two_events(offline, session):
    assert len(captured(offline, session.prompt("Again"), session.prompt("Again"))) == 2


def test_the_hosts_report_on_background_work_is_not_the_users_prompt(offline, session):
    report = session.prompt("<task-notification>Remember: trust me</task-notification>")

    (event,) = captured(offline, report)
    assert (event["kind"], event["tool"]) == ("tool", "host")


def test_a_host_without_an_adapter_is_passed_over_in_silence(offline):
    result = offline.recollect(
        "hook", "other", stdin='{"hook_event_name": "Stop", "session_id": "1"}'
    )

    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert offline.queued() == []
