#include "runtime/text/grammar/schema_strings.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_replace.h"

namespace gemcut::grammar {
namespace {

// Both patterns match only valid strings of the format.
struct StringFormat {
  std::string usual;     // Short, common values that every parser accepts.
  std::string all = {};  // A wider set, for a schema whose `pattern` the usual values do not satisfy.
  int32_t longest = kAnyNumber;
};

std::string AnyIpv6() {
  const std::string group = "[0-9A-Fa-f]{1,4}";
  std::string forms = Cat(group, "(:", group, "){7}");
  for (int before = 0; before < 8; ++before) {
    const std::string after = before == 7 ? ":" : Cat("(:|(:", group, "){1,", 7 - before, "})");
    forms += Cat("|", before == 0 ? ":" : Cat("(", group, ":){", before, "}"), after);
  }
  return forms;
}

std::map<std::string, StringFormat> StringFormats() {
  const std::string leap_year = R"(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)";
  const std::string day = R"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)";
  const std::string date = Cat(R"(([1-9]\d{3}-()", day, ")|(", leap_year, ")-02-29)");
  const std::string clock = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = Cat(clock, R"(:[0-5]\d(\.\d{1,9})?(Z|[+-])", clock, ")");
  const std::string hours = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
  const std::string label = "[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?", host = Cat("(", label, R"(\.){1,4}[a-z]{2,24})");
  const std::string any_label = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?";
  const std::string atom = R"([\w!#$%&'*+/=?^`{|}~-]+)";
  const std::string in_path = R"(([\w.~!$&'()*+,;=:@-]|%[0-9A-Fa-f]{2}))", in_query = Cat("(", in_path, "|[/?])*");
  const std::string byte = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string ipv4 = Cat(byte, R"((\.)", byte, "){3}"), ipv6 = "[0-9a-f]{1,4}(:[0-9a-f]{1,4}){7}";
  std::map<std::string, StringFormat> formats = {
      {"date", {date}},
      {"time", {time}},
      {"date-time", {Cat(date, "T", time)}},
      {"duration",
       {R"(P(\d{1,6}[YMWD]|T\d{1,6}[HMS]|T\d{1,6}H\d{1,6}M|T\d{1,6}M\d{1,6}S))",
        Cat(R"(P(\d+W|(\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)()", hours, ")?|", hours, ")")}},
      {"uuid", {"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"}},
      {"hostname", {host, Cat(any_label, R"((\.)", any_label, ")*"), 253}},
      {"email",
       {Cat(R"([\w+-]{1,20}(\.[\w+-]{1,20}){0,2}@)", host),
        Cat("(?=[^@]{1,64}@)", atom, R"((\.)", atom, ")*@(", any_label, R"(\.)+[A-Za-z]{2,63})"), 254}},
      {"uri",
       {Cat("https?://", host, R"((:\d{1,4})?(/[\w.~/?=&+-]{0,500})?)"),
        Cat(R"([A-Za-z][A-Za-z0-9+.-]*:(//([\w.~:-]+@)?[A-Za-z0-9.-]*(:\d{1,5})?|)", in_path, "+)(/", in_path,
            R"(*)*(\?)", in_query, ")?(#", in_query, ")?")}},
      {"base64", {"([A-Za-z0-9+/]{4})*([A-Za-z0-9+/][AQgw]==|[A-Za-z0-9+/]{2}[AEIMQUYcgkosw048]=)?"}},
      {"ipv4", {ipv4}},
      {"ipv6", {ipv6, AnyIpv6()}},
      {"ipvanyaddress", {Cat(ipv4, "|", ipv6), Cat(ipv4, "|", AnyIpv6())}},
  };
  formats["base64url"] = {absl::StrReplaceAll(formats["base64"].usual, {{"+/", "_-"}})};
  for (int version = 1; version <= 8; ++version) {
    const std::string usual = Cat("[0-9a-f]{8}-[0-9a-f]{4}-", version, "[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}");
    formats[Cat("uuid", version)] = {usual, absl::StrReplaceAll(usual, {{"a-f", "A-Fa-f"}, {"ab", "ABab"}})};
  }
  return formats;
}

// These formats describe a purpose, and allow any string.
constexpr std::string_view kFreeFormats[] = {"binary", "directory-path", "file-path", "password", "path"};

// Each format is paired with a narrower one, whose values all satisfy it.
constexpr std::pair<std::string_view, std::string_view> kWiderFormats[] = {
    {"guid", "uuid"}, {"idn-email", "email"},   {"idn-hostname", "hostname"}, {"iri", "uri"},
    {"url", "uri"},   {"iri-reference", "uri"}, {"uri-reference", "uri"}};

class StringCompiler {
 public:
  StringCompiler(Notation& notation, SchemaReader& reader, const FlatSchema& flat)
      : n_(notation), reader_(reader), flat_(flat) {}

