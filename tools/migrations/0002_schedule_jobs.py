from typing import Any

from django.db import migrations


def schedule_jobs(apps: Any, schema_editor: Any) -> None:
    schedules = apps.get_model("django_q", "Schedule").objects
    each_minute = {"func": "tools.tasks.sweep", "schedule_type": "I", "minutes": 1}
    schedules.get_or_create(name="calls", defaults=each_minute)
    daily = {"func": "tools.tasks.expire_contents", "schedule_type": "D"}
    schedules.get_or_create(name="call contents", defaults=daily)


class Migration(migrations.Migration):
    dependencies = [("tools", "0001_initial"), ("memory", "0002_schedule_jobs")]

    operations = [migrations.RunPython(schedule_jobs, migrations.RunPython.noop)]
