"""From columns to the aligned matrices of both equations, with every row accounted for."""

from dataclasses import dataclass

import numpy as np

from pwyw_stats.display import Display, Displayed
from pwyw_stats.errors import CollinearityError, DataError, NotEstimableError
from pwyw_stats.estimation.model_arrays import ModelArrays
from pwyw_stats.estimation.panel.arrays import PanelArrays
from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.messages import counted, listing
from pwyw_stats.models.formulas.columns import Columns, levels_in_use, row_label, subset
from pwyw_stats.models.formulas.design import FormulaDesign
from pwyw_stats.models.formulas.factors import evaluate
from pwyw_stats.models.samples.builder import SampleBuilder, dropped_sentences, keep_complete
from pwyw_stats.models.samples.codes import numbers_in
from pwyw_stats.models.samples.model_frame import ModelFrame
from pwyw_stats.models.samples.panel import RepeatedAnswers, require_nested
from pwyw_stats.models.samples.participation import took_part
from pwyw_stats.models.samples.price_lists import Switching
from pwyw_stats.models.samples.responses import ResponseModel
from pwyw_stats.phrases import Phrase, joined


@dataclass(frozen=True, repr=False)
class RowAccount(Displayed):
    """The numbers of rows that a fit used and dropped, with the reasons.

    Attributes
    ----------
    read : int
        The number of rows in the data.
    selected, nonselected : int
        The number of rows in the outcome equation, and the number of respondents who did not take part.
    dropped, selection_only : tuple
        Pairs of a reason and a count. The `dropped` rows are in neither equation. The `selection_only` rows
        are participants who are in the selection equation only.
    recoded : int
        The number of zero offers that were counted as not taking part.
    switching : named tuple or None
        For price lists: the `rule`, and the numbers `answered` and `inconsistent`. The inconsistent lists
        have `multiple` switches, or are `reversed`.
    """

    read: int
    selected: int
    nonselected: int
    dropped: tuple[tuple[str, int], ...]
    selection_only: tuple[tuple[str, int], ...]
    recoded: int
    switching: Switching | None = None

    @property
    def n_dropped(self) -> int:
        """The number of rows in neither equation."""
        return sum(count for _, count in self.dropped)

    @property
    def n_selection_only(self) -> int:
        """The number of participants who are in the probit only."""
        return sum(count for _, count in self.selection_only)

    @property
    def used(self) -> int:
        """The number of rows in either equation."""
        return self.read - self.n_dropped

    def sentences(self) -> list[str]:
        """Say which rows were dropped or recoded, and why.

        Returns
        -------
        list of str
            A sentence for each reason.
        """
        sentences = dropped_sentences(self.dropped)
        for reason, count in self.selection_only:
            sentences.append(
                Phrase(
                    "The outcome equation leaves out {number:,} of the participants ({reason}). The "
                    "selection equation includes them.",
                    number=count,
                    reason=reason,
                )
            )
        if self.recoded:
            sentences.append(
                Phrase(
                    "A zero offer is counted as not taking part, which affects {number:,} of the "
                    "observations.",
                    number=self.recoded,
                )
            )
        return sentences + (self.switching.sentences() if self.switching else [])

    def _display(self) -> Display:
        counts = {
            "in the outcome equation": self.selected,
            "not taking part": self.nonselected,
            "in the selection equation only": self.n_selection_only,
            "dropped": self.n_dropped,
        }
        shown = {fate: count for fate, count in counts.items() if count}
        table: dict[str, list[object]] = {"rows": list(shown), "n": list(shown.values())}
        title = f"{counted(self.read, 'row')} read, {self.used:,} used"
        return Display(title, (), [("", table)], self.sentences())


@dataclass(frozen=True, eq=False)
class Sample:
    """The estimation sample of a model. Its masks, `amounts` and `design` have an entry for every row read.

    `eligible` rows have all that the probit needs, and are `used` unless `incomplete` drops them. Without a
    selection equation, the people who are used are the only ones who are eligible or `selected`.
    In the `design`, a row that is not eligible has no weight; `arrays.design` has only the rows used.
    `amounts` are the answers as given, and `zero_offers` the participants who are not payers.
    `observed_amounts` has only the rows of the outcome equation.
    """

    arrays: ModelArrays
    selection_design: FormulaDesign
    outcome_design: FormulaDesign
    eligible: Mask
    used: Mask
    selected: Mask
    amounts: Floats
    zero_offers: Mask
    design: SamplingDesign
    rows: RowAccount
    observed_amounts: Floats

    @property
    def n_clusters(self) -> int | None:
        return self.arrays.design.n_clusters or None


