"""Running the shards of one population on threads, for tests."""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, BrokenBarrierError

from peerdrift.detectors.shards import Shard
from peerdrift.state.codec import decode, encode


def on_shards(count, work):
    """What `work(shard)` gives on each of so many shards. Parts pass through the codec.

    Where a real run would hang or mix up its rounds, because the shards make different calls, this fails.
    """
    barrier, parts = Barrier(count, timeout=120), [None] * count
    callers = [None] * count

    def run(number):
        def exchange(part, caller):
            parts[number], callers[number] = encode(part), caller
            barrier.wait()
            assert len(set(callers)) == 1, callers
            gathered = [decode(each) for each in parts]
            barrier.wait()
            return gathered

        try:
            result = work(Shard(number, count, lambda part: exchange(part, _caller())))
            exchange({}, "the end")
            return result
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(count) as threads:
        futures = [threads.submit(run, number) for number in range(count)]
    futures_by_cause = sorted(futures, key=lambda each: isinstance(each.exception(), BrokenBarrierError))
    return [future.result() for future in futures_by_cause]


def _caller():
    frame = sys._getframe(2)
    while frame.f_code.co_filename.endswith(("/shards.py", "/samples.py")):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno
