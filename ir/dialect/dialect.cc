// Registers the dialect, and reads and prints its types.
#include "ir/dialect/dialect.h"

#include "llvm/ADT/TypeSwitch.h"
#include "mlir/IR/DialectImplementation.h"

namespace gemcut::ir {
namespace {

// MLIR's own form of an array prints seven digits, so a dump would parse back to other rotary frequencies.
void printExactFloats(mlir::OpAsmPrinter& printer, mlir::Operation* /*op*/, mlir::DenseF32ArrayAttr values) {
  printer << "[";
  llvm::interleaveComma(values.asArrayRef(), printer, [&](float value) { printer.printFloat(llvm::APFloat(value)); });
  printer << "]";
}

mlir::ParseResult parseExactFloats(mlir::OpAsmParser& parser, mlir::DenseF32ArrayAttr& values) {
  llvm::SmallVector<float> elements;
  const auto parse_element = [&]() -> mlir::ParseResult {
    llvm::APFloat element(0.0f);
    if (parser.parseFloat(llvm::APFloat::IEEEsingle(), element)) return mlir::failure();
    bool inexact = false;  // A decimal arrives as a double.
    element.convert(llvm::APFloat::IEEEsingle(), llvm::APFloat::rmNearestTiesToEven, &inexact);
    elements.push_back(element.convertToFloat());
    return mlir::success();
  };
  if (parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Square, parse_element)) return mlir::failure();
  values = parser.getBuilder().getDenseF32ArrayAttr(elements);
  return mlir::success();
}

// Prints types as a function's results are printed: in parentheses unless there is exactly one.
void printResults(mlir::OpAsmPrinter& printer, mlir::Operation* /*op*/, mlir::TypeRange types) {
  printer << (types.size() == 1 ? "" : "(") << types << (types.size() == 1 ? "" : ")");
}

mlir::ParseResult parseResults(mlir::OpAsmParser& parser, llvm::SmallVectorImpl<mlir::Type>& types) {
  if (parser.parseOptionalLParen()) return parser.parseType(types.emplace_back());
  return mlir::failure(parser.parseOptionalRParen() && (parser.parseTypeList(types) || parser.parseRParen()));
}

}  // namespace
}  // namespace gemcut::ir

#include "ir/dialect/dialect.cc.inc"
#include "ir/dialect/interfaces.cc.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/dialect/attributes.cc.inc"
#define GET_TYPEDEF_CLASSES
#include "ir/dialect/types.cc.inc"
#define GET_OP_CLASSES
#include "ir/dialect/ops.cc.inc"

namespace gemcut::ir {
namespace {

mlir::ParseResult ParseSizes(mlir::AsmParser& parser, llvm::SmallVectorImpl<int64_t>& sizes, bool trailing_x) {
  return mlir::failure(parser.parseLess() || parser.parseDimensionList(sizes, /*allowDynamic=*/false, trailing_x));
}

constexpr std::array<llvm::StringRef, 4> kLayoutNames = {"", "panels", "lines", "planes"};

mlir::ParseResult ParseLayout(mlir::AsmParser& parser, Layout& layout) {
  layout = Layout::kStored;
  if (parser.parseOptionalComma()) return mlir::success();
  for (const Layout packed : {Layout::kLines, Layout::kPlanes}) {
    layout = packed;
    if (!parser.parseOptionalKeyword(kLayoutNames[static_cast<int>(packed)])) return mlir::success();
  }
  layout = Layout::kPanels;
  return parser.parseKeyword("panels");
}

}  // namespace

void GemcutDialect::initialize() {
  addAttributes<WantedAttr>();
  addTypes<MatrixType, CacheType, Q8Type, Q8RowType>();
  addOperations<
#define GET_OP_LIST
#include "ir/dialect/ops.cc.inc"  // NOLINT(readability-duplicate-include): a different part of the file.
      >();
}

mlir::Type MatrixType::parse(mlir::AsmParser& parser) {
  llvm::SmallVector<int64_t> sizes;
  llvm::StringRef encoding;
  Layout layout{};
  if (ParseSizes(parser, sizes, false)) return {};
  if (sizes.size() == 2) sizes.insert(sizes.begin(), 0);
  if (sizes.size() != 3) return parser.emitError(parser.getNameLoc(), "expected two or three sizes"), Type();
  if (parser.parseComma() || parser.parseKeyword(&encoding) || ParseLayout(parser, layout) || parser.parseGreater()) {
    return {};
  }
  return parser.getChecked<MatrixType>(parser.getContext(), sizes[0], sizes[1], sizes[2], encoding, layout);
}

void MatrixType::print(mlir::AsmPrinter& printer) const {
  printer << "<";
  if (getExperts() != 0) printer << getExperts() << "x";
  printer << getRows() << "x" << getColumns() << ", " << getEncodingName();
  if (isPacked()) printer << ", " << kLayoutNames[static_cast<int>(getLayout())];
  printer << ">";
}

mlir::LogicalResult MatrixType::verify(llvm::function_ref<mlir::InFlightDiagnostic()> error, int64_t experts,
                                       int64_t rows, int64_t columns, llvm::StringRef name, Layout /*layout*/) {
  const Encoding* encoding = FindEncoding(name);
  if (encoding == nullptr) return error() << "unknown encoding " << name;
  if (experts < 0 || rows < 1 || columns < 1) return error() << "a matrix cannot be empty";
  if (columns % encoding->block_size == 0) return mlir::success();
  return error() << columns << " columns are not whole blocks of " << encoding->block_size;
}

mlir::Type CacheType::parse(mlir::AsmParser& parser) {
  llvm::SmallVector<int64_t> sizes;
  mlir::Type element;
  int64_t window = 0;
  if (ParseSizes(parser, sizes, true)) return {};
  if (sizes.size() != 2) return parser.emitError(parser.getNameLoc(), "expected two sizes"), Type();
  if (parser.parseType(element)) return {};
  const bool windowed = mlir::succeeded(parser.parseOptionalComma());
  if ((windowed && (parser.parseKeyword("window") || parser.parseInteger(window))) || parser.parseGreater()) return {};
  return parser.getChecked<CacheType>(parser.getContext(), sizes[0], sizes[1], element, window);
}

void CacheType::print(mlir::AsmPrinter& printer) const {
  printer << "<" << getHeads() << "x" << getHeadDim() << "x" << getElementType();
  if (getWindow() != 0) printer << ", window " << getWindow();
  printer << ">";
}

mlir::LogicalResult CacheType::verify(llvm::function_ref<mlir::InFlightDiagnostic()> error, int64_t heads,
                                      int64_t head_dim, mlir::Type element, int64_t window) {
  if (heads < 1 || head_dim < 1 || window < 0) return error() << "a cache's sizes must be positive";
  if (element.isF16() || element.isF32() || element.isSignlessInteger(8) ||
      mlir::isa<mlir::Float8E4M3FNType>(element)) {
    return mlir::success();
  }
  return error() << "a cache holds f32, f16, i8 or f8E4M3FN, not " << element;
}

}  // namespace gemcut::ir
