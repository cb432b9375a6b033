"""The health checks on admin's index. Each has a deadline, and names nobody's personal Brain."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from datetime import timedelta
from enum import Enum
from typing import NamedTuple

import requests
from django.contrib.auth.models import User
from django.db import DatabaseError, connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Count, Max, Min, Q
from django.urls import reverse
from django.utils import timezone
from django.utils.timesince import timesince
from django_q.models import Failure, OrmQ, Task
from hvac.exceptions import VaultError

from brains.access import visible_brains
from brains.models import AuditEvent
from brains.services.members import unmanaged_brains
from brains.sso import providers
from memory.llm.backlog import today
from memory.models import Entry, ModelPolicy, ModelWork, Spend
from memory.search.vectors import status_of
from recollect_client._shared.upstream.model import NotSent
from recollect_client._shared.upstream.vault import describe_outage, keep_signed_in, new_client
from tools.connections.credentials import check_accounts_policy, vault_login
from tools.models import Connection, Runner, Vault

# A sweep runs each minute, so a worker that is alive finishes jobs at least that often.
_WORKER_SILENCE = timedelta(minutes=3)
_LONG_WAIT = timedelta(minutes=5)
_NEARLY_SPENT = 0.9

_WAIT_SECONDS = 2
_NO_ANSWER = "It does not answer. Check its address, and that it is running."
# Shared, so that reloading the page cannot pile up threads behind a server that hangs.
_PROBES = ThreadPoolExecutor(8, thread_name_prefix="vault-probe")


class State(Enum):
    GOOD = "OK"
    WARN = "Attention"
    BAD = "Failing"
    PLAIN = "Not in use"


Finding = tuple[State, str]


class Check(NamedTuple):
    name: str
    state: State
    detail: str
    url: str


class Database(NamedTuple):
    version: str
    pgvector: str | None
    size: str
    connections: int
    most_connections: int


def run_checks(user: User) -> list[Check]:
    return [
        Check(name, *_run(check, user), reverse(f"admin:{page}")) for name, check, page in _CHECKS
    ]


def _run(check: Callable[[User], Finding], user: User) -> Finding:
    """Run one check with a timeout, so that a locked or missing table fails only that check."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL statement_timeout = '2s'")
            finding = check(user)
            transaction.set_rollback(True)
    except DatabaseError:
        return State.WARN, "The database did not answer this check."
    return finding


def describe_database() -> Database:
    with connection.cursor() as cursor:
        cursor.execute("""
            SELECT split_part(current_setting('server_version'), ' ', 1),
                (SELECT extversion FROM pg_extension WHERE extname = 'vector'),
                pg_size_pretty(pg_database_size(current_database())),
                (SELECT count(*) FROM pg_stat_activity WHERE datname IS NOT NULL),
                current_setting('max_connections')::int
        """)
        return Database(*cursor.fetchone())


def pending_migrations() -> list[str]:
    executor = MigrationExecutor(connection)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    return [str(migration) for migration, _ in plan]


def _database(user: User) -> Finding:
    database = describe_database()
    if not database.pgvector:
        return State.BAD, "The pgvector extension is missing."
    if database.connections >= 0.9 * database.most_connections:
        return State.WARN, f"{database.connections} of {database.most_connections} connections."
    versions = f"PostgreSQL {database.version}, pgvector {database.pgvector}"
    return State.GOOD, f"{versions}, {database.size}."


def _migrations(user: User) -> Finding:
    if pending := pending_migrations():
        return State.BAD, f"{len(pending)} pending. Restart the server, which applies them."
    return State.GOOD, "All are applied."


def _worker(user: User) -> Finding:
    last = Task.objects.aggregate(last=Max("stopped"))["last"]
    if last is None:
        return State.WARN, "No job has finished yet. The first is due a minute after the start."
    if (silence := timezone.now() - last) > _WORKER_SILENCE:
        return State.BAD, f"No job has finished for {timesince(last)}. Check that a worker runs."
    return State.GOOD, f"A job finished {max(0, int(silence.total_seconds()))} s ago."


def _queue(user: User) -> Finding:
    now = timezone.now()
    due = OrmQ.objects.filter(lock__lte=now).aggregate(count=Count("pk"), since=Min("lock"))
    if due["count"] and now - due["since"] > _LONG_WAIT:
        return State.WARN, f"{due['count']:,} waiting, the oldest for {timesince(due['since'])}."
    return State.GOOD, f"{due['count']:,} waiting."


def _failed_jobs(user: User) -> Finding:
    if failed := Failure.objects.count():
        return State.WARN, f"{failed:,} to retry or discard."
    return State.GOOD, "None."


def _embeddings(user: User) -> Finding:
    status = status_of(Entry.objects.all())
    if status.state == "off":
        return State.PLAIN, "No model is set, so recall goes by words alone."
    if status.state in ("unavailable", "stalled"):
        return State.BAD, status.last_error or "The model is unavailable."
    if status.state == "loading":
        return State.WARN, f"{status.model} is loading."
    state = State.GOOD if status.state == "ready" else State.WARN
    return state, f"{status.done:,} of {status.total:,} done, {status.refused:,} refused."


