"""Steers tests/preload/queue/library.c, whose path is in QUEUE_LIBRARY."""

import ctypes
import os
import threading
import time
from ctypes import c_bool, c_int, c_ulong, c_void_p

from fake_training import wait_for_record, wait_until  # noqa: F401

SIDE_STREAM, OTHER_STREAM, BLOCKING_STREAM = c_void_p(0x5000), c_void_p(0x6000), c_void_p(0x500)

library = ctypes.CDLL(os.environ["QUEUE_LIBRARY"])
library.look_up.restype = c_void_p
driver = ctypes.CDLL("libcuda.so.1")
gate_is_shut = c_bool.in_dll(library, "gate_is_shut")
launches_returned = c_int.in_dll(library, "launches_returned")


def launch(number=1, stream=None, times=1):
    return library.launch(number, stream, times)


def logged(field="log_numbers", kind=c_int):
    return list((kind * c_int.in_dll(library, "log_count").value).in_dll(library, field))


def ran_here():
    """For each launch so far, whether the calling thread gave it to the driver."""
    assert library.synchronize(None) == 0
    return [thread == threading.get_ident() for thread in logged("log_threads", c_ulong)]


def launcher_is_in_use():
    """The caller issues a launch itself if the launcher is asleep, or if a barrier comes first."""
    count = len(logged()) + 50
    launch(times=50)
    wait_until(lambda: len(logged()) == count)
    return not all(ran_here()[-50:])


def block_the_launcher(stream=None):
    """Leaves the launcher in the driver, with a launch of the number 2 queued behind it."""
    is_at_gate = c_bool.in_dll(library, "is_at_gate")
    is_at_gate.value, gate_is_shut.value = False, True
    assert launch(1, stream) == 0

    def is_blocked():
        return is_at_gate.value or launch(-1, stream, times=3)

    wait_until(is_blocked)
    assert launch(2, stream) == 0


def in_thread(call):
    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    return thread


def waits_for_the_queue(call):
    """Makes the call on another thread while the launcher is blocked."""
    block_the_launcher()
    thread = in_thread(call)
    time.sleep(0.1)
    waited = thread.is_alive()
    gate_is_shut.value = False
    thread.join()
    assert library.synchronize(None) == 0
    return waited


def goes_ahead(call):
    block_the_launcher()
    thread = in_thread(call)
    thread.join(20)
    went_ahead = not thread.is_alive()
    gate_is_shut.value = False
    assert library.synchronize(None) == 0
    return went_ahead
