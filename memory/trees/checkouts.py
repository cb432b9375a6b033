"""Keep claims in step with git: a clone asks what to look for, and reports what it found.

That is which branches were merged or abandoned, and where code has moved.
"""

from collections import Counter
from datetime import timedelta

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from brains import audit
from brains.access import access_repository
from brains.core.actors import Actor
from brains.models import Repository
from memory.access import visible_claims
from memory.claims.evidence import Verdict
from memory.claims.recording import apply_replacement
from memory.claims.revising import last_live_verdict, lock_claims, request_comparison, revise
from memory.claims.selectors import describe_anchor
from memory.models import ENDED, RECALLED, Anchor, Claim, ReasonCode, Tree
from memory.trees import schemas

_ABANDONED = Verdict(
    Claim.Status.FORGOTTEN,
    "Its branch was deleted without being merged.",
    ReasonCode.BRANCH_ABANDONED,
)

# A branch that seemed abandoned may yet be merged from elsewhere.
_GRACE_PERIOD = timedelta(days=30)
_MOST_BRANCHES = 150


def needs_upkeep(repository: Repository) -> bool:
    """Return whether the repository has a snapshot, or claims that a checkout could affect."""
    follows_code = ~Q(files=[], folder="", branch="") | Q(anchors__isnull=False)
    claims = repository.claims.filter(follows_code).exclude(kind=Claim.Kind.HANDOVER)
    return Tree.objects.filter(repository=repository).exists() or claims.exists()


def inspect_checkout(actor: Actor, payload: schemas.InspectInput) -> schemas.InspectOutput:
    repository = access_repository(actor, payload.repository)
    claims = _default_branch_claims(actor, repository)
    places = claims.exclude(files=[], folder="").values_list("files", "folder")
    trees = Tree.objects.filter(repository=repository).exclude(learned_commit="")
    tree = (trees.filter(by_agent=True) if actor.is_agent else trees).first()
    anchors = Anchor.in_force.filter(claim__in=claims, is_gone=False)
    return schemas.InspectOutput(
        branches=_describe_branches(actor, repository, payload.clone),
        paths=sorted({path for files, folder in places for path in (*files, folder) if path}),
        anchors=[describe_anchor(anchor) for anchor in anchors],
        snapshot=tree.learned_commit if tree else None,
    )


def report_checkout(actor: Actor, payload: schemas.CheckoutReportInput) -> schemas.ReportOutput:
    repository = access_repository(actor, payload.repository)
    lock_claims(actor.brain.pk)
    counts: Counter[str] = Counter(merged=0, retired=0)
    unmerged = _unmerged_claims(actor, repository)
    for branch in payload.branches:
        username = branch.user or actor.user.username
        claims = unmerged.filter(branch=branch.name, author__username=username)
        if branch.state == "merged":
            counts["merged"] += _merge_claims(claims)
        # Anyone's clone may lack a branch, so only its own user's can call it abandoned.
        if username == actor.user.username:
            _save_branch(actor, repository, branch, payload.clone)
            counts["retired"] += _retire_claims(claims) if branch.state == "abandoned" else 0
    counts["moved"] = _follow_moves(_default_branch_claims(actor, repository), payload)
    idle = repository.branches.filter(user=actor.user, seen_at__lt=timezone.now() - _GRACE_PERIOD)
    idle.exclude(name__in=unmerged.values("branch")).delete()
    if counts.total():
        audit.record(actor, "checkout.report", repository, **counts)
    return schemas.ReportOutput(**counts)


def _save_branch(
    actor: Actor, repository: Repository, given: schemas.BranchInput, clone: str
) -> None:
    if given.changes is None:
        return
    row, _ = repository.branches.get_or_create(user=actor.user, name=given.name)
    # Work that is stashed, or lies uncommitted in another worktree, has not gone.
    if given.changes or given.base != row.base:
        row.base, row.changes = given.base, given.changes
    row.clone = clone
    row.save()


def _merge_claims(claims: QuerySet[Claim]) -> int:
    """Make a merged branch's claims everyone's. Only now do they replace or dispute others."""
    ids = list(claims.order_by("valid_from").values_list("pk", flat=True))
    for claim_id in ids:
        claim = Claim.objects.get(pk=claim_id)
        verdict, claim.branch = Verdict.of(claim), ""
        if claim.reason_code == ReasonCode.BRANCH_ABANDONED:
            verdict, claim.valid_until = last_live_verdict(claim), None
        revise(claim, verdict, "branch merged")
        if claim.status in RECALLED:
            apply_replacement(claim)
            request_comparison(claim)
    return len(ids)


def _retire_claims(claims: QuerySet[Claim]) -> int:
    """Forget an abandoned branch's claims, except those that a person has pinned."""
    retired = list(claims.exclude(reason_code=ReasonCode.BRANCH_ABANDONED).filter(pinned=False))
    for claim in retired:
        claim.valid_until = timezone.now()
        revise(claim, _ABANDONED, "retired")
    return len(retired)


def _follow_moves(claims: QuerySet[Claim], payload: schemas.CheckoutReportInput) -> int:
    paths, anchored = payload.moved_paths, set()
    for anchor in Anchor.in_force.filter(claim__in=claims, pk__in=payload.moved_anchors):
        anchor.path = payload.moved_anchors[str(anchor.pk)]
        anchor.save(update_fields=["path"])
        anchored.add(anchor.claim_id)
    moved = claims.filter(Q(pk__in=anchored) | Q(files__overlap=list(paths)) | Q(folder__in=paths))
    for claim in moved:
        claim.files = list(dict.fromkeys(paths.get(path, path) for path in claim.files))
        claim.folder = paths.get(claim.folder, claim.folder)
        revise(claim, Verdict.of(claim), "followed its code")
    return len(moved)


def _default_branch_claims(actor: Actor, repository: Repository) -> QuerySet[Claim]:
    """Select the recalled claims that are about the default branch."""
    claims = visible_claims(actor).filter(repository=repository, branch="", status__in=RECALLED)
    return claims.exclude(kind=Claim.Kind.HANDOVER)


def _unmerged_claims(actor: Actor, repository: Repository) -> QuerySet[Claim]:
    cutoff = timezone.now() - _GRACE_PERIOD
    just_retired = Q(reason_code=ReasonCode.BRANCH_ABANDONED, valid_until__gt=cutoff)
    claims = visible_claims(actor).filter(repository=repository).exclude(branch="")
    return claims.filter(~Q(status__in=ENDED) | just_retired)


def _describe_branches(
    actor: Actor, repository: Repository, clone: str
) -> list[schemas.BranchOutput]:
    stored = {(row.name, row.user_id): row for row in repository.branches.all()}
    claims = _unmerged_claims(actor, repository)
    waiting = claims.values_list("branch", "author", "author__username")
    newest = waiting.annotate(since=Min("valid_from")).order_by("-since")[:_MOST_BRANCHES]
    described = []
    for name, user_id, username, since in newest:
        row, is_yours = stored.get((name, user_id)), user_id == actor.user.pk
        described.append(
            schemas.BranchOutput(
                name=name,
                user=username,
                is_yours=is_yours,
                is_here=bool(row and is_yours and row.clone == clone),
                base=row.base if row else "",
                changes=row.changes if row else [],
                since=min(since, row.created_at) if row else since,
            )
        )
    return described
