import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memory", "0018_comments_and_proposals")]

    operations = [
        migrations.AddField(
            model_name="page",
            name="imported_under",
            field=models.ForeignKey(
                help_text="Its import's parent.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="memory.page",
            ),
        ),
        migrations.AddField(
            model_name="page",
            name="import_key",
            field=models.CharField(
                db_index=True,
                default="",
                help_text="A digest of the path it came from.",
                max_length=64,
            ),
        ),
        migrations.AddField(
            model_name="page",
            name="import_digest",
            field=models.CharField(
                default="", help_text="Of its title and text, as they were imported.", max_length=64
            ),
        ),
    ]
