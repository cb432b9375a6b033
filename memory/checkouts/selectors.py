from datetime import timedelta

from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from brains.access import access_repository
from brains.actors import Actor
from brains.models import Repository
from memory.access import visible_claims
from memory.checkouts import schemas
from memory.claims.selectors import describe_anchor
from memory.models import ENDED, RECALLED, Anchor, Claim, ReasonCode, Tree

# A branch that seemed abandoned may yet be merged from elsewhere.
SECOND_CHANCE = timedelta(days=30)
_MOST_BRANCHES = 150


def needs_upkeep(repository: Repository) -> bool:
    follows_code = ~Q(files=[], folder="", branch="") | Q(anchors__isnull=False)
    claims = repository.claims.filter(follows_code).exclude(kind=Claim.Kind.HANDOVER)
    return Tree.objects.filter(repository=repository).exists() or claims.exists()


def inspect_checkout(actor: Actor, payload: schemas.InspectInput) -> schemas.InspectOutput:
    repository = access_repository(actor, payload.repository)
    claims = settled_claims(actor, repository)
    places = claims.exclude(files=[], folder="").values_list("files", "folder")
    trees = Tree.objects.filter(repository=repository).exclude(learned_commit="")
    tree = (trees.filter(by_agent=True) if actor.is_agent else trees).first()
    return schemas.InspectOutput(
        branches=_describe_branches(actor, repository, payload.clone),
        paths=sorted({path for files, folder in places for path in (*files, folder) if path}),
        anchors=[
            describe_anchor(row) for row in Anchor.in_force.filter(claim__in=claims, is_gone=False)
        ],
        snapshot=tree.learned_commit if tree else None,
    )


def settled_claims(actor: Actor, repository: Repository) -> QuerySet[Claim]:
    """Select the recalled claims that are about the default branch."""
    claims = visible_claims(actor).filter(repository=repository, branch="", status__in=RECALLED)
    return claims.exclude(kind=Claim.Kind.HANDOVER)


def unmerged_claims(actor: Actor, repository: Repository) -> QuerySet[Claim]:
    just_retired = Q(
        reason_code=ReasonCode.BRANCH_ABANDONED, valid_until__gt=timezone.now() - SECOND_CHANCE
    )
    claims = visible_claims(actor).filter(repository=repository).exclude(branch="")
    return claims.filter(~Q(status__in=ENDED) | just_retired)


def _describe_branches(
    actor: Actor, repository: Repository, clone: str
) -> list[schemas.BranchOutput]:
    stored = {(row.name, row.user_id): row for row in repository.branches.all()}
    waiting = unmerged_claims(actor, repository).values_list("branch", "author", "author__username")
    described = []
    for name, user_id, username, since in waiting.annotate(since=Min("valid_from")).order_by(
        "-since"
    )[:_MOST_BRANCHES]:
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
