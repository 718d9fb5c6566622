"""The bounds on willingness to pay that bids, a payment card or a price list give."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pwyw_stats.errors import OptionError
from pwyw_stats.linalg.arrays import Floats
from pwyw_stats.messages import listing, require_choice
from pwyw_stats.models.formulas.columns import take_columns
from pwyw_stats.models.samples.bounds import Answers, bid_bounds, bracket_bounds, paired_names
from pwyw_stats.models.samples.builder import SampleBuilder
from pwyw_stats.models.samples.codes import real_columns
from pwyw_stats.models.samples.price_lists import (
    DEFAULT_RULE,
    REMOVED,
    RULES,
    Switching,
    SwitchingRule,
    checked_prices,
    price_list_bounds,
)
from pwyw_stats.phrases import Phrase

_ONE_FORM = "Give either bids and answers, or lower and upper, or prices."


class StatedBounds(NamedTuple):
    """Each row's bounds, a sentence about their `source`, and any first bids and answers or price lists."""

    bounds: Floats
    source: str
    first_answers: Floats | None = None
    lists: Switching | None = None


def stated_bounds(
    data: pd.DataFrame,
    sample: SampleBuilder,
    bids: Sequence[str] | str | None,
    answers: Sequence[str] | str | None,
    lower: str | None,
    upper: str | None,
    prices: Mapping[str, float] | None,
    spike: str | None,
    yes: object,
    switching: SwitchingRule | None,
) -> StatedBounds:
    """Read the one form of answers that these options of `turnbull` name."""
    forms = (bids, answers), (lower, upper), (prices,)
    if sum(any(option is not None for option in form) for form in forms) != 1:
        raise OptionError(_ONE_FORM)
    if prices is not None:
        if spike is not None:
            raise OptionError("spike applies only to bids. In a price list, give that column a price of 0.")
        return _from_price_list(data, sample, prices, yes, DEFAULT_RULE if switching is None else switching)
    if switching is not None:
        raise OptionError("switching is the rule for a price list, so it needs prices.")
    if bids is not None and answers is not None:
        return _from_bids(data, sample, bids, answers, yes, spike)
    if lower is None or upper is None:
        raise OptionError(_ONE_FORM)
    if spike is not None or yes is not None:
        raise OptionError(
            "spike and yes apply only to bids. With lower and upper, give an upper end of 0 to "
            "a respondent who would pay nothing."
        )
    return _from_card(data, sample, lower, upper)


def _answers(data: pd.DataFrame, sample: SampleBuilder, names: Sequence[str]) -> Answers:
    return Answers(take_columns(data, names, ()), sample.used, data.index, real_columns(data))


def _from_bids(
    data: pd.DataFrame,
    sample: SampleBuilder,
    bids: Sequence[str],
    answers: Sequence[str],
    yes: object,
    spike: str | None,
) -> StatedBounds:
    bids, answers = paired_names(bids, answers)
    given = _answers(data, sample, [*bids, *answers, *filter(None, [spike])])
    bounds = bid_bounds(given, bids, answers, yes, spike)
    first_answers = np.array([given.amounts(bids[0]), given.yes_or_no(answers[0], yes)])
    return StatedBounds(
        bounds, Phrase("Turnbull estimate from answers to {bids}.", bids=listing(bids)), first_answers
    )


def _from_card(data: pd.DataFrame, sample: SampleBuilder, lower: str, upper: str) -> StatedBounds:
    given = _answers(data, sample, [lower, upper])
    bounds = bracket_bounds(given, lower, upper)
    given.refuse(
        np.asarray(((bounds < 0) & np.isfinite(bounds)).any(axis=1)),
        f"The lower bound assumes that amounts are zero or more, but {lower} or {upper} is negative",
    )
    return StatedBounds(
        bounds,
        Phrase("Turnbull estimate from the intervals between {lower} and {upper}.", lower=lower, upper=upper),
    )


def _from_price_list(
    data: pd.DataFrame, sample: SampleBuilder, prices: Mapping[str, float], yes: object, rule: SwitchingRule
) -> StatedBounds:
    """Return the bounds, and drop from the `sample` the lists that the rule removes."""
    prices = checked_prices(prices)
    require_choice("switching", rule, RULES)
    if negative := [name for name, price in prices.items() if price < 0]:
        raise OptionError(
            "The lower bound assumes that amounts are zero or more, but a price is negative. "
            f"Leave {listing(negative)} out of prices, or use price_list."
        )
    lists = price_list_bounds(_answers(data, sample, list(prices)), prices, yes, rule)
    sample.drop(lists.removed, REMOVED)
    source = Phrase("Turnbull estimate from a list of {number} prices.", number=len(set(prices.values())))
    return StatedBounds(lists.bounds, source, lists=lists.switching)
