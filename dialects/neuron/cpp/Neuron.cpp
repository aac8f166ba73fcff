//===- Neuron.cpp - The generated neuron ops, and their registration ------===//

#include "Neuron.h"
#include "Floe/Dialect.h"

#include "mlir/IR/BuiltinOps.h"

#include "NeuronDialect.h.inc"
#define GET_OP_CLASSES
#include "NeuronOps.h.inc"

#include "NeuronDialect.cpp.inc"
#define GET_OP_CLASSES
#include "NeuronOps.cpp.inc"

void floe::neuron::NeuronDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "NeuronOps.cpp.inc"
      >();
}

FLOE_DEFINE_DIALECT(neuron, floe::neuron::NeuronDialect)
