"""Values to R and back. Call these only while holding R's lock."""

import os
from typing import Any

import numpy as np

_ROWS_AT_ONCE = 512


def to_r(rinterface: Any, value: Any) -> Any:
    if value is None:
        return rinterface.NULL
    if isinstance(value, dict):
        return rinterface.baseenv["list"](**{name: to_r(rinterface, item) for name, item in value.items()})
    if isinstance(value, str | os.PathLike):
        value = [value]
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return rinterface.StrSexpVector(value)
    if isinstance(value, list) and all(isinstance(item, os.PathLike) for item in value):
        # As bytes, which R passes to the file system untranslated in any locale.
        names = (rinterface.ByteSexpVector(os.fsencode(path)) for path in value)
        return rinterface.baseenv["c"](*map(rinterface.baseenv["rawToChar"], names))
    array = np.asarray(value)
    if array.dtype == bool and array.ndim < 2:
        return rinterface.BoolSexpVector(array.ravel().tolist())
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{type(value).__name__} cannot be passed to R.")
    vector = rinterface.baseenv["double"](array.size)
    if array.size:
        cells = np.asarray(vector.memoryview())
        source = np.atleast_1d(array)
        target = cells.reshape(source.shape, order="F")
        # R stores columns together. Turning a large matrix is faster in pieces that fit the cache.
        for start in range(0, len(source), _ROWS_AT_ONCE):
            target[start : start + _ROWS_AT_ONCE] = source[start : start + _ROWS_AT_ONCE]
        # R tells NA from NaN by its payload, and pcaMethods accepts only NA.
        cells.view(np.uint64)[np.flatnonzero(np.isnan(cells))] = 0x7FF00000000007A2
    if array.ndim > 1:
        vector.do_slot_assign("dim", rinterface.IntSexpVector(array.shape))
    return vector


def from_r(rinterface: Any, value: Any) -> Any:
    kinds = rinterface.RTYPES
    if value.typeof == kinds.NILSXP:
        return None
    if value.typeof == kinds.STRSXP:
        return [None if item is rinterface.NA_Character else item for item in value]
    if value.typeof == kinds.VECSXP:
        items = [from_r(rinterface, item) for item in value]
        return dict(zip(value.names, items, strict=True)) if "names" in value.list_attrs() else items
    if value.typeof not in (kinds.REALSXP, kinds.INTSXP, kinds.LGLSXP):
        return None
    shape = tuple(value.do_slot("dim")) if "dim" in value.list_attrs() else (len(value),)
    if not len(value):
        return np.empty(shape)
    # As doubles, so that an integer NA is not mistaken for a number. The copy is ours, in row order.
    doubles = rinterface.baseenv["as.double"](value)
    array = np.array(np.asarray(doubles.memoryview()).reshape(shape, order="F"), order="C")
    array[np.isnan(array)] = np.nan  # NA is a signalling NaN, on which NumPy's arithmetic warns.
    return array
