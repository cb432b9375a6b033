import pytest

from tests.support.server import RunningServer


@pytest.fixture(scope="session")
def watched(tmp_path_factory):
    """A server as a team deploys it: behind an HTTPS proxy, with metrics on."""
    folder = tmp_path_factory.mktemp("watched")
    (folder / "token").write_bytes(b"\xef\xbb\xbfthe-metrics-token\r\n")
    env = {
        "RECOLLECT_PUBLIC_URL": "https://brain.example",
        "RECOLLECT_METRICS_TOKEN_FILE": folder / "token",
        "RECOLLECT_QUIET_SECONDS": "0",
    }
    with RunningServer(folder / "home", env=env) as server:
        server.token = server.issue_token(server.owner_username, "kestrel-shop")
        yield server
