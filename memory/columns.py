"""This app's text columns. `brains.erasure.tables` explains the declarations."""

from functools import partial

from django.db.models import Q

from brains.erasure.tables import Erasing, Table
from memory import models
from memory.access import visible_sources

_exported = partial(Table, exported=True)
# Exported too. An erasure counts these rows together, as titles and names.
_labelled = partial(Table, exported=True, counted_as="labels")

TABLES = [
    # Evidence
    _labelled(
        models.Source,
        "brain",
        erased="title ref path environment",
        derived="digest",
        kept="kind shared_by",
        readable=lambda actor: Q(pk__in=visible_sources(actor)),
    ),
    _exported(models.Session, "source__brain", erased="branch", kept="host"),
    _exported(
        models.Passage,
        "source__brain",
        erased="text target ref speaker heading branch",
        kept="kind origin commit event_id",
        erasing=Erasing.BY_ITS_APP,
        counted_as="passages",
        readable=lambda actor: Q(source__in=visible_sources(actor)),
    ),
    _exported(models.Page, "brain", derived="slug", kept="import_key import_digest"),
    _exported(
        models.PageRevision,
        "page__brain",
        erased="text note",
        derived="slug",
        counted_as="pages",
        shown_as="page",
    ),
    _exported(models.PageLink, "page__brain", derived="slug target"),
    _exported(
        models.Attachment,
        "source__brain",
        erased="text",
        kept="media_type",
        erasing=Erasing.BY_ITS_APP,
        counted_as="attachments",
    ),
    _exported(models.Comment, "page__brain", erased="text", counted_as="comments"),
    _exported(
        models.Proposal, "brain", erased="title text note", kept="status", counted_as="proposals"
    ),
    Table(models.Mark, "page__brain", erased="quote", erasing=Erasing.DELETE),
    Table(
        models.Removal,
        "tree__brain",
        erased="path symbol moved_to",
        kept="digest commit state",
        erasing=Erasing.DELETE,
    ),
    # Claims
    _exported(
        models.Claim,
        "brain",
        erased="text applies_when files subject predicate value reason environment folder branch",
        derived="fingerprint terms",
        kept="kind status reason_code basis origin",
        erasing=Erasing.BY_ITS_APP,
        counted_as="claims",
    ),
    _exported(
        models.Revision,
        "claim__brain",
        erased="text reason",
        kept="action status reason_code",
        counted_as="revisions",
    ),
    _exported(
        models.Citation,
        "claim__brain",
        erased="quote ref",
        kept="kind origin",
        counted_as="citations",
    ),
    # With a word redacted, an anchor would never match again.
    _labelled(
        models.Anchor,
        "claim__brain",
        erased="path text branch",
        kept="commit",
        erasing=Erasing.DELETE,
    ),
    _labelled(models.Feedback, "claim__brain", erased="reason", kept="verdict"),
    _labelled(models.Predicate, "brain", erased="name description"),
    Table(models.Decision, "brain", kept="action"),
    Table(models.Change, "decision__brain", kept="before after"),
    Table(models.Use, "claim__brain", kept="key"),
    # Trees
    _labelled(models.Tree, "brain", erased="root branch", kept="folder_key commit learned_commit"),
    _labelled(models.File, "tree__brain", erased="path skipped specifiers", kept="digest"),
    _labelled(models.Symbol, "file__tree__brain", erased="name", kept="kind"),
    _labelled(models.Exclusion, "repository__brain", erased="glob", erasing=Erasing.MASK),
    Table(
        models.Branch,
        "repository__brain",
        erased="name",
        kept="clone base changes",
        erasing=Erasing.DELETE,
    ),
    # The index
    Table(models.IndexPartition, "brain", erased="environment", kept="shared_by"),
    _exported(
        models.Entry, "partition__brain", erased="folder", derived="author link_keys excerpt"
    ),
    Table(models.Posting, "partition__brain", derived="term"),
    Table(models.TermCount, "partition__brain", derived="term"),
    Table(models.Embedding, "partition__brain", kept="model"),
    Table(models.GraphSummary, "brain", derived="communities"),
    Table(models.Delivery, "task__brain", kept="key subagent occasion"),
    Table(models.Receipt, "task__brain", kept="occasion scores"),
    Table(models.EmbeddingVersion, None, kept="model"),
    # Policies
    _labelled(
        models.CapturePolicy,
        "brain",
        erased="excluded_tools excluded_paths",
        kept="excluded_kinds",
        erasing=Erasing.MASK,
    ),
    _labelled(
        models.ModelPolicy,
        "brain",
        erased="last_error",
        kept="model may_send",
        unexported="last_error",
    ),
    Table(models.ModelWork, "brain", kept="set_aside_for"),
    Table(models.Provider, None, kept="name protocol base_url sealed_key"),
    Table(models.ProviderGrant, None, kept="allowed_models"),
]
