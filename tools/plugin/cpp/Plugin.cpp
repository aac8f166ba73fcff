// Adds Floe's dialects to the registry of the tool that loads the plugin.

#include "mlir/CAPI/Registration.h"

extern "C" {

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Stablehlo, stablehlo);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Chlo, chlo);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Sdy, sdy);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Sdy, sdy);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Penguin, penguin);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Walrus, walrus);
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Neuron, neuron);

void floeRegisterDialects(mlir::DialectRegistry *registry) {
  // The shared MLIR library has no C API, so the handles are opened here.
  for (MlirDialectHandle handle :
       {mlirGetDialectHandle__stablehlo__(), mlirGetDialectHandle__chlo__(),
        mlirGetDialectHandle__sdy__(), mlirGetDialectHandle__sdy__(),
        mlirGetDialectHandle__penguin__(), mlirGetDialectHandle__walrus__(),
        mlirGetDialectHandle__neuron__()})
    static_cast<const MlirDialectRegistrationHooks *>(handle.ptr)
        ->insertHook(wrap(registry));
}
}
