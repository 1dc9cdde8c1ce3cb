"""A synthetic translation task on lattices."""

import numpy as np

VOCABULARY = 5000
START = {"lm": 1.0, "tm": 0.2, "lex": 0.05, "words": 0.0, "rare": 0.0}
# The mean of lm, tm and lex for each kind of arc. Like a phrase that was seen once in training,
# a rare arc has the best translation scores, and only the language model speaks against it.
RIGHT, WRONG, RARE = (-2.0, -18.0, -18.0), (-2.2, -19.2, -19.0), (-11.0, 0.0, 0.0)
# A line of references that begins with a word such as w17 would seem to begin with an id.
_AS_LETTERS = str.maketrans("0123456789", "abcdefghij")


def make_lattices(
    n_sentences: int = 100, *, random_state: int = 0
) -> tuple[list[str], list[str], dict[str, float]]:
    """Generate lattices, their references, and poor weights to start from.

    Each lattice holds its reference among wrong words, insertions and deletions. It also holds rare
    words that the starting weights never bring into a list, and that tempt any weights which were
    fitted to those lists alone.

    Parameters
    ----------
    n_sentences : int, default=100
    random_state : int, default=0

    Returns
    -------
    sources : list of str
        The lattices, in PLF.
    references : list of str
    weights : dict of str to float

    Examples
    --------
    >>> sources, references, weights = make_lattices(3)
    >>> len(sources), list(weights)
    (3, ['lm', 'tm', 'lex', 'words', 'rare'])
    """
    rng = np.random.default_rng(random_state)
    sentences = [[_word(rng) for _ in range(rng.integers(8, 15))] for _ in range(n_sentences)]
    sources = [f"({''.join(_node(word, rng) for word in words)})" for words in sentences]
    return sources, [" ".join(words) for words in sentences], dict(START)


def _word(rng: np.random.Generator) -> str:
    return f"w{rng.integers(VOCABULARY)}".translate(_AS_LETTERS)


def _node(right: str, rng: np.random.Generator) -> str:
    arcs = [(right, RIGHT), (_word(rng), WRONG), (_word(rng), WRONG)]
    arcs.append(("*EPS*" if rng.random() < 0.5 else f"{right} {_word(rng)}", WRONG))
    if rng.random() < 0.5:
        arcs.append((_word(rng), RARE))
    shuffled = [arcs[at] for at in rng.permutation(len(arcs)).tolist()]
    return f"({''.join(_arc(text, means, rng) for text, means in shuffled)}),"


def _arc(text: str, means: tuple[float, ...], rng: np.random.Generator) -> str:
    n_words = 0 if text == "*EPS*" else len(text.split())
    values = [*rng.normal(means, 0.8).round(3).tolist(), n_words, int(means == RARE)]
    return f"({text!r},{dict(zip(START, values, strict=True))},1),"
