import json

import pytest


@pytest.fixture
def log(machine):
    path = machine.client_folder.parent / "logs" / "server.jsonl"
    path.parent.mkdir(parents=True)
    return path


def append(path, second, message, level="info", **more):
    entry = {"time": f"2026-03-01T10:00:{second:02}.000+00:00", "level": level, "message": message}
    with path.open("a") as file:
        file.write(json.dumps(entry | more) + "\n")


def messages(machine, *options):
    lines = machine.recollect("logs", "--json", *options).stdout.splitlines()
    return [json.loads(line)["message"] for line in lines]


def test_it_merges_older_files_and_the_clients_failures_by_time(machine, log):
    append(log.with_suffix(".jsonl.1"), 1, "oldest", request_id="a")
    log.write_bytes(b'{"time": "cut sho\n[]\n\xff\n')
    append(log, 3, "bad", "critical")
    append(log, 4, "newest", request_id="a")
    machine.client_folder.mkdir()
    (machine.client_folder / "client.log").write_text("2026-03-01T11:00:02+0100 upload: Down\n")

    assert messages(machine) == ["oldest", "upload: Down", "bad", "newest"]
    assert messages(machine, "--lines", "2") == ["bad", "newest"]
    assert messages(machine, "--level", "WARNING") == ["upload: Down", "bad"]
    assert messages(machine, "--request", "a") == ["oldest", "newest"]


def test_it_shows_what_a_hook_could_not_say(machine):
    assert "have no entries" in machine.recollect("logs").stderr
    machine.recollect("hook", "claude-code", stdin="not JSON")
    assert " error   client hook: " in machine.recollect("logs").stdout


def test_text_cannot_steer_the_terminal_or_pass_for_an_entry(machine, log):
    append(log, 1, "one\ntwo\x1b[2J")
    (line,) = machine.recollect("logs").stdout.splitlines()
    assert line.endswith(r"one two\x1b[2J")


def test_following_misses_nothing_across_a_rotation(machine, log):
    append(log, 1, "first")
    with machine.running("logs", "--follow") as process:
        assert process.stdout.readline().endswith("first\n")
        append(log, 2, "second")
        log.rename(log.with_suffix(".jsonl.1"))
        append(log, 3, "third")
        assert [process.stdout.readline().split()[-1] for _ in range(2)] == ["second", "third"]
        process.terminate()
