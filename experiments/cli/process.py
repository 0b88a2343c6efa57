"""Process-wide settings for warnings, garbage collection and malloc. Only the script makes them."""

import ctypes
import gc
import platform
import warnings

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # parameters of glibc's mallopt


def tune_process() -> None:
    """Print warnings without their source line, and take a few percent off a training."""
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    gc.set_threshold(50_000)  # at the usual 700, importing torch alone sets off hundreds
    if platform.libc_ver()[0] == "glibc":
        # A round's arrays are then used again, and not handed back and faulted in anew.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 256 << 20)
