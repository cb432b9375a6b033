from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tools", "0005_rules_expiry_and_progress")]

    operations = [
        migrations.AddField(
            model_name="call",
            name="session_holder",
            field=models.UUIDField(
                help_text="The web process that has its user's session with the server.", null=True
            ),
        ),
        migrations.AddField(
            model_name="account",
            name="sealed_vault_login",
            field=models.TextField(blank=True, editable=False),
        ),
    ]
