"""What the bridge needs, and whether it is there."""

import importlib.metadata
from typing import NamedTuple

from r_bridge import _remedies
from r_bridge._errors import RError
from r_bridge._session import call, find_r, versions

PACKAGES = {
    "affyio": "reading CEL files",
    "makecdfenv": "reading CDF files",
    "affy": "MAS5 in R",
    "limma": "limma in R",
    "samr": "SAM in R; paired and multiclass SAM",
    "impute": "knn in R",
    "pcaMethods": "lls, svd, bpca and nipals in R",
    "mclust": "Mclust in studies",
}
"""The R packages that the bridge runs, and what each is for."""


class Requirement(NamedTuple):
    """``version`` is None, and ``fix`` says what to do, for one that is missing."""

    name: str
    needed_for: str
    version: str | None
    fix: str = ""


def check_setup() -> list[Requirement]:
    """R, rpy2 and each R package. The packages are listed only once R can be asked about them."""
    if find_r() is None:
        return [Requirement("R", "the bridge", None, f"{_remedies.install_r()}; {_remedies.INSTALL_RPY2}")]
    try:
        found = versions(PACKAGES)
    except RError as error:
        return [Requirement("rpy2", "the bridge", None, str(error))]
    (home,) = call("base::R.home")
    return [
        Requirement("R", "the bridge", found["R"]),
        Requirement("rpy2", "the bridge", importlib.metadata.version("rpy2")),
        *(
            Requirement(
                name, use, found.get(name), "" if name in found else _remedies.install_package(name, home)
            )
            for name, use in PACKAGES.items()
        ),
    ]
