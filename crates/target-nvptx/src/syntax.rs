//! Inline assembly as `fusion-ptx` reads it, and the names that it declares and uses.

use fusion_ptx::{Instruction, Operand, Statement, StatementKind, Term};

/// Inline PTX without LLVM's escapes, so that `${1:r}` is the name `$1`. Every byte keeps its place.
pub(crate) struct Code(String);

impl Code {
    pub(crate) fn new(mut text: &str) -> Self {
        let mut code = String::with_capacity(text.len());
        while let Some(at) = text.find('$') {
            code += &text[..at];
            text = &text[at..];
            let (length, kept) = match text.as_bytes() {
                [b'$', b'$', ..] => (2, "__"),
                [b'$', b'(', ..] => (2, "{"),
                [b'$', b')', ..] => (2, "}"),
                _ if text.starts_with("${:uid}") => (7, "_unique"),
                [b'$', b'{', rest @ ..] => {
                    code.push('$');
                    let digits = rest.iter().take_while(|it| it.is_ascii_digit()).count();
                    text = &text[1..];
                    (
                        text.find('}').map_or(text.len(), |at| at + 1),
                        &text[1..=digits],
                    )
                }
                _ => (1, "$"),
            };
            code.push_str(kept);
            code.extend(std::iter::repeat_n(' ', length - kept.len()));
            text = &text[length..];
        }
        Self(code + text)
    }

    /// Whether it closes the braces that it opens, and no others.
    pub(crate) fn is_balanced(&self) -> bool {
        let mut all = fusion_ptx::parse_fragment(&self.0).into_iter();
        let depth = all.try_fold(0u32, |depth, statement| match statement.kind {
            StatementKind::Open => Some(depth + 1),
            StatementKind::Close => depth.checked_sub(1),
            _ => Some(depth),
        });
        depth == Some(0)
    }

    /// All its statements but the braces.
    pub(crate) fn parts(&self) -> Vec<Part<'_>> {
        let (mut parts, mut depth) = (Vec::new(), 0);
        for statement in fusion_ptx::parse_fragment(&self.0) {
            match statement.kind {
                StatementKind::Open => depth += 1,
                StatementKind::Close => depth -= 1,
                _ => parts.push(Part {
                    text: &self.0[statement.span.clone()],
                    statement,
                    is_outermost: depth <= 0,
                }),
            }
        }
        parts
    }

    /// Its instruction, if it is one that has no guard, and nothing more.
    pub(crate) fn only_instruction(&self) -> Option<Instruction<'_>> {
        let [only] = &self.parts()[..] else {
            return None;
        };
        (only.instruction().cloned()).filter(|it| it.guard.is_none() && self.is_balanced())
    }

    /// The names that it uses and does not declare: special registers, symbols, and what other
    /// pieces of assembly declare.
    pub(crate) fn free_names(&self) -> Vec<&str> {
        let (declarations, others): (Vec<_>, Vec<_>) =
            self.parts().into_iter().partition(Part::is_declaration);
        let used = others.iter().flat_map(Part::names);
        used.filter(|name| !declarations.iter().any(|it| it.declares(name)))
            .collect()
    }
}

/// An instruction, a declaration, a directive or a label.
pub(crate) struct Part<'a> {
    pub(crate) statement: Statement<'a>,
    text: &'a str,
    /// Whether it is outside all braces.
    pub(crate) is_outermost: bool,
}

impl<'a> Part<'a> {
    pub(crate) fn instruction(&self) -> Option<&Instruction<'a>> {
        match &self.statement.kind {
            StatementKind::Instruction(instruction) => Some(instruction),
            _ => None,
        }
    }

    /// An instruction's opcode and modifiers. Other parts have none.
    pub(crate) fn words(&self) -> &[&'a str] {
        self.instruction().map_or(&[], |it| &it.words)
    }

    pub(crate) fn is_label(&self) -> bool {
        matches!(self.statement.kind, StatementKind::Label(_))
    }

    /// Whether it is a label, or starts with a directive. One that has an operand of the assembly
    /// for a size is unreadable.
    pub(crate) fn is_declaration(&self) -> bool {
        self.is_label() || self.text.starts_with('.')
    }

    /// The state space of the registers or variables that it declares.
    pub(crate) fn space(&self) -> Option<&'a str> {
        match &self.statement.kind {
            StatementKind::Declaration(variables) => Some(variables.first()?.space),
            _ => None,
        }
    }

    /// The names that it uses or declares, other than the assembly's operands.
    pub(crate) fn names(&self) -> Vec<&'a str> {
        let (text, term) = (self.text, Term::Other);
        let mut names: Vec<_> = match self.instruction() {
            Some(instruction) => instruction.names().collect(),
            None => Operand { text, term }.names().collect(),
        };
        names.retain(|name| operand_number(name).is_none());
        names
    }

    /// Whether this declaration gives `name` a meaning. `r<4>` declares `r0` to `r3`.
    pub(crate) fn declares(&self, name: &str) -> bool {
        self.names().into_iter().any(|own| {
            name.strip_prefix(own).is_some_and(|number| {
                number.is_empty()
                    || number.parse::<u32>().is_ok() && self.text.contains(&format!("{own}<"))
            })
        })
    }
}

/// The number in `$1`.
pub(crate) fn operand_number(name: &str) -> Option<usize> {
    name.strip_prefix('$')?.parse().ok()
}

/// The operand's number and the offset in `[$1 + 16]`.
pub(crate) fn address(operand: &Operand) -> Option<(usize, i64)> {
    let (name, offset) = operand.address()?;
    Some((operand_number(name)?, offset))
}
