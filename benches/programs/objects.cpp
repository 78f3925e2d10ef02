// Allocation-heavy C++: shared trees, strings, closures and hash tables.
#include "bench.h"
#include <algorithm>
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

struct Node {
  std::string label;
  std::vector<std::shared_ptr<Node>> children;
};

static std::shared_ptr<Node> grow(int depth, uint64_t &seed) {
  auto node = std::make_shared<Node>();
  node->label = "a node with the label " + std::to_string(next_random(&seed) % 5000);
  for (int count = depth ? 2 + next_random(&seed) % 3 : 0; count > 0; count--)
    node->children.push_back(grow(depth - 1, seed));
  return node;
}

static void visit(const Node &node, const std::function<void(const Node &)> &action) {
  action(node);
  for (const auto &child : node.children)
    visit(*child, action);
}

int main(int argc, char **argv) {
  uint64_t seed = 1, total = 0;
  for (long round = rounds_from(argc, argv); round > 0; round--) {
    std::unordered_map<std::string, std::vector<size_t>> index;
    visit(*grow(8, seed), [&](const Node &node) { index[node.label].push_back(total++); });
    std::vector<std::string> labels;
    for (const auto &entry : index)
      labels.push_back(entry.first);
    std::sort(labels.begin(), labels.end());
    total += index[labels[labels.size() / 2]].size();
  }
  return print_result(total);
}