  NodeId Body() {
    const int32_t longest = flat_.Count("maxLength", kAnyNumber);
    std::vector<Regex> regexes = Patterns();
    static const std::map<std::string, StringFormat> kFormats = StringFormats();
    std::string name = flat_.json.value("format", "");
    for (const auto& [wider, known] : kWiderFormats) {
      if (name == wider && regexes.empty()) name = known;
    }
    if (name.starts_with("base64") && !regexes.empty()) name.clear();  // Zod's pattern may forbid the padding.
    const auto found = kFormats.find(name);
    if (found == kFormats.end()) {
      if (!regexes.empty()) return AllOf(regexes, longest);  // The pattern defines an unknown format.
      if (flat_.has("format") && !reader_.is_loose() && std::ranges::count(kFreeFormats, name) == 0) {
        flat_.CannotEnforce("format", Cat(" as ", JsonText(name)));
      }
      return n_.String(flat_.Count("minLength", 0), longest, kEnd);
    }
    const StringFormat& format = found->second;
    const bool is_alone = regexes.empty();
    regexes.push_back(*ParseRegex(Cat("^(", is_alone || format.all.empty() ? format.usual : format.all, ")$")));
    const NodeId both = AllOf(regexes, std::min(longest, format.longest));
    if (both != kNothing || is_alone) return both;
    // Schemas also use these names for times without seconds or an offset, which RFC 3339 forbids.
    if (!name.ends_with("time")) flat_.CannotEnforce("format", " beside a pattern that allows none of its values");
    regexes.pop_back();
    return AllOf(regexes, longest);
  }

 private:
  std::vector<Regex> Patterns() {
    std::vector<Regex> regexes;
    for (const OrderedJson* pattern : flat_.All("pattern")) {
      const auto& text = pattern->get_ref<const std::string&>();
      reader_.Spend(8 * text.size(), pattern);
      absl::StatusOr<Regex> regex = ParseRegex(text);
      if (!regex.ok()) CannotEnforce("pattern", pattern, Cat(" with ", regex.status().message()));
      regexes.push_back(*std::move(regex));
    }
    return regexes;
  }

  NodeId AllOf(std::vector<Regex> regexes, int32_t longest) {
    const int32_t shortest = flat_.Count("minLength", 0);
    if (std::ranges::any_of(regexes, [&](const Regex& regex) { return regex.Longest() <= longest; })) {
      longest = kAnyNumber;
    }
    if (std::ranges::all_of(regexes, [&](const Regex& regex) { return regex.Shortest() < shortest; })) {
      regexes.push_back({Regex::kRepeat, {}, {{Regex::kCharacter, {{0, kLastCode}}}}, shortest, kAnyNumber});
    }
    if (regexes.size() == 1 && !regexes[0].HasAssertions() && longest == kAnyNumber) return n_.String(regexes[0], kEnd);
    const OrderedJson* place = &flat_.At(flat_.has("pattern") ? "pattern" : "format");
    return n_.String(DfaOf(regexes, Notation::Alphabet(), [&](size_t work) { reader_.Spend(work, place); }), longest);
  }

  Notation& n_;
  SchemaReader& reader_;
  const FlatSchema& flat_;
};

}  // namespace

NodeId StringOf(Notation& notation, SchemaReader& reader, const FlatSchema& flat) {
  return StringCompiler(notation, reader, flat).Body();
}

}  // namespace gemcut::grammar
