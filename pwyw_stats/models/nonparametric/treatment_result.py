"""The result of `treatment_effects`: each arm's effects, and the comparisons that follow from them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pwyw_stats.errors import NotEstimableError, OptionError
from pwyw_stats.estimation.nonparametric.effects import holm
from pwyw_stats.inference.intervals import TidyEstimate
from pwyw_stats.inference.joint import JointTest
from pwyw_stats.models.nonparametric.balance import Balance
from pwyw_stats.models.nonparametric.comparisons import Comparison, QuantityEffects, joint_test, name_of_test
from pwyw_stats.models.nonparametric.factorial import FactorialTerm, factorial_terms
from pwyw_stats.models.nonparametric.lee import bounds_table
from pwyw_stats.models.nonparametric.result import Result
from pwyw_stats.progress import working

NO_EFFECT = "no arm has an effect"
SAME_IN_SUBGROUPS = "effects are equal in all subgroups"
BALANCED = "the arms are balanced"
_TESTING = "Testing the effects"
_ESTIMATES = ["estimate", "std_error", "conf_low", "conf_high", "p_value"]
# The columns of the tables, which the column of subgroups must not replace.
RESERVED_NAMES = {
    "outcome",
    "arm",
    "versus",
    "quantity",
    "term",
    "kind",
    "label",
    "test",
    "df",
    "n",
    *_ESTIMATES,
}
_Columns: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class TreatmentEffects(Result):
    """The result of `treatment_effects`. It is immutable and can be pickled.

    Its tables start with a column ``outcome`` if there are several, and with the `by` column if there is one.
    ``p_adjusted`` is Holm's (1979) adjustment over all rows of the table that have the same quantity.

    Attributes
    ----------
    description : str
        A statement of what was estimated, and of the design, the tests and the standard errors.
    file_labels : dict
        The labels from the data file, which tables and plots show.
    n_read, dropped
        The number of rows read, and the number dropped for each reason.
    cautions : tuple
        The warnings that were given, each with a ``category`` and a ``message``.
    synthetic : bool
        Whether the data is marked as synthetic.
    arms, reference
        The treatment arms, and the reference arm with which they are compared.
    outcomes, treatments : tuple of str
        The outcomes, and the columns that define the arms.
    by : str or None
        The column of subgroups.
    cells : dict
        In a factorial design, the level of each treatment in each arm. Otherwise it is empty.
    """

    arms: tuple[Any, ...]
    reference: Any
    outcomes: tuple[str, ...]
    treatments: tuple[str, ...]
    by: str | None
    cells: Mapping[str, tuple[Any, ...]]
    _parts: tuple[QuantityEffects, ...]
    _balance: Balance
    _means_notes: tuple[str, ...]
    _design_counts: Mapping[str, int]

    def tidy(self, level: float = 0.95) -> pd.DataFrame:
        """Return each arm's effect on each quantity, relative to the reference arm.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            ``arm``, ``quantity``, ``estimate``, ``std_error``, ``conf_low``, ``conf_high``, ``p_value`` and
            ``p_adjusted``, the ``reference_mean``, and the number of observations, ``n``. The amount among
            payers also has Lee's ``lower_bound`` and ``upper_bound``. `contrasts` names each test.
        """
        return self._effects(level, "test")

    def _effects(self, level: float, *omitted: str) -> pd.DataFrame:
        return self._stacked((self._effect_rows(part, level) for part in self._parts), level, *omitted)

    def _effect_rows(self, part: QuantityEffects, level: float) -> _Columns:
        rows = {**self._rows(part, {"arm": self.arms}, part.effects, level)}
        rows |= {"reference_mean": part.assignment.means(part.values)[0], "n": sum(part.counts)}
        if part.bounds:
            rows["lower_bound"], rows["upper_bound"] = np.transpose([each.values for each in part.bounds])
        return rows

    def means(self, level: float = 0.95) -> pd.DataFrame:
        """Return the mean of each quantity in each arm, without adjustment for covariates.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            ``arm``, ``quantity``, ``estimate``, ``std_error``, ``conf_low``, ``conf_high`` and the arm's
            number of observations, ``n``.
        """
        arms = {"arm": (self.reference, *self.arms)}
        tables = ({**self._rows(part, arms, part.means(), level), "n": part.counts} for part in self._parts)
        table = self._stacked(tables, level, "p_value", "p_adjusted", "test")
        table.attrs["notes"] = (*self._means_notes, *(caution.message for caution in self.cautions))
        return table

    def contrasts(self, level: float = 0.95) -> pd.DataFrame:
        """Compare each arm with every arm before it, including the reference.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            The columns of `tidy` up to ``p_adjusted``, and the ``test``, which is "t" or "permutation". The
            estimate is for ``arm`` minus ``versus``.
        """
        labels = (self.reference, *self.arms)
        pairs = list(combinations(range(len(labels)), 2))
        names = {"arm": [labels[arm] for _, arm in pairs], "versus": [labels[arm] for arm, _ in pairs]}
        identity = np.eye(len(labels))
        between = np.array([identity[arm] - identity[other] for other, arm in pairs if other])
        tables = (
            self._rows(part, names, part.effects + (part.contrasts(between) if len(between) else ()), level)
            for part in self._parts
        )
        return self._stacked(tables, level)

    def factorial(self, level: float = 0.95) -> pd.DataFrame:
        """Return the main effects and interactions of a factorial design.

        A main effect is the effect of one treatment, averaged with equal weights over the levels of the
        others. An interaction is the change in one treatment's effect when another treatment changes.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            The ``term``, its ``kind``, the treatments that it is ``averaged_over``, and the columns of
            `contrasts` from ``quantity`` on.

        Raises
        ------
        NotEstimableError
            Some combination of the treatments has no respondents.
        """
        terms = self._factorial_terms()
        names = {
            "term": [term.name for term in terms],
            "kind": [term.kind for term in terms],
            "averaged_over": [", ".join(term.averaged_over) for term in terms],
        }
        weights = np.array([term.weights for term in terms])
        return self._stacked(
            (self._rows(part, names, part.contrasts(weights), level) for part in self._parts), level
        )

    def subgroup_differences(self, level: float = 0.95) -> pd.DataFrame:
        """Return each arm's effect in each subgroup minus its effect in the first subgroup.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            The columns of `contrasts`, where ``versus`` is the first subgroup. If either effect has a
            permutation test, the ``test`` is "MOVER", which combines their intervals (Zou and Donner 2008).
        """
        if self.by is None:
            raise OptionError('subgroup_differences needs subgroups, such as by="female".')
        tables = (
            self._rows(part, {"versus": first.subgroup, "arm": self.arms}, part.minus(first), level)
            for first, *others in self._by_quantity()
            for part in others
        )
        return self._stacked(tables, level)

    @working(_TESTING)
    def joint_tests(self) -> pd.DataFrame:
        """Test that no arm has an effect, that subgroups have equal effects, and that the arms are balanced.

        Returns
        -------
        DataFrame
            ``quantity``, ``hypothesis``, the name of the ``test``, its ``statistic``, ``df``,
            ``df_denominator`` and ``p_value``. The test of effects is "F", or "Bonferroni" if any of them has
            a permutation test. The result is NaN if there are too few clusters for the test.
        """
        rows = []

        def record(keys: _Columns, hypothesis: str, test: JointTest) -> None:
            rows.append({**keys, "hypothesis": hypothesis, **test._asdict()})

        for first, *others in self._by_quantity():
            for part in (first, *others):
                record(self._keys(part) | {"quantity": part.quantity}, NO_EFFECT, joint_test(part.effects))
            if others:
                keys = self._keys(first) | {str(self.by): None, "quantity": first.quantity}
                gaps = [gap for part in others for gap in part.minus(first)]
                record(keys, SAME_IN_SUBGROUPS, joint_test(gaps))
        if self._balance.joint:
            record({}, BALANCED, self._balance.joint)
        return self._marked(pd.DataFrame(rows))

    def bounds(self, level: float = 0.95) -> pd.DataFrame:
        """Return Lee's bounds on the effect on the amount.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        DataFrame
            A row per arm, with the columns of `LeeBounds.effects`. It is empty without a selection.
        """
        tables = []
        for part in self._parts:
            if part.bounds:
                table = bounds_table(self.arms, self.reference, part.bounds, level)
                tables.append(pd.DataFrame(self._keys(part), table.index).join(table))
        return self._marked(pd.concat(tables or [bounds_table((), None, (), level)], ignore_index=True))

    @working(_TESTING)
    def balance(self) -> pd.DataFrame:
        """Return the balance table, which compares the arms' means of pre-treatment variables.

        Returns
        -------
        DataFrame
            A row for each `term` and `arm`, with the arm's `mean` and the `reference_mean`. `std_difference`
            is their difference in standard deviations. `p_adjusted` is its `p_value` after Holm's correction
            over the whole table. `joint_tests` tests all terms at once.
        """
        table = self._balance.table.copy()
        if self._balance.joint:
            table.attrs["joint_p_value"] = self._balance.joint.p_value
        return self._marked(table)

    def glance(self) -> "pd.Series[Any]":
        """Return the counts of arms and rows.

        Returns
        -------
        Series
            ``reference``, ``n_arms``, ``n_obs``, ``n_read``, ``n_dropped``, ``dropped`` and ``synthetic``.
            Where they apply, also ``n_blocks``, ``n_clusters`` and the joint ``balance_p_value``.
        """
        facts = {"reference": self.reference, "n_arms": len(self.arms) + 1} | self._counts()
        facts |= self._design_counts
        if self._balance.joint:
            facts["balance_p_value"] = self._balance.joint.p_value
        return pd.Series(facts, dtype=object)

    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        tidy = self.tidy()
        last = "p_adjusted" if tidy.quantity.duplicated().any() else "p_value"
        yield "Effects, with 95% confidence intervals:", tidy.loc[:, :last]
        if self.cells:
            try:
                terms = self.factorial().drop(columns=["kind", "averaged_over", "conf_low", "conf_high"])
                yield (
                    "Main effects and interactions, with equal weights on the levels of other treatments:",
                    terms,
                )
            except NotEstimableError:
                pass  # A caution gives the reason.
        if self.by is not None:
            yield "Differences between subgroups:", self.subgroup_differences().loc[:, :"p_value"]
        heading = "Lee bounds on the effect on the amount, for respondents who would pay in either arm:"
        yield heading, self.bounds().loc[:, :"p_value"]
        yield "Balance:", self.balance()
        tests = self.joint_tests().drop(columns=["statistic", "df_denominator"])
        yield "Joint tests:", tests[(tests.df > 1) | (tests.hypothesis == BALANCED)]

    def _factorial_terms(self) -> list[FactorialTerm]:
        if not self.cells:
            raise OptionError('factorial needs several treatments, such as treatment=["price", "frame"].')
        return list(factorial_terms(self.treatments, list(self.cells.values())))

    def _by_quantity(self) -> Iterable[list[QuantityEffects]]:
        """Return, for each outcome and quantity, its effects in every subgroup."""
        groups: dict[tuple[str, str], list[QuantityEffects]] = {}
        for part in self._parts:
            groups.setdefault((part.outcome, part.quantity), []).append(part)
        return groups.values()

    def _keys(self, part: QuantityEffects) -> dict[str, Any]:
        keys: dict[str, Any] = {"outcome": part.outcome} if self.outcomes[1:] else {}
        return keys if self.by is None else keys | {self.by: part.subgroup}

    def _rows(
        self, part: QuantityEffects, names: _Columns, estimates: Sequence[Comparison], level: float
    ) -> _Columns:
        """Return columns with a row for each estimate, after the columns that name it."""
        tidy = TidyEstimate(*np.array([estimate.tidy(level) for estimate in estimates], float).T)
        # Answers that never vary within an arm say nothing about how much they might.
        errors = {name: np.where(tidy.std_error > 0, getattr(tidy, name), np.nan) for name in _ESTIMATES[1:]}
        keys = {**self._keys(part), **names, "quantity": part.quantity}
        tests = [name_of_test(each) for each in estimates]
        return {**keys, "estimate": tidy.estimate, **errors, "p_adjusted": np.nan, "test": tests}

    @working(_TESTING)
    def _stacked(self, tables: Iterable[_Columns], level: float, *omitted: str) -> pd.DataFrame:
        """Join the tables, and adjust the p-values of each quantity."""
        table = pd.concat(map(pd.DataFrame, tables), ignore_index=True)
        p_values = table.groupby("quantity").p_value
        table["p_adjusted"] = p_values.transform(lambda family: holm(family.to_numpy()))
        table = table.drop(columns=list(omitted))
        table.attrs["level"] = level
        return self._marked(table)
