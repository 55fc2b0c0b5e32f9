// What encodings with codebooks add to encodings_test.cc: tables that share a kernel, and their place in each path.
#include "tests/backends/conformance/kernel_test.h"

namespace gemcut::conformance {
namespace {

// IQ1 and MXFP4 have tables that start alike. The least GPU must find room for all four in its shared memory.
TEST_P(Kernels, OneKernelTakesSeveralCodebooks) {
  const Term x = m.InputClearOfTies(256);
  Term sum = m.Input(40);
  std::vector<Term> matrices;
  for (const char* name : {"iq1_m", "mxfp4", "iq2_s", "iq3_s"}) matrices.push_back(m.Matrix(name, 40, 256));
  for (const Term& part : m.Linear(x, matrices)) sum = m.Binary("add", sum, part);
  Add("four", sum);
  CheckAll("least");
}

TEST_P(Kernels, ExpertsTakeCodebooks) {
  const Term choices = m.Route(m.Input(5), 2).first;
  const Term x = m.InputClearOfTies(256);
  const Term gate = m.Linear(x, m.Stack("iq1_s", 5, 65, 256), choices);
  const Term up = m.Linear(x, m.Stack("iq3_xxs", 5, 65, 256), choices);
  Add("gate and up", m.Reshape(m.Binary("add", gate, up), 0));
  CheckAll("interpreted-nvidia");
}

}  // namespace
}  // namespace gemcut::conformance
