"""Time skcfl beside its peers: ``python -m benchmarks.speed``."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.common import data_folder, write_table
from benchmarks.measure.machine import write_machine
from benchmarks.speed import bleu, commands, in_process, objective, reading, texts, tuners
from benchmarks.speed.bench import HEADER, MOSES_PROGRAMS, Bench, Moses, Run

TABLES = {
    "speed": {
        "learn": commands.learn,
        "tune": commands.tune,
        "demo": commands.demo,
        "rerank": commands.rerank,
        "fit": in_process.fit,
        "sampler": in_process.sampler,
    },
    "speed-texts": {"texts": texts.rows},
    "speed-parts": {
        "mert": tuners.mert,
        "mira": tuners.mira,
        "pro": tuners.pro,
        "bleu": bleu.rows,
        "reading": reading.table,
        "objective": objective.rows,
        "threads": tuners.threads,
    },
}


@click.command()
@click.option(
    "--moses",
    "programs",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help=f"The folder of Moses' {', '.join(MOSES_PROGRAMS)}.",
)
@click.option(
    "--only",
    type=click.Choice([*TABLES, *(job for jobs in TABLES.values() for job in jobs)]),
    multiple=True,
    help="Make one table, or print one job's rows without saving them.",
)
def main(programs: Path | None, only: tuple[str, ...]) -> None:
    """Time skcfl beside its peers. Run it on an idle machine."""
    if programs is None:
        print("Skipping Moses' programs: give their folder with --moses.")
    elif missing := [name for name in MOSES_PROGRAMS if not (programs / name).is_file()]:
        raise click.BadParameter(f"{programs} lacks {', '.join(missing)}.", param_hint="--moses")
    data = data_folder().resolve()
    with TemporaryDirectory() as folder:
        moses = Moses(programs, Run.under(data), Path(folder)) if programs else None
        bench = Bench(data, Path(folder), moses)
        for table, jobs in TABLES.items():
            is_whole, rows = not only or table in only, []
            for name, job in jobs.items():
                if is_whole or name in only:
                    click.echo(f"Timing {name}", err=True)
                    rows += [row.cells() for row in job(bench)]
            if rows:
                write_table(table, HEADER, rows, save=is_whole)
            if is_whole:
                write_machine("speed-machine", "lightgbm", "sacrebleu", "vowpalwabbit")


if __name__ == "__main__":
    main()