def build_sample(source: ModelFrame, family: ResponseModel) -> Sample:
    """Choose the rows of each equation, check that they can be fitted, and build their matrices."""
    selection, outcome = source.selection, source.outcome
    has_selection = bool(selection.response)
    builder = SampleBuilder(source.index, source.design_data, source.real)
    builder.require(selection.response)
    selected = builder.used.copy()
    if has_selection and builder.used.any():
        answers = evaluate(selection.formula.response, subset(selection.response, builder.used))
        selected[builder.used] = took_part(answers, selection.formula.response.code, family.selected)
    builder.require(selection.regressors)
    builder.require(dict(source.people))
    builder.require_design()
    eligible = builder.used

    _refuse_codes(builder, source, family, selected)
    responses = family.responses(source, selected & eligible)
    y, amounts, observed, unusable, zero_offers, unselected, switching = responses
    selected &= eligible & np.logical_not(unselected)
    observed = keep_complete(observed, outcome.regressors, unusable)
    if family.incomplete == "drop" or not has_selection:
        builder.used = eligible & (observed | ~selected)
        builder.dropped += unusable
        unusable = []
    used = builder.used
    if not has_selection:
        eligible = selected = used

    rows = RowAccount(
        read=len(used),
        selected=int(observed.sum()),
        nonselected=int((used & ~selected).sum()),
        dropped=tuple(builder.dropped),
        selection_only=tuple(unusable),
        recoded=int(np.count_nonzero(unselected)),
        switching=switching,
    )
    # With a long and scattered mask, compress is several times faster than indexing.
    y = y.compress(observed, axis=0)
    observed_amounts = amounts.compress(observed, axis=0)
    fault = _why_too_few(source, family, rows) or family.why_no_fit(source, y, observed_amounts)
    if fault:
        raise NotEstimableError(joined([fault, *rows.sentences()]))
    _require_shared_levels(outcome.regressors, used, observed)
    z_design, z = FormulaDesign.fitted(selection.formula, selection.regressors, used)
    require_finite(z, z_design.terms, source, used)
    x_design, x = FormulaDesign.fitted(outcome.formula, outcome.regressors, observed)
    require_finite(x, x_design.terms, source, observed)
    design = builder.design_of_all_rows(eligible)
    instruments = family.build_instruments(source, x_design, observed)
    terms = z_design.terms, x_design.terms
    arrays = ModelArrays(selected[used], z, observed[used], y, x, *terms, design.subset(used), instruments)
    if isinstance(family, RepeatedAnswers) and family.person:
        arrays = PanelArrays.of(arrays, source.people[family.person][used])
        require_nested(family, arrays, source.index[used])
    _require_degrees_of_freedom(arrays)
    zero_offers = selected & zero_offers
    return Sample(
        arrays,
        z_design,
        x_design,
        eligible,
        used,
        selected,
        amounts,
        zero_offers,
        design,
        rows,
        observed_amounts,
    )


def require_finite(matrix: Floats, terms: tuple[str, ...], source: ModelFrame, rows: Mask) -> None:
    """Raise an error that names the first term and row that is infinite or undefined."""
    is_finite = np.isfinite(matrix)
    if not is_finite.all():
        row, term = np.argwhere(~is_finite)[0]
        raise DataError(
            f"{terms[term]} is infinite or undefined at {row_label(source.index, np.flatnonzero(rows)[row])} "
            f"({(~is_finite[:, term]).sum():,} in all). Correct or blank those values, or change the term."
        )


def _refuse_codes(builder: SampleBuilder, source: ModelFrame, family: ResponseModel, selected: Mask) -> None:
    """Check the columns that formulas take as numbers. Bids and bounds are checked where they are read."""
    selection, outcome = source.selection, source.outcome
    quantities = selection.formula.quantities | outcome.formula.quantities
    numbers = {name: column for name, column in source.regressors.items() if name in quantities}
    if not selection.formula.response.is_column:
        numbers |= {name: selection.response[name] for name in selection.formula.response.quantities}
    builder.refuse_codes(numbers)
    for name in outcome.formula.response.quantities:
        amounts = numbers_in(outcome.response[name])
        builder.refuse_codes({name: amounts}, selected & ~family.is_real(amounts), "money")


def _why_too_few(source: ModelFrame, family: ResponseModel, rows: RowAccount) -> str | None:
    if rows.used < family.floors.rows:
        return Phrase(
            "The model needs at least {minimum} usable rows, but the data has only {number}.",
            minimum=family.floors.rows,
            number=rows.used,
        )
    if source.selection.response and rows.nonselected in (0, rows.used):
        answer = source.selection.formula.response.code
        if rows.nonselected:
            return Phrase(
                "Nobody takes part according to {column}, so there is no selection to model.", column=answer
            )
        return Phrase(
            "Everyone takes part according to {column}, so there is no selection to model.", column=answer
        )
    return None


def _require_shared_levels(regressors: Columns, used: Mask, observed: Mask) -> None:
    """Raise an error if a category occurs in the sample, but not in the outcome equation."""
    for name, column in regressors.items():
        if isinstance(column, np.ndarray):
            continue
        unseen = levels_in_use(column, used) & ~levels_in_use(column, observed)
        if unseen.any():
            raise CollinearityError(
                Phrase(
                    "No participant with an amount has {column} = {levels}, so the effect of that category "
                    "on the outcome cannot be estimated. Merge the category with another one.",
                    column=name,
                    levels=listing(column.categories[unseen], alternatives=True),
                )
            )


def _require_degrees_of_freedom(arrays: ModelArrays) -> None:
    n_yes = int(arrays.selected.sum())
    n_no = len(arrays.selected) - n_yes
    n_rarer, rarer = min((n_yes, Phrase("participants")), (n_no, Phrase("non-participants")))
    if n_rarer < len(arrays.selection_terms):
        raise NotEstimableError(
            Phrase(
                "There are too few {group} ({number}) to estimate the {coefficients} coefficients of the "
                "selection equation.",
                group=rarer,
                number=n_rarer,
                coefficients=len(arrays.selection_terms),
            )
        )
    if arrays.design.is_clustered and arrays.design.count_units(arrays.observed) == 1:
        raise NotEstimableError(
            Phrase("Every answer comes from one cluster, so there are no clustered standard errors.")
        )
    if len(arrays.y) <= len(arrays.outcome_terms) + 1:
        raise NotEstimableError(
            Phrase(
                "There are too few observations ({number}) to estimate the {parameters} parameters of the "
                "outcome equation.",
                number=len(arrays.y),
                parameters=len(arrays.outcome_terms) + 1,
            )
        )
