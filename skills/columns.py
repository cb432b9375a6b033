"""This app's text columns. `brains.erasure.tables` explains the declarations."""

from brains.erasure.tables import Erasing, Table
from skills import models

TABLES = [
    Table(
        models.Skill,
        "brain",
        erased="name",
        kept="kind status",
        exported=True,
        counted_as="skills",
        erasing=Erasing.BY_ITS_APP,
    ),
    Table(
        models.Revision,
        "skill__brain",
        erased="description files executables origin environment",
        # The eraser searches the binaries' bytes, which a search of their base64 would miss.
        derived="binaries checksums digest",
        exported=True,
        erasing=Erasing.BY_ITS_APP,
        counted_as="skills",
        shown_as="skill",
    ),
    Table(models.Review, "skill__brain", kept="verdict"),
    Table(models.ScriptGrant, "brain"),
    Table(models.OptIn, "brain"),
    Table(models.LoadCount, "skill__brain"),
    Table(models.Installation, "skill__brain", erased="folder", kept="host folder_key state"),
    Table(models.Briefing, "task__brain", kept="digest delivery"),
]
