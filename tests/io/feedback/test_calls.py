"""A gateway's log, with a row for each call."""

import json

import numpy as np
import pandas as pd
import pytest

from skcfl import BanditLog, InputError, NBest, SkcflWarning, evaluate, read_log
from skcfl.features.live import baseline
from skcfl.io import merge_logs
from skcfl.io.feedback.periods import counts_by_period

MODELS = np.array(["large", "maths", "small"])
WORDS = np.array([f"w{number}" for number in range(300)])


def calls(n=600, shares=(0.58, 0.21, 0.21), seed=0, start=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"c{start + at}" for at in range(n)],
            "prompt": [" ".join(words) for words in rng.choice(WORDS, (n, 8))],
            "model": rng.choice(MODELS, n, p=shares),
            "answer": "Yes.",
            "cost": rng.random(n).round(4),
            "latency": rng.random(n),
            "rating": rng.choice([0, 1, None], n),
        }
    )


def called(logs):
    return [systems[at] for systems, at in zip(logs.systems, logs.chosen, strict=True)]


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_a_row_for_each_call_is_a_whole_log(kind, tmp_path, capsys):
    frame, path = calls(60), tmp_path / f"calls.{kind}"
    {
        "csv": lambda: frame.to_csv(path, index=False, sep=";", decimal=","),
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "parquet": lambda: frame.astype({"rating": float}).to_parquet(path),
    }[kind]()
    logs, rated = read_log(path, verbose=True), frame.dropna()
    assert logs.systems == [MODELS.tolist()] * len(rated) and called(logs) == list(rated.model)
    assert (logs.sources, logs.price.tolist()) == (list(rated.prompt), list(rated.cost))
    assert (logs.texts, logs.feature_names, logs.propensity) == (None, (), None)
    assert len(logs.unrated) == 60 - len(rated)
    account = capsys.readouterr().err
    assert "Not read: 'answer', 'latency'." in account and "--randomized" in account


@pytest.mark.parametrize(
    "columns", [["id", "rating"], ["id", "prompt", "model", "answer", "rating"]]
)
def test_the_ratings_may_come_in_a_second_file(columns, tmp_path, monkeypatch, skcfl_command):
    monkeypatch.chdir(tmp_path)
    frame = calls(200)
    frame.to_csv("whole.csv", index=False)
    frame.drop(columns="rating").to_csv("calls.csv", index=False)
    frame.dropna()[columns][::-1].to_csv("thumbs.csv", index=False)
    one, two = read_log("whole.csv"), read_log("thumbs.csv", "calls.csv")
    assert (called(one), one.reward.tolist()) == (called(two), two.reward.tolist())
    result = skcfl_command("learn", "calls.csv", "thumbs.csv", "-o", "w.json")
    assert result.exit_code == 0 and "never explored" not in result.output


def test_lists_that_are_sorted_by_system_are_no_calls(tmp_path):
    rows = "".join(f"{at},Hi,{model}\n" for model in MODELS for at in range(5))
    (path := tmp_path / "lists.csv").write_text(f"id,prompt,model\n{rows}")
    assert called(read_log([{"id": 3, "chosen": 1, "reward": 1}], path)) == ["maths"]


def test_the_candidates_and_the_propensities_follow_the_split_through_time():
    splits = [(0.6, 0.0, 0.4), (0.2, 0.2, 0.6), (0.5, 0.5, 0.0)]
    frame = pd.concat([calls(1000, split, at, 1000 * at) for at, split in enumerate(splits)])
    frame = frame.assign(time=1.7e9 + np.arange(3000), rating=1).sample(frac=1, random_state=0)
    logs = read_log(frame, randomized=True)
    for at, split in enumerate(splits):
        part = logs[abs(logs.time - 1.7e9 - 1000 * at - 500) < 470]
        assert {tuple(each) for each in part.systems} == {tuple(MODELS[np.array(split) > 0])}
        truth = [split[MODELS.tolist().index(model)] for model in called(part)]
        np.testing.assert_allclose(part.propensity, truth, atol=0.04)
    assert set(read_log(frame.drop(columns="time")).sizes) == {3}


def test_a_steady_split_is_one_period_in_any_order_within_a_day():
    rng = np.random.default_rng(0)
    models, days = rng.choice(3, 3000, p=[0.6, 0.39, 0.01]), np.arange(3000.0) // 300
    order = np.lexsort((models, days))
    assert len(counts_by_period(models[order], days[order])[1]) == 1


def test_the_split_is_the_live_system_after_slicing_and_merging():
    march, april = (read_log(calls(seed=at, start=600 * at), randomized=True) for at in (0, 1))
    for logs in (march[march.propensity > 0.5], merge_logs([read_log(calls(seed=2)), april])):
        assert baseline(logs) is None
    report = evaluate({"text.system:small": 1}, merge_logs([march, april]))
    assert report.baseline_source == "live" and report.baseline is None


