"""A few floats that a kernel works on at once, in one instruction where the processor has it.

LLVM vectorises only long loops. Lanes take `+ - * /` with each other and with numbers, and give
exactly what each float would alone. Comparing them gives an integer, with a bit for each lane.
"""

import importlib
from collections.abc import Callable
from typing import Any, TypeAlias

from monitor.native.compiled import Deferred

Lanes: TypeAlias = Any


def _intrinsic(name: str) -> Any:
    return Deferred(lambda: getattr(importlib.import_module("monitor.native.llvm_lanes"), name))


# `load(place)` reads a record of floats, or an array of them that is a record's field.
load: Callable[[Any], Lanes] = _intrinsic("load")
# `store(place, values)` writes to such a place. A number goes into every lane.
store: Callable[[Any, Lanes], None] = _intrinsic("store")
# `lane(values, index)` is one float. The index wraps around.
lane: Callable[[Lanes, int], float] = _intrinsic("lane")
# `where(bits, values, others)` takes from `values` in the lanes whose bit is set.
where: Callable[[int, Lanes, Lanes], Lanes] = _intrinsic("where")
sqrt: Callable[[Lanes], Lanes] = _intrinsic("sqrt")
