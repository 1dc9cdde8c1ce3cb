"""What a deployment script relies on: the live baseline, unseen rows, cost, and a short report."""

import json

import numpy as np
import pytest

from skcfl import BanditLog, InputError, NBest, evaluate
from skcfl.data.splits import prompt_groups
from skcfl.io import merge_logs

SYSTEMS = ["live", "near", "cheap", "bad"]
LIKED, PRICES = np.array([0.8, 0.72, 0.8, 0.1]), [10, 20, 1, 1]


def always(system):
    return {f"text.system:{system}": 1}


def records(n_rows=6000, **more):
    """Half of the traffic explores, which lowers the log's mean to 0.70."""
    generator = np.random.default_rng(0)
    shown = generator.integers(4, size=n_rows) * (generator.random(n_rows) < 0.5)
    candidates = [{"system": s, "price": p} for s, p in zip(SYSTEMS, PRICES, strict=True)]
    return [
        {"id": i, "candidates": candidates, "chosen": at, "propensity": 0.125 + 0.5 * (at == 0)}
        | {"reward": int(generator.random() < LIKED[at]), **more}
        for i, at in enumerate(shown.tolist())
    ]


def log_of(best=None, **options):
    rows = records()
    lists = NBest(systems=[SYSTEMS] * len(rows), **options)
    columns = ([row[key] for row in rows] for key in ("chosen", "reward", "propensity"))
    return BanditLog(lists, *columns, best=best)


@pytest.mark.parametrize(
    "shown_by", [{"live": [0] * 6000}, {"best": [0] * 6000}, {"model_score": [[1, 0, 0, 0]] * 6000}]
)
def test_the_baseline_is_what_is_live(shown_by):
    report = evaluate(always("near"), log_of(**shown_by), reward_model=None)
    assert (report.verdict, report.baseline_source, report.passed) == ("worse", "live", False)
    assert report.baseline.value == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("shown_by", [{}, {"model_score": [[0, 0, 0, 1]] * 6000}])
def test_beating_a_logger_that_hides_what_is_live_does_not_pass(shown_by):
    logs = log_of(**shown_by)
    report = evaluate(always("cheap"), logs, reward_model=None)
    assert (report.verdict, report.baseline_source, report.passed) == ("better", "logger", False)
    assert evaluate(always("cheap"), logs, baseline="logger", reward_model=None).passed


def test_beating_what_was_live_before_does_not_pass():
    logs = merge_logs([log_of(best=[3] * 6000), log_of(best=[0] * 6000)])
    report = evaluate(always("near"), logs, reward_model=None)
    assert (report.verdict, report.earlier, report.diagnostics.n_rows) == ("worse", 6000, 6000)
    assert "Left out 6,000 rows of earlier logs" in str(report)
    given = evaluate(always("near"), logs, baseline=always("live"), reward_model=None)
    assert (given.verdict, given.earlier, given.diagnostics.n_rows) == ("worse", 0, 12_000)


def test_earlier_logs_count_if_they_show_the_same_system():
    same = merge_logs([log_of(best=[0] * 6000)] * 2)
    assert evaluate(always("near"), same, reward_model=None).earlier == 0
    judged = merge_logs([log_of(best=np.arange(6000) % 3)] * 2)
    assert evaluate(always("near"), judged, reward_model=None).earlier == 6000


@pytest.mark.parametrize(
    ("system", "margin", "verdict"),
    [
        ("cheap", 0.05, "good enough"),
        ("cheap", None, "cannot tell"),
        ("cheap", 0.001, "cannot tell"),
        ("near", 0.5, "worse"),  # it is dearer
        ("bad", 0.05, "worse"),
    ],
)
def test_only_a_cheaper_policy_gets_the_margin(system, margin, verdict):
    prices = dict(zip(SYSTEMS, PRICES, strict=True))
    report = evaluate(always(system), log_of(live=[0] * 6000), price=prices, margin=margin)
    assert (report.verdict, report.passed) == (verdict, verdict == "good enough")
    assert (report.price, report.baseline_price) == pytest.approx((prices[system], 10))
    assert report.best_system.name in ("live", "cheap")
    assert report.best_system.value == pytest.approx(0.8, abs=0.03)


