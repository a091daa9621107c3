"""The command that hands out the files which an install needs besides the program."""

from pathlib import Path
from typing import cast

import click

from sacctsync.cli import options
from sacctsync.cli.man_pages import man_pages
from sacctsync.errors import SyncError

_SHIPPED = Path(__file__).parents[1] / "shipped"


def _units() -> Path:
    """A wheel has a copy of them. An editable install runs from the checkout, which has them at its top."""
    if (_SHIPPED / "systemd").is_dir():
        return _SHIPPED / "systemd"
    return Path(__file__).parents[3] / "systemd"


@click.command("extras")
@click.option("--out", type=options.PATH, required=True, metavar="DIR", help="The folder for the files.")
@click.pass_context
def extras_command(context: click.Context, out: Path) -> None:
    """Write the systemd units, alert rules, CI examples and man pages.

    They go into the folders systemd, prometheus, ci and man below DIR. If a file is there with other contents,
    nothing is written.

    \b
    Example:
      sacctsync extras --out extras
    """
    files: dict[Path, bytes] = {}
    for folder in (_units(), _SHIPPED / "prometheus", _SHIPPED / "ci"):
        found = (path for path in sorted(folder.rglob("*")) if path.is_file())
        files |= {out / path.relative_to(folder.parent): path.read_bytes() for path in found}
    pages = man_pages(cast(click.Group, context.find_root().command), "sacctsync")
    files |= {out / "man/man1" / name: text.encode() for name, text in pages.items()}
    new = {path: data for path, data in files.items() if not (path.is_file() and path.read_bytes() == data)}
    if taken := [str(path.relative_to(out)) for path in new if path.exists() or path.is_symlink()]:
        raise SyncError(f"{out} has other versions of {', '.join(taken)}; nothing was written. Choose a new folder.")
    for path, data in new.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    click.echo(f"Wrote systemd/, prometheus/, ci/ and man/ to {out}.")
