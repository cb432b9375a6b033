"""The admin site, with an index that is grouped by what an administrator does."""

from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.auth import REDIRECT_FIELD_NAME
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.contrib.contenttypes.models import ContentType
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import path, reverse
from django.utils.decorators import method_decorator
from django.utils.text import slugify

from brains.core.errors import Forbidden
from brains.core.portal import signed_in
from config.apps import register_admin_pages
from config.console.health import describe_database, pending_migrations, run_checks
from config.exports.admin import import_page

# Models in the order shown. An app's label stands for those of its models that are not named.
_SECTIONS = {
    "People": "auth.user auth.group brains.device brains.token",
    "Sign-in": "socialaccount brains.groupmapping brains.invitation",
    "Brains and policies": "brains.brain memory.brainpolicies brains.repository memory.predicate",
    "Models": "memory.provider memory.modelpolicy memory.spend memory.embeddingversion",
    "Tools": "tools.toolgroup tools.connection tools.runner tools.vault tools.call tools",
    "Knowledge": "memory.claim memory.source memory.passage memory.tree skills memory",
    "Wiki": "memory.comment memory.proposal memory.mark",
    "Jobs": "django_q.ormq django_q.failure django_q.success django_q.schedule",
    "Records": "brains.auditevent brains.tombstone brains.task",
}
_PLACES = {
    label: (title, rank)
    for title, labels in _SECTIONS.items()
    for rank, label in enumerate(labels.split())
}


class Console(AdminSite):
    site_header = "Recollect administration"
    site_title = "Recollect"
    index_title = "Administration"

    @method_decorator(login_not_required)
    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        """Hand sign-in to allauth, so that its rate limits guard admin too."""
        index = reverse("admin:index")
        if not request.user.is_authenticated:
            return redirect_to_login(request.GET.get(REDIRECT_FIELD_NAME, index))
        if not self.has_permission(request):
            raise Forbidden("Administration is for staff accounts. Ask an administrator.")
        return redirect(index)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> Any:
        """Redirect to allauth's page. The stock one has no rate limit, and leaves no audit row."""
        return redirect("account_change_password")

    def get_urls(self) -> list[Any]:
        register_admin_pages()
        return [
            path("import/", self.admin_view(import_page), name="import_brain"),
            path("database/", self.admin_view(self.database), name="database"),
            # Ahead of the stock route, which gives away the address, and so the name, of any row.
            path("r/<path:content_type_id>/<path:object_id>/", self.admin_view(self.to_portal)),
            *super().get_urls(),
        ]

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        apps = super().get_app_list(request, app_label)
        for entry in (entry for app in apps for entry in app["models"]):
            heading = getattr(self.get_model_admin(entry["model"]), "heading", "")
            entry["name"] = heading or entry["name"]
        return _group_by_purpose(apps)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        context = super().each_context(request)
        return context | {"place": _locate(context["available_apps"], request.path)}

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        """Redirect to the index, which is arranged by purpose and not by app."""
        return redirect("admin:index")

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        user = signed_in(request)
        checks = run_checks(user) if user.is_superuser else []
        return super().index(request, {"checks": checks, **(extra_context or {})})

    def database(self, request: HttpRequest) -> HttpResponse:
        if not signed_in(request).is_superuser:
            raise Forbidden("The installation's health is for superusers.")
        facts = {"database": describe_database(), "pending": pending_migrations()}
        context = {**self.each_context(request), "title": "Database", **facts}
        return TemplateResponse(request, "admin/database.html", context)

    def to_portal(self, request: HttpRequest, content_type_id: str, object_id: str) -> HttpResponse:
        """Redirect to a row's page in the portal, if the user may see the row."""
        if not content_type_id.isdecimal():
            raise Http404
        model = get_object_or_404(ContentType, pk=content_type_id).model_class()
        if model is None or not self.is_registered(model):
            raise Http404
        model_admin = self.get_model_admin(model)
        row: Any = model_admin.get_object(request, object_id)
        if hasattr(row, "get_absolute_url") and model_admin.has_view_permission(request, row):
            return redirect(row.get_absolute_url())
        raise Http404


def _group_by_purpose(apps: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Regroup admin's app list into `_SECTIONS`. An unknown app keeps a section of its own."""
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


def _locate(sections: list[dict[str, Any]], path: str) -> dict[str, Any] | None:
    """Return the section and the list that a page belongs to, for its breadcrumbs."""
    for section in sections:
        for entry in section["models"]:
            if entry["admin_url"] and path.startswith(entry["admin_url"]):
                return {"section": section, "list": entry}
    return None
