"""What the offline commands share: options, exit codes and output."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
ENGINES = ("cpsat", "milp", "greedy")
DEFAULT_TIME_LIMIT = 2.0


class BadInput(click.ClickException):
    exit_code = 2


class Seconds(click.ParamType[float]):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            seconds = float(value)
        except ValueError:
            seconds = math.nan
        if not 0 < seconds <= 86_400:
            self.fail(f"{value!r} is not a number of seconds above 0 and up to 86400, such as 2 or 0.5.", param, ctx)
        return seconds


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")
time_limit_option = click.option(
    "--time-limit", type=Seconds(), help="For the whole plan.  [default: 2, or none with --work-limit]"
)
work_limit_option = click.option(
    "--work-limit", type=Seconds(), help="Stop the search after this much deterministic work: the same plan every time."
)


def engines_option(*default: str) -> Callable[[Command], Command]:
    return click.option(
        "--engine",
        "engines",
        type=click.Choice(ENGINES, case_sensitive=False),
        multiple=True,
        default=default,
        show_default=True,
        callback=lambda _ctx, _param, chosen: tuple(dict.fromkeys(chosen)),
        help="May be given several times.",
    )


def time_limit_beside(time_limit: float | None, work_limit: float | None) -> float | None:
    """A default on the clock would spoil what a work limit is for."""
    return DEFAULT_TIME_LIMIT if time_limit is None and work_limit is None else time_limit


@contextmanager
def refusing() -> Iterator[None]:
    """Turns a refused input into its message and exit code 2."""
    from gpuplan.models.reading import InputError

    try:
        yield
    except InputError as error:
        raise BadInput(str(error)) from None


def print_data(text: str) -> None:
    """Data is UTF-8 whatever the terminal's encoding. A file's name may hold bytes that are not."""
    click.echo(text.encode(errors="backslashreplace"))


def print_lines(lines: Iterable[str]) -> None:
    """For people. Ids are users' text, so nothing in them may steer the terminal."""
    from gpuplan.models.reading import printable

    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        click.echo(printable(line).encode(encoding, "backslashreplace").decode(encoding))
