"""Reading the training rows once, and learning a formula from them one factor at a time."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
from formulaic.parser.types import Term

from analytic.arrays import require_memory
from analytic.errors import InputError
from pp_bayeslin.files.tables import Table
from pp_bayeslin.files.tables.spool import Spool
from pp_bayeslin.files.wording import listing, quoted
from pp_bayeslin.formulas.code import Code, compile_factor
from pp_bayeslin.formulas.columns import Kind, as_times, complete_rows, kind_of, lookalikes, require_labels
from pp_bayeslin.formulas.factors import LearnedFactor, learn_factor
from pp_bayeslin.formulas.features import FormulaFeatures, key_of
from pp_bayeslin.formulas.terms import backtick_hint, is_literal, parse

#: Told what is being done, and the share of it that is done.
Progress = Callable[[str, float], None]


@dataclass(frozen=True)
class Training:
    """The training rows, which may be too many for memory, and what the formula makes of them."""

    features: FormulaFeatures
    response: LearnedFactor
    kinds: Mapping[str, Kind]
    spool: Spool
    notes: list[str]
    progress: Progress

    def chunks(self, task: str) -> Iterator[tuple[pd.DataFrame, pd.Series]]:
        """(X, y), a block at a time."""
        done = 0
        for stored in self.spool.blocks(list(self.kinds)):
            for rows in self.features.split(stored):
                yield self._pair(rows)
                done += len(rows)
                self.progress(task, done / self.spool.rows)

    def whole(self) -> tuple[pd.DataFrame, pd.Series]:
        width = len(self.kinds) + len(self.features.names())
        require_memory((self.spool.rows, width), 3, self.spool.label, "`pp-bayeslin fit` reads it a block at a time.")
        return self._pair(self.spool.read(list(self.kinds)))

    def _pair(self, rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
        y = np.asarray(self.response.values(rows, self.kinds, self.spool.label)).reshape(len(rows))
        return rows[list(self.features.columns)], pd.Series(y, rows.index, name=self.response.code.text)


def _compile(formula: str, table: Table) -> tuple[Code, list[Term], dict[tuple[str, str], Code]]:
    left, _, written = parse(formula, table.columns, [])
    try:
        # A misspelt name must not pass because it is only subtracted, as in 'y ~ . - idd'.
        table.require([name for factor in written for name in compile_factor(factor, table.columns).columns])
    except InputError as error:
        raise InputError(f"{error}{backtick_hint(formula, table.columns)}") from None
    response = compile_factor(left, table.columns)
    terms = parse(formula, table.columns, [name for name in table.columns if name not in response.columns])[1]
    factors = [factor for term in terms for factor in term.factors if not is_literal(factor)]
    if key_of(left) in map(key_of, factors):
        raise InputError(f"formula has the response {quoted(response.text)} on both sides of the '~'; remove one")
    return response, terms, {key_of(factor): compile_factor(factor, table.columns) for factor in factors}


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


def _learn(code: Code, kinds: Mapping[str, Kind], spool: Spool, notes: list[str]) -> LearnedFactor:
    name, bare = code.columns[0], code.source == "_use0"
    if bare and kinds[name].holds != "text":
        return LearnedFactor(code)
    blocks = spool.blocks(code.columns)
    if bare or (code.uses[0].as_category and code.source.startswith("C(_use0") and code.source.count("_use") == 1):
        blocks = (block.drop_duplicates() for block in blocks)  # a plain category needs only its distinct values
    factor = learn_factor(code, pd.concat(blocks), kinds, spool.label)
    if factor.levels is not None:
        if bare:
            require_labels(name, factor.levels, spool.rows, spool.label)
        notes.append(f"{quoted(code.text)} is a category, with the levels {listing(factor.levels, 6)}.")
        if alike := lookalikes(factor.levels):
            notes.append(f"{quoted(code.text)} has levels that look alike but were kept apart: {listing(alike)}.")
    return factor


@contextmanager
def train(formula: str, table: Table, drop_missing: bool, progress: Progress | None = None) -> Iterator[Training]:
    """Memory holds a block of rows, or the columns of one factor that has something to learn; the rest is on disk."""
    progress = progress or (lambda task, share: None)
    response, terms, codes = _compile(formula, table)
    with closing(Spool(table.label)) as spool:
        kinds = _store(table, [response, *codes.values()], drop_missing, spool, progress)
        notes, factors = list(table.notes), {}
        target = _learn(response, kinds, spool, [])
        if target.levels is not None or target.width != 1:
            found = f"the text {listing(target.levels, 3)}" if target.levels else f"{target.width} columns"
            raise InputError(f"the response {quoted(response.text)} must be one column of numbers, but it is {found}")
        for key, code in codes.items():
            factors[key] = _learn(code, kinds, spool, notes)
            progress("Learning the formula", len(factors) / len(codes))
        counted = {use.column for code in (response, *codes.values()) for use in code.uses if not use.raw}
        notes += [
            f"{quoted(name)} holds dates, which count as days since {kind.origin.date().isoformat()}."
            for name, kind in kinds.items()
            if kind.holds == "dates" and name in counted
        ]
        features = FormulaFeatures(formula, terms, factors, kinds, next(spool.blocks(list(kinds))).iloc[:1])
        yield Training(features, target, kinds, spool, notes, progress)
