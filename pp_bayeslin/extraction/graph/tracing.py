"""Writing a PyTensor graph on a tape, one operation at a time.

Operations are told apart by the names of their classes, whose modules differ between PyTensor 2 and 3. One that has no
rule here is still evaluated, by PyTensor, point by point, but nothing that passes through it counts as Gaussian.
"""

from __future__ import annotations

import contextlib
import math
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor import subtensor

from analytic.arrays import Array, Indices
from pp_bayeslin.compat.pymc import interpret, pt
from pp_bayeslin.extraction.graph import matrices
from pp_bayeslin.extraction.graph.tape import ONE, ZERO, Kind, Replay, Tape

#: PyTensor's variables, nodes and operations, which it does not annotate.
Variable = Any
Node = Any
Op = Any


class Varying:
    """A tensor that depends on the tape's inputs. Any other value is held as PyTensor holds it."""

    def __init__(self, ids: Indices) -> None:
        self.ids = np.asarray(ids)


class Random:
    """A tensor that is drawn afresh at each evaluation, so that only its shape can be used."""


class Untraceable(Exception):
    """The graph is not a function of its inputs."""


_ARITHMETIC: dict[str, Kind] = {"Add": "add", "Sub": "subtract", "Mul": "multiply", "TrueDiv": "divide"}
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Softplus": lambda x: np.logaddexp(0, x),
    "Log1mexp": lambda x: np.where(x < -math.log(2), np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    "Clip": np.clip,
    "AND": np.logical_and,
    "OR": np.logical_or,
    "XOR": np.logical_xor,
    "Invert": np.logical_not,
}
_REDUCTIONS: dict[str, Callable[..., Array]] = {
    "Mul": np.prod,
    "AND": np.all,
    "OR": np.any,
    "Maximum": np.max,
    "Minimum": np.min,
}
#: Operations that only move the entries of their first input about.
_MOVES = (
    "DimShuffle", "Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1", "Reshape", "Alloc", "Split", "ExtractDiag",
    "SpecifyShape", "Repeat", "JoinDims", "SplitDims", "TypeCastingOp", "TensorFromScalar", "ScalarFromTensor",
)  # fmt: skip
_UPDATES = ("IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1")


def _is(op: Op, *names: str) -> bool:
    return any(cls.__name__ in names for cls in type(op).__mro__)


