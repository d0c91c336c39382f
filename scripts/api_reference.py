"""Prints docs/api.md from the public docstrings: make docs."""

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

import mvimpute as mv

NAMESPACES = {
    "": "Reading, writing and methods",
    "pp": "Preprocessing",
    "tl": "Tools",
    "get": "Results as tables",
    "pl": "Plots",
    "metrics": "Measures on arrays",
    "study": "Studies",
    "io": "Files",
    "report": "Reports",
    "datasets": "The example",
}


def public(namespace: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    module = getattr(mv, namespace) if namespace else mv
    for name in getattr(module, "__all__", ["leukemia"]):
        if callable(member := getattr(module, name)):
            yield ".".join(filter(None, ["mv", namespace, name])), member


def signature(member: Callable[..., Any]) -> str:
    if inspect.isclass(member) and issubclass(member, Exception):
        return ""
    own = inspect.signature(member)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in own.parameters.values()]
    return str(own.replace(parameters=parameters, return_annotation=own.empty))


def markdown(docstring: str) -> str:
    """NumPy style to Markdown: underlined headings go bold, and described names become list items."""
    text = re.sub(r"^(\w+)\n-+$", r"**\1**\n", docstring.replace("``", "`"), flags=re.MULTILINE)
    return re.sub(r"^([*\w]+(?:, \w+)*)\n    (?=\S)", r"- `\1`: ", text, flags=re.MULTILINE)


print("# API reference\n\nBuilt from the docstrings by `make docs`. Throughout, `import mvimpute as mv`.")
for namespace, title in NAMESPACES.items():
    print(f"\n## {title}")
    for name, member in public(namespace):
        print(f"\n### {name}\n\n`{name}{signature(member)}`\n\n{markdown(inspect.getdoc(member) or '')}")
