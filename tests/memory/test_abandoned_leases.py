from datetime import timedelta

from django.utils import timezone

from brains.core.database import Lock
from brains.core.leases import try_lease
from memory import tasks
from memory.models import ModelPolicy


def test_the_sweep_ends_a_lease_only_once_its_worker_is_gone(shop):
    ModelPolicy.objects.create(brain=shop, leased_until=timezone.now() + timedelta(minutes=6))

    def is_leased_after_sweep():
        tasks.sweep()
        return ModelPolicy.objects.get().leased_until > timezone.now()

    with try_lease(Lock.MODEL, shop.pk):
        assert is_leased_after_sweep()

    assert not is_leased_after_sweep()
