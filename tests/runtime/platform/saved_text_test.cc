#include "runtime/platform/saved_text.h"

#include "tests/support/testing.h"

namespace gemcut {
namespace {

using std::string_literals::operator""s;
using ::testing::HasSubstr;

TEST(SavedText, IsTheSameInEveryEncoding) {
  const std::string little = "a\0\x3D\xD8\x0A\xDE\r\0\n\0"s, big = "\0a\xD8\x3D\xDE\x0A\0\r\0\n"s;
  for (const std::string& saved : {"a😊\r\n"s, "\uFEFFa😊\r"s, "\xFF\xFE" + little, "\xFE\xFF" + big}) {
    EXPECT_EQ(Must(DecodeText(saved, "it")), "a😊\n");
  }
  for (const std::string& unmarked : {little, big}) {
    EXPECT_THAT(ErrorOf(DecodeText(unmarked, "it")), HasSubstr("it is not UTF-8 text: line 1 has the byte 0x00"));
  }
}

TEST(SavedText, IsRefusedWhenItsUtf16IsDamaged) {
  for (const char* saved : {"\xFF\xFE!", "\xFF\xFE\x3D\xD8", "\xFF\xFE\x0A\xDE\x0A\xDE"}) {
    EXPECT_THAT(ErrorOf(ToUtf8(saved, "it")), HasSubstr("it starts as UTF-16 but is damaged"));
  }
}

}  // namespace
}  // namespace gemcut
