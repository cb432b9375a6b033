"""Prometheus metrics. Requests are counted by each process, and jobs in the database."""

import hmac
from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from django_q.models import Failure, OrmQ, Task
from prometheus_client import CollectorRegistry, Counter, Histogram, Info, ProcessCollector
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from brains.core.errors import NotFound, Unauthenticated
from config.api.errors import error_response
from config.health import pending_jobs
from config.monitoring.logs import Trace
from memory.embeddings import embedding
from recollect_client import __version__

_registry = CollectorRegistry()
_requests = Counter(
    "recollect_requests", "Requests answered.", ["operation", "status"], registry=_registry
)
_durations = Histogram(
    "recollect_request_duration_seconds",
    "Time from a request's first byte to its answer's last.",
    ["operation"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
    registry=_registry,
)


def count_request(trace: Trace, status: int, seconds: float) -> None:
    name = trace.operation or trace.route or "unrouted"
    if name.startswith("/admin/"):
        name = "/admin/"  # It has hundreds of routes.
    _requests.labels(name, status).inc()
    _durations.labels(name).observe(seconds)


@login_not_required
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        return error_response(NotFound("Metrics are off. Set RECOLLECT_METRICS_TOKEN."))
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    is_right = hmac.compare_digest(token.strip().encode(), settings.METRICS_TOKEN.encode())
    if scheme.lower() != "bearer" or not is_right:
        return error_response(Unauthenticated("Send RECOLLECT_METRICS_TOKEN as a bearer token."))
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return HttpResponse(
        encode(_registry), content_type=content_type, headers={"Cache-Control": "no-store"}
    )


class _Installation(Collector):
    def collect(self) -> Iterator[Gauge]:
        try:
            job_gauges = list(_job_gauges())
        except DatabaseError:
            job_gauges = []
        yield Gauge("recollect_database_up", "Whether the database answers.", bool(job_gauges))
        is_ready = embedding.current() is not None
        yield Gauge("recollect_semantic_ready", "Whether the embedding model is ready.", is_ready)
        yield from job_gauges


def _job_gauges() -> Iterator[Gauge]:
    now = timezone.now()
    due = OrmQ.objects.filter(lock__lte=now).aggregate(count=Count("pk"), since=Min("lock"))
    last = Task.objects.aggregate(last=Max("stopped"))["last"]
    yield Gauge("recollect_pending_jobs", "Learning and indexing due or running.", pending_jobs())
    yield Gauge("recollect_queued_jobs", "Jobs that wait for a worker.", due["count"])
    waited = (now - (due["since"] or now)).total_seconds()
    yield Gauge("recollect_queue_wait_seconds", "How long the oldest of them has waited.", waited)
    yield Gauge("recollect_failed_jobs", "Failures to retry or discard.", Failure.objects.count())
    at = last.timestamp() if last else 0
    yield Gauge("recollect_last_job_timestamp_seconds", "When any worker last finished a job.", at)


_registry.register(_Installation())
ProcessCollector(registry=_registry)
Info("recollect_build", "The running release.", registry=_registry).info({"version": __version__})
