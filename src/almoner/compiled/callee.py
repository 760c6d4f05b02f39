"""Calls from one kernel to another.

Numba optimises and assembles each function together with all that it calls, so a deep callee is
worked over once per level. Here a callee stops at LLVM's intermediate code and the entry point
optimises the whole once, which halves the wait on first use.
"""

import hashlib
from functools import cache
from typing import Any

import numba
from llvmlite.binding import add_symbol
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate
from numba.extending import lower_builtin


class _Unassembled(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def call_template(name: object, function: Any, options: dict[str, Any]) -> type:
    """Teach Numba to type and emit calls of `name`, as a function or as a method."""

    @cache
    def compiled(arguments: tuple[Any, ...]) -> Any:
        flags, target = Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, {"nopython": True, **options})
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _Unassembled(target.codegen(), function.__qualname__)
        return compile_extra(
            cpu_target.typing_context, target, function, arguments, None, flags, {}, library
        )

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = name
        this = None

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if keywords:
                raise TypeError(f"{function.__qualname__} takes its arguments by position")
            given = tuple(map(numba.types.unliteral, arguments))
            receiver = () if self.this is None else (self.this,)
            returned = compiled(receiver + given).signature.return_type
            return numba.core.typing.signature(returned, *given, recvr=self.this)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        callee = compiled(tuple(signature.args))
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, arguments)

    lower_builtin(name, numba.types.VarArg(numba.types.Any))(emit)
    return Call


def linked_template(name: object, function: Any) -> type:
    """As `call_template`, for a method whose code the caller finds by name when it is loaded."""
    nothing = numba.types.none

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = name

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            return numba.core.typing.signature(nothing, recvr=self.this)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, symbol = context.call_conv, _symbol(function, signature.args[0])
        kind = convention.get_function_type(nothing, signature.args)
        callee = cgutils.get_or_insert_function(builder.module, kind, symbol)
        status, _ = convention.call_function(builder, callee, nothing, signature.args, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    lower_builtin(name, numba.types.Any)(emit)
    return Call


def link(function: Any, owner: Any, address: int) -> None:
    add_symbol(_symbol(function, owner), address)


def _symbol(function: Any, owner: Any) -> str:
    return f"almoner_{function.__name__}_{hashlib.sha256(owner.name.encode()).hexdigest()[:20]}"
