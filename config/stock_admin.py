"""Other packages' models in admin, brought under the project's rules."""

from allauth.account.models import EmailAddress
from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin, UserAdmin
from django.contrib.auth.models import Group, User
from django.http import HttpRequest
from django_q.models import Failure, OrmQ, Schedule, Success

from brains.admin_base import Audited, ReadOnly

admin.site.unregister([EmailAddress, Failure, Group, OrmQ, Schedule, Success, User])


@admin.register(User)
class PersonAdmin(Audited, UserAdmin[User]):
    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        # Claims keep their authors, and the confirmation page would list private sessions.
        # Deactivating an account ends its access.
        return False


@admin.register(Group)
class TeamAdmin(Audited, GroupAdmin):
    pass


# Read-only, because a schedule may name any function, and a worker would then run it.
@admin.register(Schedule)
class ScheduleAdmin(ReadOnly, admin.ModelAdmin[Schedule]):
    list_display = ["name", "func", "schedule_type", "next_run"]


@admin.register(Failure, Success)
class JobAdmin(ReadOnly, admin.ModelAdmin[Failure]):
    list_display = ["func", "started", "stopped", "attempt_count"]
    list_filter = ["func"]
    # Not the result: a traceback may quote a private session.
    fields = ["func", "started", "stopped", "attempt_count"]
