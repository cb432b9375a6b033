"""Django admin, driven as a browser would."""

from django.contrib.auth.models import Permission, User
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from django_q.models import Task as Job


def page_of(model, view="changelist", *args):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{view}", args=args)


def act(browser, action, *rows, **more):
    form = {"action": action, "_selected_action": [row.pk for row in rows], **more}
    return browser.post(page_of(type(rows[0])), form, follow=True)


def grants(prefix, holder, *rows):
    """An inline's fields. A row is (holder, codename), and for a stored one also its fields."""
    stored = sum(len(row) == 3 for row in rows)
    form = {f"{prefix}-TOTAL_FORMS": len(rows), f"{prefix}-INITIAL_FORMS": stored}
    for number, (who, codename, *more) in enumerate(rows):
        permission = Permission.objects.get(codename=codename).pk
        fields = {holder: who.pk, "permission": permission, **dict(*more)}
        form |= {f"{prefix}-{number}-{name}": value for name, value in fields.items()}
    return form


def without_inlines(*prefixes):
    return {f"{prefix}-{n}_FORMS": 0 for prefix in prefixes for n in ("TOTAL", "INITIAL")}


def as_staff(user, *codenames):
    User.objects.filter(pk=user.pk).update(is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=codenames))
    browser = Client()
    browser.force_login(user)
    return browser


def finished_job(*, success, at=None, **fields):
    at = at or timezone.now()
    fields = {"func": "memory.tasks.sweep", "name": "a-job", **fields}
    key = f"{Job.objects.count():032}"
    return Job.objects.create(id=key, started=at, stopped=at, success=success, **fields)
