//! Enums whose members users write by name.

/// Declares an enum with `ALL`, `name`, `Display`, and a `FromStr` whose error lists the names. A member's further
/// spellings are accepted and never shown.
macro_rules! named {
    ($(#[$doc:meta])* $visibility:vis enum $type:ident {
        $($(#[$member_doc:meta])* $member:ident = $name:literal $(| $alias:literal)*,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility enum $type {
            $($(#[$member_doc])* $member,)+
        }

        impl $type {
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$member),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$member => $name,)+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $($name $(| $alias)* => Ok(Self::$member),)+
                    _ => Err(format!("it must be one of {}", Self::ALL.map(Self::name).join(", "))),
                }
            }
        }
    };
}

pub(crate) use named;
