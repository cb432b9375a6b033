from datetime import UTC
from typing import Any

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


def add_keys(apps: Any, schema_editor: Any) -> None:
    for row in apps.get_model("brains", "Tombstone").objects.select_related("brain", "user"):
        row.brain_key = f"{row.brain_id}@{row.brain.created_at.astimezone(UTC):%Y%m%dT%H%M%S.%f}"
        row.user_key = f"{row.user_id}@{row.user.date_joined.astimezone(UTC):%Y%m%dT%H%M%S.%f}"
        row.save()


class Migration(migrations.Migration):
    dependencies = [
        ("brains", "0003_sign_in"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveField("tombstone", "text_digest"),
        migrations.RemoveField("tombstone", "text_length"),
        migrations.AddField(
            "tombstone",
            "brain_key",
            models.CharField(default="", editable=False, max_length=60),
            preserve_default=False,
        ),
        migrations.AddField(
            "tombstone",
            "user_key",
            models.CharField(default="", editable=False, max_length=60),
            preserve_default=False,
        ),
        migrations.AddField(
            "tombstone", "by_manager", models.BooleanField(default=True, editable=False)
        ),
        migrations.AddField(
            "tombstone",
            "sealed_prints",
            models.TextField(
                blank=True, editable=False, help_text="What finds its strings again. Encrypted."
            ),
        ),
        migrations.AlterField(
            "tombstone",
            "brain",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="tombstones",
                to="brains.brain",
            ),
        ),
        migrations.AlterField(
            "tombstone",
            "user",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AlterField(
            "tombstone",
            "created_at",
            models.DateTimeField(default=django.utils.timezone.now, editable=False),
        ),
        migrations.AlterField(
            "tombstone",
            "kind",
            models.CharField(
                choices=[
                    ("claim", "Claim"),
                    ("source", "Source"),
                    ("text", "Text"),
                    ("brain", "Brain"),
                ],
                max_length=10,
            ),
        ),
        migrations.RunPython(add_keys, migrations.RunPython.noop),
    ]
