"""python -m benchmarks.data FOLDER [SET ...]"""

from pathlib import Path

import click

from benchmarks.data.catalogue import NOT_OFFERED, SETS, DataSet
from benchmarks.data.layout import save


@click.command(epilog=f"The sets: {', '.join(SETS)}.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("names", nargs=-1, metavar="[SET]...")
def main(folder: Path, names: tuple[str, ...]) -> None:
    """Fetch the benchmarks' public data into FOLDER: the sets that you name, or else all.

    Files that FOLDER already has are kept. Each set has its own terms, which are printed.
    """
    for name in names:
        if name in NOT_OFFERED:
            raise click.UsageError(f"This command cannot give {name}. {NOT_OFFERED[name]}")
        if name not in SETS:
            raise click.UsageError(f"There is no set {name!r}. The sets: {', '.join(SETS)}.")
    failed = []
    for name in dict.fromkeys(names or SETS):
        click.echo(name)
        try:
            fetch(SETS[name], folder)
        except OSError as error:
            click.echo(f"  {error}", err=True)
            failed.append(name)
    if not names:
        click.echo("\nThis command cannot give:")
        for name, reason in NOT_OFFERED.items():
            click.echo(f"  {name}. {reason}")
    if failed:
        raise click.ClickException(
            f"Not complete: {', '.join(failed)}. Run the command again to fetch what is missing."
        )
    click.echo(f"\nTo run the benchmarks, set SKCFL_DATA to {folder.resolve()}")


def fetch(data: DataSet, folder: Path) -> None:
    click.echo(f"  {data.credit}")
    for source, terms in data.terms.items():
        click.echo(
            f"  From https://github.com/{source.name} at {source.commit[:7]}. Terms: {terms}"
        )
    for name, content in data.files.items():
        path = folder / name
        if path.exists():
            click.echo(f"  Kept {path}")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        save(content(), path)
        click.echo(f"  Wrote {path}")


if __name__ == "__main__":
    main()
