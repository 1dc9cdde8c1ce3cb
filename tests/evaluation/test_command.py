import json

import numpy as np
import pytest

from skcfl import evaluate, read_log, read_nbest


@pytest.fixture
def files(tmp_path):
    generator = np.random.default_rng(0)
    quality, chosen = generator.random((200, 2)).round(3), generator.integers(2, size=200)
    lines = [f"{i} ||| output {j} ||| q= {q} ||| 0\n" for (i, j), q in np.ndenumerate(quality)]
    (tmp_path / "lists").write_text("".join(lines))
    rows = [f"{i},{j},{quality[i, j]}" for i, j in enumerate(chosen)]
    (tmp_path / "plain.csv").write_text("\n".join(["id,chosen,reward", *rows]))
    sampled = [f"{row},0.5" for row in rows]
    (tmp_path / "sampled.csv").write_text("\n".join(["id,chosen,reward,propensity", *sampled]))
    (tmp_path / "weights.json").write_text('{"q": 1}')
    return tmp_path


@pytest.fixture
def run(skcfl_command, files):
    def run(table, *options):
        paths = files / "lists", files / table, "--weights", files / "weights.json"
        return skcfl_command("evaluate", *paths, "--jobs", 1, *options)

    return run


def test_json_is_the_report(run, files):
    result = run("sampled.csv", "--json", "--alpha", 9, "--clip", 1.9, "--seed", 4)
    logs = read_log(files / "sampled.csv", read_nbest(files / "lists"))
    report = evaluate([1], logs, mode="softmax", alpha=9, clip=1.9, random_state=4)
    assert json.loads(result.stdout) == json.loads(report.to_json())
    assert (result.exit_code, report.verdict, report.identified) == (0, "better", True)


def test_a_deterministic_log(run):
    fields = json.loads(run("plain.csv", "--json", "--reward-range", 0, 1).stdout)
    assert (fields["verdict"], fields["identified"]) == ("cannot tell", False)
    assert fields["difference"]["low"] < 0 < fields["difference"]["high"]
    assert fields["reward_range"] == [0, 1]


@pytest.mark.parametrize("table", ["plain.csv", "sampled.csv"])
def test_text_and_plot(run, files, table):
    assert run(table, "--plot", files / "plot.svg").stdout.startswith("Verdict: ")
    assert "<svg" in (files / "plot.svg").read_text()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("plain.csv", ["--estimator", "ips"], "dpm"),
        ("plain.csv", ["--alpha", "nan"], "alpha"),
        ("plain.csv", ["--reward-model", "oracle"], "oracle"),
        ("plain.csv", ["--plot", "plot.txt"], ".png"),
        ("absent.csv", [], "absent.csv"),
    ],
)
def test_bad_input(run, table, options, message):
    result = run(table, *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(("live", "status"), [(-1, 0), (2, 1)])
def test_a_deployment_script_can_rely_on_the_status(run, files, live, status):
    (files / "live.json").write_text(json.dumps({"q": live}))
    options = "--baseline", files / "live.json", "--sequential", "--fail-unless-better"
    result = run("sampled.csv", *options, "--plot", files / "plot.svg")
    assert result.exit_code == status
    assert result.stdout.startswith("Verdict: cannot tell" if status else "Verdict: better")


def test_trees_are_judged_on_lists_with_absent_values(skcfl_command, files):
    lightgbm = pytest.importorskip("lightgbm")
    rows = np.random.default_rng(0).random((400, 2)).round(3)
    data = lightgbm.Dataset(rows, rows[:, 0], feature_name=["q", "other"])
    lightgbm.train({"verbose": -1, "num_threads": 1}, data, 5).save_model(files / "model.txt")
    quality = read_nbest(files / "lists")
    lines = [f"{i},{q[0]},{'' if i % 5 else 1}" for i, each in enumerate(quality) for q in each]
    (files / "lists.csv").write_text("\n".join(["id,q,other", *lines]))
    paths = files / "lists.csv", files / "sampled.csv", "--weights", files / "model.txt"
    assert (
        skcfl_command("evaluate", *paths, "--fail-unless-better", "--against-logger").exit_code == 0
    )
