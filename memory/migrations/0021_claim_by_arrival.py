from django.db import migrations, models
from django.db.models.functions import Coalesce


class Migration(migrations.Migration):
    dependencies = [("memory", "0020_page_upkeep")]

    operations = [
        migrations.AddIndex(
            model_name="claim",
            index=models.Index(
                models.F("brain"), Coalesce("trusted_at", "created_at"), name="claim_by_arrival"
            ),
        ),
    ]
