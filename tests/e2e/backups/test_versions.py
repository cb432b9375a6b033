"""Files of one release meet another. Every release must read `version_1/`: never write it again."""

import json
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from brains.core.crypto import decrypt_secret
from brains.models import Brain
from config.backups import database
from config.backups.ledger import _checksum
from config.installation.keys import check_secret_key
from config.launcher.errors import LaunchError
from memory.models import Provider
from tests.e2e.backups.test_restoring import run
from tests.support.database import tables_holding
from tests.support.exports import add_people

VERSION_1 = Path(__file__).with_name("version_1")
EARLIER = [("brains", "0003_sign_in"), ("memory", "0004_pages"), ("coordination", None)]


def test_version_1_is_restored_and_its_ledger_repeated(db):
    said = run("restore", VERSION_1 / "shop.backup", "--yes", "--ledger", VERSION_1 / "ledger.json")

    assert "erasures 3, revoked tokens 2, deactivated users 1" in said
    assert not database.has_pending_migrations()
    assert [tables_holding(word) for word in ("globex", "ficus", "Disks fill")] == [[], [], []]
    assert decrypt_secret(Provider.objects.get().sealed_key) == "the provider key"
    assert User.objects.filter(is_active=False).get().username == "ben"
    User.objects.update(is_active=True)
    ana, _ = add_people(Brain.objects.get(name="Version 1"))
    assert "Backups run at noon." in ana.api.recalled("backups")
    assert ana.api("page.inspect", slug="on-call")["text"] == "Escalate after ten minutes."
    assert "Tag the commit" in ana.agent("skills.fetch", name="release")["content"]


def test_an_older_backup_is_restored_with_a_newer_ledger(manager, reader, settings, tmp_path):
    backup, ledger, key = tmp_path / "old.backup", tmp_path / "ledger.json", settings.SECRET_KEY
    check_secret_key()
    manager.api("source.import", title="Notes", text="Send invoices to Kestrel.")
    database.check_constraints_now()
    with transaction.atomic():
        MigrationExecutor(connection, lambda *_: database.check_constraints_now()).migrate(EARLIER)
        assert database.has_pending_migrations()
        settings.SECRET_KEY = "not the server's"
        with pytest.raises(LaunchError, match="secret key is not the one"):
            run("backup", backup)
        settings.SECRET_KEY = key
        run("backup", backup)
        transaction.set_rollback(True)
    # Rolled back, so that the database is as if it had been restored without the ledger.
    with transaction.atomic():
        manager.api("memory.erase_text", text="kestrel")
        User.objects.filter(pk=reader.user.pk).update(is_active=False)
        fields = json.loads(run("ledger"))
        transaction.set_rollback(True)
    del fields["sha256"]
    fields["a_later_field"] = []
    fields["erasures"] += [
        fields["erasures"][0] | {"kind": "later", "created_at": "2100-01-01T00:00Z"}
    ]
    ledger.write_text(json.dumps(fields | {"sha256": _checksum(fields)}))

    said = run("restore", backup, "--yes", "--ledger", ledger)

    assert "erasures 1, revoked tokens 2, deactivated users 1" in said
    assert "only a newer Recollect can repeat: 1." in said
    assert not database.has_pending_migrations()
    assert manager.api.recalled("invoices") == ["Send invoices to [erased]."]
    assert tables_holding("kestrel") == []
