"""What Slurm would refuse, or silently not store, of a QOS."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter

from sacctsync.config.declared import Declarations, values_of
from sacctsync.errors import Place, Problem

_EXCLUSIVE_MODES = {"cancel", "requeue", "suspend"}


def qos_problems(declared: Mapping[str, Declarations]) -> Iterator[Problem]:
    def problem(qos: str, field: str, message: str) -> Problem:
        return Problem(declared[qos][field].place or Place(""), f"{field}: {message}")

    qos_values = {name: values_of(fields) for name, fields in declared.items()}
    for name, values in qos_values.items():
        modes = set(values.get("preemptmode") or ())
        if len(modes & _EXCLUSIVE_MODES) > 1 or ("cluster" in modes and len(modes) > 1):
            yield problem(name, "preemptmode", "write cluster alone, or at most one of cancel, requeue and suspend")
        if values.get("limitfactor") == 0:
            yield problem(name, "limitfactor", "Slurm does not store 0; write -1 for no factor")
    try:
        TopologicalSorter({name: values.get("preempt") or () for name, values in qos_values.items()}).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        yield problem(loop[0], "preempt", f"a loop of preemption: {' -> '.join(loop)}")
