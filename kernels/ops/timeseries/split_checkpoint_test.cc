// A checkpoint of an iterator that takes splits, as a worker of the tf.data
// service makes for a snapshot. Python has no way to ask for one.

#include <algorithm>
#include <numeric>

#include "kernels/core/base/testing.h"
#include "kernels/ops/base/guard.h"
#include "kernels/ops/base/tensors.h"
#include "tensorflow/core/data/standalone.h"
#include "tensorflow/core/framework/node_def_util.h"

namespace tfdata_ext {
namespace {

namespace standalone = tf::data::standalone;
using Numbers = std::vector<int64_t>;

constexpr int64_t kRows = 200;

tf::NodeDef* AddNode(tf::GraphDef& graph, const std::string& name,
                     const char* op, const std::vector<std::string>& inputs) {
  tf::NodeDef* node = graph.add_node();
  node->set_name(name);
  node->set_op(op);
  for (const std::string& input : inputs) node->add_input(input);
  return node;
}

// The numbers below kRows, shuffled, in batches of 2.
tf::GraphDef ShuffledNumbers() {
  tf::GraphDef graph;
  const auto constant = [&](const tf::Tensor& value) {
    tf::NodeDef* node = AddNode(
        graph, "constant" + std::to_string(graph.node_size()), "Const", {});
    tf::AddNodeAttr("dtype", value.dtype(), node);
    tf::AddNodeAttr("value", value, node);
    return node->name();
  };
  const auto number = [&](int64_t value) {
    return constant(tf::Tensor(value));
  };
  Numbers rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  AddNode(graph, "state", "Ext>SourceState",
          {number(7), number(0), constant(tf::Tensor(tf::DT_STRING, {0}))});
  tf::NodeDef* dataset =
      AddNode(graph, "dataset", "Ext>TimeseriesDataset",
              {"state", number(0), number(2), constant(tf::Tensor(false)),
               number(kInt64Max), constant(tf::Tensor(true)),
               constant(ToTensor(rows)), constant(ToTensor(Numbers{0})),
               constant(ToTensor(Numbers{kRows})), number(1), number(1)});
  for (const char* name : {"column_types", "output_types"})
    tf::AddNodeAttr(name, std::vector<tf::DataType>{tf::DT_INT64}, dataset);
  for (const char* name : {"output_columns", "output_offsets", "output_counts"})
    tf::AddNodeAttr(name, Numbers{0}, dataset);
  tf::AddNodeAttr(
      "output_shapes",
      std::vector<tf::PartialTensorShape>{tf::PartialTensorShape({-1})},
      dataset);
  tf::NodeDef* result = AddNode(graph, "result", "_Retval", {"dataset"});
  tf::AddNodeAttr("T", tf::DT_VARIANT, result);
  tf::AddNodeAttr("index", 0, result);
  return graph;
}

struct Worker {
  Worker() {
    ThrowIfError(
        standalone::Dataset::FromGraph({}, ShuffledNumbers(), &dataset));
    std::vector<std::unique_ptr<tf::data::SplitProvider>> providers;
    ThrowIfError(dataset->MakeSplitProviders(&providers));
    ThrowIfError(dataset->MakeIterator(std::move(providers), &iterator));
  }

  Numbers Read(int64_t batches) {
    Numbers seen;
    for (bool end = false; batches > 0; --batches) {
      std::vector<tf::Tensor> element;
      ThrowIfError(iterator->GetNext(&element, &end));
      if (end) break;
      for (const int64_t row : ToVector<int64_t>(element[0]))
        seen.push_back(row);
    }
    return seen;
  }

  std::unique_ptr<standalone::Dataset> dataset;
  std::unique_ptr<standalone::Iterator> iterator;
};

TEST(EachPositionRestoresTheRest) {
  const Numbers whole = Worker().Read(kRows);
  Numbers sorted = whole;
  std::sort(sorted.begin(), sorted.end());
  EXPECT(sorted != whole &&
         std::unique(sorted.begin(), sorted.end()) - sorted.begin() == kRows);
  for (const int64_t batches : {0, 1, 37, 100}) {
    Worker running, restored;
    running.Read(batches);
    ThrowIfError(restored.iterator->Restore(running.iterator->Save().value()));
    EXPECT(restored.Read(kRows) ==
           Numbers(whole.begin() + 2 * batches, whole.end()));
  }
}

}  // namespace
}  // namespace tfdata_ext
