import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("brains", "0009_addresses_and_sharing"),
        ("skills", "0003_delivery_keys"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="LoadCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("loads", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="OptIn",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "verbose_name": "script opt-in",
            },
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.PositiveIntegerField()),
                (
                    "verdict",
                    models.CharField(
                        choices=[
                            ("approved", "Approved"),
                            ("rejected", "Rejected"),
                            ("void", "Void"),
                        ],
                        max_length=10,
                    ),
                ),
                ("decided_at", models.DateTimeField(auto_now=True)),
            ],
        ),
        migrations.CreateModel(
            name="ScriptGrant",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="installation",
            name="installation_unique",
        ),
        migrations.AddField(
            model_name="installation",
            name="folder",
            field=models.CharField(
                blank=True, help_text="The project folder's name.", max_length=200
            ),
        ),
        migrations.AddField(
            model_name="installation",
            name="folder_key",
            field=models.CharField(blank=True, help_text="A digest of its path.", max_length=64),
        ),
        migrations.AddField(
            model_name="revision",
            name="asset_bytes",
            field=models.PositiveIntegerField(default=0, help_text="Their size in all."),
        ),
        migrations.AddField(
            model_name="revision",
            name="binaries",
            field=models.JSONField(default=dict, help_text="The other files, in base64."),
        ),
        migrations.AddField(
            model_name="revision",
            name="checksums",
            field=models.JSONField(default=dict, help_text="The SHA-256 of each script and asset."),
        ),
        migrations.AddField(
            model_name="revision",
            name="executables",
            field=models.JSONField(default=list, help_text="The paths that may be run."),
        ),
        migrations.AddField(
            model_name="revision",
            name="has_scripts",
            field=models.BooleanField(
                default=False,
                help_text="Whether it holds scripts or assets, and so needs approval.",
            ),
        ),
        migrations.AddField(
            model_name="revision",
            name="origin",
            field=models.JSONField(
                help_text="The git commit, as its publisher gave it.", null=True
            ),
        ),
        migrations.AddField(
            model_name="skill",
            name="live",
            field=models.PositiveIntegerField(
                default=0,
                help_text="The revision that agents get while it is published, or 0 for none.",
            ),
        ),
        migrations.AlterField(
            model_name="installation",
            name="state",
            field=models.CharField(
                choices=[
                    ("temporary", "Installed for its sessions"),
                    ("pinned", "Pinned"),
                    ("blocked", "Not installed: the user's own files are in the way"),
                    ("held", "Not installed: its scripts are held back"),
                    ("delivered", "Given to a session"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="revision",
            name="digest",
            field=models.CharField(max_length=64),
        ),
        migrations.AddConstraint(
            model_name="installation",
            constraint=models.UniqueConstraint(
                fields=("skill", "device", "host", "folder_key"), name="installation_unique"
            ),
        ),
        migrations.AddField(
            model_name="loadcount",
            name="skill",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="load_counts",
                to="skills.skill",
            ),
        ),
        migrations.AddField(
            model_name="optin",
            name="brain",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="brains.brain"
            ),
        ),
        migrations.AddField(
            model_name="optin",
            name="device",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="brains.device"
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="reviewer",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="review",
            name="skill",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="reviews",
                to="skills.skill",
            ),
        ),
        migrations.AddField(
            model_name="scriptgrant",
            name="brain",
            field=models.OneToOneField(
                help_text="Its managers may publish skills with scripts and assets. A second manager approves each revision, and each user opts in for each device. Deleting the grant takes those skills from every host.",
                limit_choices_to={"owner": None},
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="brains.brain",
            ),
        ),
        migrations.AddConstraint(
            model_name="loadcount",
            constraint=models.UniqueConstraint(fields=("skill", "day"), name="load_count_unique"),
        ),
        migrations.AddConstraint(
            model_name="optin",
            constraint=models.UniqueConstraint(fields=("brain", "device"), name="opt_in_unique"),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.UniqueConstraint(
                fields=("skill", "revision"), name="skill_review_unique"
            ),
        ),
        migrations.RunSQL(
            "UPDATE skills_skill SET live = revision WHERE status <> 'draft'",
            migrations.RunSQL.noop,
        ),
    ]
