"""Stated probabilities, no persona, and personas that lack a section."""

import json
import re

import numpy as np
import pytest
from scripted_server import completion, valid_reply

import pwyw_simulate as sim
import pwyw_stats as pw
from pwyw_simulate.prompts.forecasts import Forecast, price_list, uniform_draw
from pwyw_simulate.prompts.questions import Question
from pwyw_simulate.service.request import Reply
from pwyw_stats.inference.resampling import assign_folds

AMOUNT = Question(pw.bundled_study(), "art", "A_Q2_1")


def read(answer, draw=0.5):
    return Forecast(AMOUNT, [1000.0, 2000.0, 5000.0], draw).read(Reply("ok", json.dumps({"answer": answer})))


def test_draws_follow_the_stated_distribution():
    drawn = [
        read({"1000": 30, "2000": 0, "5000": 70}, uniform_draw(1, str(person), "q")).value
        for person in range(3000)
    ]
    assert set(drawn) == {1000, 5000}
    assert drawn.count(1000) == pytest.approx(900, abs=75)


def test_a_faulty_distribution_is_not_mended():
    assert read({"1000": 30, "2000": 30, "5000": 10}).status == "out_of_range"
    assert read({"1000": 50, "2000": 50}).status == read(40).status == "ambiguous"
    assert price_list(AMOUNT, None) == [0, 1000, 1500, 2000, 3000, 5000, 7000, 9000, 10_000, 15_000, 20_000]


def test_distribution_arm_is_seeded_and_scored(lab, server):
    lab.configure(methods=["distribution"], conditions=["human-guided"])
    first = pw.read(lab.run().runs[0])
    assert first.equals(pw.read(lab.run().runs[0]))
    lab.configure("seed = 1", methods=["distribution"], conditions=["human-guided"])
    outcome = lab.run()
    second = pw.read(outcome.runs[0])
    assert (outcome.calls, first.A_Q2_p.equals(second.A_Q2_p), first.equals(second)) == (0, True, False)
    survey = pw.prepare(pw.load_study(lab.folder / "study.toml"))
    scores = pw.score(survey, [pw.read_run(survey, outcome.runs[0])], reps=20).tidy()
    brier = scores.query("scenario == 'art' and metric == 'brier'").estimate.item()
    assert brier == pytest.approx(((second.A_Q2_p - (lab.people.A_Q2 == 2)) ** 2).mean())


def test_no_persona_is_paid_for_once(lab, server):
    lab.configure(formats=["none"])
    assert lab.run().calls == 6
    assert "→" not in json.dumps(server.bodies, ensure_ascii=False)


def test_a_section_left_out_reaches_no_prompt(lab, server):
    lab.configure(formats=["survey", "story"], methods=["base", "rag"], without=["norms"])
    outcome = lab.run(limit=2)
    sent = json.dumps(server.bodies)
    assert ("conscience" in sent, "Mona Lisa" in sent) == (False, True)
    assert outcome.runs[0].name == "m_sequential_survey-without-norms_base.csv"
    lab.configure(without=["norm"])
    with pytest.raises(sim.ExperimentError, match="Did you mean 'norms'"):
        lab.run()


@pytest.mark.parametrize("cross_fitted", [True, False])
def test_few_shot_runs_say_where_their_examples_came_from(lab, server, cross_fitted):
    def script(body):
        says_yes = "1. No" in body["messages"][-1]["content"]
        # These prompts are far longer than the count that the server usually states.
        return (completion('{"answer": "Yes"}') if says_yes else valid_reply(body)) | {"usage": None}

    server.script = script
    lab.people = pw.synthetic_respondents(40).assign(A_Q2=2, A_Q3=None, A_Q2_1=7000 + np.arange(40))
    lab.configure(
        f"few_shot = {{ examples = 39, cross_fitted = {str(cross_fitted).lower()} }}", methods=["few-shot"]
    )
    run = pw.read(lab.run(limit=1).runs[0])
    shown, folds = (
        {int(number) for number in re.findall(r"Answer: 70(\d\d)", json.dumps(server.bodies[2]))},
        assign_folds(40, 0),
    )
    assert shown == (set(np.flatnonzero(folds != folds[0])) if cross_fitted else set(range(1, 40)))
    assert run.run_examples[0] == ("cross-fitted" if cross_fitted else "same-humans")
