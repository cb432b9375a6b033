from typing import TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet

from brains.errors import Invalid
from brains.shapes import PageInput

RowT = TypeVar("RowT", bound=Model)


def newest_first(
    rows: QuerySet[RowT], page: PageInput, *, by: str = "created_at"
) -> tuple[list[RowT], str | None]:
    """One page and the cursor of the next. Rows added meanwhile do not shift the pages."""
    salt = rows.model._meta.label
    if page.cursor:
        try:
            moment, last = signing.loads(page.cursor, salt=salt)
        except signing.BadSignature:
            raise Invalid("cursor: Pass the `next` of the previous page, unchanged.") from None
        rows = rows.filter(Q(**{f"{by}__lt": moment}) | Q(**{by: moment, "pk__lt": last}))
    found = list(rows.order_by(f"-{by}", "-pk")[: page.limit + 1])
    if len(found) <= page.limit:
        return found, None
    edge = found[page.limit - 1]
    return found[:-1], signing.dumps([getattr(edge, by).isoformat(), str(edge.pk)], salt=salt)
