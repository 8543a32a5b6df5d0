"""`python -m benchmarks.kinds`: how well vector drift and the estimates work. `--help` has more."""

from pathlib import Path

import click

from benchmarks.harness import report
from benchmarks.harness.peers import environment
from benchmarks.kinds import embeddings, estimates
from benchmarks.kinds.corpora import CORPORA

_EVIDENTLY = ("evidently==0.7.23", "pandas<3", "onnxruntime", "tokenizers<1", "huggingface_hub")
_NANNYML = ("nannyml==0.13.1", "statsmodels", "pandas<3")


@click.group()
def main() -> None:
    """Each command installs its peer in .bench/, unless it is given a Python that has it."""


@main.command("embeddings")
@click.argument("corpus", type=click.Choice(list(CORPORA)))
@click.option("--trials", default=24)
@click.option("--seed", default=0)
@click.option(
    "--bootstrap", is_flag=True, help="Add Evidently's most sensitive test, which is slow."
)
@click.option("--python", type=Path)
def of_embeddings(
    corpus: str, trials: int, seed: int, bootstrap: bool, python: Path | None
) -> None:
    """Needs Debian's wordnet-base or fortunes, and downloads a small encoder."""
    python = python or environment("evidently", _EVIDENTLY)
    click.echo(report.markdown(list(embeddings.report(corpus, python, trials, bootstrap, seed))))


@main.command("estimates")
@click.argument("streams", nargs=-1, required=True, type=Path)
@click.option("--python", type=Path)
def of_estimates(streams: tuple[Path], python: Path | None) -> None:
    """STREAMS are Parquet files, as `benchmarks/kinds/estimates.py` describes."""
    python = python or environment("nannyml", _NANNYML)
    click.echo(report.markdown(list(estimates.report(list(streams), python))))


main()
