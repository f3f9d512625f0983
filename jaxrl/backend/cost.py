"""Rough costs of a function, read from its trace. They choose between ways to the same result."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

_UNBOUNDED = re.compile("while|callback|ffi_call")


def equations(function: Callable[..., Any], *arguments: Any) -> Iterator[JaxprEqn]:
    """Yields the operations in a function's trace, also those inside its loops and calls."""
    return (equation for equation, _ in _walk(jax.make_jaxpr(function)(*arguments).jaxpr))


def work(function: Callable[..., Any], *arguments: Any) -> float:
    """Returns how many numbers a call computes, which is infinite if only running it can tell."""
    total = 0
    for equation, repeats in _walk(jax.make_jaxpr(function)(*arguments).jaxpr):
        if _UNBOUNDED.search(equation.primitive.name):
            return math.inf
        total += repeats * sum(getattr(x.aval, "size", 0) for x in equation.outvars)
    return total


def _walk(jaxpr: Jaxpr, repeats: int = 1) -> Iterator[tuple[JaxprEqn, int]]:
    for equation in jaxpr.eqns:
        yield equation, repeats
        passes = equation.params["length"] if equation.primitive.name == "scan" else 1
        for inner in jaxprs_in_params(equation.params):
            yield from _walk(inner, repeats * passes)
