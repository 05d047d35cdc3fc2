"""The cases in programs/, and the one finding that each faulty twin must give."""

from unittest.mock import ANY

OVERRUN = {"kind": "out-of-bounds", "access": "write", "count": 1}


def overrun(offset=1000, *, kernel="store", argument="out", of=1000, **more):
    where = {"kernel": kernel, "offset": offset, "buffer.argument": argument, "buffer.size": of}
    return OVERRUN | where | more


def out_of_range(call, access, offset, size):
    facts = {"call": call, "access": access, "offset": offset, "size": size, "buffer.size": 1000}
    return OVERRUN | facts | {"skipped": True}


def stale(kind, **more):
    return {"kind": "use-after-free", "buffer.kind": kind, "count": 1, "skipped": True} | more


def stale_argument(kind):
    return stale(kind, kernel="store") | {"buffer.argument": "out", "buffer.size": 1000}


def twice(kind):
    return {"kind": "double-free", "buffer.kind": kind, "count": 1}


def leak(kind, count=1):
    return {"kind": "leak", "buffer.kind": kind, "count": count}


BUFFER, SVM, IMAGE = "cl-buffer", "cl-svm", "cl-image"
KERNEL, PROGRAM, QUEUE, EVENT = "cl-kernel", "cl-program", "cl-queue", "cl-event"
SMALL = overrun(kernel="small", argument="result")

