"""The estimates, against hand-worked values and against the Open Bandit Pipeline's."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from skcfl import BanditLog, InputError, NBest, evaluate
from skcfl.evaluation import rows


def pairs(n_rows):
    return np.tile([[1.0], [0.0]], (n_rows, 1, 1))


def values_of(report):
    return {name: estimate.value for name, estimate in report.estimates.items()}


def test_self_normalised_estimate_moves_with_the_rewards():
    target = [[0.25, 0.75], [0.25, 0.75], [0.5, 0.5], [1, 0]]

    def estimate(shift):
        logs = BanditLog(pairs(4), [0] * 4, np.array([0, 1, 0, 1]) + shift, [0.5] * 4)
        return evaluate(target, logs, estimator="ips+r", reward_model=None).value

    plain, shifted = estimate(0), estimate(100)
    assert (plain.value, shifted.value) == pytest.approx((0.625, 100.625))
    assert plain.high - plain.low > 0.5
    assert shifted.high - shifted.low == pytest.approx(plain.high - plain.low)


def test_plain_dr_is_not_clipped_and_says_so():
    logs = BanditLog(pairs(1), [0], [0], [0.1])
    report = evaluate([1], logs, estimator="plain-dr", reward_model=[[0.9, 0.9]])
    assert re.match(r"Out of range.*plain DR \(-8.1\)", report.notes[-1])
    assert report.value.value == pytest.approx(-8.1)
    assert (report.verdict, report.identified) == ("cannot tell", False)


def test_every_estimate_follows_its_formula(uniform_log):
    logs = uniform_log(50)
    generator = np.random.default_rng(1)
    target = generator.dirichlet(np.ones(4), 50)
    model = np.array(list(logs))[:, :, 0] + generator.normal(size=(50, 4))
    r, q = logs.reward, model[np.arange(50), logs.chosen]
    direct = (target * model).sum(axis=1).mean()
    c = np.cov(r, q)[0, 1] / q.var(ddof=1)
    level = (1 - c) * r.mean()

    def expected(w, raw):
        scaled = w / raw.mean()
        return [
            np.mean(w * r),
            r.mean() + np.mean(scaled * (r - r.mean())),
            direct,
            np.mean(w * (r - q)) + direct,
            np.mean(scaled * (r - q)) + direct,
            np.mean(scaled * (r - c * q - level)) + c * direct + level,
        ]

    def check(log, names, weights, **options):
        raw = 4 * shown if options else weights
        found = values_of(evaluate(target, log, reward_model=model, **options))
        assert found == pytest.approx(dict(zip(names.split(), expected(weights, raw), strict=True)))

    shown = target[np.arange(50), logs.chosen]
    w, names = 4 * shown, "ips ips+r dm plain-dr dr cdr"
    check(logs, names, w)
    check(logs, names, np.minimum(w, 1.5), clip=1.5)
    check(logs, names, 3 * w / (w**2 + 3), shrinkage=3)
    check(BanditLog(logs, logs.chosen, r), "dpm dpm+r dm plain-dc dc cdc", shown)


def test_diagnostics():
    texts = [["ab", "äöüß"]] * 4
    logs = BanditLog(
        NBest(pairs(4), texts=texts, ids=list("aabc")), [0] * 4, [0, 1, 0, 1], [0.5] * 4
    )
    facts = evaluate([[0, 1], [0.5, 0.5], [0.5, 0.5], [1, 0]], logs, reward_model=None).diagnostics
    assert (facts.n_rows, facts.n_inputs, facts.mean_weight, facts.max_weight) == (4, 3, 1, 2)
    assert facts.effective_sample_size == facts.effective_inputs == pytest.approx(16 / 6)
    assert (facts.support, facts.changed, facts.length_drift) == (0.75, 0.5, 0.5)


@pytest.mark.parametrize("options", [{}, {"mode": "softmax", "alpha": 3}])
@pytest.mark.parametrize("model", [Ridge(), np.random.default_rng(0).random((600, 4))])
def test_blocks_do_not_change_the_report(uniform_log, monkeypatch, options, model):
    logs = uniform_log()
    whole = evaluate([1, 0], logs, reward_model=model, **options)
    blocks = rows.blocks
    monkeypatch.setattr(rows, "blocks", lambda sizes: blocks(sizes, 150))
    pieces = evaluate([1, 0], logs, reward_model=model, **options)
    assert values_of(pieces) == pytest.approx(values_of(whole), abs=1e-12)


def test_ips_needs_propensities(deterministic_log, uniform_log):
    with pytest.raises(InputError, match=r"twin here is dpm; the deterministic estimators are"):
        evaluate([1, 0], deterministic_log, estimator="IPS")
    with pytest.raises(InputError, match=r"has propensities\. Use cdr"):
        evaluate([1, 0], uniform_log(), estimator="cdc")


@pytest.mark.parametrize("propensity", [0, 1.2, -0.7, None, "", float("nan")])
def test_a_bad_propensity_names_its_row(propensity):
    with pytest.raises(InputError, match=r"row 1 .*propensity"):
        BanditLog(pairs(3), [0] * 3, [1, 0, 1], [0.5, propensity, 0.5])


def test_a_classifier_with_one_thumb_up_gives_probabilities(uniform_log):
    logs = uniform_log(20)
    logs = BanditLog(logs, logs.chosen, np.arange(20) == 7, logs.propensity)
    assert 0 < evaluate([1, 0], logs, reward_model=LogisticRegression()).estimates["dm"].value < 0.2


def test_the_reward_model_never_judges_an_input_that_it_saw():
    class Memory(Ridge):
        def fit_log(self, logs):
            self.seen_ = set(logs.ids.tolist())
            return self

        def predict_lists(self, lists):
            return [[float(each in self.seen_)] * 2 for each in lists.ids.tolist()]

    lists = NBest(pairs(6))[np.tile(np.arange(6), 3)]
    logs = BanditLog(lists, np.arange(18) % 2, np.linspace(0, 1, 18), [0.5] * 18)
    assert evaluate([1], logs, reward_model=Memory()).estimates["dm"].value == pytest.approx(0)


@pytest.mark.parametrize("case", ["continuous", "binary", "continuous_propensity_one"])
def test_estimates_equal_obp(real_data, case):
    given = json.loads((real_data / "golden/off-policy-input.json").read_text())
    golden = json.loads((real_data / "golden/off-policy-obp.json").read_text())["cases"][case]
    logs = BanditLog(
        np.zeros((200, 5, 1)),
        given["action"],
        given["reward_binary" if case == "binary" else "reward"],
        None if case.endswith("one") else given["propensity"],
    )

    def found(**options):
        model = given["estimated_reward"]
        report = evaluate(given["target_proba"], logs, reward_model=model, **options)
        return list(values_of(report).values())

    ours = [*found()[:5], found(clip=2)[0], found(clip=2)[3], found(shrinkage=10)[3]]
    keys = "IPW", "SNIPW", "DM", "DR", "SNDR", "IPW_clip2", "DR_clip2", "DRos_10"
    assert ours == pytest.approx([golden[key]["value"] for key in keys], abs=1e-12)


def test_open_bandit(real_data):
    def uniform_policy_on(name):
        table = pd.read_csv(real_data / f"open-bandit/{name}_men.csv.gz")
        lists = np.zeros((len(table), 34, 1))
        logs = BanditLog(lists, table.item_id, table.click, table.propensity_score)
        return evaluate(np.full((len(table), 34), 1 / 34), logs, reward_model=None)

    off_policy, on_policy = uniform_policy_on("bts"), uniform_policy_on("random")
    assert off_policy.estimates["ips"].value == pytest.approx(0.003009, abs=5e-7)
    assert off_policy.estimates["ips+r"].value == pytest.approx(0.003189, abs=5e-7)
    assert on_policy.value.value == pytest.approx(0.0046)
    assert off_policy.identified
    assert off_policy.value.low < 0.0046 < off_policy.value.high
