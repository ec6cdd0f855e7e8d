//! Writes parts of a plan as bytes, so that two keys are equal only if all their parts are.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use fusion_plan::{Arg, Launch, Number, Value};

/// Collects what [`Hash`] writes. That is prefix-free, so different values give different bytes.
#[derive(Default)]
pub struct KeyText {
    /// The key so far.
    pub bytes: Vec<u8>,
    /// If this is there, raw arguments go here, and only their lengths into the key.
    pub data: Option<Vec<u8>>,
}

impl Hasher for KeyText {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("the bytes are used as they are")
    }
}

impl KeyText {
    /// Adds any value.
    #[inline]
    pub fn add(&mut self, value: impl Hash) {
        value.hash(self);
    }

    /// Adds all of a launch but its place in a plan's text.
    pub fn launch(&mut self, launch: &Launch) {
        let Launch {
            kernel,
            source,
            global,
            local,
            offset,
            shared,
            subgroup,
            args,
            formulas,
            ..
        } = launch;
        self.add((kernel, source, global, local, offset, shared, subgroup));
        self.add(formulas);
        self.args(args);
    }

    fn args(&mut self, args: &[Arg]) {
        self.add(args.len());
        for arg in args {
            self.add(discriminant(arg));
            match arg {
                Arg::Buffer { buffer, offset } => self.add((buffer, offset)),
                Arg::Scalar(scalar) => self.add(scalar),
                Arg::Value(Value { number, ty }) => {
                    self.add(ty);
                    self.number(*number);
                }
                Arg::Local(bytes) => self.add(bytes),
                Arg::Null => {}
                Arg::Fields(fields) => self.args(fields),
                Arg::Bytes(bytes) => {
                    self.add(bytes.len());
                    (self.data.as_mut().unwrap_or(&mut self.bytes)).extend_from_slice(bytes);
                }
            }
        }
    }

    /// Adds a number, bit for bit.
    pub fn number(&mut self, number: Number) {
        self.add(discriminant(&number));
        match number {
            Number::Int(n) => self.add(n),
            Number::Float(x) => self.add(x.to_bits()),
        }
    }
}
