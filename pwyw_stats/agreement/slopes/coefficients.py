"""Agreement between the slopes of two fitted models: the paper's CSA, SSA and Jaccard index."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import comb

from pwyw_stats.display import Display, Displayed
from pwyw_stats.errors import NotEstimableError, OptionError, PwywError
from pwyw_stats.inference.intervals import critical_value, two_sided_p
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.models.fit import Fit
from pwyw_stats.models.fitting import fit_source
from pwyw_stats.provenance import SYNTHETIC_NOTICE

METRICS = ("csa", "ssa", "jaccard")
_LABELS = ("scenario", "equation", "term")
_OF_A_SLOPE = ("estimate", "std_error", "statistic")
Fits: TypeAlias = Fit | Mapping[str, Fit | PwywError]


@dataclass(frozen=True, eq=False, repr=False)
class CoefficientAgreement(Displayed):
    """Agreement over the slopes that both sides could estimate, as `coefficient_agreement` returns it.

    Attributes
    ----------
    csa, ssa : float
        The shares of slopes with the same sign, and with the same verdict on significance.
    jaccard : float
        Slopes significant in both, over those significant in either; NaN if there are none.
    n_terms, alpha
        The number of slopes compared, and the size of their tests.
    terms : DataFrame
        A row per slope, with both estimates and verdicts. ``compared`` is false where one is missing.
    chance_csa, chance_ssa, chance_jaccard : float
        What each comes to on average if the simulated signs are random, and so is the choice of significant
        slopes. Where few slopes are significant, SSA is high by chance alone.
    synthetic : bool
        Whether any fit's data is marked as synthetic.
    """

    csa: float
    ssa: float
    jaccard: float
    n_terms: int
    terms: pd.DataFrame
    alpha: float
    chance_csa: float
    chance_ssa: float
    chance_jaccard: float
    synthetic: bool = False

    @property
    def outcome_only(self) -> "CoefficientAgreement":
        """The same metrics without the selection equation, which a human-guided run copies."""
        return _summarised(self.terms[self.terms.equation == "outcome"], self.alpha, self.synthetic)

    def _display(self) -> Display:
        table: dict[str, list[object]] = {
            "metric": ["csa (same sign)", "ssa (same verdict)", "jaccard (significant in both)"],
            "estimate": [self.csa, self.ssa, self.jaccard],
            "by_chance": [self.chance_csa, self.chance_ssa, self.chance_jaccard],
        }
        return Display(
            f"Simulated against human coefficients: {self.n_terms:,} slopes, tested at {self.alpha:g}",
            tables=[("", table)],
            marks=[SYNTHETIC_NOTICE] if self.synthetic else [],
        )


def coefficient_agreement(human: Fits, simulated: Fits, *, alpha: float = 0.05) -> CoefficientAgreement:
    """Compare the signs and significance of two fits' slopes.

    Parameters
    ----------
    human, simulated : Fit or dict
        Two fits; or two dicts from scenario to fit, whose slopes are then pooled.
    alpha : float, default 0.05
        The size of each slope's test. As in the paper, it is the z test with classical standard errors,
        unless the fit was given a `cov_type`, weights, clusters or a bootstrap.

    Returns
    -------
    CoefficientAgreement
        With ``csa``, ``ssa``, ``jaccard``, what chance gives for each, and the ``terms`` behind them.

    See Also
    --------
    score : The same metrics with intervals, a ceiling and a floor.

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> human, other = (
    ...     pw.prepare(pw.bundled_study(), pw.synthetic_respondents(seed=seed)).fit("art") for seed in (1, 2)
    ... )
    >>> pw.coefficient_agreement(human, other)
    Simulated against human coefficients: 24 slopes, tested at 0.05
    Synthetic data: these results describe no real people.
    <BLANKLINE>
    metric                         estimate  by_chance
    csa (same sign)                  0.6250     0.5000
    ssa (same verdict)               0.7917     0.6389
    jaccard (significant in both)    0.3750     0.1274
    """
    if not 0 < alpha < 1:
        raise OptionError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    sides = [side if isinstance(side, Mapping) else {"": side} for side in (human, simulated)]
    if not sides[0] or sides[0].keys() != sides[1].keys():
        raise OptionError("human and simulated must be two fits, or two mappings with the same scenarios.")
    first, second = (slopes_by_scenario({name: side[name] for name in sides[0]}) for side in sides)
    terms = compared_terms(first, second, alpha)
    synthetic = any(isinstance(fit, Fit) and fit.source.synthetic for side in sides for fit in side.values())
    return _summarised(terms, alpha, synthetic)


def slopes_by_scenario(fits: Mapping[str, Fit | PwywError]) -> pd.DataFrame:
    """Return each slope's estimate, standard error and z statistic, and its `position` in its fit."""
    labels, numbers = [], []
    for scenario, fit in fits.items():
        tidy = _tidy(scenario, fit)
        columns = (tidy[name].tolist() for name in ("equation", "term", *_OF_A_SLOPE))
        for position, (equation, term, *values) in enumerate(zip(*columns, strict=True)):
            if equation != "error" and term != "Intercept":
                labels.append((scenario, equation, term))
                numbers.append((*values, position))
    index = pd.MultiIndex.from_tuples(labels, names=_LABELS)
    return pd.DataFrame(numbers, index, [*_OF_A_SLOPE, "position"], dtype=float)


