"""This app's text columns. `brains.tables` explains the declarations."""

from django.db.models import Q

from brains.erasure.tables import Erasing, Table
from memory import models
from memory.access import visible_sources

_EVIDENCE = [
    Table(
        models.Source,
        "brain",
        erased="title ref path environment",
        derived="digest",
        kept="kind shared_by",
        exported=True,
        counted_as="labels",
        readable=lambda actor: Q(pk__in=visible_sources(actor)),
    ),
    Table(models.Session, "source__brain", erased="branch", kept="host", exported=True),
    Table(
        models.Passage,
        "source__brain",
        erased="text target ref speaker heading branch",
        kept="kind origin commit event_id",
        exported=True,
        counted_as="passages",
        readable=lambda actor: Q(source__in=visible_sources(actor)),
    ),
    Table(models.Page, "brain", derived="slug", exported=True),
    Table(
        models.PageRevision,
        "page__brain",
        erased="text note",
        derived="slug",
        exported=True,
        counted_as="pages",
        shown_as="page",
    ),
    Table(models.PageLink, "page__brain", derived="slug", exported=True),
]

_CLAIMS = [
    Table(
        models.Claim,
        "brain",
        erased="text applies_when files subject predicate value reason environment folder branch",
        derived="fingerprint terms",
        kept="kind status reason_code basis origin",
        exported=True,
        erasing=Erasing.BY_ITS_APP,
        counted_as="claims",
    ),
    Table(
        models.Revision,
        "claim__brain",
        erased="text reason",
        kept="action status reason_code",
        exported=True,
        counted_as="revisions",
    ),
    Table(
        models.Citation,
        "claim__brain",
        erased="quote ref",
        kept="kind origin",
        exported=True,
        counted_as="citations",
    ),
    # With a word blotted out, an anchor would never match again.
    Table(
        models.Anchor,
        "claim__brain",
        erased="path text branch",
        kept="commit",
        exported=True,
        erasing=Erasing.DELETE,
        counted_as="labels",
    ),
    Table(
        models.Feedback,
        "claim__brain",
        erased="reason",
        kept="verdict",
        exported=True,
        counted_as="labels",
    ),
    Table(models.Predicate, "brain", erased="name description", exported=True, counted_as="labels"),
    Table(models.Decision, "brain", kept="action"),
    Table(models.Change, "decision__brain", kept="before after"),
    Table(models.Use, "claim__brain", kept="key"),
]

_TREES = [
    Table(
        models.Tree,
        "brain",
        erased="root branch",
        kept="folder_key commit learned_commit",
        exported=True,
        counted_as="labels",
    ),
    Table(
        models.File,
        "tree__brain",
        erased="path skipped specifiers",
        kept="digest",
        exported=True,
        counted_as="labels",
    ),
    Table(
        models.Symbol,
        "file__tree__brain",
        erased="name",
        kept="kind",
        exported=True,
        counted_as="labels",
    ),
    Table(
        models.Exclusion,
        "repository__brain",
        erased="glob",
        exported=True,
        erasing=Erasing.MASK,
        counted_as="labels",
    ),
    Table(
        models.Branch,
        "repository__brain",
        erased="name",
        kept="clone base changes",
        erasing=Erasing.DELETE,
    ),
]

_INDEX = [
    Table(models.IndexPartition, "brain", erased="environment", kept="shared_by"),
    Table(
        models.Entry,
        "partition__brain",
        erased="folder",
        derived="author link_keys excerpt",
        exported=True,
    ),
    Table(models.Posting, "partition__brain", derived="term"),
    Table(models.TermCount, "partition__brain", derived="term"),
    Table(models.Embedding, "partition__brain", kept="model"),
    Table(models.GraphSummary, "brain", derived="communities"),
    Table(models.Delivery, "task__brain", kept="key subagent occasion"),
    Table(models.Receipt, "task__brain", kept="occasion scores"),
    Table(models.EmbeddingVersion, None, kept="model"),
]

_POLICIES = [
    Table(
        models.CapturePolicy,
        "brain",
        erased="excluded_tools excluded_paths",
        kept="excluded_kinds",
        exported=True,
        erasing=Erasing.MASK,
        counted_as="labels",
    ),
    Table(
        models.ModelPolicy,
        "brain",
        erased="last_error",
        kept="model may_send",
        exported=True,
        unexported="last_error",
        counted_as="labels",
    ),
    Table(models.ModelWork, "brain", kept="set_aside_for"),
    Table(models.Provider, None, kept="name protocol base_url sealed_key"),
    Table(models.ProviderGrant, None, kept="allowed_models"),
]

TABLES = [*_EVIDENCE, *_CLAIMS, *_TREES, *_INDEX, *_POLICIES]
