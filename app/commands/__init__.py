"""Commands for those who use the service. Each imports what it needs, so that all start quickly."""

import typer

from app.commands import generators, jobs, values

commands = typer.Typer()
commands.add_typer(generators.commands)
commands.add_typer(values.commands)
commands.add_typer(jobs.commands, name="jobs")
