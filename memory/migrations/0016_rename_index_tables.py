from importlib import import_module

from django.apps.registry import Apps
from django.contrib.postgres.indexes import GinIndex
from django.db import migrations, models

_BEFORE = import_module("memory.migrations.0003_index_triggers").COUNT_POSTINGS.partition("END $$;")
OLD_FUNCTION = "".join(_BEFORE[:2]).replace("CREATE FUNCTION", "CREATE OR REPLACE FUNCTION")
NEW_FUNCTION = OLD_FUNCTION.replace("memory_tally", "memory_termcount").replace(
    "shelf", "partition"
)

INDEXES = [
    ("entry", models.Index(fields=["embedding_version", "-id"], name="entry_to_embed")),
    (
        "entry",
        GinIndex(
            condition=models.Q(link_keys__isnull=False),
            fastupdate=False,
            fields=["link_keys"],
            name="entry_by_link_key",
        ),
    ),
    (
        "posting",
        models.Index(
            fields=["term", "partition"],
            include=("entry", "frequency", "length"),
            name="posting_by_term",
        ),
    ),
    ("termcount", models.Index(fields=["term", "partition"], name="term_count_by_term")),
]


def rename_permissions(apps: Apps, schema_editor: object) -> None:
    """Django renames a model's content type, but leaves the codenames of its permissions."""
    permissions = apps.get_model("auth", "Permission").objects
    names = {"shelf": "indexpartition", "tally": "termcount", "generation": "embeddingversion"}
    for old, new in names.items():
        for action in ("add", "change", "delete", "view"):
            found = permissions.filter(content_type__app_label="memory", codename=f"{action}_{old}")
            found.update(codename=f"{action}_{new}")


class Migration(migrations.Migration):
    dependencies = [("memory", "0015_upgrade_grants_and_sharing")]

    operations = [
        migrations.RenameModel("Shelf", "IndexPartition"),
        migrations.RenameModel("Tally", "TermCount"),
        migrations.RenameModel("Generation", "EmbeddingVersion"),
        migrations.RenameField("entry", "shelf", "partition"),
        migrations.RenameField("posting", "shelf", "partition"),
        migrations.RenameField("termcount", "shelf", "partition"),
        migrations.RenameField("embedding", "shelf", "partition"),
        migrations.RenameField("entry", "ties", "link_keys"),
        migrations.RenameField("entry", "generation", "embedding_version"),
        migrations.RenameIndex("entry", "entry_by_link_key", "entry_by_tie"),
        migrations.RenameIndex("termcount", "term_count_by_term", "tally_by_term"),
        migrations.RenameIndex("termcount", "term_count_to_merge", "tally_to_merge"),
        # PostgreSQL's indexes follow a renamed column, so none of them needs to be built again.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                step
                for model, index in INDEXES
                for step in (
                    migrations.RemoveIndex(model, index.name),
                    migrations.AddIndex(model, index),
                )
            ]
        ),
        migrations.AlterModelOptions("indexpartition", {}),
        migrations.AlterModelOptions("termcount", {}),
        migrations.AlterField(
            "entry",
            "embedding_version",
            models.PositiveIntegerField(
                db_default=0,
                default=0,
                help_text="The id of the last EmbeddingVersion that embedded it, or 0.",
            ),
        ),
        migrations.RunSQL([NEW_FUNCTION], [OLD_FUNCTION]),
        migrations.RunPython(rename_permissions, migrations.RunPython.noop),
    ]
