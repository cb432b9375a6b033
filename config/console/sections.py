"""The index, grouped by what an administrator does."""

from typing import Any

from django.urls import reverse
from django.utils.text import slugify

# Models in the order shown. An app's label stands for those of its models that are not named.
_SECTIONS = {
    "People": "auth.user auth.group brains.device brains.token",
    "Sign-in": "socialaccount brains.groupmapping brains.invitation",
    "Brains and policies": "brains.brain memory.brainpolicies brains.repository memory.predicate",
    "Models": "memory.provider memory.modelpolicy memory.spend memory.generation",
    "Tools": "tools.toolgroup tools.connection tools.runner tools.vault tools.call tools",
    "Knowledge": "memory.claim memory.source memory.passage memory.tree skills memory",
    "Jobs": "django_q.ormq django_q.failure django_q.success django_q.schedule",
    "Records": "brains.auditevent brains.tombstone brains.task",
}
_PLACES = {
    label: (title, rank)
    for title, labels in _SECTIONS.items()
    for rank, label in enumerate(labels.split())
}


def group_by_purpose(apps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Takes and gives the shape of admin's app list. An unknown app keeps a section of its own."""
    sections: dict[str, list[tuple[int, Any]]] = {title: [] for title in _SECTIONS}
    for app in apps:
        for entry in app["models"]:
            fallback = _PLACES.get(app["app_label"], (str(app["name"]), 0))
            title, rank = _PLACES.get(entry["model"]._meta.label_lower, fallback)
            sections.setdefault(title, []).append((rank, entry))
    return [
        {
            "name": title,
            "app_label": slugify(title),
            "app_url": f"{reverse('admin:index')}#{slugify(title)}",
            "models": [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])],
        }
        for title, ranked in sections.items()
        if ranked
    ]


def locate(sections: list[dict[str, Any]], path: str) -> dict[str, Any] | None:
    """The section and the list that a page lies under, for its breadcrumbs."""
    for section in sections:
        for entry in section["models"]:
            if entry["admin_url"] and path.startswith(entry["admin_url"]):
                return {"section": section, "list": entry}
    return None
