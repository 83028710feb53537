"""Keeping compiled epochs for later fits. Tracing and compiling take longer than a small fit does."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager

from kerassurv._learners.packed.compiled import CompiledEpoch, in_halves
from kerassurv._learners.packed.feed import Feed
from kerassurv._learners.packed.job import Job

_MOST_IDLE = 8
# The epochs that no fit is using, from the least recently used to the most.
_idle: dict[str, CompiledEpoch] = {}


@contextmanager
def compiled_epoch(job: Job, feed: Feed, reuse: bool) -> Iterator[CompiledEpoch]:
    """Lend out an epoch compiled for this job. No other fit can have it meanwhile, nor afterwards unless `reuse`."""
    if not reuse:
        with closing(CompiledEpoch(job, feed)) as own:
            yield own
        return

    key = epoch_key(job, feed)
    epoch = _idle.pop(key, None) or CompiledEpoch(job, feed)
    yield epoch
    _idle[key] = epoch
    for stale in list(_idle)[:-_MOST_IDLE]:
        # Another thread's fit may have taken it meanwhile.
        if evicted := _idle.pop(stale, None):
            evicted.close()


def epoch_key(job: Job, feed: Feed) -> str:
    """Everything that the traced functions depend on."""
    # Training sees only how many edges there are; their values are in the spans and the baseline.
    design = {**job.design, "edges": len(job.design["edges"])}
    averaged = job.averaging > 0
    shapes = [each.shape for each in feed]
    return json.dumps([design, job.optimizer, job.merged, averaged, in_halves(job, feed), shapes], default=str)
