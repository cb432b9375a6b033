"""What the home page asks of its reader."""

from dataclasses import dataclass

from brains.actors import Actor
from brains.models import Task
from brains.operation import invoke
from memory.access import visible_claims_here
from memory.curation.selectors import awaiting_review
from memory.models import Receipt
from memory.policies.selectors import describe_stall
from tools.access import visible_calls
from tools.connections import operations as connections
from tools.models import State


@dataclass(frozen=True)
class Concern:
    text: str
    page: str


@dataclass(frozen=True)
class Step:
    title: str
    hint: str
    page: str
    done: bool


def list_concerns(actor: Actor) -> list[Concern]:
    claims = awaiting_review(actor).count() if actor.can_curate else 0
    calls = visible_calls(actor).filter(state=State.AWAITING_APPROVAL).count()
    servers = invoke(connections.LIST, actor, {}).items
    unwell = sum(server.health in ("failing", "offline") for server in servers)
    texts = {
        "review": _counted(claims, "claim waits", "claims wait", "for review"),
        "approvals": _counted(calls, "tool call waits", "tool calls wait", "for approval"),
        "tools": _counted(unwell, "tool server is", "tool servers are", "failing or offline"),
        "learning": describe_stall(actor.brain),
    }
    return [Concern(text, page) for page, text in texts.items() if text]


def first_steps(actor: Actor) -> list[Step]:
    """Empty once all are done."""
    tasks = Task.objects.filter(brain=actor.brain)
    recalled = Receipt.objects.filter(task__brain=actor.brain).exists()
    steps = [
        Step(
            "Connect agent",
            "Pair Claude Code, Codex or OpenCode with this Brain.",
            "connect",
            tasks.exists() or actor.brain.tokens.exclude(last_used_at=None).exists(),
        ),
        Step(
            "Learn a first claim",
            "Work as usual, or tell your agent “Remember: …”.",
            "claims",
            visible_claims_here(actor).exists(),
        ),
        Step(
            "Recall it in another session",
            "It arrives with the first prompt that it applies to.",
            "explain",
            recalled,
        ),
    ]
    return [] if all(step.done for step in steps) else steps


def _counted(count: int, one: str, several: str, rest: str) -> str | None:
    return f"{count} {one if count == 1 else several} {rest}." if count else None
