"""`monitor explain`."""

import sys
from pathlib import Path

import click

from monitor.cli.inputs import config_of, input_options, span_of
from monitor.cli.options import duration_option


@click.command("explain")
@input_options
@click.option(
    "--incident",
    metavar="ID",
    help="An incident's id, or its line of JSON. Without this or --from, the most urgent one.",
)
@duration_option("--normal", "How long a time before to compare with.  [default: 8w]")
@click.option(
    "--metric",
    metavar="NAME",
    help="Such as recall, or an outcome. By default, the task's own loss.",
)
@click.option("--field", "fields", multiple=True, metavar="NAME", help="Search this field too.")
@click.option("--format", "format_name", type=click.Choice(["table", "json"]), default="table")
def command(
    config_path: Path | None,
    task: str | None,
    model_name: str | None,
    predictions: tuple[str, ...],
    feedback: tuple[str, ...],
    outcomes: list[tuple[str, str]],
    start: int | None,
    end: int | None,
    where: list[tuple[str, str]],
    complete: bool,
    incident: str | None,
    normal: int | None,
    metric: str | None,
    fields: tuple[str, ...],
    format_name: str,
) -> None:
    """Find which part of the traffic made a model worse."""
    if start is None and end is not None:
        raise click.UsageError("--to needs --from")
    if start is not None and incident:
        raise click.UsageError("give either --incident or --from")
    if normal == 0:
        raise click.UsageError("--normal needs a length above zero, such as 7d")
    if fields and not predictions:
        raise click.UsageError("--field is for files; the archive holds only the config's fields")
    config = config_of(config_path, task, model_name, outcomes)

    from monitor.explain import Question, explain, incidents, report
    from monitor.replay import Files

    if start is None:
        model, found, question = incidents.choose(config, model_name, incident)
        click.echo(report.heading(found), err=format_name == "json")
    else:
        model, question = config.model(model_name), Question(*span_of(start, end))
    question = question._replace(normal=normal, where=where, metric=metric or question.metric)
    added = {name: "auto" for name in fields if name not in model.segment_fields}
    model = model.model_copy(update={"features": added | model.features})
    files = Files(predictions, feedback, outcomes)
    explanation = explain(config, model, files, question, complete)
    for name in explanation.absent:
        click.echo(
            f"warning: no prediction has a value for {name!r}, so it was not searched", err=True
        )
    if format_name == "table":
        report.print_explanation(explanation, sys.stdout)
    elif explanation.groups:
        click.echo("\n".join(report.json_lines(explanation)))
    else:
        click.echo(report.verdict(explanation), err=True)
