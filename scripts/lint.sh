#!/usr/bin/env bash
# Runs every linter, and fails if any has something to say. clang-tidy needs a finished build, for
# its compile commands and generated headers.
#
# LINT_NODES is the static analyser's budget of steps for each function, which decides the time.
#
# usage: scripts/lint.sh BUILD
. "$(dirname "$0")/common.sh"

build=$1
failed=()
budget=(--extra-arg={-Xclang,-analyzer-config,-Xclang,"max-nodes=${LINT_NODES:-225000}"})

sources() {
    find bench examples include scripts src tests -type f -regextype egrep -regex ".*\.($1)" | sort
}

# Files that need the CUDA toolkit have no compile command without it.
tidy() {
    local file
    for file in $(sources c); do
        if grep -qF "/$file\"" "$build/compile_commands.json"; then
            echo "$file"
        else
            echo "lint: clang-tidy skips $file, which this build does not compile" >&2
        fi
    done | xargs -P "$(nproc)" -n 1 clang-tidy -p "$build" --quiet "${budget[@]}" 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

step() {
    echo "lint: $1"
    "${@:2}" || failed+=("$1")
}

step clang-format clang-format --dry-run -Werror $(sources 'c|h|cc|cpp|cu|cuh|cl|js')
step clang-tidy tidy
# Debian's modules, for a Node that is not Debian's. The type checker finds undefined names.
step eslint env NODE_PATH=/usr/share/nodejs eslint -f unix $(sources js)
step tsc tsc -p src/report/page
step ruff "$(python_with ruff)" -m ruff check $(sources py)
step ruff-format "$(python_with ruff)" -m ruff format --check $(sources py)
step mypy "$(python_with mypy)" -m mypy $(sources py | grep -v '^tests/')

if [ ${#failed[@]} -gt 0 ]; then
    echo "lint: failed: ${failed[*]}" >&2
    exit 1
fi
