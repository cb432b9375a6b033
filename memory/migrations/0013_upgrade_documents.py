from typing import Any

from django.db import migrations
from django.db.models import Q

from memory.language.folders import folder_of_instructions
from memory.upgrades import derive_exclusions


def give_instructions_their_folders(apps: Any, schema_editor: Any) -> None:
    claims, entries = (apps.get_model("memory", name).objects for name in ("Claim", "Entry"))
    nested = apps.get_model("memory", "Source").objects.filter(
        Q(tree=None) | Q(tree__repository__isnull=False),
        repository__isnull=False,
        path__iregex=r"/.*(\.mdc?|\.cursorrules)$",
    )
    for source_id, path in nested.values_list("pk", "path").iterator():
        if folder := folder_of_instructions(path)[:500]:
            claims.filter(learned_from=source_id).update(folder=folder)
            entries.filter(source=source_id).update(folder=folder)


def queue_reindexing(apps: Any, schema_editor: Any) -> None:
    """Sentences of documents that claims had hidden come back, and folders are tied to claims."""
    if apps.get_model("memory", "Citation").objects.exclude(source__kind="session").exists():
        apps.get_model("django_q", "Schedule").objects.create(
            name="reindex", func="memory.tasks.reindex_cited_documents", schedule_type="O"
        )


def keep_excludes(apps: Any, schema_editor: Any) -> None:
    derive_exclusions(apps.get_model("memory", "Tree").objects.all())


class Migration(migrations.Migration):
    dependencies = [("memory", "0012_branches_and_folders")]

    operations = [
        migrations.RunPython(give_instructions_their_folders, migrations.RunPython.noop),
        migrations.RunPython(keep_excludes, migrations.RunPython.noop),
        migrations.RunPython(queue_reindexing, migrations.RunPython.noop),
    ]
