"""Which Brains may spend which providers' keys, on which models and how far."""

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils import timezone

from brains import audit
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden, Invalid
from brains.models import Brain
from memory.learning.worker import release_claims
from memory.models import ModelPolicy, Provider, ProviderGrant


def grants_of(brain: Brain) -> dict[str, ProviderGrant]:
    """Return a Brain's grants by provider name. Its own overrides one to all personal Brains."""
    applies = Q(brain=brain) | Q(for_personal_brains=True) if brain.is_personal else Q(brain=brain)
    grants = ProviderGrant.objects.filter(applies).order_by("provider", "-for_personal_brains")
    return {grant.provider.name: grant for grant in grants.select_related("provider")}


def lock_grants() -> None:
    advisory_lock(Lock.PROVIDERS)


def may_grant(user: User, provider: Provider | None) -> bool:
    return user.is_superuser or bool(provider and user.has_perm("memory.grant_provider", provider))


def check_within_grant(policy: ModelPolicy) -> None:
    grant = grants_of(policy.brain).get(policy.provider.name) if policy.provider else None
    if grant is None or not policy.model:
        raise Invalid("Choose a provider and a model before you turn learning with a model on.")
    if not grant.allows(policy.model):
        models = ", ".join(grant.allowed_models)
        raise Invalid(f"This Brain may use only these models of {grant.provider}: {models}.")
    if policy.daily_tokens > grant.daily_tokens:
        raise Invalid(
            f"This Brain may spend at most {grant.daily_tokens:,} tokens a day with "
            f"{grant.provider}. Lower its budget, or ask an administrator for more."
        )


def save_grant(user: User, grant: ProviderGrant) -> None:
    if not may_grant(user, grant.provider):
        raise Forbidden(f"You may not grant {grant.provider}. Ask a superuser.")
    lock_grants()
    before = ProviderGrant.objects.filter(pk=grant.pk).first()
    if before and before.brain_id != grant.brain_id:
        # Another Brain's grant is another grant, in the log and for a restore.
        revoke_grant(user, before)
        grant.pk = before = None
    grant.save()
    changes = audit.changes(_audit_details(before) if before else {}, _audit_details(grant))
    audit.record_by(user, "provider.grant", grant, provider=grant.provider.name, **changes)
    _fit_policies_to_grants(grant.provider)


def revoke_grant(by: User | None, grant: ProviderGrant) -> None:
    if by and not may_grant(by, grant.provider):
        raise Forbidden(f"You may not take {grant.provider} back. Ask a superuser.")
    lock_grants()
    _end_grant(by, grant)
    _fit_policies_to_grants(grant.provider)


def delete_providers(by: User, providers: QuerySet[Provider]) -> None:
    lock_grants()
    for provider in providers:
        for grant in provider.grants.all():
            _end_grant(by, grant)
        _fit_policies_to_grants(provider)
        provider.delete()


def _end_grant(by: User | None, grant: ProviderGrant) -> None:
    # A restore learns from this event that the grant must not come back.
    audit.record_by(by, "provider.revoke", grant, provider=grant.provider.name)
    grant.delete()


def _audit_details(grant: ProviderGrant) -> dict[str, object]:
    personal = {"personal_brains": True} if grant.for_personal_brains else {}
    return {"models": grant.allowed_models or "any", "daily_tokens": grant.daily_tokens, **personal}


def _fit_policies_to_grants(provider: Provider) -> None:
    """Lower each budget to its grant's, and turn off what no grant allows any more."""
    policies = ModelPolicy.objects.filter(provider=provider, enabled=True)
    for policy in policies.select_related("brain"):
        grant = grants_of(policy.brain).get(provider.name)
        if grant and grant.allows(policy.model):
            policy.daily_tokens = min(policy.daily_tokens, grant.daily_tokens)
            policy.save(update_fields=["daily_tokens"])
            continue
        policy.enabled, policy.last_error_at = False, timezone.now()
        policy.last_error = f"An administrator took back the use of this model of {provider}."
        policy.save(update_fields=["enabled", "last_error", "last_error_at"])
        release_claims(policy.brain.model_work.all())