def compared_terms(human: pd.DataFrame, simulated: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """Set the slopes of two sides next to each other, with their signs and verdicts."""
    index = human.index.union(simulated.index, sort=False)
    if len(index) == len(human) + len(simulated):
        raise OptionError("The two fits have no slope in common.")
    terms: dict[str, Any] = {name: index.get_level_values(name) for name in _LABELS}
    for side, slopes in (("human", human.reindex(index)), ("simulated", simulated.reindex(index))):
        terms[f"{side}_estimate"] = slopes.estimate.to_numpy()
        terms[f"{side}_statistic"] = z = slopes.statistic.to_numpy()
        # The paper's rule is the z test, whatever else a fit allows for.
        terms[f"{side}_p_value"] = two_sided_p(z)
    terms["compared"] = ~np.isnan(terms["human_statistic"]) & ~np.isnan(terms["simulated_statistic"])
    signs = np.sign([terms["human_estimate"], terms["simulated_estimate"]])
    terms["same_sign"] = terms["compared"] & (signs[0] == signs[1])
    for side in ("human", "simulated"):
        terms[f"{side}_significant"] = terms[f"{side}_p_value"] < alpha
    return pd.DataFrame(terms)


def agreement_of_z(human: Floats, simulated: Floats, alpha: float) -> Floats:
    """Return CSA, SSA and Jaccard for each row of z statistics."""
    compared = ~np.isnan(human + simulated)
    first, second = (compared & (np.abs(z) > critical_value(1 - alpha)) for z in (human, simulated))
    counted = [np.sign(human) == np.sign(simulated), compared & (first == second), first & second]
    out_of = [compared, compared, first | second]
    with np.errstate(invalid="ignore"):
        return np.asarray(np.sum(counted, axis=-1) / np.sum(out_of, axis=-1)).T


def _tidy(scenario: str, fit: Fit | PwywError) -> pd.DataFrame:
    if isinstance(fit, PwywError):
        raise NotEstimableError(f"{scenario}: {fit.message}" if scenario else fit.message)
    if not isinstance(fit, Fit):
        raise OptionError(f"human and simulated must be fits, not {type(fit).__name__}.")
    family = fit.family
    is_chosen = family.cov_type or family.needs_robust_errors or fit.inference.draws is not None
    if family.is_robust and not is_chosen:
        # The paper's rule takes the classical standard errors, unless the user chose others.
        fit = fit_source(replace(family, inference="wald"), fit.source)
    return fit.tidy()


def _summarised(terms: pd.DataFrame, alpha: float, synthetic: bool) -> CoefficientAgreement:
    metrics = agreement_of_z(terms.human_statistic.to_numpy(), terms.simulated_statistic.to_numpy(), alpha)
    csa, ssa, jaccard = metrics.tolist()
    compared = terms[terms.compared]
    chance = _by_chance(len(compared), compared.human_significant.sum(), compared.simulated_significant.sum())
    return CoefficientAgreement(csa, ssa, jaccard, len(compared), terms, alpha, *chance, synthetic)


def _by_chance(n_slopes: int, first: int, second: int) -> tuple[float, float, float]:
    """Return the expected CSA, SSA and Jaccard if `first` and `second` random slopes are significant.

    The number of slopes that are significant on both sides is then hypergeometric.
    """
    if not n_slopes:
        return np.nan, np.nan, np.nan
    both = np.arange(min(first, second) + 1)
    probabilities = comb(first, both) * comb(n_slopes - first, second - both) / comb(n_slopes, second)
    jaccard = float(probabilities @ (both / (first + second - both))) if first + second else np.nan
    return 0.5, 1 - float(first + second - 2 * probabilities @ both) / n_slopes, jaccard
