"""Exact answers for PyMC and Bambi models that are not ours. Names load on first use, since most need PyMC."""

from typing import TYPE_CHECKING

from pp_bayeslin.lazy import on_first_use

if TYPE_CHECKING:
    from pp_bayeslin.extraction.answering import answer_for as answer_for
    from pp_bayeslin.extraction.answering import exact_from_pymc as exact_from_pymc
    from pp_bayeslin.extraction.answers.given import GivenTheRest as GivenTheRest
    from pp_bayeslin.extraction.answers.posterior import ModelPosterior as ModelPosterior
    from pp_bayeslin.extraction.comparison.model_check import ModelCheck as ModelCheck
    from pp_bayeslin.extraction.comparison.model_check import check_model as check_model
    from pp_bayeslin.extraction.recognising import is_model as is_model
    from pp_bayeslin.extraction.recognising import pymc_model as pymc_model
else:
    _HOMES = {
        "answer_for": "answering",
        "exact_from_pymc": "answering",
        "GivenTheRest": "answers.given",
        "ModelPosterior": "answers.posterior",
        "ModelCheck": "comparison.model_check",
        "check_model": "comparison.model_check",
        "is_model": "recognising",
        "pymc_model": "recognising",
    }
    __all__ = list(_HOMES)
    __getattr__ = on_first_use(__name__, _HOMES)
