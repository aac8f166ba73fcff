//! Builds a dialect crate's C++ with CMake, and generates its Rust views. Build scripts call this.
//!
//! The documentation of `floe-mlir` shows a whole dialect crate.

mod records;
mod views;

use std::{
    env, fs,
    path::{Path, PathBuf},
};

pub use anyhow::Result;
use anyhow::{Context, anyhow};
use tblgen::TableGenParser;

/// The C++ of one crate, and the dialects that it declares. Paths are relative to the crate.
pub struct Library {
    name: String,
    dialects: Vec<(String, PathBuf)>,
    sources: Vec<PathBuf>,
    includes: Vec<PathBuf>,
}

impl Library {
    pub fn new(name: &str) -> Self {
        let includes = vec![workspace().join("support/mlir/include")];
        Self { name: format!("floe_{name}"), dialects: Vec::new(), sources: Vec::new(), includes }
    }

    /// Adds the dialect that `ods` declares. Its views go to `$OUT_DIR/{name}.rs`.
    pub fn dialect(mut self, name: &str, ods: &str) -> Self {
        let ods = self.add_file(ods);
        self.dialects.push((name.to_owned(), ods));
        self
    }

    /// Adds a C++ file.
    pub fn source(mut self, path: &str) -> Self {
        let source = self.add_file(path);
        self.sources.push(source);
        self
    }

    /// Adds a directory of headers or TableGen files. Those that hold a source or a dialect are added already.
    pub fn include(mut self, directory: &str) -> Self {
        self.includes.push(in_crate(directory));
        self
    }

    pub fn build(&self) -> Result<()> {
        for directory in self.includes.iter().chain([&workspace().join("cmake")]) {
            watch(directory)?;
        }
        for (dialect, ods) in &self.dialects {
            self.generate_views(dialect, ods).with_context(|| format!("cannot read {}", ods.display()))?;
        }
        // Clippy links nothing, and the C++ is most of the build's time.
        if !env::var("RUSTC_WORKSPACE_WRAPPER").is_ok_and(|wrapper| wrapper.contains("clippy")) {
            self.compile();
        }
        Ok(())
    }

    fn add_file(&mut self, path: &str) -> PathBuf {
        let file = in_crate(path);
        let directory = file.parent().expect("a file is in a directory").to_owned();
        if !self.includes.contains(&directory) {
            self.includes.push(directory);
        }
        file
    }

    fn generate_views(&self, dialect: &str, ods: &Path) -> Result<()> {
        let mut parser = TableGenParser::new();
        for directory in self.includes.iter().chain([&llvm_prefix().join("include")]) {
            parser = parser.add_include_directory(&directory.to_string_lossy());
        }
        let keeper = parser.add_source_file(&ods.to_string_lossy()).parse().map_err(|error| anyhow!("{error}"))?;
        let ops = records::read_ops(&keeper, dialect)?;
        Ok(fs::write(out_dir().join(format!("{dialect}.rs")), views::generate(dialect, &ops))?)
    }

    fn compile(&self) {
        let dialects: Vec<&str> = self.dialects.iter().map(|(name, _)| name.as_str()).collect();
        let built = cmake_project(&workspace().join("cmake"))
            .define("FLOE_LIBRARY", &self.name)
            .define("FLOE_SOURCES", cmake_list(&self.sources))
            .define("FLOE_INCLUDES", cmake_list(&self.includes))
            .define("FLOE_DIALECTS", dialects.join(";"))
            .define("FLOE_ODS", cmake_list(self.dialects.iter().map(|(_, ods)| ods)))
            .build_target(&self.name)
            .build()
            .join("build");
        println!("cargo:rustc-link-search=native={}", built.display());
        println!("cargo:rustc-link-lib=static={}", self.name);
    }
}

/// Configures a CMake project to use the MLIR that mlir-sys links.
fn cmake_project(directory: &Path) -> cmake::Config {
    let prefix = llvm_prefix();
    // The generated code is large and thin: optimising it further costs minutes and gains little.
    let optimisation =
        if env::var("OPT_LEVEL").is_ok_and(|level| level == "0" || level == "1") { "-O0" } else { "-O1" };
    let mut config = cmake::Config::new(directory);
    config
        .generator("Ninja")
        .profile("Release")
        .no_default_flags(true)
        .define("CMAKE_CXX_FLAGS_RELEASE", optimisation)
        .define("MLIR_DIR", prefix.join("lib/cmake/mlir"))
        .define("LLVM_DIR", prefix.join("lib/cmake/llvm"));
    // Clang compiles ODS output in half the time and memory that GCC needs.
    let clang = prefix.join("bin/clang++");
    if clang.exists() {
        config.define("CMAKE_CXX_COMPILER", clang);
    }
    config
}

/// Reruns the build script when a C++, TableGen or CMake file under `directory` changes, and for no other file.
fn watch(directory: &Path) -> Result<()> {
    for entry in fs::read_dir(directory).with_context(|| format!("cannot list {}", directory.display()))? {
        let path = entry?.path();
        if path.is_dir() {
            watch(&path)?;
        } else if path.extension().is_some_and(|found| ["td", "h", "cpp", "cmake", "txt"].iter().any(|e| found == *e)) {
            println!("cargo:rerun-if-changed={}", path.display());
        }
    }
    Ok(())
}

fn cmake_list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> String {
    paths.into_iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(";")
}

fn directory_from(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("cargo sets {variable} for build scripts")).into()
}

fn in_crate(path: &str) -> PathBuf {
    directory_from("CARGO_MANIFEST_DIR").join(path)
}

/// Every crate is two directories below the workspace's root.
fn workspace() -> PathBuf {
    directory_from("CARGO_MANIFEST_DIR").ancestors().nth(2).expect("the crate is in the workspace").to_owned()
}

fn out_dir() -> PathBuf {
    directory_from("OUT_DIR")
}

fn llvm_prefix() -> PathBuf {
    env::var_os("MLIR_SYS_220_PREFIX").map_or_else(|| "/usr/lib/llvm-22".into(), PathBuf::from)
}
