import shutil

import pytest

from recollect_client._shared.remotes import normalise_remote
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


@pytest.mark.parametrize(
    "forms",
    [
        (
            "https://acme@dev.azure.com/acme/Web/_git/shop",
            "git@ssh.dev.azure.com:v3/acme/Web/shop",
            "https://acme.visualstudio.com/DefaultCollection/Web/_git/shop",
            "acme@vs-ssh.visualstudio.com:v3/acme/Web/shop",
        ),
        (
            "https://git.example/scm/WEB/shop.git",
            "ssh://git@git.example:7999/web/shop.git",
            "https://git.example/projects/WEB/repos/shop/browse",
        ),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "https://www.github.com/acme/shop"),
    ],
)
def test_a_forges_forms_give_one_name(forms):
    assert len(set(map(normalise_remote, forms))) == 1


def names_in(machine, folder):
    machine.hook(Session(folder).prompt("Hello"))
    session = machine.queued("session")[-1]
    return [session["repository"], *session.get("aliases", ())], session.get("formerly")


def test_instead_of_and_a_forks_upstream_give_the_projects_own_name(offline):
    folder = offline.repository("fork", remote="gh:ann/shop.git")
    offline.git(folder, "config", "--global", "url.git@git.example:.insteadOf", "gh:")
    offline.git(folder, "remote", "add", "base", "git@git.example:acme/template.git")
    assert names_in(offline, folder)[0] == ["git.example/ann/shop", "gh/ann/shop"]
    offline.git(folder, "remote", "add", "upstream", "https://git.example/acme/shop")
    assert names_in(offline, folder)[0][:2] == ["git.example/acme/shop", "git.example/ann/shop"]


def test_a_clone_remembers_its_former_remote_and_its_folder_does_not(offline):
    folder = offline.repository("work")
    names_in(offline, folder)
    offline.git(folder, "remote", "set-url", "origin", "git@git.example:acme/store.git")
    assert names_in(offline, folder) == (["git.example/acme/store"], ["git.example/acme/shop"])
    shutil.rmtree(folder)
    assert names_in(offline, offline.repository("work", "git@git.example:acme/blog"))[1] is None
