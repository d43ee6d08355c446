"""Public names that load on first use, since PyMC and pandas take seconds to import."""

from collections.abc import Callable, Mapping
from importlib import import_module


def on_first_use(package: str, homes: Mapping[str, str]) -> Callable[[str], object]:
    """A module's ``__getattr__``, from each name's home within the package. A subpackage is its own home.

    Assign it outside ``TYPE_CHECKING`` only: a type checker that sees it accepts every misspelt name.
    """

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = import_module(f"{package}.{homes[name]}")
        return home if homes[name] == name else getattr(home, name)

    return load
