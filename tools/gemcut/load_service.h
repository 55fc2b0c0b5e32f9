// Turns MODEL arguments, or the models on this machine, into what a Service answers with.
#pragma once

#include "runtime/service/service.h"
#include "tools/gemcut/verbs.h"

namespace gemcut::cli {

// Each checks every flag before the wait for a download or a compile.

// Loads the model now, and keeps it. `name` is its name in responses.
absl::StatusOr<std::unique_ptr<service::ModelPool>> LoadOneModel(const ModelOptions& model, const std::string& name,
                                                                 const ServiceFlags& flags);

// Downloads and compiles the models now, and loads them on demand. The flags that name a part of one model, such as
// --draft, are for the first, and so is `first_name`.
absl::StatusOr<std::unique_ptr<service::ModelPool>> OfferModels(const ModelOptions& first,
                                                                const std::string& first_name,
                                                                const std::vector<std::string>& others,
                                                                const ServiceFlags& flags);

// Compiles and loads on demand. `model` has no name.
absl::StatusOr<std::unique_ptr<service::ModelPool>> OfferLocalModels(const ModelOptions& model,
                                                                     const ServiceFlags& flags);

}  // namespace gemcut::cli