def test_a_log_without_picks_leaves_a_later_one_its_own_but_is_no_baseline():
    lists, shown = NBest(systems=[["a", "b"]] * 100), np.arange(100) % 2
    early, late = (BanditLog(lists, shown, shown, [0.5] * 100, best=b) for b in (None, [1] * 100))
    both = merge_logs([early, late])
    assert both.best[100:].all()
    assert evaluate({"text.system:a": 1}, both).baseline_source == "logger"
    assert evaluate({"text.system:a": 1}, merge_logs([late, late])).baseline_source == "live"


@pytest.mark.parametrize("by", ["word", "length", "context"])
def test_a_router_that_reads_the_request_is_not_randomized(by):
    frame = calls(1000)
    is_hard = np.random.default_rng(1).random(1000) < 0.2
    frame.loc[is_hard, "model"], frame["plan"] = "maths", "free"
    if by == "context":
        frame.loc[is_hard, "plan"] = "pro"
    else:
        frame.loc[is_hard, "prompt"] += " prove" if by == "word" else "x" * 200
    with pytest.raises(InputError, match="is not randomized"):
        read_log(frame, randomized=True, context="plan")


def test_many_rare_words_and_rare_models_do_not_hide_a_rule():
    rng = np.random.default_rng(0)
    words = [rng.zipf(1.2, size) % 3000 for size in rng.integers(20, 80, 500)]
    frame = calls(500).assign(prompt=[" ".join(f"w{word}" for word in each) for each in words])
    frame["model"] = rng.choice(list("abcdefg"), 500, p=[0.58] + [0.07] * 6)
    assert read_log(frame, randomized=True).randomized.all()
    frame.loc[frame["prompt"].str.len().rank(pct=True) > 0.7, "model"] = "b"
    with pytest.raises(InputError, match="is not randomized"):
        read_log(frame, randomized=True)


def test_a_split_that_sticks_to_users_is_randomized():
    frame, user = calls(900), np.arange(900) % 60
    frame = frame.assign(user=user, model=frame.model[user].to_numpy())
    frame["prompt"] += [f" topic{each // 6} name{each}" for each in user]
    assert read_log(frame, randomized=True).randomized.all()


def test_the_first_of_several_samples_is_any_of_them():
    rng = np.random.default_rng(0)
    lists = NBest(rng.normal(size=(800, 4, 1)), feature_names=["x"])
    ratings = pd.DataFrame(
        {"id": range(800), "chosen": 0, "reward": [each[0, 0] for each in lists]}
    )
    logs = read_log(ratings, lists, randomized=True)
    assert set(logs.propensity) == {0.25}
    assert [each[at, 0] for each, at in zip(logs, logs.chosen, strict=True)] == list(logs.reward)
    assert evaluate({"x": 1}, logs).value.value == pytest.approx(1.03, abs=0.1)  # the best of four
    in_order = NBest(-np.sort(np.array(lists), axis=1))
    with pytest.raises(InputError, match="is not randomized"):
        read_log(ratings, in_order, randomized=True)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"model": "large"}, {}, "names 1 model"),
        ({"model": ["large", "small", "Small"] * 10}, {}, "may be one system or two"),
        ({"time": [None] + [1.7e9] * 29}, {}, "row 0: time is blank"),
        ({"cost": "cheap"}, {}, "row 0: cost is 'cheap', but must be a price"),
        ({}, {"context": "plan"}, "there is no context 'plan'"),
        ({}, {"prompt": "question"}, "no column 'question'"),
        ({"input": "What is 2 + 2?"}, {}, "'prompt' and 'input' could each be the prompt"),
    ],
)
def test_what_cannot_be_read_is_named(change, options, message):
    with pytest.raises(InputError, match=message):
        read_log(calls(30).assign(**change), **options)


def test_only_another_text_can_rival_the_prompt():
    table = calls(30)
    plain = read_log(table).sources
    assert read_log(table.assign(query=table.prompt, input=12, source="web")).sources == plain
    assert read_log(table.assign(input=table.prompt, prompt="v1"), prompt="input").sources == plain


CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]


def langfuse(at, **changes):
    return {
        "id": f"o{at}",
        "trace_id": f"t{at}",
        "type": "GENERATION",
        "name": "answer",
        "start_time": f"2025-03-01 10:00:0{at}.963000",
        "level": "DEFAULT",
        "input": json.dumps({"messages": CHAT} if at else CHAT),
        "output": "Hello",
        "provided_model_name": MODELS[at % 2],
        "total_cost": 0.25,
        "prompt_id": "p1",
        "prompt_name": "greeting",
        "user_id": f"u{at}",
        "metadata": {"plan": "pro"},
    } | changes


