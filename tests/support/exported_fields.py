"""What becomes of every model and field. docs/administer.md gives users a summary."""

# Each model's way to its Brain, the fields that a round trip keeps, and those that it does not.
KEPT = {
    "brains.Brain": (
        "pk",
        "name description share_sessions checkpoints review_findings briefing_bytes "
        "prompt_bytes action_bytes recall_threshold created_at",
        "slug former_slugs owner sharing_changed_at",
    ),
    "brains.Repository": ("brain", "key root_commit is_distinct created_at", ""),
    "brains.RepositoryAlias": ("brain", "repository key", ""),
    "memory.Exclusion": ("repository__brain", "repository user glob", ""),
    "memory.CapturePolicy": (
        "brain",
        "excluded_kinds excluded_tools excluded_paths max_characters retention_days",
        "applied",
    ),
    "memory.ModelPolicy": (
        "brain",
        "model may_send daily_tokens",
        "enabled provider last_success_at last_error last_error_at failures paused_until "
        "leased_until was_cut_off",
    ),
    "memory.Predicate": ("brain", "name description multi_valued", ""),
    "memory.Source": (
        "brain",
        "kind title ref path tree version digest by_agent author repository environment "
        "created_at replaced_at shared_by",
        "device",
    ),
    "memory.Session": (
        "source__brain",
        "source task host branch passage_count learned_count learn_due_at last_event_at ended_at "
        "received_at expired_at",
        "reaches_personal_brain",
    ),
    "brains.Task": (
        "session__source__brain",
        "user session_key",
        "title branch folder created_at closed_at",
    ),
    "runners.Coverage": ("task__session__source__brain", "task live_turns backfilled_until", ""),
    "memory.Passage": (
        "source__brain",
        "source position kind origin text ref speaker at line page heading commit copies "
        "branch event_id target succeeded",
        "",
    ),
    "memory.Claim": (
        "brain",
        "kind text revision fingerprint terms subject predicate value pinned status reason origin "
        "author repository environment valid_from valid_until restated_at superseded_by replaces "
        "learned_from task created_at reviewed_at trusted_at reason_code basis applies_when files "
        "standing by_retired_rule use_count last_needed_at folder branch",
        "device awaits_comparison",
    ),
    "memory.Revision": (
        "claim__brain",
        "claim number action text status reason reason_code user created_at",
        "",
    ),
    "memory.Citation": (
        "claim__brain",
        "claim source passage quote ref kind origin succeeded is_repetition is_gone at "
        "is_corrected",
        "",
    ),
    "memory.Anchor": (
        "claim__brain",
        "claim citation path commit branch line text whole_lines copies is_gone is_dismissed",
        "",
    ),
    "memory.Feedback": (
        "claim__brain",
        "claim user verdict reason by_agent is_dismissed created_at",
        "task",
    ),
    "memory.Conflict": ("claim__brain", "claim other", ""),
    "memory.Page": ("brain", "slug parent lifted_from source deleted_at", ""),
    "memory.PageRevision": ("page__brain", "source page slug text note", ""),
    "memory.PageLink": ("page__brain", "page slug", ""),
    "memory.Tree": (
        "brain",
        "repository folder_key root author by_agent commit branch finished_at learned_commit "
        "learned_at",
        "",
    ),
    "memory.File": ("tree__brain", "tree path digest source skipped specifiers", ""),
    "memory.Symbol": ("file__tree__brain", "file name kind line", ""),
    "memory.Import": ("file__tree__brain", "file target", ""),
    "memory.Entry": (
        "partition__brain",
        "claim passage source position author trusted link_keys folder since until excerpt length",
        "partition embedding_version",
    ),
    "skills.Skill": ("brain", "name kind status revision drafted_from", ""),
    "skills.Revision": (
        "skill__brain",
        "skill number description files digest repository environment restores author created_at",
        "",
    ),
}

LEFT_OUT = {
    "made again": "brains.TaskScope memory.IndexPartition memory.Posting "
    "memory.TermCount memory.Embedding "
    "memory.EmbeddingVersion memory.GraphSummary memory.Branch",
    "access": "brains.UserRole brains.GroupRole brains.GroupMapping brains.Invitation "
    "brains.Device brains.Token brains.BrowserSession runners.Pairing "
    "memory.ProviderGrant memory.ProviderKeeper",
    "secrets and addresses": "memory.Provider tools.ToolGroup tools.UserGrant tools.TeamGrant "
    "tools.Runner tools.Connection tools.Tool tools.Call tools.Vault tools.VaultPrefix",
    "this installation's records": "brains.AuditEvent brains.Tombstone brains.StoredResult "
    "installation.Installation "
    "memory.Decision memory.Change memory.Delivery memory.Receipt memory.Spend "
    "memory.Use skills.Installation",
    "work in progress": "memory.ModelWork skills.Briefing coordination.Presence "
    "coordination.Alert coordination.Note",
}
