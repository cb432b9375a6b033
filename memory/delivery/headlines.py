"""Which claims get a headline when not all fit, and what to call the rest."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from posixpath import dirname

from django.db.models import Count, Exists, OuterRef, QuerySet
from django.utils import timezone

from memory.access import visible_passages
from memory.delivery.parcels import headline_of
from memory.delivery.recipients import Recipient
from memory.language.specifics import paths_in
from memory.language.topics import topic_terms
from memory.models import Claim, Passage, Receipt
from memory.models.usage import open_disputes
from memory.recall.packing import one_line, size_of

_MOST_CONSIDERED = 3000
_RECENT_HANDOVERS, _RECENT_STEPS = 20, 300
_USE_COUNTS_FOR = timedelta(days=90)
_FRESH_DAYS = 90
# What each adds to a claim's priority. A new claim has 1 for its age, and one use is worth 0.7.
_REPOSITORY, _ENVIRONMENT, _ACTIVE_FILE, _ACTIVE_FOLDER = 1.0, 0.5, 2.0, 1.0
# A rule's fix comes with its error, and a rule's excerpt is found with its document.
_BY_RULE = -1.0
_DISPUTED, _OTHER_BRANCH = -2.0, -1.5
_MOST_TOPICS = 12
_WORD = re.compile(r"[^\W\d_][\w-]{3,30}")


def by_priority(recipient: Recipient, claims: QuerySet[Claim]) -> tuple[list[Claim], int]:
    """Order claims by scope, use and age. Return the best, and how many there are in all."""
    now = timezone.now()
    needed = Receipt.objects.filter(is_headline=False, created_at__gt=now - _USE_COUNTS_FOR)
    counted = needed.filter(claim__in=claims).values_list("claim")
    tasks = dict(counted.annotate(Count("task", distinct=True)))
    is_used = Exists(needed.filter(claim=OuterRef("pk")))
    considered = claims.order_by(is_used.desc(), "-use_count", "-valid_from")
    rows = list(considered.defer("terms", "reason")[:_MOST_CONSIDERED])
    disputed = set(open_disputes().filter(claim__in=claims).values_list("claim", flat=True))
    files = _active_files(recipient) if rows else set()
    folders = {dirname(path) for path in files} - {""}

    def priority(claim: Claim) -> float:
        paths = {path.rstrip("/*") for path in claim.files or paths_in(claim.text)}
        nearness = max(
            _ACTIVE_FILE * bool(paths & (files | folders)),
            _ACTIVE_FOLDER * bool(set(map(dirname, paths)) & folders),
        )
        scope = _REPOSITORY * bool(claim.repository_id) + _ENVIRONMENT * bool(claim.environment)
        age = now - max(filter(None, [claim.valid_from, claim.restated_at, claim.last_needed_at]))
        return (
            scope
            + nearness
            + math.log1p(tasks.get(claim.pk, 0) + claim.use_count)
            + math.exp(-max(age / timedelta(days=_FRESH_DAYS), 0))
            + _DISPUTED * (claim.pk in disputed)
            + _OTHER_BRANCH * (claim.branch not in ("", recipient.branch))
            + _BY_RULE * (claim.origin == Claim.Proposer.RULE)
        )

    count = claims.count() if len(rows) == _MOST_CONSIDERED else len(rows)
    return sorted(rows, key=priority, reverse=True), count


def name_topics(opening: str, claims: Sequence[Claim], *, room: int) -> str:
    """Continue a sentence with the commonest topics of these claims, as far as there is room."""
    names = [_names_for(claim) for claim in claims]
    counts = Counter(name for own in names for name in own)
    topics = Counter(max(own, key=counts.__getitem__) for own in names if own)
    line, separator = opening, ". Topics: "
    for topic, _ in topics.most_common(_MOST_TOPICS):
        if size_of(longer := line + separator + one_line(topic)) < room:
            line, separator = longer, ", "
    return f"{line}."


def _names_for(claim: Claim) -> list[str]:
    """Return its subject, or else its folders, or else the telling words of its headline."""
    if claim.subject:
        return [claim.subject]
    if folders := [folder for path in claim.files if (folder := dirname(path))]:
        return list(dict.fromkeys(f"{folder}/" for folder in folders))
    words = dict.fromkeys(_WORD.findall(headline_of(claim).lower()))
    # A headline often opens with an activity, such as "changing", and then names its subject.
    return [word for word in words if topic_terms(word) and not word.endswith("ing")]


def _active_files(recipient: Recipient) -> set[str]:
    """Return the files of the latest handovers, and of the user's own latest steps."""
    actor = recipient.actor
    handovers = recipient.claims().filter(kind=Claim.Kind.HANDOVER).order_by("-valid_from")
    texts = handovers.values_list("text", flat=True)[:_RECENT_HANDOVERS]
    steps = visible_passages(actor).filter(
        source__author=actor.user,
        source__repository__key__in=actor.task_scope.repositories if actor.task_scope else [],
        kind__in=[Passage.Kind.READ, Passage.Kind.EDIT],
    )
    targets = steps.order_by("-pk").values_list("target", flat=True)[:_RECENT_STEPS]
    return {*targets, *paths_in("\n".join(texts))}
