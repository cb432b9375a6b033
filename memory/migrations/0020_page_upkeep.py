import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("memory", "0019_imported_pages"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="PageComparison",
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
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.claim",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Removal",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("path", models.CharField(max_length=500)),
                ("symbol", models.CharField(blank=True, max_length=200)),
                ("key", models.IntegerField(db_index=True)),
                (
                    "digest",
                    models.CharField(
                        blank=True, help_text="A file's, to find it again.", max_length=100
                    ),
                ),
                ("moved_to", models.CharField(blank=True, max_length=500)),
                (
                    "commit",
                    models.CharField(
                        blank=True, help_text="The first seen without it.", max_length=64
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            (
                                "pending",
                                "No snapshot of the default branch has finished without it",
                            ),
                            ("new", "The pages that name it have yet to be found"),
                            ("settled", "Settled"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                (
                    "tree",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="removals",
                        to="memory.tree",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Mark",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("line", models.PositiveIntegerField()),
                ("quote", models.TextField()),
                (
                    "claim",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="marks",
                        to="memory.claim",
                    ),
                ),
                (
                    "page",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="marks",
                        to="memory.page",
                    ),
                ),
                (
                    "passage",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="memory.passage",
                    ),
                ),
                (
                    "removal",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="marks",
                        to="memory.removal",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Upkeep",
            fields=[
                (
                    "page",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="upkeep",
                        serialize=False,
                        to="memory.page",
                    ),
                ),
                ("review_on", models.DateField(null=True)),
                (
                    "review_every",
                    models.PositiveSmallIntegerField(
                        help_text="The days from one review to the next.", null=True
                    ),
                ),
                ("reviewed_at", models.DateTimeField(null=True)),
                (
                    "mentions",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(),
                        default=list,
                        help_text="The keys of the code that it names.",
                        size=None,
                    ),
                ),
                (
                    "dismissed",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        default=list,
                        help_text="The causes that are not to mark it again.",
                        size=None,
                    ),
                ),
                ("awaits_check", models.BooleanField(default=False)),
                (
                    "owner",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "reviewed_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="removal",
            index=models.Index(
                condition=models.Q(("state", "new")), fields=["tree"], name="removal_new"
            ),
        ),
        migrations.AddConstraint(
            model_name="mark",
            constraint=models.CheckConstraint(
                condition=models.Q(("removal", None), ("claim", None), _connector="XOR"),
                name="mark_has_one_cause",
            ),
        ),
        migrations.AddIndex(
            model_name="upkeep",
            index=django.contrib.postgres.indexes.GinIndex(
                fields=["mentions"], name="upkeep_by_mention"
            ),
        ),
        migrations.AddIndex(
            model_name="upkeep",
            index=models.Index(
                condition=models.Q(("awaits_check", True)), fields=["page"], name="upkeep_to_check"
            ),
        ),
        # The sweep then finds the code that each existing page names.
        migrations.RunSQL(
            "INSERT INTO memory_upkeep (page_id, mentions, dismissed, awaits_check) "
            "SELECT id, '{}', '{}', true FROM memory_page",
            migrations.RunSQL.noop,
        ),
    ]
