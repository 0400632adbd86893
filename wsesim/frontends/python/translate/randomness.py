"""Random numbers, from the generator that CSL's `@random16` has."""

from __future__ import annotations

import ast
import math
import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from wsesim.backend import ir
from wsesim.backend.builder import temporary
from wsesim.backend.ir import Charge, Label, Scalar
from wsesim.backend.types import F32, U16, U32
from wsesim.errors import CompileError
from wsesim.frontends.python.translate.functions import apply
from wsesim.frontends.python.translate.known_locals import as_integer_constant
from wsesim.frontends.python.translate.scalars import whole
from wsesim.frontends.python.translate.scope import Scope
from wsesim.frontends.python.translate.values import RandomVector, describe, is_integer
from wsesim.frontends.python.translate.vectors.elements import counting
from wsesim.image.functions import Function

_BITS = 23  # of the generator, and of an f32's fraction
_ONE = 0x3F800000  # as an f32
_DEFAULT_SEED = 0xDEADBEEF


def _state(scope: Scope) -> ir.Element:
    return ir.Element(U32, scope.unit.generator(), 0)


def _word(scope: Scope) -> Scalar:
    """The register x^23 + x^18 + 1 takes 128 steps, which cost the hardware nothing."""
    scalars, binary = scope.scalars, scope.scalars.binary
    state = scalars.load(_state(scope))
    with scope.builder.free(), counting(scope.builder, 8, Charge.FREE):
        taps = binary(ast.BitXor, binary(ast.RShift, state, 7), binary(ast.RShift, state, 2))
        scalars.assign(
            state, binary(ast.BitOr, binary(ast.LShift, state, 16), binary(ast.BitAnd, taps, 0xFFFF))
        )
    scalars.store(_state(scope), state)
    return scalars.convert(state, U16)


def _bits(scope: Scope, k: Any) -> Scalar:
    if not is_integer(k := as_integer_constant(k)) or not 1 <= k <= 32:
        raise CompileError(
            f"the number of random bits cannot be {describe(k)}", "give a constant from 1 to 32"
        )
    bits, binary = _word(scope), scope.scalars.binary
    if k > 16:
        bits = binary(ast.BitOr, binary(ast.LShift, scope.scalars.convert(bits, U32), 16), _word(scope))
    return binary(ast.BitAnd, bits, (1 << int(k)) - 1) if k % 16 else bits


def _fraction(scope: Scope) -> Scalar:
    bits = scope.scalars.binary(ast.BitOr, _bits(scope, _BITS), _ONE)
    return scope.scalars.binary(ast.Sub, scope.scalars.reinterpret(bits, F32), 1.0)


def _random(scope: Scope, size: Any = None) -> Any:
    if size is None:
        return _fraction(scope)
    shape = size if isinstance(size, tuple) else [size]
    lengths = [(whole(as_integer_constant(each), "a size"), 0) for each in shape]
    return RandomVector(F32, scope.shapes.size(lengths), partial(_fraction, scope))


def _uniform(scope: Scope, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    span = scope.binary(ast.Sub, high, low)
    return scope.binary(ast.Add, low, scope.binary(ast.Mult, span, _random(scope, size)))


def _normal(scope: Scope, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    """By the Box-Muller transform."""
    binary = scope.binary
    logarithm = apply(scope, Function.LOGARITHM, binary(ast.Sub, 1.0, _random(scope, size)))
    radius = apply(scope, Function.SQUARE_ROOT, binary(ast.Mult, logarithm, -2.0))
    turn = apply(scope, Function.COSINE, binary(ast.Mult, _random(scope, size), 2 * math.pi))
    return binary(ast.Add, loc, binary(ast.Mult, scale, binary(ast.Mult, radius, turn)))


def _seed(scope: Scope, seed: Any) -> None:
    """A register of zeros would stay so."""
    scalars, is_alive = scope.scalars, Label()
    state = scalars.move(temporary(U32), whole(seed, "a seed"))
    scalars.branch(ast.NotEq, scalars.binary(ast.BitAnd, state, (1 << _BITS) - 1), 0, is_alive, True)
    scalars.move(state, _DEFAULT_SEED)
    scope.builder.emit(is_alive)
    scalars.store(_state(scope), state)


RANDOM: dict[Any, Callable[..., Any]] = {
    random.random: lambda scope: _random(scope),
    random.uniform: lambda scope, a, b: _uniform(scope, a, b),
    random.gauss: lambda scope, mu=0.0, sigma=1.0: _normal(scope, mu, sigma),
    random.getrandbits: _bits,
    random.seed: _seed,
    np.random.random: _random,
    np.random.rand: lambda scope, *shape: _random(scope, shape or None),
    np.random.uniform: _uniform,
    np.random.normal: _normal,
    np.random.randn: lambda scope, *shape: _normal(scope, size=shape or None),
    np.random.seed: _seed,
}
