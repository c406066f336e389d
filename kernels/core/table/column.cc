#include "kernels/core/table/column.h"

#include "kernels/core/base/error.h"

namespace tfdata_ext {

void ThrowChangedData() {
  throw Error(Error::kFailedPrecondition,
              "A table's memory has changed while it was read")
      .Advise("Make the dataset again to read the new contents.");
}

}  // namespace tfdata_ext
