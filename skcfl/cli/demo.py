"""``skcfl demo``: learn from texts and thumbs, then try every learner on n-best lists."""

import click

from skcfl.cli.options import seed_option

RATED_PROMPTS, NEW_PROMPTS, TUNING_LISTS = 3000, 1000, 1000
JUDGE_NOISE = 0.6  # beside chances of a thumb up, which run from 0 to 1


@click.command()
@seed_option
def command(seed: int) -> None:
    """Learn from synthetic texts and thumbs, then try every learner. Needs no files or network."""
    _answers_and_thumbs(seed)
    _translations(seed)


def _answers_and_thumbs(seed: int) -> None:
    click.echo(
        "1. Texts and thumbs\n\n"
        f"Four made-up models answered {RATED_PROMPTS:,} synthetic prompts. A simulated judge, "
        "which is often\nright, picked the answer to show. The log has its scores and simulated "
        "thumbs, and no features.\n"
    )
    import numpy as np

    from skcfl.bandit import DoublyControlledPolicy
    from skcfl.data import BanditLog, NBest
    from skcfl.datasets import make_answers

    answers, liked = make_answers(RATED_PROMPTS + NEW_PROMPTS, random_state=seed)
    random, rows = np.random.default_rng(seed), np.arange(len(liked))
    old, new = rows[:RATED_PROMPTS], rows[RATED_PROMPTS:]
    scores = liked + random.normal(0, JUDGE_NOISE, liked.shape)
    judged = scores.argmax(axis=1)
    answers = NBest(
        texts=answers.texts, systems=answers.systems, sources=answers.sources, model_score=scores
    )
    thumbs = random.random(RATED_PROMPTS) < liked[old, judged[old]]
    policy = DoublyControlledPolicy(random_state=seed)
    policy.fit(BanditLog(answers[old], judged[old], thumbs))

    click.echo(f"{f'On {NEW_PROMPTS:,} new prompts':<42}Thumbs up")
    for name, share in {
        "A random answer": liked[new].mean(),
        "The best single model": liked[new].mean(axis=0).max(),
        "The judge": liked[new, judged[new]].mean(),
        "Learned: the judge, corrected": liked[new, policy.predict(answers[new])].mean(),
        "Best possible pick": liked[new].max(axis=1).mean(),
    }.items():
        click.echo(f"{name:<42}{share:>9.0%}")
    click.echo(
        "\nWith your own files:\n"
        "  skcfl learn requests.jsonl -o policy.json\n"
        "  skcfl rerank new.jsonl --weights policy.json --json\n"
    )


def _translations(seed: int) -> None:
    click.echo(
        "2. N-best lists with features\n\n"
        "The data is synthetic: a made-up translation system that was tuned for another domain,\n"
        "and simulated feedback, one rating for the best translation of each sentence.\n"
    )
    from skcfl.bandit import DoublyControlledPolicy, DPMRegressor
    from skcfl.datasets import make_translation_task, simulate_log
    from skcfl.metrics import corpus_score, oracle_positions
    from skcfl.tuners import MERTLineSearch, MIRATuner, PROTuner

    task = make_translation_task(random_state=seed)
    logs = simulate_log(task.train, random_state=seed)
    ratings = logs, f"{len(logs):,} ratings"
    references = task.train[:TUNING_LISTS], f"{TUNING_LISTS:,} references"

    def show(name: str, learns_from: str, bleu: str) -> None:
        click.echo(f"{name:<24}{learns_from:<18}{bleu:>9}")

    show("", "Learns from", "Test BLEU")
    show("Logger", "", f"{corpus_score(task.test):.2f}")
    for kind, (data, label) in (
        (DPMRegressor, ratings),
        (DoublyControlledPolicy, ratings),
        (MERTLineSearch, references),
        (PROTuner, references),
        (MIRATuner, references),
    ):
        show(kind.__name__, label, f"{kind(random_state=seed).fit(data).score(task.test):.2f}")
    show("Best possible pick", "", f"{corpus_score(task.test, oracle_positions(task.test)):.2f}")
