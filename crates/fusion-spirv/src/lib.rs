//! Splits binary SPIR-V into instructions, and puts it together again. Internal to kfuse.
//!
//! A module is a header and a list of instructions, each of which starts with its opcode and its
//! length. Nothing more is interpreted here, so any vendor's instructions pass through, where a
//! parser that follows the grammar stops at the first that it does not know.

pub mod op;

const MAGIC: u32 = 0x0723_0203;

const HEADER_WORDS: usize = 5;

/// Where the header holds the version.
const VERSION: usize = 1;

/// Where the header holds the least id that is unused.
const BOUND: usize = 3;

/// Why some bytes are no module.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// They do not start with the magic number.
    #[error("it is not little-endian binary SPIR-V")]
    NotSpirv,
    /// They end too early, or an instruction has no length.
    #[error("the SPIR-V is cut short or corrupt")]
    CutShort,
}

/// A header and whole instructions.
#[derive(Debug)]
pub struct Binary {
    words: Vec<u32>,
}

impl Binary {
    /// Reads a module. It must reach its memory model, and end outside any function.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let (words, rest) = bytes.as_chunks();
        let words: Vec<_> = words.iter().map(|&word| u32::from_le_bytes(word)).collect();
        if words.first() != Some(&MAGIC) {
            return Err(Error::NotSpirv);
        }
        let binary = Self { words };
        let (mut length, mut may_end) = (HEADER_WORDS, false);
        for (opcode, operands) in binary.instructions() {
            length += 1 + operands.len();
            may_end = match opcode {
                op::FUNCTION => false,
                // A plan in which nothing is left to launch has a module without functions.
                op::MEMORY_MODEL | op::FUNCTION_END => true,
                _ => may_end,
            };
        }
        if !may_end || length != binary.words.len() || !rest.is_empty() {
            return Err(Error::CutShort);
        }
        Ok(binary)
    }

    /// Major and minor.
    pub fn version(&self) -> (u32, u32) {
        let [_, major, minor, _] = self.words[VERSION].to_be_bytes();
        (major.into(), minor.into())
    }

    /// The opcode and operands of each instruction.
    pub fn instructions(&self) -> impl Iterator<Item = (u32, &[u32])> {
        let mut rest = self.words.get(HEADER_WORDS..).unwrap_or_default();
        std::iter::from_fn(move || {
            let first = *rest.first()?;
            let (instruction, after) = rest.split_at_checked((first >> 16) as usize)?;
            rest = after;
            Some((first & 0xffff, instruction.get(1..)?))
        })
    }

    /// The same header with no instructions, to [push](Self::push) changed ones onto.
    pub fn header(&self) -> Self {
        Self {
            words: self.words[..HEADER_WORDS].to_vec(),
        }
    }

    /// Adds an instruction at the end.
    pub fn push(&mut self, opcode: u32, operands: &[u32]) {
        self.words.push((operands.len() as u32 + 1) << 16 | opcode);
        self.words.extend(operands);
    }

    /// Takes an id that the module does not use yet.
    pub fn fresh_id(&mut self) -> u32 {
        self.words[BOUND] += 1;
        self.words[BOUND] - 1
    }

    /// The module as a file holds it.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.words.iter().flat_map(|it| it.to_le_bytes()).collect()
    }
}

/// The text of the literal string with which some operands start.
pub fn string(operands: &[u32]) -> String {
    let bytes = operands.iter().flat_map(|word| word.to_le_bytes());
    let bytes: Vec<_> = bytes.take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// SPIR-V 1.4 with nine ids: a memory model, and a function with an opcode that nobody defines.
    #[rustfmt::skip]
    const WORDS: [u32; 16] = [
        0x0723_0203, 0x0001_0400, 0, 9, 0,
        0x0003_000e, 2, 2,
        0x0005_0036, 1, 2, 0, 3,
        0x0002_fff0, 7,
        0x0001_0038,
    ];

    fn bytes(words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn an_unknown_instruction_passes_through() {
        let binary = Binary::read(&bytes(&WORDS)).unwrap();
        assert_eq!(binary.version(), (1, 4));
        assert_eq!(binary.instructions().nth(2), Some((0xfff0, &[7][..])));
        let mut copy = binary.header();
        for (opcode, operands) in binary.instructions() {
            copy.push(opcode, operands);
        }
        assert_eq!(copy.to_bytes(), bytes(&WORDS));
        assert_eq!([copy.fresh_id(), copy.fresh_id()], [9, 10]);
    }

    #[test]
    fn a_module_may_end_only_outside_a_function() {
        let whole = bytes(&WORDS);
        for length in 0..=whole.len() {
            let expected = match length {
                0..4 => Some(Error::NotSpirv),
                32 | 64 => None,
                _ => Some(Error::CutShort),
            };
            assert_eq!(Binary::read(&whole[..length]).err(), expected, "{length}");
        }
    }

    #[test]
    fn an_instruction_of_no_length_is_refused() {
        let padded = bytes(&[&WORDS[..], &[0]].concat());
        assert_eq!(Binary::read(&padded).err(), Some(Error::CutShort));
    }

    #[test]
    fn a_string_ends_at_its_terminator() {
        assert_eq!(string(&[0x6e69_616d, 0, 65]), "main");
    }
}
