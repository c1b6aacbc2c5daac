"""Progress bars on standard error. They are drawn only on a terminal, and vanish when the work is done."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from placement.cli.output.streams import is_terminal

Progress = Callable[[int, int], None]
"""Is told how much is done, and of what total."""
StagedProgress = Callable[[str, int, int], None]
"""The same, with the key of a stage first."""

_ONLY_STAGE = "work"


@contextmanager
def progress_bar(description: str) -> Iterator[Progress | None]:
    """Show a bar while the block runs. Yields the function that moves it, or None where there is no terminal."""
    with staged_progress({_ONLY_STAGE: description}) as progress:
        yield partial(progress, _ONLY_STAGE) if progress else None


@contextmanager
def staged_progress(stages: Mapping[str, str]) -> Iterator[StagedProgress | None]:
    """As `progress_bar`, for work in several stages. `stages` has the description of each, by its key."""
    if not is_terminal(sys.stderr):
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn("{task.completed:,}/{task.total:,}", markup=False),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        first_description = next(iter(stages.values()))
        task = bar.add_task(first_description, total=None)

        def advance(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stages[stage], completed=done, total=total)

        yield advance
