"""Derivations that check themselves: anybody's formula against the exact answer, and the book's against each other."""

from pp_bayeslin.derivations.formulas.check import check_derivation
from pp_bayeslin.derivations.formulas.result import CAUSES, Counterexample, DerivationResult

__all__ = ["CAUSES", "Counterexample", "DerivationResult", "check_derivation"]
