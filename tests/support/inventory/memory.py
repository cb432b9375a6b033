from django.utils import timezone

from brains.models import Task
from memory.models import Provider, Session
from tests.support.inventory.callers import ANY_PERSON, ANYONE, CURATORS, MANAGERS, SHOP, WRITERS
from tests.support.provider import add_provider

CALLERS = {
    "memory.recall": (ANYONE, lambda own: {"query": "invoices"}),
    "memory.explain": (ANYONE, lambda own: {"query": "invoices"}),
    "memory.contribute": (WRITERS, lambda own: {"text": "Refunds take a day."}),
    "memory.inspect": (ANYONE, lambda own: {"id": own.claim}),
    "memory.list": (ANYONE, lambda own: {}),
    "memory.history": (ANYONE, lambda own: {"id": own.claim}),
    "memory.forget": (WRITERS, lambda own: {"id": own.claim}),
    "memory.feedback": (WRITERS, lambda own: {"id": own.claim, "verdict": "wrong"}),
    "memory.usage": (ANYONE, lambda own: {}),
    "memory.handover": (WRITERS, lambda own: {"goal": "Export"}),
    "memory.predicates": (ANYONE, lambda own: {}),
    "memory.review": (CURATORS, lambda own: {}),
    "memory.ask": (ANYONE, lambda own: {"question": "Who pays invoices?"}),
    "memory.undo": (CURATORS, lambda own: {}),
    "memory.accept": (CURATORS, lambda own: {"id": own.claim}),
    "memory.correct": (CURATORS, lambda own: {"id": own.claim, "text": "Other."}),
    "memory.withdraw": (CURATORS, lambda own: {"id": own.claim, "reason": "Wrong"}),
    "memory.restore": (CURATORS, lambda own: {"id": own.withdrawn}),
    "memory.pin": (CURATORS, lambda own: {"id": own.claim}),
    "memory.curate": (CURATORS, lambda own: {"action": "pin", "claims": [{"id": own.claim}]}),
    "memory.withdraw_learned": (CURATORS, lambda own: {"source": own.source, "reason": "Old"}),
    "memory.receipts": (CURATORS, lambda own: {"id": own.claim}),
    "memory.add_predicate": (MANAGERS, lambda own: {"name": "rota"}),
    "memory.erase": (CURATORS, lambda own: {"id": own.claim}),
    "memory.erase_text": (MANAGERS, lambda own: {"text": "half-even"}),
    "source.erase": (CURATORS, lambda own: {"id": own.source}),
    "policy.inspect": (ANYONE, lambda own: {}),
    "policy.set_capture": (MANAGERS, lambda own: {"retention_days": 7}),
    "policy.set_model": (MANAGERS, lambda own: {"daily_tokens": 50_000}),
    "policy.inspect_recall": (ANYONE, lambda own: {}),
    "policy.set_learning": (MANAGERS, lambda own: {"checkpoints": False}),
    "policy.set_budgets": (MANAGERS, lambda own: {"prompt_bytes": 1000}),
    "policy.set_recall": (MANAGERS, lambda own: {"threshold": 0.4}),
    "policy.retry_model": (MANAGERS, lambda own: {}),
    "source.import": (WRITERS, lambda own: {"title": "Notes", "text": "Tag, then push."}),
    "source.list": (ANYONE, lambda own: {}),
    "source.inspect": (ANYONE, lambda own: {"id": own.source}),
    "source.share": (ANY_PERSON, lambda own: {"id": own.session}),
    "source.stats": (ANYONE, lambda own: {}),
    "memory.graph_explore": (ANYONE, lambda own: {"node": own.claim}),
    "memory.graph_path": (ANYONE, lambda own: {"start": own.claim, "end": own.source}),
    "tree.open": (WRITERS, lambda own: {"folder_key": "notes"}),
    "tree.update": (WRITERS, lambda own: {"id": own.tree}),
    "tree.finish": (WRITERS, lambda own: {"id": own.tree}),
    "tree.forget": (WRITERS, lambda own: {"id": own.tree}),
    "tree.include": (MANAGERS, lambda own: {"id": own.tree, "glob": "hr"}),
    "checkout.inspect": (WRITERS, lambda own: {"repository": SHOP, "clone": "laptop"}),
    "checkout.report": (WRITERS, lambda own: {"repository": SHOP, "clone": "laptop"}),
    "index.status": (ANYONE, lambda own: {}),
}

KEPT = {
    "memory.Exclusion": ("repository__brain", "repository user glob", ""),
    "memory.CapturePolicy": (
        "brain",
        "excluded_kinds excluded_tools excluded_paths max_characters retention_days",
        "applied applied_through",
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
        "reaches_personal_brain quiet_check_at",
    ),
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
}

LEFT_OUT = {
    "made again": "memory.IndexPartition memory.Posting memory.TermCount "
    "memory.Embedding memory.EmbeddingVersion memory.GraphSummary "
    "memory.Branch",
    "access": "memory.ProviderGrant memory.ProviderKeeper",
    "secrets and addresses": "memory.Provider",
    "this installation's records": "memory.Decision memory.Change memory.Delivery memory.Receipt "
    "memory.Spend memory.Use",
    "work in progress": "memory.ModelWork",
}


def add_samples(manager, owned):
    provider = Provider.objects.filter(name="local").first() or add_provider(manager.brain)
    provider.grants.get_or_create(brain=manager.brain)
    manager.api("policy.set_model", enabled=True, provider="local", model="m")
    for person, own in owned.items():
        api, name = own.author.api, str(person.user)
        own.withdrawn = api("memory.contribute", text=f"{name} left.")["id"]
        api("memory.withdraw", id=own.withdrawn, reason="Wrong")
        own.session = str(session_of(person).pk)
        own.claim = api("memory.contribute", text=f"{name} pays invoices.", kind="procedure")["id"]
        own.source = api("source.import", title=name, text="Round half-even.")["id"]
        own.tree = own.author.agent("tree.open", folder_key="notes")["id"]


def session_of(person):
    """Stored directly, since a reader may have one from their time as a writer."""
    task = Task.objects.get(pk=person.api("workspace.start_task")["id"])
    source = person.brain.sources.create(kind="session", title="Rounding", author=person.user)
    Session.objects.create(source=source, task=task, host="codex", last_event_at=timezone.now())
    return source
