#include "kernels/core/base/lendable.h"

#include <atomic>

namespace tfdata_ext {
namespace {

std::atomic<int64_t> lent_bytes = 0;

struct Loan {
  Loan(std::shared_ptr<const void> owner, int64_t bytes)
      : owner(std::move(owner)),
        bytes(bytes),
        fits((lent_bytes += bytes) <= Lendable::kMaxLentBytes) {}
  ~Loan() { lent_bytes -= bytes; }

  const std::shared_ptr<const void> owner;
  const int64_t bytes;
  const bool fits;
};

}  // namespace

std::shared_ptr<const void> Lendable::Borrow() {
  std::lock_guard lock(mutex_);
  if (auto loan = loan_.lock()) return loan;
  // A refusal is asked for again with each batch, so it should cost little.
  if (bytes_ > kMaxLentBytes - lent_bytes) return nullptr;
  const auto loan = std::make_shared<Loan>(owner_, bytes_);
  if (!loan->fits) return nullptr;
  loan_ = loan;
  return loan;
}

}  // namespace tfdata_ext
