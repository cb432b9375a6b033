"""Upgrades repositories of format version 1, for both the migration and imports."""

from typing import Any

from recollect_client._shared.remotes import normalise_remote


def upgrade_repositories(aliases: Any) -> None:
    """Store root commits, and add each alias in the form that clients now send."""
    for alias in list(aliases.select_related("repository").order_by("pk")):
        if alias.key.startswith("root:"):
            alias.repository.root_commit = alias.key.removeprefix("root:")[:64]
            alias.repository.save(update_fields=["root_commit"])
        aliases.get_or_create(
            brain_id=alias.brain_id,
            key=normalise_remote(alias.key)[:300],
            defaults={"repository": alias.repository},
        )
