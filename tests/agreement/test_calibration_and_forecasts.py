import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pwyw_stats as pw


def stock_answers(people):
    rng = np.random.default_rng(0)
    goes = rng.random(len(people)) < 0.95
    answers = {
        "Q1": 2,
        "Q2": 1 + goes,
        "Q2_1": np.where(goes, rng.choice([9000, 9000, 9000, 12000], len(people)), np.nan),
        "Q3": np.where(goes, None, "1"),
    }
    return pd.DataFrame(
        {
            "id": people.id,
            **{f"{prefix}_{name}": values for prefix in "AM" for name, values in answers.items()},
        }
    )


def test_calibration_mends_the_distribution_and_keeps_the_order():
    rng = np.random.default_rng(0)
    human = np.exp(rng.normal(size=2000))
    simulated = np.digitize(human, [0.8, 3]) + 10.0
    mapped = pw.calibrate_amounts(np.where(np.arange(2000) < 500, human, np.nan), simulated)
    assert stats.wasserstein_distance(np.log(mapped), np.log(human)) < 0.1
    assert np.quantile(mapped[simulated == 10], 0.95) < np.quantile(mapped[simulated == 11], 0.05)


def test_amounts_of_those_who_stay_away_take_no_ranks(survey):
    goes = survey.data.A_Q2 == 2
    frame = survey.data[["id", *survey.study.questions]].assign(A_Q2_1=survey.data.A_Q2_1.where(goes, 100))
    amounts = pw.calibrate(survey, pw.read_run(survey, frame)).answers.A_Q2_1
    assert amounts.mean() == pytest.approx(survey.data.A_Q2_1.mean(), rel=0.02)


def test_calibrated_run(survey):
    frame = stock_answers(survey.data)
    run = pw.calibrate(
        survey, pw.read_run(survey, frame.assign(A_Q2=frame.A_Q2.mask(frame.index == 5)), "stock")
    )
    answers = run.answers
    assert run.name == "stock (calibrated)"
    for name in ("A_Q1", "A_Q2", "M_Q2"):
        assert (answers[name] == 2).mean() == pytest.approx((survey.data[name] == 2).mean(), abs=0.015)
    assert answers.A_Q2.isna().sum() == 1
    assert (answers.M_Q2_1.notna() == (answers.M_Q2 == 2)).all()
    assert (answers.M_Q3.notna() == (answers.M_Q2 == 1)).all()
    assert not ((frame.M_Q2 == 1) & (answers.M_Q2 == 2)).any()
    assert (
        stats.wasserstein_distance(np.log(answers.M_Q2_1.dropna()), np.log(survey.data.M_Q2_1.dropna()))
        < 0.06
    )


@pytest.mark.parametrize("seed", range(4))
def test_nobody_is_calibrated_on_their_own_answer(seed):
    people = pw.synthetic_respondents(60, seed=seed)
    changed = people.copy()
    changed.loc[seed, ["A_Q2", "A_Q2_1", "A_Q3"]] = (
        [1, None, "6"] if people.A_Q2[seed] == 2 else [2, 900_000, None]
    )
    surveys = [pw.prepare(pw.bundled_study(), frame) for frame in (people, changed)]
    before, after = (
        pw.calibrate(each, pw.read_run(each, stock_answers(people)), seed=seed).answers for each in surveys
    )
    pd.testing.assert_series_equal(before.iloc[seed], after.iloc[seed])
    assert not before.equals(after)


def test_proper_scores_by_hand():
    people = pw.synthetic_respondents(3).assign(
        A_Q2=[2, 2, 1], A_Q2_1=[1000, 4000, None], A_Q3=[None, None, "1"]
    )
    survey = pw.prepare(pw.bundled_study(), people)
    stated = {"a q2 P": [0.9, 0.5, 0.2], "A_Q2_1_p_1000": [0.5, 1, 0.7], "a_q2_1_p_3000": [0.5, 0, 0.7]}
    run = pw.read_run(survey, stock_answers(people).assign(**stated))
    found = (
        pw.score(survey, [run], reps=20)
        .tidy()
        .query("run == 'run' and scenario == 'art'")
        .set_index("metric")
        .estimate
    )
    assert found.brier == pytest.approx((0.01 + 0.25 + 0.04) / 3)
    assert found.log_score == pytest.approx(-np.log(0.9 * 0.5 * 0.8) / 3)
    # 1,000 - 1,000 / 2 for the first person, and the plain error of 3,000 for the second.
    assert found.crps == pytest.approx((500 + 3000) / 2)
    assert (found.brier_others, found.crps_others) == pytest.approx(((0.25 + 0.25 + 1) / 3, 3000))
    assert run.forecasts.A_Q2_1_p_1000.isna().tolist() == [False, False, True]
