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
        erased="description files environment",
        derived="digest",
        exported=True,
        erasing=Erasing.BY_ITS_APP,
        counted_as="skills",
        shown_as="skill",
    ),
    Table(models.Installation, "skill__brain", kept="host state"),
    Table(models.Briefing, "task__brain", kept="digest delivery"),
]
