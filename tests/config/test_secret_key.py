from io import StringIO

import pytest
from django.core.management import call_command

from config.installation.keys import check_secret_key
from config.launcher.errors import LaunchError


def adopt():
    call_command("adopt_secret_key", stdout=(said := StringIO()))
    return said.getvalue()


def test_adopting_a_key_says_what_it_changed(db, settings):
    assert "had no secret key on record" in adopt()
    assert "Nothing changed" in adopt()

    settings.SECRET_KEY = "the key of another machine"

    with pytest.raises(LaunchError, match="secret key is not the one"):
        check_secret_key()
    assert "must be entered again" in adopt()
    check_secret_key()
