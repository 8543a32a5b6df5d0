"""Progress bars on a terminal's standard error. Elsewhere, nothing."""

import contextlib
import logging
import sys
from collections.abc import Callable, Iterator

from monitor.replay.inputs import ShowProgress


@contextlib.contextmanager
def progress_bars() -> Iterator[Callable[[str], ShowProgress]]:
    """Gives a function that adds a named bar."""
    if not sys.stderr.isatty():
        yield lambda name: lambda done, total: None
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    def add(name: str) -> ShowProgress:
        bar = bars.add_task(escape(name), total=None)
        return lambda done, total: bars.update(bar, completed=done, total=total)

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    handlers = [h for h in logging.getLogger().handlers if type(h) is logging.StreamHandler]
    with bars, contextlib.ExitStack() as undo:
        for handler in handlers:  # standard error now prints above the bars
            undo.callback(handler.setStream, handler.setStream(sys.stderr))
        yield add
