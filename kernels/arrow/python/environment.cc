#include "kernels/arrow/io/environment.h"

#include "kernels/arrow/python/reply.h"

namespace tfdata_ext {

// Python holds its GIL meanwhile.
PYTHON_FUNCTION void tfdata_ext_prepare_to_change_variable(const char* name,
                                                           const char* value) {
  Replying([&] {
    PrepareToChangeVariable(name, value);
    return Numbers{};
  });
}

}  // namespace tfdata_ext
