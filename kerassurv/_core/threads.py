"""Sharing work among threads. A caller says how many it is `allowing`, and no result depends on them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial

import joblib

_allowed: ContextVar[int] = ContextVar("threads")


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is not None and (isinstance(n_jobs, bool) or not hasattr(n_jobs, "__index__") or n_jobs == 0):
        raise ValueError(f"`n_jobs` must be a number of threads, -1 for one per core, or None. Received: {n_jobs!r}")
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    return max(_cores() + 1 + n_jobs, 1)


@contextmanager
def allowing(n_jobs: int | None) -> Iterator[None]:
    """Let the block use this many threads, as in scikit-learn. TensorFlow's own pools are not counted."""
    with _allowed.set(thread_count(n_jobs)):
        yield


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], most: int = 64, unless_told: int = 1
) -> list[Result]:
    """`work` of each item, in order. `unless_told` is the number of threads where no caller is `allowing` any."""
    threads = min(_allowed.get(unless_told), most, len(items))
    if threads <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        futures = [_start(pool, partial(work, item)) for item in items]
        try:
            return [future.result() for future in futures]
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile[Result](work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Do `work` beside the block, which gets a function for its result. Without a thread, that function does it."""
    if _allowed.get(1) == 1:
        yield work
        return
    with ThreadPoolExecutor(1) as pool:
        yield _start(pool, work).result


def _start[Result](pool: ThreadPoolExecutor, work: Callable[[], Result]) -> Future[Result]:
    """The work keeps its caller's settings, such as NumPy's `errstate`, but starts no threads of its own."""
    context = copy_context()
    context.run(_allowed.set, 1)
    return pool.submit(context.run, work)


@cache
def _cores() -> int:
    return joblib.cpu_count()
