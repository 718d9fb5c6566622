"""Results of statsmodels and linearmodels, read by the names they use."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

_STATSMODELS = ("params", "bse", "tvalues", "pvalues")
_LINEARMODELS = ("params", "std_errors", "tstats", "pvalues")


class ForeignResult(NamedTuple):
    """`tidy` has the columns of `Fit.tidy` that a table prints."""

    tidy: pd.DataFrame
    response: str
    statistics: dict[str, float]
    description: str


def read_foreign(result: Any) -> ForeignResult | None:
    """None unless it is a single equation from one of the two libraries. Its own p-values are kept."""
    names = next(
        (names for names in (_STATSMODELS, _LINEARMODELS) if all(hasattr(result, name) for name in names)),
        None,
    )
    model = getattr(result, "model", None)
    if (
        names is None
        or np.ndim(result.params) != 1
        or not (hasattr(model, "endog_names") or hasattr(model, "dependent"))
    ):
        return None
    terms = list(result.params.index) if isinstance(result.params, pd.Series) else result.model.exog_names
    if len(terms) != len(result.params):
        return None
    kind = type(model).__name__
    is_binary = kind in ("Probit", "Logit") or type(getattr(model, "family", None)).__name__ == "Binomial"
    columns = dict(
        zip(
            ("estimate", "std_error", "statistic", "p_value"),
            (np.asarray(getattr(result, name)) for name in names),
            strict=True,
        )
    )
    tidy = pd.DataFrame(columns).assign(
        equation="selection" if is_binary else "outcome",
        term=["Intercept" if term == "const" else str(term) for term in terms],
    )
    if names is _STATSMODELS:
        response = result.model.endog_names
        errors = getattr(result, "cov_type", "")
    else:
        dependent = result.model.dependent
        response = (dependent.cols if hasattr(dependent, "cols") else dependent.vars)[0]
        errors = result._cov_type
    statistics = {
        key: float(getattr(result, name))
        for key, name in (("n_obs", "nobs"), ("r2", "rsquared"))
        if hasattr(result, name)
    }
    return ForeignResult(
        tidy,
        str(response),
        statistics,
        f"{kind}." + (f" Standard errors: {str(errors).lower()}." if errors else ""),
    )
