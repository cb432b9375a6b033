from config.installation.keys import check_secret_key
from tests.e2e.backups.test_restoring import run
from tests.support.oauth import OAuthClient


def test_a_restore_brings_no_sign_in_back_even_without_a_ledger(writer, tmp_path):
    check_secret_key()
    editor = OAuthClient().sign_in(writer.browser)
    run("backup", tmp_path / "one.backup")

    said = run("restore", tmp_path / "one.backup", "--yes")

    assert "MCP clients that must sign in again: 1." in said
    assert editor.is_cut_off()
    assert writer.agent.claims() == []
    assert editor.sign_in(writer.browser).api.claims() == []
