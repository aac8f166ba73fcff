fn main() -> floe_ods::Result<()> {
    floe_ods::Library::new("module").dialect("floe", "ods/Floe.td").source("cpp/Floe.cpp").build()
}
