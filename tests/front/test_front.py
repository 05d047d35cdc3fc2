"""The CUDA front, against a fake driver. The cases are in client/."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from front_runs import FINDING, assert_quiet, column, logged, notes, reasons

KINDS = ["device", "managed", "pinned", "stream-ordered", "pitched"]
LOADS = ["data", "options", "fat", "file", "library", "library-file"]
LOADS += ["library-module", "library-function"]
CHECKED = {"n": "250", "bounds": "0:1000", "table": "1000", "variable": "1000"}


def assert_checked(done, launches):
    assert_quiet(done)
    assert done.json["clean"], done.stderr
    assert done.coverage["inline"] == launches
    seen = [{name: entry.get(name) for name in CHECKED} for entry in logged(done, "launch")]
    assert seen == [CHECKED] * launches


def assert_not_rewritten(done, reason, level="guard"):
    assert_quiet(done)
    assert (done.coverage["inline"], done.coverage[level]) == (0, 1)
    assert level == "guard" or not done.json["clean"]
    assert column(done, "launch", "bounds") == [None]
    assert reason in reasons(done)


# Ways in.


@pytest.mark.parametrize(
    ("client", "way", "stream"),
    [
        ("client-linked", None, "other"),
        ("client-linked-per-thread", None, "per-thread"),
        ("client", "dlsym", "other"),
        ("client", "proc-address", "other"),
        ("client", "proc-address-per-thread", "per-thread"),
    ],
)
def test_each_kind_of_client_and_launch_is_checked(run, client, way, stream):
    done = run("ordinary", client=client, env={"CLIENT_WAY": way})
    assert_checked(done, 5)
    assert column(done, "launch", "stream") == [stream] * 5
    assert column(done, "launch", "index") == list("12345")
    done = run("ordinary bad", client=client, env={"CLIENT_WAY": way})
    assert [finding["call"] for finding in done.findings] == ["cuMemcpyHtoD"]


def test_static_runtime_asks_the_driver_through_the_agent(run):
    """It then gives up, since the fake lacks the driver's private tables."""
    done = run("", client="runtime", env={"FAKE_LOG_REQUESTS": 1}, status=None)
    askers = {request["name"]: request["by"] for request in logged(done, "request")}
    assert {"cuLaunchKernel", "cuLibraryLoadData", "cuMemAlloc"} <= askers.keys()
    assert set(askers.values()) == {"libgpuvet-agent.so"}
    assert not notes(done, "unchecked")
    assert not done.json["checked"]


def test_idle_agent_only_forwards(build, folder):
    env = {**os.environ, "LD_LIBRARY_PATH": str(folder / "driver")}
    plain, preloaded = (
        subprocess.check_output([folder / "client-linked", "ordinary"], env=each, cwd=folder)
        for each in (env, {**env, "LD_PRELOAD": str(build / "lib/gpuvet/libgpuvet-agent.so")})
    )
    assert plain == preloaded
    assert plain.count(b"launch") == 5


def test_library_with_the_drivers_names_is_not_taken_for_the_driver(run):
    assert_checked(run("unopened_behind_shim"), 1)


def test_unknown_version_of_a_launch_call_stops_rewriting(run):
    done = run("launch_by_future_version")
    assert_quiet(done)
    assert column(done, "load", "form") == ["binary"]
    assert "cuLaunchKernel" in notes(done, "unchecked")


def exported_calls(library):
    table = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r"\bcu[A-Z]\w+", table))


def test_every_version_of_a_hooked_call_is_hooked(build, folder):
    cache = (build / "CMakeCache.txt").read_text()
    toolkit = Path(re.search(r"(?m)^CUDA_INCLUDE:PATH=(.*)", cache)[1]).parent
    stub = next(toolkit.glob("lib*/**/stubs/libcuda.so"), None)
    if not stub:
        pytest.skip("the toolkit has no stub of the driver")
    offered = exported_calls(stub)
    hooked = exported_calls(build / "lib/gpuvet/libgpuvet-agent.so")
    plain_names = {name.split("_")[0] for name in hooked}
    missing = {name for name in offered - hooked if name.split("_")[0] in plain_names}
    # First versions that take 32-bit addresses, or only serve contexts that do.
    obsolete = {name for name in missing if f"{name}_v2" in hooked}
    assert missing == obsolete
    assert not any(re.match("cuLaunch(?!HostFunc)", name) for name in offered - hooked)


