//===- Fields.cpp - Storage of fields, and Rust's way to them -------------===//

#include "Fields.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace floe;

MLIR_DEFINE_EXPLICIT_TYPE_ID(floe::InstructionOp)

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

namespace {
enum Header { Element, Partition, Offset, Rank, Extras, HeaderWords };
} // namespace

static size_t wordsOf(const int64_t *access) {
  return HeaderWords + 2 * access[Rank] + access[Extras];
}

size_t Accesses::size() const {
  size_t count = 0;
  for (const int64_t *at = words.begin(); at != words.end(); at += wordsOf(at))
    ++count;
  return count;
}

size_t Accesses::extraCount() const {
  size_t count = 0;
  for (const int64_t *at = words.begin(); at != words.end(); at += wordsOf(at))
    count += at[Extras];
  return count;
}

SmallVector<Access, 1> Accesses::decode() const {
  SmallVector<Access, 1> accesses;
  for (const int64_t *at = words.begin(); at != words.end();
       at += wordsOf(at)) {
    Access &access = accesses.emplace_back();
    access.element =
        Type::getFromOpaquePointer(reinterpret_cast<void *>(at[Element]));
    access.partition = at[Partition];
    access.offset = at[Offset];
    const int64_t *next = at + HeaderWords;
    for (int64_t dim = 0; dim < at[Rank]; ++dim, next += 2)
      access.dims.push_back({next[0], next[1]});
    access.extra.assign(next, next + at[Extras]);
  }
  return accesses;
}

void Accesses::append(const Access &access) {
  words.append({reinterpret_cast<int64_t>(access.element.getAsOpaquePointer()),
                access.partition, access.offset, int64_t(access.dims.size()),
                int64_t(access.extra.size())});
  for (Dim dim : access.dims)
    words.append({dim.count, dim.stride});
  words.append(access.extra);
}

llvm::hash_code floe::hash_value(const Accesses &accesses) {
  return llvm::hash_combine_range(accesses.words);
}

Attribute floe::convertToAttribute(MLIRContext *context,
                                   const Accesses &accesses) {
  Builder builder(context);
  SmallVector<Attribute> list;
  for (const Access &access : accesses.decode()) {
    SmallVector<int64_t> counts, strides;
    for (Dim dim : access.dims) {
      counts.push_back(dim.count);
      strides.push_back(dim.stride);
    }
    list.push_back(builder.getDictionaryAttr(
        {{"counts", builder.getDenseI64ArrayAttr(counts)},
         {"element", TypeAttr::get(access.element)},
         {"extra", builder.getDenseI64ArrayAttr(access.extra)},
         {"offset", builder.getI64IntegerAttr(access.offset)},
         {"partition", builder.getI64IntegerAttr(access.partition)},
         {"strides", builder.getDenseI64ArrayAttr(strides)}}));
  }
  return builder.getArrayAttr(list);
}

static std::optional<Access> accessFrom(Attribute attribute) {
  auto entries = dyn_cast<DictionaryAttr>(attribute);
  if (!entries)
    return std::nullopt;
  auto element = entries.getAs<TypeAttr>("element");
  auto offset = entries.getAs<IntegerAttr>("offset");
  auto partition = entries.getAs<IntegerAttr>("partition");
  auto counts = entries.getAs<DenseI64ArrayAttr>("counts");
  auto strides = entries.getAs<DenseI64ArrayAttr>("strides");
  auto extra = entries.getAs<DenseI64ArrayAttr>("extra");
  if (!element || !offset || !partition || !counts || !strides || !extra ||
      counts.empty() || counts.size() != strides.size() ||
      !offset.getType().isSignlessInteger(64) ||
      !partition.getType().isSignlessInteger(64))
    return std::nullopt;

  Access access{element.getValue(), partition.getInt(), offset.getInt()};
  for (int64_t dim = 0; dim < counts.size(); ++dim)
    access.dims.push_back({counts[dim], strides[dim]});
  llvm::append_range(access.extra, extra.asArrayRef());
  return access;
}

LogicalResult
floe::convertFromAttribute(Accesses &accesses, Attribute attribute,
                           function_ref<InFlightDiagnostic()> emitError) {
  auto list = dyn_cast<ArrayAttr>(attribute);
  if (!list)
    return emitError() << "expected a list of accesses, not " << attribute;
  accesses.words.clear();
  for (Attribute entry : list) {
    std::optional<Access> access = accessFrom(entry);
    if (!access)
      return emitError() << "expected an access, with `element`, `partition`, "
                            "`offset`, `counts`, `strides` and `extra`, not "
                         << entry;
    accesses.append(*access);
  }
  return success();
}

