"""Jobs for django-q2. Each takes ids, and is safe to run twice."""

from uuid import UUID

from django.db import transaction
from django_q.models import Success
from django_q.tasks import async_task

from brains.services import deletion
from memory.claims.neighbours import compare_waiting_claims
from memory.claims.revising import lock_claims
from memory.graph import analysis
from memory.learning.services import due_sessions, learn_from_session, queue_learning
from memory.learning.worker import end_abandoned_leases, release_unjudged, run_next_call
from memory.llm.backlog import due_work, queue_model_job
from memory.models import Citation, Claim, ModelPolicy, Source
from memory.policies import services
from memory.search import index, vectors
from memory.wiki.attachments import discard_abandoned_uploads
from memory.wiki.upkeep import checking, disputes

_FINISHED_JOBS_KEPT = 20


def learn_session(source_id: str) -> None:
    learn_from_session(UUID(source_id))


def compare_claims(brain_id: int) -> None:
    compare_waiting_claims(brain_id)


def compare_with_pages(brain_id: int) -> None:
    disputes.compare_waiting_claims(brain_id)


def check_pages(brain_id: int) -> None:
    checking.check_pages(brain_id)


def check_removals(brain_id: int) -> None:
    checking.check_removals(brain_id)


def reindex_cited_documents() -> None:
    """Index cited documents and claims with a folder again. A migration schedules it once."""
    cited = Citation.objects.filter(passage__isnull=False).exclude(source__kind=Source.Kind.SESSION)
    with transaction.atomic():
        lock_claims(*cited.values_list("claim__brain", flat=True))
        index.reindex_passages(cited.values_list("passage", flat=True))
        for claim in Claim.objects.exclude(folder=""):
            index.index_claim(claim)


def embed_entries() -> None:
    vectors.run_embedding_job()


def ask_model(brain_id: int) -> None:
    run_next_call(brain_id)


def analyse_graph(brain_id: int) -> None:
    analysis.analyse(brain_id)


def enforce_policies() -> None:
    services.enforce_policies()
    discard_abandoned_uploads()


def sweep() -> None:
    """Queue what is due: work whose job was lost, or whose pause has ended. Runs each minute."""
    for session in due_sessions():
        queue_learning(session)
    uncompared = Claim.objects.filter(awaits_comparison=True)
    for brain_id in set(uncompared.values_list("brain", flat=True)):
        async_task("memory.tasks.compare_claims", brain_id)
    end_abandoned_leases()
    release_unjudged()
    for policy in ModelPolicy.objects.filter(brain__in=due_work().values("brain")):
        queue_model_job(policy)
    vectors.request_what_is_due()
    analysis.request_what_is_due()
    checking.request_what_is_due()
    disputes.request_what_is_due()
    deletion.request_what_is_due()
    index.merge_term_counts()
    index.vacuum_postings()
    latest = Success.objects.order_by("-stopped")[:_FINISHED_JOBS_KEPT]
    Success.objects.exclude(pk__in=latest).delete()
