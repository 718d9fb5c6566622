"""The cheapest mix of humans and simulated respondents for a wanted precision."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pwyw_stats.agreement.pairing import paired
from pwyw_stats.display import Display, Displayed, format_number
from pwyw_stats.errors import DataError, OptionError
from pwyw_stats.inference.intervals import ConfidenceSet, TidyEstimate, critical_value
from pwyw_stats.mixed_samples.free_predictor import FreePredictor, Unexplained
from pwyw_stats.mixed_samples.means import ASSUMPTION, FEWEST_HUMANS, mean_imputed, require_humans

_CANDIDATES = 20_000


@dataclass(frozen=True, repr=False)
class StudyPlan(Displayed):
    """The cheapest mix of humans and simulated respondents, as `plan_study` returns it.

    Attributes
    ----------
    n_humans, n_simulated, cost
        The cheapest plan. `n_simulated` includes the humans, and is 0 if humans alone are cheapest.
    n_humans_alone, cost_humans_alone
        The sample size and the cost that give the same precision without simulation.
    correlation : float
        The correlation of the pilot's human and simulated answers, beyond any covariates.
    half_width_if_unlucky : float
        The plan's half-width if the true correlation is at its lower 95% confidence limit.
    assumption : str
        The assumption under which the plan is valid.
    """

    n_humans: int
    n_simulated: int
    cost: float
    n_humans_alone: int
    cost_humans_alone: float
    correlation: float
    half_width_if_unlucky: float
    assumption: str = ASSUMPTION

    def _display(self) -> Display:
        table: dict[str, list[object]] = {
            "plan": ["cheapest", "humans alone"],
            "humans": [self.n_humans, self.n_humans_alone],
            "simulated": [self.n_simulated, 0],
            "cost": [round(self.cost, 2), round(self.cost_humans_alone, 2)],
        }
        facts = [f"In the pilot, human and simulated answers have a correlation of {self.correlation:.2f}."]
        if not self.n_simulated:
            return Display(
                f"Survey {self.n_humans:,} people, and do not simulate anyone.", facts, [("", table)]
            )
        facts.append(
            f"If it is at its lower 95% limit, the half-width will be "
            f"{format_number(self.half_width_if_unlucky)}."
        )
        title = f"Simulate {self.n_simulated:,} people, and survey a random {self.n_humans:,} of them."
        return Display(title, facts, [("", table)], [f"The method makes this assumption: {self.assumption}"])


def plan_study(
    human: ArrayLike,
    simulated: ArrayLike,
    *,
    half_width: float,
    human_cost: float,
    call_cost: float,
    calls_per_person: float = 1,
    persona_cost: float = 0,
    most_people: int | None = None,
    covariates: pd.DataFrame | None = None,
    level: float = 0.95,
) -> StudyPlan:
    """Find the cheapest numbers of human and simulated respondents that give a required precision.

    Parameters
    ----------
    human, simulated : array-like
        The pilot: a value per person, or NaN, for at least 20 humans. Two Series are matched by index.
    half_width : float
        Half the width of the required confidence interval for the mean, in the units of the answers.
    human_cost : float
        The cost of surveying one human, persona included.
    call_cost : float
        The cost of one call to the simulator.
    calls_per_person : float, default 1
        The number of calls needed to simulate one person.
    persona_cost : float, default 0
        The cost of the persona of someone who is only simulated.
    most_people : int, optional
        How many people can be simulated. By default there is no limit.
    covariates : DataFrame, optional
        The variables that the simulator saw, with a row for each value of `human`. The simulator is then
        credited only with what it adds to a regression on these variables.
    level : float, default 0.95
        The confidence level of the wanted interval.

    Returns
    -------
    StudyPlan
        With ``n_humans``, ``n_simulated`` and ``cost``, beside those of humans alone.

    See Also
    --------
    combine_mean : The estimator that the plan is for.

    Notes
    -----
    With correlation r between human and simulated answers, at most a share r² of the humans is saved. If
    the pilot's correlation is not significantly positive, the plan uses only humans.

    Examples
    --------
    >>> import numpy as np
    >>> import pwyw_stats as pw
    >>> rng = np.random.default_rng(0)  # synthetic people, and a biased simulator
    >>> truth = rng.normal(20, 5, 2000)
    >>> simulated = 30 + 0.4 * truth + rng.normal(0, 1, 2000)
    >>> human = np.where(np.arange(2000) < 150, truth, np.nan)
    >>> pw.plan_study(human, simulated, half_width=0.5, human_cost=8, call_cost=0.06, persona_cost=1)
    Simulate 664 people, and survey a random 131 of them.
    In the pilot, human and simulated answers have a correlation of 0.89.
    If it is at its lower 95% limit, the half-width will be 0.5354.
    <BLANKLINE>
    plan          humans  simulated      cost
    cheapest         131        664  1,620.84
    humans alone     356          0  2,848.00
    <BLANKLINE>
    Notes:
    - The method makes this assumption: The humans are a random sample of the
      people simulated, and the simulator saw none of their answers.
    """
    positive = {
        "half_width": half_width,
        "human_cost": human_cost,
        "call_cost": call_cost,
        "calls_per_person": calls_per_person,
    }
    for name, value in (positive | ({} if most_people is None else {"most_people": most_people})).items():
        if not 0 < value < math.inf:
            raise OptionError(f"{name} must be above 0, not {value!r}.")
    if not 0 <= persona_cost < math.inf:
        raise OptionError(f"persona_cost must be 0 or more, not {persona_cost!r}.")
    answers, guesses = paired(human, simulated)
    is_human = ~np.isnan(answers)
    y = answers[is_human]
    require_humans(y)
    free = FreePredictor.from_columns(_lined_up(covariates, human, simulated, len(answers)))
    correlation, _, _, lowest, _ = partial_correlation(
        free.unexplained(answers, mean_imputed(guesses), is_human)
    )
    # A correlation that chance could have given promises no saving.
    explained = max(0.0, 1 - (1 - correlation**2) * (len(y) - 1) / (len(y) - 2)) if lowest > 0 else 0.0

    # With n humans among m people, the variance is that of y times (1 - explained) / n + explained / m.
    needed = float(y.var(ddof=1)) * (critical_value(level) / half_width) ** 2
    alone = max(FEWEST_HUMANS, math.ceil(needed))
    humans = np.unique(np.geomspace(FEWEST_HUMANS, alone, _CANDIDATES).round())
    slack = 1 / needed - (1 - explained) / humans
    people = np.maximum(humans, np.ceil(explained / np.where(slack > 0, slack, np.nan)))
    costs = humans * human_cost + people * calls_per_person * call_cost + (people - humans) * persona_cost
    costs[np.isnan(costs) | (people > (most_people or np.inf))] = np.inf
    best = int(costs.argmin())
    cost_alone = alone * human_cost
    if costs[best] >= cost_alone:
        achieved = half_width * math.sqrt(needed / alone)
        return StudyPlan(alone, 0, cost_alone, alone, cost_alone, correlation, achieved)
    n = int(humans[best])
    m = int(people[best])
    unlucky = max(lowest, 0) ** 2
    worst = half_width * math.sqrt(needed * ((1 - unlucky) / n + unlucky / m))
    return StudyPlan(n, m, float(costs[best]), alone, cost_alone, correlation, worst)


def _lined_up(
    covariates: pd.DataFrame | None, human: ArrayLike, simulated: ArrayLike, n: int
) -> pd.DataFrame:
    if covariates is None:
        return pd.DataFrame(index=range(n))
    indexes = [side.index for side in (human, simulated) if isinstance(side, pd.Series)]
    has_rows = isinstance(covariates, pd.DataFrame) and len(covariates) == n
    if not (has_rows and all(covariates.index.equals(index) for index in indexes)):
        raise DataError(
            "covariates must be a DataFrame with the rows of human and simulated, in their order."
        )
    if np.isinf(covariates.select_dtypes("number").astype(float)).any(axis=None):
        raise DataError("covariates must be finite, or NaN where unknown.")
    return covariates


def partial_correlation(residuals: Unexplained, level: float = 0.95) -> TidyEstimate:
    """Return the correlation of the residuals, or 0 if either is constant.

    The interval is symmetric in Fisher's z, with a standard error that does not assume normal data.
    """
    if np.ptp(residuals.human) == 0 or np.ptp(residuals.run) == 0:
        return TidyEstimate(0.0, conf_low=0.0, conf_high=0.0)
    a, b = ((values - values.mean()) / values.std() for values in (residuals.human, residuals.run))
    correlation = float(np.mean(a * b))
    if abs(correlation) > 1 - 1e-12:
        return TidyEstimate(round(correlation), conf_low=round(correlation), conf_high=round(correlation))
    # Never below the normal-theory spread, which is exact for unrelated data of any distribution.
    spread = max(1.0, float(np.std(a * b - correlation * (a**2 + b**2) / 2)) / (1 - correlation**2))
    std_error = spread / math.sqrt(len(a) - residuals.n_terms - 3)
    interval = ConfidenceSet.around(math.atanh(correlation), std_error, critical_value(level))
    return TidyEstimate(correlation, conf_low=math.tanh(interval.low), conf_high=math.tanh(interval.high))
