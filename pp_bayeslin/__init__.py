"""The answer key for Bayesian regression: exact posteriors, their PyMC twins, and a verdict on anybody's draws.

Every name of `analytic` is available here too. The rest load on first use, since PyMC takes seconds to import.
"""

from importlib import import_module
from typing import Any

import analytic
from analytic import *  # noqa: F403

_HOMES = {
    "read_table": "data",
    "load_dataset": "data",
    "from_formula": "data",
    "to_pymc": "twins",
    "check_model": "twins",
    "exact_from_pymc": "twins",
    "validate": "validation",
    "Result": "validation",
    "check": "checking",
    "write_report": "reports",
    "to_arviz": "draws",
    "check_derivation": "derivations",
    "bench": "benchmark",
    "sbc": "calibration",
    "Target": "targets",
    "get_target": "targets",
}
_MODULES = ("plots", "testing")

__all__ = [*analytic.__all__, *_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
