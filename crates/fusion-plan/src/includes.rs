//! Paths among a source's compiler options, which are relative to the plan like any other.

use std::path::Path;

use crate::error::Result;

const FLAGS: [&str; 4] = ["-I", "-include", "-isystem", "-iquote"];

/// `options` with the path after each include flag replaced.
pub(crate) fn map(
    options: &[String],
    replace: impl Fn(&Path) -> Result<String>,
) -> Result<Vec<String>> {
    let mut after_flag = false;
    let each = |option: &String| {
        if std::mem::replace(&mut after_flag, FLAGS.contains(&option.as_str())) {
            return replace(Path::new(option));
        }
        match option.strip_prefix("-I").map(str::trim_start) {
            None | Some("") => Ok(option.clone()),
            Some(path) => Ok(format!("-I{}", replace(Path::new(path))?)),
        }
    };
    options.iter().map(each).collect()
}
