"""From a yes or no at each price of a list to bounds on willingness to pay, by a stated rule."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pwyw_stats.errors import DataError, OptionError
from pwyw_stats.linalg.arrays import Floats, Integers, Mask
from pwyw_stats.messages import listing
from pwyw_stats.models.formulas.columns import distinct_values
from pwyw_stats.models.samples.bounds import Answers
from pwyw_stats.models.samples.participation import took_part
from pwyw_stats.phrases import Phrase, joined

SwitchingRule: TypeAlias = Literal["repair", "closest", "count", "first", "last", "widest", "drop"]
DEFAULT_RULE: SwitchingRule = "repair"
RULES: dict[SwitchingRule, Phrase] = {
    "repair": Phrase(
        "An inconsistent list is given the switching point that contradicts the fewest of its answers. The "
        "list is dropped if that point contradicts more than one answer in eight, rounded up (the “repair” "
        "rule)."
    ),
    "closest": Phrase(
        "An inconsistent list is given the switching point that contradicts the fewest of its answers (the "
        "“closest” rule)."
    ),
    "count": Phrase(
        "An inconsistent list is given the switching point that keeps its number of yes answers (the "
        "“count” rule)."
    ),
    "first": Phrase("An inconsistent list is taken to switch at its first no (the “first” rule)."),
    "last": Phrase("An inconsistent list is taken to switch after its last yes (the “last” rule)."),
    "widest": Phrase(
        "An inconsistent list is given the interval from its first switch to its last switch (the “widest” "
        "rule)."
    ),
    "drop": Phrase("An inconsistent list is dropped (the “drop” rule)."),
}
REMOVED = Phrase("an inconsistent price list")
# A list that needs more repairs is likely to be a guess. docs/price-lists.md compares the rules.
_ANSWERS_PER_REPAIR = 8
_MANY_INCONSISTENT = 0.2


class Switching(NamedTuple):
    """How many price lists were answered, how many are inconsistent, and the rule that handled those.

    A `reversed` list has a no at every low price and a yes at every high one. Any other list with a yes
    at or above a price that it refuses is among the `multiple` switches.
    """

    rule: SwitchingRule
    answered: int
    multiple: int
    reversed: int

    @property
    def inconsistent(self) -> int:
        return self.multiple + self.reversed

    def statistics(self) -> dict[str, object]:
        """Return the entries of `glance`."""
        return {"switching": self.rule, "n_inconsistent": self.inconsistent, "n_reversed": self.reversed}

    def sentences(self) -> list[str]:
        """State the count and the rule, if any list is inconsistent."""
        if not self.inconsistent:
            return []
        counts = {
            Phrase("{number:,} with more than one switch", number=self.multiple): self.multiple,
            Phrase(
                "{number:,} with a switch from no to yes as the price rises", number=self.reversed
            ): self.reversed,
        }
        finding = Phrase(
            "The answers are inconsistent in {number:,} of {total:,} price lists: {kinds}.",
            number=self.inconsistent,
            total=self.answered,
            kinds=listing(kind for kind, count in counts.items() if count),
        )
        return [joined([finding, RULES[self.rule]])]

    def advice(self) -> list[str]:
        """Say so if the lists are inconsistent so often that the rule can move the estimates."""
        if self.inconsistent <= _MANY_INCONSISTENT * self.answered:
            return []
        return [
            Phrase(
                "Because {share:.0%} of the price lists are inconsistent, any rule for handling them may "
                "bias the estimates. The confidence intervals do not allow for this bias. Compare the "
                "results under the other switching rules.",
                share=self.inconsistent / self.answered,
            )
        ]


class PriceListBounds(NamedTuple):
    """Each row's lower and upper bound, which are NaN if it has no answer or the rule has `removed` it."""

    bounds: Floats
    removed: Mask
    switching: Switching


def checked_prices(prices: object) -> dict[str, float]:
    """Return a copy of the user's prices, from the lowest to the highest."""
    if not isinstance(prices, Mapping | pd.Series):
        raise OptionError('prices must give the price of each column, as in {"buy_1": 1, "buy_2": 2.5}.')
    checked = {}
    for name, price in prices.items():
        if not isinstance(name, str):
            raise OptionError(f"prices takes a column's name and then its price, but {name!r} is not a name.")
        if isinstance(price, bool) or not isinstance(price, Real) or not math.isfinite(price):
            raise OptionError(f"The price of {name} must be a finite number, not {price!r}.")
        checked[name] = float(price)
    if len(set(checked.values())) < 2:
        raise OptionError("A price list needs at least two different prices. For one price, use probit.")
    return dict(sorted(checked.items(), key=lambda column: column[1]))