void floe::writeToMlirBytecode(DialectBytecodeWriter &writer,
                               const Accesses &accesses) {
  writer.writeList(accesses.decode(), [&](const Access &access) {
    writer.writeType(access.element);
    writer.writeSignedVarInt(access.partition);
    writer.writeSignedVarInt(access.offset);
    writer.writeList(access.dims, [&](Dim dim) {
      writer.writeSignedVarInt(dim.count);
      writer.writeSignedVarInt(dim.stride);
    });
    writer.writeSignedVarInts(access.extra);
  });
}

LogicalResult floe::readFromMlirBytecode(DialectBytecodeReader &reader,
                                         Accesses &accesses) {
  auto readDim = [&](Dim &dim) {
    return success(succeeded(reader.readSignedVarInt(dim.count)) &&
                   succeeded(reader.readSignedVarInt(dim.stride)));
  };
  auto readAccess = [&](Access &access) {
    return success(succeeded(reader.readType(access.element)) &&
                   succeeded(reader.readSignedVarInt(access.partition)) &&
                   succeeded(reader.readSignedVarInt(access.offset)) &&
                   succeeded(reader.readList(access.dims, readDim)) &&
                   succeeded(reader.readSignedVarInts(access.extra)) &&
                   !access.dims.empty());
  };
  SmallVector<Access, 1> list;
  if (failed(reader.readList(list, readAccess)))
    return failure();
  for (const Access &access : list)
    accesses.append(access);
  return success();
}

//===----------------------------------------------------------------------===//
// Fields
//===----------------------------------------------------------------------===//

void Fields::setSegments(size_t operandCount) {
  if (segments.empty())
    return;
  int32_t *segment = segments.begin();
  for (const Field &field : list) {
    if (!field.accesses)
      continue;
    *segment = field.accesses->size();
    operandCount -= *segment++;
  }
  *segment = operandCount;
}

LogicalResult Fields::verify(Operation *op) const {
  for (const Field &field : list) {
    if (field.kind == Field::kind_operands)
      continue;
    size_t values = (field.accesses ? field.accesses->size() : 0) +
                    (field.attribute && *field.attribute);
    if (values > 1 || (field.required && values == 0))
      return op->emitOpError()
             << "has " << values << " values for `" << field.name << "`";
  }
  return success();
}

//===----------------------------------------------------------------------===//
// The C interface, for src/glue.rs
//===----------------------------------------------------------------------===//

extern "C" {

struct FloeField {
  MlirAttribute attribute;
  const int64_t *words;
  size_t wordCount;
};

/// Null unless an instruction op of that name is registered.
const void *floeInstructionName(MlirContext context, MlirStringRef name) {
  auto found = RegisteredOperationName::lookup(unwrap(name), unwrap(context));
  if (!found || !found->hasInterface<InstructionOp>())
    return nullptr;
  return found->getAsOpaquePointer();
}

/// `given` has an entry for each field of the op, of the kind that it stores.
MlirOperation floeInstructionCreate(const void *name, MlirLocation location,
                                    const FloeField *given,
                                    const MlirValue *values, size_t valueCount,
                                    MlirType result, const Sync *sync) {
  SmallVector<Type, 1> results(result.ptr ? 1 : 0, unwrap(result));
  SmallVector<Value, 8> operands;
  for (MlirValue value : ArrayRef(values, valueCount))
    operands.push_back(unwrap(value));
  Operation *op = Operation::create(
      unwrap(location), OperationName::getFromOpaquePointer(name), results,
      operands, NamedAttrList(), nullptr, {}, 0);

  Fields fields = cast<InstructionOp>(op).getFields();
  for (Field &field : fields.list) {
    if (field.attribute)
      *field.attribute = unwrap(given->attribute);
    if (field.accesses)
      field.accesses->words.assign(given->words,
                                   given->words + given->wordCount);
    ++given;
  }
  fields.setSegments(valueCount);
  if (fields.sync)
    *fields.sync = *sync;
  return wrap(op);
}

/// Fills in up to `capacity` fields, which point into the op, and `sync` if the
/// op has one. Returns how many fields it has, or 0 if it is no instruction.
size_t floeInstructionRead(MlirOperation op, FloeField *out, size_t capacity,
                           Sync *sync) {
  auto instruction = dyn_cast<InstructionOp>(unwrap(op));
  if (!instruction)
    return 0;
  Fields fields = instruction.getFields();
  for (const Field &field : ArrayRef(fields.list).take_front(capacity)) {
    ArrayRef<int64_t> words;
    if (field.accesses)
      words = field.accesses->words;
    *out++ = {wrap(field.attribute ? *field.attribute : Attribute()),
              words.data(), words.size()};
  }
  if (fields.sync)
    *sync = *fields.sync;
  return fields.list.size();
}

} // extern "C"
