"""DLPack for the floats that NumPy cannot pass through it: they cross as unsigned integers."""

import ctypes
from typing import Any

import numpy as np

from tensoryard._dtypes import DType, HostArray, bfloat16, float8_e4m3fn, float8_e5m2

CPU = (1, 0)

# DLDataTypeCode.
_UNSIGNED = 1
_DTYPES: dict[int, DType] = {4: bfloat16, 10: float8_e4m3fn, 12: float8_e5m2}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
# Where each kind of capsule keeps its tensor's DLDataType.code.
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _type_code(capsule: Any) -> ctypes.c_uint8:
    name = _capsule_name(capsule)
    return ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + _CODE_OFFSETS[name])


class _Disguised:
    def __init__(self, source: Any) -> None:
        self._source = source
        self.true_dtype: DType | None = None

    def __dlpack_device__(self) -> tuple[int, int]:
        return CPU

    def __dlpack__(self, **options: Any) -> Any:
        if self._source.__dlpack_device__()[0] != CPU[0]:
            options["dl_device"] = CPU
        capsule = self._source.__dlpack__(**options)
        code = _type_code(capsule)
        if code.value in _DTYPES:
            self.true_dtype, code.value = _DTYPES[code.value], _UNSIGNED
        return capsule


def to_numpy(source: Any) -> HostArray:
    disguised = _Disguised(source)
    array = np.from_dlpack(disguised)
    return array if disguised.true_dtype is None else array.view(disguised.true_dtype)


def to_capsule(array: HostArray, **options: Any) -> Any:
    if array.dtype not in _CODES:
        return array.__dlpack__(**options)
    capsule = array.view(f"u{array.itemsize}").__dlpack__(**options)
    _type_code(capsule).value = _CODES[array.dtype]
    return capsule
