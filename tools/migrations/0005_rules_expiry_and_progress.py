import uuid
from typing import Any

import django.db.models.deletion
import pgvector.django.halfvec
from django.db import migrations, models


def name_runners(apps: Any, schema_editor: Any) -> None:
    """Give past calls their runner's name. For a removed one, the connection still has it."""
    calls = apps.get_model("tools", "Call").objects
    for runner in apps.get_model("tools", "Runner").objects.select_related("device"):
        calls.filter(runner=runner).update(runner_name=runner.name or runner.device.name)
    for connection in apps.get_model("tools", "Connection").objects.exclude(runs_on="service"):
        claimed = calls.filter(connection=connection, runner=None, fence__gt=0)
        is_named = connection.runs_on != "device"
        claimed.update(runner_name=connection.runs_on if is_named else "a removed device")


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0016_rename_index_tables"),
        ("tools", "0004_accounts"),
    ]

    operations = [
        migrations.AddField(
            model_name="call",
            name="awaited_by",
            field=models.CharField(
                blank=True,
                help_text="A digest of the MCP request that waits for it.",
                max_length=64,
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="progress",
            field=models.JSONField(
                help_text="The last that its server told, while it runs.", null=True
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="runner_name",
            field=models.CharField(blank=True, help_text="Outlasts its runner.", max_length=200),
        ),
        migrations.AddField(
            model_name="teamgrant",
            name="expires_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="usergrant",
            name="expires_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.CreateModel(
            name="ArgumentRule",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "tools",
                    models.JSONField(default=list, help_text="Empty for all, later ones included."),
                ),
                ("except_tools", models.JSONField(default=list)),
                (
                    "argument",
                    models.CharField(help_text="With dots, if it is nested.", max_length=200),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("one_of", "must be one of"),
                            ("under", "must be a path under"),
                            ("absent", "must be left out"),
                        ],
                        max_length=10,
                    ),
                ),
                ("values", models.JSONField(default=list)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="rules",
                        to="tools.connection",
                    ),
                ),
            ],
            options={
                "ordering": ["created_at"],
                "default_permissions": ["view"],
            },
        ),
        migrations.CreateModel(
            name="ToolVector",
            fields=[
                (
                    "tool",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="embedded",
                        serialize=False,
                        to="tools.tool",
                    ),
                ),
                (
                    "digest",
                    models.CharField(
                        help_text="Of the definition that was embedded.", max_length=64
                    ),
                ),
                ("vector", pgvector.django.halfvec.HalfVectorField()),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.embeddingversion",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.RunPython(name_runners, migrations.RunPython.noop),
    ]
