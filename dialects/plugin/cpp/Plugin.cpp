// Adds Floe's dialects to the registry of the tool that loads the plugin.

#include "mlir/CAPI/Registration.h"

extern "C" {

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Penguin, penguin);

void floeRegisterDialects(mlir::DialectRegistry *registry) {
  // The shared MLIR library has no C API, so the handles are opened here.
  for (MlirDialectHandle handle : {mlirGetDialectHandle__penguin__()})
    static_cast<const MlirDialectRegistrationHooks *>(handle.ptr)
        ->insertHook(wrap(registry));
}
}
