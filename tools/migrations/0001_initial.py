import uuid

import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("brains", "0002_guards_and_cache"),
        ("memory", "0003_index_triggers"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Vault",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=60, unique=True)),
                (
                    "address",
                    models.CharField(
                        max_length=500,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^https?://[^\\s/@?#]+/?$",
                                "Give one such as https://vault.example:8200.",
                            )
                        ],
                    ),
                ),
                (
                    "namespace",
                    models.CharField(
                        blank=True,
                        max_length=200,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_@-][A-Za-z0-9_.@-]*(?:/[A-Za-z0-9_@-][A-Za-z0-9_.@-]*)*$",
                                "Give a path such as teams/shop, with no slash at either end.",
                            )
                        ],
                    ),
                ),
                (
                    "role_id",
                    models.CharField(
                        blank=True,
                        help_text="Leave it empty to use a token.",
                        max_length=200,
                        verbose_name="AppRole role id",
                    ),
                ),
                ("sealed_secret", models.TextField(editable=False)),
            ],
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.SlugField(max_length=60)),
                ("url", models.CharField(blank=True, max_length=2000)),
                ("command", models.JSONField(blank=True, default=list)),
                (
                    "runs_on",
                    models.SlugField(
                        help_text="service, device, or a runner's name.", max_length=60
                    ),
                ),
                (
                    "version",
                    models.PositiveIntegerField(
                        default=1, help_text="Goes up when its address changes."
                    ),
                ),
                (
                    "allows_private",
                    models.BooleanField(
                        default=False, help_text="An administrator gave this address."
                    ),
                ),
                ("timeout_seconds", models.PositiveIntegerField(default=60)),
                (
                    "calls_per_minute",
                    models.PositiveIntegerField(default=600, help_text="For each user."),
                ),
                ("sealed_secret", models.TextField(blank=True, editable=False)),
                ("vault_path", models.CharField(blank=True, max_length=500)),
                ("vault_key", models.CharField(blank=True, max_length=100)),
                ("header", models.CharField(blank=True, max_length=100)),
                ("scheme", models.CharField(blank=True, max_length=40)),
                (
                    "wants_discovery",
                    models.BooleanField(default=False, help_text="A runner is to list its tools."),
                ),
                ("checked_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(blank=True)),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="connections",
                        to="brains.brain",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Runner",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.SlugField(blank=True, max_length=60)),
                ("instance", models.UUIDField(help_text="The process that said hello last.")),
                ("version", models.CharField(blank=True, max_length=40)),
                ("seen_at", models.DateTimeField()),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runners",
                        to="brains.brain",
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runners",
                        to="brains.device",
                    ),
                ),
                (
                    "token",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="brains.token",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("connection_name", models.CharField(max_length=60)),
                ("tool", models.CharField(max_length=200)),
                ("arguments", models.TextField(blank=True)),
                ("result", models.TextField(blank=True)),
                ("truncated", models.BooleanField(default=False)),
                ("environment", models.CharField(blank=True, max_length=60)),
                (
                    "seal",
                    models.CharField(
                        help_text="Of its address, definition and arguments.", max_length=64
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("awaiting_approval", "Awaiting Approval"),
                            ("queued", "Queued"),
                            ("claimed", "Claimed"),
                            ("running", "Running"),
                            ("succeeded", "Succeeded"),
                            ("tool_error", "Tool Error"),
                            ("unknown", "Unknown"),
                            ("failed", "Failed"),
                            ("refused", "Refused"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=20,
                    ),
                ),
                ("message", models.TextField(blank=True)),
                (
                    "fence",
                    models.PositiveIntegerField(default=0, help_text="Goes up with each claim."),
                ),
                ("due_at", models.DateTimeField(help_text="When its lease, or its wait, is over.")),
                ("cancel_requested", models.BooleanField(default=False)),
                (
                    "late_state",
                    models.CharField(
                        blank=True, help_text="What a late result says.", max_length=20
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "approved_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="brains.brain",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="brains.repository",
                    ),
                ),
                (
                    "settled_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="tools.call",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="memory.source",
                    ),
                ),
                (
                    "token",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="brains.token",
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
                    "connection",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="calls",
                        to="tools.connection",
                    ),
                ),
                (
                    "runner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="calls",
                        to="tools.runner",
                    ),
                ),
            ],
            options={
                "default_permissions": ["view"],
            },
        ),
        migrations.CreateModel(
            name="Tool",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=200)),
                ("definition", models.JSONField(help_text="As the server listed it last.")),
                (
                    "digest",
                    models.CharField(
                        blank=True, help_text="Empty once it is not listed.", max_length=64
                    ),
                ),
                ("approved_definition", models.JSONField(null=True)),
                ("approved_digest", models.CharField(blank=True, max_length=64)),
                (
                    "approval",
                    models.CharField(
                        choices=[
                            ("none", "No approval per call"),
                            ("caller", "Its caller approves each call"),
                            ("manager", "Someone with Manage approves each call"),
                        ],
                        default="none",
                        max_length=10,
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tools",
                        to="tools.connection",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="ToolGroup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(max_length=60)),
                ("environment", models.CharField(blank=True, max_length=60)),
                (
                    "keeps_evidence",
                    models.BooleanField(
                        default=False,
                        help_text="Store outcomes as sources, which every member can read.",
                    ),
                ),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="tool_groups",
                        to="brains.brain",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "permissions": [
                    ("tools_use", "May use the tools"),
                    ("tools_manage", "May manage the tools"),
                    ("tools_share", "May share the tools"),
                ],
            },
        ),
        migrations.CreateModel(
            name="TeamGrant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("self_granted", models.BooleanField(default=False, editable=False)),
                (
                    "group",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="auth.group"),
                ),
                (
                    "permission",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="auth.permission"
                    ),
                ),
                (
                    "content_object",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="team_grants",
                        to="tools.toolgroup",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="connection",
            name="group",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="connections",
                to="tools.toolgroup",
            ),
        ),
        migrations.CreateModel(
            name="UserGrant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("self_granted", models.BooleanField(default=False, editable=False)),
                (
                    "content_object",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="user_grants",
                        to="tools.toolgroup",
                    ),
                ),
                (
                    "permission",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="auth.permission"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="VaultPrefix",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "mount",
                    models.CharField(
                        default="secret",
                        help_text="Of a KV version 2 engine.",
                        max_length=200,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_@-][A-Za-z0-9_.@-]*(?:/[A-Za-z0-9_@-][A-Za-z0-9_.@-]*)*$",
                                "Give a path such as teams/shop, with no slash at either end.",
                            )
                        ],
                    ),
                ),
                (
                    "prefix",
                    models.CharField(
                        help_text="The Brain's connections can read only below it.",
                        max_length=300,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z0-9_@-][A-Za-z0-9_.@-]*(?:/[A-Za-z0-9_@-][A-Za-z0-9_.@-]*)*$",
                                "Give a path such as teams/shop, with no slash at either end.",
                            )
                        ],
                    ),
                ),
                (
                    "brain",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="vault_prefix",
                        to="brains.brain",
                    ),
                ),
                (
                    "vault",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="prefixes",
                        to="tools.vault",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "vault prefixes",
            },
        ),
        migrations.AddConstraint(
            model_name="runner",
            constraint=models.UniqueConstraint(
                condition=models.Q(("name", ""), _negated=True),
                fields=("brain", "name"),
                name="runner_name_unique",
            ),
        ),
        migrations.AddConstraint(
            model_name="runner",
            constraint=models.UniqueConstraint(
                condition=models.Q(("name", "")),
                fields=("brain", "device"),
                name="device_runner_unique",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["brain", "-created_at"], name="call_newest"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(fields=["connection", "user", "-created_at"], name="call_rate"),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("finished_at", None)),
                fields=["brain", "user"],
                name="call_open",
            ),
        ),
        migrations.AddIndex(
            model_name="call",
            index=models.Index(
                condition=models.Q(("finished_at", None)), fields=["runner"], name="call_for_runner"
            ),
        ),
        migrations.AddConstraint(
            model_name="tool",
            constraint=models.UniqueConstraint(fields=("connection", "name"), name="tool_unique"),
        ),
        migrations.AddConstraint(
            model_name="toolgroup",
            constraint=models.UniqueConstraint(fields=("brain", "name"), name="tool_group_unique"),
        ),
        migrations.AlterUniqueTogether(
            name="teamgrant",
            unique_together={("group", "permission", "content_object")},
        ),
        migrations.AddConstraint(
            model_name="connection",
            constraint=models.UniqueConstraint(fields=("brain", "name"), name="connection_unique"),
        ),
        migrations.AlterUniqueTogether(
            name="usergrant",
            unique_together={("user", "permission", "content_object")},
        ),
    ]
