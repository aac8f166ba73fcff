//! The calls on errors, on events, and on the plugin as a whole.

use floe_vhlo::NEWEST;

use crate::abi::{Event, Handle, Lent, Listener, NamedValue, Out, Owned, Text, calls};
use crate::error::{Code, Error};

/// The host writes its programs in this version of StableHLO, or in its own if that is older. It would otherwise choose one
/// that lacks its newest ops.
static ATTRIBUTES: [NamedValue; 1] = [NamedValue::integers("stablehlo_current_version", &VERSION)];
static VERSION: [i64; 3] = [NEWEST[0] as i64, NEWEST[1] as i64, 0];

calls! {
    /// This and the next return nothing in C, which ignores the null that they give.
    0 => fn destroy_error(error: Owned<Error>) { error.destroy() }
    1 => fn error_message(error: Handle<Error>, message: Out<Text>) { message.set(error.message.as_str().into()) }
    2 => fn error_code(error: Handle<Error>, code: Out<Code>) { code.set(error.code) }
    132 => fn for_each_payload_of_error() {}

    3 => fn initialize() {}
    4 => fn attributes(attributes: Out<Lent<NamedValue>>) { attributes.set(ATTRIBUTES[..].into()) }

    5 => fn destroy_event(event: Owned<Event>) { event.destroy() }
    6 => fn is_ready(_event: Handle<Event>, is_ready: Out<bool>) { is_ready.set(true) }
    7 => fn error_of_event() {}
    8 => fn await_event() {}
    9 => fn on_ready(_event: Handle<Event>, listener: Listener) { listener.tell_of_success() }
}
