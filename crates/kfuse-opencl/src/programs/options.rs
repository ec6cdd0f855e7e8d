//! Cuts the options of `clBuildProgram` into words.

use std::path::PathBuf;

const UNCLEAR: &str = "its build options have quotes that drivers read differently";

/// The options but `-I`, and the folders of those.
pub fn split(line: &[u8]) -> Result<(Vec<String>, Vec<PathBuf>), &'static str> {
    let line = str::from_utf8(line).map_err(|_| "its build options are not UTF-8")?;
    // A shell would take these for quoting too, and a driver does not.
    let is_plain = |it: char| it != '\'' && it != '\\' && it != '#';
    let words = match line.contains('"') {
        false => line.split_whitespace().map(String::from).collect(),
        true if line.chars().all(is_plain) => shell_words::split(line).map_err(|_| UNCLEAR)?,
        true => return Err(UNCLEAR),
    };
    let (mut options, mut folders, mut words) = (Vec::new(), Vec::new(), Vec::into_iter(words));
    while let Some(word) = words.next() {
        match word.strip_prefix("-I") {
            Some("") => folders.extend(words.next().map(PathBuf::from)),
            Some(folder) => folders.push(folder.into()),
            // Only `-I` finds files in a way that the layer follows.
            None if word.starts_with("-i") && !word.starts_with("-igc") => {
                return Err("its build options name headers in another way than by `-I`");
            }
            None => options.push(word),
        }
    }
    Ok((options, folders))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_set_apart_and_unclear_quoting_is_refused() {
        let (options, folders) = split(br#"-I "a b" -D N=2 -Ic -DT="unsigned int""#).unwrap();
        assert_eq!(options, ["-D", "N=2", "-DT=unsigned int"]);
        assert_eq!(folders, ["a b", "c"].map(PathBuf::from));
        assert_eq!(split(b"-DC='a'").unwrap().0, ["-DC='a'"]);
        assert_eq!(split(br#"-DS="\"a\"""#), Err(UNCLEAR));
        assert!(split(b"-include a.h").is_err());
    }
}
