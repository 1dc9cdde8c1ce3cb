"""A service's log in one file or two, and several logs on a command."""

import json

import click
import pandas as pd
import pytest
from click.testing import CliRunner

from skcfl import InputError, SkcflWarning, read_log, read_nbest
from skcfl.cli.log_options import log_options
from skcfl.cli.options import reading_options
from skcfl.io import write_log
from skcfl.io.feedback.columns import Options
from skcfl.io.feedback.serving import lists_to_serve

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")

SHOWN, RATINGS, CHANCES = [1, 0, 0], [1, None, 0], [[0.75, 0.25], [0.5, 0.5], [0.9, 0.1]]


def served_lists(path):
    return lists_to_serve(path, Options(), (), needs_pick=True, is_router=False)


def candidates(n, **keys):
    """``keys`` maps a key to its value for each of the two candidates."""
    return [
        {"text": f"{name}{n}", "system": name, "lm": -at} | {k: v[at] for k, v in keys.items()}
        for at, name in enumerate("ab")
    ]


def request(n):
    feedback = {"chosen": SHOWN[n], "propensity": CHANCES[n][SHOWN[n]], "reward": RATINGS[n]}
    return {"id": f"r{n}", "source": f"q{n}", "candidates": candidates(n)} | feedback


def changed(n, *dropped, **added):
    return {key: value for key, value in request(n).items() if key not in dropped} | added


def flagged(n):
    flags = [at == SHOWN[n] for at in range(2)]
    ratings = [RATINGS[n] if flag else None for flag in flags]
    return candidates(n, was_shown=flags, pscore=CHANCES[n], rating=ratings)


FEEDBACK = ("chosen", "propensity", "reward")
FORMS = {
    "ours": request,
    "text": lambda n: changed(n, "chosen", shown=f"{'ab'[SHOWN[n]]}{n}"),
    "response": lambda n: changed(n, "chosen", response=f"{'ab'[SHOWN[n]]}{n}"),
    "system": lambda n: changed(n, "chosen", model="ab"[SHOWN[n]]),
    "candidate id": lambda n: changed(
        n, "chosen", shown_id=[7, 3][SHOWN[n]], candidates=candidates(n, id=[7, 3])
    ),
    "distribution": lambda n: changed(n, "propensity", probs=CHANCES[n]),
    "wrapped": lambda n: changed(n, "reward", feedback={"rating": RATINGS[n], "comment": "hm"}),
    "annotated": lambda n: changed(n, "reward", annotation={"rating": RATINGS[n], "reason": ""}),
    "other names": lambda n: changed(
        n, "id", "source", "chosen", requestId=f"r{n}", prompt=f"q{n}", served_index=SHOWN[n]
    ),
    "flags": lambda n: changed(n, *FEEDBACK, candidates=flagged(n)),
    "chances inside": lambda n: changed(
        n, "propensity", candidates=candidates(n, propensity=CHANCES[n])
    ),
}


@pytest.fixture
def file(tmp_path):
    def file(name, content):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return file


def assert_is_the_log(logs):
    assert logs.ids.tolist() == ["r0", "r2"]
    assert (logs.chosen.tolist(), logs.reward.tolist()) == ([1, 0], [1, 0])
    assert logs.propensity.tolist() == [0.25, 0.9]
    assert (logs.feature_names, logs.sources) == (("lm",), ["q0", "q2"])
    assert (logs.texts[0], logs.systems[0]) == (["a0", "b0"], ["a", "b"])
    assert (logs.unrated.ids.tolist(), logs.unrated.propensity.tolist()) == (["r1"], [0.5])


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_log(file, form):
    records = [FORMS[form](n) for n in range(3)]
    assert_is_the_log(read_log(file("log.jsonl", records)))
    assert_is_the_log(read_log(records))
    assert records == [FORMS[form](n) for n in range(3)]


def test_a_row_for_each_candidate(file):
    rows = [{"id": f"r{n}", "prompt": f"q{n}"} | each for n in range(3) for each in flagged(n)]
    assert_is_the_log(read_log(file("log.jsonl", rows)))
    assert_is_the_log(read_log(pd.DataFrame(rows)))
    assert_is_the_log(read_log(file("log.csv", pd.DataFrame(rows).to_csv(sep=";", decimal=","))))
    logs = read_log(file("log.csv", pd.DataFrame(rows).assign(lm="(1)").to_csv()))
    assert logs[0][0, logs.feature_names.index("lm")] == -1


