"""This app's text columns. `brains.erasure.tables` explains the declarations."""

from django.db.models import Q

from brains import models
from brains.erasure.tables import Erasing, Table

TABLES = [
    Table(
        models.Brain,
        "pk",
        erased="name description",
        kept="slug former_slugs",
        exported=True,
        unexported="slug former_slugs",
        counted_as="labels",
    ),
    Table(
        models.Repository,
        "brain",
        erased="key",
        kept="root_commit",
        exported=True,
        counted_as="labels",
    ),
    Table(models.RepositoryAlias, "brain", erased="key", exported=True, erasing=Erasing.DELETE),
    Table(
        models.Task,
        "brain",
        erased="title branch folder",
        kept="session_key",
        exported=True,
        unexported="title branch folder",
        counted_as="labels",
        readable=lambda actor: Q(user=actor.user),
    ),
    Table(
        models.TaskScope,
        "task__brain",
        erased="repositories environment",
        erasing=Erasing.BY_ITS_APP,
    ),
    Table(
        models.Device,
        "tokens__brain",
        erased="name",
        kept="key",
        erasing=Erasing.BY_ITS_APP,
        counted_as="labels",
    ),
    Table(models.Token, "brain", kept="digest kind"),
    Table(models.OAuthCredential, "token__brain", kept="digest"),
    Table(models.Invitation, "brain", erased="label", kept="digest role", counted_as="labels"),
    Table(
        models.StoredResult,
        "brain",
        erased="result",
        derived="fingerprint",
        kept="request_id",
        erasing=Erasing.BY_ITS_APP,
    ),
    Table(models.AuditEvent, "brain", kept="surface action target details"),
    Table(models.Tombstone, "brain", kept="brain_key user_key kind sealed_prints counts"),
    Table(models.BrowserSession, None, kept="session_key session_data"),
    Table(models.GroupMapping, None, kept="provider provider_group"),
]
