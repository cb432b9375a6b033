from typing import Any

from django.core.management import call_command
from django.db import migrations

GUARDS = """
CREATE FUNCTION recollect_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_TABLE_NAME || ' is append-only';
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON brains_auditevent
FOR EACH ROW EXECUTE FUNCTION recollect_refuse_change();

CREATE TRIGGER immutable BEFORE UPDATE ON brains_taskscope
FOR EACH ROW EXECUTE FUNCTION recollect_refuse_change();
"""


def create_cache_table(apps: Any, schema_editor: Any) -> None:
    call_command("createcachetable", database=schema_editor.connection.alias, verbosity=0)


class Migration(migrations.Migration):
    dependencies = [("brains", "0001_initial")]

    operations = [
        migrations.RunSQL([GUARDS], "DROP FUNCTION recollect_refuse_change CASCADE"),
        migrations.RunPython(create_cache_table, migrations.RunPython.noop),
    ]
