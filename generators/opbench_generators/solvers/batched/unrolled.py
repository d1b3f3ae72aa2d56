"""Small functions of rows whose loops Python runs, once, while a kernel is compiled.

Each operation on an argument emits its instruction, so lists of rows end up in registers. An array
is indexed by its rows, and a tuple arrives as a list.
"""

import operator
from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opbench_generators.solvers.batched.lanes import load, store


def _emitting(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *others: self.call(function, *others)


class _Traced:
    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind, self.value = context, builder, kind, value

    def _beside(self, other: Any) -> "_Traced":
        if isinstance(other, _Traced):
            return other
        kind = self.context.typing_context.resolve_value_type(other)
        return _Traced(self.context, self.builder, kind, self.context.get_constant(kind, other))

    def call(self, function: Callable[..., Any], *others: Any) -> "_Traced":
        context, builder, operands = self.context, self.builder, [self, *map(self._beside, others)]
        callee = context.typing_context.resolve_value_type(function)
        kinds = tuple(operand.kind for operand in operands)
        signature = callee.get_call_type(context.typing_context, kinds, {})
        values = [
            context.cast(builder, operand.value, operand.kind, wanted)
            for operand, wanted in zip(operands, signature.args, strict=True)
        ]
        result = context.get_function(callee, signature)(builder, values)
        return _Traced(context, builder, signature.return_type, result)

    __add__ = __radd__ = _emitting(operator.add)
    __mul__ = __rmul__ = _emitting(operator.mul)
    __sub__ = _emitting(operator.sub)
    __getitem__ = _emitting(load)
    __setitem__ = _emitting(store)


def _traced(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if not isinstance(kind, types.BaseTuple):
        return _Traced(context, builder, kind, value)
    items = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
    return [_traced(context, builder, *item) for item in items]


def unrolled(function: Callable[..., None]) -> Any:
    """Make a function that returns nothing callable from a kernel."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        function(*_traced(context, builder, signature.args[0], arguments[0]))

    @intrinsic
    def typed(_: Any, *kinds: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(kinds)), emit

    return typed
