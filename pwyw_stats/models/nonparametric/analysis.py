"""The effects on each quantity of each outcome in each subgroup, and the cautions about them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pwyw_stats.errors import DroppedRowsWarning, HeapingWarning, NotEstimableError
from pwyw_stats.estimation.nonparametric.effects import Assignment
from pwyw_stats.estimation.nonparametric.lee import Bounds
from pwyw_stats.inference.grouping import rows_by_code, selection
from pwyw_stats.linalg.arrays import Floats, Integers
from pwyw_stats.models.nonparametric.comparisons import QuantityEffects
from pwyw_stats.models.nonparametric.experiment import ExperimentAnswers, Zeros
from pwyw_stats.models.nonparametric.groups import Groups
from pwyw_stats.models.nonparametric.lee import arm_bounds
from pwyw_stats.models.nonparametric.result import dropped_cautions
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.models.samples.amounts import OutcomeScale, currency_of
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.progress import working

PARTICIPATION = "participation"
REVENUE = "revenue_per_person"
AMOUNT = "amount_among_payers"
MEAN = "mean"
_IN_WORDS = {
    PARTICIPATION: Phrase("participation"),
    REVENUE: Phrase("revenue per person"),
    AMOUNT: Phrase("the amount among payers"),
    MEAN: Phrase("the outcome"),
}


@dataclass(frozen=True, eq=False)
class Analysis:
    """The people and the options that all outcomes share."""

    sample: SampleBuilder
    assignment: Assignment
    subgroups: Groups
    selection: str | None
    zeros: Zeros
    scale: OutcomeScale | None

    @working("Estimating the effects")
    def of_outcomes(
        self, outcomes: dict[str, ExperimentAnswers]
    ) -> tuple[list[QuantityEffects], list[Caution]]:
        """Estimate every quantity of every outcome. Only revenue and the amount may be left out."""
        parts: list[QuantityEffects] = []
        cautions = dropped_cautions(self.sample)
        cautions += [Caution(DroppedRowsWarning, message) for message in self.assignment.cautions]
        is_several = len(outcomes) > 1
        for outcome, answers in outcomes.items():
            about = f"{outcome}:" if is_several else ""
            outcome_cautions = list(self._answer_cautions(answers))
            for quantity in (MEAN,) if self.selection is None else (PARTICIPATION, REVENUE, AMOUNT):
                # Participation is the same for all outcomes, unless their zero offers count against it.
                is_shared = is_several and quantity == PARTICIPATION and self.zeros != "unselected"
                if is_shared and parts:
                    continue
                name = str(self.selection) if is_shared else outcome
                try:
                    estimated = list(self._by_subgroup(name, quantity, answers))
                except NotEstimableError as reason:
                    if quantity in (MEAN, PARTICIPATION):
                        fault = self.sample.not_estimable(joined([about, reason.message]))
                        raise type(reason)(fault.message, reason.advice) from None
                    message = Phrase(
                        "The effect on {quantity} is not estimable.", quantity=_IN_WORDS[quantity]
                    )
                    outcome_cautions.append(
                        Caution(DroppedRowsWarning, joined([message, reason.message]), reason.advice)
                    )
                    continue
                parts += estimated
                if not all(effect.std_error for part in estimated for effect in part.effects):
                    message = Phrase(
                        "Some effects have no standard error, because {quantity} does not vary within arms.",
                        quantity=_IN_WORDS[quantity],
                    )
                    outcome_cautions.append(Caution(HeapingWarning, message))
            cautions += [each._replace(message=joined([about, each.message])) for each in outcome_cautions]
        return parts, cautions

    def _answer_cautions(self, answers: ExperimentAnswers) -> Iterator[Caution]:
        """Yield a caution for each kind of answer to one outcome that did not enter as it stood."""
        if self.selection is not None:
            shared = dropped_cautions(self.sample)
            yield from (each for each in answers.cautions(self.sample, self.zeros) if each not in shared)
        elif n_blank := int((answers.blank & self.sample.used).sum()):
            message = Phrase(
                "This outcome is missing in {number:,} of the rows, which are left out.", number=n_blank
            )
            yield Caution(DroppedRowsWarning, message)

    @cached_property
    def _members(self) -> list[tuple[slice | Integers, Assignment]]:
        """Each subgroup's positions among the rows that are used, and its assignment."""
        if self.subgroups.name is None:
            return [(slice(None), self.assignment)]
        return [(rows, self.assignment.subgroup(rows)) for rows in rows_by_code(self.subgroups.codes)]

    def _by_subgroup(
        self, outcome: str, quantity: str, answers: ExperimentAnswers
    ) -> Iterator[QuantityEffects]:
        """Yield the effects in each subgroup.

        All are estimated on the whole design, so that their differences allow for shared clusters.
        """
        used = selection(self.sample.used)
        y = (_money(answers, self.scale) if quantity == REVENUE else answers.y)[used]
        pays = (answers.joins & ~answers.zero)[used]
        takes_part = pays if quantity == PARTICIPATION and self.zeros == "unselected" else answers.joins[used]
        for code, (rows, assignment) in enumerate(self._members):
            values = takes_part[rows].astype(float) if quantity == PARTICIPATION else y[rows]
            try:
                if quantity == REVENUE:
                    values = assignment.revenue(takes_part[rows].astype(float), values)
                effects = assignment.effects(values)
                bounds: tuple[Bounds, ...] = ()
                if quantity == AMOUNT:
                    bounds = arm_bounds(assignment, values, pays[rows], np.zeros(len(values), np.intp))
            except NotEstimableError as reason:
                place = (
                    Phrase("Subgroup {name}:", name=self.subgroups.named(code)) if self.subgroups.name else ""
                )
                raise type(reason)(joined([place, reason.message]), reason.advice) from None
            label = self.subgroups.labels[code]
            yield QuantityEffects(outcome, quantity, label, assignment, values, effects, bounds)


def _money(answers: ExperimentAnswers, scale: OutcomeScale | None) -> Floats:
    """Return the amounts in money, or raise an error if the outcome cannot be turned back into money."""
    rows = ~np.isnan(answers.y)
    if rows.any() and (scale != "level" or not answers.response.is_column):
        currency_of(answers.response, answers.y[rows], answers.amounts[rows], scale)
    return np.exp(answers.amounts) if scale == "log" else answers.amounts
