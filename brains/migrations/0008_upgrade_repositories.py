from typing import Any

from django.db import migrations

from brains.upgrades import upgrade_repositories


def upgrade(apps: Any, schema_editor: Any) -> None:
    upgrade_repositories(apps.get_model("brains", "RepositoryAlias").objects.all())


class Migration(migrations.Migration):
    dependencies = [("brains", "0007_repository_roots")]

    operations = [migrations.RunPython(upgrade, migrations.RunPython.noop)]
