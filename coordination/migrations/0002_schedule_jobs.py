from typing import Any

from django.db import migrations


def schedule_jobs(apps: Any, schema_editor: Any) -> None:
    apps.get_model("django_q", "Schedule").objects.get_or_create(
        name="presences",
        defaults={"func": "coordination.tasks.delete_lapsed", "schedule_type": "D"},
    )


class Migration(migrations.Migration):
    dependencies = [("coordination", "0001_initial"), ("memory", "0002_schedule_jobs")]

    operations = [migrations.RunPython(schedule_jobs, migrations.RunPython.noop)]
