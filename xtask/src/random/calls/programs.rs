//! The programs that all sequences of a worker share. Each is built when it is first needed.

use std::sync::OnceLock;

use super::binding::{Driver, Handle};
use super::kernels::{Origin, SOURCE};

pub struct Programs {
    pub driver: &'static Driver,
    il: Vec<u8>,
    binary: OnceLock<Vec<u8>>,
    built: [OnceLock<Handle>; 4],
}

impl Programs {
    pub fn new(driver: &'static Driver, il: Vec<u8>) -> Self {
        Self {
            driver,
            il,
            binary: OnceLock::new(),
            built: Default::default(),
        }
    }

    /// This leaves no transcript, so that a sequence's does not depend on those before it.
    pub fn get(&self, origin: Origin) -> Handle {
        *self.built[origin as usize].get_or_init(|| {
            let mut calls = self.driver.silently();
            let program = match origin {
                Origin::Source | Origin::OtherOptions => calls.program_from_source(SOURCE),
                Origin::Binary => calls.program_from_binary(self.binary()),
                Origin::Il => calls.program_from_il(&self.il),
            };
            let code = calls.build(program, origin.options());
            assert_eq!(code, 0, "the program from {origin:?} does not build");
            program
        })
    }

    pub fn binary(&self) -> &[u8] {
        (self.binary).get_or_init(|| self.driver.silently().binary(self.get(Origin::Source)))
    }
}
