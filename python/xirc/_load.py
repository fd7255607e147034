"""Loads the core, which must look to its own Clang first if an OpenCL driver has brought another."""

import ctypes
import importlib
import os
import sys

_CLANG_VERSION = "_ZN5clang19getClangFullVersionB5cxx11Ev"

_usual = sys.getdlopenflags()
if hasattr(ctypes.CDLL(None), _CLANG_VERSION):
    sys.setdlopenflags(_usual | os.RTLD_DEEPBIND)
try:
    importlib.import_module("._core", __package__)
finally:
    sys.setdlopenflags(_usual)
