"""Every case of the programs in programs/, and what gpuvet must say of its bad run."""

from dataclasses import replace
from typing import Any

from cuda_model import Case, Fault, section

PAGE = 2 << 20
MILLION = 1 << 20


def case(name: str, *faults: Fault, **traits: Any) -> Case:
    return Case(name, faults, **traits)


def outside(access: str, mark: str | None, size: int | None, **more: Any) -> Fault:
    """An access out of bounds; unless it says otherwise, just past the end."""
    return Fault("out-of-bounds", mark, access, size=size, **{"offset": size, **more})


def write(mark: str = "", size: int | None = 1000, **more: Any) -> Fault:
    return outside("write", mark, size, **more)


def read(mark: str | None = "", size: int = 1000, **more: Any) -> Fault:
    return outside("read", mark, size, **more)


def atomic(mark: str = "", size: int = 1000, **more: Any) -> Fault:
    return outside("atomic", mark, size, **more)


def fill(size: int = 1000, **more: Any) -> Fault:
    return write("fill", size, argument=0, width=4, **more)


def fills(*names: str) -> list[Case]:
    return [case(name, fill()) for name in names]


def twins(*names: str, **traits: Any) -> list[Case]:
    """Cases that have no bad run."""
    return [case(name, **traits) for name in names]


def misaligned(access: str, mark: str, offset: int, size: int = 1000, **more: Any) -> Fault:
    return Fault("misaligned", mark, access, offset, size, **more)


def freed(size: int = 1000, **more: Any) -> Fault:
    return Fault("use-after-free", "fill", "write", 0, size, **more)


def freed_twice() -> Fault:
    return Fault("double-free", "", None, 0, 1000, on_host=True)


def copied(access: str, mark: str = "", size: int = 1000, offset: int = 0, **more: Any) -> Fault:
    return outside(access, mark, size, offset=offset, on_host=True, **more)


def leak(mark: str, size: int, **more: Any) -> Fault:
    return Fault("leak", mark, size=size, on_host=True, **more)


def damage(launch: int | None, size: int = 1000, **more: Any) -> Fault:
    """What the guard finds, which has no line."""
    return outside("write", None, size, launch=launch, **more)


def poisoned(launch: int, size: int = 1000, offset: int = 0) -> Fault:
    return Fault("use-after-free", None, "write", offset, size, launch=launch)


def in_heap(
    kind: str,
    mark: str,
    access: str | None,
    offset: int | range | None,
    size: int | None = 40,
    **more: Any,
) -> Fault:
    return Fault(kind, mark, access, offset, size, space="heap", **more)


def guarded(*cases: Case) -> list[Case]:
    return [
        replace(entry, levels=("guard",)) if entry.levels == ("inline",) else entry
        for entry in cases
    ]


def deep(*cases: Case) -> list[Case]:
    return [replace(entry, levels=("deep",), deep=True) for entry in cases]


