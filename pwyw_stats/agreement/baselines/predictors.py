"""What a baseline may learn from: the columns known before a person answers, and the other folds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pwyw_stats.errors import PwywError
from pwyw_stats.inference.resampling import assign_folds
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.models.formulas.columns import complete_rows, take_columns
from pwyw_stats.models.formulas.design import FormulaDesign
from pwyw_stats.models.formulas.formula import Formula
from pwyw_stats.runs.similarity import known_columns
from pwyw_stats.survey.design import scenario_design
from pwyw_stats.survey.preparation import Survey
from pwyw_stats.survey.study.scenarios import Scenario

_MOST_LEVELS = 300


class Predictors(NamedTuple):
    """A matrix without an intercept. `is_trait` marks the columns that describe the person, not the offer."""

    matrix: Floats
    is_trait: Mask


def cluster_codes(survey: Survey) -> Integers:
    """Return a code from zero for each row's cluster. Of two-way clusters, the first column is used."""
    designs = [scenario_design(survey.study, survey.data, each) for each in survey.study.scenarios.values()]
    of_products = survey.study.products.columns if survey.study.products else []
    ways = [[name for name in design.clusters if name not in of_products] for design in designs]
    columns = [survey.data[name] for names in ways for name in names[:1]]
    if not columns:
        return np.arange(len(survey.data))
    return pd.factorize(min(columns, key=pd.Series.nunique), sort=True, use_na_sentinel=False)[0]


def cluster_folds(survey: Survey, seed: int) -> Integers:
    """Assign whole clusters to folds, so that nobody is predicted from their own other rows."""
    clusters = cluster_codes(survey)
    return assign_folds(clusters.max() + 1, seed)[clusters]


def commonest_codes(answers: NDArray[Any], most: int) -> tuple[Integers, NDArray[Any]]:
    """Return codes for the `most` commonest answers, and those answers in order. Any other code is -1."""
    codes, values = pd.factorize(answers, sort=True)
    common = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:most])
    new_codes = np.full(len(values) + 1, -1)
    new_codes[common] = np.arange(len(common))
    return new_codes[codes], np.asarray(values[common])


def predictor_columns(survey: Survey) -> pd.DataFrame:
    """Return the known columns without the follow-up bids, which reveal the first answer."""
    scenarios = survey.study.scenarios.values()
    later = {bid for each in scenarios for bid in each.bids[1:]}
    first = {bid for each in scenarios for bid in each.bids[:1]}
    return known_columns(survey).drop(columns=list(later - first), errors="ignore")


def scenario_regressors(survey: Survey, scenario: Scenario) -> Predictors:
    """Return the offer's columns and the model's regressors. Without any of those, use every known column."""
    study = survey.study
    known = predictor_columns(survey)
    by_cluster = known.groupby(cluster_codes(survey))
    offer = study.assigned | study.revealing | set(scenario.bids)
    if by_cluster.ngroups < len(known):
        offer |= set(known.columns[by_cluster.nunique().max() > 1])
    formulas = study.family(scenario.model).formulas() if scenario.model else ()
    declared = {name for formula in formulas for name in formula.columns if name in known}
    quantities = {name for formula in formulas for name in formula.quantities}
    categories = declared - quantities
    categories |= {name for name, item in study.items.items() if item.choices and name not in quantities}

    blocks: list[tuple[Floats, bool]] = [(np.empty((len(known), 0)), False)]
    for name in known.columns:
        if name in offer or name in declared or declared <= offer:
            is_category = name in categories and name not in scenario.bids
            blocks += [
                (block, name not in offer) for block in _coded(known[name], is_category, name in offer)
            ]
    for formula in formulas:
        blocks += [(block, not offer.issuperset(names)) for block, names in _built_terms(formula, known)]
    is_trait = np.concatenate([np.full(block.shape[1], flag) for block, flag in blocks])
    return Predictors(np.hstack([block for block, _ in blocks]), is_trait)


def _coded(column: "pd.Series[Any]", is_category: bool, with_log: bool) -> Iterator[Floats]:
    """Yield a dummy for each common level, or else the standardised numbers with a dummy for a blank."""
    if is_category or not pd.api.types.is_numeric_dtype(column):
        counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        levels = counts.index[counts > 1][:_MOST_LEVELS]
        yield (levels.get_indexer(pd.Index(column))[:, None] == np.arange(len(levels))).astype(float)
        return
    values = column.to_numpy(dtype=float, na_value=np.nan)[:, None]
    yield _standardised(values)
    if with_log and (values > 0).any():
        values = np.log(np.where(values > 0, values, np.nan))
        yield _standardised(values)
    if np.isnan(values).any():
        yield np.isnan(values).astype(float)


def _built_terms(formula: Formula, known: pd.DataFrame) -> Iterator[tuple[Floats, tuple[str, ...]]]:
    """Yield the matrix and the data columns of each transformation or interaction in a formula."""
    for term in formula.terms:
        alone = replace(formula, terms=(term,), intercept=False)
        is_plain = len(term) == 1 and (term[0].is_column or not alone.quantities)
        if is_plain or not set(alone.columns).issubset(known.columns):
            continue
        # A term that cannot be built is reported with the model itself.
        with suppress(PwywError):
            columns = take_columns(known, alone.columns, alone.quantities)
            design, _ = FormulaDesign.fitted(alone, columns, complete_rows(columns, len(known))[0])
            yield _standardised(design.matrix_where_complete(columns, len(known))), alone.columns


def _standardised(matrix: Floats) -> Floats:
    """Give each column a mean of 0, which also fills its blanks, and a standard deviation of 1.

    A dummy keeps its scale, so that a penalty shrinks a rare level more than a common one.
    """
    is_known = np.isfinite(matrix)
    counts = is_known.sum(axis=0)
    means = matrix.sum(axis=0, where=is_known) / np.maximum(counts, 1)
    deviations = np.where(is_known, matrix - means, 0)
    scales = np.sqrt((deviations**2).sum(axis=0) / np.maximum(counts - 1, 1))
    scales[((matrix == 0) | (matrix == 1)).all(axis=0)] = 1
    return np.asarray(deviations / np.where(scales > 0, scales, np.inf))
