from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("coordination", "0003_delivery_keys")]

    operations = [
        migrations.AddField(
            model_name="presence",
            name="checkout",
            field=models.CharField(
                blank=True,
                help_text="A key for its folder, where that has no repository.",
                max_length=64,
            ),
        ),
    ]
