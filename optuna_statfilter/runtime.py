"""Run a computation apart from the caller's settings, and leave those as they were."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

# Threads share a sampler's hyperparameters, so they take turns.
_LOCK = threading.RLock()


@contextmanager
def isolated() -> Iterator[None]:
    """Without gradients, warnings of overflow, or thread pools that fight over small matrices."""
    limit = _whole_process if threading.active_count() == 1 else _this_thread
    with _LOCK, torch.inference_mode(False), torch.no_grad(), np.errstate(all="ignore"), limit():
        yield


@cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _whole_process() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _pools().select(user_api="blas").limit(limits=1):
            yield
    finally:
        torch.set_num_threads(threads)


@contextmanager
def _this_thread() -> Iterator[None]:
    """These OpenMP libraries keep a limit for each thread. Any other would reach the user's."""
    torch.get_num_threads()  # a thread's first call of torch sets its limit, and would undo ours
    with _pools().select(prefix=["libgomp", "libiomp", "libomp"]).limit(limits=1):
        yield
