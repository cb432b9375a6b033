import pytest

from brains.models import Role
from skills.models import ScriptGrant
from tests.support.people import Person


@pytest.fixture
def grant(shop):
    return ScriptGrant.objects.create(brain=shop)


@pytest.fixture
def second(shop):
    """Another manager."""
    return Person("second", shop, Role.MANAGER)