def test_errno_is_kept(run, tmp_path):
    assert_checked(run("errno_kept", env={"GPUVET_CACHE_DIR": tmp_path}), 1)


def test_launch_in_the_legacy_stream_makes_two_calls_beside_the_programs(run):
    assert column(run("calls_per_launch"), "calls", "count") == ["3"]


def test_failed_call_is_named_as_the_program_wrote_it(run):
    done = run("calls_that_fail")
    assert_quiet(done)
    assert notes(done, "note").startswith("cuMemAlloc failed with ")


# Code.


@pytest.mark.parametrize("image", ["kernels.ptx", "kernels.fatbin"])
@pytest.mark.parametrize("way", LOADS)
def test_driver_is_given_rewritten_code(run, way, image):
    done = run(f"load {way}:{image}")
    assert column(done, "load", "form")[-1] == "rewritten"
    assert_checked(done, 1)


@pytest.mark.parametrize("way", ["data", "file", "library"])
@pytest.mark.parametrize("image", ["kernels.ptx", "kernels.fatbin"])
def test_malformed_image_runs_as_it_was(run, folder, tmp_path, way, image):
    whole = (folder / image).read_bytes()
    is_ptx = image.endswith("ptx")
    broken = whole[: whole.index(b"st.global")] if is_ptx else whole[:16] + b"\xff" * len(whole)
    (tmp_path / image).write_bytes(broken)
    done = run(f"load {way}:{tmp_path / image}")
    assert column(done, "load", "form") == ["ptx" if is_ptx else "binary"]
    assert_not_rewritten(done, "cannot be rewritten")


@pytest.mark.parametrize("way", ["data", "library", "library-file"])
def test_code_that_the_driver_refuses_runs_as_it_was(run, way):
    done = run(f"load_refused {way}:kernels.fatbin")
    assert column(done, "load", "form") == ["rewritten", "binary"]
    assert_not_rewritten(done, "the driver refused the rewritten code")


def test_refused_attempt_leaves_nothing_in_the_programs_log(run):
    assert column(run("log_of_refused_attempt"), "load", "form")[-2:] == ["rewritten", "ptx"]


def test_machine_code_alone_gets_the_guard(run):
    assert_not_rewritten(run("load data:kernels.cubin"), "no PTX")


def test_devices_that_differ_stop_only_libraries_from_being_rewritten(run):
    assert_not_rewritten(
        run("load_on_mixed_devices library:kernels.fatbin"), "differ in architecture"
    )
    assert_checked(run("load_on_mixed_devices data:kernels.fatbin"), 1)


@pytest.mark.parametrize("way", ["data", "library"])
def test_old_driver_runs_code_as_it_was(run, way):
    done = run(f"load {way}:kernels.fatbin", driver="old-driver")
    assert_not_rewritten(done, "older than CUDA 12.5", "none")


def test_old_driver_still_has_its_calls_checked(run):
    done = run("copy_in bad", driver="old-driver")
    assert [finding["kind"] for finding in done.findings] == ["out-of-bounds"]


@pytest.mark.parametrize("way", ["data", "library", "library-function"])
def test_hidden_parameter_is_hidden_from_queries(run, way):
    assert_checked(run(f"parameters {way}"), 1)


def test_handle_may_come_to_stand_for_other_code(run):
    done = run("handles_used_again")
    assert_quiet(done)
    assert column(done, "launch", "bounds") == ["0:1000", None] * 2


def test_code_stays_checked_when_unloading_it_fails(run):
    assert_checked(run("unload_that_fails"), 2)


def test_refused_launch_is_not_counted(run):
    assert_checked(run("launch_that_fails"), 1)


def test_launch_that_is_left_out_checks_nothing(run):
    done = run("ordinary", "--launch-skip=4")
    assert column(done, "launch", "bounds") == ["all"] * 4 + ["0:1000"]
    assert column(done, "launch", "index") == list("00005")


def test_fault_that_the_driver_reports_is_a_finding(run):
    found = [(each["kind"], each["kernel"]) for each in run("device_fault").findings]
    assert found == [("device-fault", "fill")]


