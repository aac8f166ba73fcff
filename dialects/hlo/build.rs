fn main() -> floe_ods::Result<()> {
    floe_ods::Library::new("hlo")
        .dialect("stablehlo", "ods/Hlo.td")
        .dialect("chlo", "ods/Chlo.td")
        .dialect("sdy", "ods/Sdy.td")
        .source("cpp/HloOps.cpp")
        .source("cpp/HloDialect.cpp")
        .source("cpp/ChloDialect.cpp")
        .source("cpp/SdyDialect.cpp")
        .source("cpp/Syntax.cpp")
        .source("cpp/ProductSyntax.cpp")
        .source("cpp/RegionSyntax.cpp")
        .build()
}
