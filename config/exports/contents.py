"""What an export holds of a Brain, as records. Each kind is read from the database in chunks."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeVar
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import F, Func, Model, Prefetch, Q, QuerySet
from django.db.models.lookups import IsNull

from brains.models import Brain, Task
from config.exports import records
from memory import models
from memory.access import capture_policy_of, model_policy_of
from memory.sources.capture import UNTITLED
from runners.models import Coverage
from skills.models import Revision as SkillRevision

PartT = TypeVar("PartT", bound=records.Part)

_CHUNK = 200
# A page's or a skill's revision can hold a megabyte.
LARGE_ROWS = 10


def _record(kind: type[PartT], row: Model, /, **given: Any) -> PartT:
    """Make a record of a row. Fields that are not given come from attributes of the same name."""
    return kind(**{name: getattr(row, name) for name in kind.model_fields.keys() - given}, **given)


class Contents:
    """A Brain's records. References to what is outside the export are dropped."""

    def __init__(self, brain: Brain, readable: QuerySet[models.Source]) -> None:
        self.brain = brain
        self._readable = readable.filter(brain=brain)
        self._usernames: set[str] = set()

    @cached_property
    def withheld(self) -> set[UUID]:
        """The ids of the sessions whose text is left out."""
        sessions = self.brain.sources.filter(kind=models.Source.Kind.SESSION)
        return set(sessions.exclude(pk__in=self._readable).values_list("pk", flat=True))

    def brain_record(self) -> records.Brain:
        return _record(
            records.Brain,
            self.brain,
            capture_policy=_record(records.CapturePolicy, capture_policy_of(self.brain)),
            model_policy=_record(records.ModelPolicy, model_policy_of(self.brain)),
        )

    def erased_sessions(self) -> list[records.ErasedSession]:
        """Return the sessions that were erased. Call it before the people are read."""
        erased = self.brain.tombstones.values(key=Func("erased_ids", function="unnest"))
        tasks = Task.objects.filter(pk__in=erased, brain=self.brain).select_related("user")
        return [
            records.ErasedSession(author=self._name(task.user), key=task.session_key)
            for task in tasks.order_by("session_key", "user__username")
        ]

    def files_of_records(self) -> dict[str, Iterator[records.Record]]:
        """Return each file's records. Read them in order: the people are those named before."""
        predicates = self.brain.predicates.all()
        return {
            records.Repository.file: self._repositories(),
            records.Predicate.file: (_record(records.Predicate, row) for row in predicates),
            records.Tree.file: self._trees(),
            records.Source.file: self._sources(),
            records.Passage.file: self._passages(),
            records.File.file: self._files(),
            records.Claim.file: self.claims(),
            records.Page.file: self._pages(),
            records.PageRevision.file: self._page_revisions(),
            records.Attachment.file: self._attachments(),
            records.Comment.file: self._comments(),
            records.Proposal.file: self._proposals(),
            records.Skill.file: self._skills(),
            records.SkillRevision.file: self._skill_revisions(),
            records.Person.file: self._people(),
        }

    def claims(self, **filters: str) -> Iterator[records.Claim]:
        citations = models.Citation.objects.annotate(position=F("passage__position"))
        conflicts = models.Conflict.objects.filter(other__brain=self.brain).order_by("pk")
        claims = (
            self.brain.claims.filter(**filters)
            .select_related("author")
            .annotate(session_id=F("task__session"))
            .prefetch_related(
                Prefetch("revisions", models.Revision.objects.select_related("user")),
                Prefetch("citations", citations),
                Prefetch("anchors", models.Anchor.objects.all()),
                Prefetch("conflicts", conflicts),
                Prefetch("feedback", models.Feedback.objects.select_related("user")),
            )
        )
        return map(self._claim, claims.order_by("created_at", "pk").iterator(_CHUNK))

    @cached_property
    def repository_keys(self) -> dict[int | None, str]:
        """Each repository's key, by its id in the export."""
        return {record.id: record.key for record in self._repositories()}

    @cached_property
    def _repository_ids(self) -> dict[int | None, int]:
        keys = self.brain.repositories.order_by("pk").values_list("pk", flat=True)
        return {pk: number for number, pk in enumerate(keys, 1)}

    @cached_property
    def _exported_sources(self) -> QuerySet[models.Source]:
        cited = models.Citation.objects.filter(claim__brain=self.brain).values("source")
        return self.brain.sources.filter(Q(pk__in=self._readable) | Q(pk__in=cited))

    @cached_property
    def _ids(self) -> set[UUID]:
        rows = (self._exported_sources, self.brain.claims)
        return {pk for kind in rows for pk in kind.values_list("pk", flat=True).iterator()}

    def _if_exported(self, claim_or_source: UUID | None) -> UUID | None:
        """Return the id of a claim or source if it is in the export, and otherwise None."""
        return claim_or_source if claim_or_source in self._ids else None

    def _name(self, user: User) -> str:
        """Return a username, and note it for the file of people."""
        self._usernames.add(user.username)
        return user.username

    def _author_and_repository(self, row: Any) -> dict[str, Any]:
        repository = self._repository_ids.get(row.repository_id)
        return {"author": self._name(row.author), "repository": repository}

    def _people(self) -> Iterator[records.Person]:
        for username in sorted(self._usernames):
            yield records.Person(username=username)

    def _repositories(self) -> Iterator[records.Repository]:
        for row in self.brain.repositories.order_by("pk").prefetch_related("aliases"):
            aliases = sorted(alias.key for alias in row.aliases.all())
            exclusions = [
                records.Exclusion(user=self._name(each.user), glob=each.glob)
                for each in row.exclusions.select_related("user")
            ]
            given = {"aliases": aliases, "exclusions": exclusions}
            yield _record(records.Repository, row, id=self._repository_ids[row.pk], **given)

    def _trees(self) -> Iterator[records.Tree]:
        trees = self.brain.trees.select_related("author")
        for row in trees.order_by("repository", "root", "folder_key", "pk"):
            yield _record(records.Tree, row, **self._author_and_repository(row))

    def _sources(self) -> Iterator[records.Source]:
        sources = self._exported_sources.select_related("author", "session__task")
        for row in sources.order_by("created_at", "pk").iterator(_CHUNK):
            fields = self._author_and_repository(row) | {"tree": row.tree_id, "session": None}
            if row.pk in self.withheld:
                fields |= {"title": UNTITLED, "ref": "", "session": _placeholder_for(row.session)}
            elif row.kind == models.Source.Kind.SESSION:
                fields["session"] = _session(row.session)
            yield _record(records.Source, row, **fields)

    def _passages(self) -> Iterator[records.Passage]:
        passages = models.Passage.objects.filter(source__in=self._readable)
        for row in passages.order_by("pk").iterator(_CHUNK):
            yield _record(records.Passage, row, source=row.source_id)

    def _files(self) -> Iterator[records.File]:
        files = models.File.objects.filter(tree__brain=self.brain).prefetch_related(
            Prefetch("symbols", models.Symbol.objects.order_by("pk")),
            Prefetch("imports", models.Import.objects.select_related("target")),
        )
        for row in files.order_by("pk").iterator(_CHUNK):
            yield _record(
                records.File,
                row,
                tree=row.tree_id,
                source=self._if_exported(row.source_id),
                symbols=[_record(records.Symbol, symbol) for symbol in row.symbols.all()],
                imports=sorted(edge.target.path for edge in row.imports.all()),
            )

    def _claim(self, row: models.Claim) -> records.Claim:
        places: dict[int | None, int] = {c.pk: i for i, c in enumerate(row.citations.all())}
        return _record(
            records.Claim,
            row,
            **self._author_and_repository(row),
            **{
                name: self._if_exported(getattr(row, f"{name}_id"))
                for name in ("superseded_by", "replaces", "learned_from", "session")
            },
            conflicts=[conflict.other_id for conflict in row.conflicts.all()],
            revisions=[
                _record(records.ClaimRevision, old, user=self._name(old.user) if old.user else None)
                for old in row.revisions.all()
            ],
            citations=[self._citation(citation) for citation in row.citations.all()],
            anchors=[
                _record(records.Anchor, anchor, citation=places.get(anchor.citation_id))
                for anchor in row.anchors.all()
            ],
            feedback=[
                _record(records.Feedback, given, user=self._name(given.user))
                for given in row.feedback.all()
            ],
        )

    def _citation(self, row: models.Citation) -> records.Citation:
        source = self._if_exported(row.source_id)
        without_passage = {"position": None} if source is None or source in self.withheld else {}
        return _record(records.Citation, row, source=source, **without_passage)

    def _pages(self) -> Iterator[records.Page]:
        pages = self.brain.pages.select_related("upkeep__owner", "upkeep__reviewed_by")
        for row in pages.order_by("slug", "deleted_at").iterator(_CHUNK):
            names = ("parent", "lifted_from", "imported_under")
            links = {name: getattr(row, f"{name}_id") for name in names}
            upkeep = self._upkeep(getattr(row, "upkeep", models.Upkeep()))
            yield _record(records.Page, row, source=row.source_id, upkeep=upkeep, **links)

    def _upkeep(self, row: models.Upkeep) -> records.Upkeep:
        return _record(records.Upkeep, row, **self._names(row, "owner", "reviewed_by"))

    def _page_revisions(self) -> Iterator[records.PageRevision]:
        revisions = models.PageRevision.objects.filter(page__brain=self.brain)
        for row in revisions.order_by("source__created_at", "pk").iterator(LARGE_ROWS):
            yield _record(records.PageRevision, row, page=row.page_id, source=row.source_id)

    def _attachments(self) -> Iterator[records.Attachment]:
        attachments = models.Attachment.objects.filter(source__brain=self.brain).defer(None)
        for row in attachments.order_by("source__created_at", "pk").iterator(1):
            yield _record(records.Attachment, row, page=row.page_id, source=row.source_id)

    def _comments(self) -> Iterator[records.Comment]:
        comments = models.Comment.objects.filter(page__brain=self.brain)
        # A thread's first comment comes before its replies, whatever the clocks said.
        ordered = comments.order_by(IsNull(F("thread"), False), "created_at", "pk")
        for row in ordered.select_related("author", "resolved_by").iterator(_CHUNK):
            people = self._names(row, "author", "resolved_by")
            yield _record(records.Comment, row, page=row.page_id, thread=row.thread_id, **people)

    def _proposals(self) -> Iterator[records.Proposal]:
        proposals = self.brain.proposals.select_related("author", "decided_by")
        for row in proposals.order_by("created_at", "pk").iterator(LARGE_ROWS):
            ids = {
                name: getattr(row, f"{name}_id") for name in ("page", "base", "parent", "result")
            }
            yield _record(records.Proposal, row, **ids, **self._names(row, "author", "decided_by"))

    def _names(self, row: Model, *fields: str) -> dict[str, str | None]:
        users = {field: getattr(row, field) for field in fields}
        return {field: self._name(user) if user else None for field, user in users.items()}

    def _skills(self) -> Iterator[records.Skill]:
        for row in self.brain.skills.all():
            yield _record(records.Skill, row, drafted_from=self._if_exported(row.drafted_from))

    def _skill_revisions(self) -> Iterator[records.SkillRevision]:
        revisions = SkillRevision.objects.filter(skill__brain=self.brain).select_related("author")
        for row in revisions.order_by("skill__name", "number").iterator(LARGE_ROWS):
            fields = self._author_and_repository(row)
            yield _record(records.SkillRevision, row, skill=row.skill_id, **fields)


def _session(session: models.Session) -> records.Session:
    coverage = Coverage.objects.filter(task=session.task_id).first() or Coverage()
    return _record(
        records.Session,
        session,
        key=session.task.session_key,
        live_turns=coverage.live_turns,
        backfilled_until=coverage.backfilled_until,
    )


def _placeholder_for(session: models.Session) -> records.Session:
    """Return a withheld session as if it had expired, for the citations that name it."""
    began = session.source.created_at
    return records.Session(
        host=session.host, last_event_at=began, received_at=began, expired_at=began
    )
