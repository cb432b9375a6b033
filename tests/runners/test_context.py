import re

import pytest

from tests.support.sessions import A_FIX, HostSession


@pytest.fixture
def next_session(writer, reader):
    HostSession(writer.agent).play(*A_FIX)
    return HostSession(reader.agent)


def test_session_start_tells_the_agent_its_task(next_session):
    answer = next_session.hook("session_start")
    assert f"task={answer['task']}" in answer["context"]


def test_a_teammate_gets_the_fix_with_a_link_to_its_evidence(reader, next_session):
    context = next_session.context_for("Why does test_calc.py fail?")
    assert "changed `return a - b` to `return a + b`" in context
    page = reader.browser.get(re.search(r"http\S+/c/\w+", context)[0], follow=True)
    assert "Traceback (most recent call last)" in page.text
    assert "The test fails. Fix it." not in page.text


def test_another_repository_does_not_get_it(reader, next_session):
    assert HostSession(reader.agent, "git.example/acme/blog").context_for("test_calc.py") == ""


def test_hooks_repeat_nothing_until_the_context_is_compacted(reader, next_session):
    assert next_session.context_for("test_calc.py")
    assert next_session.context_for("test_calc.py") == ""
    assert reader.agent.recalled("test_calc.py", task=next_session.task)
    next_session.hook("session_start", source="compact")
    assert next_session.context_for("test_calc.py")


def test_reading_a_file_brings_the_claims_that_name_it(next_session):
    assert next_session.hook("file_read", paths=["other.py"])["context"] == ""
    assert "return a + b" in next_session.hook("file_read", paths=["calc.py"])["context"]


def test_hooks_hand_over_no_raw_sessions(writer, next_session):
    assert writer.agent.recalled("subtracted")
    assert HostSession(writer.agent).context_for("subtracted") == ""
