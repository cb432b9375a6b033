import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.comparison
import django.utils.timezone
import pgvector.django.halfvec
import pgvector.django.indexes
from django.conf import settings
from django.db import migrations, models

import memory.models.policies


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("brains", "0002_guards_and_cache"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        pgvector.django.VectorExtension(),
        migrations.CreateModel(
            name="CapturePolicy",
            fields=[
                (
                    "brain",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="capture_policy",
                        serialize=False,
                        to="brains.brain",
                    ),
                ),
                (
                    "excluded_kinds",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=10), default=list, size=None
                    ),
                ),
                (
                    "excluded_tools",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=200), default=list, size=None
                    ),
                ),
                (
                    "excluded_paths",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=200), default=list, size=None
                    ),
                ),
                ("max_characters", models.PositiveIntegerField(default=16000)),
                ("retention_days", models.PositiveIntegerField(default=30)),
                (
                    "applied",
                    models.BooleanField(
                        default=True,
                        help_text="False until the job has applied a change to stored sessions.",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "capture policies",
            },
        ),
        migrations.CreateModel(
            name="File",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.CharField(db_index=True, max_length=500)),
                (
                    "digest",
                    models.CharField(blank=True, help_text="The client's own.", max_length=100),
                ),
                (
                    "skipped",
                    models.CharField(
                        blank=True, help_text="Why its text is not indexed.", max_length=300
                    ),
                ),
                (
                    "specifiers",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="Its imports, as written.",
                        size=None,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Generation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model", models.CharField(help_text="The embedder's name.", max_length=300)),
                (
                    "probe",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.FloatField(),
                        help_text="Its vector for a fixed text.",
                        size=None,
                    ),
                ),
                ("started_at", models.DateTimeField(auto_now_add=True)),
                (
                    "checked_at",
                    models.DateTimeField(
                        auto_now=True,
                        help_text="When a newly started worker last found the model to be its own.",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="GraphSummary",
            fields=[
                (
                    "brain",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="brains.brain",
                    ),
                ),
                (
                    "communities",
                    models.JSONField(
                        help_text="Each with its size and its most central nodes, as [id, centrality]."
                    ),
                ),
                ("computed_at", models.DateTimeField()),
            ],
            options={
                "verbose_name_plural": "graph summaries",
            },
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("text", "Text"),
                            ("code", "Code"),
                            ("outline", "Outline"),
                            ("turn", "Turn"),
                            ("prompt", "Prompt"),
                            ("reply", "Reply"),
                            ("command", "Command"),
                            ("edit", "Edit"),
                            ("read", "Read"),
                            ("tool", "Tool"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("user", "A user's own words"),
                            ("document", "Imported by a person"),
                            ("local", "Result of a local command or edit"),
                            ("agent", "Written or imported by an agent"),
                            ("outside", "Outside content"),
                        ],
                        max_length=10,
                    ),
                ),
                ("text", models.TextField()),
                ("ref", models.CharField(blank=True, max_length=500)),
                ("speaker", models.CharField(blank=True, max_length=200)),
                ("at", models.DateTimeField(null=True)),
                (
                    "line",
                    models.PositiveIntegerField(help_text="Its first line in its file.", null=True),
                ),
                ("page", models.PositiveIntegerField(help_text="Its page or slide.", null=True)),
                (
                    "heading",
                    models.CharField(blank=True, help_text="What it stands under.", max_length=300),
                ),
                (
                    "commit",
                    models.CharField(
                        blank=True, help_text="HEAD, when an edit was made.", max_length=64
                    ),
                ),
                (
                    "copies",
                    models.PositiveSmallIntegerField(
                        default=1, help_text="How often an edit's new lines then stood in the file."
                    ),
                ),
                ("event_id", models.CharField(blank=True, max_length=64)),
                (
                    "target",
                    models.TextField(blank=True, help_text="An event's command, path or tool."),
                ),
                ("succeeded", models.BooleanField(null=True)),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.CreateModel(
            name="Provider",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(unique=True)),
                (
                    "protocol",
                    models.CharField(
                        choices=[("anthropic", "Anthropic"), ("openai", "OpenAI-compatible")],
                        max_length=10,
                    ),
                ),
                (
                    "base_url",
                    models.CharField(
                        blank=True,
                        help_text="Such as http://127.0.0.1:11434/v1. Leave it empty for the vendor's own API.",
                        max_length=300,
                        verbose_name="base URL",
                    ),
                ),
                ("sealed_key", models.TextField(blank=True, editable=False)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("session", "Session"),
                            ("document", "Document"),
                            ("conversation", "Conversation"),
                            ("outline", "Outline"),
                            ("commit", "Commit"),
                            ("outcome", "Outcome"),
                        ],
                        max_length=20,
                    ),
                ),
                ("title", models.CharField(max_length=300)),
                ("ref", models.CharField(blank=True, max_length=500)),
                (
                    "path",
                    models.CharField(
                        blank=True, help_text="Its file's name, if any.", max_length=1000
                    ),
                ),
                ("version", models.PositiveIntegerField(default=1)),
                ("digest", models.CharField(blank=True, editable=False, max_length=64)),
                ("by_agent", models.BooleanField(default=False)),
                ("environment", models.CharField(blank=True, max_length=60)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "replaced_at",
                    models.DateTimeField(help_text="When a newer version arrived.", null=True),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sources",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sources",
                        to="brains.brain",
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="sources",
                        to="brains.device",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="sources",
                        to="brains.repository",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("decision", "Decision"),
                            ("fix", "Fix"),
                            ("investigation", "Investigation"),
                            ("procedure", "Procedure"),
                            ("handover", "Handover"),
                            ("fact", "Fact"),
                            ("preference", "Preference"),
                            ("constraint", "Constraint"),
                            ("note", "Note"),
                        ],
                        max_length=20,
                    ),
                ),
                ("text", models.TextField(help_text="A copy of the newest revision's text.")),
                ("revision", models.PositiveIntegerField(default=1)),
                ("fingerprint", models.CharField(editable=False, max_length=64)),
                (
                    "terms",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, editable=False, size=None
                    ),
                ),
                ("subject", models.CharField(blank=True, max_length=200)),
                ("predicate", models.CharField(blank=True, max_length=60)),
                ("value", models.CharField(blank=True, max_length=500)),
                ("pinned", models.BooleanField(default=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("unverified", "Unverified"),
                            ("held", "Held"),
                            ("superseded", "Superseded"),
                            ("forgotten", "Forgotten"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        max_length=20,
                    ),
                ),
                ("reason", models.TextField(blank=True, help_text="Why it has this status.")),
                (
                    "origin",
                    models.CharField(
                        choices=[
                            ("person", "Written by a person"),
                            ("agent", "Contributed by an agent"),
                            ("rule", "Learned by rule"),
                            ("model", "Learned by a model"),
                        ],
                        max_length=10,
                    ),
                ),
                ("environment", models.CharField(blank=True, max_length=60)),
                ("valid_from", models.DateTimeField(help_text="When it became true.")),
                ("valid_until", models.DateTimeField(null=True)),
                (
                    "restated_at",
                    models.DateTimeField(
                        help_text="The last time at which it was said to hold.", null=True
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "reviewed_at",
                    models.DateTimeField(help_text="When a person last vouched for it.", null=True),
                ),
                (
                    "trusted_at",
                    models.DateTimeField(
                        help_text="When it was first trusted. Until then, not every member sees it.",
                        null=True,
                    ),
                ),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="claims",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="claims",
                        to="brains.brain",
                    ),
                ),
                (
                    "device",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="claims",
                        to="brains.device",
                    ),
                ),
                (
                    "replaces",
                    models.ForeignKey(
                        help_text="The claim that its author meant it to replace.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="memory.claim",
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="claims",
                        to="brains.repository",
                    ),
                ),
                (
                    "superseded_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="superseded",
                        to="memory.claim",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="claims",
                        to="brains.task",
                    ),
                ),
                (
                    "learned_from",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="memory.source",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Citation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("quote", models.TextField()),
                ("ref", models.CharField(blank=True, max_length=500)),
                (
                    "kind",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("text", "Text"),
                            ("code", "Code"),
                            ("outline", "Outline"),
                            ("turn", "Turn"),
                            ("prompt", "Prompt"),
                            ("reply", "Reply"),
                            ("command", "Command"),
                            ("edit", "Edit"),
                            ("read", "Read"),
                            ("tool", "Tool"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "origin",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("user", "A user's own words"),
                            ("document", "Imported by a person"),
                            ("local", "Result of a local command or edit"),
                            ("agent", "Written or imported by an agent"),
                            ("outside", "Outside content"),
                        ],
                        max_length=10,
                    ),
                ),
                ("succeeded", models.BooleanField(null=True)),
                (
                    "is_repetition",
                    models.BooleanField(default=False, help_text="It came with a restatement."),
                ),
                (
                    "is_gone",
                    models.BooleanField(
                        default=False, help_text="Its source's next version lacks it."
                    ),
                ),
                ("at", models.DateTimeField(null=True)),
                (
                    "claim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="citations",
                        to="memory.claim",
                    ),
                ),
                (
                    "passage",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="citations",
                        to="memory.passage",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="citations",
                        to="memory.source",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Anchor",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.CharField(max_length=500)),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("branch", models.CharField(blank=True, max_length=200)),
                ("line", models.PositiveIntegerField(null=True)),
                (
                    "text",
                    models.TextField(blank=True, help_text="Empty if the file need only exist."),
                ),
                ("whole_lines", models.BooleanField(default=False)),
                ("copies", models.PositiveSmallIntegerField(default=1)),
                (
                    "is_gone",
                    models.BooleanField(
                        default=False, help_text="The default branch no longer has it."
                    ),
                ),
                (
                    "citation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="anchors",
                        to="memory.citation",
                    ),
                ),
                (
                    "claim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="anchors",
                        to="memory.claim",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imports",
                        to="memory.file",
                    ),
                ),
                (
                    "target",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="importers",
                        to="memory.file",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField(null=True)),
                ("author", models.CharField(blank=True, max_length=200)),
                ("trusted", models.BooleanField()),
                (
                    "ties",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        help_text="A claim's files and subject.",
                        null=True,
                        size=None,
                    ),
                ),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
                (
                    "excerpt",
                    models.TextField(
                        blank=True,
                        help_text="A claim's text, or what curation left of a passage. Empty for a whole passage.",
                    ),
                ),
                ("length", models.PositiveIntegerField(help_text="Its number of terms.")),
                (
                    "generation",
                    models.PositiveIntegerField(
                        db_default=0,
                        default=0,
                        help_text="The id of the last Generation that embedded it, or 0.",
                    ),
                ),
                (
                    "claim",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entry",
                        to="memory.claim",
                    ),
                ),
                (
                    "passage",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="entry",
                        to="memory.passage",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memory.source",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "entries",
            },
        ),
        migrations.CreateModel(
            name="ModelPolicy",
            fields=[
                (
                    "brain",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="model_policy",
                        serialize=False,
                        to="brains.brain",
                    ),
                ),
                ("enabled", models.BooleanField(default=False)),
                ("model", models.CharField(blank=True, max_length=200)),
                (
                    "may_send",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(
                            choices=[
                                ("prompts", "Prompts"),
                                ("replies", "Replies"),
                                ("commands", "Commands"),
                                ("edits", "Edits"),
                                ("tools", "Tools"),
                                ("documents", "Documents"),
                            ],
                            max_length=10,
                        ),
                        default=memory.models.policies._conversation_only,
                        size=None,
                    ),
                ),
                ("daily_tokens", models.PositiveIntegerField(default=200000)),
                ("last_success_at", models.DateTimeField(null=True)),
                ("last_error", models.CharField(blank=True, max_length=300)),
                ("last_error_at", models.DateTimeField(null=True)),
                (
                    "failures",
                    models.PositiveIntegerField(default=0, help_text="Since the last success."),
                ),
                ("paused_until", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "leased_until",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                (
                    "provider",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="memory.provider",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "model policies",
            },
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("occasion", models.CharField(max_length=20)),
                (
                    "scores",
                    models.JSONField(
                        default=dict, help_text="Why it ranked: a score for each channel."
                    ),
                ),
                (
                    "in_context",
                    models.BooleanField(
                        default=True,
                        help_text="Whether the agent still has it, so that hooks need not repeat it.",
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "claim",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="receipts",
                        to="memory.claim",
                    ),
                ),
                (
                    "passage",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.passage",
                    ),
                ),
                (
                    "task",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="receipts",
                        to="brains.task",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="passage",
            name="source",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="passages",
                to="memory.source",
            ),
        ),
        migrations.CreateModel(
            name="ModelWork",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("first", models.PositiveIntegerField(default=0)),
                ("last", models.PositiveIntegerField(default=0)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_work",
                        to="brains.brain",
                    ),
                ),
                (
                    "claim",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_work",
                        to="memory.claim",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="model_work",
                        to="memory.source",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "model work",
            },
        ),
        migrations.AddField(
            model_name="file",
            name="source",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="file",
                to="memory.source",
            ),
        ),
        migrations.CreateModel(
            name="Shelf",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("environment", models.CharField(blank=True, max_length=60)),
                ("in_session", models.BooleanField(default=False)),
                ("superseded", models.BooleanField(default=False)),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="brains.brain",
                    ),
                ),
                (
                    "private_to",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "repository",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="brains.repository",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "shelves",
            },
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "entry",
                        "term",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("term", models.TextField(db_collation="C")),
                ("frequency", models.PositiveSmallIntegerField()),
                ("length", models.PositiveIntegerField(help_text="A copy of its entry's.")),
                (
                    "entry",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="postings",
                        to="memory.entry",
                    ),
                ),
                (
                    "shelf",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memory.shelf",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="entry",
            name="shelf",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="entries",
                to="memory.shelf",
            ),
        ),
        migrations.CreateModel(
            name="Spend",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("tokens", models.PositiveIntegerField(default=0)),
                (
                    "brain",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="spend",
                        to="brains.brain",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "spend",
            },
        ),
        migrations.CreateModel(
            name="Symbol",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        db_index=True, help_text="Such as Invoice.total.", max_length=200
                    ),
                ),
                ("kind", models.CharField(max_length=20)),
                ("line", models.PositiveIntegerField()),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="symbols",
                        to="memory.file",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("term", models.TextField(db_collation="C")),
                ("entries", models.IntegerField()),
                ("occurrences", models.BigIntegerField()),
                ("merged", models.BooleanField(db_default=False)),
                (
                    "shelf",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memory.shelf",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "tallies",
            },
        ),
        migrations.CreateModel(
            name="Tree",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "folder_key",
                    models.CharField(
                        blank=True, help_text="The client's id for it.", max_length=64
                    ),
                ),
                (
                    "root",
                    models.CharField(
                        blank=True, help_text="What precedes a file's path.", max_length=400
                    ),
                ),
                ("by_agent", models.BooleanField()),
                ("commit", models.CharField(blank=True, max_length=64)),
                ("branch", models.CharField(blank=True, max_length=200)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "learned_commit",
                    models.CharField(
                        blank=True,
                        help_text="The default branch's tip, when it was last seen.",
                        max_length=64,
                    ),
                ),
                ("learned_at", models.DateTimeField(null=True)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="trees",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="trees",
                        to="brains.brain",
                    ),
                ),
                (
                    "repository",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="tree",
                        to="brains.repository",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="source",
            name="tree",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="sources",
                to="memory.tree",
            ),
        ),
        migrations.AddField(
            model_name="file",
            name="tree",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="files",
                to="memory.tree",
            ),
        ),
        migrations.CreateModel(
            name="Conflict",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "claim",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="conflicts",
                        to="memory.claim",
                    ),
                ),
                (
                    "other",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="challenges",
                        to="memory.claim",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("claim", "other"), name="conflict_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="Embedding",
            fields=[
                (
                    "entry",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="embedding",
                        serialize=False,
                        to="memory.entry",
                    ),
                ),
                ("model", models.CharField(max_length=300)),
                ("dimensions", models.PositiveSmallIntegerField()),
                ("vector", pgvector.django.halfvec.HalfVectorField()),
                (
                    "shelf",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="memory.shelf",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Predicate",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=60)),
                ("description", models.CharField(blank=True, max_length=200)),
                ("multi_valued", models.BooleanField(default=False)),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="predicates",
                        to="brains.brain",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(fields=("brain", "name"), name="predicate_unique")
                ],
            },
        ),
        migrations.CreateModel(
            name="Revision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("action", models.CharField(default="recorded", max_length=20)),
                ("text", models.TextField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("active", "Active"),
                            ("unverified", "Unverified"),
                            ("held", "Held"),
                            ("superseded", "Superseded"),
                            ("forgotten", "Forgotten"),
                            ("withdrawn", "Withdrawn"),
                        ],
                        max_length=20,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "claim",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="revisions",
                        to="memory.claim",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["number"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("claim", "number"), name="revision_number_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Session",
            fields=[
                (
                    "source",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="session",
                        serialize=False,
                        to="memory.source",
                    ),
                ),
                ("host", models.CharField(max_length=40)),
                ("branch", models.CharField(blank=True, max_length=200)),
                ("passage_count", models.PositiveIntegerField(default=0)),
                ("learned_count", models.PositiveIntegerField(default=0)),
                ("learn_due_at", models.DateTimeField(null=True)),
                ("last_event_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "received_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now,
                        help_text="When its last event arrived. Retention counts from here.",
                    ),
                ),
                ("expired_at", models.DateTimeField(null=True)),
                (
                    "reaches_personal_brain",
                    models.BooleanField(
                        default=False,
                        help_text="Whether its token may teach the author's personal Brain.",
                    ),
                ),
                (
                    "task",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="session",
                        to="brains.task",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="passage",
            index=models.Index(
                condition=models.Q(("origin", "outside")),
                fields=["-id"],
                name="passage_from_outside",
            ),
        ),
        migrations.AddConstraint(
            model_name="passage",
            constraint=models.UniqueConstraint(
                fields=("source", "position"), name="passage_position_unique"
            ),
        ),
        migrations.AddConstraint(
            model_name="passage",
            constraint=models.UniqueConstraint(
                condition=models.Q(("event_id", ""), _negated=True),
                fields=("source", "event_id"),
                name="event_stored_once",
            ),
        ),
        migrations.AddConstraint(
            model_name="modelwork",
            constraint=models.CheckConstraint(
                condition=models.Q(("source", None), ("claim", None), _connector="XOR"),
                name="work_is_window_or_claim",
            ),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(fields=["brain", "fingerprint"], name="claim_by_fingerprint"),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(fields=["brain", "predicate", "subject"], name="claim_by_predicate"),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=django.contrib.postgres.indexes.GinIndex(fields=["terms"], name="claim_by_term"),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(fields=["brain", "-created_at"], name="claim_newest"),
        ),
        migrations.AddIndex(
            model_name="posting",
            index=models.Index(
                fields=["term", "shelf"],
                include=("entry", "frequency", "length"),
                name="posting_by_term",
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["generation", "-id"], name="entry_to_embed"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(fields=["source", "position"], name="entry_by_position"),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("ties__isnull", False)), fields=["ties"], name="entry_by_tie"
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.CheckConstraint(
                condition=models.Q(("claim", None), ("passage", None), _connector="XOR"),
                name="entry_is_claim_or_passage",
            ),
        ),
        migrations.AddConstraint(
            model_name="spend",
            constraint=models.UniqueConstraint(fields=("brain", "day"), name="one_spend_a_day"),
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(fields=["term", "shelf"], name="tally_by_term"),
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(
                condition=models.Q(("merged", False)), fields=["id"], name="tally_to_merge"
            ),
        ),
        migrations.AddConstraint(
            model_name="tree",
            constraint=models.UniqueConstraint(
                condition=models.Q(("repository", None)),
                fields=("brain", "author", "folder_key"),
                name="folder_indexed_once",
            ),
        ),
        migrations.AddIndex(
            model_name="source",
            index=models.Index(fields=["brain", "ref"], name="source_by_ref"),
        ),
        migrations.AddIndex(
            model_name="source",
            index=models.Index(fields=["brain", "digest"], name="source_by_digest"),
        ),
        migrations.AddIndex(
            model_name="source",
            index=models.Index(fields=["brain", "-created_at"], name="source_newest"),
        ),
        migrations.AddConstraint(
            model_name="file",
            constraint=models.UniqueConstraint(fields=("tree", "path"), name="file_unique"),
        ),
        migrations.AddIndex(
            model_name="embedding",
            index=pgvector.django.indexes.HnswIndex(
                django.contrib.postgres.indexes.OpClass(
                    django.db.models.functions.comparison.Cast(
                        "vector", pgvector.django.halfvec.HalfVectorField(dimensions=384)
                    ),
                    name="halfvec_ip_ops",
                ),
                condition=models.Q(("dimensions", 384)),
                name="embedding_nearest_384",
            ),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                condition=models.Q(("learn_due_at__isnull", False)),
                fields=["learn_due_at"],
                name="session_awaiting_learning",
            ),
        ),
    ]
