"""What the portal's forms for tools share."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from django import forms

# An operation begins each fault with the path of its argument, such as `oauth.client_id: `.
_ARGUMENT = re.compile(r"(?:^|; )([a-z_]+(?:\.[^\s:]+)*): ")
_MISMATCH = "String should match pattern"


class OperationForm(forms.Form):
    """Shows an operation's refusal with the form's labels in place of the names of arguments."""

    # The field for each argument that has another name.
    field_for: ClassVar[Mapping[str, str]] = {}

    def add_error(self, field: str | None, error: Any) -> None:
        if field is None and isinstance(error, str) and _ARGUMENT.match(error):
            parts = _ARGUMENT.split(error)
            faults = map(self._reword, parts[1::2], parts[2::2])
            # An argument that may take several forms has a fault for each of them.
            error = list(dict.fromkeys(faults))
        super().add_error(field, error)

    def _reword(self, path: str, fault: str) -> str:
        """Put the label of the argument's field, if it has one, before the fault."""
        sentence = f"{fault.rstrip('.')}."
        for argument in reversed(path.split(".")):
            if (name := self.field_for.get(argument, argument)) in self.fields:
                if fault.startswith(_MISMATCH):
                    sentence = str(self.fields[name].error_messages.get("invalid", sentence))
                return f"{self[name].label}: {sentence}"
        return sentence
