from typing import Any

from django.db import migrations
from django.utils import timezone


def keep_shared_sessions(apps: Any, schema_editor: Any) -> None:
    sources, shelves = (apps.get_model("memory", name).objects for name in ("Source", "Shelf"))
    for rows in (sources.filter(kind="session"), shelves.filter(in_session=True)):
        rows.filter(brain__share_sessions=True).update(shared_by="brain")


def grant_providers_in_use(apps: Any, schema_editor: Any) -> None:
    """A shared Brain keeps what it uses. A personal one had taken it without being asked."""
    in_use = apps.get_model("memory", "ModelPolicy").objects.filter(enabled=True)
    for policy in in_use.filter(brain__owner=None).exclude(provider=None):
        apps.get_model("memory", "ProviderGrant").objects.create(
            provider_id=policy.provider_id,
            brain_id=policy.brain_id,
            allowed_models=[policy.model],
            daily_tokens=policy.daily_tokens,
        )
    in_use.exclude(brain__owner=None).update(
        enabled=False,
        last_error="An administrator has to grant the provider to this Brain.",
        last_error_at=timezone.now(),
    )


def read_files_again(apps: Any, schema_editor: Any) -> None:
    """Some were read wrongly. Those from which something was erased are not asked for."""
    files = apps.get_model("memory", "File").objects.exclude(digest="excluded")
    files.exclude(skipped="It was erased.").exclude(source__digest="").update(digest="")


class Migration(migrations.Migration):
    dependencies = [("memory", "0014_grants_and_sharing")]

    operations = [
        migrations.RunPython(keep_shared_sessions, migrations.RunPython.noop),
        migrations.RunPython(grant_providers_in_use, migrations.RunPython.noop),
        migrations.RunPython(read_files_again, migrations.RunPython.noop),
    ]
