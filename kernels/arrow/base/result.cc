#include "kernels/arrow/base/result.h"

#include <memory>
#include <new>
#include <optional>
#include <string_view>

#include "parquet/exception.h"

namespace tfdata_ext {
namespace {

constexpr char kCarriedType[] = "tfdata_ext::Error";

struct CarriedError : arrow::StatusDetail {
  explicit CarriedError(Error error) : error(std::move(error)) {}
  const char* type_id() const override { return kCarriedType; }
  std::string ToString() const override { return error.cause(); }

  const Error error;
};

thread_local std::optional<Error> last_carried;

// Where libparquet refuses a file that may be sound, and restoring won't help.
std::string_view OtherCause(std::string_view message) {
  const bool is_of_deltas =
      message.find("InitHeader EOF") != message.npos ||
      message.find("InitBlock EOF") != message.npos ||
      message.find("delta bit width larger") != message.npos;
  return is_of_deltas ? " (Arrow also says so of 32-bit integers with wider "
                        "deltas, as from DuckDB's parquet_version v2: write "
                        "such a file again without DELTA_BINARY_PACKED)"
                      : "";
}

// Parquet's readers reword some statuses, and keep only their text.
Error DamageUnlessCarried(std::string_view message) {
  if (last_carried && message.find(last_carried->what()) != message.npos)
    return *last_carried;
  return Error(Error::kDataLoss, message, OtherCause(message));
}

}  // namespace

Error ErrorOf(const arrow::Status& status) {
  if (status.detail() && status.detail()->type_id() == kCarriedType)
    return static_cast<const CarriedError&>(*status.detail()).error;
  if (status.IsOutOfMemory()) return OutOfMemoryError();
  if (status.IsNotImplemented())
    return Error(Error::kUnimplemented, status.message());
  return DamageUnlessCarried(status.message());
}

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return OutOfMemoryError();
  } catch (const parquet::ParquetStatusException& exception) {
    return ErrorOf(exception.status());
  } catch (const std::exception& exception) {
    return DamageUnlessCarried(exception.what());
  }
}

arrow::Status StatusCarrying(const Error& error) {
  last_carried = error;
  return arrow::Status(arrow::StatusCode::IOError, error.what(),
                       std::make_shared<CarriedError>(error));
}

}  // namespace tfdata_ext
