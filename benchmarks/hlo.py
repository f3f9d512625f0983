"""Counting the kernels and the memory traffic of each loop in a compiled XLA program."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

_COMPUTATION = re.compile(r"^(ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%(\S+) = (.*?) ([a-z-]+)\((.*?)\)(.*)$", re.MULTILINE)
_ARRAY = re.compile(r"\b(?:pred|[a-z]+(\d+))\[([\d,]*)\]")
_FREE = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast", "while", "opt-barrier"}
_PARTIAL_READS = {"gather", "dynamic-slice", "slice"}
_IN_PLACE = {"dynamic-update-slice": 1, "scatter": 2}  # the position of the written operand


class Instruction(NamedTuple):
    name: str
    size: int  # of its results, in bytes
    opcode: str
    operands: list[str]
    attributes: str

    def called(self, role: str) -> str:
        return re.findall(rf"\b{role}=%([^\s,]+)", self.attributes)[0]


class Loop(NamedTuple):
    """One pass of a loop, with its condition and without the loops and branches inside it.

    Attributes:
        scope: Where JAX traced it, such as `jit(f)/while/body/while`.
        depth: The number of loops around it.
        launches: Its kernels, library calls and copies.
        copies: Those of them that only copy.
        traffic: The bytes that they read and write, as if there were no cache.
    """

    scope: str
    depth: int
    launches: int
    copies: int
    traffic: int


class Program:
    """A program in the text form of `jax.stages.Compiled.as_text`."""

    def __init__(self, text: str) -> None:
        self._computations: dict[str, dict[str, Instruction]] = {}
        for entry, name, body in _COMPUTATION.findall(text):
            self._computations[name] = {
                name: Instruction(name, _size(shape), opcode, re.findall(r"%([^\s,]+)", used), rest)
                for name, shape, opcode, used, rest in _INSTRUCTION.findall(body)
            }
            if entry:
                self._entry = name

    def loops(self) -> list[Loop]:
        """Returns every loop, each before those inside it."""
        return list(self._loops(self._entry, 0))

    def kernels(self, computation: str) -> Iterator[tuple[Instruction, int]]:
        """Yields what a computation launches, with the bytes that each launch moves."""
        instructions = self._computations[computation]
        for x in instructions.values():
            if x.opcode in ("fusion", "fusion-start"):
                yield x, self._fusion_traffic(x)
            elif x.opcode not in _FREE and not x.opcode.endswith("-done"):
                arrays = [instructions[name].size for name in x.operands]
                yield x, sum(arrays) + x.size

    def _loops(self, computation: str, depth: int) -> Iterator[Loop]:
        for x in self._computations[computation].values():
            if x.opcode == "while":
                kernels = [*self.kernels(x.called("condition")), *self.kernels(x.called("body"))]
                scope = "".join(re.findall(r'op_name="(.*?)"', x.attributes))
                copies = sum(self._is_copy(kernel) for kernel, _ in kernels)
                yield Loop(scope, depth, len(kernels), copies, sum(size for _, size in kernels))
                yield from self._loops(x.called("body"), depth + 1)

    def _is_copy(self, kernel: Instruction) -> bool:
        inside = [kernel]
        if kernel.opcode == "fusion":
            inside = list(self._computations[kernel.called("calls")].values())
        return {x.opcode for x in inside} - _FREE <= {"copy", "transpose"}

    def _fusion_traffic(self, fusion: Instruction) -> int:
        """Counts only the parts of an array that are sliced, gathered or updated in place."""
        inside = self._computations[fusion.called("calls")]

        # The fraction of each array that is used, found from the result backward.
        used = dict.fromkeys(inside, 0.0)
        *_, root = inside.values()
        used[root.name] = 1.0
        for x in reversed(inside.values()):
            for position, name in enumerate(x.operands):
                if position == 0 and x.opcode in _PARTIAL_READS:
                    used[name] = min(1, used[name] + used[x.name] * x.size / inside[name].size)
                elif position or x.opcode not in _IN_PLACE:
                    used[name] = max(used[name], 1 if x.opcode == "broadcast" else used[x.name])

        def written(result: Instruction) -> int:
            if result.opcode in ("tuple", "bitcast"):
                return sum(written(inside[name]) for name in result.operands)
            if result.opcode in _IN_PLACE:
                return inside[result.operands[_IN_PLACE[result.opcode]]].size
            return result.size

        read = sum(used[x.name] * x.size for x in inside.values() if x.opcode == "parameter")
        return round(read) + written(root)


def _size(shape: str) -> int:
    """Leaves out a library call's scratch space, which follows its result as plain bytes."""
    arrays = _ARRAY.findall(re.sub(r", s8\[\d+\]\{0\}\)$", "", shape))
    return sum(
        int(bits or 8) // 8 * math.prod(map(int, filter(None, lengths.split(","))))
        for bits, lengths in arrays
    )
