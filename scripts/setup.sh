#!/usr/bin/env bash
# Says what is missing for each JOB, and installs it with apt and pip. If nothing is missing it does
# nothing. It fails only if something that a job cannot do without is still missing afterwards.
# The CUDA toolkit is never installed: without it the build leaves CUDA support out.
#
# usage: scripts/setup.sh [build|demo|test|bench|lint]...     (default: all)
. "$(dirname "$0")/common.sh"

# Jobs that need it, Debian package, and how to tell that it is there. `wanted` is for the tests
# that are skipped without it.
NEEDS='
build            gcc                 has_command cc
build            libc6-dev           has_header stdio.h
build            cmake               has_command cmake
build            ninja-build         has_builder
build            libzstd-dev         has_header zstd.h
build            liblz4-dev          has_header lz4.h
build            libxxhash-dev       has_header xxhash.h
build            libdw-dev           has_header elfutils/libdwfl.h
build            libelf-dev          has_header gelf.h
build            libiberty-dev       has_header libiberty/demangle.h
build            libjansson-dev      has_header jansson.h
build            libsqlite3-dev      has_header sqlite3.h
build            zlib1g-dev          has_header zlib.h
build            liblzma-dev         has_header lzma.h
build            libbz2-dev          has_header bzlib.h
build            opencl-c-headers    has_header CL/cl_layer.h
demo,test,bench  ocl-icd-opencl-dev  has_library libOpenCL.so
demo,test,bench  pocl-opencl-icd     has_pocl
demo,test,bench  clang-15            has_llvm clang-15
demo,test,bench  llvm-15-dev         has_llvm_headers
demo,test        g++                 has_command c++
test             libcmocka-dev       has_header cmocka.h
test,lint,bench  python3             has_command python3
wanted           python3-venv        has_venv
wanted           python3-pyopencl    python_with pyopencl
wanted           clpeak              has_command clpeak
wanted           ffmpeg              has_command ffmpeg
wanted           llvm-spirv-15       has_command llvm-spirv-15
wanted           clblast-tests       has_command clblast_test_xaxpy
wanted           openmpi-bin         has_command mpirun
wanted           gdb                 has_command gdb
wanted           chromium            has_command chromium
wanted           fonts-dejavu-core   has_font
wanted           mandoc              has_command mandoc
wanted           git                 has_command git
wanted           pkg-config          has_command pkg-config
wanted           dpkg-dev            has_command dpkg-shlibdeps
bench            oclgrind            has_simulator
lint             clang-format        has_command clang-format
lint             clang-tidy          has_command clang-tidy
lint             eslint              has_command eslint
lint             node-typescript     has_command tsc
'

has_command() { command -v "$1"; }
has_builder() { has_command ninja || has_command make; }
has_header() { echo "#include <$1>" | cc -E -; }
has_library() { [ -e "$(cc -print-file-name="$1")" ]; }
has_font() { compgen -G '/usr/share/fonts/*/*'; }
has_pocl() { grep -i pocl /etc/OpenCL/vendors/*.icd || has_nvidia_opencl; }
has_nvidia_opencl() { [ -e /dev/nvidiactl ] && grep -i nvidia /etc/OpenCL/vendors/*.icd; }
# NVIDIA's platform needs no LLVM.
has_llvm() { has_command "$1" || has_nvidia_opencl; }
has_llvm_headers() { [ -e "$(llvm-config-15 --includedir)/llvm-c/Core.h" ] || has_nvidia_opencl; }
has_simulator() { has_command oclgrind || has_nvidia_opencl; }
has_venv() { has_python_tools || "$(system_python)" -c 'import ensurepip'; }
has_python_tools() {
    cmp -s scripts/requirements.txt "$VENV/requirements.txt" && "$VENV/bin/python" -c 'import pytest'
}

say() { echo "setup: $*" >&2; }
doing() { [[ " ${jobs[*]} " == *" $1 "* ]]; }

# Prints the missing packages of the jobs that are named.
missing() {
    local users package probe job
    while read -r users package probe; do
        for job in "$@"; do
            if [[ ",$users," == *",$job,"* ]]; then
                $probe >/dev/null 2>&1 </dev/null || echo "$package"
                break
            fi
        done
    done <<<"$NEEDS"
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=120)
    [ "$(id -u)" = 0 ] || command=(sudo "${command[@]}")
    "${command[@]}" "$@" >&2
}

install_packages() {
    if ! has_command apt-get >/dev/null; then
        say "cannot install them: there is no apt-get"
    elif [ "$(id -u)" != 0 ] && ! has_command sudo >/dev/null; then
        say "cannot install them: this is not root, and there is no sudo"
    else
        apt_get update || true
        # One package that this release lacks must not keep the others out.
        if ! apt_get install --no-install-recommends "$@" && [ $# -gt 1 ]; then
            for package; do apt_get install --no-install-recommends "$package" || true; done
        fi
    fi
}

install_python_tools() {
    rm -rf "$VENV"
    "$(system_python)" -m venv --system-site-packages "$VENV" &&
        "$VENV/bin/python" -m pip install -q --no-compile --retries 2 -r scripts/requirements.txt &&
        cp scripts/requirements.txt "$VENV/requirements.txt" && return
    rm -rf "$VENV"
    say "the pinned Python tools could not be installed; looking for the machine's own"
    if doing test && ! python_with pytest >/dev/null; then
        say "missing: python3-pytest"
        install_packages python3-pytest
    fi
}

jobs=("$@")
[ $# -gt 0 ] || jobs=(demo test lint)
for job in "${jobs[@]}"; do
    [[ $job =~ ^(build|demo|test|bench|lint)$ ]] || { say "unknown job '$job'"; exit 2; }
done
jobs+=(build)
extras=()
if doing test || doing lint; then extras=(wanted); fi

packages=$(missing "${jobs[@]}" "${extras[@]}" | xargs)
python_tools=
if [ ${#extras[@]} -gt 0 ] && ! has_python_tools 2>/dev/null; then
    python_tools=$(xargs <scripts/requirements.txt)
fi
[ -n "$packages$python_tools" ] || exit 0

[ -z "$packages" ] || say "missing, to be installed with apt: $packages"
[ -z "$python_tools" ] || say "missing, to be installed with pip in $VENV: $python_tools"
[ -z "$packages" ] || install_packages $packages
[ -z "$python_tools" ] || install_python_tools

lacking=$(
    missing "${jobs[@]}"
    if doing test; then python_with pytest >/dev/null || echo pytest; fi
    if doing lint; then
        for tool in ruff mypy; do python_with $tool >/dev/null || echo $tool; done
    fi
)
if [ -n "$lacking" ]; then
    say "cannot go on without:" $lacking
    exit 1
fi
skipped=$(missing "${extras[@]}" | xargs)
[ -z "$skipped" ] || say "going on without $skipped; tests that need them are skipped"
