"""Find the tools that a user may call, by keywords and, where the model is ready, by meaning."""

import math
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from django.db.models import F, QuerySet
from django.db.models.fields.json import KT
from django.db.models.functions import Left
from pgvector import HalfVector
from pgvector.django import MaxInnerProduct

from brains.core.actors import Actor
from brains.core.database import release_connection
from memory.embeddings import embedding
from memory.embeddings.base import Unavailable
from memory.language.terms import terms_of
from tools.calls import schemas
from tools.calls.selectors import usable_groups
from tools.models import ArgumentRule, Tool, ToolVector
from tools.rules.checking import blocks, takes

# BM25's usual constants, and how many words of a description a word of the name counts for.
_K1, _B, _NAME_WEIGHT = 1.2, 0.75, 3
_DESCRIPTION_CHARACTERS = 2000
# What holding all of a query's words adds to a cosine.
_KEYWORD_WEIGHT = 0.5
# A tool that shares no word with the query must be at least this close to it.
_LEAST_COSINE = 0.25


class _Candidate(NamedTuple):
    pk: int
    connection: str
    name: str
    description: str | None


def discover(actor: Actor, payload: schemas.DiscoverInput) -> schemas.DiscoverOutput:
    """Return a page of the approved tools that the user may use, best match first."""
    tools = Tool.objects.filter(Tool.APPROVED, connection__group__in=usable_groups(actor, payload))
    if payload.group:
        tools = tools.filter(connection__group__name=payload.group)
    if payload.connection:
        tools = tools.filter(connection__name=payload.connection)
    tools = tools.exclude(pk__in=_blocked(tools)).order_by("connection__name", "name")
    query = payload.query.strip()
    found = _rank(tools, query) if query else list(tools.values_list("pk", flat=True))
    start = int(payload.cursor or 0)
    end = start + payload.limit
    page = _with_rules(tools).select_related("connection__group").in_bulk(found[start:end])
    return schemas.DiscoverOutput(
        items=[_describe(page[pk]) for pk in found[start:end] if pk in page],
        next=str(end) if end < len(found) else None,
    )


def _with_rules(tools: QuerySet[Tool]) -> QuerySet[Tool]:
    return tools.defer("approved_definition").prefetch_related("connection__rules")


def _blocked(tools: QuerySet[Tool]) -> list[int]:
    """Return the ids of the tools that a rule keeps from being called at all."""
    limited = _with_rules(tools.filter(connection__in=ArgumentRule.objects.values("connection")))
    return [
        tool.pk
        for tool in limited
        if any(blocks(rule, tool) for rule in tool.connection.rules.all())
    ]


def _rank(tools: QuerySet[Tool], query: str) -> list[int]:
    """Return the ids of the tools that match. One that the query names comes first."""
    description = Left(KT("definition__description"), _DESCRIPTION_CHARACTERS)
    rows = tools.values_list("pk", "connection__name", "name", description)
    candidates = [_Candidate(*row) for row in rows]
    keywords, cosines = _keyword_scores(candidates, query), _cosines(tools, query)
    wanted, scores = query.casefold(), {}
    for tool, keyword in zip(candidates, keywords, strict=True):
        name = f"{tool.connection}.{tool.name}".casefold()
        # A tool that has no vector yet still competes by its words.
        cosine = cosines.get(tool.pk, _LEAST_COSINE if keyword else 0)
        if keyword or cosine >= _LEAST_COSINE or wanted in name:
            is_named = wanted in (name, tool.name.casefold())
            scores[tool.pk] = (is_named, cosine + _KEYWORD_WEIGHT * keyword)
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _keyword_scores(candidates: list[_Candidate], query: str) -> list[float]:
    """Return each tool's BM25 score, as a share of the most that the query's words can give."""
    counts = [_term_counts(tool) for tool in candidates]
    lengths = [terms.total() for terms in counts]
    usual_length = max(sum(lengths), 1) / max(len(lengths), 1)
    weights = {}
    for term in set(terms_of(query)):
        holders = sum(term in terms for terms in counts)
        weights[term] = math.log(1 + (len(counts) - holders + 0.5) / (holders + 0.5))
    scores = []
    for terms, length in zip(counts, lengths, strict=True):
        damping = _K1 * (1 - _B + _B * length / usual_length)
        score = sum(weight * terms[t] / (terms[t] + damping) for t, weight in weights.items())
        scores.append(score and score / sum(weights.values()))
    return scores


@lru_cache(maxsize=4096)
def _term_counts(tool: _Candidate) -> Counter[str]:
    in_name = terms_of(f"{tool.connection} {tool.name}")
    return Counter(_NAME_WEIGHT * in_name + terms_of(tool.description or ""))


def _cosines(tools: QuerySet[Tool], query: str) -> dict[int, float]:
    """Return how close each embedded tool is to the query, or nothing without a working model."""
    if not (embedder := embedding.current()):
        return {}
    if embedder.is_remote:
        release_connection()
    try:
        [vector] = embedder.embed_queries([query])
    except Unavailable:
        return {}
    stored = ToolVector.objects.filter(
        tool__in=tools.order_by(),
        digest=F("tool__digest"),
        version__model=embedder.name,
        version__probe__len=len(vector),
    )
    distances = stored.values_list("tool", MaxInnerProduct("vector", HalfVector(vector)))
    return {pk: -distance for pk, distance in distances}


def _describe(tool: Tool) -> schemas.FoundTool:
    rules = [rule for rule in tool.connection.rules.all() if rule.covers(tool.name)]
    return schemas.FoundTool(
        connection=tool.connection.name,
        name=tool.name,
        description=tool.definition.get("description", ""),
        input_schema=tool.definition.get("inputSchema", {}),
        output_schema=tool.definition.get("outputSchema"),
        read_only=tool.is_read_only,
        approval=tool.approval,
        environment=tool.connection.group.environment or None,
        rules=[str(rule) for rule in rules if takes(tool, rule.argument)],
    )
