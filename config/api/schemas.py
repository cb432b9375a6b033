from pydantic.json_schema import CoreModeRef, CoreRef, DefsRef, GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema


class CompactSchema(GenerateJsonSchema):
    """Leaves out titles that only repeat a field's name, because agents pay for each token."""

    def get_defs_ref(self, core_mode_ref: CoreModeRef) -> DefsRef:
        """Name `Token.Kind` TokenKind, so that moving or adding a class renames no schema."""
        ref, mode = core_mode_ref
        path, _, identity = ref.partition(":")
        name = "".join(part for part in path.split(".") if not part.islower())
        return super().get_defs_ref((CoreRef(f"{name}:{identity}"), mode))

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        generated = super().default_schema(schema)
        if generated.get("default", ...) is None:
            del generated["default"]
        return generated
