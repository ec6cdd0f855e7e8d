//! Lets inline assembly that declares names outside braces appear more than once in a function.
//!
//! Names that a piece keeps to itself get braces. A register that other pieces use, and any
//! variable in memory, is declared once at the start of the function instead.

use fusion_core::Error;
use fusion_llvm::{Function, Module, Value};

use crate::syntax::{Code, Part};

/// One call of inline assembly.
struct Piece<'ctx> {
    call: Value<'ctx>,
    text: String,
    code: Code,
}

fn pieces<'ctx>(functions: &[Function<'ctx>]) -> Vec<Piece<'ctx>> {
    let calls = functions.iter().flat_map(|it| it.instructions());
    let piece = |call: Value<'ctx>| {
        let (text, _) = call.inline_assembly()?;
        let code = Code::new(&text);
        Some(Piece { call, text, code })
    };
    calls.filter_map(piece).collect()
}

fn free_names<'a>(pieces: &'a [Piece]) -> Vec<&'a str> {
    let mut names: Vec<_> = pieces.iter().flat_map(|it| it.code.free_names()).collect();
    names.sort_unstable();
    names.dedup();
    names
}

impl Piece<'_> {
    fn declarations(&self) -> Vec<Part<'_>> {
        let mut all = self.code.parts();
        all.retain(|it| it.is_outermost && it.is_declaration() && !it.names().is_empty());
        all
    }
}

fn declares_any(declaration: &Part, names: &[&str]) -> bool {
    names.iter().any(|name| declaration.declares(name))
}

/// Keeps passes from moving or deleting a piece whose names another piece uses.
pub(crate) fn pin_shared(module: &Module) {
    let pieces = pieces(&module.definitions());
    let free = free_names(&pieces);
    for piece in &pieces {
        if piece
            .declarations()
            .iter()
            .any(|it| declares_any(it, &free))
        {
            piece.call.make_assembly_opaque();
        }
    }
}

pub(crate) fn scope(module: &Module, function: Function) -> Result<(), Error> {
    let pieces = pieces(&[function]);
    let free = free_names(&pieces);
    let (mut hoisted, mut depth) = (Hoisted::default(), 0);
    for piece in &pieces {
        // Braces that one piece opens and another closes are a scope already.
        let is_enclosed = depth > 0 || !piece.code.is_balanced();
        depth +=
            piece.text.matches('{').count() as isize - piece.text.matches('}').count() as isize;
        if is_enclosed {
            continue;
        }
        let (mut text, mut has_own, mut has_shared_label) = (piece.text.clone(), false, false);
        for declaration in piece.declarations().iter().rev() {
            let (is_shared, span) = (
                declares_any(declaration, &free),
                declaration.statement.span.clone(),
            );
            let is_memory = matches!(declaration.space(), Some("shared" | "local"));
            if declaration.is_label() && is_shared {
                has_shared_label = true;
            } else if is_shared || is_memory && !text[span.clone()].contains('$') {
                hoisted.add(function, declaration, &text[span.clone()])?;
                text.replace_range(span, "");
            } else {
                has_own = true;
            }
        }
        if has_own && !has_shared_label {
            text = format!("{{\n{text}\n}}");
        }
        piece.call.set_assembly_text(&text);
    }
    if !hoisted.0.is_empty() {
        let lines: Vec<_> = hoisted.0.into_iter().map(|(_, line)| line).collect();
        let builder = module.build_at_start(function.entry());
        builder.call_assembly(&lines.join("\n"), "~{memory}", module.ir().void(), &[]);
    }
    Ok(())
}

/// Names, each with a declaration of it alone.
#[derive(Default)]
struct Hoisted(Vec<(String, String)>);

impl Hoisted {
    fn add(&mut self, function: Function, declaration: &Part, text: &str) -> Result<(), Error> {
        let text = text.trim_end_matches(';');
        let is_kind = |word: &&str| word.starts_with(|it: char| it == '.' || it.is_ascii_digit());
        let words: Vec<_> = text.split_whitespace().collect();
        let (kind, list) = words.split_at(words.iter().take_while(|it| is_kind(it)).count());
        let kind = kind.join(" ").replace(" .", ".").replace('.', " .");
        for (name, variable) in declaration
            .names()
            .into_iter()
            .zip(list.concat().split(','))
        {
            let line = format!("{} {variable};", kind.trim());
            match self.0.iter().find(|(other, _)| other == name) {
                None => self.0.push((name.to_owned(), line)),
                Some((_, other)) if *other == line => {}
                Some((_, other)) => {
                    return Err(Error::Unsupported(format!(
                        "inline assembly in `{}` declares both `{other}` and `{line}` outside braces",
                        function.name()
                    )));
                }
            }
        }
        Ok(())
    }
}
