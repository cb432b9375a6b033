from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("memory", "0021_claim_by_arrival")]

    operations = [
        migrations.AddField(
            "session",
            "quiet_check_at",
            models.DateTimeField(
                help_text="When a queued job will look whether it has gone quiet.", null=True
            ),
        ),
        migrations.AlterField(
            "passage",
            "branch",
            models.CharField(
                blank=True,
                db_default="",
                default="",
                help_text="An event's, unless the default.",
                max_length=200,
            ),
        ),
    ]
