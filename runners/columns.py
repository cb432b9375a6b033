"""This app's text columns. `brains.erasure.tables` explains the declarations."""

from brains.erasure.tables import Table
from runners import models

TABLES = [
    Table(
        models.Pairing,
        "brain",
        erased="device_name",
        kept="device_code_digest device_key user_code kind state",
    ),
    Table(models.Coverage, "task__brain", kept="live_turns", exported=True),
]
