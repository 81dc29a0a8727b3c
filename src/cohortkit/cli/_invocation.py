"""One parsed command line: it runs the command and delivers what that returns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, is_dataclass, replace
from inspect import BoundArguments
from pathlib import Path
from typing import Any

from cohortkit.cli._app import app
from cohortkit.cli.options import Computing, Output
from cohortkit.text import speaking


@dataclass(frozen=True)
class Invocation:
    """A command that takes an `Output` returns its products (see `_folder.write_products`).

    Its other paths are its inputs.
    """

    arguments: list[str]
    command: Callable[..., Any]
    bound: BoundArguments

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "Invocation":
        command, bound, _ = app.parse_args(list(arguments), print_error=False, exit_on_error=False)
        bound.apply_defaults()
        return cls(list(arguments), command, bound)

    @property
    def output(self) -> Output | None:
        return next((value for value in self.bound.arguments.values() if isinstance(value, Output)), None)

    @property
    def jobs(self) -> int | None:
        return self.options.get("jobs")

    @property
    def options(self) -> dict[str, Any]:
        """Every argument but the output's, with its default where none was given."""
        return dict(_flattened(self.bound.arguments))

    @property
    def inputs(self) -> list[Path]:
        paths = [value for value in self.options.values() if isinstance(value, Path)]
        return [path for path in paths if path.exists() or path == Path("-")]

    def redirected(self, *, out: Path, jobs: int | None, scheduler: str | None) -> "Invocation":
        """The same work, done and written elsewhere."""
        arguments = self.bound.arguments.copy()
        for name, value in arguments.items():
            if isinstance(value, Output):
                arguments[name] = replace(value, out=out)
            elif isinstance(value, Computing):
                arguments[name] = replace(value, jobs=jobs, scheduler=scheduler)
            elif name == "jobs":
                arguments[name] = jobs
            elif name == "resume":  # or the run would be checked against its own stored stages
                arguments[name] = None
        return replace(self, bound=BoundArguments(self.bound.signature, arguments))

    def execute(self) -> str:
        """Run the command, write its folder, and return the text to print."""
        if (output := self.output) is None:
            return str(self.command(*self.bound.args, **self.bound.kwargs) or "")
        from cohortkit.cli import _folder

        _folder.check_output(output, self.inputs)
        with speaking(output.language):
            return _folder.deliver(self, output)


def _flattened(arguments: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in arguments.items():
        if not is_dataclass(value):
            yield name, value
        elif not isinstance(value, Output):
            yield from _flattened(vars(value))