def _model_spend(user: User) -> Finding:
    brains = visible_brains(user)
    policies = list(ModelPolicy.objects.filter(enabled=True, brain__in=brains))
    spent = dict(Spend.objects.filter(day=today(), brain__in=brains).values_list("brain", "tokens"))
    if not policies and not spent:
        return State.PLAIN, "No shared Brain uses a language model."
    detail = f"{sum(spent.values()):,} tokens today."
    if failing := sum(1 for policy in policies if policy.failures):
        return State.BAD, f"{detail} Brains whose calls fail: {failing}."
    if aside := ModelWork.objects.filter(brain__in=brains).exclude(set_aside_for="").count():
        return State.WARN, f"{detail} Windows or claims set aside: {aside:,}."
    if near := sum(spent.get(p.brain_id, 0) >= _NEARLY_SPENT * p.daily_tokens for p in policies):
        return State.WARN, f"{detail} Brains near their budget: {near}."
    return State.GOOD, detail


def _sign_in(user: User) -> Finding:
    since = timezone.now() - timedelta(days=30)
    events = AuditEvent.objects.filter(action="user.groups_unknown", at__gt=since)
    if count := events.values("target").distinct().count():
        return State.WARN, (
            f"Users with more groups than their provider sends: {count}. Their teams were left as "
            "they were. Have the provider send only the groups that are assigned to Recollect."
        )
    names = ", ".join(providers.names().values())
    return (State.GOOD, f"{names}.") if names else (State.PLAIN, "No provider is set up.")


def _vaults(user: User) -> Finding:
    # With their prefixes, so that the probes' threads need no database.
    if not (vaults := list(Vault.objects.order_by("name").prefetch_related("prefixes"))):
        return State.PLAIN, "None is set up."
    probes = {vault: _PROBES.submit(_probe, vault) for vault in vaults}
    answered, late = wait(probes.values(), timeout=_WAIT_SECONDS)
    for probe in late:
        probe.cancel()
    found = {v: probe.result() if probe in answered else _NO_ANSWER for v, probe in probes.items()}
    if problems := [f"{vault}: {problem}" for vault, problem in found.items() if problem]:
        return State.BAD, " ".join(problems)
    return State.GOOD, f"{len(vaults)} of {len(vaults)} unsealed and signed in."


def _probe(vault: Vault) -> str:
    """Return what is wrong with a Vault, in fixed words: its answer could quote the token."""
    try:
        login = vault_login(vault)
        # Seal status has no namespace.
        if new_client(replace(login, namespace=""), "", _WAIT_SECONDS).sys.is_sealed():
            return "It is sealed. Ask its operator to unseal it."
        if login.role_id:
            keep_signed_in(login)
        elif not new_client(login, login.secret, _WAIT_SECONDS).is_authenticated():
            return "It refuses the token. Enter a new one."
        check_accounts_policy(login, vault.prefixes.all())
        return ""
    except NotSent as error:
        return str(error)
    except requests.RequestException as error:
        return describe_outage(error) or _NO_ANSWER
    except (VaultError, LookupError, TypeError, ValueError) as error:
        return describe_outage(error) or "Its answer is not that of a working Vault."


def _connections(user: User) -> Finding:
    counts = Connection.objects.filter(brain__in=visible_brains(user)).aggregate(
        all=Count("pk"),
        failing=Count("pk", filter=~Q(problem="")),
        unchecked=Count("pk", filter=Q(problem="", checked_at=None)),
    )
    if not counts["all"]:
        return State.PLAIN, "No MCP server is connected."
    if counts["failing"]:
        return State.BAD, f"{counts['failing']} of {counts['all']} failed their last check."
    if counts["unchecked"]:
        return State.WARN, f"{counts['unchecked']} of {counts['all']} not checked yet."
    return State.GOOD, f"{counts['all']} of {counts['all']} passed their last check."


def _runners(user: User) -> Finding:
    is_online = Q(seen_at__gt=timezone.now() - Runner.ONLINE_FOR)
    counts = Runner.objects.filter(brain__in=visible_brains(user)).aggregate(
        all=Count("pk"),
        online=Count("pk", filter=is_online),
        # A device's own runner sleeps with its laptop, which is no fault.
        missed=Count("pk", filter=~is_online & ~Q(name="")),
    )
    if not counts["all"]:
        return State.PLAIN, "None has registered."
    detail = f"{counts['online']} of {counts['all']} online."
    if counts["missed"]:
        return State.WARN, f"{detail} Named runners offline: {counts['missed']}."
    return State.GOOD, detail


def _managers(user: User) -> Finding:
    if unmanaged := unmanaged_brains().count():
        return State.WARN, f"Brains with no active manager: {unmanaged}."
    return State.GOOD, "Every Brain has one."


_CHECKS: list[tuple[str, Callable[[User], Finding], str]] = [
    ("Database", _database, "database"),
    ("Migrations", _migrations, "database"),
    ("Worker", _worker, "django_q_success_changelist"),
    ("Queue", _queue, "django_q_ormq_changelist"),
    ("Failed jobs", _failed_jobs, "django_q_failure_changelist"),
    ("Embeddings", _embeddings, "memory_embeddingversion_changelist"),
    ("Model spend", _model_spend, "memory_modelpolicy_changelist"),
    ("Single sign-on", _sign_in, "socialaccount_socialapp_changelist"),
    ("Vault", _vaults, "tools_vault_changelist"),
    ("Connections", _connections, "tools_connection_changelist"),
    ("Runners", _runners, "tools_runner_changelist"),
    ("Managers", _managers, "brains_brain_changelist"),
]
