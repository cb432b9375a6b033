import uuid
from collections import defaultdict
from typing import Any

import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import tools.models.connections


def mark_withheld_tools(apps: Any, schema_editor: Any) -> None:
    """Mark the tools that are not approved, and were until their connection had some withheld."""
    events = apps.get_model("brains", "AuditEvent").objects.order_by("pk")
    events = events.filter(action__in=["connection.approve", "connection.withhold"])
    approved, withheld = defaultdict(set), set()
    for action, target, details in events.values_list("action", "target", "details"):
        if action == "connection.approve":
            approved[target].add(details["tool"])
            withheld.discard(details["tool"])
        else:
            withheld |= approved[target]
    tools = apps.get_model("tools", "Tool").objects
    tools.filter(pk__in=withheld, approved_digest="").update(is_withheld=True)


class Migration(migrations.Migration):
    dependencies = [
        ("tools", "0003_end_former_members_access"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="connection",
            name="auth",
            field=models.CharField(
                choices=[
                    ("credential", "One secret for everyone, or none"),
                    ("oauth", "OAuth, with each user's own account"),
                    ("shared_oauth", "OAuth, with one shared account"),
                    ("personal_key", "Each user's own API key"),
                ],
                default="credential",
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="client_id",
            field=models.CharField(
                blank=True, help_text="Empty to register itself.", max_length=500
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="issuer",
            field=models.TextField(blank=True, help_text="The authorization server that it names."),
        ),
        migrations.AddField(
            model_name="connection",
            name="private_host",
            field=models.CharField(
                blank=True, help_text="An administrator allowed it for OAuth.", max_length=253
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="runner_options",
            field=models.JSONField(
                blank=True, default=list, help_text="Suggested for `recollect runner allow`."
            ),
        ),
        migrations.AddField(
            model_name="connection",
            name="scopes",
            field=models.CharField(blank=True, max_length=2000),
        ),
        migrations.AddField(
            model_name="connection",
            name="sealed_headers",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="connection",
            name="sealed_registration",
            field=models.TextField(blank=True, editable=False),
        ),
        migrations.AddField(
            model_name="tool",
            name="is_withheld",
            field=models.BooleanField(default=False, help_text="Someone decided against it."),
        ),
        migrations.AddField(
            model_name="vault",
            name="approle_mount",
            field=models.CharField(
                blank=True,
                help_text="Leave it empty for approle.",
                max_length=200,
                validators=[
                    django.core.validators.RegexValidator(
                        "^[A-Za-z0-9_@-][A-Za-z0-9_.@-]*(?:/[A-Za-z0-9_@-][A-Za-z0-9_.@-]*)*$",
                        "Give a path such as teams/shop, with no slash at either end.",
                    )
                ],
                verbose_name="AppRole mount",
            ),
        ),
        migrations.AddField(
            model_name="vault",
            name="ca_certificate",
            field=models.TextField(
                blank=True,
                help_text="As PEM, if a private authority signed Vault's certificate.",
                validators=[tools.models.connections.validate_certificate],
                verbose_name="CA certificate",
            ),
        ),
        migrations.AddField(
            model_name="vaultprefix",
            name="keeps_accounts",
            field=models.BooleanField(
                default=False,
                help_text="Keep users' tokens and keys here too. That needs write access.",
            ),
        ),
        migrations.AlterField(
            model_name="connection",
            name="version",
            field=models.PositiveIntegerField(
                default=1, help_text="Goes up when its address, or its way to sign in, changes."
            ),
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "version",
                    models.PositiveIntegerField(help_text="The connection's, when it was linked."),
                ),
                ("is_oauth", models.BooleanField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("linked", "Linked"),
                            ("lapsed", "Its server no longer accepts it"),
                            ("unused", "To be deleted"),
                            ("ended", "To be revoked and deleted"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "private_hosts",
                    models.JSONField(default=list, help_text="Where its tokens may be revoked."),
                ),
                ("sealed_secret", models.TextField(blank=True, editable=False)),
                ("vault_mount", models.CharField(blank=True, max_length=200)),
                ("vault_path", models.CharField(blank=True, max_length=500)),
                (
                    "refreshes",
                    models.PositiveIntegerField(default=0, help_text="Failed ones count too."),
                ),
                (
                    "busy_until",
                    models.DateTimeField(help_text="A process is writing its secret.", null=True),
                ),
                ("problem", models.TextField(blank=True, help_text="Why the last refresh failed.")),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "connection",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="accounts",
                        to="tools.connection",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "vault",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="tools.vault",
                    ),
                ),
            ],
            options={
                "default_permissions": ["view"],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("state__in", ["linked", "lapsed"])),
                        fields=("connection", "user"),
                        name="account_unique",
                    )
                ],
            },
        ),
        migrations.RunPython(mark_withheld_tools, migrations.RunPython.noop),
    ]
