"""The commands, in this process. tests/e2e/test_backups.py has them beside a running server."""

import json
import stat
import zipfile
from io import StringIO

import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP
from allauth.socialaccount.models import SocialApp
from django.contrib.auth.models import Permission
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from brains.core.crypto import decrypt_secret, encrypt_secret
from brains.models import AuditEvent, Brain, Tombstone
from config.backups import database
from config.backups.restoring import _content_types, _renumber_content_types
from config.installation.keys import adopt_secret_key, check_secret_key
from config.launcher.errors import LaunchError
from memory.models import Provider
from tests.support.database import tables_holding
from tools.models import Call, Connection, State, ToolGroup, Vault

AWKWARD = "Tabs\tand \\N, \\. and 🦅 stay in invoices."


def run(*arguments):
    said = StringIO()
    call_command(*map(str, arguments), stdout=said, stderr=said)
    return said.getvalue()


@pytest.fixture
def backup(manager, tmp_path):
    check_secret_key()  # As starting the server does.
    run("backup", tmp_path / "one.backup")
    return tmp_path / "one.backup"


def rewritten(backup, member, change):
    copy = backup.with_name("changed.backup")
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(copy, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return copy


def with_manifest(backup, **fields):
    return rewritten(backup, "manifest.json", lambda old: json.dumps(json.loads(old) | fields))


def test_a_backup_covers_every_table(db):
    assert {*database.own_tables(), "django_migrations"} == set(
        connection.introspection.table_names()
    )


def test_a_restore_under_another_key_keeps_data_and_secrets_and_repeats_what_came_later(
    manager, writer, reader, shop, settings, tmp_path
):
    path, user = tmp_path / "one.backup", manager.user
    manager.api("source.import", title="Notes", text=f"{AWKWARD} Ask kestrel.")
    manager.api("memory.erase_text", text="long gone")
    Provider.objects.create(name="model", sealed_key=encrypt_secret("provider"))
    Vault.objects.create(name="lost", sealed_secret="sealed under a key that is gone")
    SocialApp.objects.create(
        name="sso", settings={"sealed_secret": encrypt_secret("sso"), "scope": ["a"]}
    )
    group = ToolGroup.objects.create(brain=shop, name="tools")
    Connection.objects.create(brain=shop, group=group, sealed_secret=encrypt_secret("connection"))
    TOTP.activate(user, "second factor")
    codes = RecoveryCodes.activate(user).generate_codes()
    for state in (*Call.OPEN, State.SUCCEEDED):
        Call.objects.create(brain=shop, user=user, state=state, due_at=timezone.now())
    database.check_constraints_now()
    database.run("CREATE INDEX made_at_run_time ON memory_embedding (model)")
    database.run("CREATE TABLE not_ours AS SELECT 1 AS one")
    indexes = database.indexes_of(database.own_tables())
    run("backup", path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    settings.SECRET_KEY = "the key of another machine"
    adopt_secret_key()
    manager.api("memory.erase_text", text="KESTREL")
    manager.api("token.revoke", id=writer.agent.id)
    reader.user.is_active = False
    reader.user.save()
    later = Brain.objects.create(slug="later", name="Later")
    said = run("restore", path, "--yes")

    assert "erasures 1, revoked tokens 3, deactivated users 1" in said
    assert [line for line in said.splitlines() if "Warning" in line and "vaults (1)" in line]
    assert said.count("Warning") == 1
    assert manager.api.recalled("invoices") == [f"{AWKWARD} Ask [erased]."]
    assert tables_holding("kestrel") == []
    assert [c.post("memory.list").status_code for c in (writer.api, writer.agent, reader.api)] == [
        *(200, 401, 401)
    ]
    assert Brain.objects.create(slug="later", name="Later").pk > later.pk
    assert sorted(Call.objects.values_list("state", flat=True)) == ["succeeded", *["unknown"] * 4]
    check_secret_key()
    assert decrypt_secret(Provider.objects.get().sealed_key) == "provider"
    assert decrypt_secret(Connection.objects.get().sealed_secret) == "connection"
    assert decrypt_secret(SocialApp.objects.get().settings["sealed_secret"]) == "sso"
    assert decrypt_secret(Authenticator.objects.get(type="totp").data["secret"]) == "second factor"
    assert RecoveryCodes.activate(user).generate_codes() == codes
    assert [bool(decrypt_secret(row.sealed_prints)) for row in Tombstone.objects.all()] == [
        True,
        True,
    ]
    assert database.indexes_of(database.own_tables()).keys() == indexes.keys()
    assert database.run("TABLE not_ours") == [(1,)]
    with pytest.raises(IntegrityError, match="append-only"), transaction.atomic():
        AuditEvent.objects.filter(action="backup.restore").delete()


def test_content_types_keep_the_ids_that_running_processes_know(manager):
    ids = _content_types()
    known = dict(zip(ids, reversed(ids.values()), strict=True))
    del known["brains", "token"]
    permissions = {str(permission) for permission in Permission.objects.all()}
    try:
        _renumber_content_types(known)
        connection.check_constraints()
        assert known.items() < _content_types().items()
        assert {str(permission) for permission in Permission.objects.all()} == permissions
    finally:
        ContentType.objects.clear_cache()


def test_a_bad_file_is_refused_and_changes_nothing(backup, manager, tmp_path):
    manager.api("memory.contribute", text="Written after the backup.")

    def refusal(path, *options):
        with pytest.raises(LaunchError) as error:
            run("restore", path, *options)
        return str(error.value)

    whole, bad = backup.read_bytes(), tmp_path / "bad"
    for content in (b"", b"PGDMP", whole[:-30], whole[200:], whole[:90] + b"?" * 900 + whole[990:]):
        bad.write_bytes(content)
        assert "damaged, cut short, or not a file" in refusal(bad, "--yes")
    altered = rewritten(backup, "tables/auth_user.tsv", lambda rows: rows.replace(b"man", b"wom"))
    assert "damaged" in refusal(altered, "--yes")
    assert "backup format 3" in refusal(with_manifest(backup, version=3), "--yes")
    assert "is newer than" in refusal(with_manifest(backup, migrations=["a.0001_b"]), "--yes")
    assert "Cannot read" in refusal(tmp_path, "--yes")
    assert "add --yes" in refusal(backup)
    # This shows only once the present tables have been dropped.
    unfit = with_manifest(backup, migrations=["contenttypes.0001_initial"])
    assert "does not fit its migrations" in refusal(unfit, "--yes")
    assert manager.api.recalled("backup") == ["Written after the backup."]


def test_a_ledger_holds_no_content_and_a_changed_one_is_refused(backup, manager, settings):
    manager.api("memory.erase_text", text="kestrel")
    path = backup.with_name("ledger.json")
    run("ledger", path)
    text = path.read_text()
    assert json.loads(run("ledger"))["erasures"] == json.loads(text)["erasures"] != []
    assert not [word for word in ("kestrel", "shop", '"manager') if word in text.lower()]
    settings.SECRET_KEY = "a third key"
    manager.api("memory.erase_text", text="falcon")
    foreign = run("ledger")
    settings.SECRET_KEY = "a second key"

    for content, problem in (
        (text[:-20], "not JSON"),
        ("[]", "not a ledger"),
        (text.replace('"version": 1', '"version": 2'), "ledger format 2"),
        (text.replace('"text"', "7"), "damaged at erasures.0.kind"),
        (text.replace('"text"', '"brain"'), "checksum"),
        (foreign, "neither the backup's nor this"),
    ):
        path.write_text(content, encoding="utf-16")
        with pytest.raises(LaunchError, match=problem):
            run("restore", backup, "--yes", "--ledger", path)


def test_a_ledger_is_not_replaced_by_one_that_lacks_its_erasures(manager, tmp_path):
    path = tmp_path / "ledger.json"
    run("ledger", path)
    with transaction.atomic():
        manager.api("memory.erase_text", text="kestrel")
        assert "Erasures: 1." in run("ledger", path)
        transaction.set_rollback(True)
    with pytest.raises(LaunchError, match="erasures that this database lacks: 1"):
        run("ledger", path)
    assert len(json.loads(path.read_text())["erasures"]) == 1


def test_only_a_backup_is_overwritten_and_never_with_the_wrong_key(backup, tmp_path, settings):
    run("backup", backup)
    other = tmp_path / "thesis.txt"
    other.write_text("Years of work on tables/ and a recollect-ledger.")
    for command in ("backup", "ledger"):
        with pytest.raises(LaunchError, match=f"is not a {command}"):
            run(command, other)
    with pytest.raises(LaunchError, match="Cannot write"):
        run("backup", tmp_path / "missing" / "one.backup")
    settings.SECRET_KEY = "not the server's"
    with pytest.raises(LaunchError, match="secret key is not the one"):
        run("backup", backup)
    assert sorted(tmp_path.iterdir()) == [backup, other]
