// Preloaded, it binds to 127.0.0.1 what would listen on every interface.
// TensorFlow's servers have no setting for that.

// Under _GNU_SOURCE, bind would take a union of addresses.
#define _DEFAULT_SOURCE
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr* address, socklen_t size) {
  struct sockaddr_in four;
  struct sockaddr_in6 six;
  if (size == sizeof four && address->sa_family == AF_INET) {
    four = *(const struct sockaddr_in*)address;
    if (four.sin_addr.s_addr == INADDR_ANY)
      inet_pton(AF_INET, "127.0.0.1", &four.sin_addr);
    address = (const struct sockaddr*)&four;
  } else if (size == sizeof six && address->sa_family == AF_INET6) {
    six = *(const struct sockaddr_in6*)address;
    if (IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr))
      inet_pton(AF_INET6, "::ffff:127.0.0.1", &six.sin6_addr);
    address = (const struct sockaddr*)&six;
  }
  return syscall(SYS_bind, socket, address, size);
}
