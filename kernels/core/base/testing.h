#ifndef TFDATA_EXT_KERNELS_CORE_BASE_TESTING_H_
#define TFDATA_EXT_KERNELS_CORE_BASE_TESTING_H_

// What the C++ tests need of a framework, so that they build with no download.
// A test file includes this once, and gets its main() from it.

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/base/error.h"

namespace tfdata_ext::testing {

inline std::vector<std::pair<const char*, void (*)()>> tests;

// The message of the Error that `action` throws, or "" if it throws none.
template <typename Action>
std::string ErrorOf(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

inline bool Contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace tfdata_ext::testing

#define TEST(name)                                             \
  void name();                                                 \
  const auto name##_entry =                                    \
      ::tfdata_ext::testing::tests.emplace_back(#name, &name); \
  void name()

#define EXPECT(...)                                                    \
  do {                                                                 \
    if (!(__VA_ARGS__)) {                                              \
      throw std::logic_error(__FILE__ ":" + std::to_string(__LINE__) + \
                             ": expected " #__VA_ARGS__);              \
    }                                                                  \
  } while (false)

int main() {
  int failed = 0;
  for (const auto& [name, test] : tfdata_ext::testing::tests) {
    try {
      test();
    } catch (const std::exception& error) {
      std::cout << "FAILED " << name << ": " << error.what() << "\n";
      ++failed;
    }
  }
  std::cout << tfdata_ext::testing::tests.size() - failed << " passed, "
            << failed << " failed\n";
  return failed > 0 || tfdata_ext::testing::tests.empty();
}

#endif  // TFDATA_EXT_KERNELS_CORE_BASE_TESTING_H_
