"""Topic pages. Nothing is stored: each is read from the claims that hold at this moment."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from uuid import UUID

from django.db.models import F, Func, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat

from brains.core.actors import Actor
from brains.core.schemas import Input
from brains.core.scopes import Scope, resolve_scope, scope_of_task
from memory.access import visible_claims_here
from memory.claims.selectors import describe_in_detail
from memory.language.sentences import content_terms
from memory.models import Claim
from memory.search.index import FILE, SUBJECT, subject_key
from memory.wiki import schemas

_HEADINGS = {
    Claim.Kind.DECISION: "Decisions",
    Claim.Kind.CONSTRAINT: "Constraints",
    Claim.Kind.FIX: "Fixes",
    Claim.Kind.PROCEDURE: "Procedures",
    Claim.Kind.FACT: "Facts",
    Claim.Kind.HANDOVER: "Open handovers",
    Claim.Kind.NOTE: "Notes",
}
# Every other kind follows those, except preferences.
_SECTIONS = _HEADINGS | {
    kind: f"{kind.label}s" for kind in Claim.Kind if kind not in (*_HEADINGS, Claim.Kind.PREFERENCE)
}


def list_topics(actor: Actor, payload: Input) -> schemas.TopicsOutput:
    repositories: dict[str, list[datetime]] = defaultdict(list)
    folders: dict[tuple[str, str], list[datetime]] = defaultdict(list)
    claims = current_claims(actor, scope_of_task(actor)).order_by("valid_from")
    rows = claims.values_list("repository__key", "entry__link_keys", "valid_from")
    for repository, link_keys, at in rows:
        repositories[repository or ""].append(at)
        for folder in _folders_in(link_keys or ()):
            folders[repository or "", folder].append(at)
    brain_wide = repositories.pop("", None)
    return schemas.TopicsOutput(
        brain_wide=_topic(brain_wide) if brain_wide else None,
        repositories=[_topic(times, repository=key) for key, times in sorted(repositories.items())],
        folders=[
            _topic(times, repository=repository or None, folder=folder)
            for (repository, folder), times in sorted(folders.items())
        ],
        subjects=_subjects_of(claims),
    )


def inspect_topic(actor: Actor, payload: schemas.InspectTopicInput) -> schemas.TopicDetailOutput:
    claims = _claims_of_topic(actor, payload).order_by("-pinned", "-valid_from", "pk")
    by_kind: dict[str, list[UUID]] = defaultdict(list)
    for kind, claim_id in claims.values_list("kind", "pk"):
        by_kind[kind].append(claim_id)
    end = payload.start + payload.limit
    on_page = (claim_id for ids in by_kind.values() for claim_id in ids[payload.start : end])
    shown = describe_in_detail(actor, on_page)
    return schemas.TopicDetailOutput(
        repository=payload.repository,
        folder=payload.folder,
        subject=payload.subject,
        sections=[
            schemas.TopicSectionOutput(
                kind=kind,
                title=title,
                total=len(by_kind[kind]),
                items=[schemas.CitedClaimOutput(**dict(c)) for c in shown if c.kind == kind],
                next=end if len(by_kind[kind]) > end else None,
            )
            for kind, title in _SECTIONS.items()
            if kind in by_kind
        ],
    )


def current_claims(actor: Actor, scope: Scope) -> QuerySet[Claim]:
    """Select what recall gives this user. A handover is open until its author's next one."""
    is_own_unverified = Q(status=Claim.Status.UNVERIFIED, author=actor.user)
    claims = visible_claims_here(actor).filter(scope.as_filter(actor), kind__in=list(_SECTIONS))
    claims = claims.filter(Q(status=Claim.Status.ACTIVE) | is_own_unverified)
    open_handovers = (
        claims.filter(kind=Claim.Kind.HANDOVER)
        .order_by("author_id", "repository_id", "-valid_from")
        .distinct("author_id", "repository_id")
    )
    return claims.filter(~Q(kind=Claim.Kind.HANDOVER) | Q(pk__in=open_handovers.values("pk")))


def _claims_of_topic(actor: Actor, topic: schemas.InspectTopicInput) -> QuerySet[Claim]:
    claims = current_claims(actor, resolve_scope(actor, topic))
    if topic.kind:
        claims = claims.filter(kind=topic.kind)
    # A subject spans repositories. A folder's name means something only within one.
    if topic.repository or topic.folder or not topic.subject:
        claims = claims.filter(repository__isnull=not topic.repository)
    return claims_about(claims, subject=topic.subject, folder=topic.folder)


def claims_about(
    claims: QuerySet[Claim], *, subject: str | None = None, folder: str | None = None
) -> QuerySet[Claim]:
    if subject:
        is_about = Q(entry__link_keys__contains=[subject_key(subject)])
        if terms := _terms_naming(subject):
            is_about |= Q(terms__contains=sorted(terms))
        claims = claims.filter(is_about)
    if folder:
        link_keys = Func(
            F("entry__link_keys"), Value("\n"), function="array_to_string", output_field=TextField()
        )
        claims = claims.alias(lines=Concat(Value("\n"), link_keys, output_field=TextField()))
        claims = claims.filter(lines__contains=f"\n{FILE}{folder}/")
    return claims


def _subjects_of(claims: QuerySet[Claim]) -> list[schemas.TopicOutput]:
    """Return a topic for each subject of a typed claim, counting claims that name it in text."""
    spellings, times = {}, []
    typed: dict[str, set[int]] = defaultdict(set)
    using: dict[str, set[int]] = defaultdict(set)
    values = claims.values_list("subject", "terms", "valid_from")
    for row, (subject, terms, at) in enumerate(values):
        times.append(at)
        for term in terms:
            using[term].add(row)
        if subject:
            spellings[subject_key(subject)] = subject
            typed[subject_key(subject)].add(row)
    topics = []
    for key, subject in sorted(spellings.items()):
        naming = [using[term] for term in _terms_naming(subject)]
        rows = typed[key] | (set.intersection(*naming) if naming else set())
        topics.append(_topic([times[row] for row in sorted(rows)], subject=subject))
    return topics


def _terms_naming(subject: str) -> set[str]:
    return set(content_terms(subject_key(subject).removeprefix(SUBJECT)))


def _folders_in(link_keys: Iterable[str]) -> set[str]:
    """Return every folder above the linked files, but for paths that leave the repository."""
    paths = (key.removeprefix(FILE).split("/")[:-1] for key in link_keys if key.startswith(FILE))
    return {
        "/".join(steps[: depth + 1])
        for steps in paths
        if {"", ".", "..", "~"}.isdisjoint(steps)
        for depth in range(len(steps))
    }


def _topic(times: list[datetime], **names: str | None) -> schemas.TopicOutput:
    return schemas.TopicOutput(claims=len(times), updated_at=times[-1], **names)
