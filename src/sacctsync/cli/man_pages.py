"""Man pages, made from the commands' own help so that the two cannot differ."""

import inspect
from collections.abc import Iterator

import click

from sacctsync import __version__


def man_pages(group: click.Group, program: str) -> dict[str, str]:
    """By file name: one page for the program, and one for each command."""
    top = click.Context(group, info_name=program, **group.context_settings)
    contexts = [top, *(click.Context(command, top, name) for name, command in group.commands.items())]
    return {f"{_name(context)}.1": "\n".join([*_page(context), ""]) for context in contexts}


def _name(context: click.Context) -> str:
    return context.command_path.replace(" ", "-")


def _summary(command: click.Command) -> str:
    return _text(command.get_short_help_str(limit=200))


def _page(context: click.Context) -> Iterator[str]:
    command, name = context.command, _name(context)
    yield f'.TH {_text(name.upper())} 1 "" "{_name(context.find_root())} {__version__}"'
    yield from (".nh", ".ad l")  # a hyphen added to an option or a path would read as part of it
    yield from (".SH NAME", rf"{_text(name)} \- {_summary(command)}")
    yield from (
        ".SH SYNOPSIS",
        f".B {_text(context.command_path)}",
        _text(" ".join(command.collect_usage_pieces(context))),
    )
    yield ".SH DESCRIPTION"
    for number, paragraph in enumerate(inspect.cleandoc(command.help or "").split("\n\n")):
        lines = [_text(line) for line in paragraph.removeprefix("\b\n").splitlines()]
        yield from [".PP"] * bool(number)
        yield from [".nf", *lines, ".fi"] if paragraph.startswith("\b") else lines
    yield ".SH OPTIONS"
    for flags, words in filter(None, (parameter.get_help_record(context) for parameter in command.get_params(context))):
        yield from (".TP", rf"\fB{_text(flags)}\fR", _text(words))
    if isinstance(command, click.Group):
        yield ".SH COMMANDS"
        for word, subcommand in command.commands.items():
            yield from (".TP", f".BR {_text(f'{name}-{word}')} (1)", _summary(subcommand))
    if context.parent:
        yield from (".SH SEE ALSO", f".BR {_name(context.parent)} (1)")


def _text(text: str) -> str:
    """As roff needs it to print each character as itself, so that a line can be pasted into a shell."""
    special = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq", "~": r"\(ti", "^": r"\(ha"}
    escaped = "".join(special.get(c) or (c if c.isascii() else rf"\[u{ord(c):04X}]") for c in text)
    return rf"\&{escaped}" if escaped.startswith(".") or not escaped else escaped
