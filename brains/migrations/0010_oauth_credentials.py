from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def schedule_jobs(apps: Any, schema_editor: Any) -> None:
    apps.get_model("django_q", "Schedule").objects.get_or_create(
        name="MCP sign-ins",
        defaults={"func": "brains.oauth.tasks.delete_lapsed", "schedule_type": "H"},
    )


class Migration(migrations.Migration):
    dependencies = [
        ("allauth_idp_oidc", "0003_client_allow_uri_wildcards"),
        ("brains", "0009_addresses_and_sharing"),
        ("django_q", "0019_alter_task_options_alter_ormq_key_alter_ormq_lock_and_more"),
    ]

    operations = [
        migrations.CreateModel(
            name="OAuthCredential",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField()),
                ("spent_at", models.DateTimeField(null=True)),
                (
                    "client",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="allauth_idp_oidc.client",
                    ),
                ),
                (
                    "token",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="oauth_credentials",
                        to="brains.token",
                    ),
                ),
            ],
            options={"default_permissions": []},
        ),
        migrations.RunPython(schedule_jobs, migrations.RunPython.noop),
    ]