def price_list_bounds(
    answers: Answers, prices: Mapping[str, float], yes: object, rule: SwitchingRule
) -> PriceListBounds:
    """Return the highest price accepted and the lowest refused, after `rule` has read inconsistent lists.

    All rules agree on a consistent list. A blank says nothing, so one beside the switch widens the bracket.
    """
    lists, list_of_row = answers.distinct()
    counts = np.bincount(list_of_row)
    levels, yeses, noes = _answers_by_price(lists, prices, yes)
    n_answers = (yeses + noes).sum(axis=1)
    noes_below, yeses_above = _contradictions(yeses, noes)
    n_mistakes = (noes_below + yeses_above).min(axis=1)
    has_both = yeses.any(axis=1) & noes.any(axis=1)
    n_regular = int(counts @ (has_both & (n_mistakes == 0)))
    _, last_no = _first_and_last(noes > 0)
    first_yes, _ = _first_and_last(yeses > 0)
    n_reversed = int(counts @ (has_both & (last_no < first_yes)))
    if n_reversed > n_regular:
        raise DataError(
            f"More lists switch from no to yes as the price rises ({n_reversed:,}) than from yes to no "
            f"({n_regular:,}). Check the prices, and set yes= to the answer that means buying."
        )

    lowest, highest = _switching_points(noes_below, yeses_above, rule)
    edges = np.concatenate([[-np.inf], levels, [np.inf]])
    bounds = np.array([edges[lowest], edges[highest + 1]])
    most_mistakes = {"drop": 0, "repair": np.ceil(n_answers / _ANSWERS_PER_REPAIR)}.get(rule, np.inf)
    is_unbounded = np.isinf(bounds).all(axis=0)
    removed = (n_mistakes > most_mistakes) | (is_unbounded & (n_answers > 0))
    bounds[:, removed | is_unbounded] = np.nan
    n_multiple = int(counts @ (n_mistakes > 0)) - n_reversed
    switching = Switching(rule, int(counts @ (n_answers > 0)), n_multiple, n_reversed)
    return PriceListBounds(bounds.take(list_of_row, axis=1).T, removed[list_of_row], switching)


def _contradictions(yeses: Floats, noes: Floats) -> tuple[Floats, Floats]:
    """Count each row's noes below, and its yeses above, each switching point.

    At point k, a person accepts the k lowest prices and refuses the others.
    """
    noes_below = noes.cumsum(axis=1)
    yeses_above = yeses[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.pad(noes_below, ((0, 0), (1, 0))), np.pad(yeses_above, ((0, 0), (0, 1)))


def _switching_points(
    noes_below: Floats, yeses_above: Floats, rule: SwitchingRule
) -> tuple[Integers, Integers]:
    """Return the lowest and the highest switching point that the rule allows for each row.

    "count" follows Holt and Laury (2002), and "widest" follows Andersen, Harrison, Lau and Rutström (2006).
    """
    match rule:
        case "first":
            return _least(np.where(noes_below > 0, np.inf, yeses_above))
        case "last":
            return _least(np.where(yeses_above > 0, np.inf, noes_below))
        case "widest":
            lowest, _ = _switching_points(noes_below, yeses_above, "first")
            _, highest = _switching_points(noes_below, yeses_above, "last")
            return lowest, highest
        case "count":
            # A point has as many yeses as the list if the two kinds of contradiction cancel.
            return _least(np.abs(noes_below - yeses_above))
    return _least(noes_below + yeses_above)


def _least(losses: Floats) -> tuple[Integers, Integers]:
    """Return the first and the last position of each row's minimum."""
    return _first_and_last(losses == losses.min(axis=1, keepdims=True))


def _first_and_last(marks: Mask) -> tuple[Integers, Integers]:
    """Return the first and the last marked position of each row. Without any, they lie beyond the ends."""
    positions = np.arange(marks.shape[1])
    return np.where(marks, positions, len(positions)).min(axis=1), np.where(marks, positions, -1).max(axis=1)


def _answers_by_price(
    answers: Answers, prices: Mapping[str, float], yes: object
) -> tuple[Floats, Floats, Floats]:
    """Return the distinct prices in order, and each row's number of yeses and of noes at each of them."""
    said = np.array([answers.yes_or_no(name, yes) for name in prices]).T
    # A code for no answer would pass for a no in a column where everyone else said yes.
    rows = np.flatnonzero(answers.asked)
    codes = {str(code) for name in prices for code in distinct_values(answers.columns[name][rows])}
    if codes:
        took_part(pd.Categorical(sorted(codes)), "The price list", yes, option="yes")
        is_blank = np.isnan(said[rows])
        for name in np.compress(is_blank.all(axis=0), list(prices)):
            raise DataError(f"Nobody answered {name}. Leave it out of prices.")
        if is_blank.any() and not (said == 0).any():
            raise DataError("The price list has yeses and blanks only. If a blank means no, fill it in.")
    asked_prices = np.array(list(prices.values()))
    levels = np.unique(asked_prices)
    is_at_level = (asked_prices[:, None] == levels).astype(float)
    return levels, (said == 1) @ is_at_level, (said == 0) @ is_at_level
