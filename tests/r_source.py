"""Runs a test's own R source in the embedded R, as a user of rpy2 would."""

import numpy as np

import r_bridge


def run_r(source):
    r_bridge.versions()
    from rpy2 import rinterface

    value = rinterface.baseenv["eval"](rinterface.parse(source), rinterface.globalenv)
    return list(value) if value.typeof == rinterface.RTYPES.STRSXP else np.array(value)
