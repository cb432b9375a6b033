from tests.plugin.session import Session


def test_an_ssh_alias_is_the_repository_of_its_real_host(online, brain):
    (online.home / ".ssh").mkdir()
    (online.home / ".ssh/config").write_text("Host git.example-work\n  HostName git.example\n")
    folder = online.repository(remote="git@git.example-work:acme/shop.git")
    online.hook(Session(folder).start())
    assert brain.call("workspace.list")["repositories"] == ["git.example/acme/shop"]
