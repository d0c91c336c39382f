"""The command that installs each thing the bridge needs."""

import os
import shutil
from collections.abc import Iterable

_FROM_CRAN = {"samr", "mclust", "pls", "MASS", "class", "e1071"}

INSTALL_RPY2 = 'pip install "rpy2==3.6.6" "rpy2-rinterface==3.6.5"'


def _apt(names: Iterable[str]) -> str:
    return f"{'sudo ' if os.geteuid() else ''}apt-get install {' '.join(names)}"


def for_load_error(error: Exception) -> str:
    if "libstdc++" in str(error):
        return "an R from conda needs the Python of the same conda environment; install mvimpute with that."
    return f"{INSTALL_RPY2} --force-reinstall --no-cache-dir"


def install_r() -> str:
    if shutil.which("apt-get"):
        return _apt(["r-base-dev", "libtirpc-dev"])
    return "install R from https://cran.r-project.org and put it on the PATH"


def install_package(name: str, r_home: str) -> str:
    # Debian's packages serve only Debian's own R, and hold no chip layouts.
    if shutil.which("apt-get") and r_home == "/usr/lib/R" and not name.endswith("cdf"):
        return _apt([f"r-{'cran' if name in _FROM_CRAN else 'bioc'}-{name.lower()}"])
    manager = 'install.packages("BiocManager", repos="https://cloud.r-project.org")'
    return f"""Rscript -e '{manager}; BiocManager::install("{name}")'"""
