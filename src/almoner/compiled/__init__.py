"""The only code that knows Numba's types, caching and dispatch, and the random stream."""

from almoner.compiled.kernel import bind, interpreted, kernel
from almoner.compiled.part import Derived, Flags, Floats, Ints, IntScratch, Part, Scratch
from almoner.compiled.random import Random

__all__ = [
    "Derived",
    "Flags",
    "Floats",
    "IntScratch",
    "Ints",
    "Part",
    "Random",
    "Scratch",
    "bind",
    "interpreted",
    "kernel",
]
