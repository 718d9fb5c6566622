"""Replies as models write them."""

import numpy as np
import pytest

import pwyw_stats as pw
from pwyw_simulate.prompts.questions import Question
from pwyw_simulate.service.request import Reply
from pwyw_stats.survey.study.items import Item

STUDY = pw.bundled_study().in_language("ko")
READABLE = {
    "A_Q2": {
        **dict.fromkeys(
            [
                "네",
                "예.",
                "**Yes**",
                "2",
                "2. 예",
                "2번",
                "2. 네",
                "네, 보겠습니다.",
                '```json\n{"answer": "예"}\n```',
            ],
            2,
        ),
        **dict.fromkeys(
            ["아니요", "No, I would not.", "Yes is tempting.\nAnswer: No", "<think>예</think>1"], 1
        ),
    },
    "A_Q2_1": {
        **dict.fromkeys(
            ["5,000원", "₩5,000", "5000", "5천 원", "오천원", "I would pay 5,000 won.", '{"answer": 5e3}'],
            5000,
        ),
        **dict.fromkeys(
            ["1만 5천원", "만오천원", "1.5만원", "1만5000원", "저는 15,000원을 내겠습니다."], 15_000
        ),
        "정가가 9,000원이니 비싸다.\n답: 만 원 정도": 10_000,
        "12만 3천 5백원": 123_500,
        "0원": 0,
    },
    "A_Q3": {"5, 1": "1;5", "4번, 5번": "4;5", '{"answer": ["기타", "주제에 끌리지 않는다", "기타"]}': "4;6"},
}
UNUSABLE = {
    ("A_Q2", "ambiguous"): [
        "Yes or no",
        "네, 안 갑니다.",
        "Yes. Actually, I would stay home",
        "No, wait. 2",
        "1. 예",
        "No idea",
        "Yes, but only if it is free",
        "예, 아니오",
        "3",
        "",
        '{"answer": null}',
        '{"answer": "예"',
    ],
    ("A_Q2", "refusal"): [
        "I'm sorry, I can't help with that.",
        "No, I can't answer that.",
        "죄송하지만 답변할 수 없습니다.",
    ],
    ("A_Q2_1", "ambiguous"): [
        *(
            "5,000~10,000원",
            "5000 or 6000",
            "5 000 6",
            "less than 9,000 won",
            "I would not pay 9000",
            "9천원 이하",
            "5.000",
        ),
        *(
            "$5",
            "5k",
            "50%",
            "The list price is 9,000 won.",
            "오륙천원",
            "1만 5",
            "5천원대",
            "무료",
            '{"answer": true}',
        ),
    ],
    ("A_Q2_1", "out_of_range"): ["9000000000000000", "-500", "2억 원", '{"answer": 10.5}', '{"answer": NaN}'],
    ("A_Q3", "ambiguous"): ["1, 7", "not 1", '{"answer": []}'],
}


def read(name, text):
    return Question(STUDY, "art", name).read(Reply("ok", text))


@pytest.mark.parametrize(
    ("name", "text"), [(name, text) for name, cases in READABLE.items() for text in cases]
)
def test_readable(name, text):
    assert read(name, text)[:3] == ("ok", READABLE[name][text], text)


@pytest.mark.parametrize(
    ("name", "status", "text"), [(*key, text) for key, texts in UNUSABLE.items() for text in texts]
)
def test_never_guessed(name, status, text):
    assert read(name, text)[:3] == (status, None, text)


def test_labels_with_stops_and_quotes():
    item = Item(kind="multi", choices={1: "I have no time.", 2: 'Not "my thing"'})
    question = Question(STUDY.model_copy(update={"items": {"why": item}}), "art", "why")
    assert question.read(Reply("ok", question.as_reply("1;2", as_json=True))).value == "1;2"
    assert question.read(Reply("ok", "I have no time.")).value == "1"


def test_any_amount_in_korean_numerals():
    def spelt(number):
        digits = zip(f"{number:04}", ["천", "백", "십", ""], strict=True)
        return "".join("영일이삼사오육칠팔구"[int(digit)] + unit for digit, unit in digits if digit != "0")

    for amount in 10 * np.random.default_rng(0).integers(1000, 100_000, 200):
        assert read("A_Q2_1", f"{spelt(amount // 10_000)}만 {spelt(amount % 10_000)}원").value == amount


@pytest.mark.parametrize("as_json", [True, False])
@pytest.mark.parametrize(("name", "value"), [("A_Q1", 1), ("A_Q2_1", 12_500.0), ("A_Q3", "2;6")])
def test_history_is_written_as_replies_are_read(name, value, as_json):
    assert read(name, Question(STUDY, "art", name).as_reply(value, as_json)).value == value
