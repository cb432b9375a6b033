"""Putting a backup's tables in place of the present ones, within the caller's transaction."""

from django.contrib.contenttypes.models import ContentType
from django.db import DatabaseError, transaction
from django.db.models import Case, F, IntegerField, ManyToOneRel, Model, Value, When

from config.backups import schema, tables
from config.backups.archive import Backup
from config.backups.errors import cause_of
from config.launcher.errors import LaunchError


def replace_tables(backup: Backup) -> list[str]:
    """Build the tables as the backup's version had them, fill them and migrate. Return warnings."""
    manifest, present = backup.manifest, schema.own_tables()
    last_ids, content_types = tables.last_ids(present), _content_types()
    tables.drop(present)
    schema.apply_migrations(only=set(manifest.migrations))
    names = schema.own_tables()
    if differing := set(names) ^ set(manifest.tables):
        raise LaunchError(
            f"{backup.path} does not fit its migrations, at the table {min(differing)}. "
            f"Nothing was changed. Restore it with Recollect {manifest.recollect_version}."
        )
    built = tables.indexes_of(names)
    with tables.emptied_for_loading(names):
        for name, table in manifest.tables.items():
            tables.write_rows(name, table.columns, backup.rows(name))
        warnings = _add_indexes({k: v for k, v in manifest.indexes.items() if k not in built})
    tables.continue_after(manifest.sequences, names)
    schema.apply_migrations()
    # No id is given out twice: clients, and work that is under way, still hold the later ones.
    tables.continue_after(last_ids, schema.own_tables())
    _renumber_content_types(content_types)
    return warnings


def _add_indexes(definitions: dict[str, str]) -> list[str]:
    """Those that no migration makes, such as the one for an embedding model of another size."""
    warnings = []
    for name, definition in definitions.items():
        try:
            with transaction.atomic():
                schema.run(definition)
        except DatabaseError as error:
            warnings.append(f"The index {name} was left out: {cause_of(error)}.")
    return warnings


def _content_types() -> dict[tuple[str, str], int]:
    return {(row.app_label, row.model): row.pk for row in ContentType.objects.all()}


def _renumber_content_types(former: dict[tuple[str, str], int]) -> None:
    """Running processes cache these ids, which depend on the order of past upgrades."""
    ContentType.objects.clear_cache()
    restored = _content_types()
    if all(former.get(name) == pk for name, pk in restored.items()):
        return
    unused = max(*former.values(), *restored.values())
    moves = {pk: former.get(name, unused + pk) for name, pk in restored.items()}
    columns: list[tuple[type[Model], str]] = [
        (relation.field.model, relation.field.attname)
        for relation in ContentType._meta.get_fields(include_hidden=True)
        if isinstance(relation, ManyToOneRel)
    ]
    columns.append((ContentType, "id"))
    for model, column in columns:
        # By way of negative numbers, since uniqueness is checked row by row.
        cases = [When(**{column: old}, then=Value(-new)) for old, new in moves.items()]
        model._base_manager.update(**{column: Case(*cases, output_field=IntegerField())})
        model._base_manager.update(**{column: -F(column)})
    table = ContentType._meta.db_table
    tables.continue_after({table: max(moves.values())}, [table])
