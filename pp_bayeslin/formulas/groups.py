"""The group terms of a formula: their levels, their columns, and their priors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from analytic import LKJ, Group, InputError
from analytic.arrays import Array, Table
from analytic.distributions.scales import ScalePrior
from pp_bayeslin.files.tables.spool import Spool
from pp_bayeslin.files.wording import counted, listing, quoted, suggestion
from pp_bayeslin.formulas.categories import Category, Levels, lookalikes
from pp_bayeslin.formulas.defaults import Sizes
from pp_bayeslin.formulas.features import FormulaFeatures
from pp_bayeslin.formulas.priors import Belief, assign, plain_name

#: In sds: how far from 0 the column of a varying slope may lie without a note.
_FAR = 10


@dataclass(frozen=True, eq=False)
class Grouping:
    """One (effects | by), as the training rows fixed it. `columns` has the levels of each column that `by` joins."""

    effects: FormulaFeatures
    columns: Mapping[str, Levels]
    levels: tuple[str, ...]
    correlated: bool

    @staticmethod
    def learn(effects: FormulaFeatures, by: Sequence[str], correlated: bool, spool: Spool) -> "Grouping":
        seen = pd.concat(block.drop_duplicates() for block in spool.blocks(by)).drop_duplicates()
        columns = {name: Category(seen[name]).learn_levels() for name in by}
        order = np.lexsort([Category(seen[name]).places(columns[name]) for name in reversed(by)])
        grouping = Grouping(effects, columns, (), correlated)
        return replace(grouping, levels=tuple(dict.fromkeys(grouping.labels_of(seen.iloc[order]))))

    @property
    def by(self) -> str:
        return ":".join(self.columns)

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return tuple("1" if i == self.effects.intercept else name for i, name in enumerate(self.effects.names()))

    def labels_of(self, rows: pd.DataFrame) -> list[str]:
        """Each row's level, known or new, in one spelling."""
        parts = [Category(rows[name]).labels(levels) for name, levels in self.columns.items()]
        if len(parts) == 1:
            return parts[0]
        return [":".join(part.replace(":", r"\:") for part in row) for row in zip(*parts, strict=True)]

    def notes(self, rows: int) -> Iterator[str]:
        by, count = quoted(self.by), len(self.levels)
        yield f"{by} groups the rows into {counted(count, 'level')}: {listing(self.levels, 4)}."
        if alike := lookalikes(self.levels):
            yield f"{by} has levels that look alike but were kept apart: {listing(alike)}."
        if count == 1:
            yield f"With one level, the data say next to nothing of how the levels of {by} vary, so the prior decides."
        elif count == rows and self.effects.intercept is not None:
            yield f"Each level of {by} has one row, so the data alone cannot tell its intercepts from the noise."

    def notes_on_origin(self, sizes: Sizes) -> Iterator[str]:
        for term, mean, sd in zip(self.terms, sizes.mean, sizes.sd, strict=False):
            if self.effects.intercept is not None and abs(mean) > _FAR * sd > 0:
                yield (
                    f"The intercepts of {quoted(self.by)} are at {quoted(term)} = 0, which is {abs(mean) / sd:,.0f} "
                    f"sds from the data, so they are tied to the slopes and hard to fit. Consider center({term})."
                )

    def notes_on_new(self, rows: pd.DataFrame) -> Iterator[str]:
        """A misspelt level would otherwise pass for a new one."""
        known = set(self.levels)
        if new := [label for label in dict.fromkeys(self.labels_of(rows)) if label not in known]:
            yield (
                f"The new rows have {counted(len(new), 'new level')} of {quoted(self.by)} ({listing(new, 4)}), so "
                "their predictions include the spread between levels."
            )


class FormulaGroup(Group):
    """It reads new rows as the training rows were read."""

    def __init__(self, grouping: Grouping, sd: Sequence[float | ScalePrior], cor: LKJ | None) -> None:
        super().__init__(grouping.by, grouping.levels, grouping.terms, sd=sd, cor=cor)
        self._grouping = grouping

    def read(self, X: Table, name: str) -> tuple[Sequence[str], Array]:
        rows = self._grouping.effects.read_frame(X, name)
        values = self._grouping.effects.design(rows, name)
        return self._grouping.labels_of(rows), values if isinstance(values, np.ndarray) else values.toarray()


@dataclass(frozen=True)
class GroupPriors:
    """What the user said of a grouping: of each term's sd, and of the correlations. None is left to the default."""

    sds: Sequence[float | ScalePrior | None]
    cor: LKJ | None


def assign_to_groups(
    priors: Sequence[tuple[str | None, Belief | LKJ]], groupings: Sequence[Grouping]
) -> tuple[list[GroupPriors], list[tuple[str | None, Belief]], list[str]]:
    """Each grouping's priors, those that are left for the population weights, and the names that groups answer to."""
    labels, terms = list[str](), dict[str, list[int]]()
    for grouping in groupings:
        for term, places in grouping.effects.terms.items():
            for spelling in (term, "Intercept") if term == "1" else (term,):
                terms[f"{spelling}|{grouping.by}"] = [len(labels) + place for place in places]
        labels += [f"{term}|{grouping.by}" for term in grouping.terms]
    known = set(map(plain_name, (*labels, *terms)))
    beliefs = [(name, belief) for name, belief in priors if isinstance(belief, Belief)]
    own = [(name, belief) for name, belief in beliefs if name and plain_name(name) in known]
    for name, belief in own:
        if belief.mean != 0 or belief.sd == np.inf:
            raise InputError(
                f"prior for {quoted(name)}: a group term varies about the population's weight, so its prior is "
                f"normal(0, sd), as in '{name}=normal(0, exponential(1))'"
            )
    # A term with several columns has an unknown sd for each, and one object would make them one unknown.
    sds = (
        None if b is None else replace(b.sd) if isinstance(b.sd, ScalePrior) else b.sd
        for b in assign(own, labels, terms)
    )
    cors = _correlations(priors, [f"{g.by}_cor" for g in groupings if g.correlated and len(g.terms) > 1])
    found = [GroupPriors([next(sds) for _ in g.terms], cors.get(plain_name(f"{g.by}_cor"))) for g in groupings]
    return found, [pair for pair in beliefs if pair not in own], labels


def _correlations(priors: Sequence[tuple[str | None, Belief | LKJ]], names: Sequence[str]) -> dict[str, LKJ]:
    found: dict[str, LKJ] = {}
    for name, prior in priors:
        if not isinstance(prior, LKJ):
            if name and plain_name(name) in map(plain_name, names):
                raise InputError(f"prior for {quoted(name)}: correlations take lkj(eta), as in '{name}=lkj(2)'")
        elif not names:
            raise InputError("prior gives lkj, but the formula has no correlated group terms, such as (x | g)")
        elif name is None or plain_name(name) not in map(plain_name, names):
            hint = suggestion(name, names) if name else ""
            raise InputError(f"prior lkj must name correlations, as in '{names[0]}=lkj({prior.eta:g})'.{hint}")
        elif plain_name(name) in found:
            raise InputError(f"prior is given twice for {quoted(name)}")
        else:
            found[plain_name(name)] = prior
    return found
