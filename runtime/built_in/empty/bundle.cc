// For a build that has no compiler to make the files.
#include "runtime/built_in/bundle.h"

const gemcut::built_in::Bundle gemcut::built_in::kBundle = {};
