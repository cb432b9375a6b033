"""The job that finds a Brain's central nodes and communities."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone
from django_q.tasks import async_task

from brains.core.database import Lock, advisory_lock
from brains.models import Brain
from memory.graph.schemas import EdgeKind
from memory.graph.selectors import common_view, edges_at
from memory.models import Claim, GraphSummary

_MOST_EDGES = 50_000
_COMMUNITIES_KEPT, _NODES_KEPT = 12, 6
_FRESH_FOR = timedelta(minutes=10)


def request_analysis(brain_id: int) -> None:
    async_task("memory.tasks.analyse_graph", brain_id)


def request_what_is_due() -> None:
    """Queue an analysis for each Brain that has trusted a claim since its last one."""
    summaries = GraphSummary.objects.filter(brain=OuterRef("brain"))
    unseen = Claim.objects.filter(brain=OuterRef("pk"), status=Claim.Status.ACTIVE).exclude(
        Exists(summaries.filter(computed_at__gte=OuterRef("trusted_at")))
    )
    fresh = GraphSummary.objects.filter(computed_at__gt=timezone.now() - _FRESH_FOR)
    for brain in Brain.objects.exclude(pk__in=fresh.values("brain")).filter(Exists(unseen)):
        request_analysis(brain.pk)


@transaction.atomic
def analyse(brain_id: int) -> None:
    import networkx  # Here, so that the web process never loads it.

    # Erasure takes this lock too, or an erased name could be written back.
    advisory_lock(Lock.GRAPH, brain_id)
    if not Brain.objects.filter(pk=brain_id).exists():
        return
    began = timezone.now()
    # A symbol hangs on one file, and would only make long files look central.
    kinds = set(EdgeKind) - {EdgeKind.DEFINES}
    edges, _ = edges_at(common_view(brain_id), None, kinds, _MOST_EDGES)
    graph = networkx.DiGraph((str(edge.start), str(edge.end)) for edge in edges)
    # A document and its file alone are no community.
    sources = [node for node in graph if node.startswith("source:")]
    graph.remove_nodes_from([node for node in sources if graph.degree[node] == 1])
    graph.remove_nodes_from(list(networkx.isolates(graph)))
    centrality = networkx.in_degree_centrality(graph)
    groups = networkx.community.louvain_communities(graph.to_undirected(), seed=0) if graph else []
    communities = [
        {
            "size": len(group),
            "central": sorted(
                ([node, centrality[node]] for node in group), key=lambda row: (-row[1], row[0])
            )[:_NODES_KEPT],
        }
        for group in sorted(groups, key=len, reverse=True)[:_COMMUNITIES_KEPT]
    ]
    GraphSummary.objects.update_or_create(
        brain_id=brain_id, defaults={"communities": communities, "computed_at": began}
    )


def discard_summary(brain_id: int) -> None:
    advisory_lock(Lock.GRAPH, brain_id)
    if GraphSummary.objects.filter(brain=brain_id).delete()[0]:
        request_analysis(brain_id)
