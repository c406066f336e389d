#!/usr/bin/env bash
# After `make build`: adds ThreadSanitizer to kernels/core and arrow, and runs the tests of races.
#   run_races.sh PYTHON [arguments of pytest]
set -euo pipefail
cd "$(dirname "$0")/.."
python=$1
shift

# A copy is built, to leave the checkout's library alone.
copied=(README.md pyproject.toml setup.py kernels tests tfdata_ext)
if [[ ! -d build/races ]]; then
  mkdir -p build/races/build
  cp -a build/kernels-* build/races/build # The objects of kernels/ops serve again.
fi
rm -rf "${copied[@]/#/build/races/}"
cp -rp "${copied[@]}" build/races
cd build/races
TFDATA_EXT_SANITIZER=thread "$python" setup.py --quiet build_ext --inplace

# The sanitizer cannot start where addresses are as random as newer kernels make them. Arrow's own
# allocator would hide from it that memory is reused. The servers must not inherit it.
# Other libraries hide their locks from it, so what they free and copy is not watched.
setarch --addr-no-randomize env \
  LD_PRELOAD="$(${CXX:-g++} -print-file-name=libtsan.so)" \
  TSAN_OPTIONS="suppressions=$PWD/tests/races.supp ignore_noninstrumented_modules=1" \
  ARROW_DEFAULT_MEMORY_POOL=system PYTHONPATH="$PWD" \
  "$python" -c 'import os, sys, pytest; del os.environ["LD_PRELOAD"]; sys.exit(pytest.main())' \
  --capture=sys tests/*/test_races.py "$@"
