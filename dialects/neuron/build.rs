fn main() -> floe_ods::Result<()> {
    floe_ods::Library::new("neuron")
        .include("../../machine/isa")
        .include("../instruction/ods")
        .include("../instruction/cpp")
        .dialect("neuron", "ods/Neuron.td")
        .source("cpp/Neuron.cpp")
        .source("cpp/StepSyntax.cpp")
        .build()
}
