"""Process-wide settings for warnings, garbage collection and malloc. Only the script makes them."""

import ctypes
import gc
import platform
import re
import warnings

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # parameters of glibc's mallopt


def tune_process() -> None:
    """Print warnings without their source line, and take a few percent off a training."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {_plain(message)}\n"
    gc.set_threshold(50_000)  # at the usual 700, importing torch alone sets off hundreds
    if platform.libc_ver()[0] == "glibc":
        # A round's arrays are then used again, and not handed back and faulted in anew.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)


def _plain(message: object) -> str:
    """Gymnasium colours its warnings, even in a file, and starts them with `WARN:`."""
    return re.sub(r"\x1b\[[\d;]*m(WARN: )?", "", str(message))
