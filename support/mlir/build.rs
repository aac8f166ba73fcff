fn main() -> floe_ods::Result<()> {
    floe_ods::Library::new("glue").source("cpp/IR.cpp").source("cpp/Tools.cpp").build()
}
