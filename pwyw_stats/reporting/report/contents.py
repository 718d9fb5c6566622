"""The parts that a report is made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from pwyw_stats.phrases import Phrase, joined
from pwyw_stats.provenance import SIMULATED_NOTICE, SYNTHETIC_NOTICE
from pwyw_stats.reporting.tables.description import Description

# A "qualified" answer is a yes with a warning, and an "absent" one is to a question that does not arise.
Tone: TypeAlias = Literal["yes", "no", "unclear", "qualified", "absent"]
_MARKS = {
    "yes": Phrase("Yes"),
    "no": Phrase("No"),
    "unclear": Phrase("Unclear"),
    "qualified": Phrase("Yes, but"),
    "absent": "–",
}


class NamedTable(NamedTuple):
    """A table and the stem of its file names. A `folded` table is in the appendix, closed at first."""

    name: str
    table: Description
    folded: bool = False


class NamedFigure(NamedTuple):
    """A figure that is not yet drawn, and the stem of its file names. A `folded` one is in the appendix."""

    name: str
    caption: str
    draw: Callable[[], Figure]
    folded: bool = False


class Bullets(NamedTuple):
    """A list of points. A list with a title is in the appendix."""

    points: list[str]
    title: str = ""


class Printout(NamedTuple):
    """Preformatted text for the appendix."""

    title: str
    text: str


Part: TypeAlias = str | Bullets | NamedTable | NamedFigure | Printout


@dataclass(frozen=True)
class ReportSection:
    """One section of a report, which is filled by appending to its fields.

    `parts` are its paragraphs, tables and figures, and `numbers` the same content as tidy frames, by file
    stem. `findings` are its conclusions, `methods` say how they were reached, and `cautions` say what a
    reader must know before quoting them.
    """

    title: str
    parts: list[Part] = field(default_factory=list)
    numbers: dict[str, pd.DataFrame] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)

    @property
    def evidence(self) -> list[Part]:
        return [part for part in self.parts if not _is_folded(part)]

    @property
    def appendix(self) -> list[Part]:
        return [part for part in self.parts if _is_folded(part)]


def _is_folded(part: Part) -> bool:
    if isinstance(part, NamedTable | NamedFigure):
        return part.folded
    return not isinstance(part, str) and bool(part.title)


class KeyEstimate(NamedTuple):
    """An estimate as the first screen prints it."""

    label: str
    value: str
    unit: str
    interval: str
    is_simulated: bool = False


class KeyRow(NamedTuple):
    title: str
    estimates: list[KeyEstimate]


class Verdict(NamedTuple):
    """The answer to one question about the runs. `reason` has the numbers, and `note` the rule."""

    tone: Tone
    headline: str
    reason: str
    topic: str
    note: str = ""

    @property
    def mark(self) -> str:
        return _MARKS[self.tone]


class FirstScreen(NamedTuple):
    """The summary at the top of the page, for a reader who has two minutes.

    The `notes` explain its terms. The `draw` of its picture takes a function `translate` for its labels.
    """

    finding: Sequence[str] = ()
    rows: Sequence[KeyRow] = ()
    verdicts: Sequence[Verdict] = ()
    picture: NamedFigure | None = None
    notes: Sequence[str] = ()


def data_notice(synthetic: bool, pilot: bool) -> str:
    """Return the warning of synthetic or simulated data, which the page and every table and figure carry."""
    if pilot and synthetic:
        return joined([SIMULATED_NOTICE, Phrase("The people whom the simulator plays are synthetic.")])
    if pilot:
        return SIMULATED_NOTICE
    return SYNTHETIC_NOTICE if synthetic else ""


@dataclass(frozen=True)
class Report:
    """The contents of a report. `cautions` and `methods` are in order of importance.

    The page puts its own words through `translate`. A translated report has a `translation_notice`.
    """

    title: str
    source: str
    synthetic: bool
    first_screen: FirstScreen
    cautions: list[str]
    sections: list[ReportSection]
    methods: list[str]
    settings: dict[str, object]
    inputs: list[Path]
    protected: list[Path]
    pilot: bool = False
    translate: Callable[[str], str] = str
    translation_notice: str = ""
    language: str = "en"

    @property
    def notice(self) -> str:
        return data_notice(self.synthetic, self.pilot)

    @property
    def findings(self) -> list[str]:
        return [finding for section in self.sections for finding in section.findings]

    @property
    def parts(self) -> list[Part]:
        """Every part, in the order of the page."""
        return [
            *filter(None, [self.first_screen.picture]),
            *(part for section in self.sections for part in section.evidence),
            *(part for section in self.sections for part in section.appendix),
        ]

    @property
    def figures(self) -> list[NamedFigure]:
        return [part for part in self.parts if isinstance(part, NamedFigure)]

    @property
    def tables(self) -> list[NamedTable]:
        return [part for part in self.parts if isinstance(part, NamedTable)]
