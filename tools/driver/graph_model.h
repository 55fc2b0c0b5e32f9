// Joins a graph that was read from a dump to the checkpoint that has its weights.
#pragma once

#include "tools/driver/checkpoint_module.h"
#include "tools/driver/graph_reader.h"

namespace gemcut {

// Opens the model, with the tensor that each of the graph's weights is `from` under that weight's name. If the graph
// has no fingerprint, the checkpoint may be of any type: one that no family reads takes its sizes from the graph.
absl::StatusOr<Checkpoint> OpenModelFor(const ParsedGraph& graph, const ModelFiles& files);

}  // namespace gemcut
