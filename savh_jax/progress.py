"""Progress bars on standard error. Library code reports work; the caller decides to show it."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

__all__ = ["is_shown", "show_progress", "track"]

_display: "ContextVar[Progress | None]" = ContextVar("display", default=None)


@contextlib.contextmanager
def show_progress() -> Iterator[None]:
    """Draw a bar for each long piece of work in this block, if standard error can show one."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    if is_shown() or not (console.is_terminal or console.is_jupyter):
        yield
        return
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def is_shown() -> bool:
    """Say whether anyone is watching, so that work is worth cutting into visible steps."""
    return _display.get() is not None


@contextlib.contextmanager
def track(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Report a piece of work. Call the yielded function with each amount that is finished."""
    display = _display.get()
    if display is None:
        yield lambda amount: None
        return
    from rich.markup import escape

    task = display.add_task(escape(description), total=total)
    try:
        yield lambda amount: display.advance(task, amount)
    finally:
        display.remove_task(task)
