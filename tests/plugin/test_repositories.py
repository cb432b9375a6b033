import pytest

from recollect_client._remotes import normalise_remote
from tests.plugin.session import Session

SHOP = "git.example/acme/shop"


def described(machine, folder):
    """Return what a session in `folder` says about itself."""
    session = Session(folder)
    machine.hook(session.start())
    machine.hook(session.stop())
    return machine.queued("session")[-1]


@pytest.mark.parametrize(
    "remote",
    [
        "git@git.example:acme/shop.git",
        "ssh://git@git.example:2222/acme/shop",
        "https://u:fake@git.example/acme/shop/",
        "https://u:fa/k@e@GIT.example:8443/acme/shop.git/?token=fake",
        "u:fake@git.example/acme/shop",
        "hg::https://u:fake@git.example/acme/shop",
        "git@ git.example:acme/shop",
        "git.example:/acme/shop",
        "git@git.example:Acme/Shop.git",
        "Git.Example/Acme/Shop",
    ],
)
def test_every_spelling_of_a_remote_gives_one_name(remote):
    assert normalise_remote(remote) == SHOP


@pytest.mark.parametrize(
    "name", ["shop", "root:3f786850e387", SHOP, "/srv/git/Shop", "../Shop", "C:/Shop"]
)
def test_a_plain_name_passes_through(name):
    assert normalise_remote(name) == name


def test_a_remotes_password_is_not_kept(offline):
    clone = offline.repository(remote="https://u:fake-pw@git.example/acme/shop/")

    assert described(offline, clone)["repository"] == SHOP
    assert b"fake-pw" not in offline.stored_bytes()


def test_a_subfolder_and_a_worktree_are_the_same_repository(offline, clone):
    (clone / "web").mkdir()
    offline.git(clone, "worktree", "add", "-b", "fix/totals", "../elsewhere")

    sessions = [
        described(offline, folder) for folder in (clone / "web", clone.parent / "elsewhere")
    ]

    assert [session["repository"] for session in sessions] == [SHOP, SHOP]
    assert [session["branch"] for session in sessions] == ["main", "fix/totals"]


def test_a_folder_of_the_same_name_with_another_remote_is_another_repository(offline):
    other = offline.repository("other/shop", remote="git@git.example:rival/shop.git")

    assert described(offline, other)["repository"] == "git.example/rival/shop"


def test_the_root_commit_names_a_repository_and_becomes_an_alias_of_its_remote(offline):
    notes = offline.repository("notes", remote=None)
    root = "root:" + offline.git(notes, "rev-parse", "HEAD")
    offline.git(notes, "commit", "--allow-empty", "--message", "Go on")

    before = described(offline, notes)
    offline.git(notes, "remote", "add", "upstream", "git@git.example:acme/notes.git")
    after = described(offline, notes)

    assert before["repository"] == root
    assert (after["repository"], after["aliases"]) == ("git.example/acme/notes", [root])


def test_a_folder_without_git_has_no_repository(offline):
    (folder := offline.home / "plain").mkdir()

    assert described(offline, folder).keys() == {"host", "id"}
