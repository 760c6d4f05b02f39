"""The bounds checks that Numba leaves out under NUMBA_BOUNDSCHECK=1."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils, config
from numba.extending import lower_builtin
from numba.np import arrayobj


def check_span(context: Any, builder: Any, array: Any, start: Any, length: int) -> None:
    """Raise IndexError unless `length` items from `start` on lie in the array, in C order."""
    if context.enable_boundscheck:
        for index in start, builder.add(start, start.type(length - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)


def _checking_flat(emit: Any) -> Any:
    def checked(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = signature.args[0]
        flat = arrayobj.make_array_flat_cls(kind)(context, builder, value=arguments[0])
        array = context.make_array(kind.array_type)(context, builder, value=flat.array)
        index = context.cast(builder, arguments[1], signature.args[1], types.intp)
        check_span(context, builder, array, index, 1)
        return emit(context, builder, signature, arguments)

    return checked


def check_flat_indexing() -> None:
    """Replace Numba's code for `array.flat[i]`, which never checks its index."""
    if not config.BOUNDSCHECK:
        return
    lower_builtin(operator.getitem, types.NumpyFlatType, types.Integer)(
        _checking_flat(arrayobj.iternext_numpy_getitem)
    )
    lower_builtin(operator.setitem, types.NumpyFlatType, types.Integer, types.Any)(
        _checking_flat(arrayobj.iternext_numpy_getitem_any)
    )