def score(at, **changes):
    own = {"id": f"s{at}", "trace_id": f"t{at}", "observation_id": None, "source": "API"}
    return own | {"name": "thumbs", "value": at, "data_type": "BOOLEAN"} | changes


def litellm(at, **changes):
    return {
        "id": f"chatcmpl-{at}",
        "trace_id": f"t{at}",
        "call_type": "acompletion",
        "status": "success",
        "cache_hit": None,
        "response_cost": 0.25,
        "saved_cache_cost": 0.0,
        "startTime": 1.7e9 + at,
        "model": MODELS[at % 2],
        "model_id": "abc",
        "model_group": "chat",
        "end_user": f"u{at}",
        "messages": CHAT,
        "response": {"id": f"chatcmpl-{at}", "choices": [{"message": {"content": "Hello"}}]},
        "metadata": {"requester_metadata": {"plan": "pro"}},
    } | changes


def spend_log(at):
    row = {k: v for k, v in litellm(at).items() if k not in ("id", "trace_id", "response_cost")}
    sent = {"messages": "{}", "proxy_server_request": json.dumps({"messages": CHAT})}
    return row | sent | {"request_id": f"chatcmpl-{at}", "spend": 0.25, "user": "the key's owner"}


def attributes(values):
    kinds = {str: "stringValue", float: "doubleValue"}
    return [{"key": key, "value": {kinds[type(v)]: v}} for key, v in values.items()]


