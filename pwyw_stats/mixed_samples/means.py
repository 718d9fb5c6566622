"""A mean from few humans and many simulated respondents: prediction-powered inference."""

from dataclasses import dataclass
from functools import cache
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from pwyw_stats.agreement.pairing import paired
from pwyw_stats.display import Display, Displayed, format_number
from pwyw_stats.errors import NotEstimableError
from pwyw_stats.inference.intervals import TidyEstimate, critical_value
from pwyw_stats.inference.resampling import require_seed
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.messages import require_choice
from pwyw_stats.mixed_samples.prediction_powered import PredictionPowered
from pwyw_stats.models.options import InferenceRule
from pwyw_stats.phrases import Phrase
from pwyw_stats.progress import working

FEWEST_HUMANS = 20
# In standard errors. Chance gives a larger gap about once in 150,000 random samples.
IMPOSSIBLE_GAP = 4.5
ASSUMPTION = Phrase(
    "The humans are a random sample of the people simulated, and the simulator saw none of their answers."
)


@dataclass(frozen=True, repr=False)
class CombinedMean(Displayed):
    """A mean from humans and simulated respondents, as `combine_mean` returns it.

    Attributes
    ----------
    estimate, std_error, conf_low, conf_high : float
        The estimate from humans and simulated respondents together.
    human_estimate, human_std_error, human_conf_low, human_conf_high : float
        The estimate from the humans alone.
    weight : float
        The weight on the simulated answers. It is near 0 if they do not predict individuals' answers.
    n_humans, n_people : int
        The number of humans who answered, and the number of people simulated.
    effective_n : float
        The number of humans who alone would give the same precision.
    level : float
        The confidence level of the intervals.
    assumption : str
        The assumption under which the confidence intervals are valid.
    """

    estimate: float
    std_error: float
    conf_low: float
    conf_high: float
    human_estimate: float
    human_std_error: float
    human_conf_low: float
    human_conf_high: float
    weight: float
    n_humans: int
    n_people: int
    effective_n: float
    level: float = 0.95
    assumption: str = ASSUMPTION

    def _display(self) -> Display:
        table: dict[str, list[object]] = {"from": ["humans and simulated", "humans alone"]}
        for name in ("estimate", "std_error", "conf_low", "conf_high"):
            table[name] = [getattr(self, name), getattr(self, f"human_{name}")]
        return Display(
            f"Mean from {self.n_humans:,} humans among {self.n_people:,} simulated people",
            [
                f"The estimate is as precise as a survey of {self.effective_n:,.0f} humans.",
                f"The weight on the simulated answers is {format_number(self.weight)}.",
            ],
            [(f"Estimates, with {100 * self.level:g}% confidence intervals:", table)],
            [f"The method makes this assumption: {self.assumption}"],
        )


