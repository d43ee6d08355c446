"""Which axis of an array is the chain, which the draw, and which the variable's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from analytic.errors import InputError
from pp_bayeslin.draws.run import Stored, listing

Shape = tuple[int, ...]

_ROLES = {"chain": "chain", "walker": "chain", "draw": "draw", "step": "draw", "weight": "own", "...": "own"}


@dataclass(frozen=True)
class Layout:
    """An order of axes. "own" stands for all the axes of the variable itself: none for a scalar."""

    roles: tuple[str, ...]
    ensemble: bool = False

    @classmethod
    def parse(cls, layout: str | Sequence[str]) -> "Layout":
        """Read an order such as "draw,chain,weight". The variable's own axes come last unless they are placed."""
        text = " ".join(map(str, layout)) if isinstance(layout, list | tuple) else str(layout)
        words = [word.removesuffix("s") for word in text.lower().strip("() ").replace(",", " ").split()]
        roles = [_ROLES.get(word, "") for word in words]
        if "" in roles or "draw" not in roles or len(set(roles)) < len(roles):
            raise InputError(
                f"layout={layout!r} is not an order of axes. Name draw, and if the array has them chain (or walker) "
                "and weight, once each: 'chain,draw,weight', 'draw,walker,weight' or 'weight,draw'."
            )
        return cls(tuple(roles if "own" in roles else [*roles, "own"]), "walker" in words)

    def shape(self, stored: Shape) -> Shape | None:
        """The shape as (chain, draw, ...), or None if there are too few axes."""
        if len(stored) < len(self.roles) - 1:
            return None
        shape = tuple(stored[axis] for axis in self._order(len(stored)))
        return shape if "chain" in self.roles else (1, *shape)

    def arrange(self, array: np.ndarray) -> np.ndarray:
        """A view of the array as (chain, draw, ...)."""
        array = array.transpose(self._order(array.ndim))
        return array if "chain" in self.roles else array[None]

    def _order(self, ndim: int) -> list[int]:
        roles = [role for role in self.roles for _ in range(ndim - len(self.roles) + 1 if role == "own" else 1)]
        return [axis for wanted in ("chain", "draw", "own") for axis, role in enumerate(roles) if role == wanted]


CHAINS = Layout(("chain", "draw", "own"))
ONE_CHAIN = Layout(("draw", "own"))


def settle(what: str, pieces: Sequence[Stored], own: Shape, stated: Layout | None) -> tuple[list[Layout], Shape]:
    """The layout of each of the pieces that make up a variable of shape `own`, and their common (chains, draws)."""
    for layout in [stated] if stated else [ONE_CHAIN, CHAINS]:
        layouts = [CHAINS if piece.ordered else layout for piece in pieces]
        shapes = [shape for each, piece in zip(layouts, pieces, strict=True) if (shape := each.shape(piece.shape))]
        if len(shapes) == len(pieces) and _make_up(shapes, own):
            chains, draws = shapes[0][:2]
            if chains * draws == 0:
                raise InputError(f"{what} holds no draws: its shape is {pieces[0].shape}.")
            if not stated and not all(piece.ordered for piece in pieces):
                _refuse_ambiguous(what, pieces[0].shape, layout)
            return layouts, (chains, draws)
    raise InputError(_mismatch(what, pieces, own, stated))


def _make_up(shapes: Sequence[Shape], own: Shape) -> bool:
    if len({shape[:2] for shape in shapes}) > 1 or sum(prod(shape[2:]) for shape in shapes) != prod(own):
        return False
    long_axes = [[n for n in shape[2:] if n != 1] for shape in shapes]
    return all(len(axes) <= 1 or axes == [n for n in own if n != 1] for axes in long_axes)


def _refuse_ambiguous(what: str, shape: Shape, layout: Layout) -> None:
    if layout is CHAINS and shape[0] > shape[1]:
        raise InputError(
            f"{what} has shape {shape}, which as (chain, draw, ...) would be {shape[0]:,} chains of only "
            f"{shape[1]:,} draws. Say which it is with layout='chain,draw' or layout='draw,chain'; "
            "for emcee's get_chain() it is layout='draw,walker'."
        )
    if layout is ONE_CHAIN and len(shape) == 2 and shape[0] == shape[1] > 1:
        raise InputError(
            f"{what} has shape {shape}, so a draw may be a row or a column. "
            "Say which with layout='draw,weight' or layout='weight,draw'."
        )


def _mismatch(what: str, pieces: Sequence[Stored], own: Shape, stated: Layout | None) -> str:
    shapes = [piece.shape for piece in pieces]
    ordered = all(piece.ordered for piece in pieces)
    if ordered and len({shape[:2] for shape in shapes}) == 1:
        held = sum(prod(shape[2:]) for shape in shapes)
        found = f"shape {shapes[0][2:]}" if len(shapes) == 1 and held == prod(own) else f"{held:,} numbers"
        return (
            f"{what} has {found} in each draw, but the exact answer has {prod(own):,} (shape {own}). Check that both "
            "have the same terms; an intercept that is a variable of its own is joined on with "
            "var={'w': ['alpha', 'beta']}."
        )
    found = f"shape {shapes[0]}" if len(shapes) == 1 else f"shapes {listing(shapes)}"
    expected = ", ".join(["chain", "draw", *map(str, own)])
    if stated:
        return f"{what} has {found}, which the layout given does not turn into ({expected}). Check the layout."
    if len(shapes) == 1 and len(own) == 1 and own[0] in shapes[0][:-1] and len(shapes[0]) <= 3:
        words = ["chain", "draw"][3 - len(shapes[0]) :]
        words.insert(shapes[0].index(own[0]), "weight")
        return f"{what} has {found}, not ({expected}). If its axes are so ordered, say layout={','.join(words)!r}."
    return f"{what} has {found}, but the exact answer needs ({expected}), or that without the chain axis."
