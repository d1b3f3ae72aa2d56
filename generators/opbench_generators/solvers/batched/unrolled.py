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


def unrolled(function: Callable[..., Any]) -> Any:
    """Make a function callable from a kernel. It may return new items for a first tuple."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (kinds,), (values,) = signature.args, arguments
        items = function(*_traced(context, builder, kinds, values))
        if items is None:
            return builder.extract_value(values, 0)
        return context.make_tuple(builder, kinds[0], [item.value for item in items])

    @intrinsic
    def typed(_: Any, *kinds: Any) -> Any:
        return kinds[0](types.StarArgTuple.from_types(kinds)), emit

    return typed


@intrinsic
def fetch(_: Any, blank: Any, table: Any, number: Any) -> Any:
    """A row of a C-contiguous table, as a tuple like the blank one, which can stay in registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, row = context.make_array(table)(context, builder, arguments[1]).data, arguments[2]
        first = builder.gep(data, [builder.mul(row, row.type(len(blank)))])
        items = [builder.load(cgutils.gep(builder, first, k)) for k in range(len(blank))]
        return context.make_tuple(builder, blank, items)

    return blank(blank, table, number), emit
