from typing import Any

from django.http import HttpRequest

from brains.access import visible_brains
from brains.portal import signed_in


class InSharedBrain:
    """Autocomplete offers only these Brains, but the form would take any id."""

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        if db_field.name == "brain":
            options["queryset"] = visible_brains(signed_in(request)).filter(owner=None)
        return super().formfield_for_foreignkey(db_field, request, **options)  # type: ignore[misc]
