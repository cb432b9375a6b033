import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.comparison
import pgvector.django.halfvec
import pgvector.django.indexes
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("brains", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        pgvector.django.VectorExtension(),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("environment", models.CharField(blank=True, max_length=60)),
                ("in_session", models.BooleanField(default=False)),
                ("since", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
                ("length", models.PositiveIntegerField(help_text="Its number of terms.")),
                ("embedded", models.BooleanField(default=False)),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="brains.brain",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "entries",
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
                    models.PositiveIntegerField(
                        help_text="Its first line in a document.", null=True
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
                        ],
                        max_length=20,
                    ),
                ),
                ("title", models.CharField(max_length=300)),
                ("ref", models.CharField(blank=True, max_length=500)),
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
                    "paths",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(),
                        default=list,
                        help_text="The files that it names.",
                        size=None,
                    ),
                ),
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
                ("created_at", models.DateTimeField(auto_now_add=True)),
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
                    "repository",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="claims",
                        to="brains.repository",
                    ),
                ),
            ],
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
            ],
        ),
        migrations.AddField(
            model_name="entry",
            name="claim",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="entry",
                to="memory.claim",
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="private_to",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="repository",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="brains.repository",
            ),
        ),
        migrations.AddField(
            model_name="entry",
            name="passage",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="entry",
                to="memory.passage",
            ),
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
                (
                    "brain",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="brains.brain",
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="postings",
                        to="memory.entry",
                    ),
                ),
            ],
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
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(fields=["brain", "fingerprint"], name="claim_by_fingerprint"),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(fields=["brain", "-created_at"], name="claim_newest"),
        ),
        migrations.AddIndex(
            model_name="claim",
            index=django.contrib.postgres.indexes.GinIndex(fields=["paths"], name="claim_by_path"),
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
            model_name="entry",
            index=models.Index(
                condition=models.Q(("embedded", False)), fields=["id"], name="entry_to_embed"
            ),
        ),
        migrations.AddConstraint(
            model_name="entry",
            constraint=models.CheckConstraint(
                condition=models.Q(("claim", None), ("passage", None), _connector="XOR"),
                name="entry_is_claim_or_passage",
            ),
        ),
        migrations.AddIndex(
            model_name="posting",
            index=models.Index(
                fields=["brain", "term"], include=("entry", "frequency"), name="posting_by_term"
            ),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(
                fields=("claim", "number"), name="revision_number_unique"
            ),
        ),
        migrations.AddField(
            model_name="session",
            name="task",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.RESTRICT,
                related_name="session",
                to="brains.task",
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
        migrations.AddIndex(
            model_name="session",
            index=models.Index(
                condition=models.Q(("learn_due_at__isnull", False)),
                fields=["learn_due_at"],
                name="session_awaiting_learning",
            ),
        ),
    ]