def test_a_misspelt_favourite_does_not_turn_the_baseline_into_its_second_choice():
    baseline = {"text.system:Live": 2, "text.system:bad": 1}
    with pytest.raises(InputError, match=r"the system Live, but no list has it.* are: live"):
        evaluate(always("near"), log_of(), baseline=baseline)
    retired = {"text.system:live": 2, "text.system:gone": 1}
    assert not evaluate(always("near"), log_of(), baseline=retired, reward_model=None).passed


def test_the_live_policy_that_a_kept_fit_writes_is_judged():
    report = evaluate({"live:pick": 1}, log_of(live=[0] * 6000), reward_model=None)
    assert (report.passed, report.difference.low, report.difference.high) == (False, 0, 0)


def test_a_margin_needs_a_price():
    with pytest.raises(InputError, match="--price-column"):
        evaluate(always("cheap"), log_of(), margin=0.1)


def test_a_policy_that_ignores_the_price_need_not_name_it(uniform_log):
    logs = uniform_log(feature_names=["good", "price"])
    report = evaluate({"good": 1}, logs, baseline={"good": 0, "price": -1}, price="price")
    assert (report.price, report.baseline_price) == pytest.approx((0.5, 0.2), abs=0.03)


@pytest.mark.parametrize("n_prompts", [14, 40])
def test_a_prompt_that_recurs_under_new_ids_is_one_input(n_prompts):
    generator = np.random.default_rng(0)
    prompt, chosen = generator.integers(n_prompts, size=3000), generator.integers(2, size=3000)
    lists = NBest(systems=[["a", "b"]] * 3000, sources=[f"question {n}" for n in prompt])
    logs = BanditLog(lists, chosen, (prompt < 0.57 * n_prompts) == chosen, [0.5] * 3000)
    report = evaluate(always("b"), logs, baseline=always("a"), reward_model=None)
    assert (report.verdict, report.diagnostics.n_inputs) == ("cannot tell", n_prompts)


def test_a_placeholder_for_the_prompt_joins_nothing():
    assert len(set(prompt_groups(log_of(sources=["hi", ""] * 3000)))) == 6000


@pytest.fixture
def gate(skcfl_command, tmp_path):
    def run(rows, system, *options):
        (tmp_path / "log.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        (tmp_path / "new.json").write_text(json.dumps(always(system)))
        files = tmp_path / "log.jsonl", "--weights", tmp_path / "new.json"
        return skcfl_command("evaluate", *files, "--fail-unless-better", *options)

    return run


def test_the_gate_asks_for_what_is_live(gate):
    result = gate(records(600), "near")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--baseline" in result.stderr


@pytest.mark.parametrize(("n_rows", "status"), [(6000, 0), (300, 1)])
def test_the_report_is_short_and_names_the_files(gate, tmp_path, n_rows, status):
    (tmp_path / "old.json").write_text(json.dumps(always("live")))
    options = "--baseline", tmp_path / "old.json", "--price-column", "price", "--margin", 0.05
    result = gate(records(n_rows), "cheap", *options)
    lines = result.stdout.splitlines()
    assert result.exit_code == status
    assert len(lines) <= 15
    assert {(line.split()[0], line.split()[-1]) for line in lines} > {
        ("new.json", "1"),
        ("old.json", "10"),
    }
    assert "Cost: 90% lower." in lines
    assert "best single system" in result.stdout
    assert "effective sample size" not in result.stdout
    assert "effective sample size" in gate(records(n_rows), "cheap", *options, "-v").stdout


def test_a_fit_that_fails_the_gate_replaces_no_file(tmp_path, skcfl_command):
    generator = np.random.default_rng(2)
    rows = [
        {"models": list("abc"), "shown": n % 3, "propensity": 1 / 3, "rating": int(liked)}
        for n, liked in enumerate(generator.random(60) < 0.5)
    ]
    (log := tmp_path / "log.json").write_text(json.dumps(rows))
    (output := tmp_path / "w.json").write_text("{}")
    assert skcfl_command("learn", log, "-o", output, "--fail-unless-better").exit_code == 1
    assert output.read_text() == "{}"
    assert "Wrote new weights" in skcfl_command("learn", log, "-o", output).stderr
    output.with_suffix(".json.record").unlink()
    assert "has no record" in skcfl_command("evaluate", log, "--weights", output).stderr
