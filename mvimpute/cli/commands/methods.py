from typer import echo

from mvimpute.cli.console import print_table


def methods() -> None:
    """List the imputers, with their parameters and citations."""
    from mvimpute import imputers

    table = imputers.methods()
    print_table(table[["description", "parameters"]].reset_index())
    for citation, names in table.groupby("citation", sort=False).groups.items():
        echo(f"{', '.join(names)}: {citation}")
