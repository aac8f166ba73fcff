fn main() -> floe_ods::Result<()> {
    floe_ods::Library::new("instruction").source("cpp/Fields.cpp").source("cpp/Syntax.cpp").build()
}
