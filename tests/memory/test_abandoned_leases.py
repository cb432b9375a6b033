from datetime import timedelta

import psycopg
from django.db import connection
from django.utils import timezone

from memory import tasks
from memory.models import ModelPolicy


def test_the_sweep_ends_a_lease_only_once_its_worker_is_gone(shop):
    ModelPolicy.objects.create(brain=shop, leased_until=timezone.now() + timedelta(minutes=6))

    def is_leased_after_sweep():
        tasks.sweep()
        return ModelPolicy.objects.get().leased_until > timezone.now()

    with psycopg.connect(**connection.get_connection_params()) as worker:
        worker.execute("SELECT pg_advisory_lock(hashtextextended(%s, 0))", [f"model:{shop.pk}"])
        assert is_leased_after_sweep()
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_terminate_backend(%s, 60000)", [worker.info.backend_pid])
        worker.close()

    assert not is_leased_after_sweep()
