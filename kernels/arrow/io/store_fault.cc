#include "kernels/arrow/io/store_fault.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include "arrow/util/io_util.h"
#include "kernels/arrow/io/environment.h"

namespace tfdata_ext {
namespace {

constexpr char kUnanswered[] = "the store does not answer (";
constexpr char kForeign[] = "its endpoint does not answer as a store does (";
constexpr size_t kMaxReasonBytes = 400;

// The store's own words, without the key, which could hold any of them.
std::string Reason(const arrow::Status& status) {
  std::string text = WithoutSecrets(status.message());
  for (const char* start :
       {"AWS Error ", "Azure Error: ", "google::cloud::Status("}) {
    if (const size_t at = text.find(start); at != text.npos) text.erase(0, at);
  }
  if (const size_t at = text.find(" error_info={"); at != text.npos)
    text.replace(at, text.npos, ")");
  std::replace(text.begin(), text.end(), '\n', ' ');
  text.resize(std::min(text.size(), kMaxReasonBytes));
  return text.substr(0, text.find_last_not_of(". ") + 1);
}

bool HasAny(const std::string& text,
            std::initializer_list<const char*> phrases) {
  return std::ranges::any_of(phrases, [&](const char* phrase) {
    return text.find(phrase) != text.npos;
  });
}

const char* CredentialsAdvice(StoreUrl::Kind kind) {
  switch (kind) {
    case StoreUrl::kS3:
      return "Check the region, and the credentials in AWS_ACCESS_KEY_ID and "
             "AWS_SECRET_ACCESS_KEY or in AWS_PROFILE, which may have expired.";
    case StoreUrl::kGcs:
      return "Check GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth "
             "application-default login`.";
    default:
      return "Check AZURE_STORAGE_SAS_TOKEN, or AZURE_TENANT_ID, "
             "AZURE_CLIENT_ID and AZURE_CLIENT_SECRET, or run `az login`.";
  }
}

// The reply's HTTP status, where the client of S3 or Azure gives it, or else 0.
int HttpStatus(const std::string& reason) {
  for (const std::string_view before : {"(HTTP status ", "] "}) {
    if (const size_t at = reason.find(before); at != reason.npos)
      return std::atoi(reason.substr(at + before.size(), 3).c_str());
  }
  return 0;
}

const char* EndpointAdvice(const StoreUrl& url, const std::string& reason) {
  if (reason.find("certificate") != reason.npos ||
      reason.find("CA cert") != reason.npos) {
    return "Check the endpoint. To trust its certificate, name the file of its "
           "authority in SSL_CERT_FILE before Python starts.";
  }
  if (url.kind == StoreUrl::kS3 &&
      HasAny(reason, {"Operation too slow", "Timeout was reached"})) {
    return "Check the endpoint and the network, and try again. If the store is "
           "slow, add request_timeout=60 or connect_timeout=10 to the URL.";
  }
  if (Store::Of(url).has_answered) return "Check the network, and try again.";
  return url.kind == StoreUrl::kAzure
             ? "Check the endpoint and the network, and try again. Only a "
               "store with no TLS takes enable_tls=false."
             : "Check the endpoint and the network, and try again. Only a "
               "store with no TLS takes scheme=http.";
}

// The clients report this as a failure to connect.
bool IsOutOfDescriptors() {
  const int descriptor = open("/", O_PATH | O_CLOEXEC);
  if (descriptor < 0) return errno == EMFILE || errno == ENFILE;
  close(descriptor);
  return false;
}

}  // namespace

// Azure's messages quote the request's URL, with its signature.
std::string WithoutSecrets(std::string text) {
  for (size_t at = 0; (at = text.find("sig=", at)) != text.npos;) {
    at += 4;
    text.replace(at, text.find_first_of("&' \n", at) - at, "...");
  }
  for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                           "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET"}) {
    const std::string secret = Variable(name);
    // A shorter one is a placeholder, and would match ordinary words.
    if (secret.size() < 8) continue;
    for (size_t at; (at = text.find(secret)) != text.npos;)
      text.replace(at, secret.size(), "...");
  }
  return text;
}

