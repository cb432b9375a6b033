from typing import Any

from django.contrib.admin import AdminSite
from django.contrib.auth import REDIRECT_FIELD_NAME
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.decorators import method_decorator

from brains.errors import Forbidden


class Console(AdminSite):
    site_header = "Recollect administration"
    site_title = "Recollect"
    index_title = "Administration"

    @method_decorator(login_not_required)
    def login(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        """Hand sign-in to allauth, so that its rate limits guard admin too."""
        index = reverse("admin:index")
        if not request.user.is_authenticated:
            return redirect_to_login(request.GET.get(REDIRECT_FIELD_NAME, index))
        if not self.has_permission(request):
            raise Forbidden("Administration is for staff accounts. Ask an administrator.")
        return redirect(index)