def span(at, operation="chat"):
    parts = [
        {"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in CHAT
    ]
    about = {
        "gen_ai.operation.name": operation,
        "gen_ai.request.model": str(MODELS[at % 2]),
        "gen_ai.response.id": f"chatcmpl-{at}",
        "gen_ai.input.messages": json.dumps(parts),
        "plan": "pro",
        "cost": 0.25,
    }
    ids = {"traceId": f"t{at}", "spanId": f"s{at}", "startTimeUnixNano": f"170000000{at}000000000"}
    return ids | {"attributes": attributes(about)}


def evaluation(at):
    about = {"gen_ai.evaluation.name": "thumbs", "gen_ai.evaluation.score.value": float(at)}
    return {"attributes": attributes(about | {"gen_ai.response.id": f"chatcmpl-{at}"})}


def otlp(items, kind="Spans", key="spans"):
    return [{f"resource{kind}": [{f"scope{kind}": [{key: items}, {"scope": {}}]}]}]


THUMBS = [{"id": f"chatcmpl-{at}", "thumbs": at} for at in (0, 1)]
EXPORTS = {
    "langfuse": (
        [
            *map(langfuse, (0, 1)),
            langfuse(2, trace_id="t0", type="SPAN", provided_model_name=""),
            langfuse(3, trace_id="t1", level="ERROR"),
        ],
        [score(0, observation_id="o2"), score(1), score(0, name="comment", data_type="TEXT")],
    ),
    "litellm": (
        [
            *map(litellm, (0, 1)),
            litellm(2, status="failure"),
            litellm(3, call_type="aembedding"),
            litellm(4, cache_hit=True),
        ],
        THUMBS,
    ),
    "spend logs": (list(map(spend_log, (0, 1))), THUMBS),
    "spans": (otlp([span(0), span(1), span(2, "embeddings")]), THUMBS),
    "spans and logs": (
        otlp([span(0), span(1)]),
        otlp([evaluation(0), evaluation(1)], "Logs", "logRecords"),
    ),
    "spans with events": (
        otlp([span(0) | {"events": [evaluation(0)]}, span(1), {"events": [evaluation(1)]}]),
        None,
    ),
}


@pytest.mark.parametrize(
    ("name", "kind"),
    [*((name, "jsonl") for name in EXPORTS), *((name, "csv") for name in list(EXPORTS)[:3])],
)
def test_a_tracing_tools_export_is_a_log_of_calls(name, kind, tmp_path, skcfl_command):
    paths = []
    for rows in filter(None, EXPORTS[name]):
        paths.append(path := tmp_path / f"{len(paths)}.{kind}")
        if kind == "csv":
            cells = pd.DataFrame(rows).map(
                lambda c: json.dumps(c) if type(c) in (dict, list) else c
            )
            cells.to_csv(path, index=False)
        else:
            path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    logs = read_log(*paths[::-1], context="plan")
    assert (called(logs), logs.reward.tolist()) == (["large", "maths"], [0, 1])
    assert logs.sources == ["Be brief.\nHi"] * 2 and logs.context == [{"plan": "pro"}] * 2
    assert logs.price.tolist() == [0.25] * 2 and np.diff(logs.time) == pytest.approx(1)
    assert logs.unrated is None
    assert skcfl_command("learn", *paths, "-o", tmp_path / "w.json").exit_code == 0


def test_ratings_of_no_answer_are_counted(tmp_path):
    (path := tmp_path / "scores.json").write_text(
        json.dumps({"data": [score(0), score(1), score(1, trace_id=None)], "meta": {"page": 1}})
    )
    with pytest.warns(SkcflWarning, match="2 of 3 rows used"):
        assert len(read_log(path, list(map(langfuse, (0, 1))))) == 2
    spans = [span(at) | {"events": [evaluation(at)], "status": {"code": at}} for at in range(3)]
    with pytest.warns(SkcflWarning, match="1 rated, but with no answer"):
        assert len(read_log(otlp(spans))) == 2


def test_a_rating_of_a_trace_with_several_calls_must_say_which():
    observations = [langfuse(0), langfuse(1, trace_id="t0")]
    with pytest.raises(InputError, match="trace_id is 't0', a trace with several calls"):
        read_log([score(0)], observations)
    assert called(read_log([score(0, observation_id="o1")], observations)) == ["maths"]


FALLBACKS = {
    "langfuse": (
        [*map(langfuse, (0, 1)), langfuse(2, trace_id="t1", level="ERROR")],
        [score(0), score(1), score(0, trace_id="t1", observation_id="o2")],
    ),
    "litellm": (
        [*map(litellm, (0, 1)), litellm(2, trace_id="t1", status="failure")],
        [
            {"response_id": f"chatcmpl-{n}", "trace_id": f"t{n and 1}", "thumbs": n % 2}
            for n in range(3)
        ],
    ),
    "spans": (
        otlp([span(0), span(1), span(2) | {"traceId": "t1", "status": {"code": 2}}]),
        [{"span_id": f"s{n}", "trace_id": f"t{n and 1}", "thumbs": n % 2} for n in range(3)],
    ),
}


@pytest.mark.parametrize("name", FALLBACKS)
def test_a_rating_of_a_failed_call_does_not_go_to_its_fallback(name):
    with pytest.warns(SkcflWarning, match="2 of 3 rows used"):
        logs = read_log(*FALLBACKS[name][::-1])
    assert (called(logs), logs.reward.tolist()) == (["large", "maths"], [0, 1])


def test_a_rating_of_an_agent_goes_to_its_call():
    thumb = attributes({"gen_ai.evaluation.name": "thumbs", "gen_ai.evaluation.score.value": 1.0})
    agent = span(2, "invoke_agent") | {"traceId": "t1", "events": [{"attributes": thumb}]}
    logs = read_log(otlp([span(0) | {"events": [evaluation(0)]}, span(1), agent]))
    assert (called(logs), logs.reward.tolist()) == (["large", "maths"], [0, 1])


def test_a_score_of_another_step_is_not_the_calls():
    steps = [*map(langfuse, (0, 1)), langfuse(2, trace_id="t1", type="TOOL")]
    others = [score(0, trace_id="t1", observation_id=name) for name in ("o2", "filtered out")]
    with pytest.warns(SkcflWarning, match="2 of 4 rows used"):
        assert read_log([score(0), score(1), *others], steps).reward.tolist() == [0, 1]
    assert len(read_log([score(0), others[1]], steps, id="trace_id")) == 2


def test_a_rating_of_the_root_span_goes_to_its_call():
    root = {"traceId": "t1", "spanId": "root"}
    thumbs = [{"span_id": name, "thumbs": at} for at, name in enumerate(("s0", "root"))]
    assert called(read_log(thumbs, otlp([span(0), span(1), root]))) == ["large", "maths"]


def test_an_evaluation_may_be_a_span_of_the_calls_trace():
    thumb = attributes({"gen_ai.evaluation.name": "thumbs", "gen_ai.evaluation.score.value": 1.0})
    judged = {"traceId": "t1", "spanId": "e", "attributes": thumb}
    logs = read_log(otlp([span(0) | {"events": [evaluation(0)]}, span(1), judged]))
    assert (called(logs), logs.reward.tolist()) == (["large", "maths"], [0, 1])


def test_calls_and_their_ratings_may_be_frames():
    table = calls(60)
    logs = read_log(table[["id", "rating"]], table.drop(columns="rating"))
    assert called(logs) == called(read_log(table)) and set(logs.sizes) == {3}


def test_observations_may_come_in_the_pages_of_the_api(tmp_path):
    pages = [{"data": [langfuse(at)], "meta": {"page": at + 1}} for at in (0, 1)]
    (path := tmp_path / "pages.jsonl").write_text("\n".join(map(json.dumps, pages)))
    assert called(read_log([score(0), score(1)], path)) == ["large", "maths"]
