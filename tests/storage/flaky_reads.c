// Preloaded, it fails chosen reads of the files that have "flaky" in their path.

#define _GNU_SOURCE
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long reads, first_failed, failed_count, error_number;

// Returns how many reads there have been since the last call.
long fail_reads(long first, long count, long number) {
  first_failed = first, failed_count = count, error_number = number;
  return atomic_exchange(&reads, 0);
}

static int fails(int descriptor) {
  char link[64], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/flaky/"))
    return 0;
  const long index = reads++ - first_failed;
  if (index < 0 || index >= failed_count) return 0;
  errno = error_number;
  return 1;
}

ssize_t read(int descriptor, void* out, size_t size) {
  return fails(descriptor) ? -1 : syscall(SYS_read, descriptor, out, size);
}

ssize_t pread(int descriptor, void* out, size_t size, off_t at) {
  return fails(descriptor) ? -1
                           : syscall(SYS_pread64, descriptor, out, size, at);
}

ssize_t pread64(int descriptor, void* out, size_t size, off_t at) {
  return pread(descriptor, out, size, at);
}
