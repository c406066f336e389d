#include "kernels/arrow/io/s3_client.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>
#include <string_view>

#include "arrow/filesystem/s3fs.h"
#include "arrow/util/config.h"
#include "arrow/util/string.h"
#include "arrow/util/thread_pool.h"
#include "arrow/util/uri.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/environment.h"

namespace tfdata_ext {

namespace fs = arrow::fs;

#ifdef ARROW_S3
namespace {

using arrow::Result;
using arrow::Status;
using arrow::internal::AsciiToLower;
using arrow::internal::SplitString;

// Arrow gives a client as many connections as its executor has threads.
constexpr int kConnections = 96;
// The client counts milliseconds in a long.
constexpr double kMaxSeconds = 1e6;

// Enough that one bad page does not restart a long listing. The waiting is left
// to Request, which can stop at any time.
struct FewRetries : fs::S3RetryStrategy {
  bool ShouldRetry(const AWSErrorDetail& error, int64_t retries) override {
    return error.should_retry && retries < 2;
  }
  int64_t CalculateDelayBeforeNextRetry(const AWSErrorDetail&,
                                        int64_t retries) override {
    return 10 << retries;
  }
};

// A URL's options, less those that have been taken out.
class Query {
 public:
  explicit Query(std::string_view text) {
    for (const std::string_view option : SplitString(text, '&')) {
      const size_t equals = std::min(option.find('='), option.size());
      if (!option.empty())
        values_[std::string(option.substr(0, equals))] = option.substr(equals);
    }
  }

  Result<bool> TakeFlag(const std::string& name) {
    const std::string text = AsciiToLower(Take(name).value_or("false"));
    if (text == "true" || text == "1") return true;
    if (text == "false" || text == "0") return false;
    return Status::Invalid(name, " must be true or false, got \"", text, "\"");
  }

  // Negative if it is not given.
  Result<double> TakeSeconds(const std::string& name) {
    const std::optional<std::string> text = Take(name);
    if (!text) return -1;
    char* end;
    const double seconds = std::strtod(text->c_str(), &end);
    if (!*end && seconds > 0 && seconds <= kMaxSeconds) return seconds;
    return Status::Invalid(name, " must be above 0 and at most ", kMaxSeconds,
                           " seconds, got \"", *text, "\"");
  }

  std::string Rest() const {
    std::string rest;
    for (const auto& [name, value] : values_)
      rest += (rest.empty() ? "?" : "&") + name + value;
    return rest;
  }

 private:
  std::optional<std::string> Take(const std::string& name) {
    const auto found = values_.extract(name);
    if (!found) return std::nullopt;
    return found.mapped().substr(!found.mapped().empty());
  }

  std::map<std::string, std::string> values_;  // Each from its "=" on.
};

std::string EitherVariable(const char* lower, const char* upper) {
  const std::string value = Variable(lower);
  return value.empty() ? Variable(upper) : value;
}

// NO_PROXY lists hosts, each with all that are below it.
bool IsExempt(const std::string& host, int port) {
  const std::string list = AsciiToLower(EitherVariable("no_proxy", "NO_PROXY"));
  for (const std::string_view item : SplitString(list, ',')) {
    std::string name = arrow::internal::TrimString(std::string(item));
    if (name == "*") return true;
    name.erase(0, name.find_first_not_of("*."));
    for (const std::string& own : {host, host + ":" + std::to_string(port)}) {
      if (!name.empty() && ("." + own).ends_with("." + name)) return true;
    }
  }
  return false;
}

// Amazon's client, unlike those for GCS and Azure, overrules curl's reading of
// these variables.
Status UseProxy(const std::string& bucket, fs::S3Options* options) {
  const auto with_scheme = [](const std::string& address, std::string scheme) {
    return address.find("://") == address.npos ? scheme + "://" + address
                                               : address;
  };
  const std::string proxy = EitherVariable("https_proxy", "HTTPS_PROXY");
  if (proxy.empty()) return Status::OK();
  arrow::util::Uri endpoint;
  ARROW_RETURN_NOT_OK(endpoint.Parse(
      with_scheme(options->endpoint_override.empty()
                      ? bucket + ".s3." + options->region + ".amazonaws.com"
                      : options->endpoint_override,
                  options->scheme)));
  if (endpoint.scheme() != "https" ||
      IsExempt(AsciiToLower(endpoint.host()), endpoint.port()))
    return Status::OK();
  const auto parsed = fs::S3ProxyOptions::FromUri(with_scheme(proxy, "http"));
  // Arrow's message would repeat any password.
  if (!parsed.ok()) return Status::Invalid("HTTPS_PROXY is not a valid URL");
  options->proxy_options = *parsed;
  if (parsed->port < 0)
    options->proxy_options.port = parsed->scheme == "https" ? 443 : 80;
  return Status::OK();
}

}  // namespace

Result<std::shared_ptr<fs::FileSystem>> OpenS3(const StoreUrl& url,
                                               std::string* base) {
  static const auto* const threads = new std::shared_ptr(
      Unwrap(arrow::internal::ThreadPool::Make(kConnections)));
  Query query(url.options);
  ARROW_ASSIGN_OR_RAISE(const bool is_anonymous, query.TakeFlag("anonymous"));
  ARROW_ASSIGN_OR_RAISE(const bool is_virtual,
                        query.TakeFlag("force_virtual_addressing"));
  ARROW_ASSIGN_OR_RAISE(const double connect_seconds,
                        query.TakeSeconds("connect_timeout"));
  ARROW_ASSIGN_OR_RAISE(const double request_seconds,
                        query.TakeSeconds("request_timeout"));

  ARROW_RETURN_NOT_OK(fs::EnsureS3Initialized());
  ARROW_ASSIGN_OR_RAISE(auto options, fs::S3Options::FromUri(
                                          url.root + "/" + query.Rest(), base));
  if (is_anonymous) options.ConfigureAnonymousCredentials();
  options.force_virtual_addressing = is_virtual;
  options.connect_timeout = connect_seconds;
  options.request_timeout = request_seconds;
  options.retry_strategy = std::make_shared<FewRetries>();
  ARROW_RETURN_NOT_OK(
      UseProxy(url.root.substr(url.root.rfind('/') + 1), &options));
  return fs::S3FileSystem::Make(options, arrow::io::IOContext(threads->get()));
}
#else
arrow::Result<std::shared_ptr<fs::FileSystem>> OpenS3(const StoreUrl&,
                                                      std::string*) {
  return arrow::Status::NotImplemented("This pyarrow was built without S3");
}
#endif

}  // namespace tfdata_ext