def floats(start: int, stop: int) -> dict[str, Any]:
    """Every float between two byte offsets is accessed once, in any order."""
    return {"offset": range(start, stop, 4), "count": (stop - start) // 4}


GLOBAL = "Global memory, just outside"
NEIGHBOUR = "Into a neighbouring buffer"
SHARED = "Shared arrays"
LOCAL = "Local arrays"
VARIABLES = "Device and constant variables"
WIDTHS = "Partly outside, by width"
INVALID = "Misaligned, null and wild"
ORIGINS = "Pointers in structs, memory and calls"
LOOPS = "Loops"
FEATURES = "Asynchronous copies, clusters, libraries"
ALLOCATIONS = "Kinds of allocation"
LAUNCHES = "Ways to load and launch"
GRAPHS = "Graphs"
PROCESSES = "Threads and processes"
AFTER_FREE = "Use after free"
FREES = "Double and invalid free"
COPIES = "Copies and fills"
LEAKS = "Leaks"
BUGS = "Kinds of bug from public reports"
HEAP = "The device heap"
POOLS = "A program's own pool, declared with NVTX"
NO_PTX = "Writes by kernels without PTX"
DEEP = "Kernels without PTX, under `--mode deep`"
UNSEEN = "Tensor-core loads; variables in code without PTX"

GUARD: dict[str, Any] = {"levels": ("guard",)}
MIXED: dict[str, Any] = {"levels": ("inline", "guard")}

# fmt: off
CASES = [
    *section(
        "access", GLOBAL,
        case("write_past_end", write("store", argument=0, width=4, memory="device")),
        case("write_before_start", write("store", offset=-4, argument=0)),
        case("read_past_end", read("load", argument=1, width=4)),
        case("read_before_start", read("load", offset=-4, argument=1)),
        case("read_past_end_from_interior_pointer", read("load", argument=1)),
        case("read_only_load", read()),
        case("volatile_load", read()),
        case("atomic_add", atomic("atomic", argument=1)),
        case("compare_and_swap", atomic(width=8)),
        case("reduction", atomic()),
        case("generic_global", write("generic", 256)),
        case("million_threads", fill(**floats(1000, 1000 + 4 * MILLION))),
        case("repeated_launches", fill(count=100)),
        case("two_faults_in_one_kernel",
             read("copy_read", 248, **floats(248, 256)), write("copy_write", 252)),
        case("before_barrier", read(**floats(1000, 1024))),
    ),
    *section("access", NEIGHBOUR, case("write_past_round_size", write("store", 1024))),
    *section(
        "access", SHARED,
        case("generic_shared", write("generic", 256, space="shared")),
        case("shared_write", write(size=128, space="shared")),
        case("shared_read", read(size=192, space="shared")),
        case("shared_read_before_start", read("shared_read", 192, offset=-4, space="shared")),
        case("shared_atomic", atomic(size=192, space="shared")),
        case("dynamic_shared", write(space="shared")),
    ),
    *section(
        "access", LOCAL,
        case("generic_local", write("generic", 256, space="local")),
        case("local_write", write(size=64, space="local")),
        case("local_read", read(size=96, space="local")),
        case("local_read_before_start", read("local_read", 96, offset=-4, space="local")),
    ),
    *section(
        "access", VARIABLES,
        case("device_array", write(size=256)),
        case("constant_array", read(size=64, space="constant")),
    ),
    *section(
        "access", WIDTHS,
        case("write_1_byte", write("copy_write", 63, width=1)),
        case("read_2_bytes", read("copy_read", 127, offset=126, width=2)),
        case("write_4_bytes", write("copy_write", 255, offset=252, width=4)),
        case("read_8_bytes", read("copy_read", 511, offset=504, width=8)),
        case("write_8_byte_vector", write("copy_write", 511, offset=504, width=8), optimised=True),
        case("read_16_byte_vector", read("copy_read", 1023, offset=1008, width=16)),
        case("write_16_byte_vector", write("copy_write", 1023, offset=1008, width=16)),
    ),
    *section(
        "access", INVALID,
        case("misaligned_read", misaligned("read", "load", 2)),
        case("misaligned_vector_write", misaligned("write", "copy_write", 8, width=16)),
        case("misaligned_atomic", misaligned("atomic", "atomic", 1)),
        case("misaligned_shared", misaligned("read", "", 6, 128, space="shared", count=32)),
        case("null_read", Fault("null-access", "load", "read")),
        case("null_write_with_offset", Fault("null-access", "store", "write")),
        case("wild_pointer", Fault("device-fault", "load", "read"), dies=True),
    ),
    *section(
        "origins", ORIGINS,
        case("struct_argument", write(argument=0)),
        case("array_in_argument", write()),
        case("integer_argument", write(argument=0)),
        case("pointer_table", write("table")),
        case("linked_list", read()),
        case("pointer_in_variable", write()),
        case("pointer_in_shared", write()),
        case("swapped_in_loop", write(count=2)),
        case("selected", write()),
        case("passed_to_function", write("put")),
        case("returned_from_function", write()),
        case("recursion", read(size=40)),
        case("function_pointer", write()),
        case("virtual_call", read()),
    ),
    *section(
        "origins", SHARED,
        case("shared_array_passed_to_function", write("put", 128, space="shared")),
    ),
    *section(
        "stored", SHARED,
        case("shared_pointer_table", write("pair", 128, space="shared")),
        case("shared_pointer_table_before_start", write("pair", 192, offset=-4, space="shared")),
        case("row_published_by_another_thread", read("published", 256, space="shared")),
        case("shared_view", write("view", 128, space="shared")),
        case("dynamic_shared_view", write("view", 400, space="shared")),
        case("shared_array_through_function_pointer", write("indirect", 128, space="shared")),
        case("ends_and_shifts"),
    ),
    *section(
        "stored", LOCAL,
        case("local_view", write("view", 64, space="local")),
        case("part_of_local_view", write("view", 64, space="local")),
        case("local_view_in_function", write("view", 80, space="local")),
        case("frames_share_addresses"),
    ),
    *section(
        "origins", LOCAL,
        case("local_array_passed_to_function", write("put", 64, space="local")),
    ),
    *section(
        "origins", INVALID,
        case("null_in_pointer_table", Fault("null-access", "table", "write")),
        case("read_far_into_nothing", read("load_at", offset=1 << 38, argument=1)),
    ),
    *section(
        "origins", NEIGHBOUR,
        case("write_far_into_neighbour", write("store_at", offset=None, argument=0)),
        case("read_far_into_neighbour", read("load_at", offset=None, argument=1)),
        case("far_into_neighbour_in_function", write("put", offset=None)),
        case("far_into_neighbour_through_table", write("table", offset=None)),
    ),
    *section(
        "origins", LOOPS,
        case("loop_unrolled_body", read("unrolled", 1020)),
        case("loop_unrolled_remainder", read("unrolled")),
        case("loop_downward_last", write("downward", offset=-4)),
        case("loop_downward_first", write("downward")),
        case("loop_strided", read("strided", offset=1036)),
        case("loop_negative_stride", read("strided", offset=-40)),
        case("loop_grid_stride", write(size=400000)),
        case("loop_over_pointers", write()),
        case("loop_nested", write()),
        case("loop_with_early_exit", read(size=400)),
        case("loop_with_guarded_access", write()),
        case("loop_with_wrapping_index", write(size=1020)),
    ),
    *section(
        "legal", NEIGHBOUR,
        case("end_pointer", write(size=1024)),
        case("one_based", write(size=1024, offset=-4)),
    ),
    *section(
        "legal", ORIGINS,
        case("realigned_up", write(size=1024, width=16), optimised=True),
        case("pointer_difference", write()),
        *twins(
            "end_pointer_in_memory", "end_pointer_of_variable", "end_pointers_of_arrays",
            "one_based_matrix", "one_based_wide_matrix", "one_based_matrix_shifted_in_kernel",
            "realigned_down", "offset_carried_over", "difference_to_loaded_pointer",
            "tagged_pointers", "pointers_mixed_by_arithmetic", "pointer_through_shuffle",
            "integer_that_looks_like_pointer", "unused_null_and_dangling_arguments",
            "masked_load_and_prefetch", "dynamic_shared_carved_up", "local_struct_read_as_bytes",
            "local_array_indexed_from_middle", "local_arrays_in_separate_scopes",
        ),
    ),
    *section(
        "rounding", LOOPS,
        *twins(
            "product_added_across_gather", "product_subtracted_across_store",
            "product_used_twice", "product_stored_and_added", "difference_of_products",
            "product_used_after_loop", "products_in_loop", "library_functions",
        ),
    ),
    *section(
        "features", FEATURES,
        case("async_copy_source", read("stage", 1008, width=16)),
        case("async_copy_destination", write("stage", 1024, space="shared")),
        case("async_copy_of_part", read("stage", offset=992, width=9)),
        case("async_copy_of_nothing_from_null"),
        case("async_copy_without_size", read("words")),
        case("device_printf_and_assert", read(), partial=True),
        case("texture", write(), partial=True),
        case("matrix_load", partial=True),
        case("grid_constant", write(), partial=True),
    ),
    *section(
        "features", UNSEEN,
        case("tensor_cores", read(size=480), partial=True, unseen=True),
    ),
    *section("features", NO_PTX, case("tensor_core_store", damage(1, 960), partial=True)),
    *section("features", HEAP, case("device_malloc", read(size=40, space="heap", count=250))),
    *section(
        "heap", HEAP,
        case("overflow", write("index_block", 40, space="heap")),
        case("underflow", write("index_block", 40, offset=-4, space="heap")),
        case("overflow_of_a_large_block", write("index_block", 1200000, space="heap")),
        case("overflow_into_another_block", write(size=40, offset=None, space="heap")),
        case("overflow_in_a_later_kernel", write("touch_block", 40, space="heap")),
        case("aligned_new", write(size=256, space="heap", count=8)),
        case("use_after_free_in_one_thread", in_heap("use-after-free", "", "read", 12)),
        case("use_after_free_by_another_thread",
             in_heap("use-after-free", "", "write", range(0, 128, 4), 128, count=32)),
        case("use_after_free_and_reuse", in_heap("use-after-free", "touch_block", "write", 4)),
        case("use_after_free_of_a_large_block",
             in_heap("use-after-free", "touch_block", "write", 4, 5000)),
        case("block_freed_twice", in_heap("double-free", "free_block", None, 0)),
        case("free_of_a_blocks_middle", in_heap("invalid-free", "free_block", None, 16)),
        case("free_of_a_hosts_buffer", in_heap("invalid-free", "free_block", None, None, None)),
        case("blocks_never_freed",
             in_heap("leak", "make_block", None, None, None, count=3, width=120)),
        case("overflow_by_machine_code", damage(2, space="heap"), **MIXED),
        case("many_threads_churn", uncompared=True),
        case("heap_limit_is_the_programs", alone=True),
        case("blocks_of_every_size_are_used_again", alone=True, uncompared=True),
        case("queues_make_room", alone=True),
    ),
    *section(
        "regions", POOLS,
        *fills("into_the_next_region", "region_resized"),
        case("region_given_back", freed()),
        case("pool_given_back", fill(65536), uncompared=True),
    ),
    *section("machine_code", NO_PTX, *guarded(
        case("past_the_end", damage(2, argument=0, width=4)),
        case("one_byte_past_an_odd_end", damage(1, 1001, width=1)),
        case("before_the_start", damage(1, offset=-4, width=4)),
        case("past_a_large_buffer", damage(1, 64 * MILLION, offset=64 * MILLION + 30000, width=32)),
        case("in_every_launch", damage(1, count=3000), uncompared=True),
        case("pointer_in_a_struct", damage(1, argument=1)),
        case("arguments_in_one_buffer", damage(1, argument=0)),
        case("pointer_in_memory_of_few", damage(1)),
        case("pointer_in_memory_of_many", damage(1)),
        case("each_kind_of_memory",
             damage(1, memory="managed"), damage(2, 1004, memory="pinned"),
             damage(3, 1024, memory="device"), damage(4, 1008, memory="stream-ordered")),
        case("write_deep_in_freed_buffer", poisoned(1, 4 * MILLION, 3 * MILLION)),
        case("write_to_freed_through_memory", poisoned(1)),
        case("write_after_free_in_stream", poisoned(1)),
        case("free_overtakes_launch", poisoned(3)),
        case("block_used_again", damage(200, 8 * MILLION)),
        case("churn_on_two_streams", uncompared=True),
        case("churn_beside_the_legacy_stream", uncompared=True),
        case("third_kernel_of_a_graph", damage(3, count=2)),
        case("graph_updated", damage(7)),
        case("graph_node_given_another_buffer", damage(2)),
        case("graph_replayed_after_free", poisoned(2)),
        case("graph_that_allocates", damage(2), levels=("none",), partial=True),
        case("dependent_launch_still_overlaps", damage(2), alone=True),
        case("hundred_thousand_buffers", damage(778), alone=True, uncompared=True),
        case("fault_among_launches", Fault("device-fault", None, launch=2), dies=True),
        case("fault_in_a_graph", Fault("device-fault", None, launch=3), dies=True),
    )),
    *section("machine_code", DEEP, *deep(
        case("deep_read", read(None, launch=2, argument=1, width=4)),
        case("deep_write", damage(1, 4 * MILLION, **floats(4 * MILLION, 4 * MILLION + 24))),
        case("deep_read_after_free", Fault("use-after-free", None, "read", 20, 1000, launch=2)),
        case("deep_read_in_a_graph", read(None, offset=-4, count=2, launch=2)),
        case("deep_null_read", Fault("null-access", None, "read"), dies=True),
    )),
    *section(
        "clusters", FEATURES,
        case("distributed_shared_memory", write(), partial=True),
        case("dependent_launch", write(), partial=True),
        case("tensor_map_copy", partial=True),
    ),
    *section("warpgroup", FEATURES, case("load_beside_product", read(), partial=True)),
    *section(
        "algorithms", FEATURES,
        case("thrust_functor", write(), partial=True),
        case("cub_reduce", read(None, 400012), partial=True),
        *twins("thrust_radix_sort", "thrust_merge_sort", "cub_scan", partial=True),
    ),
    *section(
        "libraries", FEATURES,
        case("cublas", fill(), leaks=True, **MIXED),
        case("cublas_output_too_small", damage(1, 16128), leaks=True, **GUARD),
        case("nvrtc", write()),
    ),
    *section(
        "allocations", ALLOCATIONS,
        case("device", fill(memory="device")),
        case("pitched", fill(2048, memory="device")),
        case("managed", fill(memory="managed")),
        case("pinned", fill(memory="pinned")),
        case("pinned_and_mapped", fill(memory="pinned")),
        case("registered", fill(memory="registered")),
        case("stream_ordered", fill(memory="stream-ordered")),
        case("mapped", fill(PAGE, memory="mapped")),
        case("adjoining_mappings", fill(2 * PAGE)),
        case("mapping_that_grows", fill(2 * PAGE)),
        case("mapping_that_grows_under_graph", fill(2 * PAGE)),
        case("graph_allocation_captured", fill(count=2, memory="graph")),
        case("graph_allocation_node", fill(count=2, memory="graph")),
        case("managed_memory_attached_to_stream"),
        *twins("address_range_queries", "impossible_allocations", levels=()),
        case("pageable_host_memory", alone=True, partial=True),
    ),
    *section("allocations", NEIGHBOUR, case("pool", fill(1024, memory="stream-ordered"))),
    *section(
        "allocations", VARIABLES,
        case("variable", fill(memory="variable")),
        case("managed_variable", write()),
    ),
    *section(
        "lifetimes", AFTER_FREE,
        case("write_after_free", freed(memory="device")),
        case("use_after_allocating_again", freed()),
        case("read_after_free_through_stored_pointer",
             Fault("use-after-free", "", "read", 20, 1000)),
        case("use_after_free_of_managed", freed(memory="managed")),
        case("use_after_free_of_pinned", freed(memory="pinned")),
        case("use_after_async_free", freed(memory="stream-ordered")),
        case("use_after_async_free_and_reuse", freed()),
        case("use_after_free_in_replayed_graph", freed()),
        case("use_after_unmap", freed(PAGE, memory="mapped")),
        *twins("use_after_mapping_again", "free_waits_for_running_work",
               "async_free_behind_pending_kernels"),
        *twins("many_allocations", "quarantine_given_back_to_pool", alone=True),
    ),
    *section(
        "lifetimes", FREES,
        case("double_free", freed_twice()),
        case("double_free_after_reuse", freed_twice()),
        case("double_async_free", freed_twice()),
        case("double_free_of_pinned", freed_twice()),
        case("free_of_interior_pointer", Fault("invalid-free", "", None, 256, 1000, on_host=True)),
        case("free_of_host_pointer", Fault("invalid-free", "", on_host=True)),
        case("free_by_wrong_call", Fault("invalid-free", "", None, 0, 1000, on_host=True)),
    ),
    *section(
        "lifetimes", COPIES,
        case("copy_to_device", copied("write", width=1001)),
        case("copy_to_host", copied("read", offset=800, width=201)),
        case("copy_on_device", copied("read", width=1001)),
        case("copy_async", copied("write", width=1001)),
        case("copy_to_pinned", copied("write", memory="pinned")),
        case("copy_2d", copied("write")),
        case("copy_3d", copied("read")),
        case("copy_to_symbol", copied("read", size=999)),
        case("copy_to_variable", copied("write", memory="variable")),
        case("copy_from_freed", Fault("use-after-free", "", "read", 0, 1000, on_host=True)),
        case("set_bytes", copied("write", width=1001)),
        case("set_words_async", copied("write", width=1004)),
        case("set_2d", copied("write")),
        case("empty_copies_at_the_end", levels=()),
    ),
    *section(
        "lifetimes", LEAKS,
        case("leak_in_loop", leak("", 1000, count=3, memory="device")),
        case("leak_of_each_kind",
             leak("leak_of_managed", 1000, memory="managed"),
             leak("leak_of_pinned", 2000, memory="pinned"),
             leak("leak_of_stream_ordered", 3000, memory="stream-ordered")),
    ),
    *section(
        "launches", LAUNCHES,
        *fills("argument_array", "with_attributes"),
        case("mixed_arguments", write(size=764, argument=3)),
        case("cooperative_at_queried_occupancy", write("cooperative"), partial=True),
        case("cooperative_at_full_occupancy", write("cooperative"), partial=True),
        case("block_at_register_limit", write(size=53 * 4096 - 4), alone=True),
        case("parameters_of_4_kib", write(), partial=True),
        case("five_launches", fill(4, count=3), write("clear", 8, count=2)),
        *twins("parameter_queries", "static_shared_at_limit"),
        case("refused_launches", alone=True),
    ),
    *section("launches", SHARED, case("dynamic_shared_at_limit", write(size=None, space="shared"))),
    *section(
        "launches", NO_PTX,
        case("parameters_at_limit", damage(None), **MIXED),
    ),
    *section(
        "linked", NO_PTX,
        case("device_linked", damage(1), **GUARD),
        case("dynamic_parallelism", **GUARD),
    ),
    *section(
        "graphs", GRAPHS,
        case("captured", fill(count=3)),
        *fills(
            "captured_across_streams", "built_by_hand", "built_from_generic_node", "child_graph",
            "cloned", "node_updated", "executable_node_updated", "executable_updated",
            "queried_and_updated", "allocation_during_capture", "launch_beside_capture",
        ),
        case("buffer_newer_than_graph", write()),
        *twins("captured_but_never_launched", "forbidden_allocation_during_capture"),
    ),
    *section(
        "driver", LAUNCHES,
        *fills(
            "fat_binary_zstd", "fat_binary_lz4", "fat_binary_uncompressed",
            "fat_binary_without_machine_code", "ptx", "module_with_options",
            "module_from_fat_binary_call", "library_kernel", "library_function", "library_module",
            "library_from_file", "enumerated_functions", "launch_with_extra",
            "launch_ex_with_extra", "graph_node_with_extra",
        ),
        case("module_loaded_during_capture", fill(), alone=True),
        case("modules_from_files", fill(count=2)),
        case("two_contexts", fill(count=2)),
        case("module_variable", write("fill_table")),
        *twins("truncated_ptx", "ptx_with_unknown_instruction", "corrupt_fat_binary",
               "not_an_image", partial=True),
    ),
    *section("driver", NO_PTX, case("cubin", damage(1), **GUARD)),
    *section(
        "driver", UNSEEN,
        case("ptx_older_than_machine_code", write("fill_table"), unseen=True, **GUARD),
    ),
    *section(
        "runtime", PROCESSES,
        case("overrun", fill()),
        case("calls_on_default_stream", copied("read", "default_stream_copy")),
        case("many_threads", fill(count=4), alone=True),
        case("device_reset", fill(count=3), alone=True, leaks=True),
        case("several_devices", fill(count=2), alone=True),
        case("fork_before_cuda", fill(count=2), alone=True),
        case("fork_after_cuda", fill(count=2)),
        case("fork_and_exec", fill(count=2)),
        case("exec", fill(count=2), alone=True),
        case("ipc", alone=True, partial=True),
        case("abort_after_fault", fill(), dies=True),
        case("killed_after_fault", fill(), dies=True),
        case("exit_without_waiting", fill(), alone=True, leaks=True),
    ),
    *section("runtime", LOOPS, case("endless_search", read(count=None), dies=True)),
    *section("runtime-per-thread", GRAPHS, case("default_stream_captured", fill())),
    *section(
        "bugs", BUGS,
        case("index_product_wraps", read(size=32768, offset=4 * (4096 - (1 << 32)))),
        case("edge_tile_without_mask", write(size=1920, **floats(1920, 2048))),
        case("width_rounded_to_power_of_two", read("sum_rows", 4000, **floats(4000, 4112))),
        case("full_tile_read_in_pool_slack", read("sum_rows", **floats(1000, 8192))),
        case("padding_slot_as_index", write(size=1024, **floats(-256, 0))),
        case("vector_load_tests_first_element", read(offset=992, width=16)),
        case("vector_store_to_odd_row", misaligned("write", "", 200, width=16)),
        case("histogram_with_too_few_bins", atomic(size=400, space="shared")),
        case("graph_replayed_after_regrowth", freed()),
        case("async_free_overtakes_other_stream", freed()),
        case("read_from_empty_tensor", Fault("null-access", "", "read")),
        case("free_then_destructor", freed_twice()),
    ),
]
# fmt: on

# Cases that need more than a run of each twin, and have tests of their own.
SPECIAL = {
    "driver": ["without_line_information"],
    "machine_code": ["damage_in_running_kernel"],
    "lifetimes": ["count_addresses", "quarantine_given_back"],
    "runtime": ["child_of_ipc", "fault_in_running_kernel"],
}

FAULTY = [entry for entry in CASES if entry.faults]


def built_as(build: str, *names: str) -> list[Case]:
    """The cases of a program, or the named ones, for another build of it: PROGRAM-VARIANT."""
    program = build.split("-", maxsplit=1)[0]
    return [
        replace(entry, program=build)
        for entry in CASES
        if entry.program == program and (not names or entry.name in names)
    ]
