#include "kernels/arrow/io/store_fault.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include "arrow/util/io_util.h"

namespace tfdata_ext {
namespace {

constexpr char kUnanswered[] = "the store does not answer (";
constexpr size_t kMaxReasonBytes = 400;

// Azure's messages quote the request's URL, with its signature.
std::string WithoutSecrets(std::string text) {
  for (size_t at = 0; (at = text.find("sig=", at)) != text.npos;) {
    at += 4;
    text.replace(at, text.find_first_of("&' \n", at) - at, "...");
  }
  for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY",
                           "AWS_SESSION_TOKEN", "AZURE_CLIENT_SECRET"}) {
    const std::string_view secret = std::getenv(name) ? std::getenv(name) : "";
    // A shorter one is a placeholder, and would match ordinary words.
    if (secret.size() < 8) continue;
    for (size_t at; (at = text.find(secret)) != text.npos;)
      text.replace(at, secret.size(), "...");
  }
  return text;
}

// The store's own words, without the key, which could hold any of them.
std::string Reason(const arrow::Status& status) {
  std::string text = WithoutSecrets(status.message());
  for (const char* start :
       {"AWS Error ", "Azure Error: ", "google::cloud::Status("}) {
    if (const size_t at = text.find(start); at != text.npos) text.erase(0, at);
  }
  std::replace(text.begin(), text.end(), '\n', ' ');
  text.resize(std::min(text.size(), kMaxReasonBytes));
  return text.substr(0, text.find_last_not_of(". ") + 1);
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

// The clients report this as a failure to connect.
bool IsOutOfDescriptors() {
  const int descriptor = open("/", O_PATH | O_CLOEXEC);
  if (descriptor < 0) return errno == EMFILE || errno == ENFILE;
  close(descriptor);
  return false;
}

}  // namespace

// Arrow gives nearly all of these as IOError, so only the words tell them
// apart.
Error StoreFault(const StoreUrl& url, const arrow::Status& status) {
  const std::string reason = Reason(status);
  const auto says = [&](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(phrases, [&](const char* phrase) {
      return reason.find(phrase) != reason.npos;
    });
  };
  const int number = arrow::internal::ErrnoFromStatus(status);
  if (status.IsOutOfMemory()) return OutOfMemoryError();

  if (says({"Error NO_SUCH_BUCKET", "[ContainerNotFound]"}) ||
      (reason.starts_with("Bucket '") && reason.ends_with("not found"))) {
    return NoBucketError(url);
  }
  if (number == ENOENT || number == ENOTDIR || number == EISDIR ||
      reason.starts_with("No such file or directory") ||
      reason.starts_with("Not a regular file") ||
      reason.starts_with("Cannot open directory") ||
      says({"Error NO_SUCH_KEY", "Error RESOURCE_NOT_FOUND", "] 404 ",
            "Status(NOT_FOUND"})) {
    return Error(Error::kNotFound, "there is no such object")
        .At(url.text)
        .Advise("Check the URL, or put the object back.");
  }
  // S3 refuses an expired token with 400, and a reply to HEAD has no body.
  if (says({"Error ACCESS_DENIED", "Error SIGNATURE_DOES_NOT_MATCH",
            "Error INVALID_ACCESS_KEY_ID", "Error INVALID_SIGNATURE",
            "Error INVALID_CLIENT_TOKEN_ID", "Error MISSING_AUTHENTICATION",
            "Error REQUEST_EXPIRED", "Error REQUEST_TIME_TOO_SKEWED",
            "ExpiredToken", "InvalidToken", "status 400) during HeadObject",
            "status 401)", "status 403)", "] 401 ", "] 403 ",
            "Status(PERMISSION_DENIED", "Status(UNAUTHENTICATED",
            "Could not create a OAuth2", "Failed to get token"})) {
    return Error(Error::kPermissionDenied, "access is denied (", reason, ")")
        .At(url.text)
        .Advise(CredentialsAdvice(url.kind));
  }
  if (status.IsInvalid() || status.IsNotImplemented() || status.IsKeyError() ||
      says({"status 301)", "status 400)", "] 400 "})) {
    return Error(Error::kInvalidArgument, reason)
        .At(url.text)
        .Advise("Check the URL and its options, such as region and scheme.");
  }
  if (IsOutOfDescriptors()) {
    return Error(Error::kResourceExhausted, "Too many open files")
        .At(url.text)
        .Advise("Close some files or raise `ulimit -n`, and read on.");
  }
  const bool is_unanswered = says({"NETWORK_CONNECTION", "connect", "resolve"});
  return Error(Error::kUnavailable,
               is_unanswered ? kUnanswered : "the store has failed (", reason,
               ")")
      .At(url.text)
      .Advise(
          is_unanswered ? "Check the endpoint and the network, and try" : "Try",
          " again: no row has been passed over.");
}

Error NoBucketError(const StoreUrl& url) {
  return Error(Error::kNotFound, "its ",
               url.kind == StoreUrl::kAzure ? "container" : "bucket",
               " does not exist")
      .At(url.text)
      .Advise("Check its name, and the endpoint.");
}

bool IsUnanswered(const Error& fault) {
  return fault.cause().starts_with(kUnanswered);
}

}  // namespace tfdata_ext
