"""From a gateway's log to a router."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from skcfl import (
    BanditLog,
    DoublyControlledPolicy,
    InputError,
    NBest,
    NoImprovementWarning,
    PricedPolicy,
    TextFeatures,
    evaluate,
    read_log,
    read_weights,
)
from skcfl.evaluation import Sampler

MODELS = np.array(["large", "maths", "small"])
RATES = np.array([10, 2, 1]) / 1000  # for a character


def gateway(n, seed=0, shares=(0.58, 0.21, 0.21)):
    """The calls; and for each, how often every model would please, and what it would cost."""
    rng = np.random.default_rng(seed)
    is_sum, is_pro = rng.random((2, n)) < [[0.4], [0.3]]
    padding = [f" {rng.integers(10**6)}" + " please" * rng.integers(12) for _ in range(n)]
    prompts = np.char.add(np.where(is_sum, "Add up", "Retell"), padding)
    liked = np.column_stack([np.full(n, 0.7), np.where(is_sum, 0.95, 0.2), 0.4 + 0.55 * is_pro])
    costs, called = np.outer(np.char.str_len(prompts), RATES), rng.choice(3, n, p=shares)
    frame = pd.DataFrame(
        {
            "id": [f"{seed}-{at}" for at in range(n)],
            "time": 1.7e9 + 1e6 * seed + np.arange(n),
            "prompt": prompts,
            "plan": np.where(is_pro, "pro", "free"),
            "model": MODELS[called],
            "cost": costs[np.arange(n), called],
            "rating": (rng.random(n) < liked[np.arange(n), called]).astype(int),
        }
    )
    return frame, liked, costs


OLD, (NEW, LIKED, COSTS) = gateway(1500)[0], gateway(800, seed=1)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    OLD.to_csv("calls.csv", index=False)
    NEW.to_csv("later.csv", index=False)
    NEW[["id", "prompt", "plan"]].to_csv("prompts.csv", index=False)


@pytest.fixture
def run(skcfl_command):
    def run(line):
        result = skcfl_command(*line.split())
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture
def routed(run):
    """The true mean reward and cost of the new prompts, as w.json routes them."""

    def routed(file="prompts.csv"):
        lines = run(f"rerank {file} --weights w.json --json").stdout.splitlines()
        models = {each["id"]: each["system"] for each in map(json.loads, lines)}
        picks = np.arange(len(NEW)), MODELS.searchsorted(NEW["id"].map(models))
        return LIKED[picks].mean(), COSTS[picks].mean()

    return routed


def test_a_split_teaches_a_router_that_needs_only_the_prompt(run, routed):
    learned = run("learn calls.csv --randomized --fail-unless-better -o w.json")
    assert "Not read: 'plan'" in learned.stderr
    assert routed()[0] == pytest.approx(0.8, abs=0.01) and routed("later.csv") == routed()
    run("evaluate later.csv --randomized --weights w.json --fail-unless-better")
    [record] = Sampler(read_weights("w.json"), epsilon=0).serve(["Add up 12 please"])
    assert record["model"] == "maths"


def test_a_split_that_is_kept_becomes_its_main_model_and_not_its_first():
    called = np.where(np.arange(1500) % 10 < 7, 2, 1)
    calls = pd.DataFrame({"model": MODELS[called], "rating": np.arange(1500) // 10 % 2})
    with pytest.warns(NoImprovementWarning, match="Kept the live system"):
        router = DoublyControlledPolicy().fit(read_log(calls, randomized=True))
    assert router.predict(NBest(systems=[MODELS[1:]])).tolist() == [1]
    assert "the model that was called most" in router.summary()


def test_without_the_flag_the_router_is_a_black_box(run, routed, skcfl_command):
    learned = run("learn calls.csv -o w.json")
    assert "pass --randomized" in learned.stderr and routed("later.csv")[0] > 0.6
    assert "never explored" not in run("evaluate later.csv --weights w.json").output
    refused = skcfl_command("rerank", "prompts.csv", "--weights", "w.json")
    assert "live system's pick" in refused.stderr


def test_named_context_is_used_in_learning_judging_and_serving(run, routed):
    run("learn calls.csv --randomized --context plan -o w.json")
    assert routed()[0] > 0.83
    run("evaluate later.csv --randomized --weights w.json --fail-unless-better")
    sampler = Sampler(read_weights("w.json"), epsilon=0.1, random_state=0)
    records = sampler.serve([{"prompt": "Retell it", "plan": plan} for plan in ("Pro", "free")])
    assert [each["candidates"][each["best"]]["system"] for each in records] == ["small", "large"]
    logs = read_log([each | {"reward": 1, "cost": 2} for each in records], context="plan")
    assert logs.context == [{"plan": "Pro"}, {"plan": "free"}] and logs.price.tolist() == [2, 2]
    with pytest.raises(InputError, match="a dict that has plan"):
        sampler.serve(["Retell it"])


@pytest.mark.parametrize("where", ["lists", "ratings", "requests", "long"])
def test_a_number_about_the_request_turns_the_weight_of_a_feature(where, run):
    rng = np.random.default_rng(0)
    year, x, shown = (
        rng.integers(2020, 2030, 600),
        rng.normal(size=(600, 2)),
        rng.integers(2, size=600),
    )
    liked = x * np.sign(year - 2024.5)[:, None]
    lists = pd.DataFrame({"id": np.arange(1200) // 2, "x": x.ravel(), "year": year.repeat(2)})
    ratings = {"id": range(600), "chosen": shown, "reward": liked[np.arange(600), shown]}
    ratings = pd.DataFrame(ratings | {"propensity": 0.5})
    lists.to_csv("new.csv", index=False)
    if where in ("lists", "ratings"):
        lists.drop(columns=["year"] * (where == "ratings")).to_csv("a", index=False)
        (ratings if where == "lists" else ratings.assign(year=year)).to_csv("b", index=False)
    elif where == "requests":
        candidates = [[{"x": value} for value in row] for row in x.tolist()]
        ratings.assign(year=year, candidates=candidates).to_json("a", orient="records", lines=True)
    else:
        long = lists.merge(ratings).assign(chosen=np.arange(1200) % 2 == shown.repeat(2))
        long.to_csv("a", index=False)
    run(f"learn a {'b' * Path('b').exists()} --context year -o w.json")
    lines = run("rerank new.csv --weights w.json --json").stdout.splitlines()
    assert np.mean([json.loads(line)["chosen"] for line in lines] == liked.argmax(axis=1)) > 0.88


def test_a_flag_that_is_set_or_absent_is_context():
    frame = OLD.assign(plan=OLD["plan"].map({"pro": "true"}))
    router = DoublyControlledPolicy().fit(read_log(frame, randomized=True, context="plan"))
    sampler = Sampler(router, epsilon=0)
    records = sampler.serve([{"prompt": "Retell it", "plan": plan} for plan in (True, None)])
    assert [each["model"] for each in records] == ["small", "large"]
    with pytest.raises(InputError, match="plain number"):
        sampler.serve([{"prompt": "Retell it", "plan": "80%"}])


@pytest.mark.parametrize("options", ["", "--budget 0.1"])
def test_after_a_split_the_shipped_router_is_the_baseline(options, run):
    run("learn calls.csv --randomized -o w.json")
    records = Sampler(read_weights("w.json"), epsilon=0.3, random_state=0).serve(list(NEW.prompt))
    picks = np.arange(len(NEW)), MODELS.searchsorted([each["model"] for each in records])
    thumbs = np.random.default_rng(0).random(len(NEW)) < LIKED[picks]
    week = pd.DataFrame(records).assign(reward=thumbs.astype(int), cost=COSTS[picks])
    week.to_json("week.jsonl", orient="records", lines=True)
    said = run(f"learn calls.csv week.jsonl --randomized {options} -o w.json").stderr
    assert "Verdict: better" not in said and "logger" not in said
    run("rerank prompts.csv --weights w.json")


def test_a_price_is_set_only_against_a_model_that_was_rated():
    frame = OLD[:300].copy()
    frame.loc[5, ["model", "cost", "rating"]] = "test", 0, None
    with pytest.raises(InputError, match=r"fewer than 5 ratings.*: test"):
        PricedPolicy(budget=0.1).fit(read_log(frame, randomized=True))


def test_a_table_of_one_column_may_hold_separators(run):
    run("learn calls.csv --randomized -o w.json")
    Path("new.csv").write_text("prompt\nAdd up 3; then stop\nRetell it\n")
    assert run("rerank new.csv --weights w.json").stdout.split() == ["maths", "large"]


def test_a_category_of_few_people_names_no_weight():
    frame = OLD.assign(plan=OLD["plan"].where(OLD.index > 2, "secret"))
    names = DoublyControlledPolicy().fit(read_log(frame[:200], context="plan")).feature_names_in_
    assert "text.context:plan:pro+text.system:small" in names and "secret" not in " ".join(names)


def test_the_systems_are_features_beside_any_column_and_a_price_is_none():
    rng = np.random.default_rng(0)
    columns = np.stack([rng.random((600, 3)), np.tile(RATES, (600, 1))], axis=2)
    lists = NBest(columns, systems=[MODELS] * 600, feature_names=["idle", "cost_usd"])
    called = np.arange(600) % 3
    logs = BanditLog(
        lists, called, rng.random(600) < np.take([0.8, 0.2, 0.5], called), [1 / 3] * 600
    )
    learner = DoublyControlledPolicy().fit(logs)
    assert not learner.predict(lists).any() and learner.coef_[1] == 0
    with pytest.raises(InputError, match="learned from all 600"):
        evaluate(learner, logs)


@pytest.mark.parametrize("method", ["dc", "boosted"])
def test_a_budget_holds_on_new_prompts_and_beats_mixing_models(method, run, routed):
    pytest.importorskip("lightgbm" if method == "boosted" else "skcfl")
    table = run(f"learn calls.csv --randomized --budget 0.15 --method {method} -o w.json").stdout
    [written] = [line.split() for line in table.splitlines() if "written" in line]
    reward, cost = routed()
    assert 0.12 < cost < 0.16 and float(written[1]) <= 0.15
    assert float(written[3]) < reward < float(written[5])
    assert reward > np.interp(cost, COSTS.mean(0)[[2, 0]], LIKED.mean(0)[[2, 0]]) + 0.05


def test_a_margin_buys_the_cheapest_policy_that_is_nearly_as_good(run, routed):
    run("learn calls.csv --randomized --margin 0.05 -o w.json")
    reward, cost = routed()
    assert 0.74 < reward < 0.79 and cost < 0.85 * (0.6 * COSTS[:, 0] + 0.4 * COSTS[:, 1]).mean()
    judged = run("evaluate later.csv --randomized --weights w.json --margin 0.02 --json")
    assert json.loads(judged.stdout)["price"] == pytest.approx(cost, rel=0.05)


def test_a_priced_router_never_picks_a_model_that_it_does_not_know():
    logs = read_log(OLD[:300], randomized=True)
    router = PricedPolicy(price_weight=50).fit(logs)
    assert router.predict(NBest(systems=[["new", *MODELS]], sources=["Hi " * 30])).tolist() == [3]
    with pytest.raises(InputError, match="the least mean price"):
        PricedPolicy(budget=0.001).fit(logs)


@pytest.mark.parametrize("options", ["", "--budget 0.4", "--method boosted"])
def test_a_model_that_is_out_of_use_is_not_offered(options, run):
    pytest.importorskip("lightgbm" if "boosted" in options else "skcfl")
    pd.concat([OLD[:500], gateway(500, 2, (0.5, 0, 0.5))[0]]).to_csv("calls.csv", index=False)
    assert "No longer in use: maths" in run(f"learn calls.csv --randomized {options} -o w").stderr
    assert "maths" not in Path("w").read_text()


def test_a_call_that_was_learned_from_is_known_in_a_log_with_more_models():
    frame = OLD.drop(columns="time")[:400]
    learner = DoublyControlledPolicy().fit(read_log(frame, randomized=True))
    more = pd.concat([frame, NEW.drop(columns="time").replace({"model": {"large": "huge"}})[:300]])
    assert evaluate(learner, read_log(more)).left_out == 400


def test_a_split_that_changed_needs_its_times():
    frame = pd.concat([OLD, gateway(1500, 2, (0.2, 0.2, 0.6))[0]]).rename(columns={"time": "when"})
    with pytest.raises(InputError, match=r"change along the file.*'when'.*--time-column"):
        read_log(frame, randomized=True)
    assert len(set(read_log(frame, randomized=True, time="when").propensity)) == 6
    assert len(set(read_log(OLD.drop(columns="time"), randomized=True).propensity)) == 3


def test_a_router_is_not_judged_without_a_model_that_it_would_call():
    later = read_log(gateway(1500, 2, (0.5, 0, 0.5))[0], randomized=True)
    router = DoublyControlledPolicy().fit(read_log(OLD, randomized=True))
    report = evaluate(router, later)
    assert report.verdict == "cannot tell" and "to maths, which the log never" in report.reason
    assert evaluate({"text.system:large": 1, "text.system:maths": -1}, later).passed


def test_a_request_may_name_its_models_or_bring_its_candidates():
    sampler = Sampler({"text.system:maths": 2, "text.system:small": 1}, epsilon=0)
    requests = [{"prompt": "Hi"}, {"prompt": "Hi", "models": ["small", "new"], "live": "new"}]
    assert [sampler.serve([each])[0]["model"] for each in requests] == ["maths", "small"]
    candidates = [{"text": "a", "system": "small"}, {"text": "b", "system": "maths"}]
    requests = [{"id": n, "prompt": "Hi", "candidates": candidates[:n]} for n in (2, 1)]
    assert [(r["id"], r["chosen"]) for r in sampler.serve(requests)] == [(2, 1), (1, 0)]


def test_the_context_that_a_sampler_logged_needs_no_naming(run):
    learned = run("learn calls.csv --randomized --context plan --budget 0.1 -o w.json")
    assert "Serving needs the context plan." in learned.stderr
    sampler = Sampler(read_weights("w.json"), epsilon=0.2, random_state=0)
    records = sampler.serve(NEW[["prompt", "plan"]].to_dict("records"))
    logs = read_log([each | {"reward": at % 2} for at, each in enumerate(records)])
    assert logs.context == NEW[["plan"]].to_dict("records")


def test_one_log_can_show_that_a_cheaper_router_is_good_enough(run):
    alike = OLD.assign(rating=(np.random.default_rng(0).random(len(OLD)) < 0.9).astype(int))
    alike.to_csv("calls.csv", index=False)
    said = run("learn calls.csv --randomized --margin 0.15 --fail-unless-better -o w.json").stderr
    assert "Verdict: good enough" in said and "Cost: 84% lower" in said


def test_a_priced_policy_stands_at_the_end_of_a_pipeline():
    logs = read_log(OLD[:400], randomized=True)
    router = make_pipeline(TextFeatures(), PricedPolicy(budget=0.1)).fit(logs)
    assert Sampler(router, thompson=True).serve(["Add up"])[0]["model"] in MODELS
    with pytest.raises(InputError, match="before PricedPolicy"):
        PricedPolicy(make_pipeline(TextFeatures(), DoublyControlledPolicy())).fit(logs)
