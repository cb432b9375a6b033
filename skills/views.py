"""The portal's pages for skills."""

import base64
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import Forbidden, Invalid, NotFound, StateConflict, TooLarge
from brains.core.invisible import spell_invisible
from brains.core.operation import Operation, invoke
from brains.core.portal import add_refusal, filters_from, in_brain
from skills import operations
from skills.forms import EditForm, ScopeForm, UploadForm, WriteForm
from skills.models import Skill
from skills.revisions import digest_of
from skills.schemas import AssetOutput, PublishOutput, SkillDetailOutput, SkillOutput


class _Decision(NamedTuple):
    operation: Operation[Any, SkillOutput]
    news: str
    # What the form sends beside the skill's name.
    fields: tuple[str, ...] = ()


class _File(NamedTuple):
    path: str
    text: str | None
    asset: AssetOutput | None

    @property
    def label(self) -> str:
        return _spelled_out(self.path)


class _Preview(NamedTuple):
    outcome: PublishOutput
    # A digest of all that was shown, so that a confirmation covers nothing else.
    key: str


_DECISIONS = {
    "enable": _Decision(operations.ENABLE, "Enabled."),
    "disable": _Decision(operations.DISABLE, "Disabled. Hosts lose it with their next prompt."),
    "discard": _Decision(operations.DISCARD, "Discarded."),
    "delete": _Decision(operations.DELETE, "Deleted. Hosts lose it with their next prompt."),
    "rollback": _Decision(operations.ROLLBACK, "Rolled back.", ("revision",)),
    "rename": _Decision(operations.RENAME, "Renamed.", ("to",)),
    "approve": _Decision(operations.APPROVE, "Approved.", ("revision", "digest")),
    "reject": _Decision(operations.REJECT, "Rejected.", ("revision",)),
}
_WAITS = "Revision {} waits for another manager's approval."


@in_brain
def skills(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "skills": invoke(operations.LIST, actor, {"all": True}).items,
        "scripts": invoke(operations.SCRIPTS, actor, {}),
    }
    return render(request, "skills/skills.html", context)


