//! Generates a Rust enum for each `IsaEnum`.

use crate::{concat, records::Enum};

pub fn generate(enums: &[Enum]) -> String {
    concat(enums, |Enum { name, summary, cases, symbols }| {
        let variants = symbols.join(", ");
        let all = concat(symbols, |symbol| format!("Self::{symbol}, "));
        let count = cases.len();
        format!(
            "/// {summary}.
            #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub enum {name} {{ {variants} }}

            impl {name} {{
                pub const ALL: [Self; {count}] = [{all}];
                pub const INFO: &EnumInfo = &EnumInfo {{ name: {name:?}, cases: &{cases:?} }};

                pub fn name(self) -> &'static str {{ Self::INFO.cases[self as usize] }}
                pub fn from_name(name: &str) -> Option<Self> {{ Self::from_case(Self::INFO.case(name)?) }}
                pub fn from_case(case: u8) -> Option<Self> {{ Self::ALL.get(usize::from(case)).copied() }}
            }}

            impl fmt::Display for {name} {{
                fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {{ f.pad(self.name()) }}
            }}\n"
        )
    })
}

/// The Rust path of one case.
pub fn path(enums: &[Enum], name: &str, case: &str) -> String {
    let found = enums.iter().find(|candidate| candidate.name == name);
    let symbol = found.and_then(|found| Some(&found.symbols[found.cases.iter().position(|known| known == case)?]));
    format!("{name}::{}", symbol.unwrap_or_else(|| panic!("the enum {name} has no case `{case}`")))
}
