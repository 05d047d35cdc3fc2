#!/usr/bin/env bash
# Builds the fuzzers with clang, and runs them all or those named, one on each core.
#
# usage: scripts/fuzz.sh BUILD SECONDS [FUZZER]...   for so long each, going on from earlier runs
#        scripts/fuzz.sh BUILD quick [FUZZER]...     a few seconds in all, and the same each time
#
# SEEDS names a further folder with recordings, snapshots, captures, PTX or images to start from.
. "$(dirname "$0")/common.sh"

# For each fuzzer: its longest input, and its executions in a quick run.
declare -A plans=(
    [recording]="20000 400" [ptx]="8192 500" [snapshot]="3000 800" [suppressions]="4096 1000"
    [image]="16384 5000" [capture]="4096 2000" [eip3155]="3000 2000"
)

[[ ${2:-} =~ ^([1-9][0-9]*|quick)$ ]] || { sed -n '4,5s/^# //p' scripts/fuzz.sh >&2; exit 2; }
build=$1 length=$2
shift 2
[ $# -gt 0 ] || set -- "${!plans[@]}"
for name; do
    [ "${plans[$name]:-}" ] || { echo "fuzz: no fuzzer $name; expected ${!plans[*]}" >&2; exit 2; }
done

[ -e "$build/CMakeCache.txt" ] || cmake -S . -B "$build" -DGPUVET_SANITIZE=ON \
    -DCMAKE_C_COMPILER="$(command -v clang-15 || echo clang)"
cmake --build "$build" --target fuzzers -j "$(nproc)"

work=$build/fuzz
rm -rf "$work/seeds" "$work/quick" "$work"/*.passed
python3 -B tests/fuzz/seeds.py "$work/seeds" "$build"/tests/{fuzz/stored,unit/samples} ${SEEDS:+"$SEEDS"}

fuzz() {
    local name=$1 program=$build/tests/fuzz/fuzz_$1 log=$work/$1.log longest runs
    read -r longest runs <<<"${plans[$name]}"
    local corpus=$work/corpus/$name limit=(-max_total_time="$length" -timeout=10)
    if [ "$length" = quick ]; then
        corpus=$work/quick/$name limit=(-runs="$runs" -seed=1 -reload=0 -use_cmp=0 -timeout=120)
        export GPUVET_FUZZ_FOLDER=$work/quick/$name-files
    fi
    if [ ! -x "$program" ]; then
        echo "fuzz: $name: skipped, since this build has no CUDA support"
        touch "$work/$name.passed"
        return
    fi
    mkdir -p "$corpus"
    if UBSAN_OPTIONS=print_stacktrace=1 "$program" "${limit[@]}" -max_len="$longest" \
        -dict="tests/fuzz/$name.dict" -artifact_prefix="$work/$name-" \
        "$corpus" "$work/seeds/$name" >"$log" 2>&1; then
        sed -nE "s/^#([0-9]+)\sDONE +cov: ([0-9]+).*/fuzz: $name: no fault in \1 runs, \2 edges/p" "$log"
        touch "$work/$name.passed"
    else
        grep -v '^#[0-9]' "$log" | tail -n 60 >&2
        echo "fuzz: $name: FAILED; all of its output is in $log" >&2
    fi
}

started=0
for name; do
    ((started++ < $(nproc))) || wait -n || true
    fuzz "$name" &
done
wait
for name; do
    [ -e "$work/$name.passed" ] || exit 1
done
