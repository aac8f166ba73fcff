// Traits that hand an op to its dialect's Rust code.

#ifndef FLOE_HOOKS_TD
#define FLOE_HOOKS_TD

include "mlir/IR/OpBase.td"

class Floe_Hook<string name> : NativeOpTrait<name> {
  let cppNamespace = "::floe";
}

// Runs the dialect's Rust verifier, once the op has passed its ODS checks and
// everything in its regions has been verified.
def VerifiedInRust : Floe_Hook<"VerifiedInRust">;

// Lets the dialect's Rust folder replace the op's one result with a value that
// exists already.
def FoldedInRust : Floe_Hook<"FoldedInRust">;

#endif // FLOE_HOOKS_TD
