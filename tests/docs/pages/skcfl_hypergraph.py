from pathlib import Path

from skcfl import read_weights, write_weights


def prepare():
    from skcfl_hypergraph import make_lattices

    lattices, references, weights = make_lattices(12)
    Path("forests").mkdir()
    for number, lattice in enumerate(lattices):
        Path(f"forests/{number}.plf").write_text(lattice, "utf-8")
    Path("dev.ref").write_text("\n".join(references), "utf-8")
    write_weights(weights, "weights.cdec", format="name-value")


def check(page):
    assert read_weights("tuned.json") != read_weights("weights.cdec")
