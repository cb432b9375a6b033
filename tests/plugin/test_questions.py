"""What a hook asks the Brain, for each kind of activity."""

import json

import pytest

from recollect_client._hook.capture import capture
from recollect_client._hook.context import question_for
from recollect_client._shared.events import Command, HostEvent, Prompt
from recollect_client._shared.redaction.scrubbing import WITHHELD


def asked(activity):
    events = list(filter(None, [capture(activity, workspace=None)]))
    # A subagent is asked about like any other, without a look for notes in the data folder.
    is_prompt = isinstance(activity, Prompt)
    host_event = HostEvent("s", ".", None, [activity], in_subagent=True, is_prompt=is_prompt)
    return question_for(host_event, events, None, None)


def failure(command, output="Error", *, finished=True):
    return Command(command, output, ok=False, exit_code=1, finished=finished)


def test_a_failed_command_is_asked_about_as_it_was_captured():
    question = asked(failure("deploy --token hunter2222", "Denied<private> to me</private>"))

    assert question == {
        "event": "command_failed",
        "command": "deploy --token [redacted]",
        "output": "Denied",
        "in_subagent": True,
        "subagent": "",
    }
    assert asked(failure("cat .env missing", "REGION=north"))["output"] == WITHHELD


def test_a_command_that_passed_is_asked_about_without_its_output():
    question = asked(Command("deploy --token hunter2222", "Done", True, 0, finished=True))

    assert (question["event"], question["command"]) == ("command", "deploy --token [redacted]")
    assert "output" not in question


@pytest.mark.parametrize(
    "activity",
    [
        failure("make", finished=False),
        failure("recollect flush"),
        Prompt("<private>my diary"),
    ],
    ids=["interrupted", "own", "private"],
)
def test_nothing_is_asked_about(activity):
    assert asked(activity) is None


@pytest.mark.parametrize(
    ("filler", "least"), [("log ", 255_000), ("🙂", 60_000), ("\x1b", 120_000)]
)
def test_a_huge_prompt_keeps_its_ends_in_a_body_that_any_proxy_takes(filler, least):
    prompt = asked(Prompt(f"First {filler * 700_000} last"))["prompt"]

    assert prompt.startswith("First ")
    assert prompt.endswith(" last")
    assert least < len(prompt) <= 256_000
    assert len(json.dumps(prompt)) < 1_000_000
