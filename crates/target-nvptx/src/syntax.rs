//! Splitting PTX into statements, for inline assembly and for whole modules.

use std::ops::Range;

/// PTX with its comments blanked, and LLVM's `${1:r}` as `$1`. Every byte keeps its place.
pub(crate) struct Code(String);

/// An instruction or declaration such as `ld.global.f32 $0, [$1]`, or a label.
pub(crate) struct Statement<'a> {
    /// The opcode and its modifiers. A declaration's first word is empty, and a label has none.
    pub(crate) words: Vec<&'a str>,
    /// For a label, its name.
    pub(crate) operands: &'a str,
    pub(crate) guard: Option<&'a str>,
    /// Whether it is outside all braces.
    pub(crate) is_outermost: bool,
    /// Its bytes, with the final `;` or `:`.
    pub(crate) span: Range<usize>,
}

impl Code {
    pub(crate) fn new(mut text: &str) -> Self {
        let mut code = String::with_capacity(text.len());
        while let Some(letter) = text.chars().next() {
            let through = |skip: usize, end: &str| {
                (text[skip..].find(end)).map_or(text.len(), |at| skip + at + end.len())
            };
            let (length, kept) = match text.as_bytes() {
                [b'/', b'/', ..] => (through(2, "\n"), ""),
                [b'/', b'*', ..] => (through(2, "*/"), ""),
                [b'"', ..] => (through(1, "\""), ""),
                [b'$', b'$', ..] => (2, "__"),
                _ if text.starts_with("${:uid}") => (7, "_unique"),
                [b'$', b'{', rest @ ..] => {
                    code.push('$');
                    let digits = rest.iter().take_while(|it| it.is_ascii_digit()).count();
                    let length = through(2, "}") - 1;
                    text = &text[1..];
                    (length, &text[1..=digits])
                }
                _ => (letter.len_utf8(), &text[..letter.len_utf8()]),
            };
            code.push_str(kept);
            code.extend(std::iter::repeat_n(' ', length - kept.len()));
            text = &text[length..];
        }
        Self(code)
    }

    /// Whether it closes the braces that it opens, and no others.
    pub(crate) fn is_balanced(&self) -> bool {
        let depth = self.0.chars().try_fold(0u32, |depth, letter| match letter {
            '{' => Some(depth + 1),
            '}' => depth.checked_sub(1),
            _ => Some(depth),
        });
        depth == Some(0)
    }

    pub(crate) fn statements(&self) -> Vec<Statement<'_>> {
        let (mut all, mut depth, mut start) = (Vec::new(), 0, 0);
        while let Some(letter) = self.0[start..].chars().next() {
            if letter.is_whitespace() || matches!(letter, '{' | '}' | ';') {
                depth += i32::from(letter == '{') - i32::from(letter == '}');
                start += letter.len_utf8();
                continue;
            }
            let rest = &self.0[start..];
            let after_name = rest.trim_start_matches(is_in_name).trim_start();
            let is_label = after_name.starts_with(':');
            let end = rest.find(if is_label { ':' } else { ';' });
            let (text, length) = end.map_or((rest, rest.len()), |end| (&rest[..end], end + 1));
            let guarded =
                (text.strip_prefix('@')).and_then(|it| it.split_once(char::is_whitespace));
            let text = guarded.map_or(text, |(_, rest)| rest.trim_start());
            let end = text.find(|it: char| it.is_whitespace() || "{[$%".contains(it));
            let (opcode, operands) = text.split_at(end.unwrap_or(text.len()));
            all.push(Statement {
                words: opcode.split('.').filter(|_| !is_label).collect(),
                operands: if is_label { text } else { operands }.trim(),
                guard: guarded.map(|(guard, _)| guard),
                is_outermost: depth <= 0,
                span: start..start + length,
            });
            start += length;
        }
        all
    }

    /// The names that it uses and does not declare: special registers, symbols, and what other
    /// pieces of assembly declare.
    pub(crate) fn free_names(&self) -> Vec<&str> {
        let (declarations, instructions): (Vec<_>, Vec<_>) =
            (self.statements().into_iter()).partition(Statement::is_declaration);
        let used = instructions.iter().flat_map(Statement::names);
        used.filter(|name| !declarations.iter().any(|it| it.declares(name)))
            .collect()
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$%".contains(letter)
}

impl<'a> Statement<'a> {
    pub(crate) fn is_label(&self) -> bool {
        self.words.is_empty()
    }

    /// Whether it is a label or a directive.
    pub(crate) fn is_declaration(&self) -> bool {
        self.words.first().is_none_or(|word| word.is_empty())
    }

    /// The names in its guard and operands, without parts such as the `.x` of `%tid.x`.
    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let texts = self.guard.into_iter().chain([self.operands]);
        let tokens = texts.flat_map(|text| text.split(|it| !is_in_name(it) && it != '.'));
        let names = tokens.filter_map(|token| token.split('.').next());
        names.filter(|name| {
            let is_number = |text: &str| text.starts_with(|it: char| it.is_ascii_digit());
            !matches!(*name, "" | "_" | "WARP_SZ") && !is_number(name.trim_start_matches('$'))
        })
    }

    /// Whether this declaration gives `name` a meaning. `r<4>` declares `r0` to `r3`.
    pub(crate) fn declares(&self, name: &str) -> bool {
        self.names().any(|own| {
            name.strip_prefix(own).is_some_and(|number| {
                number.is_empty()
                    || number.parse::<u32>().is_ok() && self.operands.contains(&format!("{own}<"))
            })
        })
    }
}
