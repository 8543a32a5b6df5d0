"""`monitor demo`."""

import click

from monitor.cli.options import duration_option


@click.command("demo")
@click.option("--kafka", metavar="HOST:PORT", help="Write the traffic to this broker instead.")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="Where to serve metrics and the status page.  [default: 127.0.0.1:9797]",
)
@duration_option("--duration", "Stop after this long, such as 2m.")
@duration_option("--history", "Start with this much past traffic.", "1h")
@duration_option("--bad-after", "When the fraud model goes bad.", "20s")
@click.option("--seed", type=click.IntRange(0), default=0, help="Picks the random traffic.")
@click.option("--print-config", is_flag=True, help="Print the demo's config, for `monitor run`.")
def command(
    kafka: str | None,
    listen: str | None,
    duration: int | None,
    history: int,
    bad_after: int,
    seed: int,
    print_config: bool,
) -> None:
    """Watch four simulated models, one of which goes bad. Needs no broker."""
    from monitor.demo import CONFIG_PATH

    if print_config:
        click.echo(CONFIG_PATH.read_text("utf-8"), nl=False)
        return
    if kafka and listen:
        raise click.UsageError("with --kafka nothing is served, so --listen does not apply")

    click.echo("Starting the demo. All of its traffic is simulated.", err=True)

    from monitor.demo.script import Script

    script = Script.starting_now(history, bad_after, duration, seed)
    if kafka:
        from monitor.demo.broker import write_to_kafka

        write_to_kafka(script, kafka)
    else:
        from monitor.demo.local import run_locally

        run_locally(script, listen)
