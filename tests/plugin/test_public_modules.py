from pkgutil import iter_modules

import recollect_client


def test_only_the_documented_modules_look_public():
    """A module without a leading underscore can never be renamed or removed."""
    names = {module.name for module in iter_modules(recollect_client.__path__)}
    assert {name for name in names if not name.startswith("_")} == {"cli", "client", "results"}
