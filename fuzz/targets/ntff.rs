//! The reader of device traces, and all that shows one.

#![no_main]

use std::io;

use floe_ntff::Ntff;
use floe_profile::{Beside, Profile, write_html, write_trace};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let Ok(ntff) = Ntff::read(file) else { return };
    let timeline = ntff.timeline();
    Profile { simulated: Some(Beside::of(&timeline, &timeline)), ..Profile::of(&timeline) }.to_string();
    write_trace(&timeline, io::sink()).and(write_html(&timeline, io::sink())).unwrap();
});
