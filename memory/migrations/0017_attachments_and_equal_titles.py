import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("brains", "0009_addresses_and_sharing"),
        ("memory", "0016_rename_index_tables"),
    ]

    operations = [
        migrations.CreateModel(
            name="Attachment",
            fields=[
                (
                    "source",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="attachment",
                        serialize=False,
                        to="memory.source",
                    ),
                ),
                ("media_type", models.CharField(max_length=40)),
                (
                    "size",
                    models.PositiveIntegerField(
                        help_text="In bytes. It is 0 once the content is erased."
                    ),
                ),
                ("content", models.BinaryField()),
                (
                    "text",
                    models.TextField(
                        blank=True,
                        help_text="All that it says, secrets too, so that erasing a string finds it.",
                    ),
                ),
                ("removed_at", models.DateTimeField(null=True)),
            ],
            options={
                "base_manager_name": "objects",
            },
        ),
        migrations.AddField(
            model_name="page",
            name="former_parents",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.UUIDField(),
                default=list,
                help_text="So that links by path outlive a move.",
                size=None,
            ),
        ),
        migrations.AddField(
            model_name="pagelink",
            name="target",
            field=models.CharField(default="", help_text="As it was written.", max_length=200),
        ),
        migrations.AlterField(
            model_name="page",
            name="slug",
            field=models.CharField(max_length=210),
        ),
        migrations.AlterField(
            model_name="pagerevision",
            name="slug",
            field=models.CharField(
                db_index=True,
                help_text="The page's at the time, so that links outlive a new title.",
                max_length=210,
            ),
        ),
        migrations.AlterField(
            model_name="source",
            name="kind",
            field=models.CharField(
                choices=[
                    ("session", "Session"),
                    ("document", "Document"),
                    ("conversation", "Conversation"),
                    ("outline", "Outline"),
                    ("commit", "Commit"),
                    ("outcome", "Outcome"),
                    ("page", "Page"),
                    ("attachment", "Attachment"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddIndex(
            model_name="page",
            index=models.Index(
                models.F("brain"),
                models.Func(
                    models.F("slug"),
                    models.Value("--"),
                    models.Value(1),
                    function="split_part",
                    output_field=models.TextField(),
                ),
                name="page_by_name",
            ),
        ),
        migrations.AddIndex(
            model_name="pagerevision",
            index=models.Index(
                models.Func(
                    models.F("slug"),
                    models.Value("--"),
                    models.Value(1),
                    function="split_part",
                    output_field=models.TextField(),
                ),
                name="page_revision_by_name",
            ),
        ),
        migrations.AddField(
            model_name="attachment",
            name="page",
            field=models.ForeignKey(
                help_text="None while the page that it was uploaded for is still to be created.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="attachments",
                to="memory.page",
            ),
        ),
        # Links were stored by name alone, and a name is a link to the same page.
        migrations.RunSQL("UPDATE memory_pagelink SET target = slug", migrations.RunSQL.noop),
    ]
