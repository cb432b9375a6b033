import string

from hypothesis import example, given
from hypothesis import strategies as st

from recollect_client._shared.remotes import normalise_remote

FRAGMENTS = ["https://", "file://", "git@", "u:p@", "Git.Example", ":", "22", "/", "shop", ".git"]
FRAGMENTS += [".GIT", "[::1]", "[", "?", "#", " ", "root:", "C", "\\", "..", "@", "İ"]

hosts = st.sampled_from(["git.example", "gh", "192.0.2.7", "[2001:db8::1]", "my-forge.example"])
segments = st.sampled_from(["acme", "shop", "a.b", "~dev", "_git", "2024", "x.github.io", "é"])
paths = st.lists(segments, min_size=1, max_size=4).map("/".join)
# People paste them unescaped.
passwords = st.text(string.punctuation + "ab1 ", max_size=6).map("{0}KESTREL{0}".format)


@st.composite
def spellings(draw, host, path):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    case = one_of(str, str.upper, str.title)
    path = case(path + one_of("", ".git")) + one_of("", "/")
    user = one_of("", "git@", "dev@corp.example@")
    if scheme := one_of("", "https://", "HTTP://", "ssh://", "git://", "git+ssh://"):
        user = one_of(user, f"dev:{draw(passwords)}@", "KESTREL@")
        port, query = one_of("", ":2222", ":"), one_of("", "?token=KESTREL", "#main")
        remote = f"{scheme}{user}{case(host)}{port}/{path}{query}"
    else:
        remote = f"{user}{case(host)}:{one_of('', '/')}{path}"
    return one_of("", " ") + remote + one_of("", "\n", "\r\n")


@given(hosts, paths, st.data())
def test_every_spelling_gives_the_host_and_path_alone(host, path, data):
    assert normalise_remote(data.draw(spellings(host, path))) == f"{host}/{path}"


@given(st.sampled_from(["https://", "", "hg::https://", "git+https://"]), passwords, hosts, paths)
def test_no_password_survives(scheme, password, host, path):
    if not scheme:
        # Without a scheme, a slash before the first "@" makes it a local path, as it does for git.
        password = password.replace("/", "")
    for separator in ":/":
        remote = f"{scheme}dev:{password}@{host}{separator}{path}"
        assert "kestrel" not in normalise_remote(remote).lower()


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join))
@example("İ:https://")
def test_normalising_twice_changes_nothing_more(remote):
    assert normalise_remote(normalise_remote(remote)) == normalise_remote(remote)
