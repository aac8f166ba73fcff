fn main() -> floe_ods::Result<()> {
    // Cargo passes on where the dependencies' build scripts left these.
    for library in ["floe_hlo", "floe_penguin", "floe_walrus", "floe_neuron", "floe_instruction"] {
        println!("cargo:rustc-link-lib=static={library}");
    }
    // The plugin must share MLIR with the tool that loads it, so it cannot link the static libraries as Floe does.
    for library in ["MLIR", "LLVM", "stdc++"] {
        println!("cargo:rustc-link-lib=dylib={library}");
    }
    floe_ods::Library::new("plugin_entry").source("cpp/Plugin.cpp").build()
}
