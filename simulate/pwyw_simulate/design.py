"""How often each twin is interviewed, and under what: draws, arms and swept prices."""

from collections.abc import Mapping
from itertools import chain, permutations

from pwyw_simulate.errors import ExperimentError
from pwyw_simulate.experiment import Experiment
from pwyw_simulate.prompts.personas import Overrides
from pwyw_simulate.prompts.questions import Question
from pwyw_simulate.prompts.stimuli import Stimuli
from pwyw_stats.messages import suggestion
from pwyw_stats.progress import progress
from pwyw_stats.runs.variants import Variant, swept_questions
from pwyw_stats.survey.study.placeholders import LIST_PRICE

# A column reveals the arm if everyone in one arm has a value nobody in another has, in arms this large.
# The persona needs more people, since one of its many columns could differ by chance.
_MIN_SIZE_SHOWN, _MIN_SIZE_PERSONA = 3, 10


class Design:
    """The interviews of each twin. A design that repeats itself or cannot be shown is refused at once."""

    def __init__(self, experiment: Experiment, stimuli: Stimuli) -> None:
        self._experiment = experiment
        self._stimuli = stimuli
        self._study = study = stimuli.study
        self._personas = stimuli.personas
        # The questions of each swept scenario that each arm answers once it has seen the price.
        self._swept: dict[tuple[str, int | None], list[str]] = {}
        # The item that holds the arm of each scenario with a treatment, and everyone's arm in each item.
        self._arm_item = {name: each.item for name in study.scenarios if (each := study.treatment_of(name))}
        self.own_arms = {
            item: [stimuli.arm(name, person, {}) for person in self._personas.everyone]
            for name, item in self._arm_item.items()
        }
        in_arms = [Variant()]
        if experiment.every_arm:
            self._require_arms()
            in_arms = [variant for item in self.own_arms for variant in self._in_every_arm(item)]
        sweeps = [
            Variant(sweep=name, item=sweep.item, price=price)
            for name, sweep in experiment.sweep.items()
            for price in sorted(set(sweep.prices))
        ]
        self._prepare_sweeps()
        variants = [*in_arms, *sweeps]
        draws = range(1, experiment.draws + 1)
        self.all_variants = [variant._replace(draw=draw) for variant in variants for draw in draws]
        if experiment.say_random and not stimuli.varying:
            raise ExperimentError("say_random: no scenario varies by arm, or has a placeholder.")
        checked = self._personas.everyone if stimuli.varying else ()
        self.fingerprints = [self._fingerprint(person) for person in progress(checked, "Checking the texts")]

    @property
    def settings(self) -> Mapping[str, object]:
        """The design's settings that differ from their defaults."""
        keys = {"every_arm", "draws", "sweep", "say_random"}
        return self._experiment.model_dump(include=keys, exclude_defaults=True)

    def variants(self, person: int) -> list[Variant]:
        """Return a person's interviews. One treatment varies at a time, and the others stay the human's."""
        return [variant for variant in self.all_variants if self._is_asked(person, variant)]

    def overrides(self, variant: Variant) -> Overrides:
        """Return the price or the arm that replaces the person's own in this variant."""
        if variant.price is not None and variant.item:
            column = variant.item if variant.item in self._study.items else f"{variant.sweep}.{LIST_PRICE}"
            return {column: variant.price}
        return {} if variant.arm is None else {self._varied_item(variant): variant.arm}

    def questions(self, person: int, variant: Variant) -> list[Question]:
        """Return the questions of one interview, up to the last one about its price or its other arm."""
        questions = self._stimuli.questions
        if variant.sweep:
            wanted = self._swept_for(person, variant.sweep)
        elif variant.arm is None or self._is_own_arm(person, variant):
            return questions
        else:
            item = self._varied_item(variant)
            wanted = [each.name for each in questions if self._arm_item.get(each.scenario) == item]
        last = max(position for position, question in enumerate(questions) if question.name in wanted)
        return questions[: last + 1]

    def _is_asked(self, person: int, variant: Variant) -> bool:
        if variant.sweep:
            # An arm that is not shown a price takes no part in its sweep.
            return bool(self._swept_for(person, variant.sweep))
        if variant.arm is None or not self._is_own_arm(person, variant):
            return True
        # All treatments share the interview in the human's arms, so only the first one asks it.
        return self._varied_item(variant) == next(iter(self.own_arms))

    def _is_own_arm(self, person: int, variant: Variant) -> bool:
        return variant.arm == self.own_arms[self._varied_item(variant)][person]

    def _varied_item(self, variant: Variant) -> str:
        return variant.item or next(iter(self.own_arms))

    def _in_every_arm(self, item: str) -> list[Variant]:
        named = item if len(self.own_arms) > 1 else None
        return [Variant(arm=arm, item=named) for arm in self._study.items[item].choices]

    def _swept_for(self, person: int, scenario: str) -> list[str]:
        return self._swept[scenario, self._stimuli.arm(scenario, person, {})]

    def _fingerprint(self, person: int) -> str:
        first_draws = [variant for variant in self.variants(person) if variant.draw == 1]
        return "".join(self._stimuli.fingerprint(person, self.overrides(variant)) for variant in first_draws)

    def _require_arms(self) -> None:
        """Require that everyone has an arm, that no column reveals it, and that the arms differ."""
        if not self.own_arms:
            raise ExperimentError(f"every_arm needs a [treatment] in {self._study.path.name}.")
        for item, arms in self.own_arms.items():
            if None in arms:
                row = self._personas.rows[arms.index(None)]
                raise ExperimentError(f"every_arm: {item} is blank in row {row}. Give everyone an arm.")
        for item in self.own_arms:
            self._require_arm_hidden(item)
            self._require_arms_differ(item)

    def _require_arms_differ(self, item: str) -> None:
        first_arm_shown: dict[str, int] = {}
        for arm in self._study.items[item].choices:
            shown = "".join(
                self._stimuli.fingerprint(person, {item: arm}) for person in self._personas.everyone
            )
            if first_arm_shown.setdefault(shown, arm) != arm:
                raise ExperimentError(
                    f"every_arm: arms {first_arm_shown[shown]} and {arm} are shown the same text. Give "
                    f"each arm of {item} its own wording under [scenarios.NAME.arms]."
                )

    def _require_arm_hidden(self, arm_column: str) -> None:
        personas = self._personas
        arms = self.own_arms[arm_column]
        groups = [[person for person in personas.everyone if arms[person] == arm] for arm in set(arms)]
        columns = chain.from_iterable(map(self._stimuli.columns, self._stimuli.questions))
        shown = {column: _MIN_SIZE_SHOWN for column in columns if column in self._study.items}
        min_sizes = dict.fromkeys(personas.persona_items, _MIN_SIZE_PERSONA) | shown
        min_sizes.pop(arm_column, None)
        for column, min_size in min_sizes.items():
            large_groups = [group for group in groups if len(group) >= min_size]
            values = [{personas.answer(person, column) for person in group} for group in large_groups]
            if any(len(one) == 1 and one.isdisjoint(other) for one, other in permutations(values, 2)):
                advice = "Give it persona = false."
                if column in shown:
                    advice = "Give everyone a value that suits any arm, or write it into each arm's text."
                raise ExperimentError(
                    f"every_arm: {column} reveals the human's arm, so a twin cannot be shown it in "
                    f"another arm. {advice}"
                )

    def _prepare_sweeps(self) -> None:
        study = self._study
        for name, sweep in self._experiment.sweep.items():
            where = f"sweep.{name}"
            item = study.items.get(sweep.item)
            if name not in study.scenarios:
                hint = suggestion(name, study.scenarios)
                raise ExperimentError(f"{where}: there is no such scenario.{hint}")
            arms = {self._stimuli.arm(name, person, {}) for person in self._personas.everyone}
            swept = {(name, arm): swept_questions(study, name, sweep.item, arm) for arm in arms}
            self._swept |= swept
            if not any(swept.values()):
                raise ExperimentError(f"{where}: nobody is shown {{{sweep.item}}} in that scenario's text.")
            if sweep.item != LIST_PRICE and not (item and item.kind in ("integer", "number")):
                raise ExperimentError(f"{where}: {sweep.item} must be an integer or number item.")
            if sweep.item in self._personas.persona_items:
                raise ExperimentError(
                    f"{where}: the persona would contradict the price. Give {sweep.item} persona = false."
                )
            if len(set(sweep.prices)) < 2:
                raise ExperimentError(f"{where}: give two or more prices.")
