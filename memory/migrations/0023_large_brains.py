import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("brains", "0011_large_brains"),
        ("memory", "0022_quiet_checks"),
    ]

    operations = [
        migrations.AddField(
            model_name="capturepolicy",
            name="applied_through",
            field=models.UUIDField(
                editable=False,
                help_text="The last session, by id, that the job has reached.",
                null=True,
            ),
        ),
        migrations.AlterField(
            model_name="receipt",
            name="claim",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="receipts",
                to="memory.claim",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["created_at"], name="delivery_by_time"),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(fields=["created_at"], name="receipt_by_time"),
        ),
        migrations.AddIndex(
            model_name="receipt",
            index=models.Index(fields=["claim", "created_at"], name="receipt_by_claim"),
        ),
    ]
