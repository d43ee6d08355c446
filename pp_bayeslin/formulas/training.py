"""Reading the training rows once, and learning a formula from them one factor at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import pandas as pd
from formulaic.parser.types import Term

from analytic.arrays import require_memory
from analytic.errors import InputError
from pp_bayeslin.files.tables import Table
from pp_bayeslin.files.tables.spool import Spool
from pp_bayeslin.files.wording import listing, quoted
from pp_bayeslin.formulas.categories import require_labels
from pp_bayeslin.formulas.columns import Kind, as_times, complete_rows, kind_of, require_kinds
from pp_bayeslin.formulas.factors import LearnedFactor, learn_factor
from pp_bayeslin.formulas.features import FormulaFeatures
from pp_bayeslin.formulas.groups import Grouping
from pp_bayeslin.formulas.notes import notes_on
from pp_bayeslin.formulas.parsing.code import Code, Use
from pp_bayeslin.formulas.parsing.operators import Key, key_of
from pp_bayeslin.formulas.parsing.terms import parse

#: Told what is being done, and the share of it that is done.
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Training:
    """The training rows, which may be too many for memory, and what the formula makes of them."""

    features: FormulaFeatures
    spool: Spool
    notes: list[str]
    progress: Progress
    groupings: Sequence[Grouping]

    @property
    def _columns(self) -> list[str]:
        return list({**self.features.response.kinds, **self.features.kinds})

    def chunks(self, task: str) -> Iterator[tuple[pd.DataFrame, pd.Series]]:
        """(X, y), a block at a time."""
        done = 0
        for stored in self.spool.blocks(self._columns):
            for rows in self.features.split(stored, dense=False):
                yield self._pair(rows)
                done += len(rows)
                self.progress(task, done / self.spool.rows)

    def whole(self) -> tuple[pd.DataFrame, pd.Series]:
        width = len(self._columns) + self.features.row_entries
        require_memory((self.spool.rows, width), 3, self.spool.label, "`pp-bayeslin fit` reads it a block at a time.")
        return self._pair(self.spool.read(self._columns))

    def _pair(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        y = self.features.response.evaluate(rows, self.spool.label)[0][:, 0]
        return rows[list(self.features.columns)], pd.Series(y, rows.index, name=self.features.response.code.text)


def _store(table: Table, codes: list[Code], drop_missing: bool, spool: Spool, progress: Progress) -> dict[str, Kind]:
    uses = [use for code in codes for use in code.uses]
    names = list(dict.fromkeys(use.column for use in uses))
    # Only a column that is never anything but a category may mix numbers and text.
    text = {use.column for use in uses} - {use.column for use in uses if not use.as_category}
    kinds: dict[str, Kind] = {}
    for block in complete_rows(table, names, list(text), drop_missing):
        for name in names:
            holds = "text" if name in text else kind_of(block[name])
            origin = as_times(block[name]).min().normalize() if holds == "dates" else None
            known = kinds.setdefault(name, Kind(holds, origin))
            if origin is not None and origin < known.origin:
                kinds[name] = Kind(holds, origin)
        spool.append(block)
        progress("Reading", table.progress)
    return kinds


def _learn(code: Code, kinds: Mapping[str, Kind], spool: Spool) -> LearnedFactor:
    factor = LearnedFactor(code, {name: kinds[name] for name in code.columns})
    if code.is_column and kinds[code.columns[0]].holds != "text":
        return factor
    blocks = spool.blocks(code.columns)
    if code.is_column or (code.source.startswith("C(_use0") and code.uses[0].raw and code.source.count("_use") == 1):
        blocks = (block.drop_duplicates() for block in blocks)  # a plain category needs only its distinct values
    factor = learn_factor(factor, pd.concat(blocks), spool.label)
    if code.is_column:
        require_labels(code.columns[0], factor.levels or (), spool.rows, spool.label)
    return factor


def _learn_response(code: Code, kinds: Mapping[str, Kind], spool: Spool) -> LearnedFactor:
    target = _learn(code, kinds, spool)
    if target.levels is not None or target.width != 1:
        found = f"the text {listing(target.levels, 3)}" if target.levels else f"{target.width} columns"
        raise InputError(f"the response {quoted(code.text)} must be one column of numbers, but it is {found}")
    return target


def _as_category(column: str) -> Code:
    return Code(column, "C(_use0)", (Use(column, raw=True, as_category=True),))


def _as_set(terms: Sequence[Term]) -> set[frozenset[Key]]:
    return {frozenset(map(key_of, term.factors)) for term in terms}


@contextmanager
def train(
    formula: str,
    table: Table,
    drop_missing: bool,
    progress: Progress | None = None,
    earlier: FormulaFeatures | None = None,
) -> Iterator[Training]:
    """Memory holds a block of rows, or the columns of one factor that has something to learn; the rest is on disk.

    With the `earlier` features of a posterior that is now the prior, nothing is learnt again.
    """
    progress = progress or (lambda task, share: None)
    parsed = parse(formula, table)
    if earlier and _as_set(earlier.order) != _as_set(parsed.terms):
        raise InputError(
            f"prior is a posterior of the formula {quoted(earlier.formula)}, whose weights are "
            f"{listing(earlier.names())}, so it is no prior for the terms of {quoted(formula)}. Use the same terms"
        )
    with closing(Spool(table.label)) as spool:
        in_groups = [c for bar, own in parsed.groups for c in (*own.codes.values(), *map(_as_category, bar.by))]
        kinds = _store(table, [parsed.response, *parsed.codes.values(), *in_groups], drop_missing, spool, progress)
        sample = next(spool.blocks(list(kinds))).iloc[:1]
        if earlier and earlier.response.code.text == parsed.response.text:
            response = earlier.response
        else:
            response = _learn_response(parsed.response, kinds, spool)
        if earlier:
            require_kinds(sample, {**response.kinds, **earlier.kinds}, table.label)
            factors, notes = earlier.factors, ["The centring, knots, levels and first dates are those of the prior."]
            parsed = replace(parsed, terms=earlier.order)
        else:
            factors, notes = {}, []
            for key, code in parsed.codes.items():
                factors[key] = _learn(code, kinds, spool)
                progress("Learning the formula", len(factors) / len(parsed.codes))
        carried = {name: kinds[name] for code in in_groups for name in code.columns}
        features, groupings = FormulaFeatures(parsed, factors, response, sample, carried), []
        notes += notes_on(parsed, factors, response, spool)
        for bar, effects in parsed.groups:
            own = {key: factors.get(key) or _learn(code, kinds, spool) for key, code in effects.codes.items()}
            columns = FormulaFeatures(effects, own, response, sample, {name: kinds[name] for name in bar.by})
            groupings.append(Grouping.learn(columns, bar.by, bar.correlated, spool))
            notes += [*notes_on(effects, own, response, spool), *groupings[-1].notes(spool.rows)]
        yield Training(features, spool, [*table.notes, *dict.fromkeys(notes)], progress, groupings)
