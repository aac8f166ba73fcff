//! A compile's flags and the option strings inside them, one word a line. Flags that are accepted can be given again.

#![no_main]

use std::{ffi::OsString, os::unix::ffi::OsStringExt};

use floe_planes::{Explanation, Flags, Inherited, Level, take_walrus_flags};

libfuzzer_sys::fuzz_target!(|lines: &[u8]| {
    let words: Vec<_> = lines.split(|&byte| byte == b'\n').map(|word| OsString::from_vec(word.to_vec())).collect();
    if let Ok(Some((flags, _))) = take_walrus_flags(&mut words.clone()) {
        explain(&flags);
    }
    if let Ok(flags) = Flags::from_words(words) {
        explain(&flags);
        assert_eq!(Flags::from_words(flags.words()).unwrap(), flags);
    }
});

fn explain(flags: &Flags) {
    if let Ok(resolution) = flags.resolve(Inherited::default()) {
        let explanation = Explanation { resolution: &resolution, from: Level::Hlo, functions: Vec::new() };
        _ = (explanation.to_json(), explanation.to_string());
    }
}
