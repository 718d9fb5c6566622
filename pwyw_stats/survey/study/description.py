"""A study: what was asked, what is built from it, and which models are fitted."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PrivateAttr, model_validator

from pwyw_stats.display import Display, Displayed
from pwyw_stats.errors import OptionError
from pwyw_stats.messages import counted, listing, suggestion
from pwyw_stats.models.families import family_named
from pwyw_stats.models.family import Family
from pwyw_stats.survey.study.data_file import DataFile
from pwyw_stats.survey.study.items import Item
from pwyw_stats.survey.study.models import StudyModel, TableOfModels
from pwyw_stats.survey.study.placeholders import filled, placeholders
from pwyw_stats.survey.study.products import Products
from pwyw_stats.survey.study.scenarios import Arm, Scenario, Shown
from pwyw_stats.survey.study.settings import Settings, Slug, Wording, beside, say
from pwyw_stats.survey.study.treatment import Treatment
from pwyw_stats.survey.study.variables import FollowUp, Variable


class Section(Settings):
    title: Wording


class Scoring(Settings):
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    baselines: bool = False


class Study(Displayed, Settings):
    """A checked study file, as `load_study` returns it. The manual describes every key.

    Attributes
    ----------
    title, source, introduction, story_focus
        The study's name, the credit for its data, what respondents read first, and what a simulated life
        story should emphasise. Each is a dict of texts by language.
    language, currency
        The language of its labels, and the currency of its amounts.
    data
        Its data file, and how to read it.
    products
        The table of products, if its scenarios are asked about each of several.
    sections, choices, items : dict
        The parts of the questionnaire, shared lists of answers, and the questions, by name.
    scenarios, treatment
        The situations that people were asked about, and the random assignment to arms. A scenario may have
        its own treatment, which `treatment_of` returns.
    variables, models, tables : dict
        The variables that are built from the items, the models, and the tables of models.
    scoring
        The settings for comparing simulated answers with the humans'.
    """

    title: Wording
    source: Wording | None = None
    introduction: Wording | None = None
    story_focus: Wording | None = None
    language: str = "en"
    currency: str | None = None
    data: DataFile = Field(default_factory=DataFile)
    products: Products | None = None
    sections: dict[str, Section] = Field(default_factory=dict)
    choices: dict[str, dict[int, Wording]] = Field(default_factory=dict)
    items: Annotated[dict[str, Item], Field(min_length=1)]
    scenarios: dict[Slug, Scenario] = Field(default_factory=dict)
    treatment: Treatment | None = None
    variables: dict[str, Variable] = Field(default_factory=dict)
    models: dict[Slug, StudyModel] = Field(default_factory=dict)
    tables: dict[Slug, TableOfModels] = Field(default_factory=dict)
    scoring: Scoring = Field(default_factory=Scoring)
    _path: Path = PrivateAttr(default=Path("study.toml"))

    @property
    def path(self) -> Path:
        """The path of the study file."""
        return self._path

    @property
    def data_path(self) -> Path | None:
        """The data file that the study names, if any."""
        return self.beside(self.data.file) if self.data.file else None

    @property
    def frequency(self) -> str | None:
        """The column of frequency weights. It applies to the whole study, wherever the file states it."""
        return next(iter(stated_frequencies(self)), None)

    @property
    def questions(self) -> list[str]:
        """The items that belong to a scenario, in the study's order."""
        asked = {name for scenario in self.scenarios.values() for name in scenario.questions}
        return [name for name in self.items if name in asked]

    @property
    def offers(self) -> list[tuple[str, str, int]]:
        """The participation item, the amount and the code for yes of each scenario that asks both."""
        return [
            (scenario.participation, scenario.amount, scenario.yes)
            for scenario in self.scenarios.values()
            if scenario.participation and scenario.amount
        ]

    @property
    def revealing(self) -> set[str]:
        """The columns that no twin is told: the scenarios' questions, private items and their dependents."""
        private = [name for name, item in self.items.items() if not item.persona]
        return self._following({*self.questions, *self.bid_items, *private})

    @property
    def branching(self) -> list[str]:
        """The questions whose answer decides whether an amount is asked, or which bid."""
        return [
            scenario.opening
            for scenario in self.scenarios.values()
            if (scenario.participation and scenario.amount) or scenario.answers[1:]
        ]

    @property
    def bid_items(self) -> set[str]:
        """The items that hold a bid. A persona omits them, since they would reveal earlier answers."""
        names = {bid for scenario in self.scenarios.values() for bid in scenario.bids}
        for variable in self.variables.values():
            names |= set(variable.design if isinstance(variable, FollowUp) else ())
        return names & set(self.items)

    @property
    def answers(self) -> set[str]:
        """The columns that reveal how a person answered a scenario."""
        return self._following(set(self.questions))

    @property
    def treatments(self) -> dict[str, Treatment]:
        """The treatments that the file states, by their place in it, such as "scenarios.zoo.treatment"."""
        by_place = {f"scenarios.{name}.treatment": self.treatment_of(name) for name in self.scenarios}
        stated = {place: each for place, each in by_place.items() if each and each is not self.treatment}
        return {"treatment": self.treatment} | stated if self.treatment else stated

    @property
    def arm_items(self) -> list[str]:
        """The items whose codes name the arms of some scenario."""
        return list(dict.fromkeys(treatment.item for treatment in self.treatments.values()))

    @property
    def arm_columns(self) -> set[str]:
        """The columns that reveal a person's arm in any treatment."""
        return self._following({name for each in self.treatments.values() for name in each.factors})

    @property
    def assigned(self) -> set[str]:
        """The columns that the researcher set: the arm, and placeholders' values that were not asked."""
        shown = {
            column
            for name, scenario in self.scenarios.items()
            for question in scenario.questions
            for arm in (None, *scenario.arms)
            for column in self.placeholder_names(name, question, arm)
            if column in self.items and not self.items[column].text
        }
        return self._following(shown) | self.arm_columns

    def treatment_of(self, scenario: str | Scenario) -> Treatment | None:
        """Give a scenario's treatment, which is its own or else the study's.

        Parameters
        ----------
        scenario : str or Scenario
            Its name, or one of the values of `scenarios`.

        Returns
        -------
        Treatment or None
            None if the scenario is not part of an experiment.
        """
        declared = self.scenarios[scenario] if isinstance(scenario, str) else scenario
        return self.treatment if declared.treatment is None else declared.treatment or None

    def arms_of(self, scenario: str) -> list[int]:
        """Give the codes of a scenario's arms, starting with the control: as stated, or else the lowest.

        Parameters
        ----------
        scenario : str
            Its name.

        Returns
        -------
        list of int
            Empty if the scenario has no treatment. In a factorial design, they are the first item's codes.
        """
        treatment = self.treatment_of(scenario)
        if not treatment:
            return []
        codes = list(self.items[treatment.item].choices)
        reference = next(iter(treatment.reference_codes), min(codes))
        return [reference, *(code for code in codes if code != reference)]

    def shown(self, scenario: str, question: str, arm: int | None) -> Shown:
        """Give what an arm is shown for a question, with its placeholders unfilled.

        Parameters
        ----------
        scenario, question : str
            Their names.
        arm : int or None
            The arm's code, or None for the scenario's own wording.

        Returns
        -------
        Shown
            Its ``description``, ``text``, ``images`` and ``captions``, and the ``options`` of a choice.
        """
        default = self.scenarios[scenario]
        item = self.items[question]
        override = Arm() if arm is None else default.arms.get(arm, Arm())
        description = self.say(override.description or default.description)
        text = self.say(override.text.get(question) or item.text or item.label)
        images = tuple(default.images if override.images is None else override.images)
        captions = tuple(self.say(default.captions.get(file)) for file in images)
        options = tuple(map(self.say, item.choices.values())) if question == default.choice else ()
        return Shown(description, text, images, captions, options)

    def placeholder_names(self, scenario: str, question: str, arm: int | None) -> list[str]:
        """Name the placeholders in what an arm is shown for a question.

        Parameters
        ----------
        scenario, question : str
            Their names.
        arm : int or None
            The arm's code, or None for the scenario's own wording.

        Returns
        -------
        list of str
        """
        shown = self.shown(scenario, question, arm)
        texts = (shown.description, shown.text, *shown.images, *shown.captions, *shown.options)
        return list(dict.fromkeys(name for text in texts for name, _ in placeholders(text, self.items)))

    def _display(self) -> Display:
        scenarios = {
            "scenario": list(self.scenarios),
            "questions": [", ".join(scenario.questions) for scenario in self.scenarios.values()],
        }
        families = [self.family(name) for name in self.models]
        models = {"model": list(self.models), "estimator": [family.title for family in families]}
        facts = [f"{counted(len(self.items), 'item')} and {counted(len(self.variables), 'variable')}."]
        facts += [f"Data: {self.data.file}"] if self.data.file else []
        if designs := dict.fromkeys(" × ".join(each.factors) for each in self.treatments.values()):
            facts.append(f"Treatment: {'; '.join(designs)}")
        return Display(f"Study: {self.say(self.title)}", facts, [("", scenarios), ("", models)])

    def _following(self, items: set[str]) -> set[str]:
        """Add to some items those that are asked because of them, and the variables built on any."""
        for name, item in self.items.items():
            if item.asked_if and item.asked_if.item in items:
                items.add(name)
        return self.built_on(items)

    def built_on(self, items: set[str]) -> set[str]:
        """Return some items together with the columns of every variable that is built on one.

        Parameters
        ----------
        items : set of str
            Their names.

        Returns
        -------
        set of str
        """
        columns = set(items)
        for name, variable in self.variables.items():
            if items.intersection(variable.sources):
                columns.update(variable.labels(name, self.items, self.language))
        return columns

    def scenario_label(self, name: str) -> str:
        """Give a scenario's label, or else its name.

        Parameters
        ----------
        name : str
            The scenario.

        Returns
        -------
        str
        """
        return self.say(self.scenarios[name].label, name)

    def header(self, item: str) -> str:
        """Give the column that a file has for an item.

        Parameters
        ----------
        item : str
            Its name.

        Returns
        -------
        str
        """
        return self.items[item].column or item

    def missing_codes(self, item: Item) -> list[float | str]:
        """Give an item's codes for no answer: its own, or else the study's.

        Parameters
        ----------
        item : Item
            One of the values of `items`.

        Returns
        -------
        list
        """
        return self.data.missing if item.missing is None else item.missing

    def located_at(self, path: Path) -> Self:
        """Copy the study as if its file were elsewhere.

        Parameters
        ----------
        path : Path
            The new path of the study file.

        Returns
        -------
        Study
        """
        located = self.model_copy()
        located._path = path
        return located

    def beside(self, relative: str) -> Path:
        """Resolve a path that is written in the file.

        Parameters
        ----------
        relative : str
            A path that is relative to the study file's folder.

        Returns
        -------
        Path
        """
        return beside(self._path, relative)

    def say(self, wording: Wording | None, otherwise: str = "") -> str:
        """Give a wording in the study's language, or else in the first that it has.

        Parameters
        ----------
        wording : dict or None
            Text by language, such as `title`.
        otherwise : str, optional
            The text to return if `wording` is None.

        Returns
        -------
        str
        """
        return say(wording, self.language) if wording else otherwise

    def labels(self) -> dict[str, str]:
        """Give the labels for `table`.

        Returns
        -------
        dict
            The label of each column, and the label of each choice under the key "column=code".

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> pw.bundled_study().labels()["gender=2"]
        'Female'
        """
        labels = {}
        for name, item in self.items.items():
            labels[name] = self.say(item.label, name)
            labels |= {f"{name}={code}": self.say(choice) for code, choice in item.choices.items()}
        for name, variable in self.variables.items():
            labels |= variable.labels(name, self.items, self.language)
        for name in self.items.keys() & {scenario.choice for scenario in self.scenarios.values()}:
            for option in (f"{name}={code}" for code in self.items[name].choices):
                labels[option] = filled(labels[option], labels, lambda shown: f"[{shown.name}]")
        return labels

    def in_language(self, language: str, *, strict: bool = True) -> Self:
        """Give the same study with its labels in another of its languages.

        Parameters
        ----------
        language : str
            The language's code in the study file, such as "ko".
        strict : bool, default True
            Refuse a language in which the study has no text. If False, such a study keeps its labels, and
            `write_report` still writes its own sentences in that language if it can.

        Returns
        -------
        Study

        Examples
        --------
        >>> import pwyw_stats as pw
        >>> pw.bundled_study().in_language("ko").labels()["gender=2"]
        '여자'
        """
        wordings = [self.title, *(part.label for part in (*self.items.values(), *self.variables.values()))]
        wordings += [text for item in self.items.values() for text in (item.text, *item.choices.values())]
        known = {self.language, *(key for wording in wordings if wording for key in wording)} - {""}
        if strict and language not in known:
            raise OptionError(f"The study has no text in {language!r}, only in {listing(sorted(known))}.")
        return self.model_copy(update={"language": language})

    def family(self, model_name: str) -> Family:
        """Give a model's formulas and options, with its scenario's code for yes.

        Parameters
        ----------
        model_name : str
            Its name under ``[models]``.

        Returns
        -------
        Family
            An internal object, which may change. `Survey.fit` fits it.
        """
        model = self.models[model_name]
        family = family_named(model.family, model.options)
        answers = model.options.get("answers")
        for scenario in self.scenarios.values():
            if answers and scenario.answers[:1] == list(answers)[:1]:
                return family_named(model.family, {"yes": scenario.yes} | model.options)
            answer = family.formulas()[0].response
            if family.selected is None and answer.is_column and answer.columns == (scenario.participation,):
                return family_named(model.family, model.options | {"selected": scenario.yes})
        return family

    @model_validator(mode="before")
    @classmethod
    def _with_shared_choices(cls, content: Any) -> Any:
        items = content.get("items")
        shared = content.get("choices", {})
        if not (isinstance(items, dict) and isinstance(shared, dict)):
            return content
        for name, item in items.items():
            wanted = item.get("choices") if isinstance(item, dict) else None
            if not isinstance(wanted, str):
                continue
            if wanted not in shared:
                raise ValueError(f"items.{name}: there is no [choices.{wanted}].{suggestion(wanted, shared)}")
            item["choices"] = shared[wanted]
        return content


def stated_frequencies(study: Study) -> list[str]:
    """Return the distinct columns of counts that the data, the treatments and the models name."""
    stated = [study.data.frequency, *(treatment.frequency for treatment in study.treatments.values())]
    stated += [model.options.get("frequency") for model in study.models.values()]
    return list(dict.fromkeys(filter(None, stated)))
