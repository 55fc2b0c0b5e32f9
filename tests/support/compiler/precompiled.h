// The headers that take most of the time to compile a test of the compiler.
#pragma once

#include "ir/dialect/precompiled.h"
#include "tests/support/precompiled.h"
