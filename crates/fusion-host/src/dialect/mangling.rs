//! The little that builtins need of the Itanium mangling.

use fusion_llvm::{Ir, Type};

/// A builtin's symbol, taken apart.
#[derive(Clone, Copy)]
pub(super) struct Mangled<'a> {
    pub name: &'a str,
    parameters: &'a str,
}

impl<'a> Mangled<'a> {
    pub fn parse(symbol: &'a str) -> Option<Self> {
        let (name, parameters) = counted(symbol.strip_prefix("_Z")?)?;
        Some(Self { name, parameters })
    }

    /// The same, for names that may also come unmangled.
    pub fn parse_or_plain(symbol: &'a str) -> Self {
        Self::parse(symbol).unwrap_or(Self {
            name: symbol,
            parameters: "",
        })
    }

    /// Whether the first number in the signature is a signed integer. IR types do not say.
    pub fn is_signed(self) -> bool {
        matches!(
            self.first_number(),
            Some((_, "c" | "a" | "s" | "i" | "l" | "x"))
        )
    }

    /// The same for the second of two vectors. If it has the first one's type, it is not spelled again.
    pub fn is_second_vector_signed(self) -> bool {
        let start = self.parameters.rfind("Dv").unwrap_or(0);
        Self {
            parameters: &self.parameters[start..],
            ..self
        }
        .is_signed()
    }

    /// The number or vector that the first pointer in the signature points at.
    pub fn first_pointee<'ctx>(self, ir: Ir<'ctx>) -> Option<Type<'ctx>> {
        let (lanes, code) = Self {
            parameters: self.parameters.split_once('P')?.1,
            ..self
        }
        .first_number()?;
        let lane = match code {
            "c" | "a" | "h" => ir.int(8),
            "s" | "t" => ir.int(16),
            "i" | "j" => ir.int(32),
            "l" | "m" | "x" | "y" => ir.int(64),
            "D" => ir.half(),
            "f" => ir.float(),
            "d" => ir.double(),
            _ => return None,
        };
        Some(if lanes > 1 { lane.vector(lanes) } else { lane })
    }

    /// Skips pointers, qualifiers and named types.
    fn first_number(self) -> Option<(u32, &'a str)> {
        let (mut rest, mut lanes) = (self.parameters, 1);
        loop {
            rest = rest.trim_start_matches(['P', 'K', 'V', 'U', 'r']);
            if let Some(vector) = rest.strip_prefix("Dv") {
                let (count, lane) = vector.split_once('_')?;
                (lanes, rest) = (count.parse::<u8>().ok()?.into(), lane);
            } else if let Some((_, after)) = counted(rest) {
                rest = after;
            } else {
                return Some((lanes, rest.get(..1)?));
            }
        }
    }
}

/// Splits off a name that begins with its length.
fn counted(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}
