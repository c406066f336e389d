# The instrumented builds of the layers that need no TensorFlow, for `make sanitize` and
# `make fuzz`. PYARROW is the folder of the pyarrow package.

FUZZ_CXX ?= clang++
FUZZ_SECONDS ?= 60

FLAGS := -I. -O1 -g1 -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS -pthread \
	-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
sources = $(filter-out %_test.cc %_fuzzer.cc,$(wildcard kernels/$(1)/*.cc))

.PHONY: sanitize fuzz
.SECONDARY:
.DELETE_ON_ERROR:

SANITIZE := build/sanitize
CORE := $(patsubst %.cc,$(SANITIZE)/%.o,$(call sources,core))
ARROW := $(patsubst %.cc,$(SANITIZE)/%.o,$(call sources,arrow))
ARROW_LIBRARIES := $(foreach name,parquet arrow,$(firstword $(wildcard $(PYARROW)/lib$(name).so.*)))
TESTS := $(patsubst %.cc,$(SANITIZE)/%,$(wildcard kernels/core/*_test.cc kernels/arrow/*_test.cc))

# Arrow's default allocator would hide its buffers from AddressSanitizer.
sanitize: $(TESTS)
	@failed=0; for test in $^; do \
		echo $$test; \
		ARROW_DEFAULT_MEMORY_POOL=system UBSAN_OPTIONS=print_stacktrace=1 $$test || failed=1; \
	done; exit $$failed

$(SANITIZE)/kernels/core/%.o: LAYER_FLAGS := -std=c++17
$(SANITIZE)/kernels/arrow/%.o: LAYER_FLAGS := -std=c++20 -DNDEBUG -isystem $(PYARROW)/include
$(ARROW): $(ARROW_LIBRARIES)
$(SANITIZE)/%.o: %.cc tools/native.mk
	@mkdir -p $(@D) && echo "compile $<"
	@$(CXX) $(FLAGS) $(LAYER_FLAGS) -MMD -MP -c $< -o $@

$(SANITIZE)/kernels/core/%_test: $(SANITIZE)/kernels/core/%_test.o $(CORE)
	@$(CXX) $(FLAGS) $^ -o $@

$(SANITIZE)/kernels/arrow/%_test: $(SANITIZE)/kernels/arrow/%_test.o $(ARROW) $(CORE)
	@$(CXX) $(FLAGS) $^ $(ARROW_LIBRARIES) -Wl,-rpath,$(PYARROW) -o $@

FUZZ := build/fuzz
FUZZ_CORE := $(patsubst %.cc,$(FUZZ)/%.o,$(call sources,core))
FUZZERS := $(patsubst %.cc,$(FUZZ)/%,$(wildcard kernels/core/*_fuzzer.cc))

# A fuzzer keeps its corpus between runs, and writes an input that fails beside it.
fuzz: $(FUZZERS)
	$(if $^,,$(error No file matches kernels/core/*_fuzzer.cc))
	@for fuzzer in $^; do \
		mkdir -p $$fuzzer.corpus && \
		$$fuzzer -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$$fuzzer. $$fuzzer.corpus || exit; \
	done

$(FUZZ)/%.o: %.cc tools/native.mk
	$(if $(shell command -v $(FUZZ_CXX)),,$(error \
		Fuzzing needs $(FUZZ_CXX). Run `apt install clang libclang-rt-dev`, or set FUZZ_CXX))
	@mkdir -p $(@D) && echo "compile $<"
	@$(FUZZ_CXX) $(FLAGS) -std=c++17 -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(FUZZ)/%_fuzzer: $(FUZZ)/%_fuzzer.o $(FUZZ_CORE)
	@$(FUZZ_CXX) $(FLAGS) -fsanitize=fuzzer $^ -o $@

-include $(wildcard $(SANITIZE)/kernels/*/*.d $(FUZZ)/kernels/*/*.d)
