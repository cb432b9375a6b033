import pytest

from tests.support.accounts import link
from tests.support.hosted import OAuthServer


@pytest.fixture(autouse=True)
def administrator(manager, settings):
    """The servers are on loopback."""
    settings.PUBLIC_URL = "http://localhost"
    manager.user.is_superuser = manager.user.is_staff = True
    manager.user.save()


@pytest.fixture
def hosted():
    with OAuthServer() as server:
        yield server


@pytest.fixture
def demo(manager, writer, hosted):
    """The writer has Use, and both have linked their accounts."""
    manager.api("connection.create", name="demo", url=hosted.url)
    manager.api("group.grant", group="demo", user="writer", right="use")
    for person in (manager, writer):
        assert "Linked." in link(person)
    manager.api("connection.approve", name="demo")
    return hosted
