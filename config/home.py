"""A Brain's home page: first steps, what needs attention, charts and recent work."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any, NamedTuple

from django.db.models import Count, QuerySet
from django.db.models.functions import TruncDate
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from brains.core.actors import Actor
from brains.core.operation import invoke
from brains.core.portal import in_brain
from coordination.operations import BOARD
from memory.access import visible_claims_here
from memory.claims import operations
from memory.curation.selectors import awaiting_review, left_by_retired_rules
from memory.embeddings import embedding
from memory.llm.backlog import describe_stall, today
from memory.models import Claim, Receipt, Source
from memory.search.vectors import progress_if_behind
from memory.sources.operations import LIST_SOURCES
from skills.approvals import count_waiting
from tools.access import visible_calls
from tools.connections import operations as connections
from tools.models import State, ToolRight

_DAYS = 14
_HEIGHT = 40
_STEPS = (
    ("Connect agent", "Pair your coding agent with this Brain.", "connect"),
    ("Learn a first claim", "Work as usual, or tell your agent “Remember: …”.", "claims"),
    (
        "Recall it in another session",
        "It arrives with the first prompt that it applies to.",
        "explain",
    ),
)


class Concern(NamedTuple):
    text: str
    page: str
    query: str = ""


class Step(NamedTuple):
    title: str
    hint: str
    page: str
    done: bool


class Bar(NamedTuple):
    day: date
    total: int
    height: int


class Chart(NamedTuple):
    title: str
    total: int
    bars: list[Bar]


@in_brain
def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    steps = first_steps(actor)
    steps_left = sum(not step.done for step in steps)
    # The list of first steps polls, and the page reloads once one of them is done.
    if request.htmx and (shown := request.GET.get("steps_left")):  # type: ignore[attr-defined]
        return HttpResponse(status=204) if shown == str(steps_left) else HttpResponseClientRefresh()
    claims = {"status": Claim.Status.ACTIVE, "limit": 8}
    sessions = {"kind": Source.Kind.SESSION, "limit": 5}
    context = {
        "steps": steps,
        "steps_left": steps_left,
        "concerns": list_concerns(actor),
        "charts": draw_charts(actor),
        "peers": invoke(BOARD, actor, {}).items,
        "claims": invoke(operations.LIST_CLAIMS, actor, claims),
        "sessions": invoke(LIST_SOURCES, actor, sessions),
        "keyword_only": embedding.why_unavailable(),
        "embedding_progress": partial(progress_if_behind, actor),
    }
    return render(request, "overview/home.html", context)


def list_concerns(actor: Actor) -> list[Concern]:
    claims = awaiting_review(actor).count() if actor.can_curate else 0
    # `finished_at` adds nothing but the use of an index.
    calls = visible_calls(actor).filter(state=State.AWAITING_APPROVAL, finished_at=None).count()
    texts = {
        "review": _counted(claims, "claim waits", "claims wait", "for review"),
        "approvals": _counted(calls, "tool call waits", "tool calls wait", "for approval"),
        "skills": _counted(count_waiting(actor), "skill waits", "skills wait", "for approval"),
        "learning": describe_stall(actor.brain),
    }
    concerns = [Concern(text, page) for page, text in texts.items() if text]
    retired = left_by_retired_rules(actor).count() if actor.can_curate else 0
    one, several = "claim from a retired rule waits", "claims from retired rules wait"
    if text := _counted(retired, one, several, "for review"):
        concerns.append(Concern(text, "review", "?retired=true"))
    return concerns + _concerns_about_servers(actor)


def _concerns_about_servers(actor: Actor) -> list[Concern]:
    servers = invoke(connections.LIST, actor, {}).items
    unwell = sum(server.health in ("failing", "offline") for server in servers)
    managed = [each for each in servers if actor.can_manage or ToolRight.MANAGE in each.rights]
    changed = sum(server.changed for server in managed)
    lapsed = sum(server.account == "lapsed" for server in servers if server.rights)
    texts = [
        _counted(unwell, "tool server is", "tool servers are", "failing or offline"),
        _counted(changed, "changed tool waits", "changed tools wait", "for approval"),
        _counted(lapsed, "tool account needs", "tool accounts need", "linking again"),
    ]
    return [Concern(text, "tools") for text in texts if text]


def _counted(count: int, one: str, several: str, rest: str) -> str | None:
    return f"{count} {one if count == 1 else several} {rest}." if count else None


def first_steps(actor: Actor) -> list[Step]:
    """Return the checklist for a new Brain, or nothing once all of it is done."""
    brain = actor.brain
    connected = brain.tasks.exists() or brain.tokens.exclude(last_used_at=None).exists()
    learned = visible_claims_here(actor).exists()
    recalled = Receipt.objects.filter(task__brain=brain).exists()
    done = (connected, learned, recalled)
    if all(done):
        return []
    return [Step(*step, is_done) for step, is_done in zip(_STEPS, done, strict=True)]


def draw_charts(actor: Actor) -> list[Chart]:
    """Return daily counts for the last two weeks. Days are in UTC, like a model's budget."""
    first = today() - timedelta(days=_DAYS - 1)
    receipts = Receipt.objects.filter(task__brain=actor.brain, is_headline=False)
    spend = actor.brain.spend.filter(day__gte=first).values_list("day", "tokens")
    return [
        _chart("Claims learned", first, _daily(visible_claims_here(actor), first)),
        _chart("Items recalled", first, _daily(receipts, first)),
        _chart("Tool calls", first, _daily(visible_calls(actor), first)),
        _chart("Model tokens", first, spend),
    ]


def _daily(rows: QuerySet[Any], first: date) -> Iterable[tuple[date, int]]:
    recent = rows.filter(created_at__gte=datetime.combine(first, time(), UTC))
    days = recent.order_by().values(day=TruncDate("created_at", tzinfo=UTC))
    return list(days.annotate(count=Count("pk")).values_list("day", "count"))


def _chart(title: str, first: date, daily: Iterable[tuple[date, int]]) -> Chart:
    counts = dict(daily)
    peak = max([1, *counts.values()])
    bars = []
    for offset in range(_DAYS):
        day = first + timedelta(days=offset)
        count = counts.get(day, 0)
        # The least count still stands above an empty day's baseline.
        bars.append(Bar(day, count, max(3, _HEIGHT * count // peak) if count else 1))
    return Chart(title, sum(counts.values()), bars)
