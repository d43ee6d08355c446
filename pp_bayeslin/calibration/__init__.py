"""Simulation-based calibration: a sampler judged over many data sets that are drawn from the model itself."""

from pp_bayeslin.calibration.result import Calibration
from pp_bayeslin.calibration.study import sbc

__all__ = ["Calibration", "sbc"]
