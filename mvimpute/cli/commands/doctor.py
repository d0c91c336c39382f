import platform

import typer

from mvimpute import __version__


def doctor() -> None:
    """Check R, rpy2 and the R packages, and print the command that fixes what is missing."""
    import r_bridge

    typer.echo(f"mvimpute {__version__}, Python {platform.python_version()}")
    requirements = r_bridge.check_setup()
    for name, needed_for, version, _ in requirements:
        typer.echo(f"  {name:<11} {version or 'MISSING':<8} {needed_for}")
    missing = [requirement for requirement in requirements if requirement.version is None]
    for requirement in missing:
        typer.echo(f"\n{requirement.name} is missing:\n  {requirement.fix}")
    if missing:
        typer.echo("\nOnly CEL files, --engine r and crosscheck use R. Everything else works without it.")
    else:
        typer.echo("Nothing is missing.")
