"""An open compiler for AWS NeuronCores, and a simulator to run what it makes.

`jit` takes a JAX function, `compile` takes an exported model, and `load` reads what either saved. With
`JAX_PLATFORMS=floe`, JAX itself runs on Floe, and `trace` gathers the time. Every result and
every latency comes from the simulator: nothing runs on a device.
"""

import importlib
from typing import TYPE_CHECKING

from . import _fork, _native

__version__ = _native.VERSION

# Each name is imported when it is first used, since JAX is optional and the commands need not wait for NumPy.
_HOMES = {
    "Comparison": "_compare",
    "Compiled": "_jit",
    "CompileError": "_errors",
    "CompileWarning": "_errors",
    "Diagnostic": "_errors",
    "Error": "_errors",
    "Executable": "_executable",
    "Jitted": "_jit",
    "Kernel": "_kernel",
    "LoadError": "_errors",
    "Lowered": "_jit",
    "OptionError": "_errors",
    "Options": "_options",
    "Profile": "_profile",
    "Runs": "_trace",
    "SimulationError": "_errors",
    "SlowerError": "_errors",
    "TensorType": "_tensors",
    "Trace": "_trace",
    "compare": "_compare",
    "compile": "_compile",
    "emit": "_compile",
    "from_torch": "_torch",
    "jit": "_jit",
    "kernel": "_kernel",
    "load": "_executable",
    "opt_level": "_opt_level",
    "partition": "_compile",
    "seed": "_random",
    "trace": "_trace",
}

if TYPE_CHECKING:
    from ._compare import Comparison as Comparison
    from ._compare import compare as compare
    from ._compile import compile as compile
    from ._compile import emit as emit
    from ._compile import partition as partition
    from ._errors import CompileError as CompileError
    from ._errors import CompileWarning as CompileWarning
    from ._errors import Diagnostic as Diagnostic
    from ._errors import Error as Error
    from ._errors import LoadError as LoadError
    from ._errors import OptionError as OptionError
    from ._errors import SimulationError as SimulationError
    from ._errors import SlowerError as SlowerError
    from ._executable import Executable as Executable
    from ._executable import load as load
    from ._jit import Compiled as Compiled
    from ._jit import Jitted as Jitted
    from ._jit import Lowered as Lowered
    from ._jit import jit as jit
    from ._kernel import Kernel as Kernel
    from ._kernel import kernel as kernel
    from ._opt_level import opt_level as opt_level
    from ._options import Options as Options
    from ._profile import Profile as Profile
    from ._random import seed as seed
    from ._tensors import TensorType as TensorType
    from ._torch import from_torch as from_torch
    from ._trace import Runs as Runs
    from ._trace import Trace as Trace
    from ._trace import trace as trace
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'floe' has no attribute '{name}'")
        try:
            # A child would wait for ever for a module that another thread of its parent was importing.
            with _fork.kept_out():
                return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
        except ModuleNotFoundError as error:
            if error.name != "jax":
                raise
            raise ModuleNotFoundError(f"floe.{name} needs JAX: pip install jax", name="jax") from None

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
