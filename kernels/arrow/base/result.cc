#include "kernels/arrow/base/result.h"

#include <memory>
#include <new>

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

}  // namespace

Error ErrorOf(const arrow::Status& status) {
  if (status.detail() && status.detail()->type_id() == kCarriedType)
    return static_cast<const CarriedError&>(*status.detail()).error;
  if (status.IsOutOfMemory()) return OutOfMemoryError();
  return Error(
      status.IsNotImplemented() ? Error::kUnimplemented : Error::kDataLoss,
      status.message());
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
    return Error(Error::kDataLoss, exception.what());
  }
}

arrow::Status StatusCarrying(const Error& error) {
  return arrow::Status(arrow::StatusCode::IOError, error.what(),
                       std::make_shared<CarriedError>(error));
}

}  // namespace tfdata_ext
