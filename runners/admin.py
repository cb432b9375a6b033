"""Admin pages for devices and runners."""

from typing import Any

from django.contrib import admin, messages
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from brains.access import visible_brains
from brains.admin.records import TokenInline
from brains.core import admin as base
from brains.core.admin import BrainFilter, Effect, annotation, badge, count_of
from brains.core.portal import signed_in
from brains.models import Device, Role, Token
from runners.devices import revoke_device
from runners.serving.operations import REMOVE
from tools.models import Call, Runner


class RunnerInline(base.ReadOnlyInline):
    model = Runner
    brain_path = "brain"
    fields = ["name", "brain", "version", "seen_at"]


class AccessFilter(base.ConditionFilter):
    title = parameter_name = "access"
    conditions = {
        "live": ("Has live tokens", Q(token_count__gt=0)),
        "revoked": ("Has none", Q(token_count=0)),
    }


@admin.register(Device)
class DeviceAdmin(base.ReadOnly, base.ConsoleAdmin):
    list_display = ["name", "user", "live_tokens", "last_used", "created_at"]
    fields = ["name", "user", "created_at"]
    list_filter = [AccessFilter, "created_at"]
    search_fields = ["name", "user__username"]
    inlines = [TokenInline, RunnerInline]
    actions = ["revoke"]

    live_tokens = annotation("token_count", "Live tokens")
    last_used = annotation("last_used_at", "Last used")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Device]:
        managed = visible_brains(signed_in(request), Role.MANAGER)
        tokens = Token.objects.filter(device=OuterRef("pk"), parent=None, brain__in=managed)
        uses = tokens.order_by(F("last_used_at").desc(nulls_last=True)).values("last_used_at")
        devices = Device.objects.filter(Exists(tokens)).order_by("-created_at")
        live = count_of(tokens.filter(revoked_at=None))
        return devices.annotate(token_count=live, last_used_at=Subquery(uses[:1]))

    @admin.action(description="Revoke the selected devices…", permissions=["administer"])
    def revoke(self, request: HttpRequest, devices: QuerySet[Device]) -> HttpResponse | None:
        if not self.is_confirmed(request):
            return self.ask_to_confirm(
                request,
                devices,
                lambda row: Effect(f"{row} ({row.user})", [f"Live tokens: {row.token_count}"]),
                verb="Revoke",
                warning="Each loses its tokens and runners in every Brain, its user's personal "
                "one included. Its user can pair it again.",
            )
        for device in devices:
            revoke_device(signed_in(request), device)
        self.message_user(request, f"Devices revoked: {len(devices)}.", messages.SUCCESS)
        return None


class OnlineFilter(admin.SimpleListFilter):
    title = parameter_name = "state"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("online", "Online"), ("offline", "Offline")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        lookup = {"online": "seen_at__gt", "offline": "seen_at__lte"}.get(self.value() or "")
        since = timezone.now() - Runner.ONLINE_FOR
        return queryset.filter(**{lookup: since}) if lookup else queryset


@admin.register(Runner)
class RunnerAdmin(base.ReadOnly, base.InBrainAdmin):
    least_role = Role.MANAGER
    list_display = ["__str__", "state", "brain", "operator", "open_calls", "version", "seen_at"]
    fields = ["name", "state", "brain", "device", "operator", "token", "version", "seen_at"]
    list_filter = [OnlineFilter, "version", ("brain", BrainFilter)]
    list_select_related = ["brain", "device__user"]
    search_fields = ["name", "device__name", "device__user__username"]
    ordering = ["-seen_at"]
    actions = ["remove"]

    open_calls = annotation("call_count", "Open calls")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Runner]:
        calls = Call.objects.filter(runner=OuterRef("pk"), finished_at=None)
        rows: QuerySet[Runner] = super().get_queryset(request)
        return rows.annotate(call_count=count_of(calls))

    @admin.display(ordering="seen_at")
    def state(self, runner: Runner) -> str:
        return badge("Online", "good") if runner.is_online else badge("Offline")

    @admin.display(ordering="device__user__username")
    def operator(self, runner: Runner) -> str:
        return runner.device.user.username

    @admin.action(description="Remove the selected runners")
    def remove(self, request: HttpRequest, runners: QuerySet[Runner]) -> None:
        self.invoke_on_each(request, REMOVE, runners)
