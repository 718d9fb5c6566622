"""What a run knows about individuals that a regression on the columns it was shown does not."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.runs.similarity import known_columns, traits
from pwyw_stats.survey.preparation import Survey

_MOST_LEVELS, _STEPS = 50, 20
_PEOPLE_PER_TERM, _MOST_TERMS = 5, 80
# Products of the first terms to be chosen are candidates too, since revenue is a choice times an amount.
_MULTIPLIED_TERMS = 6
_NEGLIGIBLE = 1e-10


class Unexplained(NamedTuple):
    """The residuals of the human and simulated answers, after a regression on `n_terms` terms."""

    human: Floats
    run: Floats
    n_terms: int


@dataclass(frozen=True, eq=False)
class FreePredictor:
    """Regressors that cost nothing. The `usual` ones enter if the sample allows, others if selected."""

    usual: Floats
    candidates: Floats

    @classmethod
    def of(cls, survey: Survey) -> "FreePredictor":
        return cls.from_columns(known_columns(survey), traits(survey))

    @classmethod
    def from_columns(cls, columns: pd.DataFrame, usual: Floats | None = None) -> "FreePredictor":
        usual = np.empty((len(columns), 0)) if usual is None else usual
        return cls(usual, np.column_stack([usual, *_terms(columns)]))

    def unexplained(self, human: Floats, run: Floats, rows: Mask) -> Unexplained:
        """Return both residuals after forward double selection (Belloni, Chernozhukov and Hansen 2014).

        A term enters if it predicts either side. So a column that the run only repeats is selected even if it
        does not predict the humans, and the run then has no residual.
        """
        pool = _normalised(self.candidates[rows])
        n = len(pool)
        most_terms = min(n // _PEOPLE_PER_TERM, _MOST_TERMS)
        basis = np.empty((n, 0))
        if 0 < self.usual.shape[1] <= most_terms / 2:
            vectors, sizes, _ = np.linalg.svd(_normalised(self.usual[rows]), full_matrices=False)
            basis = vectors[:, sizes > 1e-6]
        unexplained = _residual_sum_of_squares(pool, basis)
        residuals = _normalised(np.column_stack([human[rows], run[rows]]))
        residuals -= basis @ (basis.T @ residuals)
        chosen: list[Floats] = []
        while basis.shape[1] < most_terms and pool.size:
            variances = (residuals**2).sum(axis=0)
            gains = ((pool.T @ residuals) ** 2 / np.where(variances > _NEGLIGIBLE, variances, np.inf)).max(
                axis=1
            )
            gains /= np.where(unexplained > 1e-8, unexplained, np.inf)
            best = int(gains.argmax())
            # About the largest gain that chance gives among so many candidates.
            if gains[best] <= -np.expm1(-2 * np.log(len(unexplained)) / (n - basis.shape[1])):
                break
            term = pool[:, best]
            direction = _normalised((term - basis @ (basis.T @ term))[:, None])
            basis = np.hstack([basis, direction])
            residuals -= direction @ (direction.T @ residuals)
            unexplained = unexplained - (direction[:, 0] @ pool) ** 2
            if 0 < len(chosen) < _MULTIPLIED_TERMS:
                products = _normalised(np.column_stack(chosen) * term[:, None])
                pool = np.hstack([pool, products])
                unexplained = np.append(unexplained, _residual_sum_of_squares(products, basis))
            chosen.append(term.copy())
        residuals[:, (residuals**2).sum(axis=0) < _NEGLIGIBLE] = 0
        return Unexplained(residuals[:, 0], residuals[:, 1], basis.shape[1])


def _terms(columns: pd.DataFrame) -> Iterator[Floats | Mask]:
    """Yield dummies for each column's values and blanks and, for a number, its level, log and steps."""
    for _, column in columns.items():
        codes, levels = pd.factorize(column, sort=True)
        if 2 < len(levels) <= _MOST_LEVELS or not pd.api.types.is_numeric_dtype(column):
            common = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MOST_LEVELS]
            yield codes[:, None] == common
        if column.hasnans:
            yield codes < 0
        if pd.api.types.is_numeric_dtype(column) and len(levels) > 1:
            values = column.astype(float).fillna(column.astype(float).median()).to_numpy()
            yield values
            if len(levels) > 3:
                cuts = np.quantile(values, np.arange(1, _STEPS) / _STEPS, method="lower")
                yield values[:, None] > np.unique(cuts)
                yield np.arcsinh(values) if values.min() <= 0 else np.log(values)


def _normalised(columns: Floats) -> Floats:
    """Centre the columns, and scale each to length 1 unless it is constant."""
    centred = columns - columns.mean(axis=0)
    lengths = np.where(np.ptp(columns, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)
    return np.asarray(centred / lengths)


def _residual_sum_of_squares(columns: Floats, basis: Floats) -> Floats:
    return np.asarray((columns**2).sum(axis=0) - ((basis.T @ columns) ** 2).sum(axis=0))
