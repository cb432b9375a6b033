"""This app's text columns. `brains.erasure.tables` explains the declarations."""

from django.db.models import Q

from brains.erasure.tables import Erasing, Table
from coordination import models

TABLES = [
    Table(
        models.Presence,
        "brain",
        erased="goal branch environment planned edited",
        kept="host checkout",
        counted_as="labels",
        readable=lambda actor: Q(user=actor.user),
    ),
    Table(models.Alert, "peer__brain", erased="path", kept="delivery", erasing=Erasing.DELETE),
    Table(
        models.Note,
        "recipient__brain",
        erased="text",
        kept="delivery",
        counted_as="notes",
        readable=lambda actor: Q(sender__user=actor.user) | Q(recipient__user=actor.user),
    ),
]
