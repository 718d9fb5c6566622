"""A scenario and a model that use a drafted study's own columns, for the user to uncomment."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pwyw_stats.linalg.arrays import Floats, Mask
from pwyw_stats.survey.drafting.answers import DraftItem

Tables: TypeAlias = dict[tuple[str, ...], dict[str, Any]]

_AMOUNT = re.compile(r"wtp|pa(y|id)|amount|offer|gift|donat|contribut|usd|지불|금액", re.IGNORECASE)
_BID = re.compile(r"(?<![a-z])bid|제시", re.IGNORECASE)
_BACKGROUND = re.compile(r"\b(age|inc|female|male|gender|sex|educ)|나이|연령|소득|성별", re.IGNORECASE)
_DESCRIPTION = "Write here the situation that respondents were shown."


def example_tables(items: Mapping[str, DraftItem]) -> Tables:
    """Choose a likely answer, a model that suits it, and up to two regressors."""
    columns = {
        name: item.values for name, item in items.items() if item.values is not None and _varies(item.values)
    }
    binaries = [name for name in columns if len(items[name].keys.get("choices", ())) == 2]
    numbers = [name for name in columns if "kind" in items[name].keys]
    amounts = [name for name in numbers if np.nanmin(columns[name]) >= 0]
    bids = _named(_BID, amounts, items)
    order = list(columns)
    replies = [name for name in binaries if bids and order.index(name) > order.index(bids[0])]
    likely = _named(_AMOUNT, amounts, items)
    tables: Tables = {}

    def regressors(*answers: str) -> str:
        rows = np.isfinite(columns[answers[0]])
        usable = [
            name
            for name in (*numbers, *binaries)
            if name not in (*answers, *likely, *bids)
            and np.isfinite(columns[name][rows]).mean() > 0.8
            and _varies(columns[name][rows])
        ]
        return " + ".join((_named(_BACKGROUND, usable, items) or usable)[:2]) or "1"

    if replies and (bids[0] in likely[:1] or pd.Series(columns[bids[0]]).nunique() <= 20):
        reply = (_named(_AMOUNT, replies, items) or replies)[0]
        asked: dict[str, Any] = {"bids": bids[:1], "answers": [reply]}
        scenario = asked | {"yes": _code_for_yes(items[reply])}
        model = {"family": "dichotomous_choice", "outcome": f"~ {regressors(reply)}"} | asked
    elif likely or set(amounts).difference(_named(_BACKGROUND, amounts, items)):
        amount = _likely_answer(amounts, items)
        has_zeros = bool((columns[amount] == 0).any())
        earlier = [name for name in binaries if order.index(name) < order.index(amount)]
        if gate := _gate(np.isfinite(columns[amount]), {name: columns[name] for name in earlier}):
            participation, yes = gate
            right_side = regressors(amount, participation)
            tables["items", amount, "asked_if"] = {"item": participation, "codes": [yes]}
            scenario = {"participation": participation, "amount": amount, "yes": yes}
            model = {"family": "two_part", "selection": f"{participation} ~ {right_side}"}
            model["outcome"] = f"{amount if has_zeros else f'log({amount})'} ~ {right_side}"
        elif has_zeros and (gate := _gate(columns[amount] > 0, {name: columns[name] for name in binaries})):
            # The file holds 0, and not a blank, for those who did not take part.
            right_side = regressors(amount, gate[0])
            scenario = {"amount": amount}
            model = {"family": "two_part", "selection": f"{gate[0]} ~ {right_side}", "selected": gate[1]}
            model |= {"outcome": f"log({amount}) ~ {right_side}", "zeros": "unselected"}
        else:
            scenario = {"amount": amount}
            model = {"family": "tobit" if has_zeros else "ols", "outcome": f"{amount} ~ {regressors(amount)}"}
    elif binaries:
        answer = _likely_answer(binaries, items)
        scenario = {"participation": answer, "yes": _code_for_yes(items[answer])}
        model = {"family": "probit", "outcome": f"{answer} ~ {regressors(answer)}", "yes": scenario["yes"]}
    else:
        scenario = {"amount": "YOUR_AMOUNT"}
        model = {"family": "tobit", "outcome": "YOUR_AMOUNT ~ YOUR_REGRESSOR"}
    scenario = {"description": _DESCRIPTION, **scenario, "model": "main"}
    return {("scenarios", "main"): scenario, **tables, ("models", "main"): model}


def _varies(values: Floats) -> bool:
    finite = values[np.isfinite(values)]
    return bool((finite != finite[:1]).any())


def _named(pattern: re.Pattern[str], names: Iterable[str], items: Mapping[str, DraftItem]) -> list[str]:
    """Return the items whose name matches a pattern, and then those whose wording does."""
    wording = {name: " ".join(items[name].keys.get(key) or "" for key in ("label", "text")) for name in names}
    by_name = [name for name in wording if pattern.search(name.replace("_", " "))]
    return by_name + [name for name, text in wording.items() if pattern.search(text) and name not in by_name]


def _likely_answer(names: list[str], items: Mapping[str, DraftItem]) -> str:
    """Return the first item that speaks of paying, or else the last that is not a background question."""
    background = _named(_BACKGROUND, names, items)
    others = [name for name in reversed(names) if name not in background]
    return [*_named(_AMOUNT, names, items), *others, *background][0]


def _gate(has_amount: Mask, binaries: Mapping[str, Floats]) -> tuple[str, int] | None:
    """Find the nearest earlier yes or no, and its code, that everyone with an amount has."""
    for name, values in reversed(list(binaries.items())):
        codes = np.unique(values[has_amount])
        if len(codes) == 1 and np.isfinite(codes[0]):
            return name, int(codes[0])
    return None


def _code_for_yes(item: DraftItem) -> int:
    """Return the code whose label begins with a word for yes, or else 1, or else the higher code."""
    choices: dict[int, str] = item.keys["choices"]
    says_yes = [code for code, label in choices.items() if re.match(r"(?i)(yes|true|예|네)\b", label)]
    return next(iter(says_yes), 1 if 1 in choices else max(choices))