def test_cache_spares_the_rewriting_unless_it_is_damaged(run, tmp_path):
    def loads():
        done = run("load data:kernels.ptx", env={"GPUVET_CACHE_DIR": tmp_path})
        assert_checked(done, 1)
        return column(done, "load", "form")

    # Rewriting begins by having the original compiled, to learn its registers.
    assert loads() == ["ptx", "rewritten"]
    assert loads() == ["rewritten"]
    (entry,) = tmp_path.iterdir()
    whole = entry.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole.replace(b"ld.param", b"ld.pxram"), b""):
        entry.write_bytes(damaged)
        assert loads() == ["ptx", "rewritten"]
    assert loads() == ["rewritten"]


@pytest.fixture
def load_many(run, folder, tmp_path):
    """Loads a module of many kernels. Gives the compiler's targets and the last form loaded."""
    more = "".join(f".visible .entry unused{i}()\n{{\nret;\n}}\n" for i in range(200))
    ptx = (folder / "kernels.ptx").read_text() + more

    def load(way="data", target="sm_90", compiler="works"):
        (tmp_path / "many.ptx").write_text(ptx.replace(".target sm_90", f".target {target}"))
        env = {"GPUVET_CACHE_DIR": tmp_path / "cache", "FAKE_COMPILER": compiler}
        done = run(f"load {way}:{tmp_path}/many.ptx", env=env)
        assert_checked(done, 1)
        return column(done, "compile", "for"), column(done, "load", "form")[-1]

    return load


@pytest.mark.parametrize("way", ["data", "library"])
def test_machine_code_of_many_kernels_is_kept_unless_it_is_damaged(load_many, tmp_path, way):
    assert load_many(way) == (["sm_90"], "compiled")
    assert load_many(way) == ([], "compiled")
    (entry,) = (x for x in (tmp_path / "cache").iterdir() if x.read_bytes().startswith(b"//comp"))
    whole = entry.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole.replace(b"ld.", b"lx."), whole[-8:], b""):
        entry.write_bytes(damaged)
        assert load_many(way) == (["sm_90"], "compiled")


def test_machine_code_of_a_library_lasts_until_that_is_unloaded(run, load_many, tmp_path):
    load_many()
    env = {"GPUVET_CACHE_DIR": tmp_path / "cache"}
    done = run(f"library_comes_and_goes {tmp_path}/many.ptx", env=env)
    assert_checked(done, 2)
    assert column(done, "preserved", "starts") == ["//compiled"] * 2


@pytest.mark.parametrize("compiler", ["fails", "errs"])
def test_driver_gets_the_ptx_if_its_compiler_is_of_no_use(load_many, compiler):
    assert load_many(compiler=compiler) == (["sm_90"], "rewritten")


def test_options_and_unusual_targets_are_left_to_the_driver(load_many):
    assert load_many("options") == ([], "rewritten")
    assert load_many(target="sm_90a") == ([], "rewritten")


# Graphs.


def test_capture_survives_the_agents_own_calls_and_sees_todays_bounds(run):
    done = run("captured")
    assert_quiet(done)
    assert done.coverage["inline"] == 2
    seen = [(each["index"], each["table"], each["stale"]) for each in logged(done, "launch")]
    assert seen == [("1", "1000", "0"), ("2", "0", "1")]


def test_node_added_by_hand_is_checked(run):
    assert_checked(run("graph"), 1)


def test_node_whose_arguments_the_device_may_change_is_not_held_to_them(run):
    done = run("graph updatable")
    assert [(each["index"], each["bounds"]) for each in logged(done, "launch")] == [("0", "all")]
    assert done.coverage["none"] == 1
    assert "the device may change" in reasons(done)


@pytest.mark.parametrize("variant", ["device-launch", "other-device"])
def test_graph_that_cannot_be_followed_is_not_called_clean(run, variant):
    done = run(f"graph {variant}")
    assert_quiet(done)
    assert "graph" in notes(done, "unchecked")


