"""How a process that serves for long manages its memory."""

import ctypes
import gc
import platform

_HAS_GLIBC = platform.libc_ver()[0] == "glibc"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES, _SPARE_BYTES = 1 << 20, 8 << 20
# A batch makes this many objects that die with it. At the default, they are searched many times.
_YOUNG_OBJECTS = 50_000


def share_one_heap() -> None:
    """Makes all threads share one heap.

    glibc gives each thread a heap, whose free room no other can use. Call before any starts. Large
    buffers stay out of the heap, where those of a growing request would leave holes.
    """
    if _HAS_GLIBC:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _SPARE_BYTES)


def collect_less_often() -> None:
    """Makes garbage collection rarer. Call it once the program is loaded."""
    gc.freeze()  # or a large query would have Python search every module for garbage
    gc.set_threshold(_YOUNG_OBJECTS)