@working("Combining the answers")
def combine_mean(
    human: ArrayLike,
    simulated: ArrayLike,
    *,
    level: float = 0.95,
    inference: InferenceRule = "reliable",
    seed: int = 0,
) -> CombinedMean:
    """Estimate a mean from a few humans and many simulated respondents, by prediction-powered inference.

    Parameters
    ----------
    human, simulated : array-like
        A value per person, with `human` NaN where no human answered. Two Series are matched by index. A
        missing simulated value becomes the mean of the others.
    level : float, default 0.95
        The confidence level of the intervals.
    inference : {"reliable", "wald"}, default "reliable"
        "wald" gives the results of ppi-python, whose symmetric interval is too short for skewed amounts.
    seed : int, default 0
        The seed of the 2,000 resamples behind the intervals.

    Returns
    -------
    CombinedMean
        With the ``estimate``, its confidence interval, the humans' own estimate, and ``effective_n``.

    Raises
    ------
    NotEstimableError
        Fewer than 20 humans answered, all gave the same answer, or they are evidently not a random sample.

    See Also
    --------
    combine, plan_study

    Notes
    -----
    The estimate is the humans' mean, plus a weight times the gap between the simulated means of the other
    people and of the humans. That gap is zero on average however biased the simulator is, and the weight is
    the one that minimises the variance (PPI++; Angelopoulos, Duchi and Zrnic 2023).

    A share has Wilson's interval at the effective number of humans. Any other mean has a bootstrap-t interval
    (Hesterberg 2015, The American Statistician 69), with the weight estimated again in each resample. It is
    widened for heavy tails, and is never shorter than the t interval. If all but about three humans give the
    same answer, one limit is infinite.

    Examples
    --------
    >>> import numpy as np
    >>> import pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic people, and a biased simulator
    >>> truth = rng.normal(20, 5, 2000)
    >>> simulated = 30 + 0.4 * truth + rng.normal(0, 1, 2000)
    >>> human = np.where(np.arange(2000) < 150, truth, np.nan)
    >>> pw.combine_mean(human, simulated)
    Mean from 150 humans among 2,000 simulated people
    The estimate is as precise as a survey of 540 humans.
    The weight on the simulated answers is 1.722.
    <BLANKLINE>
    Estimates, with 95% confidence intervals:
    from                  estimate  std_error  conf_low  conf_high
    humans and simulated     20.05     0.2069     19.63      20.46
    humans alone             20.32     0.3927     19.54      21.09
    <BLANKLINE>
    Notes:
    - The method makes this assumption: The humans are a random sample of the
      people simulated, and the simulator saw none of their answers.
    """
    critical_value(level)
    require_choice("inference", inference, get_args(InferenceRule))
    require_seed(seed)
    answers, guesses = paired(human, simulated)
    guesses = mean_imputed(guesses)
    is_human = ~np.isnan(answers)
    y = answers[is_human]
    require_humans(y)

    of_humans = guesses[is_human]
    of_others = guesses[~is_human]
    # ppi-python limits the weight to 1.
    both = PredictionPowered(y, of_humans, of_others, 1 if inference == "wald" else np.inf)
    if both.weight:
        _require_random_part(of_humans, of_others)
    estimators = both, PredictionPowered(y, of_humans, np.empty(0))
    if inference == "wald":
        combined, alone = (each.wald(level) for each in estimators)
    else:
        moments = cache(lambda: both.resampled_moments(seed))
        combined, alone = (each.reliable(level, moments, seed) for each in estimators)
    effective_n = len(y) * float(alone.std_error / combined.std_error) ** 2
    return CombinedMean(
        *_numbers(combined), *_numbers(alone), both.weight, len(y), len(answers), effective_n, level
    )


def _numbers(tidy: TidyEstimate) -> tuple[float, float, float, float]:
    return float(tidy.estimate), float(tidy.std_error), float(tidy.conf_low), float(tidy.conf_high)


def _require_random_part(of_humans: Floats, of_others: Floats) -> None:
    std_error = np.append(of_humans, of_others).std(ddof=1) * np.sqrt(1 / len(of_humans) + 1 / len(of_others))
    if abs(of_others.mean() - of_humans.mean()) > IMPOSSIBLE_GAP * std_error:
        raise NotEstimableError(
            f"The simulated mean is {of_humans.mean():,.4g} for the humans and {of_others.mean():,.4g} for "
            "the others. This difference is too large to be due to chance. Either the humans are not a "
            "random sample of the people simulated, or the simulator treated them differently."
        )


def mean_imputed(guesses: Floats) -> Floats:
    """Replace each failed answer by the mean of the rest, which costs precision but not validity."""
    known = ~np.isnan(guesses)
    return np.where(known, guesses, guesses[known].mean() if known.any() else 0)


def require_humans(answers: Floats) -> None:
    if len(answers) < FEWEST_HUMANS:
        raise NotEstimableError(
            f"Only {len(answers)} humans answered, but a confidence interval needs at least {FEWEST_HUMANS}."
        )
    if np.ptp(answers) == 0:
        raise NotEstimableError("Every human gave the same answer, so the variance cannot be estimated.")
