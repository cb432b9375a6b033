import pytest
from django.db import IntegrityError

from brains.models import TaskScope
from tests.support.sessions import SHOP

BLOG = "git.example/acme/blog"


@pytest.fixture
def task(writer):
    for name, repository in (("shop", SHOP), ("blog", BLOG), ("team", None)):
        writer.api("memory.contribute", text=f"Deploy the {name}.", repository=repository)
    return writer.agent("workspace.start_task", repositories=["git@git.example:acme/shop.git"])[
        "id"
    ]


def test_a_task_recalls_its_repository_and_what_is_brain_wide(writer, task):
    assert set(writer.agent.recalled("deploy", task=task)) == {
        "Deploy the shop.",
        "Deploy the team.",
    }


def test_arguments_cannot_widen_a_task(writer, task):
    assert writer.agent.refusal("memory.recall", query="x", task=task, repository=BLOG)[0] == 403
    writer.agent("workspace.set_scope", task=task, environment="staging")
    assert writer.agent.refusal("memory.recall", query="x", task=task, environment="prod")[0] == 403


def test_a_write_takes_the_scope_of_its_task(writer, task):
    writer.api("workspace.set_scope", task=task, environment="Staging")
    claim = writer.api(
        "memory.inspect", id=writer.api("memory.contribute", text="Hi.", task=task)["id"]
    )
    assert (claim["repository"], claim["environment"]) == (SHOP, "staging")


def test_a_write_in_a_task_of_two_repositories_must_name_one(writer, task):
    writer.api("workspace.set_scope", task=task, repositories=[SHOP, BLOG])
    assert "Name one" in writer.api.refusal("memory.contribute", text="Hi.", task=task)[1]


def test_pinned_work_keeps_its_scope_when_the_task_moves_on(writer, task):
    pin = writer.agent("workspace.begin", task=task)["id"]
    writer.agent("workspace.set_scope", task=task, repositories=[BLOG])
    assert "Deploy the shop." in writer.agent.recalled("deploy", task=pin)
    assert "Deploy the shop." not in writer.agent.recalled("deploy", task=task)
    scopes = writer.agent("workspace.inspect_task", task=task)["scopes"]
    assert [scope["repositories"] for scope in scopes] == [[SHOP], [BLOG]]


def test_the_database_refuses_to_change_a_scope(task):
    with pytest.raises(IntegrityError, match="append-only"):
        TaskScope.objects.update(environment="production")


def test_a_task_is_hidden_from_other_users(manager, task):
    assert manager.api.refusal("workspace.inspect_task", task=task)[0] == 404
    assert manager.api.refusal("memory.recall", query="deploy", task=task)[0] == 404


def test_a_closed_task_is_not_listed_and_keeps_its_scope(writer, task):
    assert writer.agent("workspace.close", task=task)["open"] is False
    assert writer.agent("workspace.list")["tasks"] == []
    assert writer.agent.refusal("workspace.set_scope", task=task, repositories=[])[0] == 409
