#include "models/registry.h"

namespace gemcut::models {

Families Registry() {
#define GEMCUT_DESCRIBE(name) name::Describe(),
  static const Family kFamilies[] = {GEMCUT_FAMILIES(GEMCUT_DESCRIBE, GEMCUT_DESCRIBE) GEMCUT_TOWERS(GEMCUT_DESCRIBE)};
  return kFamilies;
}

}  // namespace gemcut::models
