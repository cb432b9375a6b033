"""Move claims and sources when two repositories are merged."""

from brains.core.database import Lock, advisory_lock
from brains.models import Repository
from memory.claims.outdating import move_citations
from memory.claims.revising import lock_claims, request_comparison, update_timeline
from memory.graph.analysis import request_analysis
from memory.models import RECALLED, Branch, Claim, Exclusion, IndexPartition, Source, Tree
from memory.sources.services import retire_source


def move_memory(merged: Repository, kept: Repository) -> None:
    """Move claims and sources to the kept repository, and have the moved claims compared."""
    trees = list(Tree.objects.filter(repository__in=[merged, kept]).order_by("pk"))
    for tree in trees:
        advisory_lock(Lock.TREE, tree.pk)
    lock_claims(kept.brain_id)
    moved = list(merged.claims.filter(status__in=RECALLED).values_list("pk", flat=True))
    for model in (Claim, Source, IndexPartition, Exclusion):
        model.objects.filter(repository=merged).update(repository=kept)
    # Each clone reports its branches again.
    Branch.objects.filter(repository=merged).delete()
    if trees:
        _keep_newest(trees, kept)
    for claim_id in moved:
        claim = Claim.objects.get(pk=claim_id)
        update_timeline(claim)
        request_comparison(claim)
    request_analysis(kept.brain_id)


def _keep_newest(trees: list[Tree], repository: Repository) -> None:
    """Make the older snapshot's files earlier versions of the newer one's."""
    trees.sort(key=lambda tree: tree.finished_at.timestamp() if tree.finished_at else 0)
    *older, newest = trees
    for tree in older:
        for source in tree.sources.filter(replaced_at=None):
            retire_source(source)
        tree.sources.update(tree=newest)
        tree.delete()
    newest.repository = repository
    newest.save(update_fields=["repository"])
    move_citations(newest.sources.all(), by_agent=newest.by_agent)
