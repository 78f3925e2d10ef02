//! Turns the table of options into a struct, its defaults and a list of its fields.

use prustsan_abi::Mode;

use super::value::Value;

/// Which modes an option belongs to. Every mode accepts them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Group {
    Every,
    /// For every mode too, but each of a mode's tools has its own value.
    Reports,
    Memory,
    Leak,
    Address,
    Hwaddress,
    Thread,
}

impl Group {
    pub fn applies_to(self, mode: Mode) -> bool {
        match self {
            Group::Every | Group::Reports => true,
            Group::Memory | Group::Leak => mode.memory_mode().is_some(),
            Group::Address => mode.memory_mode() == Some(Mode::Address),
            Group::Hwaddress => mode == Mode::Hwaddress,
            Group::Thread => mode.detects_races(),
        }
    }
}

pub(super) struct Field<'a> {
    pub group: Group,
    pub name: &'static str,
    pub help: &'static str,
    pub value: &'a mut dyn Value,
}

macro_rules! declare {
    ($($group:ident {$(
        #[doc = $help:literal]
        $name:ident: $type:ty = $default:expr $(, $mode:ident => $other:expr)*;
    )*})*) => {
        /// The settings of a run.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct Options {
            $($(#[doc = $help] pub $name: $type,)*)*
        }

        impl Options {
            pub const fn defaults(mode: prustsan_abi::Mode) -> Options {
                Options {$($(
                    $name: match mode {
                        $(prustsan_abi::Mode::$mode => $other,)*
                        _ => $default,
                    },
                )*)*}
            }

            /// Built on demand: a static table's relocations would slow every start-up.
            pub(super) fn fields(&mut self) -> alloc::vec::Vec<super::declare::Field<'_>> {
                alloc::vec![$($(super::declare::Field {
                    group: super::declare::Group::$group,
                    name: stringify!($name),
                    help: $help.trim_ascii(),
                    value: &mut self.$name,
                },)*)*]
            }
        }
    };
}

pub(super) use declare;
