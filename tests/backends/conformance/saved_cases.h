// With $TEST_SAVE_CASES, a test writes its cases into that folder for the GPU kit, and runs nothing. Random floats do
// not compress, so fewer of them are kept. The shapes, jobs and tolerances stay as they are.
#pragma once

#include "tests/backends/conformance/jobs/case.h"
#include "tools/driver/cases/module_text.h"

namespace gemcut::conformance {

bool IsSavingCases();

// Makes the rows of wide inputs repeat. The narrow ones have the values that were chosen for their edges.
void ShrinkInputs(ModuleText& m);

// As the arguments of run-jobs, named for the test. A wide row of results keeps a window of its expected values, which
// moves on with each row.
void SaveCases(const std::filesystem::path& artifact, std::vector<Case> cases);

}  // namespace gemcut::conformance
