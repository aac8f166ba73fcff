// The floe dialect's registration.

#include "Floe/DeclaredAttributes.h"
#include "Floe/Dialect.h"

#include "FloeDialect.h.inc"

#include "FloeDialect.cpp.inc"

void floe::FloeDialect::initialize() {}

FLOE_VERIFY_DECLARED_ATTRIBUTES(floe::FloeDialect)
FLOE_DEFINE_DIALECT(floe, floe::FloeDialect)
