# The everyday commands. CMake does the building; scripts/ does the rest.
#
#   make                      build $(BUILD)/bin/gpuvet
#   make demo                 check a small faulty program
#   make test                 run all tests; ARGS goes to pytest
#   make bench                time the benchmarks beside their peers; ARGS goes to bench/run.py
#   make lint                 run the formatters' checks and the linters
#   make install PREFIX=DIR   install a tree that can be moved; DESTDIR stages it
#   make deb, make wheel      pack that tree into $(DIST); PIP_FLAGS goes to pip
#
# demo, test, bench and lint first install what is missing.

BUILD ?= build
PREFIX ?= /usr/local
DIST ?= dist
WERROR ?= OFF
CMAKE_FLAGS ?=
PYTHON ?= $(firstword $(wildcard .venv/bin/python) python3)
PIP_FLAGS ?=
JOBS ?= $(shell nproc)

export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
MAKEFLAGS += --no-print-directory

define build
@cmake -S . -B "$(BUILD)" -DGPUVET_WERROR=$(WERROR) $(CMAKE_FLAGS) || \
	{ echo "If something is missing, scripts/setup.sh build installs it." >&2; exit 1; }
cmake --build "$(BUILD)" --target all $(1)
endef

.NOTPARALLEL:
.PHONY: all demo test bench lint install deb wheel clean

all:
	$(call build)

demo:
	@bash scripts/setup.sh demo
	$(call build)
	@bash scripts/demo.sh "$(BUILD)"

test:
	@bash scripts/setup.sh test
	$(call build,unit_tests test_programs)
	@bash scripts/test.sh "$(BUILD)" $(ARGS)

bench:
	@bash scripts/setup.sh bench
	$(call build,bench_programs)
	"$(PYTHON)" bench/run.py --build "$(BUILD)" $(ARGS)

lint:
	@bash scripts/setup.sh test lint
	$(call build)
	@bash scripts/lint.sh "$(BUILD)"

install: all
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

deb: all
	umask 022 && cpack --config "$(BUILD)/CPackConfig.cmake" -B "$(BUILD)/deb"
	mkdir -p "$(DIST)" && mv "$(BUILD)"/deb/*.deb "$(DIST)"

wheel: all
	@"$(PYTHON)" -m pip --version >/dev/null || \
		{ echo "A wheel needs pip: sudo apt-get install python3-pip" >&2; exit 1; }
	"$(PYTHON)" -m pip wheel . --no-deps --no-cache-dir --wheel-dir "$(DIST)" $(PIP_FLAGS) \
		--config-settings cmake.source-dir=packaging/wheel \
		--config-settings cmake.define.GPUVET_BUILD="$$(realpath "$(BUILD)")"

clean:
	rm -rf "$(BUILD)"
