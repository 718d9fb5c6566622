"""One equation of a fit, under the names that statsmodels uses."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from pwyw_stats.estimation.arrays import Floats
from pwyw_stats.models.results.inference import critical_value, standard_errors, two_sided_p


class Names(NamedTuple):
    """What statsmodels' tables read from a result's model."""

    endog_names: str
    exog_names: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Equation:
    response: str
    terms: tuple[str, ...]
    nobs: int
    synthetic: bool
    _values: Floats
    _covariance: Floats

    @property
    def model(self) -> Names:
        return Names(self.response + (" (synthetic data)" if self.synthetic else ""), list(self.terms))

    @property
    def params(self) -> "pd.Series[float]":
        return self._series(self._values)

    @property
    def bse(self) -> "pd.Series[float]":
        return self._series(standard_errors(self._covariance))

    @property
    def tvalues(self) -> "pd.Series[float]":
        """z statistics."""
        return self.params / self.bse

    @property
    def pvalues(self) -> "pd.Series[float]":
        return self._series(two_sided_p(self.tvalues.to_numpy()))

    def cov_params(self) -> pd.DataFrame:
        return pd.DataFrame(self._covariance, index=list(self.terms), columns=list(self.terms), copy=True)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        reach = critical_value(1 - alpha) * self.bse
        return pd.DataFrame({0: self.params - reach, 1: self.params + reach})

    def __repr__(self) -> str:
        table = pd.DataFrame({"estimate": self.params, "std_error": self.bse, "p_value": self.pvalues})
        return f"{self.model.endog_names} ({self.nobs:,} rows)\n{table}"

    def _series(self, values: Floats) -> "pd.Series[float]":
        return pd.Series(values, index=list(self.terms), copy=True)
