"""`monitor bundle`."""

from pathlib import Path

import click

from monitor.cli.options import config_option


@click.command("bundle", short_help="Write the alert rules, runbooks and dashboards to a folder.")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@config_option(required=False)
@click.option(
    "--runbook-url",
    metavar="URL",
    help="Where people can open runbooks.html. A monitor also serves it, at /runbooks.",
)
@click.option("--force", is_flag=True, help="Replace files that are already there.")
def command(folder: Path, config_path: Path | None, runbook_url: str | None, force: bool) -> None:
    """Write Prometheus rules, an Alertmanager example, runbooks and Grafana dashboards to FOLDER.

    Alerts carry a model's `team` label and, with --config, every other label that its models have.
    """
    from monitor.config import load_config
    from monitor.core.errors import MonitorError
    from monitor.export import shipped

    if runbook_url and not runbook_url.startswith(("http://", "https://")):
        raise click.BadParameter("expected an http:// or https:// URL", param_hint="--runbook-url")
    models = load_config(config_path).models if config_path else []
    labels = {*shipped.LABELS, *(name for model in models for name in model.labels)}
    url = runbook_url or shipped.RUNBOOK_URL
    files = {folder / name: text for name, text in shipped.bundle(url, labels).items()}
    try:
        if present := [path for path in files if path.exists() and not force]:
            raise MonitorError(f"{present[0]} is there already; use --force to replace it")
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    except OSError as error:
        raise MonitorError(f"cannot write {error.filename}: {error.strerror}") from None
    click.echo(f"Wrote {len(files)} files to {folder}. Alerts link to their runbooks at {url}")
