//! Tables of names, in which the dialects and the library list what they know.

/// The entry of a table with this name.
pub(crate) fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table
        .iter()
        .find(|(key, _)| *key == name)
        .map(|&(_, entry)| entry)
}
