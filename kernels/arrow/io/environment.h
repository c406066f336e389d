#ifndef TFDATA_EXT_KERNELS_ARROW_IO_ENVIRONMENT_H_
#define TFDATA_EXT_KERNELS_ARROW_IO_ENVIRONMENT_H_

// The process's environment, safe to read while Python changes it.
//
// Before glibc 2.41, setenv frees the list that getenv may be walking on
// another thread, and the stores' clients call getenv in each request. So the
// list is moved to memory that is never freed, and grows only here.

#include <string>

namespace tfdata_ext {

// Empty if it is not set. From any thread.
std::string Variable(const std::string& name);

// Call this before setenv, which then finds the name and leaves the list where
// it is, or with no `value` before unsetenv. For one thread at a time.
void PrepareToChangeVariable(const std::string& name, const char* value);

}  // namespace tfdata_ext

#endif  // TFDATA_EXT_KERNELS_ARROW_IO_ENVIRONMENT_H_
