"""Run a computation apart from the caller's torch settings, and leave those as they were."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from threadpoolctl import ThreadpoolController

# Thread counts belong to the process, so only one computation may change them at a time.
_LOCK = threading.RLock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def isolated() -> Iterator[None]:
    """One thread, because torch's and OpenBLAS's pools fight over small matrices."""
    with _LOCK, torch.inference_mode(False), torch.no_grad():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with _blas().limit(limits=1):
                yield
        finally:
            torch.set_num_threads(threads)
