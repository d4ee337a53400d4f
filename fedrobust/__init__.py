"""One-round federated robust kernel regression."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedrobust.coordinator.model import Model as Model
    from fedrobust.coordinator.outputs import write_results as write_results
    from fedrobust.estimator import RobustKernelRegressor as RobustKernelRegressor
    from fedrobust.public.errors import InputError as InputError
    from fedrobust.public.study import Study as Study
    from fedrobust.simulation import simulate as simulate
    from fedrobust.site.policy import Policy as Policy
    from fedrobust.tables.reading import Reading as Reading

# Loaded on first use: the command line starts without numpy, Polars or Flower.
_HOMES = {
    "InputError": "public.errors",
    "Model": "coordinator.model",
    "Policy": "site.policy",
    "Reading": "tables.reading",
    "RobustKernelRegressor": "estimator",
    "Study": "public.study",
    "simulate": "simulation",
    "write_results": "coordinator.outputs",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fedrobust' has no attribute {name!r}")
    return getattr(import_module(f"fedrobust.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    # help() loads every name listed here, so the optional one is listed only where it can load.
    return sorted(name for name, home in _HOMES.items() if home != "estimator" or find_spec("sklearn"))
