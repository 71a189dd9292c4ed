"""The operators, a module for each family. Importing them fills `definition.OPERATORS`."""

import pkgutil
from importlib import import_module

for _family in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_family.name}")
