"""List, add and remove the rules that limit tools' arguments."""

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import NotFound, StateConflict, invalid_argument
from tools.access import access_managed_connection, require_right, visible_rules
from tools.calls.lifecycle import refuse_disallowed_calls
from tools.models import ArgumentRule, Tool, ToolRight
from tools.rules import schemas
from tools.rules.checking import blocks, takes

MOST_RULES = 100


def list_rules(actor: Actor, payload: schemas.ListRulesInput) -> schemas.RulesOutput:
    rules = visible_rules(actor).prefetch_related("connection__tools")
    if payload.group:
        rules = rules.filter(connection__group__name=payload.group)
    if payload.connection:
        rules = rules.filter(connection__name=payload.connection)
    return schemas.RulesOutput(items=[_describe(rule) for rule in rules])


def add_rule(actor: Actor, payload: schemas.AddRuleInput) -> schemas.RuleOutput:
    """Add a rule, unless the same one exists, and refuse the unsent calls that break it."""
    advisory_lock(Lock.TOOLS, actor.brain.pk)
    connection = access_managed_connection(actor, payload.connection)
    fields = payload.model_dump(include={"argument", "kind", "values", "tools", "except_tools"})
    if same := connection.rules.filter(**fields).first():
        return _describe(same)
    if connection.rules.count() >= MOST_RULES:
        raise StateConflict(f"{connection} has {MOST_RULES} rules, which is the most. Remove one.")
    rule = ArgumentRule(connection=connection, **fields)
    _check_names(rule)
    rule.save(force_insert=True)
    audit.record(actor, "rule.add", connection, rule=rule.pk, kind=rule.kind)
    refuse_disallowed_calls(connection.calls.all())
    return _describe(rule)


def remove_rule(actor: Actor, payload: schemas.RemoveRuleInput) -> schemas.RuleOutput:
    if not (rule := visible_rules(actor).filter(pk=payload.id).first()):
        raise NotFound("There is no such rule in this Brain. rule.list shows their ids.")
    require_right(actor, ToolRight.MANAGE, rule.connection.group)
    described = _describe(rule)
    audit.record(actor, "rule.remove", rule.connection, rule=rule.pk, kind=rule.kind)
    rule.delete()
    return described


def _check_names(rule: ArgumentRule) -> None:
    """Refuse a misspelt tool or argument, with which the rule would not limit what was meant."""
    tools, remedy = list(rule.connection.tools.all()), "connection.inspect shows its tools"
    if unknown := {*rule.tools, *rule.except_tools} - {tool.name for tool in tools}:
        raise NotFound(f"{rule.connection} has no tool '{min(unknown)}'. {remedy}.")
    if not any(takes(tool, rule.argument) for tool in tools if rule.covers(tool.name)):
        raise invalid_argument(
            "argument", f"None of these tools takes '{rule.argument}'. {remedy}."
        )


def _describe(rule: ArgumentRule) -> schemas.RuleOutput:
    approved = (t for t in rule.connection.tools.all() if t.status == Tool.Status.APPROVED)
    return schemas.RuleOutput(
        id=rule.pk,
        connection=rule.connection.name,
        argument=rule.argument,
        kind=rule.kind,
        values=rule.values,
        tools=rule.tools,
        except_tools=rule.except_tools,
        text=str(rule),
        blocks=[tool.name for tool in approved if blocks(rule, tool)],
    )
