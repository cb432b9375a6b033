"""What it takes to read YAML that a user wrote."""

import yaml

# PyYAML raises the last two for an escape that is no character.
BAD_YAML = (yaml.YAMLError, RecursionError, OverflowError, ValueError)


def has_alias(source: str) -> bool:
    """Return whether it has an alias, with which a few lines can stand for gigabytes."""
    return any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(source, yaml.BaseLoader))