// Arrow gives nearly all of these as IOError, so only the words tell them
// apart.
Error StoreFault(const StoreUrl& url, const arrow::Status& status) {
  const std::string reason = Reason(status);
  const auto says = [&](std::initializer_list<const char*> phrases) {
    return HasAny(reason, phrases);
  };
  const int number = arrow::internal::ErrnoFromStatus(status);
  const int http = HttpStatus(reason);
  if (status.IsOutOfMemory()) return OutOfMemoryError();

  if (says({"Error NO_SUCH_BUCKET", "[ContainerNotFound]"}) ||
      (reason.starts_with("Bucket '") && reason.ends_with("not found"))) {
    return NoBucketError(url);
  }
  if (http == 404 || number == ENOENT || number == ENOTDIR ||
      number == EISDIR || reason.starts_with("No such file or directory") ||
      reason.starts_with("Not a regular file") ||
      reason.starts_with("Cannot open directory") ||
      says({"Error NO_SUCH_KEY", "Error RESOURCE_NOT_FOUND",
            "Status(NOT_FOUND"})) {
    return Error(Error::kNotFound, "there is no such object")
        .At(url.text)
        .Advise("Check the URL, or put the object back.");
  }
  // Credentials that have worked are more likely cut off from their issuer than
  // withdrawn, unless it says so.
  const bool lacks_token =
      says({"Could not create a OAuth2", "Failed to get token",
            "GetToken(): ", "didn't get the token"});
  if (lacks_token && Store::Of(url).has_answered &&
      !HasAny(status.message(), {"invalid_grant", "invalid_client"})) {
    return Error(Error::kUnavailable, "its token cannot be renewed (", reason,
                 ")")
        .At(url.text)
        .Advise("Check the network and the credentials, and try again.");
  }
  // S3 refuses an expired token with 400, and a reply to HEAD has no body.
  if (http == 401 || http == 403 || lacks_token ||
      says({"Error ACCESS_DENIED", "Error SIGNATURE_DOES_NOT_MATCH",
            "Error INVALID_ACCESS_KEY_ID", "Error INVALID_SIGNATURE",
            "Error INVALID_CLIENT_TOKEN_ID", "Error MISSING_AUTHENTICATION",
            "Error REQUEST_EXPIRED", "Error REQUEST_TIME_TOO_SKEWED",
            "ExpiredToken", "InvalidToken", "status 400) during HeadObject",
            "Status(PERMISSION_DENIED", "Status(UNAUTHENTICATED"})) {
    return Error(Error::kPermissionDenied, "access is denied (", reason, ")")
        .At(url.text)
        .Advise(CredentialsAdvice(url.kind));
  }
  if (status.IsInvalid() || status.IsNotImplemented() || status.IsKeyError() ||
      http == 301 || http == 400 || says({"A region must be set"})) {
    return Error(Error::kInvalidArgument, reason)
        .At(url.text)
        .Advise("Check the URL and its options, such as region and scheme.");
  }
  if (IsOutOfDescriptors()) {
    return Error(Error::kResourceExhausted, "Too many open files")
        .At(url.text)
        .Advise("Close some files or raise `ulimit -n`, and read on.");
  }
  const bool is_unanswered =
      says({"NETWORK_CONNECTION", "CURL error", "Error while sending request",
            "connect", "resolve"});
  // Azure's client gives "map::at" for a reply that lacks one of its headers.
  const bool is_foreign =
      (http >= 300 && http < 500 && http != 408 && http != 429) ||
      says({"Status(UNKNOWN: Permanent error", "map::at"});
  if (is_unanswered || is_foreign) {
    return Error(Error::kUnavailable, is_unanswered ? kUnanswered : kForeign,
                 reason, ")")
        .At(url.text)
        .Advise(EndpointAdvice(url, reason));
  }
  return Error(Error::kUnavailable, "the store has failed (", reason, ")")
      .At(url.text)
      .Advise("Try again.");
}

Error NoBucketError(const StoreUrl& url) {
  return Error(Error::kNotFound, "its ",
               url.kind == StoreUrl::kAzure ? "container" : "bucket",
               " does not exist")
      .At(url.text)
      .Advise("Check its name, and the endpoint.");
}

bool DoubtsEndpoint(const Error& fault) {
  return fault.cause().starts_with(kUnanswered) ||
         fault.cause().starts_with(kForeign);
}

}  // namespace tfdata_ext
