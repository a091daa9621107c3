"""Prints results."""

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click


def echo(text: str, *, err: bool = False) -> None:
    """Colours reach a terminal only, and not even there under NO_COLOR."""
    click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)


def echo_json(document: Any) -> None:
    # json.dumps is many times slower with an indent, and a program does not need one.
    click.echo(json.dumps(document, indent=2 if sys.stdout.isatty() else None))


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, from its first update on. Elsewhere nothing."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

    bar = Progress(
        SpinnerColumn(), label, BarColumn(), TimeElapsedColumn(), console=Console(stderr=True), transient=True
    )
    task = bar.add_task(label, start=False)

    def update(done: int, total: int) -> None:
        bar.start()
        bar.start_task(task)
        bar.update(task, completed=done, total=total)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
