"""The base class of nonparametric results, which counts their observations and prints them."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from pwyw_stats.display import Display, Displayed
from pwyw_stats.errors import DroppedRowsWarning
from pwyw_stats.messages import listing
from pwyw_stats.models.design_columns import DesignColumns
from pwyw_stats.models.results.diagnostics import Caution
from pwyw_stats.models.results.summary import Summary
from pwyw_stats.models.samples.builder import SampleBuilder, dropped_sentences
from pwyw_stats.models.samples.file_labels import LABELS
from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.progress import working
from pwyw_stats.provenance import SYNTHETIC_NOTICE

_UNCLUSTERED = {
    "robust": Phrase("Standard errors are robust."),
    "HC2": Phrase("Standard errors are robust (HC2)."),
    "design-based": Phrase("Standard errors allow for the assignment within blocks."),
}


@dataclass(frozen=True, eq=False, repr=False)
class Result(Displayed, ABC):
    """A result that describes itself, accounts for its rows and carries its warnings."""

    description: str
    n_read: int
    dropped: tuple[tuple[str, int], ...]
    cautions: tuple[Caution, ...]
    synthetic: bool
    file_labels: dict[str, str] = field(default_factory=dict, kw_only=True)

    def summary(self) -> Summary:
        """Return the estimates, their 95% confidence intervals and all warnings as text.

        Returns
        -------
        str
            The text, which a console or a notebook displays without quotation marks.
        """
        return Summary(self._display().text())

    @working("Testing")
    def _display(self) -> Display:
        return Display(
            self.description,
            ["{n_obs:,} observations; {n_read:,} rows read, {n_dropped:,} dropped".format(**self._counts())],
            list(self._tables()),
            [caution.text for caution in self.cautions],
            [SYNTHETIC_NOTICE] if self.synthetic else [],
        )

    @abstractmethod
    def _tables(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Yield the tables of the summary, each with its heading."""

    def _counts(self) -> dict[str, Any]:
        n_dropped = sum(count for _, count in self.dropped)
        return {
            "n_obs": self.n_read - n_dropped,
            "n_read": self.n_read,
            "n_dropped": n_dropped,
            "dropped": "; ".join(f"{reason}: {count:,}" for reason, count in self.dropped),
            "synthetic": self.synthetic,
        }

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        table.attrs["synthetic"] = self.synthetic
        if self.file_labels:
            table.attrs[LABELS] = self.file_labels
        return table


def give_warnings(result: Result) -> None:
    """Issue a result's cautions as warnings from the line that called the public function."""
    for caution in result.cautions:
        warnings.warn(caution.text, caution.category, stacklevel=3)


def dropped_cautions(sample: SampleBuilder) -> list[Caution]:
    return [Caution(DroppedRowsWarning, sentence) for sentence in dropped_sentences(sample.dropped)]


def standard_errors_sentence(design: DesignColumns, jackknifed: bool, unclustered: str = "robust") -> str:
    """Return the sentences that say how the standard errors were computed."""
    kind = _UNCLUSTERED["robust" if design.strata else unclustered]
    if design.clusters:
        kind = Phrase("Standard errors are clustered by {columns}.", columns=listing(design.clusters))
    jackknife = Phrase("They come from the jackknife, which leaves out each cluster in turn.")
    return joined([kind, jackknife if jackknifed else "", *design.sentences()])
