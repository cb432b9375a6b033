"""Tasks and their scopes, opened by an operation or by a host's session."""

import hashlib
from collections.abc import Sequence

from django.utils import timezone

from brains import audit, schemas
from brains.access import own_tasks
from brains.core.actors import Actor
from brains.core.errors import StateConflict
from brains.core.sql import columns_of, fetch_prepared, instance_from
from brains.models import Task, TaskScope
from brains.selectors import describe_task
from brains.services.repositories import known_key

# Testing for an empty key lets PostgreSQL use the partial index on session keys.
_SCOPE_OF_SESSION = f"""
    SELECT {columns_of(TaskScope, "scope")}, {columns_of(Task, "task")}
    FROM brains_task task JOIN brains_taskscope scope ON scope.task_id = task.id
    WHERE task.brain_id = %s AND task.user_id = %s
        AND task.session_key = %s AND task.session_key <> ''
    ORDER BY scope.number DESC LIMIT 1
"""


def start_task(actor: Actor, payload: schemas.StartTaskInput) -> schemas.TaskOutput:
    task = Task.objects.create(brain=actor.brain, user=actor.user, title=payload.title)
    scope = _add_scope(task, payload.repositories, payload.environment)
    audit.record(actor, "workspace.start_task", task)
    return describe_task(task, scope)


def set_scope(actor: Actor, payload: schemas.SetScopeInput) -> schemas.TaskOutput:
    """Replace the parts that the call names, and keep the others."""
    task = _lock_open_task(actor)
    current, given = task.scopes.latest("number"), payload.model_fields_set
    scope = _add_scope(
        task,
        payload.repositories if "repositories" in given else current.repositories,
        payload.environment if "environment" in given else current.environment,
    )
    audit.record(actor, "workspace.set_scope", task, scope=scope.pk)
    return describe_task(task, scope)


def pin_scope(actor: Actor, payload: schemas.TaskInput) -> schemas.PinOutput:
    task = _lock_open_task(actor)
    scope = task.scopes.latest("number")
    return schemas.PinOutput(
        id=scope.pk, task=task.pk, scope=schemas.ScopeOutput.model_validate(scope)
    )


def close_task(actor: Actor, payload: schemas.TaskInput) -> schemas.TaskOutput:
    assert actor.task_scope is not None
    task = actor.task_scope.task
    if task.closed_at is None:
        set_task_open(task, False)
        audit.record(actor, "workspace.close", task)
    return describe_task(task, task.scopes.latest("number"))


def set_task_open(task: Task, is_open: bool) -> None:
    if is_open != (task.closed_at is None):
        task.closed_at = None if is_open else timezone.now()
        task.save(update_fields=["closed_at"])


def scope_of_session(
    actor: Actor,
    *,
    host: str,
    session: str,
    repository: str | None,
    aliases: Sequence[str] = (),
    formerly: Sequence[str] = (),
    environment: str | None = None,
) -> TaskScope:
    """Return the current scope of a host session's task, opening the task if it is new.

    A session that moves to another repository gets a further task, so that what it learns there
    is filed there.
    """
    key = session_key(host, session, repository)
    if rows := fetch_prepared(_SCOPE_OF_SESSION, [actor.brain.pk, actor.user.pk, key]):
        row = iter(rows[0])
        scope = instance_from(TaskScope, row)
        scope.task = instance_from(Task, row)
        return scope
    task, is_new = own_tasks(actor).get_or_create(
        brain=actor.brain, user=actor.user, session_key=key, defaults={"title": f"{host} session"}
    )
    if not is_new:
        return task.scopes.latest("number")
    audit.record(actor, "workspace.start_task", task)
    names = [known_key(actor.brain, repository, aliases, formerly)] if repository else []
    return _add_scope(task, names, environment)


def set_task_location(task: Task, *, branch: str, folder: str) -> None:
    if (task.branch, task.folder) != (branch, folder):
        task.branch, task.folder = branch, folder
        task.save(update_fields=["branch", "folder"])


def session_key(host: str, session: str, repository: str | None) -> str:
    return f"{host}:{session}:{hashlib.sha256((repository or '').encode()).hexdigest()[:8]}"


def _lock_open_task(actor: Actor) -> Task:
    assert actor.task_scope is not None
    task = own_tasks(actor).select_for_update(no_key=True).get(pk=actor.task_scope.task_id)
    if task.closed_at:
        raise StateConflict("This task is closed. Open another with workspace.start_task.")
    return task


def _add_scope(task: Task, repositories: Sequence[str], environment: str | None) -> TaskScope:
    return task.scopes.create(
        number=task.scopes.count() + 1,
        repositories=list(dict.fromkeys(repositories)),
        environment=environment or "",
    )
