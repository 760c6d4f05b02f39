"""Random streams that live inside compiled code and are saved with the rest of a policy."""

import itertools
import math
from typing import Any, Final

import numpy as np

from almoner.compiled.kernel import kernel
from almoner.compiled.part import Floats, Ints, Part

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)

_LAYERS = 256
_TAIL = 3.6541528853610088


def _ziggurat_edges() -> Floats:
    """Right edges of the equal-area layers under exp(−x²/2), from the base up."""
    height = math.exp(-(_TAIL**2) / 2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    edges = [area / height, _TAIL]
    while len(edges) < _LAYERS:
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    return np.array([*edges, 0.0])


_EDGES = _ziggurat_edges()
_HEIGHTS = np.exp(-(_EDGES**2) / 2)


def derive_seed(*path: int | None) -> int:
    """A stream's starting state, independent for each path. `None` takes fresh entropy."""
    entropy: list[Any] = [
        np.random.SeedSequence().entropy if step is None else step for step in path
    ]
    # The length goes first because SeedSequence ignores trailing zeros.
    sequence = np.random.SeedSequence([len(path), *entropy])
    return int(sequence.generate_state(1, np.uint64).view(np.int64)[0])


class Random(Part):
    """SplitMix64 (Steele, Lea and Flood 2014), whose whole state is one integer."""

    state: int

    def __init__(self, *path: int | None) -> None:
        self.state = derive_seed(*path)

    @kernel(inline=True)
    def bits(self) -> np.uint64:
        z = np.uint64(self.state) + _GOLDEN
        self.state = np.int64(z)  # type: ignore[assignment]
        z = (z ^ (z >> np.uint64(30))) * _MIX_1
        z = (z ^ (z >> np.uint64(27))) * _MIX_2
        return z ^ (z >> np.uint64(31))

    @kernel(inline=True)
    def uniform(self) -> float:
        """Strictly between 0 and 1, so that its logarithm is finite."""
        return float(np.int64(self.bits() >> np.uint64(12)) + 0.5) * 2.0**-52

    @kernel(inline=True)
    def below(self, count: int) -> int:
        return int(self.uniform() * count)

    @kernel(inline=True)
    def normal(self) -> float:
        """The ziggurat method (Marsaglia and Tsang 2000)."""
        while True:
            bits = np.int64(self.bits())
            layer = bits & (_LAYERS - 1)
            x = float(bits >> 11) * 2.0**-52 * _EDGES[layer]
            if abs(x) < _EDGES[layer + 1]:
                return float(x)
            if layer == 0:
                return math.copysign(self._normal_tail(), x)
            height = _HEIGHTS[layer] + self.uniform() * (_HEIGHTS[layer + 1] - _HEIGHTS[layer])
            if height < math.exp(-0.5 * x * x):
                return float(x)

    @kernel
    def _normal_tail(self) -> float:
        while True:
            excess = -math.log(self.uniform()) / _TAIL
            if -2.0 * math.log(self.uniform()) > excess * excess:
                return _TAIL + excess

    @kernel(inline=True)
    def gamma(self, shape: float) -> float:
        """Marsaglia and Tsang 2000; a shape below 1 is drawn at shape + 1 and scaled down."""
        scale = self.uniform() ** (1.0 / shape) if shape < 1.0 else 1.0
        d = shape + (2.0 / 3.0 if shape < 1.0 else -1.0 / 3.0)
        return float(self.gamma_from(d, 1.0 / math.sqrt(9.0 * d)) * scale)

    @kernel(inline=True)
    def gamma_from(self, d: float, c: float) -> float:
        """A gamma draw of shape d + 1/3 ≥ 1, for callers that keep c = 1/√(9d)."""
        while True:
            z = self.normal()
            root = 1.0 + c * z
            v, u, z2 = root * root * root, self.uniform(), z * z
            if root > 0.0 and (
                u < 1.0 - 0.0331 * z2 * z2 or math.log(u) < 0.5 * z2 + d * (1.0 - v + math.log(v))
            ):
                return float(d * v)

    @kernel(inline=True)
    def beta(self, a: float, b: float) -> float:
        x = self.gamma(a)
        return x / (x + self.gamma(b))


class Halton(Part):
    """Evenly spread points of a unit cube, a coordinate at a time (Halton 1960)."""

    bases: Final[Ints]
    drawn: int

    def __init__(self, dimensions: int) -> None:
        numbers = itertools.count(2)
        primes = (n for n in numbers if all(n % k for k in range(2, math.isqrt(n) + 1)))
        self.bases = np.fromiter(primes, np.int64, dimensions)

    @kernel
    def uniform(self) -> float:
        """The digits of the point's number in this coordinate's base, mirrored about the point."""
        number, base = self.drawn // len(self.bases), self.bases[self.drawn % len(self.bases)]
        self.drawn += 1
        value, place = 0.0, 1.0
        while place > 1e-7:
            place /= base
            value += place * (number % base)
            number //= base
        return float(value + place / 2)