class Tracer:
    """`start` holds an example of the tape's `inputs`, and `shared` the data as they were when first seen.

    `may_be_linear` says whether some entries depend on variables that could be in the Gaussian block.
    """

    def __init__(self, start: Array, shared: Mapping[Variable, object], candidates: Indices | None = None) -> None:
        self.tape, self._start = Tape(), start
        self.inputs = self._all = self.tape.input(len(start))
        self._candidates = self.inputs[:0] if candidates is None else self.inputs[candidates]
        self._seen: dict[Variable, Any] = dict(shared)

    def more_inputs(self, example: Array) -> Indices:
        ids = self.tape.input(len(example))
        self._all, self._start = np.append(self._all, ids), np.append(self._start, example)
        return ids

    def bind(self, variable: Variable, ids: Indices) -> None:
        self._seen[variable] = self._held(variable, ids)

    def trace(self, variable: Variable) -> Indices:
        (value,) = self._evaluate([variable], self._seen)
        if isinstance(value, Random):
            raise Untraceable
        return self._ids(value)

    def _ids(self, value: Any) -> Indices:
        if isinstance(value, Varying):
            return value.ids
        return self.tape.constant(value.toarray() if hasattr(value, "toarray") else value)

    def _held(self, variable: Variable, ids: Indices) -> Any:
        if not self.tape.known(ids).all():
            return Varying(ids)
        return np.asarray(self.tape.values(ids)).astype("float64" if "float" in variable.dtype else variable.dtype)

    def _evaluate(self, outputs: Sequence[Variable], seen: dict[Variable, Any]) -> list[Any]:
        def value(x: Variable) -> Any:
            if x not in seen:
                seen[x] = (
                    x.data if isinstance(x, Constant) else x.get_value() if isinstance(x, SharedVariable) else Random()
                )
            return seen[x]

        for node in toposort(outputs, blockers=list(seen)):
            found = self._apply(node, [value(x) for x in node.inputs])
            seen.update({x: y for x, y in zip(node.outputs, found, strict=True) if x not in seen})
        return [value(x) for x in outputs]

    def _apply(self, node: Node, args: list[Any]) -> list[Any]:
        op = node.op
        if _is(op, "Shape", "Shape_i"):
            shape = np.array(self._shape(node.inputs[0], args[0]), dtype="int64")
            return [np.asarray(shape[op.i]) if hasattr(op, "i") else shape]
        if _is(op, "Elemwise") and _is(op.scalar_op, "Second") and isinstance(args[0], Random):
            args[0] = np.zeros(self._shape(node.inputs[0], args[0]))
        if _is(op, "RandomVariable", "SymbolicRandomVariable", "MinibatchOp") or any(
            isinstance(x, Random) for x in args
        ):
            return [Random() for _ in node.outputs]
        if _is(op, "OpFromGraph"):
            return self._evaluate(op.inner_outputs, dict(zip(op.inner_inputs, args, strict=True)))
        found = self._by_rule(node, args)
        if found is not None:
            return [self._held(x, np.asarray(ids)) for x, ids in zip(node.outputs, found, strict=True)]
        return self._point_by_point(node, args) if _varies(args) else _perform(node, args)

    def _shape(self, variable: Variable, value: Any) -> tuple[int, ...]:
        if isinstance(value, Random):
            from pymc.pytensorf import constant_fold

            return tuple(
                int(interpret([], pt.as_tensor(n))())
                for n in constant_fold(tuple(variable.shape), raise_not_constant=False)
            )
        return value.ids.shape if isinstance(value, Varying) else np.shape(value)

    def _by_rule(self, node: Node, args: list[Any]) -> Sequence[Indices] | None:
        op = node.op
        if _is(op, "Scan"):
            return self._unrolled(op, args)
        if _is(op, "CheckAndRaise"):
            return [self._checked(op, args)]
        if (
            _is(op, "Elemwise", "ScalarOp")
            and len(node.outputs) == 1
            and (_varies(args) or "float" in node.outputs[0].dtype)
        ):
            return [self._entrywise(getattr(op, "scalar_op", op), [self._ids(x) for x in args])]
        if not _varies(args):
            return None
        if _is(op, "CAReduce"):
            return self._reduced(op, args[0].ids)
        if _is(op, "MakeVector"):
            return [np.array([self._ids(x) for x in args])]
        if _is(op, "Join"):
            axis, parts = (op.axis, args) if hasattr(op, "axis") else (int(args[0]), args[1:])
            return [np.concatenate([self._ids(x) for x in parts], axis)]
        if _is(op, "IfElse"):
            ids = [self._ids(x) for x in args]
            return [
                self.tape.entrywise("switch", ids[0], *pair)
                for pair in zip(ids[1:], ids[1 + op.n_outs :], strict=False)
            ]
        if _is(op, *_MOVES) and not _varies(args[1:]):
            return [np.asarray(x).astype(int) for x in _perform(node, [args[0].ids.astype(float), *args[1:]])]
        if _is(op, *_UPDATES) and not _varies(args[2:]):
            return [self._updated(node, self._ids(args[0]), self._ids(args[1]), args[2:])]
        if _is(op, "CumOp") and op.mode == "add":
            ids = args[0].ids.ravel() if op.axis is None else np.moveaxis(args[0].ids, op.axis, 0)
            sums = matrices.product(self.tape, ONE * np.tri(len(ids), dtype=int), ids.reshape(len(ids), -1))
            return [np.moveaxis(sums.reshape(ids.shape), 0, op.axis or 0)]
        if _is(op, "Blockwise"):
            return self._blockwise(node, args)
        return self._on_matrices(op, args)

    def _entrywise(self, scalar: Op, ids: list[Indices]) -> Indices:
        name, apply = type(scalar).__name__, self.tape.entrywise
        if name in _ARITHMETIC:
            return reduce(partial(apply, _ARITHMETIC[name]), ids)
        if name == "Sqr" or (name == "Pow" and self.tape.known(ids[1]).all() and (self.tape.values(ids[1]) == 2).all()):
            return apply("multiply", *[np.broadcast_arrays(*ids)[0]] * 2)
        if name == "Neg":
            return apply("subtract", np.array(ZERO), *ids)
        if name == "Switch":
            return apply("switch", *ids)
        if name in ("Second", "Identity") or (name == "Cast" and "float" in scalar.o_type.dtype):
            return np.broadcast_arrays(*ids)[-1]
        if name == "Cast":
            return apply(lambda x: x.astype(scalar.o_type.dtype), *ids)
        if name in _FUNCTIONS:
            return apply(_FUNCTIONS[name], *ids)
        home, arity, _ = getattr(scalar, "nfunc_spec", None) or ("", 0, 0)
        if arity == len(ids):
            return apply(pkgutil.resolve_name(home if "." in home else f"numpy.{home}"), *ids)
        return apply(np.vectorize(scalar.impl, otypes=[float]), *ids)

    def _checked(self, op: Op, args: list[Any]) -> Indices:
        """An invalid parameter gives −∞, as it does in sampling. A zero sum holds by its transform."""
        ids = self._ids(args[0])
        for condition in args[1:] if "n_zerosum_axes" not in op.msg else ():
            if _is(op, "CheckParameterValue") or isinstance(condition, Varying):
                penalty = self.tape.entrywise(
                    "switch", self._ids(condition), np.array(ZERO), self.tape.constant(-np.inf)
                )
                ids = self.tape.entrywise("add", ids, penalty)
        return ids

    def _reduced(self, op: Op, ids: Indices) -> list[Indices] | None:
        axes = tuple(range(ids.ndim)) if op.axis is None else tuple(op.axis)
        kept = np.moveaxis(ids, axes, range(len(axes)))
        shape, name = kept.shape[len(axes) :], type(op.scalar_op).__name__.removeprefix("Scalar")
        table = kept.reshape(-1, math.prod(shape))
        if name == "Add":
            return [self.tape.linear(np.arange(table.shape[1]), table, 1.0, table.shape[1]).reshape(shape)]
        if name not in _REDUCTIONS:
            return None
        table = table if name == "Mul" or shape else np.unique(table)[:, None]
        return [self.tape.opaque(partial(_REDUCTIONS[name], axis=1), [table], shape, 0.0)]

    def _updated(self, node: Node, old: Indices, new: Indices, indices: list[Any]) -> Indices:
        """`set_subtensor` and `inc_subtensor`, whose places are what the same indices would read."""
        reader = getattr(subtensor, type(node.op).__name__.replace("Inc", ""))
        read = reader(*[node.op.idx_list] if "idx_list" in reader.__props__ else []).make_node(
            node.inputs[0], *node.inputs[2:]
        )
        places = np.asarray(_perform(read, [np.arange(old.size, dtype=float).reshape(old.shape), *indices])[0]).astype(
            int
        )
        flat, new = old.flatten(), np.broadcast_to(new, places.shape).ravel()
        if node.op.set_instead_of_inc:
            flat[places.ravel()] = new
        elif getattr(node.op, "ignore_duplicates", False):
            flat[places.ravel()] = self.tape.entrywise("add", flat[places.ravel()], new)
        else:
            flat = self.tape.linear(np.append(np.arange(old.size), places), np.append(flat, new), 1.0, old.size)
        return flat.reshape(old.shape)

    def _blockwise(self, node: Node, args: list[Any]) -> list[Indices]:
        """The core operation on each of a stack of operands."""
        leading = node.op.batch_ndim(node)
        tensors = [x.ids if isinstance(x, Varying) else np.asarray(x) for x in args]
        stack = np.broadcast_shapes(*(x.shape[:leading] for x in tensors))
        tensors = [np.broadcast_to(x, stack + x.shape[leading:]) for x in tensors]
        core = node.op.core_op.make_node(*(pt.tensor(dtype=x.dtype, shape=x.type.shape[leading:]) for x in node.inputs))
        each = [
            self._apply(
                core,
                [Varying(x[at]) if isinstance(arg, Varying) else x[at] for x, arg in zip(tensors, args, strict=True)],
            )
            for at in np.ndindex(stack)
        ]
        found = [np.array([self._ids(x) for x in results]) for results in zip(*each, strict=True)]
        return [x.reshape(stack + x.shape[1:]) for x in found]

    def _on_matrices(self, op: Op, args: list[Any]) -> list[Indices] | None:
        if not _is(op, "Dot", "StructuredDot", "Cholesky", "SolveTriangular", "CholeskySolve"):
            return None
        a, b = self._ids(args[0]), self._ids(args[-1])
        if _is(op, "Cholesky"):
            return [matrices.cholesky(self.tape, a) if op.lower else matrices.cholesky(self.tape, a.T).T]
        columns = b.reshape(len(b), -1)
        if _is(op, "Dot", "StructuredDot"):
            return [matrices.product(self.tape, np.atleast_2d(a), columns).reshape(a.shape[:-1] + b.shape[1:])]
        if getattr(op, "unit_diagonal", False):
            a = np.where(np.eye(len(a), dtype=bool), ONE, a)
        steps = [(a, op.lower)]
        if _is(op, "CholeskySolve"):
            steps = [(a, True), (a.T, False)] if op.lower else [(a.T, True), (a, False)]
        solve = partial(matrices.solve_lower, self.tape, linear=self._may_be_linear(b))
        for triangle, lower in steps:
            columns = solve(triangle, columns) if lower else solve(triangle[::-1, ::-1], columns[::-1])[::-1]
        return [columns.reshape(b.shape)]

    def _may_be_linear(self, ids: Indices) -> bool:
        read = (x for position in self.tape.needed(ids) for x in self.tape.steps[position].inputs)
        return any(np.isin(x, self._candidates).any() for x in (ids, *read))

    def _unrolled(self, op: Op, args: list[Any]) -> list[Indices] | None:
        """A `scan`, step by step."""
        info = op.info
        if info.n_mit_mot or info.as_while or info.n_untraced_sit_sot or _varies(args[:1]):
            return None
        steps, taps = int(args[0]), [*info.mit_sot_in_slices, *info.sit_sot_in_slices]
        sequences = [self._ids(x) for x in op.outer_seqs(args)]
        states = [self._ids(x) for x in (*op.outer_mitsot(args), *op.outer_sitsot(args))]
        histories = [list(state[: -min(back)]) for state, back in zip(states, taps, strict=True)]
        histories += [[] for _ in range(info.n_nit_sot)]
        for step in range(steps):
            now = [x[step] for x in sequences] + [
                past[tap] for past, back in zip(histories, taps, strict=False) for tap in back
            ]
            given = [self._held(x, ids) for x, ids in zip(op.inner_inputs, now, strict=False)]
            seen = dict(zip(op.inner_inputs, [*given, *op.outer_non_seqs(args)], strict=True))
            for history, value in zip(histories, self._evaluate(op.inner_outputs, seen), strict=True):
                if isinstance(value, Random):
                    raise Untraceable
                history.append(self._ids(value))
        return [np.array(history) for history in histories]

    def _point_by_point(self, node: Node, args: list[Any]) -> list[Any]:
        places = [i for i, x in enumerate(args) if isinstance(x, Varying)]
        tensors = [args[i].ids for i in places]

        def at(*values: Array) -> list[Any]:
            given = {i: np.array(x, node.inputs[i].dtype) for i, x in zip(places, values, strict=True)}
            return _perform(node, [given.get(i, x) for i, x in enumerate(args)])

        examples = at(*(Replay(self.tape, self._all, x)(self._start[:, None]).reshape(x.shape) for x in tensors))
        ends = np.cumsum([np.size(x) for x in examples])

        def each(*stacks: Array) -> Array:
            found = np.full((len(stacks[0]), ends[-1]), np.nan)
            for row, values in zip(found, zip(*stacks, strict=True), strict=True):
                if not any(np.isnan(x).any() for x in values):
                    with contextlib.suppress(np.linalg.LinAlgError):
                        row[:] = np.concatenate([np.ravel(x) for x in at(*values)])
            return found

        ids = self.tape.opaque(each, tensors, (int(ends[-1]),), 4e5)
        return [
            Varying(x.reshape(np.shape(example))) for x, example in zip(np.split(ids, ends[:-1]), examples, strict=True)
        ]


def _varies(args: Sequence[object]) -> bool:
    return any(isinstance(x, Varying) for x in args)


def _perform(node: Node, args: Sequence[Any]) -> list[Any]:
    """PyTensor's own evaluation of one node, in Python."""
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    with np.errstate(all="ignore"):
        if _is(node.op, "Scan"):
            inputs = [x.type() for x in node.inputs]
            return interpret(inputs, node.op.make_node(*inputs).outputs)(*args)
        node.op.perform(node, list(args), cells)
    return [cell[0] for cell in cells]
