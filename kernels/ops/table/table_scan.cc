#include "kernels/ops/table/table_scan.h"

#include <algorithm>
#include <utility>

#include "kernels/core/base/stop_scope.h"
#include "kernels/core/base/workers.h"
#include "tensorflow/core/platform/cpu_info.h"

namespace tfdata_ext {
namespace {

// Each holds a decoded block, and the caller could not keep up with more.
constexpr int kMaxDecodingThreads = 3;
constexpr int kRequestsInFlight = 8;

struct LoadedBlock {
  std::shared_ptr<BlockReader> reader;
  std::shared_ptr<const Block> chunks;
  // The first row of each chunk, and the end of the last.
  std::vector<int64_t> bounds = {0};
};

class BlocksAhead {
 public:
  BlocksAhead(const TablePlan& plan, SourceState& state,
              const RowSelection& selection)
      : plan_(plan),
        state_(state),
        is_sorted_(selection.is_sorted()),
        reader_(BlockReader::Make(plan.files, plan.conversion.leaves,
                                  state.table().get())),
        loaded_(plan.blocks.size()),
        tasks_(plan.blocks.size()) {
    for (const BlockInfo& block : plan.blocks) {
      const int64_t first = bounds_.back();
      bounds_.push_back(first + block.rows);
      is_needed_.push_back(!is_sorted_ ||
                           selection.ItemsBefore(first) <
                               selection.ItemsBefore(bounds_.back()));
    }
    const bool is_remote =
        std::any_of(plan.files.begin(), plan.files.end(),
                    [](const FileInfo& file) { return IsRemote(file.path); });
    threads_ = is_remote ? kRequestsInFlight
                         : std::min(tf::port::MaxParallelism() - 1,
                                    kMaxDecodingThreads);
    workers_.set_limit(threads_);
  }

  void AddRun(int64_t row, int64_t count, ScannedRows* rows) {
    while (count > 0) {
      const int64_t index = FindInterval(bounds_, row);
      const std::shared_ptr<LoadedBlock>& block = Get(index);
      if (rows->owners.empty() || rows->owners.back() != block)
        rows->owners.push_back(block);
      const int64_t start = row - bounds_[index],
                    chunk = FindInterval(block->bounds, start),
                    taken = std::min(count, block->bounds[chunk + 1] - start);
      rows->runs.push_back(
          {&(*block->chunks)[chunk], start - block->bounds[chunk], taken});
      row += taken;
      count -= taken;
    }
  }

 private:
  const std::shared_ptr<LoadedBlock>& Get(int64_t index) {
    if (index == current_) return loaded_[index];
    if (is_sorted_ && current_ >= 0) loaded_[current_].reset();
    int wanted = 1 + threads_;
    for (size_t i = index; i < tasks_.size() && wanted > 0; ++i) {
      if (!is_needed_[i]) continue;
      if (!tasks_[i]) tasks_[i] = workers_.Add([this, i] { Load(i); });
      --wanted;
    }
    workers_.HelpUntil(*tasks_[index]);
    current_ = index;
    return loaded_[index];
  }

  void Load(int64_t index) {
    const BlockInfo& info = plan_.blocks[index];
    const FileInfo& file = plan_.files[info.file];
    if (file.format != FileInfo::kMemory)
      state_.files().CheckUnchanged(file.path);
    LoadedBlock block = {reader_, reader_->Read(info)};
    for (const Chunk& chunk : *block.chunks)
      block.bounds.push_back(block.bounds.back() + chunk.rows);
    loaded_[index] = std::make_shared<LoadedBlock>(std::move(block));
  }

  const TablePlan& plan_;
  SourceState& state_;
  // Otherwise any row may come next, and every block stays loaded.
  const bool is_sorted_;
  const std::shared_ptr<BlockReader> reader_;
  std::vector<int64_t> bounds_ = {0};
  std::vector<bool> is_needed_;
  std::vector<std::shared_ptr<LoadedBlock>> loaded_;
  std::vector<std::shared_ptr<Task>> tasks_;
  int64_t current_ = -1;
  int threads_;
  Workers workers_;  // Last, so that its threads end first.
};

}  // namespace

void ScanTable(const TablePlan& plan, SourceState& state, int64_t most_rows,
               const std::function<void(ScannedRows)>& take) {
  const RowSelection selection = plan.Selection();
  BlocksAhead blocks(plan, state, selection);
  for (int64_t first = 0; first < selection.count(); first += most_rows) {
    StopScope::ThrowIfStopped();
    ScannedRows rows = {first, std::min(most_rows, selection.count() - first)};
    selection.ForEachRun(
        {first, first + rows.count},
        [&](int64_t row, int64_t count) { blocks.AddRun(row, count, &rows); });
    take(std::move(rows));
  }
}

}  // namespace tfdata_ext