@pytest.mark.parametrize("way", ["data", "library-function"])
def test_each_node_gets_the_state_of_its_own_device(run, way):
    done = run(f"graph_on_two_devices {way}")
    assert_quiet(done)
    assert column(done, "launch", "device") == ["0", "1"]
    assert column(done, "launch", "bounds") == ["0:1000"] * 2
    assert "bounds of an earlier time" in notes(done, "unchecked")


# Memory.


@pytest.mark.parametrize("kind", KINDS)
def test_queries_show_neither_red_zones_nor_the_quarantine(run, kind):
    done = run(f"range {kind}")
    assert_quiet(done)
    assert column(done, "launch", "bounds") == ["-8:4088"]


@pytest.mark.parametrize(
    ("case", "kind", "call", "access", "offset"),
    [
        ("double_free", "double-free", "cuMemFree", None, 0),
        ("free_of_interior", "invalid-free", "cuMemFree", None, 8),
        ("free_of_host_memory", "invalid-free", "cuMemFree", None, None),
        ("free_by_wrong_call", "invalid-free", "cuMemFreeHost", None, 0),
        ("free_after_context", "invalid-free", "cuMemFree", None, 0),
        ("frees_race", "double-free", "cuMemFreeAsync", None, 0),
        ("copy_in", "out-of-bounds", "cuMemcpyHtoD", "write", 0),
        ("copy_out", "out-of-bounds", "cuMemcpyDtoH", "read", 900),
        ("copy_across", "out-of-bounds", "cuMemcpyDtoD", "read", 0),
        ("copy_async", "out-of-bounds", "cuMemcpyAsync", "write", 0),
        ("copy_rows", "out-of-bounds", "cuMemcpy2D", "write", 0),
        ("copy_batch", "out-of-bounds", "cuMemcpy3DBatchAsync", "write", 0),
        ("copy_to_variable", "out-of-bounds", "cuMemcpyHtoD", "write", 0),
        ("copy_to_overlapping_imports", "out-of-bounds", "cuMemcpyHtoD", "write", 0),
        ("copy_from_freed", "use-after-free", "cuMemcpyDtoH", "read", 0),
        ("fill_bytes", "out-of-bounds", "cuMemsetD8", "write", -1),
        ("fill_rows", "out-of-bounds", "cuMemsetD2D32", "write", 0),
        ("write_value", "out-of-bounds", "cuStreamWriteValue64", "write", 1000),
    ],
)
def test_faulty_call_is_found_and_its_twin_is_not(run, case, kind, call, access, offset):
    assert_quiet(run(case))
    done = run(f"{case} bad")
    found = [(each["kind"], each["call"], each["access"], each["offset"]) for each in done.findings]
    assert found == [(kind, call, access, offset)]
    assert (done.status, done.json["program_status"]) == (FINDING, 0)


@pytest.mark.parametrize("cap", ["256M", "0"])
@pytest.mark.parametrize("kind", KINDS)
def test_second_free_is_found_with_or_without_a_quarantine(run, kind, cap):
    done = run(f"free_twice {kind}", "--quarantine", cap)
    assert [finding["kind"] for finding in done.findings] == ["double-free"]


def test_leak_is_found_and_its_twin_is_not(run):
    assert_quiet(run("leak", "--leak-check=full"))
    done = run("leak bad", "--leak-check=full")
    assert [(each["kind"], each["size"]) for each in done.findings] == [("leak", 1000)]


@pytest.mark.parametrize("kind", ["device", "managed", "stream-ordered", "pitched"])
def test_quarantine_is_given_back_before_an_allocation_fails(run, kind):
    assert_quiet(run(f"room {kind}"))


def test_allocation_goes_without_zones_sooner_than_fail(run):
    assert_checked(run("no_room_for_zones"), 1)


@pytest.mark.parametrize("kind", KINDS)
def test_free_waits_as_it_would_though_the_block_stays(run, kind):
    assert_quiet(run(f"free_waits {kind}"))


def test_frees_in_the_legacy_stream_share_events_and_still_give_their_memory_back(run):
    assert_quiet(run("legacy_frees_share_events"))


@pytest.mark.parametrize("kind", ["device", "stream-ordered"])
def test_quarantine_keeps_to_its_cap(run, kind):
    done = run(f"quarantine_is_capped {kind}", "--quarantine=16M")
    # Fifteen blocks fit with their red zones, and a stream keeps one more as a spare.
    assert int(column(done, "used", "mebibytes")[0]) == 15 + (kind == "stream-ordered")