FAULTS = {
    "past_the_end": overrun(size=4, launch=1),
    "before_the_start": overrun(-4, size=4),
    "one_byte_past_an_odd_size": overrun(1001, kernel="store_bytes", of=1001, size=1),
    "four_kib_past_the_end": overrun(4096, of=4),
    "four_kib_before_the_start": overrun(-4096, of=4),
    "copy_of_one_red_zone_to_another": overrun(kernel="copy"),
    "same_buffer_twice": overrun(kernel="axpy", argument="y"),
    "guard_ignores_work_per_thread": overrun(4000, kernel="axpy", argument="y", of=4000, size=2144),
    "tenth_argument": overrun(kernel="many", argument="last"),
    "three_of_six_launches": overrun(count=3, launch=2),
    "task": overrun(),
    "cloned_kernel": overrun(),
    "last_sub_buffer": overrun(),
    "pinned_buffer_without_host_access": overrun(),
    "svm_past_the_end": overrun(),
    "svm_from_an_end_pointer": overrun(-4),
    "svm_through_a_stored_pointer": overrun(kernel="follow", argument=None),
    "program_without_options": SMALL,
    "linked_program": OVERRUN | {"kernel": "small", "buffer.argument_index": 0},
    "program_from_a_binary": OVERRUN | {"kernel": "small", "buffer.argument_index": 0},
    # Ordering
    "seen_by_finish": overrun(),
    "seen_by_a_wait": overrun(),
    "seen_by_a_blocking_read": overrun(),
    "seen_by_polling": overrun(),
    "seen_from_another_queue": overrun(),
    "seen_by_a_callback": overrun(),
    "seen_at_exit": overrun(launch=2),
    "behind_a_user_event": overrun(),
    "overtaking_on_another_queue": overrun(launch=2),
    "out_of_order_chain": overrun(launch=3),
    "out_of_order_overtaking": overrun(launch=2),
    "many_threads": overrun(count=100),
    # Lifetimes
    "launch_after_release": stale_argument(BUFFER),
    "launch_after_release_and_reuse": stale_argument(BUFFER),
    "argument_set_after_release": stale_argument(BUFFER),
    "host_buffer_after_release": stale_argument(BUFFER),
    "sub_buffer_after_release": stale_argument(BUFFER),
    "read_after_release": stale(BUFFER, call="clEnqueueReadBuffer", access="read", offset=8),
    "kernel_after_release": stale(KERNEL, call="clEnqueueNDRangeKernel"),
    "queue_after_release": stale(QUEUE, call="clEnqueueBarrier"),
    "event_after_release": stale(EVENT, call="clWaitForEvents"),
    "svm_launch_after_free": stale_argument(SVM),
    "svm_launch_after_an_enqueued_free": stale_argument(SVM),
    "svm_fill_after_free": stale(SVM, call="clEnqueueSVMMemFill", access="write", size=16),
    "release_and_then_the_destructor": twice(BUFFER),
    "more_releases_than_retains": twice(BUFFER),
    "kernel_released_twice": twice(KERNEL),
    "program_released_twice": twice(PROGRAM),
    "queue_released_twice": twice(QUEUE),
    "event_released_twice": twice(EVENT),
    "svm_freed_twice": twice(SVM),
    "svm_freed_from_the_middle": {"kind": "invalid-free", "offset": 8, "call": "clSVMFree"},
    "leaked_buffer": leak(BUFFER) | {"size": 1000},
    "leaked_svm": leak(SVM) | {"size": 1000},
    "leaked_kernel": leak(KERNEL),
    "leaked_program": leak(PROGRAM),
    "leaked_queue": leak(QUEUE),
    "leaked_events": leak(EVENT, 20),
    # Transfers
    "read_too_far": out_of_range("clEnqueueReadBuffer", "read", 100, 901),
    "write_too_far": out_of_range("clEnqueueWriteBuffer", "write", 100, 901),
    "write_at_a_negative_offset": out_of_range("clEnqueueWriteBuffer", "write", -4, 8),
    "copy_from_too_far": out_of_range("clEnqueueCopyBuffer", "read", 101, 900),
    "copy_to_too_far": out_of_range("clEnqueueCopyBuffer", "write", 101, 900),
    "fill_too_far": out_of_range("clEnqueueFillBuffer", "write", 100, 901),
    "fill_beyond_a_sub_buffer": out_of_range("clEnqueueFillBuffer", "write", 100, 901),
    "map_too_far": out_of_range("clEnqueueMapBuffer", "write", 100, 901),
    "read_a_row_too_many": out_of_range("clEnqueueReadBufferRect", "read", 180, 920),
    "write_a_row_too_many": out_of_range("clEnqueueWriteBufferRect", "write", 180, 920),
    "copy_a_row_too_many": out_of_range("clEnqueueCopyBufferRect", "write", 180, 920),
    "image_to_a_short_buffer": out_of_range("clEnqueueCopyImageToBuffer", "write", 44, 960),
    "read_beyond_an_image": OVERRUN | {"access": "read", "buffer.kind": IMAGE},
    "svm_copy_too_far": out_of_range("clEnqueueSVMMemcpy", "write", 100, 901),
    "svm_map_too_far": out_of_range("clEnqueueSVMMap", "write", 100, 901),
}

# The faults above that red zones find. Inline checks count accesses, and not launches or bytes.
KERNEL_FAULTS = [name for name, facts in FAULTS.items() if "kernel" in facts and "access" in facts]
INLINE_DIFFERENCES = {
    "copy_of_one_red_zone_to_another": {"access": "read", "buffer.argument": "in"},
    "guard_ignores_work_per_thread": {"size": 4, "count": 536, "offset": ANY},
    "same_buffer_twice": {"count": 250, "offset": ANY},
}

LEGAL = [
    "aligned_svm",
    "attributes_survive",
    "buffer_queries",
    "build_queries",
    "cancelled_launch",
    "destructor_callback",
    "discarded_contents",
    "errno_is_kept",
    "failing_calls",
    "fork_with_a_launch_pending",
    "launch_events",
    "objects_from_queries",
    "odd_arguments",
    "rectangles_within_a_buffer",
    "reference_counts",
    "release_while_in_use",
]

# Legal too, but with something that gpuvet must say it did not check.
UNCHECKED = {
    "command_buffer": "the launches in a command buffer are not checked",
    "exit_behind_a_user_event": "a launch had not finished when the program exited",
    "image_over_a_buffer": "`picture` of read_pixels is an image",
    "native_kernel": "native kernels are not checked",
}
UNCHECKED_BY_GUARD = {
    "host_pointer": "a CL_MEM_USE_HOST_PTR buffer cannot have red zones",
    "sub_buffer_in_the_middle": "`out` of store is a sub-buffer",
}


