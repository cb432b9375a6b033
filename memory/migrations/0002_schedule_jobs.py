from typing import Any

from django.db import migrations


def schedule_jobs(apps: Any, schema_editor: Any) -> None:
    apps.get_model("django_q", "Schedule").objects.get_or_create(
        name="sweep", defaults={"func": "memory.tasks.sweep", "schedule_type": "I", "minutes": 1}
    )
    apps.get_model("django_q", "Schedule").objects.get_or_create(
        name="policies", defaults={"func": "memory.tasks.enforce_policies", "schedule_type": "H"}
    )


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0001_initial"),
        ("django_q", "0019_alter_task_options_alter_ormq_key_alter_ormq_lock_and_more"),
    ]

    operations = [migrations.RunPython(schedule_jobs, migrations.RunPython.noop)]
