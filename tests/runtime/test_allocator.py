import platform

import pytest

from tests.helpers import python

# Prints how many pages were touched anew when a block was used again: inside, and afterwards.
IN_A_THREAD = """
import resource, threading
from stance_jax.runtime import environment
import pyarrow  # Starts a thread, as reading a recipe does.

def fresh_pages():
    for _ in range(2):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        turn, done = threading.Lock(), threading.Barrier(4)

        def use_a_block():
            with turn:
                len(b"x" * 2**27)
            done.wait()  # Threads that live at once may each have another heap.

        threads = [threading.Thread(target=use_a_block) for _ in range(4)]
        for call in threading.Thread.start, threading.Thread.join:
            list(map(call, threads))
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with environment.keeping_freed_memory():
    print(fresh_pages())
print(fresh_pages())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_training_reuses_freed_memory_and_hands_it_back_afterwards():
    inside, afterwards = map(int, python("-c", IN_A_THREAD).stdout.split())
    assert inside < 32 < afterwards  # The block is 64 huge pages.
