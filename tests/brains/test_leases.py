from django.core.cache import cache, caches
from django.utils import timezone
from django_q.models import OrmQ

from brains.core import leases
from brains.core.database import Lock
from brains.core.leases import try_lease
from config.launcher.processes import wait_until
from memory import tasks
from memory.embeddings import embedding
from tests.support.server import PATIENCE_SECONDS


def is_free(*keys):
    with try_lease(Lock.MODEL, *keys) as is_ours:
        return is_ours


def test_a_lease_has_one_holder_until_its_block_ends(db):
    with try_lease(Lock.MODEL, 1) as is_ours:
        assert (is_ours, is_free(1), is_free(1), is_free(2)) == (True, False, False, True)
    assert is_free(1)


def test_a_lease_that_ran_out_is_the_next_holders(db):
    late = try_lease(Lock.MODEL, 1)
    late.__enter__()
    cache.touch("lease:model:1", -10)
    with try_lease(Lock.MODEL, 1) as is_ours:
        late.__exit__(None, None, None)
        assert (is_ours, is_free(1)) == (True, False)


def test_a_live_holder_renews_its_lease(db, monkeypatch):
    renewals = []
    monkeypatch.setattr(leases, "_RENEW_SECONDS", 0.01)
    monkeypatch.setattr(type(caches["default"]), "touch", lambda _, *given: renewals.append(given))
    with try_lease(Lock.MODEL, 1):
        assert wait_until(lambda: len(renewals) > 1, PATIENCE_SECONDS)
    assert set(renewals) == {("lease:model:1", leases.LEASE_SECONDS)}


def test_a_job_that_is_turned_away_comes_back_once_after_the_lease(db, endpoint):
    assert embedding.current(wait=None)
    with try_lease(Lock.ENDPOINT):
        tasks.embed_entries()
        tasks.embed_entries()
    (job,) = OrmQ.objects.all()
    assert (job.func(), job.lock > timezone.now()) == ("memory.tasks.embed_entries", True)