def access(how, space, name, offset=256, of=256, item=63):
    """A fault that only inline checks find."""
    place = {"buffer.argument": name, "buffer.size": of, "offset": offset, "thread": [item, 0, 0]}
    return {"kind": "out-of-bounds", "access": how, "space": space} | place


READ_IN = access("read", "global", "in")
WRITE_OUT = access("write", "global", "out")

# The kernels of accesses.cl. Where a compiler splits an access, only its last part is at fault.
ACCESSES = {
    "read_past": READ_IN | {"size": 4, "count": 1, "skipped": True},
    "read_before": access("read", "global", "in", -4, item=0),
    "far_write": access("write", "global", "out", (4 << 32) + 28, item=7),
    "constant_argument": access("read", "constant", "table"),
    "constant_array": access("read", "constant", "primes", 32, 32),
    "local_argument": access("write", "shared", "scratch"),
    "local_array": access("read", "shared", "left"),
    "private_array": access("read", "local", "own", 32, 32),
    "selected": READ_IN,
    "swapped_in_a_loop": access("read", "shared", "scratch"),
    "walked": READ_IN,
    "passed": READ_IN,
    "private_passed": access("write", "local", "cells", 24, 24),
    "in_a_struct": READ_IN,
    "through_an_integer": READ_IN,
    "stored_in_a_table": READ_IN,
    "vector_load": access("read", "global", "in", 244) | {"size": 16},
    "vector_store": access("write", "global", "out", 248, item=20) | {"size": 12},
    "half_load": READ_IN | {"size": 2},
    "half_store": WRITE_OUT | {"size": 2},
    "global_atomic": access("atomic", "global", "out"),
    "local_atomic": access("atomic", "shared", "scratch"),
    "struct_copy": access("read", "global", "in", item=15) | {"size": 16},
    "second_result": WRITE_OUT,
    "async_read": access("read", "global", "in", 4, item=0) | {"size": 256},
    "async_write": access("write", "global", "out", 8, item=0) | {"size": 252},
}
# PTX has no names for private arrays, and has these accesses in pieces.
IN_PTX = {
    "private_array": {"buffer.argument": None},
    "private_passed": {"buffer.argument": None},
    "vector_load": READ_IN | {"size": 4},
    "vector_store": {"offset": 256, "size": 4},
    "struct_copy": {"size": 4, "offset": ANY},
    "async_read": READ_IN | {"size": 4},
    "async_write": access("write", "global", "out", item=31) | {"size": 4},
}

READER = READ_IN | {"kernel": "reader", "source.text": "out[id] = in[id + shift];"}
INLINE_FAULTS = {
    "read_past_a_sub_buffer": READ_IN,
    "read_before_a_sub_buffer": ACCESSES["read_before"],
    "read_past_host_memory": READ_IN,
    "read_through_null": {"kind": "null-access", "count": 64, "buffer.argument": "in"},
    "read_in_a_linked_library": READ_IN | {"source.line": 6},
    "read_after_a_line_directive": READER | {"source.file": ANY, "source.line": 42},
    "read_after_a_second_build": READ_IN | {"launch": 2},
    "read_after_a_build_with_a_callback": READER | {"source.file": "<source>", "source.line": 3},
    "read_in_two_dimensions_with_an_offset": READ_IN
    | {"block": [1, 3, 0], "thread": [3, 1, 0]}
    | {"detail": "that is the work-item with the global id (17,27,0)"},
    "svm_freed_behind_a_stored_pointer": stale(SVM, launch=2, access="write", offset=0),
    "svm_in_a_struct": READ_IN | {"buffer.kind": SVM, "buffer.argument": ANY},
}

# These have tests of their own.
OTHERS = ["given_part", "given_source", "many_launches", "named_kernels", "read_in_a_saved_binary"]
