"""The simulated latency of generated code, against the roofline."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import ml_dtypes
from command import Executable
from models import MODELS, Model, product
from table import Table

ENGINES = {"tensor": "Tensor", "vector": "Vector", "scalar": "Scalar", "gpsimd": "GpSimd", "sync": "Sync", "dma": "DMA"}
SUMMARY = ["softmax", "Llama 8B decode layer", "matmul", "Llama 8B prefill layer", "GPT-2", "attention", "ResNet-18"]


@dataclass(frozen=True)
class Machine:
    """The peaks are AWS's for bf16 matmuls and for DMA, over all the cores."""

    target: str
    cores: int
    flops_per_second: float
    bytes_per_second: float

    def profile(self, model: Model) -> dict[str, Any]:
        return Executable(model.lower().as_text(), ["--target", self.target, "--lnc", str(self.cores)]).profile()


TRN1 = Machine("trn1", 1, 91.75e12, 272e9)
TRN2 = Machine("trn2", 2, 2 * 78.6e12, 2 * 368e9)


@dataclass(frozen=True)
class Result:
    name: str
    # The least that any compiler would need for the matmuls, and for the arguments and results.
    matmul_seconds: float
    traffic_seconds: float
    seconds: float

    @property
    def roofline_seconds(self) -> float:
        return max(self.matmul_seconds, self.traffic_seconds)


@cache
def latency(machine: Machine) -> tuple[Table, list[Result]]:
    results = []

    def measure(name: str, model: Model) -> list[str]:
        profile, moved = machine.profile(model), model.compulsory_bytes()
        least = model.matmul_flops() / machine.flops_per_second, moved / machine.bytes_per_second
        result = Result(name, *least, profile["latency_us"] / 1e6)
        results.append(result)
        return [
            f"{result.seconds * 1e3:.2f} ms",
            f"{result.roofline_seconds * 1e3:.2f} ms",
            f"{result.seconds / result.roofline_seconds:.2f}",
            f"{(profile['hbm_read_bytes'] + profile['hbm_write_bytes']) / moved:.1f}",
            busiest(profile),
        ]

    table = Table("Program", "Simulated:", "Roofline:", "Ratio:", "HBM traffic / least:", "Busiest engines")
    for name, model in MODELS.items():
        table.add(name, partial(measure, name, model))
    return table, results


def summary() -> Table:
    """The README's figures: some of the programs' ratios to the roofline, on both machines."""
    results = {"trn1, one core": latency(TRN1)[1], "trn2, two cores": latency(TRN2)[1]}

    def ratios(machine: str) -> list[str]:
        measured = {result.name: result.seconds / result.roofline_seconds for result in results[machine]}
        return [f"{measured[name]:.2f}" if name in measured else "failed" for name in SUMMARY]

    table = Table("", *(f"{name[0].upper()}{name[1:]}:" for name in SUMMARY))
    for machine in results:
        table.add(machine, partial(ratios, machine))
    table.complete = latency(TRN1)[0].complete and latency(TRN2)[0].complete
    return table


def matmul_types() -> Table:
    """One product with operands of each type, and a bf16 result."""

    def measure(dtype: Any) -> list[str]:
        model = product(4096, 8192, 8192, dtype)
        times = [machine.profile(model)["latency_us"] for machine in (TRN1, TRN2)]
        return [cell for us in times for cell in (f"{us / 1e3:.2f} ms", f"{model.matmul_flops() / us / 1e6:.0f}")]

    table = Table("Operands", "trn1:", "TFLOP/s:", "trn2, two cores:", "TFLOP/s:")
    for name in ("bfloat16", "float8_e5m2", "float8_e4m3", "float8_e4m3fn"):
        table.add(f"`{name}`", partial(measure, getattr(ml_dtypes, name)))
    return table


def busiest(profile: dict[str, Any]) -> str:
    available = profile["latency_us"] * profile["cores"]
    shares = sorted((use["busy_us"] / available, ENGINES[name]) for name, use in profile["engines"].items())
    return ", ".join(f"{name} {share:.0%}" for share, name in reversed(shares[-2:]))
