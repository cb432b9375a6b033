from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("skills", "0001_initial"), ("brains", "0002_guards_and_cache")]

    operations = [
        migrations.RunSQL(
            "CREATE TRIGGER immutable BEFORE UPDATE ON skills_revision "
            "FOR EACH ROW EXECUTE FUNCTION recollect_refuse_change()",
            "DROP TRIGGER immutable ON skills_revision",
        )
    ]
