import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

# Reactivation fires it too, which ends whatever a request in flight made after the deactivation.
END_ACCESS = """
CREATE FUNCTION recollect_end_access() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM brains_browsersession WHERE user_id = NEW.id;
    UPDATE brains_token SET revoked_at = now() WHERE user_id = NEW.id AND revoked_at IS NULL;
    UPDATE brains_invitation SET revoked_at = now()
    WHERE created_by_id = NEW.id AND revoked_at IS NULL AND accepted_by_id IS NULL;
    RETURN NULL;
END $$;

CREATE TRIGGER end_access AFTER UPDATE OF is_active ON auth_user
FOR EACH ROW WHEN (OLD.is_active <> NEW.is_active) EXECUTE FUNCTION recollect_end_access();
"""


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("brains", "0002_guards_and_cache"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="BrowserSession",
            fields=[
                (
                    "session_key",
                    models.CharField(
                        max_length=40, primary_key=True, serialize=False, verbose_name="session key"
                    ),
                ),
                ("session_data", models.TextField(verbose_name="session data")),
                ("expire_date", models.DateTimeField(db_index=True, verbose_name="expire date")),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "default_permissions": [],
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("reader", "Reader"),
                            ("writer", "Writer"),
                            ("manager", "Manager"),
                        ],
                        max_length=10,
                    ),
                ),
                ("label", models.CharField(blank=True, max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(null=True)),
                (
                    "accepted_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "brain",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="invitations",
                        to="brains.brain",
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["-created_at"],
            },
        ),
        migrations.CreateModel(
            name="GroupMapping",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("provider", models.CharField(max_length=200)),
                (
                    "provider_group",
                    models.CharField(
                        help_text="Exactly as its groups claim spells it.",
                        max_length=300,
                        verbose_name="provider's group",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        help_text="Each sign-in through the provider adds the person to it, or removes them.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="mappings",
                        to="auth.group",
                    ),
                ),
            ],
            options={
                "ordering": ["provider", "provider_group"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=("provider", "provider_group", "group"), name="group_mapping_unique"
                    )
                ],
            },
        ),
        migrations.RunSQL([END_ACCESS], "DROP FUNCTION recollect_end_access CASCADE"),
    ]
