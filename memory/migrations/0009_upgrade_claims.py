from collections import defaultdict
from typing import Any

from django.db import migrations
from django.db.models import Prefetch

from memory.upgrades import Quote, code_of, derive_fields

BATCH = 500


def upgrade_claims(apps: Any, schema_editor: Any) -> None:
    claims, citations = apps.get_model("memory", "Claim"), apps.get_model("memory", "Citation")
    for model in (claims, apps.get_model("memory", "Revision")):
        reasons = model.objects.order_by().values_list("reason", flat=True).distinct()
        by_code = defaultdict(list)
        for reason in reasons:
            by_code[code_of(reason)].append(reason)
        for code in filter(None, by_code):
            model.objects.filter(reason__in=by_code[code]).update(reason_code=code)

    founding = Prefetch("citations", citations.objects.filter(is_repetition=False))
    by_fields = defaultdict(list)
    for claim in claims.objects.prefetch_related(founding).iterator(BATCH):
        quotes = [Quote(row.kind, row.origin, row.quote) for row in claim.citations.all()]
        by_fields[tuple(derive_fields(claim, quotes).items())].append(claim.pk)
    for fields, ids in by_fields.items():
        for start in range(0, len(ids), BATCH):
            claims.objects.filter(pk__in=ids[start : start + BATCH]).update(**dict(fields))


class Migration(migrations.Migration):
    dependencies = [("memory", "0008_claim_basis_and_codes")]

    operations = [migrations.RunPython(upgrade_claims, migrations.RunPython.noop)]
