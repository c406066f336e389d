#include "kernels/core/table/derivation.h"

#include <map>

#include "kernels/core/base/error.h"

namespace tfdata_ext {
namespace {

auto& Makers() {
  static auto& makers = *new std::map<std::string_view, Derivation::Maker>;
  return makers;
}

}  // namespace

bool Derivation::Register(std::string_view kind, Maker maker) {
  return Makers().emplace(kind, maker).second;
}

std::shared_ptr<const Derivation> Derivation::Make(const Message& message) {
  const std::string& kind = message["kind"].Text();
  const auto found = Makers().find(kind);
  Require(found != Makers().end(), "The plan has \"", kind,
          "\", which this release lacks. Install a newer tfdata_ext.");
  return found->second(message);
}

}  // namespace tfdata_ext
