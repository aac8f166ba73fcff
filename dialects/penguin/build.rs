fn main() -> floe_ods::Result<()> {
    floe_ods::Library::new("penguin").dialect("penguin", "ods/Penguin.td").source("cpp/Penguin.cpp").build()
}
