from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from brains.activity import operations, schemas, selectors
from brains.activity.spreadsheet import as_csv
from brains.actors import Actor, Surface
from brains.errors import Invalid
from brains.operation import invoke, parse
from brains.portal import filters_from, in_brain, render_page_or_fragment

_FILTERS = ("action", "user", "surface", "since", "until")


@in_brain
def activity(request: HttpRequest, actor: Actor) -> HttpResponse:
    context: dict[str, object] = {"families": selectors.families(actor), "surfaces": list(Surface)}
    try:
        filters = filters_from(request, *_FILTERS, "cursor")
        context["listing"] = invoke(operations.LIST, actor, filters)
    except Invalid as error:
        context["problem"] = error.message
    return render_page_or_fragment(request, "activity/log.html", "activity/_events.html", context)


@in_brain
def export(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = parse(schemas.Filters, filters_from(request, *_FILTERS))
    disposition = content_disposition_header(True, f"{actor.brain.slug}-activity.csv")
    return HttpResponse(
        as_csv(selectors.all_events(actor, filters)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": disposition},
    )
