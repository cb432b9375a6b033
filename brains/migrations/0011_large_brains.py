import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("brains", "0010_oauth_credentials"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="brain",
            name="deleted_at",
            field=models.DateTimeField(
                editable=False,
                help_text="Set while jobs delete what a large Brain held.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="auditevent",
            name="brain",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="brains.brain",
            ),
        ),
        migrations.AddIndex(
            model_name="auditevent",
            index=models.Index(fields=["brain", "-at", "-id"], name="audit_event_newest"),
        ),
        migrations.AddIndex(
            model_name="auditevent",
            index=models.Index(fields=["action", "brain"], name="audit_event_by_action"),
        ),
    ]