@pytest.mark.parametrize("form", ["ours", "flags"])
def test_ratings_in_a_second_file(file, form):
    text = "\n".join(json.dumps(FORMS[form](n)) for n in range(3))
    for key in ("reward", "rating"):
        text = text.replace(f'"{key}": 1', f'"{key}": null').replace(
            f'"{key}": 0', f'"{key}": null'
        )
    served = file("requests.jsonl", text)
    assert_is_the_log(
        read_log(file("r.csv", "request_id,thumbs,model\nr2,down,\nr0,up,judge"), served)
    )
    with pytest.raises(
        InputError, match=r"r.csv, line 2 rates candidate 0 .* candidate 1 was shown"
    ):
        read_log(file("r.csv", "id,chosen,reward\nr0,0,1"), served)
    with pytest.raises(InputError, match=r"holds no ratings|0 of 3 rows used"):
        read_log(served)


def test_times_and_users_are_kept_and_written(file, tmp_path):
    times = ["1970-01-02T00:00:00Z", 86_401, 1_700_000_000_000]
    logs = read_log([changed(n, timestamp=times[n], user={"id": 7 + n}) for n in range(3)])
    assert (logs.time.tolist(), logs.user.tolist()) == ([86_400, 1.7e9], [7, 9])
    write_log(logs, tmp_path / "log.csv")
    lists = read_nbest(file("lists.jsonl", [changed(n, *FEEDBACK) for n in range(3)]))
    again = read_log(tmp_path / "log.csv", lists)
    assert_is_the_log(again)
    assert (again.time.tolist(), again.unrated.user.tolist()) == ([86_400, 1.7e9], [8])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (changed(0, chosen=2), "line 2: chosen is 2, but list r0 has 2"),
        (changed(0, chosen="zzz"), "line 2: chosen is 'zzz', which is no candidate"),
        (changed(0, "propensity"), "line 2: propensity is blank"),
        (changed(0, "chosen"), "line 2: chosen is blank"),
        (changed(0, "id"), "line 2: id is blank"),
        (changed(0, candidates=7), "line 2: candidates must be a list"),
        (changed(0, candidates=candidates(0, index=[1, 0])), "line 2: index is 0, out of"),
        (changed(0, reward={"q1": 1}), "line 2: reward is {'q1': 1}"),
    ],
)
def test_a_bad_request_is_named(file, record, message):
    with pytest.raises(InputError, match=message):
        read_log(file("log.jsonl", [request(2), record]))


@pytest.mark.parametrize("failed", [{"id": "x", "error": "timeout"}, changed(0, candidates=[])])
def test_a_failed_request_is_skipped_and_counted(file, failed):
    path = file("log.jsonl", [request(0), failed, request(1), request(2)])
    with pytest.warns(SkcflWarning, match=r"2 of 4 rows used.*1 without candidates \(line 2\)"):
        assert_is_the_log(read_log(path))
    with pytest.warns(SkcflWarning, match="1 request.s. without candidates"):
        assert len(served_lists(path)) == 3


def test_files_that_are_no_log_are_refused_by_name(file):
    with pytest.raises(InputError, match=r"is no whole log. The columns are 'id', 'reward'"):
        read_log(file("log.csv", "id,reward\n0,1"))
    with pytest.raises(InputError, match="does not say what was shown"):
        read_log([changed(0, "chosen")])
    with pytest.raises(InputError, match="cannot tell from 'shown' which"):
        read_log([changed(0, "chosen", candidates=candidates(0, shown=[1, 1]))])


def test_a_command_takes_any_run_of_logs(file):
    @click.command()
    @click.argument("paths", nargs=-1)
    @log_options
    @reading_options
    def command(paths, feedback, reading):
        logs = feedback.logs(paths, reading)
        click.echo((logs.logger.tolist(), logs.propensity.tolist()))

    paths = [
        file("whole.jsonl", map(request, range(3))),
        file("lists.nbest", "0 ||| a ||| lm= 1\n0 ||| b ||| lm= 2\n"),
        file("feedback.csv", "id,chosen,reward\n0,0,1\n"),
        file("served.jsonl", [changed(n, "reward") for n in range(3)]),
        file("ratings.csv", "id,rating\nr1,1\n"),
        file("later.jsonl", [request(0)]),
    ]
    result = CliRunner().invoke(command, list(map(str, paths)), catch_exceptions=False)
    assert result.stdout == "([0, 0, 1, 2, 3], [0.25, 0.9, 1.0, 0.5, 0.25])\n"
    assert "2 of 3 requests are unrated" in result.stderr
    lone = CliRunner().invoke(command, [str(paths[1])])
    assert "give the file of their ratings after it" in str(lone.exception)


