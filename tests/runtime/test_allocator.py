import platform

import pytest

from tests.helpers import python

# Prints how many pages were touched anew when a block was used again: inside, and afterwards.
IN_A_THREAD = """
import resource, threading
from stance_jax.runtime import heap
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

with heap.keeping_freed_memory():
    print(fresh_pages())
print(fresh_pages())
"""

# Prints how many places a growing block took. Nothing is written to it.
BESIDE_LASTING_BLOCKS = """
import numpy as np
from stance_jax.runtime import heap

lasting, starts = [], set()
with heap.keeping_freed_memory(), heap.gaps_for_small_blocks():
    for step in range(4):
        block = np.empty(2**29 + step * 2**24, "uint8")
        starts.add(block.ctypes.data)
        lasting.append(np.empty(2**23, "uint8"))
        del block
print(len(starts))
"""

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are its")


def test_a_larger_step_takes_the_memory_of_the_one_before():
    without_gaps = BESIDE_LASTING_BLOCKS.replace(", heap.gaps_for_small_blocks()", "")
    assert int(python("-c", BESIDE_LASTING_BLOCKS).stdout) == 1
    assert int(python("-c", without_gaps).stdout) > 1


def test_training_reuses_freed_memory_and_hands_it_back_afterwards():
    inside, afterwards = map(int, python("-c", IN_A_THREAD).stdout.split())
    assert inside < 32 < afterwards  # The block is 64 huge pages.
