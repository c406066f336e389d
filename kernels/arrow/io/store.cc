#include "kernels/arrow/io/store.h"

#include <algorithm>
#include <map>

#include "arrow/util/uri.h"
#include "kernels/arrow/base/result.h"
#include "kernels/arrow/io/environment.h"
#include "kernels/arrow/io/s3_client.h"
#include "kernels/arrow/io/store_fault.h"

namespace tfdata_ext {
namespace {

namespace fs = arrow::fs;

// A client is made anew when the program changes one of these.
std::string Settings() {
  std::string settings;
  for (const char* name :
       {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
        "AWS_PROFILE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3",
        "GOOGLE_APPLICATION_CREDENTIALS", kAzureTokenVariable}) {
    settings += Variable(name) + '\n';
  }
  for (const char* name : kProxyVariables) settings += Variable(name) + '\n';
  return settings;
}

std::string UriForArrow(const StoreUrl& url) {
  std::string options = url.options;
  const auto add_unless = [&](const char* name, std::string option) {
    if (option.empty() || options.find(name) != options.npos) return;
    options += (options.empty() ? "" : "&") + option;
  };
  if (url.kind == StoreUrl::kGcs) {
    // Its own retries would take 15 minutes.
    add_unless("retry_limit_seconds=", "retry_limit_seconds=1");
  } else if (url.kind == StoreUrl::kAzure) {
    const std::string token = Variable(kAzureTokenVariable);
    add_unless("credential_kind=", token.substr(token.starts_with('?')));
  }
  return url.root + "/" + (options.empty() ? "" : "?" + options);
}

struct Stores {
  std::mutex mutex;
  std::map<std::string, Store> by_address;
};

Stores& AllStores() {
  static auto* const stores = new Stores;
  return *stores;
}

}  // namespace

StoreUrl::StoreUrl(std::string url) : text(std::move(url)) {
  const std::string scheme = text.substr(0, text.find("://"));
  Require(scheme == "s3" || scheme == "gs" || scheme == "gcs" ||
              scheme == "abfs" || scheme == "abfss",
          "A URL must start with s3://, gs://, abfs:// or abfss://.");
  kind = scheme == "s3" ? kS3 : scheme[0] == 'g' ? kGcs : kAzure;
  const size_t query = std::min(text.find('?'), text.size());
  const size_t slash = std::min(text.find('/', scheme.size() + 3), query);
  root = text.substr(0, slash);
  if (slash < query)
    path = arrow::util::UriUnescape(text.substr(slash + 1, query - slash - 1));
  if (query < text.size()) options = text.substr(query + 1);
}

std::string Client::Key(const StoreUrl& url) const {
  return base + (base.empty() || url.path.empty() ? "" : "/") + url.path;
}

Store& Store::Of(const StoreUrl& url) {
  std::lock_guard lock(AllStores().mutex);
  return AllStores().by_address[url.root + "?" + url.options];
}

void Store::DisconnectAll() {
  std::lock_guard lock(AllStores().mutex);
  for (auto& [address, store] : AllStores().by_address) store.Disconnect();
}

std::shared_ptr<Client> Store::Connect(const StoreUrl& url) {
  const std::string settings = Settings();
  std::lock_guard one_at_a_time(connecting_);
  if (std::lock_guard lock(mutex_); client_ && client_->settings == settings)
    return client_;

  auto client = std::make_shared<Client>();
  client->settings = settings;
  client->files =
      Answer(url, url.kind == StoreUrl::kS3
                      ? OpenS3(url, &client->base)
                      : fs::FileSystemFromUri(UriForArrow(url), &client->base));
  while (client->base.ends_with('/')) client->base.pop_back();
  std::lock_guard lock(mutex_);
  return client_ = client;
}

void Store::Disconnect() {
  std::lock_guard lock(mutex_);
  client_.reset();
}

}  // namespace tfdata_ext
