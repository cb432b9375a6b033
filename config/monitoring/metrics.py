"""Prometheus metrics. Requests are counted by the web processes, and jobs in the database."""

import hmac
import resource
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate

import psutil
from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from django_q.models import Failure, OrmQ, Task
from prometheus_client import CollectorRegistry, Info, Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily
from prometheus_client.core import GaugeMetricFamily as Gauge
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from brains.core.errors import NotFound, Unauthenticated
from config.api.errors import error_response
from config.health import pending_jobs
from config.monitoring import reports
from config.monitoring.logs import Trace
from recollect_client import __version__

_registry = CollectorRegistry()


def count_request(trace: Trace, status: int, seconds: float) -> None:
    name = trace.operation or trace.route or "unrouted"
    if name.startswith("/admin/"):
        name = "/admin/"  # It has hundreds of routes.
    reports.count(name, status, seconds)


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


class _Requests(Collector):
    def collect(self) -> Iterator[Metric]:
        by_name: defaultdict[str, list[reports.Tally]] = defaultdict(list)
        for report in reports.of_all_processes():
            for tally in report.tallies:
                by_name[tally.name.decode()].append(tally)
        yield _request_counts(by_name)
        yield _request_durations(by_name)


def _request_counts(by_name: dict[str, list[reports.Tally]]) -> Metric:
    family = CounterMetricFamily(
        "recollect_requests", "Requests answered.", labels=["operation", "status"]
    )
    for name, tallies in by_name.items():
        by_status: Counter[int] = Counter()
        for tally in tallies:
            by_status[tally.status] += sum(tally.counts)
        for status, count in by_status.items():
            family.add_metric([name, str(status)], count)
    return family


def _request_durations(by_name: dict[str, list[reports.Tally]]) -> Metric:
    family = HistogramMetricFamily(
        "recollect_request_duration_seconds",
        "Time from a request's first byte to its answer's last.",
        labels=["operation"],
    )
    bounds = [str(bound) for bound in reports.BUCKETS[:-1]] + ["+Inf"]
    for name, tallies in by_name.items():
        counts = map(sum, zip(*(tally.counts for tally in tallies), strict=True))
        buckets = list(zip(bounds, accumulate(counts), strict=True))
        family.add_metric([name], buckets, sum(tally.seconds for tally in tallies))
    return family


class _Processes(Collector):
    """Prometheus's usual metrics of a process, summed over the web processes."""

    def collect(self) -> Iterator[Metric]:
        cpu_seconds = resident = virtual = open_files = most_files = 0.0
        for report in reports.of_all_processes():
            cpu_seconds += report.cpu_seconds
            with suppress(psutil.Error):  # It is about to be replaced.
                process = psutil.Process(report.pid)
                memory = process.memory_info()
                resident, virtual = resident + memory.rss, virtual + memory.vms
                open_files += process.num_fds()
                most_files += resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        yield CounterMetricFamily("process_cpu_seconds", "Processor time spent.", cpu_seconds)
        yield Gauge("process_resident_memory_bytes", "Resident memory.", resident)
        yield Gauge("process_virtual_memory_bytes", "Virtual memory.", virtual)
        yield Gauge("process_open_fds", "Open file descriptors.", open_files)
        yield Gauge("process_max_fds", "The limit on open file descriptors.", most_files)
        started = settings.STARTED_AT.timestamp()
        yield Gauge("process_start_time_seconds", "When the web server started.", started)


class _Installation(Collector):
    def collect(self) -> Iterator[Gauge]:
        try:
            job_gauges = list(_job_gauges())
        except DatabaseError:
            job_gauges = []
        yield Gauge("recollect_database_up", "Whether the database answers.", bool(job_gauges))
        is_ready = reports.all_have_the_model()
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


_registry.register(_Requests())
_registry.register(_Processes())
_registry.register(_Installation())
Info("recollect_build", "The running release.", registry=_registry).info({"version": __version__})