VOWPAL_TEXT = """\
shared |User user=Tom hour:0.5
|Action:2 sports size:3
0:-1:0.25 'tag |Action city:paris

shared |User user=Ann
|Action sports
|Action politics

0:2:0.5 | 1 1
| b
"""


def features_of(logs, sample):
    rows = logs[sample].toarray()
    return [{n: v for n, v in zip(logs.feature_names, row, strict=True) if v} for row in rows]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_vowpal_text(file, line_end):
    logs = read_log(file("log.vw", VOWPAL_TEXT.replace("\n", line_end)))
    assert (logs.chosen.tolist(), logs.reward.tolist()) == ([1, 0], [1, -2])
    assert logs.propensity.tolist() == [0.25, 0.5]
    first, second = features_of(logs, 0)
    assert (first["Action^size"], first["User^hour*Action^sports"]) == (6, 1)
    assert second["User^user=Tom*Action^city=paris"] == 1
    assert read_log(file("log.vw", VOWPAL_TEXT), lower_is_better=True).reward.tolist() == [1, -2]
    assert features_of(logs, 1) == [{"1": 2}, {"b": 1}]
    with pytest.raises(InputError, match=r"line 2: a second label.*Plain --cb"):
        read_log(file("log.vw", "1:2:0.4 | a\n3:0.5:0.2 | b\n"))


def test_vowpal_dsjson(file):
    context = {"U": {"os": "iOS"}, "_multi": [{"_tag": "x", "A": {"v": [2, 3]}}, {"_text": "hi"}]}
    event = {"_label_cost": -1, "_label_probability": 0.2, "_label_Action": 2, "_labelIndex": 1}
    event |= {"EventId": "e", "Timestamp": "1970-01-02T00:00:00.0000000Z", "c": context}
    with pytest.warns(SkcflWarning, match="1 _skipLearn"):
        logs = read_log(file("log.json", [event, event | {"_skipLearn": True}]))
    assert (logs.ids[0], logs.chosen[0], logs.reward[0], logs.time[0]) == ("e", 1, 1, 86_400)
    assert features_of(logs, 0)[0]["v^1"] == 3
    assert features_of(logs, 0)[1] == {"U^os=iOS": 1, "hi": 1, "U^os=iOS*hi": 1}
    with pytest.raises(InputError, match=r"line 1: .*no slots"):
        read_log(file("log.json", [event | {"c": context | {"_slots": []}}]))


def test_vowpal_json_takes_labels_in_any_case_and_repeated_keys(file):
    label = '"_labelIndex":1,"_label_Cost":-1,"_label_Probability":0.5'
    logs = read_log(file("log.json", f'{{"tag":"a","tag":"b",{label},"_multi":[{{}},{{"y":2}}]}}'))
    assert (logs.reward.tolist(), logs.propensity.tolist()) == ([1], [0.5])
    assert features_of(logs, 0)[0] == {"tag=a": 1, "tag=b": 1}


def test_too_many_of_vowpals_products_are_refused_at_once(file):
    shared, action = (" ".join(f"{name}{n}" for n in range(3200)) for name in "sa")
    path = file("log.vw", f"shared | {shared}\n0:1:1 | {action}\n")
    with pytest.raises(InputError, match=r"10,240,000 products.*--no-vw-products"):
        read_log(path)
    assert len(read_log(path, vw_products=False).feature_names) == 6400


@pytest.mark.parametrize(
    ("n_own", "n_actions", "what"), [(400, 1, "1,280,000 products"), (0, 3200, "10,240,000 copies")]
)
def test_a_small_vowpal_file_cannot_fill_the_memory(file, n_own, n_actions, what):
    shared, own = (" ".join(map(str, range(n))) for n in (3200, n_own))
    with pytest.raises(InputError, match=what):
        read_log(file("log.vw", f"shared | {shared}\n0:1:1 " + f"| {own}\n" * n_actions))


def test_a_nested_key_can_be_named():
    records = [changed(n, "reward", review={"q1": RATINGS[n]}) for n in range(3)]
    assert_is_the_log(read_log(records, reward="review.q1"))


