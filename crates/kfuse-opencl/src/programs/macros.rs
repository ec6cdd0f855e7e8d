//! Gives a source the predefined macros that the driver gave it.
//!
//! A source may ask `#ifdef cl_intel_subgroups` or `#if __OPENCL_VERSION__ >= 200`, and its host
//! code may count on the answer. So the driver is asked too, by building a *probe*: a source with an
//! empty kernel behind each such condition, and behind each bit of a value. The names of the kernels
//! that it has are the answers, and nothing runs.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write;

use foldhash::HashMap;

use super::{Text, include};

const RESERVED: [&str; 4] = ["_", "cl_", "CL_", "FP_FAST_"];

/// Sources also use this one outside conditions, and clang leaves it to the driver.
const VERSION: &str = "__OPENCL_VERSION__";

const VALUE_BITS: u32 = 32;

/// Macros, each with whether its value matters.
type Questions = BTreeMap<String, bool>;

/// The directives that answer some questions, under the options that they were asked with.
pub type Answers = HashMap<(String, Questions), String>;

/// The lines to put in front of a source. `build` gives the kernel names of a source and its options.
pub fn preamble(
    text: &Text,
    answers: &mut Answers,
    build: impl FnOnce(&str, &str) -> Result<String, String>,
) -> Result<String, String> {
    let questions = questions(text);
    if questions.is_empty() {
        return Ok(String::new());
    }
    // The client's own macros are compiled in as they are.
    let options = text.options.iter().filter(|it| it.starts_with("-cl-"));
    let key = (options.cloned().collect::<Vec<_>>().join(" "), questions);
    if let Some(known) = answers.get(&key) {
        return Ok(known.clone());
    }
    let lines = directives(&key.1, &build(&probe(&key.1), &key.0)?);
    answers.insert(key, lines.clone());
    Ok(lines)
}

fn questions(text: &Text) -> Questions {
    let mut questions = Questions::new();
    let is_in_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    for (line, directive) in include::lines(&text.bytes.0) {
        if line
            .windows(VERSION.len())
            .any(|it| it == VERSION.as_bytes())
        {
            questions.insert(VERSION.into(), true);
        }
        let directive = String::from_utf8_lossy(directive.unwrap_or_default());
        let code = directive.split("//").next().unwrap_or_default();
        // Each word with what follows it.
        let mut words = code
            .match_indices(|it| !is_in_word(it))
            .map(|it| it.0)
            .chain([code.len()])
            .scan(0, |start, end| {
                let word = code.get(*start..end).unwrap_or_default();
                *start = end + 1;
                Some((word, &code[end..]))
            })
            .filter(|(word, _)| !word.is_empty());
        let Some((mut previous @ ("if" | "elif" | "ifdef" | "ifndef"), _)) = words.next() else {
            continue;
        };
        for (word, after) in words {
            let is_valued = !matches!(previous, "defined" | "ifdef" | "ifndef");
            let is_call = after.trim_start().starts_with('(');
            if RESERVED.iter().any(|it| word.starts_with(it)) && !is_call {
                *questions.entry(word.into()).or_default() |= is_valued;
            }
            previous = word;
        }
    }
    let names_it = |option: &str, name: &str| {
        let option = option.trim_start_matches("-D").trim_start_matches("-U");
        option.split(['=', '(']).next() == Some(name)
    };
    questions.retain(|name, _| !text.options.iter().any(|it| names_it(it, name)));
    questions
}

fn probe(questions: &Questions) -> String {
    let mut source = String::from("kernel void none(void) {}\n");
    for (index, (name, is_valued)) in questions.iter().enumerate() {
        let _ = writeln!(source, "#ifdef {name}\nkernel void m{index}(void) {{}}");
        for bit in (0..VALUE_BITS).filter(|_| *is_valued) {
            let kernel = format!("kernel void m{index}_{bit}(void) {{}}");
            let _ = writeln!(source, "#if ({name} + 0) >> {bit} & 1\n{kernel}\n#endif");
        }
        source += "#endif\n";
    }
    source
}

fn directives(questions: &Questions, kernels: &str) -> String {
    let kernels: HashSet<_> = kernels.split(';').collect();
    let has = |kernel: String| kernels.contains(&*kernel);
    let directive = |(index, (name, &is_valued)): (usize, (&String, &bool))| {
        let bits = (0..VALUE_BITS).filter(|bit| has(format!("m{index}_{bit}")));
        let value: u32 = bits.map(|bit| 1 << bit).sum();
        match (has(format!("m{index}")), is_valued) {
            (false, _) => format!("#undef {name}\n"),
            (true, false) => format!("#ifndef {name}\n#define {name} 1\n#endif\n"),
            (true, true) => format!("#undef {name}\n#define {name} {value}\n"),
        }
    };
    questions
        .iter()
        .enumerate()
        .map(directive)
        .collect::<String>()
        + "#line 1\n"
}

#[cfg(test)]
mod tests {
    use fusion_engine::remote::Hex;

    use super::*;

    #[test]
    fn reserved_names_in_conditions_get_the_drivers_answers() {
        let source = "#if defined(cl_a) && __B > N || __has_builtin(x)\n#elif \\\n __OWN\n#endif\n\
                      #ifndef _GUARD // __C\n#define __D\n/*\n#ifdef __E */";
        let text = Text {
            is_spirv: false,
            bytes: Hex(source.into()),
            options: ["-D__OWN=1", "-cl-std=CL2.0"].map(String::from).into(),
        };
        let build = |_: &str, options: &str| {
            assert_eq!(options, "-cl-std=CL2.0");
            Ok("none;m1;m1_0;m1_2;m2".to_owned())
        };
        let expected = "#undef _GUARD\n#undef __B\n#define __B 5\n\
                        #ifndef cl_a\n#define cl_a 1\n#endif\n#line 1\n";
        let mut answers = Answers::default();
        assert_eq!(preamble(&text, &mut answers, build).unwrap(), expected);
        let again = preamble(&text, &mut answers, |_, _| Err("asked twice".into()));
        assert_eq!(again.unwrap(), expected);
    }
}
