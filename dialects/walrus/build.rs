fn main() -> floe_ods::Result<()> {
    floe_ods::Library::new("walrus")
        .include("../../machine/isa")
        .include("../instruction/ods")
        .include("../instruction/cpp")
        .dialect("walrus", "ods/Walrus.td")
        .source("cpp/Walrus.cpp")
        .source("cpp/Buffers.cpp")
        .source("cpp/Parse.cpp")
        .source("cpp/Print.cpp")
        .build()
}
