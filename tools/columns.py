"""This app's text columns. `brains.erasure.tables` explains the declarations."""

from django.db.models import Q

from brains.erasure.tables import Erasing, Table
from tools import models
from tools.access import groups_with

TABLES = [
    Table(models.ToolGroup, "brain", erased="name environment", counted_as="labels"),
    Table(models.Runner, "brain", erased="name version"),
    Table(
        models.Connection,
        "brain",
        erased="name url command runner_options runs_on vault_path vault_key header scheme "
        "client_id scopes issuer problem",
        kept="auth private_host sealed_secret sealed_headers sealed_registration",
        erasing=Erasing.BY_ITS_APP,
        counted_as="labels",
        readable=lambda actor: Q(group__in=groups_with(actor, models.ToolRight.MANAGE)),
    ),
    # Its server lists such a tool again, as a new one, unless the text is gone there too.
    Table(
        models.Tool,
        "connection__brain",
        erased="name definition approved_definition",
        kept="digest approved_digest approval",
        erasing=Erasing.DELETE,
        counted_as="labels",
        readable=lambda actor: Q(connection__group__in=groups_with(actor, models.ToolRight.MANAGE)),
    ),
    Table(models.ToolVector, "tool__connection__brain", kept="digest"),
    Table(
        models.ArgumentRule,
        "connection__brain",
        erased="tools except_tools argument values",
        kept="kind",
        counted_as="labels",
        shown_as="connection",
        readable=lambda actor: Q(connection__group__in=groups_with(actor, models.ToolRight.MANAGE)),
    ),
    Table(
        models.Call,
        "brain",
        erased="connection_name tool arguments result environment message runner_name progress",
        kept="seal state late_state awaited_by",
        erasing=Erasing.BY_ITS_APP,
        counted_as="calls",
        readable=lambda actor: Q(user=actor.user),
    ),
    Table(
        models.Account,
        "connection__brain",
        erased="problem",
        kept="state private_hosts sealed_secret sealed_vault_login vault_mount vault_path",
    ),
    Table(
        models.Vault,
        None,
        kept="name address namespace role_id approle_mount ca_certificate sealed_secret",
    ),
    Table(models.VaultPrefix, "brain", kept="mount prefix"),
]
