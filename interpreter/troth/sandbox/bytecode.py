"""Compiling troth's own scripts once. Parsing them anew would take ten times as long as making the context.

The engine can save and load bytecode, but its Python binding does not offer that, so its C functions are called.
No document's code comes this way.
"""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p

import _quickjs

_COMPILE_ONLY, _AS_BYTECODE, _WITHOUT_SOURCE, _EXCEPTION = 1 << 5, 1, 1 << 4, 6
_ENGINE = ctypes.PyDLL(_quickjs.__file__)
_NEEDED = ("JS_Eval", "JS_WriteObject", "JS_ReadObject", "JS_EvalFunction", "JS_FreeValue", "js_free")
# A build may hide them, and one for 32 bits packs its values in another way.
_AVAILABLE = ctypes.sizeof(c_void_p) == 8 and all(hasattr(_ENGINE, name) for name in _NEEDED)


class _Value(ctypes.Structure):
    _fields_ = (("payload", c_int64), ("tag", c_int64))


class _Binding(ctypes.Structure):
    """How a `_quickjs.Context` begins, in the versions that pyproject.toml allows."""

    _fields_ = (("head", ctypes.c_byte * object.__basicsize__), ("runtime", c_void_p), ("context", c_void_p))


if _AVAILABLE:
    _compile = ctypes.PYFUNCTYPE(_Value, c_void_p, c_char_p, c_size_t, c_char_p, c_int)(("JS_Eval", _ENGINE))
    _write = ctypes.PYFUNCTYPE(c_void_p, c_void_p, POINTER(c_size_t), _Value, c_int)(("JS_WriteObject", _ENGINE))
    _read = ctypes.PYFUNCTYPE(_Value, c_void_p, c_char_p, c_size_t, c_int)(("JS_ReadObject", _ENGINE))
    _run = ctypes.PYFUNCTYPE(_Value, c_void_p, _Value)(("JS_EvalFunction", _ENGINE))
    _free_value = ctypes.PYFUNCTYPE(None, c_void_p, _Value)(("JS_FreeValue", _ENGINE))
    _free = ctypes.PYFUNCTYPE(None, c_void_p, c_void_p)(("js_free", _ENGINE))


class Compiled:
    """A script that is run for its effect."""

    def __init__(self, source: str) -> None:
        self._source = f"{source};\nundefined"  # Which leaves no value to be freed.
        self._bytecode = _bytecode_of(self._source.encode()) if _AVAILABLE else None

    def run_in(self, context: _quickjs.Context) -> None:
        if self._bytecode is None:
            context.eval(self._source)
            return
        address = _Binding.from_address(id(context)).context
        function = _read(address, self._bytecode, len(self._bytecode), _AS_BYTECODE)
        if function.tag == _EXCEPTION or _run(address, function).tag == _EXCEPTION:
            raise MemoryError  # Nothing else can go wrong in a script of troth's own.


def _bytecode_of(source: bytes) -> bytes:
    context, size = _quickjs.Context(), c_size_t()
    address = _Binding.from_address(id(context)).context
    function = _compile(address, source, len(source), b"<input>", _COMPILE_ONLY)
    written = _write(address, size, function, _AS_BYTECODE | _WITHOUT_SOURCE)
    bytecode = ctypes.string_at(written, size.value)
    _free(address, written)
    _free_value(address, function)
    return bytecode
