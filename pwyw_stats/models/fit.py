"""A fitted model, of any family."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, overload

import numpy as np
import pandas as pd

from pwyw_stats.display import Columns, Display, Displayed
from pwyw_stats.errors import FailedDrawsWarning, MisfitWarning, NotEstimableError, OptionError
from pwyw_stats.estimation.estimates import EstimatorResult
from pwyw_stats.estimation.resampling.bootstrap import bootstrap_draws
from pwyw_stats.estimation.selection.profile import Profile
from pwyw_stats.inference.intervals import WaldTest, critical_value
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.messages import require_choice
from pwyw_stats.models.family import Family
from pwyw_stats.models.money import prediction
from pwyw_stats.models.money.averaging_sample import At, AveragingSample
from pwyw_stats.models.money.margins import Margins
from pwyw_stats.models.money.wtp import Money
from pwyw_stats.models.results import glance, hypotheses
from pwyw_stats.models.results.diagnostics import Caution, Diagnostics
from pwyw_stats.models.results.ecosystem import MakeTablesHooks
from pwyw_stats.models.results.equation import Equation
from pwyw_stats.models.results.inference import Inference
from pwyw_stats.models.results.specification import SpecificationTest
from pwyw_stats.models.results.summary import FitLayout, Summary, coefficient_table
from pwyw_stats.models.samples.file_labels import LABELS
from pwyw_stats.models.samples.model_frame import ModelFrame
from pwyw_stats.models.samples.sample import RowAccount, Sample
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.progress import working

# What users of statsmodels try first.
_OF_AN_EQUATION = ("params", "bse", "tvalues", "pvalues", "conf_int", "nobs")


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Displayed, MakeTablesHooks):
    """A fitted model of any family, as `heckman`, `tobit` and the others return it.

    A fit cannot be changed. It holds a copy of the columns that the model reads, and so does its pickle.
    A pickle is not a stored format, and may not open in another release.

    Attributes
    ----------
    diagnostics : Diagnostics
        Checks of the exclusion restriction, collinearity, separation, heaping and weak instruments.
    cautions : tuple
        The warnings that the fit gave. Each has a ``category``, a ``message`` that states the finding, and
        ``advice`` on what to type, which may be empty.
    first_answer : Fit or None
        The model of the first answers alone, if a test finds that the answers to follow-up bids contradict
        them. The results of `wtp`, `demand`, `predict` and `margins` then come from this model.
    source, sample, family, estimates, tests
        Internal attributes, which may change between releases.

    See Also
    --------
    table : Fits as a journal table.

    Examples
    --------
    >>> import pwyw_stats as pw
    >>> data = pw.synthetic_respondents()
    >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
    >>> fit.rows
    522 rows read, 522 used
    <BLANKLINE>
    rows                       n
    in the outcome equation  324
    not taking part          198
    """

    source: ModelFrame
    sample: Sample
    family: Family
    estimates: EstimatorResult
    diagnostics: Diagnostics
    cautions: tuple[Caution, ...]
    tests: Mapping[str, SpecificationTest] = field(default_factory=dict)
    first_answer: "Fit | None" = None
    _draws: Floats | None = None

    @property
    def rows(self) -> RowAccount:
        """The numbers of rows that were used and dropped, with the reasons."""
        return self.sample.rows

    @property
    def selection(self) -> Equation:
        """The selection equation, under statsmodels' names. A model without one raises AttributeError."""
        if not self.estimates.probit:
            raise AttributeError("This model has no selection equation.")
        return self._equation("selection", self.source.selection.formula.response.code, self.rows.used)

    @property
    def outcome(self) -> Equation:
        """The outcome equation, with statsmodels' ``params``, ``bse``, ``pvalues`` and ``conf_int()``."""
        return self._equation("outcome", self.source.outcome.formula.response.code, self.rows.selected)

    @property
    def description(self) -> str:
        """Sentences that describe the estimator, the standard errors and any unusual tests."""
        title = ", with ".join(filter(None, [self.family.title, glance.intercepts_in_words(self.family)]))
        design = self.family.design_columns.sentences()
        return " ".join(
            [f"{title}.", glance.std_errors_sentence(self.inference), *design, self.inference.note]
        ).strip()

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Give the estimates as a table, with one row for each parameter.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            ``equation`` ("selection", "outcome" or "error"), ``term``, ``estimate``, ``std_error``,
            ``statistic``, ``p_value``, ``conf_low`` and ``conf_high``. A term that is not estimable keeps its
            row, with NaN.

        Notes
        -----
        A p-value is below ``1 - level`` exactly when the confidence interval excludes zero. A scale
        parameter, such as sigma, has no test. The two-step estimate of rho has no test either, because the
        test of lambda is the test of selection.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.tidy()[["equation", "term", "estimate", "std_error"]].round(3)
            equation       term  estimate  std_error
        0  selection  Intercept    -0.525      0.227
        1  selection     inc_mo     0.056      0.031
        2  selection     gender     0.394      0.113
        3    outcome  Intercept     9.732      0.233
        4    outcome     inc_mo     0.034      0.022
        5      error     lambda    -0.258      0.285
        6      error      sigma     0.586      0.075
        7      error        rho    -0.441      0.433
        """
        with working("Finding intervals"):
            return self._marked(self.inference.tidy(level), level)

    def glance(self) -> "pd.Series[Any]":
        """Give the statistics of the model as a whole.

        Returns
        -------
        Series
            Every model has ``family``, ``method``, ``cov_type``, ``inference``, ``synthetic``, ``n_read``,
            ``n_dropped``, ``n_obs`` and the parameters of its error distribution. ``wald_chi2``, ``wald_df``
            and ``wald_p_value`` test that all slopes of the outcome equation are zero. A model with a
            likelihood adds ``loglik``, ``aic`` and ``bic``. A selection model adds ``n_selected``,
            ``n_nonselected``, ``mcfadden_r2`` and ``independence_p_value``, among others. Models of bids and
            payment cards add ``turnbull_chi2``, ``turnbull_df`` and ``turnbull_p_value``, which test the
            assumed distribution. A model of bids adds ``mcfadden_r2``, and ``consistency_chi2``,
            ``consistency_df`` and ``consistency_p_value``, which test that first and follow-up answers agree.
            A price list adds its ``switching`` rule, ``n_inconsistent``, and ``n_reversed``, which counts the
            lists that switch from no to yes. A random-effects model adds ``n_people``, and ``pooled_chi2``
            and ``pooled_p_value``, which test that sigma_u = 0.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.glance()[["n_obs", "n_selected", "synthetic"]]
        n_obs          522
        n_selected     324
        synthetic     True
        dtype: object
        """
        with working("Testing the model"):
            loglik = self.family.loglik_in_money(self.source, self.sample, self.estimates)
            statistics = glance.statistics(self.sample, self.inference, loglik)
        statistics |= self.family.statistics(self.source, self.sample, self.estimates)
        statistics["synthetic"] = self.source.synthetic
        for name, test in self.tests.items():
            keys = f"{name}_chi2", f"{name}_df", f"{name}_p_value"
            statistics.update(zip(keys, test.result, strict=True))
        return pd.Series(statistics, dtype=object)

    def cov_params(self) -> pd.DataFrame:
        """Give the covariance matrix of the estimates of all equations.

        Returns
        -------
        DataFrame
            Its rows and columns are labelled by equation and term, in the order of `tidy`.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.cov_params().loc["outcome", "outcome"].round(5)
        term       Intercept   inc_mo
        term
        Intercept    0.05430 -0.00364
        inc_mo      -0.00364  0.00048
        """
        reported = self.inference.parameters
        return pd.DataFrame(reported.covariance, index=reported.labels, columns=reported.labels, copy=True)

    def summary(self) -> Summary:
        """Give what ``print(fit)`` shows, and add the model's statistics, tests and diagnostics.

        Returns
        -------
        str
            The text, in the style of R's ``summary``. A prompt or a notebook shows it without ``print``.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> print(fit.summary().splitlines()[3])
        522 observations (324 selected and 198 not selected)
        """
        return Summary(self.layout.display(is_full=True).text())

    def wtp(self, by: str | None = None, *, at: At | None = None, level: float = 0.95) -> pd.DataFrame:
        """Estimate willingness to pay, in the units of money that the table's heading names.

        Parameters
        ----------
        by : str, optional
            The name of a regressor. Estimates are given for each of its values.
        at : "means" or dict, optional
            By default, the estimates average over the respondents at their own values of the regressors.
            "means" sets the regressors to their means. A dict, such as ``{"age": [30, 60]}``, sets these
            regressors to the same values for everyone.
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            One row for each quantity, with ``estimate``, ``std_error``, ``conf_low`` and ``conf_high``. For
            open-ended offers, the quantities are participation, the mean amount among payers and revenue per
            person, and ``observed`` has their sample values. For bids and payment cards, they are the mean up
            to the highest amount in the survey, the median, Turnbull's lower bound, the whole mean (with no
            upper limit), and the share of that mean which is extrapolated. For Tobit, they are the observed
            mean, the latent mean and the latent median.

        Raises
        ------
        NotEstimableError
            The outcome is not an amount of money.

        See Also
        --------
        wtp_contrasts, demand, margins

        Notes
        -----
        For open-ended offers, the estimates assume nothing about the distribution of the errors or about rho,
        so they are the same for every ``method``. For other answers, the model's estimates depend on the
        assumed distribution.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.wtp()[["estimate", "conf_low", "conf_high"]].round(2)
        in units of M_Q2_1   estimate  conf_low  conf_high
        quantity
        participation            0.62      0.58       0.66
        amount_among_payers  19876.54  18406.05   21464.52
        revenue_per_person   12337.16  11142.81   13659.54
        """
        with working("Working out money"):
            table = self._marked(self.money.wtp(by, at, level), level)
        for caution in self.money.cautions():
            warnings.warn(caution.text, caution.category, stacklevel=2)
        return table

    def wtp_contrasts(self, by: str, *, reference: object = None, level: float = 0.95) -> pd.DataFrame:
        """Estimate the difference in willingness to pay between each group and a reference group.

        Parameters
        ----------
        by : str
            The name of the regressor whose values define the groups.
        reference : optional
            The value of the reference group. By default, it is the reference category of the formula.
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            A row per group and quantity, with the columns of `wtp`, a ``p_value`` and the ``reference``.

        Notes
        -----
        The differences do not hold the other regressors fixed. For an effect that does, use `margins`.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.wtp_contrasts("gender")[["estimate", "p_value"]].round(3)
        in units of M_Q2_1          estimate  p_value
        gender quantity
        2      participation           0.147    0.000
               amount_among_payers  1928.613    0.188
               revenue_per_person   4092.407    0.001
        """
        with working("Working out money"):
            return self._marked(self.money.contrasts(by, reference, level), level)

    def demand(
        self, prices: Sequence[float] | float | None = None, *, by: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Estimate the share who would buy, and the revenue per person, at each posted price.

        Parameters
        ----------
        prices : float or list of float, optional
            The prices. By default, up to 40 prices cover the range of the amounts in the data.
        by : str, optional
            The name of a regressor. A demand curve is given for each of its values.
        level : float, default 0.95
            The confidence level of the intervals, which are pointwise.

        Returns
        -------
        DataFrame
            One row for each ``price``, with the ``share`` who would buy and the ``revenue`` per person.
            Columns that end in ``_low`` and ``_high`` are their confidence limits. ``best_price`` is the
            listed price with the highest revenue. It is NaN if the data does not show a best price, and
            ``attrs["notes"]`` then says why. Open-ended offers add ``pay_what_you_want_revenue``, which by
            construction is never below ``revenue``.

        Notes
        -----
        With open-ended offers, ``share`` and ``revenue`` count those who offer at least the price. They are
        lower bounds, and there is no best price. With bids or a payment card, a best price is given only if
        it lies strictly between the lowest and the highest prices in the survey, and the confidence interval
        of its revenue lies above the revenue at both of those prices.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.demand([10_000, 20_000, 30_000])[["share", "revenue"]].round(2)
        in units of M_Q2_1  share  revenue
        10000.0              0.56  5632.18
        20000.0              0.32  6360.15
        30000.0              0.12  3563.22
        """
        with working("Working out demand"):
            return self._marked(self.money.demand(prices, by, level), level)

    @overload
    def predict(
        self, new: pd.DataFrame | None = None, kind: str | None = None, *, errors: Literal[False] = False
    ) -> "pd.Series[float]": ...

    @overload
    def predict(
        self,
        new: pd.DataFrame | None = None,
        kind: str | None = None,
        *,
        errors: Literal[True],
        level: float = 0.95,
    ) -> pd.DataFrame: ...

    def predict(
        self,
        new: pd.DataFrame | None = None,
        kind: str | None = None,
        *,
        errors: bool = False,
        level: float | None = None,
    ) -> "pd.Series[float] | pd.DataFrame":
        """Give a prediction for each observation. It is NaN where a regressor is missing.

        Parameters
        ----------
        new : DataFrame, optional
            The data to predict for. By default, it is every row of the data that was fitted.
        kind : str, optional
            What to predict, which is one of `kinds`. The default is revenue per person, the mean, or the
            probability of a yes, depending on the model.
        errors : bool, default False
            Whether to add each prediction's standard error and 95% confidence interval.
        level : float, optional
            Add standard errors, and confidence intervals at this level.

        Returns
        -------
        Series or DataFrame
            The predictions. With `errors` or `level`, a DataFrame has ``estimate``, ``std_error``,
            ``conf_low`` and ``conf_high``. In ``attrs``, ``unit`` is the unit of the predictions, and
            ``rests_on`` names the assumption behind them.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.predict(data.head(3), "participation", errors=True).round(3)
           estimate  std_error  conf_low  conf_high
        0     0.706      0.029     0.646      0.760
        1     0.625      0.050     0.524      0.716
        2     0.581      0.036     0.509      0.650
        """
        if level is not None:
            critical_value(level)
        kind = self.money.default_kind if kind is None else kind
        predictor = self._predictors(kind)[kind]
        with working("Predicting"):
            table = prediction.predict(self.people, predictor, kind, new, level or (0.95 if errors else None))
        if predictor.misfit:
            warnings.warn(predictor.misfit, MisfitWarning, stacklevel=2)
        return self._marked(table, level or 0.95) if isinstance(table, pd.DataFrame) else table

    def margins(
        self,
        variables: Sequence[str] | str | None = None,
        *,
        kind: str | None = None,
        step: float | None = None,
        at: Mapping[str, Any] | None = None,
        by: str | None = None,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate average marginal effects, as Stata's ``margins, dydx()`` does.

        Parameters
        ----------
        variables : str or list of str, optional
            The regressors whose effects are wanted. The default is every regressor.
        kind : str, optional
            The prediction that is affected, which is one of `kinds`. By default, every kind is given.
        step : float, optional
            Give the effect of an increase of this size, in place of a derivative.
        at : dict, optional
            Values of regressors to set for everyone before the effects are computed, such as ``{"age": [30,
            60]}``.
        by : str, optional
            The name of a regressor. The effects are averaged separately for each of its values.
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            One row for each ``variable``, ``contrast`` and ``quantity``, and each value of `at` and `by`. The
            columns are ``n`` (the number of observations averaged), ``estimate``, ``std_error``,
            ``statistic``, ``p_value``, ``conf_low``, ``conf_high`` and ``unit``. ``rests_on`` names the
            assumption behind the effect, and ``not_estimable`` gives the reason if there is no estimate.

        Notes
        -----
        An effect includes every term that contains the variable, in both equations. For a dummy or a
        categorical variable, it is the discrete change between categories. For a threshold, such as ``I(age >
        60)``, it is the jump at the threshold. For other variables, it is a derivative.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.margins("inc_mo", kind="revenue_per_person")[["contrast", "estimate", "std_error"]].round()
          contrast  estimate  std_error
        0    dy/dx    1099.0      386.0
        """
        predictors = self._predictors(kind)
        with working("Working out effects"):
            table = Margins(self.people, predictors, self.estimates.separating, level).table(
                variables, step, at, by
            )
        for estimated in table.quantity[table.estimate.notna()].unique():
            if misfit := predictors[estimated].misfit:
                warnings.warn(misfit, MisfitWarning, stacklevel=2)
        return self._marked(table, level)

    def utility(self, *, level: float = 0.95) -> pd.DataFrame:
        """Express a model of bids as a probit or logit of a yes, which is the random utility form.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            The table has the columns of `tidy`. Where ``equation`` is "utility", the rows are the
            coefficients divided by sigma, and -1/sigma for the bid. Where it is "chance_of_yes", the rows are
            the average marginal effects of each term, and of the bid, on the probability of a yes to the
            first bid.

        Examples
        --------
        >>> import numpy as np
        >>> import pandas as pd
        >>> import pwyw_stats as pw
        >>> rng = np.random.default_rng(0)  # synthetic people
        >>> data = pd.DataFrame({"bid": rng.choice([5, 10, 20, 40], 600), "data_origin": "synthetic"})
        >>> data["yes"] = rng.logistic(20, 10, 600) >= data.bid
        >>> fit = pw.dichotomous_choice("~ 1", data, bids="bid", answers="yes", distribution="logistic")
        >>> fit.utility()[["equation", "term", "estimate", "std_error"]].round(3)
                equation       term  estimate  std_error
        0        utility  Intercept     2.235      0.187
        1        utility        bid    -0.104      0.009
        2  chance_of_yes        bid    -0.017      0.001
        """
        critical_value(level)
        return self._marked(self.family.utility(self.source, self.sample, self.inference, level), level)

    def estimate(self, expression: str | Sequence[str], *, level: float = 0.95) -> pd.DataFrame:
        """Estimate a function of the parameters, by the delta method.

        Parameters
        ----------
        expression : str or list of str
            The function, such as ``"outcome.age / outcome.income"``. It may use ``+ - * / **``, exp, log,
            sqrt and tanh. A term
            that is in one equation only needs no prefix.
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            A row per expression: ``term``, ``estimate``, ``std_error``, ``statistic``, ``p_value``,
            ``conf_low`` and ``conf_high``.

        Notes
        -----
        The confidence interval of a ratio is unbounded if the interval of its denominator includes zero,
        unless the fit has
        ``inference="wald"``.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.estimate("100 * (exp(outcome.inc_mo) - 1)")[["estimate", "conf_low", "conf_high"]].round(2)
           estimate  conf_low  conf_high
        0      3.44     -1.02       7.89
        """
        return self._marked(hypotheses.estimate(expression, self.inference, level), level)

    def wald_test(self, hypothesis: str | Sequence[str]) -> WaldTest:
        """Test linear restrictions jointly.

        Parameters
        ----------
        hypothesis : str or list of str
            The restrictions, such as ``"outcome.age = 0, selection.age = 2 * distance"``. A variable's name,
            such as
            ``"region"`` or ``"outcome.region"``, tests every term built from it.

        Returns
        -------
        WaldTest
            The result has a ``statistic``, ``df`` and ``p_value``.

        Notes
        -----
        This is a Wald test. The p-value allows for few clusters and weak identification, as in `tidy`.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.wald_test("inc_mo")
        Wald test: chi-squared 6.86 on 2 DF, p-value: 0.03231
        """
        designs = dict(zip(("selection", "outcome"), self.people.formula_designs, strict=True))
        return hypotheses.linear_hypothesis(hypothesis, self.inference, designs)

    def bootstrap(self, reps: int = 2000, seed: int = 0, *, n_jobs: int | None = None) -> Self:
        """Give the same fit with bootstrap standard errors, from resampling observations or clusters.

        Parameters
        ----------
        reps : int, default 2000
            The number of resamples, from 20 to 100,000.
        seed : int, default 0
            The same seed gives the same draws, for any `n_jobs`.
        n_jobs : int, optional
            The number of parallel jobs, as in joblib. By default, every core is used, except for a two-step
            fit to a small sample.

        Returns
        -------
        Fit
            The estimates are unchanged. Sigma and rho get percentile confidence intervals.

        Raises
        ------
        NotEstimableError
            The model could not be fitted to more than half of the bootstrap samples. If fewer samples fail,
            they are left out with a warning.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.bootstrap(500).outcome.bse.round(3)
        Intercept    0.281
        inc_mo       0.023
        dtype: float64
        """
        if n_jobs is not None and not (isinstance(n_jobs, int) and n_jobs):
            raise OptionError(f"n_jobs must be a whole number other than 0, not {n_jobs!r}.")
        with working("Bootstrapping"):
            draws = bootstrap_draws(self.sample.arrays, self.family, self.estimates, reps, seed, n_jobs)
        fitted = draws[~np.isnan(draws[:, -1])]
        failures = Phrase(
            "The model could not be fitted to {failed:,} of {reps:,} bootstrap samples.",
            failed=reps - len(fitted),
            reps=reps,
        )
        if 2 * len(fitted) < reps:
            raise NotEstimableError(
                Phrase(
                    "{failures} The remaining samples are not representative of the data.", failures=failures
                )
            )
        cautions = [caution for caution in self.cautions if caution.category is not FailedDrawsWarning]
        if len(fitted) < reps:
            message = joined([failures, Phrase("The standard errors use only the other samples.")])
            cautions.append(Caution(FailedDrawsWarning, message))
            warnings.warn(cautions[-1].text, FailedDrawsWarning, stacklevel=2)
        estimates = replace(self.estimates, covariance=np.cov(fitted, rowvar=False))
        first_answer = self.first_answer and self.first_answer.bootstrap(reps, seed, n_jobs=n_jobs)
        return replace(
            self, estimates=estimates, cautions=tuple(cautions), first_answer=first_answer, _draws=draws
        )

    def draws(self) -> pd.DataFrame:
        """Give a bootstrapped fit's estimates in each draw.

        Returns
        -------
        DataFrame
            A row per draw, and a column per equation and term. A draw that failed is NaN.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2)
        >>> fit.bootstrap(500).draws()["outcome"].head(3).round(3)
        term  Intercept  inc_mo
        0        10.022   0.004
        1         9.596   0.047
        2         9.664   0.031
        """
        if self._draws is None:
            raise OptionError("Only the result of bootstrap() has draws.")
        reported = self.inference.parameters
        return pd.DataFrame(self._draws[:, reported.positions] + 0 * reported.values, columns=reported.labels)

    def maxima(self) -> pd.DataFrame:
        """List every maximum of the likelihood, for a maximum-likelihood fit with a free rho.

        Returns
        -------
        DataFrame
            One row for each maximum, with the highest first. The columns are ``rho``, ``loglik``,
            ``is_boundary``, and ``chosen``, which marks the maximum that the fit reports.

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2, method="ml")
        >>> fit.maxima().round(2)
            rho  loglik  is_boundary  chosen
        0 -0.32 -606.74        False    True
        1  0.76 -606.90        False   False
        """
        profile = self._profile
        return pd.DataFrame(profile.maxima).assign(chosen=[peak == profile.chosen for peak in profile.maxima])

    def profile(self) -> pd.DataFrame:
        """Give the profile log likelihood of rho, for a maximum-likelihood fit with a free rho.

        Returns
        -------
        DataFrame
            ``rho`` and ``loglik``, interpolated between the points of the search.

        See Also
        --------
        profile_plot

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> data = pw.synthetic_respondents()
        >>> fit = pw.heckman("M_Q2 ~ inc_mo + gender", "log(M_Q2_1) ~ inc_mo", data, selected=2, method="ml")
        >>> print(round(fit.profile().loglik.max(), 1))
        -606.7
        """
        path = self._profile.path
        a = np.union1d(np.linspace(path.a[0], path.a[-1], 305), path.a)
        return pd.DataFrame({"rho": np.tanh(a), "loglik": path.curve()(a)})

    def _display(self) -> Display:
        return self.layout.display(is_full=False)

    @property
    def layout(self) -> FitLayout:
        """The internal object behind the printed fit and its summary, which may change."""
        formulas = {"selection": self.source.selection.formula.text} if self.family.selection else {}
        formulas["outcome"] = self.source.outcome.formula.text
        statistics = {str(key): value for key, value in self.glance().items()}
        return FitLayout(
            self.description,
            self.inference,
            statistics,
            formulas,
            self._further_tables(),
            list(self.tests.values()),
            self.diagnostics,
            self.cautions,
        )

    def _further_tables(self) -> dict[str, Columns]:
        """Return the tables that a model of bids prints after its coefficients, by their headings."""
        if not self.family.has_utility:
            return {}
        utility = coefficient_table(self.utility().query("equation == 'utility'"), self.inference)
        tables = {"Utility coefficients, as in a probit or logit of a yes:": utility}
        first = self.first_answer or self
        heading = "Average marginal effects on the probability of a yes to the first bid"
        if self.first_answer:
            tables["First answer alone, which you should report:"] = coefficient_table(
                first.tidy(), first.inference
            )
            heading += ", from the first answer alone"
        effects = first.utility().query("equation == 'chance_of_yes'")
        return tables | {f"{heading}:": coefficient_table(effects, first.inference)}

    if not TYPE_CHECKING:  # Or a type checker would accept any attribute.

        def __getattr__(self, name: str) -> object:
            if name in _OF_AN_EQUATION:
                raise AttributeError(
                    f"Each equation has its own {name}: use fit.outcome.{name}, or fit.tidy()."
                )
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, object]:
        # What the fit has worked out since is large, and is worked out again on demand.
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def inference(self) -> Inference:
        """The internal object behind the tests and intervals, which may change."""
        return self.family.infer(self.sample.arrays, self.estimates, self._draws)

    @property
    def people(self) -> AveragingSample:
        """The internal object behind the predictions, which may change."""
        return self.money.people

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of prediction that `predict` and `margins` can give."""
        return tuple(self.money.predictors)

    @cached_property
    def money(self) -> Money:
        """The internal object behind the estimates in money, which may change."""
        fit = self.first_answer or self
        return fit.family.money(fit.source, fit.sample, fit.inference)

    def _marked(self, frame: pd.DataFrame, level: float) -> pd.DataFrame:
        """Record in the frame what a table of it must say."""
        frame.attrs |= {"synthetic": self.source.synthetic, "level": level}
        if self.source.file_labels:
            frame.attrs[LABELS] = dict(self.source.file_labels)
        if self.first_answer and frame.columns.name:
            frame.columns.name = f"{frame.columns.name}, first answer"
            frame.attrs["first_answer"] = True
        return frame

    def _predictors(self, kind: str | None) -> Mapping[str, prediction.Predictor]:
        require_choice("kind", kind, [*self.kinds, None])
        return {name: each for name, each in self.money.predictors.items() if kind in (name, None)}

    @property
    def _profile(self) -> Profile:
        if self.estimates.profile is None:
            raise OptionError(
                "maxima() and profile() need a maximum-likelihood fit in which rho is estimated."
            )
        return self.estimates.profile

    def _equation(self, name: str, response: str, nobs: int) -> Equation:
        return Equation(
            response, nobs, self.source.synthetic, self.inference, self.inference.parameters.of(name)
        )