@in_brain
def skill(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    which = {"name": name, **filters_from(request, "revision")}
    shown = invoke(operations.INSPECT, actor, which)
    policy = invoke(operations.SCRIPTS, actor, {})
    is_latest = shown.revision == shown.latest
    live_has_scripts = any(each.number == shown.live and each.approval for each in shown.revisions)
    is_withheld = live_has_scripts and not policy.allowed
    context: dict[str, Any] = {
        "skill": shown,
        "latest": shown if is_latest else invoke(operations.INSPECT, actor, {"name": name}),
        "scripts": policy,
        "is_withheld": is_withheld,
        # The revision that agents get now, or 0.
        "offered": shown.live if shown.status == Skill.Status.PUBLISHED and not is_withheld else 0,
    }
    if "changes" in request.GET:
        diff = invoke(operations.DIFF, actor, which)
        changes = {_spelled_out(path): _spelled_out(text) for path, text in diff.files.items()}
        context |= {"diff": diff, "diffs": changes}
    else:
        context["files"] = _files_of(shown)
    return render(request, "skills/skill.html", context)


@in_brain
def download(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    which = {"name": name, **filters_from(request, "revision", "path")}
    if "path" not in which:
        return redirect("skill", actor.brain.slug, name)
    data = base64.b64decode(invoke(operations.DOWNLOAD, actor, which).content_base64)
    attachment = content_disposition_header(True, which["path"].rpartition("/")[2])
    headers = {"Content-Disposition": attachment, "Content-Type": "application/octet-stream"}
    return HttpResponse(data, headers=headers)


@in_brain
def scripts(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        opts_in = "opt_in" in request.POST
        operation: Operation[Any, Any] = operations.OPT_IN if opts_in else operations.OPT_OUT
        try:
            invoke(operation, actor, {"device": request.POST.get("device")})
        except StateConflict as error:
            messages.error(request, error.message)
        else:
            news = "Opted in." if opts_in else "Opted out. The copies go with its next prompt."
            messages.success(request, news)
        return redirect(request.get_full_path())
    context = {
        "scripts": invoke(operations.SCRIPTS, actor, {}),
        "skills": [each for each in invoke(operations.LIST, actor, {}).items if each.has_scripts],
        "asking": request.GET.get("device"),
    }
    return render(request, "skills/scripts.html", context)


@in_brain
def write(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    form = WriteForm(request.POST or None)
    outcome = None
    if form.is_valid():
        files = {form.cleaned_data["path"]: form.cleaned_data["text"]}
        outcome = _publish(request, actor, form, files=files, base_revision=0, **form.scope())
    return _respond(request, actor, "skills/write.html", outcome, form=form)


@in_brain
def edit(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    actor.require(Right.MANAGE)
    shown = invoke(operations.INSPECT, actor, {"name": name})
    path = request.GET.get("path") or next(iter(shown.files))
    if path not in shown.files:
        raise NotFound(f"{name} has no such file. Its page lists them.")
    initial = {**dict(shown), "path": path, "text": shown.files[path], "after": shown.revision}
    form = EditForm(request.POST or None, initial=initial)
    outcome = None
    if form.is_valid():
        change = {"name": name, "files": {path: form.cleaned_data["text"]}, "patch": True}
        base = form.cleaned_data["after"]
        outcome = _publish(request, actor, form, **change, base_revision=base, **form.scope())
        if form.errors:
            # Its author has now been told of the newer revision, and may overrule it.
            form.data = request.POST.dict() | {"after": shown.revision}
    return _respond(request, actor, "skills/write.html", outcome, form=form, skill=shown, path=path)


@in_brain
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    allowed = invoke(operations.SCRIPTS, actor, {}).allowed
    sent = (request.POST, request.FILES) if request.method == "POST" else ()
    form = UploadForm(*sent, scripts=allowed)
    outcome = None
    if form.is_valid():
        outcome = _publish(request, actor, form, **form.arguments())
        form.hold_files()
    return _respond(request, actor, "skills/upload.html", outcome, form=form, scripts=allowed)


@require_POST
@in_brain
def decide(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    action, slug = request.POST.get("action", ""), actor.brain.slug
    if action not in _DECISIONS:
        raise Invalid(f"Choose one of {', '.join(_DECISIONS)}.")
    operation, news, fields = _DECISIONS[action]
    actor.require(operation.right)
    arguments = {field: request.POST.get(field) for field in fields}
    try:
        decided = invoke(operation, actor, {"name": name, **arguments})
    except (StateConflict, Forbidden, Invalid) as error:
        messages.error(request, error.message)
        return redirect("skill", slug, name)
    if (
        action in ("rollback", "rename")
        and decided.has_scripts
        and decided.live != decided.revision
    ):
        news = _WAITS.format(decided.revision)
    messages.success(request, news)
    is_gone = action in ("discard", "delete")
    return redirect("skills", slug) if is_gone else redirect("skill", slug, decided.name)


@require_POST
@in_brain
def draft(request: HttpRequest, actor: Actor, claim_id: UUID) -> HttpResponse:
    drafted = invoke(operations.DRAFT, actor, {"claim": claim_id})
    messages.success(request, "Drafted. Only managers see it until you publish it.")
    return redirect("skill", actor.brain.slug, drafted.name)


def _files_of(shown: SkillDetailOutput) -> list[_File]:
    assets = {asset.path: asset for asset in shown.assets}
    texts = [
        _File(path, _spelled_out(text) if shown.has_scripts else text, assets.get(path))
        for path, text in shown.files.items()
    ]
    return texts + [_File(asset.path, None, asset) for asset in shown.assets if asset.binary]


def _spelled_out(text: str) -> str:
    """Spell out what shows as nothing or reorders a line, and so could hide code."""
    return spell_invisible(text, keep="\t")


def _publish(
    request: HttpRequest, actor: Actor, form: ScopeForm, **arguments: Any
) -> PublishOutput | _Preview | None:
    """Publish, or return a preview if there is anything that the user has not seen."""
    try:
        preview = invoke(operations.PUBLISH, actor, arguments | {"preview": True})
        key = digest_of([preview.model_dump(mode="json"), form.scope()])
        replaces_unseen = "base_revision" not in arguments and preview.changes
        if "previewed" in request.POST:
            is_seen = "confirmed" in request.POST and request.POST["previewed"] == key
        else:
            will_wait = preview.changed and preview.waiting
            is_seen = not (preview.warnings or will_wait or replaces_unseen)
        if not is_seen:
            return _Preview(preview, key)
        base = preview.revision - 1 if preview.changed else preview.revision
        published = invoke(operations.PUBLISH, actor, arguments | {"base_revision": base})
    except (StateConflict, Invalid, TooLarge) as error:
        add_refusal(form, error)
        return None
    news = _WAITS if published.waiting else "Published revision {}."
    messages.success(
        request, news.format(published.revision) if published.changed else "Nothing is new."
    )
    return published


def _respond(
    request: HttpRequest,
    actor: Actor,
    page: str,
    outcome: PublishOutput | _Preview | None,
    **context: Any,
) -> HttpResponse:
    if isinstance(outcome, PublishOutput):
        return redirect("skill", actor.brain.slug, outcome.name)
    if outcome:
        context |= {"preview": outcome.outcome, "preview_key": outcome.key}
    return render(request, page, context)
