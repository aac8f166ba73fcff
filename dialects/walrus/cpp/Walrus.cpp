//===- Walrus.cpp - The generated walrus ops, and their registration ------===//

#include "Walrus.h"
#include "Floe/DeclaredAttributes.h"
#include "Floe/Dialect.h"

#include "WalrusDialect.h.inc"
#define GET_OP_CLASSES
#include "WalrusOps.h.inc"

#include "WalrusDialect.cpp.inc"
#define GET_OP_CLASSES
#include "WalrusOps.cpp.inc"

void floe::walrus::WalrusDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "WalrusOps.cpp.inc"
      >();
  addInterfaces<AlwaysInline>();
}

FLOE_VERIFY_DECLARED_ATTRIBUTES(floe::walrus::WalrusDialect)
FLOE_DEFINE_DIALECT(walrus, floe::walrus::WalrusDialect)
