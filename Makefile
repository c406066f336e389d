# Each target installs what it needs into $(VENV). `make` lists the targets.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

# The folder of public Arrow and Parquet files. The tests that read them skip without it.
TFDATA_EXT_TEST_DATA ?= $(wildcard ../shared/data)
ifneq ($(TFDATA_EXT_TEST_DATA),)
override TFDATA_EXT_TEST_DATA := $(abspath $(TFDATA_EXT_TEST_DATA))
export TFDATA_EXT_TEST_DATA
endif

CXX_FILES := $(wildcard kernels/*/*/*.cc kernels/*/*/*.h)
BAZEL := TFDATA_EXT_PYTHON=$(BIN)/python tools/bazel/run
THREADED_TESTS = $(shell grep -lE 'thread|async|Workers' kernels/core/*/*_test.cc | sed -E 's|(.*)/(.*)\.cc|//\1:\2|')
FUZZ_SECONDS ?= 60
TARGETS ?= //...
BAZEL_COMMAND ?= test
# Many tests wait, for a server or for a process to end, so three keep two cores busy.
WORKERS := --numprocesses=3 --dist=worksteal
installed = $(1:%=$(VENV)/.installed-%)

.PHONY: help build packages servers test lint format demo bench bazel-test sanitize bazel-sanitize
.PHONY: races fuzz test-older clean
# Two pips must not write to one environment. The compilers still run in parallel.
.NOTPARALLEL:

help:
	@sed -n 's/^\([a-z%-]*\):.*## /\1\t/p' Makefile | expand -t 16

build: $(call installed,build) ## Compile the kernels into tfdata_ext/
	$(BIN)/python setup.py --quiet build_ext --inplace

packages: $(call installed,build test demo-data) ## Install the Python packages that the tests need

servers: ## Install MinIO and Azurite, which the tests and benchmarks of object stores start
	tools/install_servers.sh

test: build servers packages ## Run the Python tests (ARGS go to pytest)
	$(BIN)/python -m pytest $(WORKERS) $(ARGS)

lint: $(call installed,lint) ## Check format, style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	@$(BIN)/clang-format --dry-run --Werror $(CXX_FILES) && echo "clang-format: no changes"

format: $(call installed,lint) ## Format the Python and the C++
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CXX_FILES)

demo: build $(call installed,demo-data) ## Train and export a recommender on real data
	$(BIN)/python -m examples.recommender --out out/movies

bench: build servers $(call installed,test) ## Time each workload beside its peers (ARGS go to it)
	$(BIN)/python -m benchmarks $(ARGS)

bazel-test: servers packages ## Build with Bazel, and run the C++ and Python tests
	$(BAZEL) $(BAZEL_COMMAND) $(ARGS) -- $(TARGETS)

sanitize: races bazel-sanitize ## Run the next two

bazel-sanitize: $(call installed,build) ## Run the C++ tests under ASan, UBSan and ThreadSanitizer
	$(BAZEL) $(BAZEL_COMMAND) --config=asan //kernels/core/... //kernels/arrow/... --build_tests_only
	$(BAZEL) $(BAZEL_COMMAND) --config=tsan $(THREADED_TESTS)

races: build servers $(call installed,test) ## Share datasets among threads, under ThreadSanitizer
	tools/run_races.sh $(BIN)/python $(ARGS)

fuzz: $(call installed,build) ## Run each fuzzer for FUZZ_SECONDS (needs clang with libFuzzer)
	$(BAZEL) test --config=fuzz //kernels/core/... --test_arg=-max_total_time=$(FUZZ_SECONDS)

check-%: $(call installed,test) ## Install a wheel, sdist or git URL in a new environment, and train
	$(BIN)/python tools/check_install.py $*

# A copy is built, to leave the checkout's library alone. Its package is then removed, so that the
# tests import the installed one.
OLDER := $(VENV)-older
COPIED := CHANGELOG.md README.md pyproject.toml setup.py benchmarks docs examples kernels requirements \
  tests tfdata_ext
test-older: servers ## Build against requirements/older.txt without isolation, and test (ARGS go to pytest)
	$(PYTHON) -m venv $(OLDER)
	$(OLDER)/bin/pip install --quiet --requirement requirements/older.txt $$(grep '^[a-z]' requirements/test.txt)
	$(OLDER)/bin/pip install --quiet --no-deps --requirement requirements/demo-data.txt
	mkdir -p build/older && rm -rf $(COPIED:%=build/older/%)
	cp -rp $(COPIED) build/older
	$(OLDER)/bin/pip install --quiet --force-reinstall --no-deps --no-build-isolation build/older/
	rm -r build/older/tfdata_ext
	cd build/older && $(abspath $(OLDER))/bin/python -m pytest $(WORKERS) $(ARGS)

clean: ## Remove what the builds made, but keep the environment
	rm -rf build dist bazel-* *.egg-info tfdata_ext/libtfdata_ext.so tfdata_ext/built_for.json

# pip is the last thing that venv makes, so a half-made environment is made again.
$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(call installed,test): requirements/build.txt
$(call installed,demo-data): PIP_FLAGS := --no-deps
$(VENV)/.installed-%: requirements/%.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --requirement requirements/$*.txt
	@touch $@
