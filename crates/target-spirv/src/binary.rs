//! Reading the binary module that the backend has written.

/// The words before the first instruction.
pub(crate) const HEADER: usize = 5;

/// Where the header holds the least id that is unused.
pub(crate) const BOUND: usize = 3;

pub(crate) fn words(code: &[u8]) -> Vec<u32> {
    (code.as_chunks().0.iter())
        .map(|&word| u32::from_le_bytes(word))
        .collect()
}

/// The opcode and operands of each instruction.
pub(crate) fn instructions(words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = words.get(HEADER..).unwrap_or_default();
    std::iter::from_fn(move || {
        let first = *rest.first()?;
        let (instruction, after) = rest.split_at_checked((first >> 16).max(1) as usize)?;
        rest = after;
        Some((first & 0xffff, &instruction[1..]))
    })
}

/// The names that a module's `LinkageAttributes` decorations import.
pub(crate) fn imports(words: &[u32]) -> Vec<String> {
    const DECORATE: u32 = 71;
    const LINKAGE: u32 = 41;
    const IMPORT: u32 = 1;
    let imported = instructions(words).filter_map(|instruction| {
        let (DECORATE, [_, LINKAGE, name @ .., IMPORT]) = instruction else {
            return None;
        };
        Some(string(name))
    });
    imported.collect()
}

/// The text of a literal string.
pub(crate) fn string(words: &[u32]) -> String {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .to_owned()
}