@pytest.mark.parametrize(
    "case",
    [
        "room_for_context",
        "quarantine_counts_as_free",
        "pool_destroyed_beside_endless_kernel",
        "free_during_capture",
        "free_after_driver_has_shut_down",
        "address_taken_during_free",
    ],
)
def test_quarantine_changes_nothing_that_the_program_sees(run, case):
    assert_quiet(run(case))


def test_thread_waits_for_another_that_gives_the_quarantine_back(run):
    assert "OUT_OF_MEMORY" not in notes(run("room_for_two_threads"), "note")


def test_addresses_may_be_reserved_again_at_once(run):
    done = run("addresses_taken_during_their_free")
    assert_quiet(done)
    assert column(done, "launch", "bounds") == ["0:4096"]


# Devices, contexts, threads and processes.


def test_each_context_has_its_own_state_and_knows_all_buffers(run):
    done = run("several_contexts")
    assert_checked(done, 6)
    assert column(done, "launch", "device") == list("011011")


def test_stream_decides_the_context(run):
    done = run("stream_of_other_device")
    assert_checked(done, 1)
    assert column(done, "launch", "device") == ["1"]


def test_free_waits_for_its_own_device_alone(run):
    assert_checked(run("free_waits_for_own_device"), 1)
    assert_quiet(run("frees_beside_busy_device", "--quarantine=4M"))


@pytest.mark.parametrize("end", ["destroy", "first-version", "detach", "reset", "release"])
def test_context_may_end_and_its_handles_come_back(run, end):
    done = run(f"contexts_in_turn {end}")
    assert_quiet(done)
    assert column(done, "launch", "table") == ["1000", "1000", None, "1000"] * 2
    assert column(done, "launch", "variable") == ["1000", "1000", None, "1000"] * 2


@pytest.mark.parametrize("end", ["detach", "release"])
def test_context_lasts_while_it_has_a_user(run, end):
    assert_checked(run(f"context_outlives_one_user {end}"), 1)


def test_green_contexts_are_parts_of_the_primary_one(run):
    assert_checked(run("green_contexts"), 4)


def test_block_of_a_dead_context_does_not_break_a_capture(run):
    assert_quiet(run("old_block_leaves_during_capture", "--quarantine=4M"))


def test_program_runs_unchecked_where_checks_cannot_be_set_up(run):
    done = run("setting_up_fails", "--quarantine=0")
    assert column(done, "load", "form") == ["binary"] * 2
    assert (done.findings, done.coverage["none"]) == ([], 2)
    assert "cannot be set up" in notes(done, "loss")


def test_context_may_be_destroyed_while_its_blocks_are_given_back(run):
    assert_quiet(run("context_destroyed_during_release"))


def test_handles_may_come_back_before_the_destroying_call_returns(run):
    assert_checked(run("context_made_during_destroy"), 3)
    done = run("module_loaded_during_destroy")
    assert_quiet(done)
    assert column(done, "launch", "table") == [None, "1000"]


def test_exit_does_not_wait_for_a_thread_that_hangs_in_destroying(run):
    assert_checked(run("exit_during_destroy"), 1)


def test_first_launches_of_two_threads_both_get_the_deeper_stack(run):
    done = run("first_recursive_launches_together")
    assert_quiet(done)
    assert column(done, "launch", "stack") == ["4096"] * 2


def test_first_launches_of_two_threads_both_know_the_variables(run):
    assert_checked(run("first_launches_together"), 2)


@pytest.mark.parametrize("cap", ["256M", "1M"])
def test_many_threads_share_devices_and_make_contexts(run, cap):
    done = run("threads", "--quarantine", cap)
    assert_quiet(done)
    assert done.json["clean"], done.stderr
    assert done.coverage["inline"] == 8 * 60 * 2


@pytest.mark.parametrize(
    ("words", "launches"), [("unopened_fork", 2), ("fork", 2), ("fork exec", 3), ("exec", 2)]
)
def test_checking_goes_on_through_fork_and_exec(run, words, launches):
    done = run(words)
    assert_checked(done, launches)
