"""Running the shards of one population on threads, for tests."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, BrokenBarrierError

from peerdrift.detectors.shards import Shard
from peerdrift.state.codec import decode, encode


def on_shards(count, work):
    """What `work(shard)` gives on each of so many shards. Parts pass through the codec."""
    barrier, parts = Barrier(count, timeout=120), [None] * count

    def run(number):
        def gather(part):
            parts[number] = encode(part)
            barrier.wait()
            gathered = [decode(each) for each in parts]
            barrier.wait()
            return gathered

        try:
            return work(Shard(number, count, gather))
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(count) as threads:
        futures = [threads.submit(run, number) for number in range(count)]
    futures_by_cause = sorted(futures, key=lambda each: isinstance(each.exception(), BrokenBarrierError))
    return [future.result() for future in futures_by_cause]