def test_a_candidates_prob_is_a_feature_or_the_propensity_as_the_user_says():
    records = [changed(0, "propensity", candidates=candidates(0, prob=[0.75, 0.25]))]
    with pytest.raises(InputError, match=r"'prob' may be a feature.*--propensity-column"):
        read_log(records)
    assert read_log(records, propensity="prob").propensity.tolist() == [0.25]
    assert read_log(records, propensity="").feature_names == ("lm", "prob")


def test_an_id_that_comes_again_with_another_request_is_another_input(file):
    records = [changed(0), changed(2, id="r0"), changed(0)]
    assert read_log(records).ids.tolist() == ["r0", "r0#2", "r0"]
    with pytest.raises(InputError, match="several different lists have that id"):
        read_log([{"id": "r0", "rating": 1}], [each | {"reward": None} for each in records])


def test_a_changed_vote_replaces_the_first_but_other_raters_stay():
    served = [changed(0, "reward", user="ann")]
    votes = [{"id": "r0", "thumbs": thumb} for thumb in ("up", "down")]
    assert read_log(votes, served).reward.tolist() == [0]
    by_raters = [vote | {"rater": name} for vote, name in zip(votes, "xy", strict=True)]
    assert read_log(by_raters, served).reward.tolist() == [1, 0]


def test_an_edit_in_a_second_file_is_of_the_text_that_was_shown():
    assert read_log([{"id": "r0", "edit": "b1"}], [changed(0, "reward")]).reward.tolist() == [0.5]


def marked(n, **keys):
    return candidates(n, live=[at == SHOWN[n] for at in range(2)], **keys)


LIVE_FORMS = {
    "position": lambda n: changed(n, "chosen", "propensity", live=SHOWN[n]),
    "system": lambda n: changed(n, "chosen", "propensity", live="ab"[SHOWN[n]]),
    "flag": lambda n: changed(n, "chosen", "propensity", candidates=marked(n)),
    "all inside": lambda n: changed(n, *FEEDBACK, candidates=marked(n, rating=[RATINGS[n]] * 2)),
}


@pytest.mark.parametrize("form", [*LIVE_FORMS, "long"])
def test_a_log_that_only_marks_the_live_pick_showed_it(form):
    if form == "long":
        rows = [{"id": n} | each for n in range(3) for each in marked(n, rating=[RATINGS[n]] * 2)]
    else:
        rows = [LIVE_FORMS[form](n) for n in range(3)]
    logs = read_log(rows)
    assert (logs.chosen.tolist(), logs.live.tolist(), logs.reward.tolist()) == ([1, 0],) * 3
    assert (logs.feature_names, logs.propensity, len(logs.unrated)) == (("lm",), None, 1)


def test_live_lists_take_ratings_that_say_what_was_shown_and_ones_that_do_not(file):
    lists = file("lists.jsonl", [changed(n, *FEEDBACK, live=1) for n in range(3)])
    assert read_log([{"id": "r2", "rating": 1}], lists).chosen.tolist() == [1]
    logs = read_log([{"id": "r2", "chosen": 0, "propensity": 0.1, "rating": 1}], lists)
    assert (logs.chosen.tolist(), logs.live.tolist()) == ([0], [1])


def test_propensities_need_what_was_shown_beside_the_live_pick():
    with pytest.raises(InputError, match="does not say what was shown"):
        read_log([changed(0, "chosen", live=0)])


@pytest.mark.parametrize("is_inside", [False, True])
def test_live_and_best_are_no_features(is_inside):
    inside = {"candidates": candidates(0, live=[1, 0], best=[0, 1])}
    logs = read_log([changed(0, **inside if is_inside else {"live": 0, "best": 1})])
    assert (logs.live.tolist(), logs.best.tolist(), logs.feature_names) == ([0], [1], ("lm",))


def test_a_samplers_records_count_from_zero_even_if_none_shows_the_first():
    records = [changed(0, id=n, propensity=1, time=n) for n in range(30)]
    assert read_log(records).chosen.tolist() == [1] * 30


def test_a_log_as_lists_has_what_it_showed_as_the_live_pick(file):
    def live(*dropped, **added):
        records = [changed(n, *dropped, **added) for n in range(3)]
        return served_lists(file("log.jsonl", records)).live

    assert live("propensity").tolist() == live("propensity", "reward").tolist() == SHOWN
    assert live(live=1).tolist() == [1, 1, 1]
    assert live() is live("propensity", best=0) is None
    assert served_lists(file("lists.jsonl", [changed(0, *FEEDBACK)])) is None
