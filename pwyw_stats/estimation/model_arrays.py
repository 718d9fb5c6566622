"""The arrays that define a model."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from pwyw_stats.inference.sampling import SamplingDesign
from pwyw_stats.linalg.arrays import Floats, Integers, Mask, take_rows
from pwyw_stats.linalg.orthonormal import Basis, orthonormal_basis
from pwyw_stats.phrases import Phrase


class Instruments(NamedTuple):
    """The `endogenous` columns of x, and the `excluded` instruments, with a row per observed person."""

    endogenous: Mask
    excluded: Floats


@dataclass(frozen=True, eq=False)
class ModelArrays:
    """A model's data, in which `y` and `x` have a row per observed person and the rest a row per person.

    `y` is an amount, or two columns of bounds. A model without selection has no columns in `z`.

    `observed` marks the participants who enter the outcome equation. Any other participant
    informs the selection equation only. The weights of the `design` have mean one.
    """

    selected: Mask
    z: Floats
    observed: Mask
    y: Floats
    x: Floats
    selection_terms: tuple[str, ...]
    outcome_terms: tuple[str, ...]
    design: SamplingDesign
    instruments: Instruments | None = None

    def resampled(self, counts: Floats) -> Self:
        """Return the sample in which each row is taken `counts` times."""
        drawn = counts > 0
        among_observed = drawn[self.observed]
        instruments = self.instruments
        design = replace(self.design, weights=self.weights * counts)
        return replace(
            self,
            selected=self.selected[drawn],
            z=take_rows(self.z, drawn),
            observed=self.observed[drawn],
            y=self.y[among_observed],
            x=take_rows(self.x, among_observed),
            design=design.subset(drawn),
            instruments=instruments and instruments._replace(excluded=instruments.excluded[among_observed]),
        )

    def why_not_estimable(self) -> str | None:
        """Return the reason why no model can be fitted to this resample, or None if one can."""
        if self.selection_terms and self.selected.all():
            return Phrase("Everyone takes part.")
        return Phrase("Too few answers are left.") if len(self.y) <= len(self.outcome_terms) + 1 else None

    def with_terms(self, selection: Mask, outcome: Mask) -> Self:
        """Return the arrays with only the marked terms of each equation."""
        instruments = self.instruments
        return replace(
            self,
            z=self.z if selection.all() else self.z[:, selection],
            x=self.x if outcome.all() else self.x[:, outcome],
            selection_terms=tuple(compress(self.selection_terms, selection)),
            outcome_terms=tuple(compress(self.outcome_terms, outcome)),
            instruments=instruments and instruments._replace(endogenous=instruments.endogenous[outcome]),
        )

    @property
    def weights(self) -> Floats:
        return self.design.weights

    @cached_property
    def observed_rows(self) -> Integers:
        return np.flatnonzero(self.observed)

    @property
    def observed_weights(self) -> Floats:
        return self.weights.take(self.observed_rows)

    @cached_property
    def selection_basis(self) -> Basis:
        return orthonormal_basis(self.z)

    @cached_property
    def outcome_basis(self) -> Basis:
        return orthonormal_basis(self.x)
