// The headers that take most of the time to compile a test.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "runtime/platform/precompiled.h"
