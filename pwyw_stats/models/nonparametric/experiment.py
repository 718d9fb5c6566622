"""An experiment's rows: who was in which arm, who took part, and what they paid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from keyword import iskeyword
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from pwyw_stats.errors import DroppedRowsWarning, FormulaError
from pwyw_stats.estimation.nonparametric.effects import Assignment
from pwyw_stats.estimation.nonparametric.randomization import InferenceChoice
from pwyw_stats.inference.resampling import require_seed
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Mask, take_rows
from pwyw_stats.messages import listing, require_choice
from pwyw_stats.models.design_columns import refuse_rows
from pwyw_stats.models.formulas.allowlist import Expression, check_expression
from pwyw_stats.models.formulas.columns import Columns, complete_rows, is_boolean, subset, take_columns
from pwyw_stats.models.formulas.design import FormulaDesign
from pwyw_stats.models.formulas.factors import evaluate
from pwyw_stats.models.formulas.formula import Formula, parse_right_side, require_whole_names
from pwyw_stats.models.nonparametric.blocks import with_evident_blocks, with_stated_blocks
from pwyw_stats.models.nonparametric.groups import Groups
from pwyw_stats.models.nonparametric.result import dropped_cautions
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.models.samples.amounts import OutcomeScale, outcome_values, refuse_zero_offers
from pwyw_stats.models.samples.builder import SampleBuilder, require_names
from pwyw_stats.models.samples.codes import numbers_in
from pwyw_stats.models.samples.participation import took_part
from pwyw_stats.phrases import Phrase

Terms: TypeAlias = str | Sequence[str] | None
Zeros: TypeAlias = Literal["drop", "unselected"] | None


@dataclass(frozen=True, eq=False)
class ExperimentAnswers:
    """The answers of every row read. `y` is the outcome and `amounts` what it transforms, or both are NaN.

    `zero` marks the zero offers that a policy takes out of `y`. They are among those who `join`.
    """

    response: Expression
    joins: Mask
    y: Floats
    amounts: Floats
    zero: Mask

    @property
    def blank(self) -> Mask:
        """The participants without an amount."""
        return np.asarray(self.joins & np.isnan(self.amounts))

    def drop_blanks(self, sample: SampleBuilder) -> None:
        columns = listing(self.response.columns, alternatives=True)
        sample.drop(self.blank, Phrase("missing {columns}", columns=columns))

    def cautions(self, sample: SampleBuilder, zeros: Zeros) -> Iterator[Caution]:
        """Yield a caution for each kind of row that was dropped, or did not enter as it stood."""
        yield from dropped_cautions(sample)
        if n_blank := int((self.blank & sample.used).sum()):
            yield Caution(
                DroppedRowsWarning,
                Phrase(
                    "The amount is missing for {number:,} of the participants. They count as taking part, "
                    "and are assumed to pay like the others in their arm, given any covariates and blocks.",
                    number=n_blank,
                ),
            )
        if n_zero := int((self.zero & sample.used).sum()):
            if zeros == "unselected":
                message = Phrase(
                    "Zero offers count as not taking part. This affects {number:,} of the respondents.",
                    number=n_zero,
                )
            else:
                message = Phrase(
                    "Zero offers are left out of the amount among payers. "
                    "This affects {number:,} of the respondents.",
                    number=n_zero,
                )
            yield Caution(DroppedRowsWarning, message)


def read_answers(
    data: pd.DataFrame,
    sample: SampleBuilder,
    outcome: str,
    selection: str | None,
    selected: object,
    zeros: Zeros,
    scale: OutcomeScale | None,
) -> ExperimentAnswers:
    """Read who took part and what they paid, and drop those who did not say whether they take part.

    Without a `selection`, everyone takes part.
    """
    require_choice("zeros", zeros, (None, "drop", "unselected"))
    response = expression(data, outcome, "outcome")
    if selection is not None:
        choice = expression(data, selection, "selection")
        quantities = () if choice.is_column else choice.quantities
        choices = take_columns(data, choice.columns, quantities)
        sample.require(choices)
        negatives_are_real = scale is not None and choice.columns == response.columns
        _refuse_coded_amounts(sample, choices, quantities, sample.used, negatives_are_real)
    if not sample.used.any():
        raise sample.not_estimable(Phrase("No row can be used."))
    joins = sample.used.copy()
    if selection is not None:
        joins[sample.used] = took_part(evaluate(choice, subset(choices, sample.used)), choice.code, selected)
        has_blanks = not complete_rows(choices, len(data))[0].all()
        if not choice.is_column and has_blanks and joins[sample.used].all():
            raise sample.not_estimable(
                Phrase(
                    "{column} is true wherever it is not missing. If a blank means no, recode it as 0.",
                    column=choice.code,
                )
            )

    columns = take_columns(data, response.columns, ())
    name = response.columns[0]
    if response.is_column and is_boolean(columns[name]):
        columns[name] = np.asarray(columns[name], dtype=float)
    rows = joins & complete_rows(columns, len(data))[0]
    _refuse_coded_amounts(sample, columns, response.quantities, rows, scale is not None)
    y, amounts = outcome_values(response, columns, data.index, rows)
    undefined = rows & ~np.isfinite(y)
    zero = amounts == 0
    if zeros is None:
        refuse_zero_offers(undefined & zero, response, data.index)
    refuse_rows(undefined & ~zero, data.index, f"{response.code} is infinite or undefined")
    zero &= zeros is not None
    y[zero] = np.nan
    return ExperimentAnswers(response, joins, y, amounts, zero)


def _refuse_coded_amounts(
    sample: SampleBuilder, columns: Columns, names: Sequence[str], rows: Mask, negatives_are_real: bool
) -> None:
    for name in names:
        amounts = numbers_in(columns[name])
        sample.refuse_codes({name: amounts}, rows & ~((amounts < 0) & negatives_are_real), "money")


def expression(data: pd.DataFrame, code: str, option: str) -> Expression:
    """Parse an option that holds the name of a column, or an expression in columns."""
    if not isinstance(code, str):
        raise FormulaError(f"{option} must be a column or an expression, not {type(code).__name__}.")
    needs_quoting = code in data.columns and (iskeyword(code) or not code.isidentifier())
    text = f"Q({code!r})" if needs_quoting else code.strip()
    require_whole_names(text, data.columns)
    checked = check_expression(text)
    if not checked.columns:
        raise FormulaError(f"{option}={code!r} uses no column.")
    return checked


@dataclass(frozen=True, eq=False)
class Covariates:
    """Variables that were fixed before the treatment."""

    formula: Formula
    columns: Columns

    @classmethod
    def read(cls, data: pd.DataFrame, terms: Terms, option: str) -> "Covariates | None":
        """Read the columns of `terms`, which is the right side of a formula or a list of its terms."""
        listed: list[Any] = list(terms) if isinstance(terms, list | tuple) else [terms]
        if terms is None or not listed:
            return None
        if not all(isinstance(term, str) for term in listed):
            raise FormulaError(f'{option} must be text such as "age + C(region)", or a list of columns.')
        codes = (expression(data, term, option).code if term in data.columns else term for term in listed)
        text = " + ".join(codes)
        require_whole_names(text, data.columns)
        formula = parse_right_side(text, option)
        return cls(formula, take_columns(data, formula.columns, formula.quantities))

    def matrix(self, sample: SampleBuilder) -> tuple[Floats, tuple[str, ...], FormulaDesign]:
        """Return a column for each term, their names and their design. A row that lacks any is all NaN."""
        formula = self.formula
        rows = sample.used & complete_rows(self.columns, len(sample.used))[0]
        if not rows.any():
            raise sample.not_estimable(
                Phrase("No respondent has a value for every term of {formula!r}.", formula=formula.text)
            )
        sample.refuse_codes(
            {name: self.columns[name] for name in formula.columns if name in formula.quantities}, rows
        )
        design = FormulaDesign(formula, subset(self.columns, rows))
        matrix = design.matrix_where_complete(self.columns, len(rows))
        is_undefined = rows & np.isnan(matrix[:, 0])
        refuse_rows(is_undefined, sample.index, f"A term of {formula.text!r} is infinite or undefined")
        first = int(formula.intercept)
        matrix = matrix[:, first:]
        return matrix if sample.used.all() else take_rows(matrix, sample.used), design.terms[first:], design


def assign(
    data: pd.DataFrame,
    sample: SampleBuilder,
    treatment: str | Sequence[str],
    reference: object,
    covariates: Covariates | None = None,
    *,
    blocks: str | None = None,
    inference: InferenceChoice = "reliable",
    seed: int = 0,
) -> tuple[tuple[Any, ...], Assignment]:
    """Return the labels of the arms, with the reference first, and who is in each.

    Without `blocks`, any categorical covariates within which the arms were evidently assigned are the blocks.
    It drops those who lack a covariate or a block. No later step may drop rows.
    """
    require_choice("inference", inference, get_args(InferenceChoice))
    require_seed(seed)
    require_names(blocks=blocks)
    if blocks is not None:
        sample.require(take_columns(data, [blocks], ()))
    if covariates:
        sample.require(covariates.columns)
    design = sample.design()
    if design.has_jackknife and design.n_units == len(design.weights):
        # Clusters of one person are no clusters.
        design = SamplingDesign(design.weights)
    groups = Groups.read(data, treatment, sample.used)
    if len(groups.labels) < 2:
        raise sample.not_estimable(
            Phrase("{treatment} has only 1 arm, but an effect needs two.", treatment=treatment)
        )
    base = groups.position(reference)
    order = [base, *(arm for arm in range(len(groups.labels)) if arm != base)]
    arms = np.argsort(order).take(groups.codes)
    matrix, terms, formula = covariates.matrix(sample) if covariates else (np.empty((len(arms), 0)), (), None)
    names = tuple(map(groups.named, order))
    assignment = Assignment(names, arms, design, matrix, terms, inference=inference, seed=seed)
    if blocks is not None:
        assignment = with_stated_blocks(assignment, data, sample, blocks)
    elif formula:
        assignment = with_evident_blocks(assignment, formula)
    return tuple(groups.labels[arm] for arm in order), assignment
