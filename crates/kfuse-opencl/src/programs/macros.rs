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

/// The preprocessor's own words, which no driver decides.
const BUILT_IN: [&str; 5] = [
    "defined",
    "__LINE__",
    "__COUNTER__",
    "__VA_ARGS__",
    "__VA_OPT__",
];

/// Sources also use these outside conditions, and clang has other values for them or none.
const VERSIONS: [&str; 2] = ["__OPENCL_VERSION__", "__OPENCL_C_VERSION__"];

/// A value with other bits than these is only compared in its last ones, and never restated.
const VALUE_BITS: u32 = 31;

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
    let questions = questions(text)?;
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

/// The names that a condition can come to, also through the client's own macros. A driver may have
/// any of them: `ATOMIC_VAR_INIT` tells the language's version as well as a reserved name does.
fn questions(text: &Text) -> Result<Questions, &'static str> {
    let mut questions = Questions::new();
    let mut note_versions = |code: &str| {
        let versions = VERSIONS.iter().filter(|it| code.contains(*it));
        questions.extend(versions.map(|&it| (it.into(), true)));
    };
    let (mut conditions, mut bodies) = (Vec::new(), HashMap::<_, Vec<_>>::default());
    let mut define = |definition: &str| {
        let (name, body) = words(definition).next()?;
        (bodies.entry(name.to_owned()).or_default()).push(body.to_owned());
        Some(name.to_owned())
    };
    let mut stated = Vec::new();
    for option in &text.options {
        note_versions(option);
        // It may be the word after a lone `-D`.
        let short = ["-D", "-U"].iter().find_map(|it| option.strip_prefix(it));
        let definition = short.or((!option.starts_with('-')).then_some(option));
        stated.extend(definition.and_then(&mut define));
    }
    for line in include::lines(&text.bytes.0) {
        note_versions(&String::from_utf8_lossy(&line.code));
        let directive = String::from_utf8_lossy(line.directive().unwrap_or_default());
        match words(&directive).next() {
            Some(("define", rest)) => drop(define(rest)),
            Some(("if" | "elif", rest)) => conditions.push(rest.to_owned()),
            Some(("ifdef" | "ifndef" | "elifdef" | "elifndef", rest)) => {
                conditions.push(format!("defined {rest}"));
            }
            _ => {}
        }
    }

    let mut pastes = false;
    while let Some(condition) = conditions.pop() {
        pastes |= condition.contains("##");
        let mut previous = "";
        for (word, after) in words(&condition) {
            let is_valued = std::mem::replace(&mut previous, word) != "defined";
            if is_valued {
                conditions.extend(bodies.remove(word).unwrap_or_default());
            }
            let is_name = !word.starts_with(|it: char| it.is_ascii_digit());
            if is_name && !BUILT_IN.contains(&word) && !after.trim_start().starts_with('(') {
                *questions.entry(word.into()).or_default() |= is_valued;
            }
        }
    }
    let is_stem = |name: &String| {
        name.ends_with('_')
            && ["__opencl_", "cl_", "CL_"]
                .iter()
                .any(|it| name.starts_with(it))
    };
    if pastes && questions.keys().any(is_stem) {
        return Err("a condition pastes the name of one together");
    }
    questions.retain(|name, _| !stated.contains(name));
    Ok(questions)
}

/// Each word with all that follows it.
fn words(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_in_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    std::iter::from_fn(move || {
        let start = &rest[rest.find(is_in_word)?..];
        rest = start.trim_start_matches(is_in_word);
        Some((&start[..start.len() - rest.len()], rest))
    })
}

fn probe(questions: &Questions) -> String {
    let mut source = String::from("kernel void none(void) {}\n");
    for (index, (name, is_valued)) in questions.iter().enumerate() {
        let _ = writeln!(source, "#ifdef {name}\nkernel void m{index}(void) {{}}");
        for bit in (0..VALUE_BITS).filter(|_| *is_valued) {
            let kernel = format!("kernel void m{index}_{bit}(void) {{}}");
            let _ = writeln!(source, "#if ({name} + 0) >> {bit} & 1\n{kernel}\n#endif");
        }
        if *is_valued {
            let kernel = format!("kernel void m{index}_wide(void) {{}}");
            let _ = writeln!(source, "#if ({name} + 0) >> {VALUE_BITS}\n{kernel}\n#endif");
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
            // Its value is not known, so code that uses it must not compile with a wrong one.
            (true, false) => format!("#ifndef {name}\n#define {name} {name}\n#endif\n"),
            // Where clang agrees, its macro stays, and with it the type that code sees.
            (true, true) => {
                let mask = (1u32 << VALUE_BITS) - 1;
                let differs = format!("!defined {name} || (({name} + 0) & {mask}) != {value}");
                let mend = match has(format!("m{index}_wide")) {
                    true => format!("#error kfuse cannot tell the driver's {name}"),
                    false => format!("#undef {name}\n#define {name} {value}"),
                };
                format!("#if {differs}\n{mend}\n#endif\n")
            }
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
    fn names_in_conditions_get_the_drivers_answers() {
        let source = "#if defined(cl_a) && __B > 1u || __has_builtin(x)\n#elif \\\n __OWN\n#endif\n\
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
        let expected = "#undef _GUARD\n#if !defined __B || ((__B + 0) & 2147483647) != 5\n\
                        #undef __B\n#define __B 5\n#endif\n\
                        #ifndef cl_a\n#define cl_a cl_a\n#endif\n#undef x\n#line 1\n";
        let mut answers = Answers::default();
        assert_eq!(preamble(&text, &mut answers, build).unwrap(), expected);
        let again = preamble(&text, &mut answers, |_, _| Err("asked twice".into()));
        assert_eq!(again.unwrap(), expected);
    }

    #[test]
    fn conditions_are_followed_through_the_clients_macros() {
        let asked = |source: &str| {
            let text = Text {
                is_spirv: false,
                bytes: Hex(source.into()),
                options: ["-D", "B=__B", "-DC=__C"].map(String::from).into(),
            };
            questions(&text).map(|it| Vec::from_iter(it.into_keys()).join(" "))
        };
        let source = "#define A(...) A + B + __VA_ARGS__\n#if A(1) /*\n*/ && defined C && __D";
        assert_eq!(asked(source).unwrap(), "A __B __D");
        assert!(asked("#define HAS(it) cl_khr_##it\n#if HAS(fp16)").is_err());
    }
}
