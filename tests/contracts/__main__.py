"""`make contracts`."""

import os

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.contracts import files  # noqa: E402 (It needs the apps loaded.)

files.rewrite(files.FOLDER, files.current())
