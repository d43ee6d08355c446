"""Correct digits on NIST's linear least-squares sets, beside scikit-learn and statsmodels.

    python studies/engine_accuracy.py FOLDER

FOLDER holds each set as NAME.csv (y first) and certified.json, which gives for each name its `degree`, `intercept`,
`estimates`, `sd` and `residual_sd`.
"""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression

import analytic as an


def digits(found: np.ndarray, certified: list[str]) -> str:
    expected = np.array(certified, dtype=float)
    if not expected.all():
        return "–"  # an exact fit has no sds
    if np.isnan(found).any():
        return "NaN"
    return f"{np.clip(-np.log10(np.abs(found / expected - 1).max() + 1e-300), 0, 15):.1f}"


def main(folder: Path) -> None:
    print("| Set | Estimates | sds | scikit-learn, estimates | statsmodels, estimates | statsmodels, sds |")
    print("|---" * 6 + "|")
    for name, certified in json.loads((folder / "certified.json").read_text()).items():
        data = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
        y, X, noise_sd = data[:, 0], data[:, 1:], float(certified["residual_sd"]) or 1.0
        features = an.Polynomial(certified["degree"] or 1) if certified["intercept"] else None
        model = an.LinearModel(an.Flat(), noise_sd=noise_sd, features=features)
        exact, phi = model.fit(X, y), model.design(X)
        with warnings.catch_warnings(action="ignore"):
            learnt = LinearRegression(fit_intercept=bool(features), tol=0).fit(phi[:, bool(features) :], y)
            ols = sm.OLS(y, phi).fit(method="qr")
            errors = ols.bse
        coefficients = np.append([learnt.intercept_] * bool(features), learnt.coef_)
        estimates, sds = certified["estimates"], certified["sd"]
        cells = (
            (exact.mean, estimates),
            (exact.sd, sds),
            (coefficients, estimates),
            (ols.params, estimates),
            (errors, sds),
        )
        print(f"| {name} | {' | '.join(digits(*cell) for cell in cells)} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
