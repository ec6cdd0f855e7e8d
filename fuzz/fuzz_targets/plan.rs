//! Any text is refused with a place inside it, or gives a valid plan that survives being written.
//!
//! ```text
//! mkdir -p fuzz/corpus/plan
//! cargo fuzz run -s none plan fuzz/corpus/plan crates/fusion-plan/tests/plan -- -max_total_time=60
//! ```
#![cfg_attr(fuzzing, no_main)]

#[macro_use]
mod entry;

use std::path::Path;

use fusion_plan::{Init, Plan};

entry!(read_and_write);

fn read_and_write(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else {
        return;
    };
    let folder = Path::new("/plans");
    let plan = match Plan::parse(text, folder, &[]) {
        Ok(plan) => plan,
        Err(error) => {
            assert!(
                error.span().is_none_or(|span| text.get(span).is_some()),
                "{error:#}"
            );
            return;
        }
    };
    let written = plan.to_toml(folder).expect("a plan that was read is valid");
    let again = Plan::parse(&written, folder, &[]).expect("a written plan can be read");
    assert_eq!(again.to_toml(folder).expect("and written again"), written);
    for (buffer, twin) in plan.buffers.iter().zip(&again.buffers) {
        if buffer.bytes() <= 512 && !matches!(buffer.init, Init::File(_)) {
            assert_eq!(
                buffer.initial_bytes().unwrap(),
                twin.initial_bytes().unwrap()
            );
        }
    }
}
