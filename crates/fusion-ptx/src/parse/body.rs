//! The statements of a function, or of inline assembly.

use super::{Mode, Parser, Result};
use crate::lexer::Kind;
use crate::{Guard, Instruction, Statement, StatementKind, limits};

impl<'a> Parser<'a> {
    /// Reads from after a function's `{` to after its `}`.
    pub(super) fn body(&mut self) -> Result<Vec<Statement<'a>>> {
        let (mut statements, mut depth) = (Vec::new(), 0);
        if self.mode == Mode::Headers {
            return self.skip_block().map(|()| statements);
        }
        while depth > 0 || !self.accept(b'}') {
            match self.next.kind {
                Kind::Mark(b'{') if depth == limits::NESTING => return Err(self.too_deep()),
                Kind::Mark(b'{') => depth += 1,
                Kind::Mark(b'}') => depth -= 1,
                _ => {}
            }
            statements.extend(self.statement()?);
        }
        Ok(statements)
    }

    pub(super) fn fragment(mut self) -> Vec<Statement<'a>> {
        let mut statements = Vec::new();
        while self.next.kind != Kind::End {
            let (lexer, first) = (self.lexer.clone(), self.next);
            let statement = self.statement().unwrap_or_else(|_| {
                (self.lexer, self.next) = (lexer, first);
                while !matches!(self.take().kind, Kind::Mark(b';') | Kind::End) {}
                Some(Statement {
                    kind: StatementKind::Unreadable,
                    span: first.start..self.end,
                })
            });
            statements.extend(statement);
        }
        statements
    }

    /// `None` for an empty statement, and for debug information.
    fn statement(&mut self) -> Result<Option<Statement<'a>>> {
        let (first, linkage) = (self.next, self.linkage());
        let kind = match self.next.kind {
            _ if self.is_at_declaration() => StatementKind::Declaration(self.declaration(linkage)?),
            Kind::Dotted => match self.take() {
                name if matches!(name.text, ".loc" | ".file") => {
                    self.skip_debug_operands();
                    return Ok(None);
                }
                name => StatementKind::Directive(self.directive(name)?),
            },
            Kind::Mark(b';' | b'{' | b'}') => match self.take().text {
                "{" => StatementKind::Open,
                "}" => StatementKind::Close,
                _ => return Ok(None),
            },
            _ => self.label_or_instruction()?,
        };
        let span = first.start..self.end;
        Ok(Some(Statement { kind, span }))
    }

    fn label_or_instruction(&mut self) -> Result<StatementKind<'a>> {
        let guard = match self.accept(b'@') {
            true => Some(Guard {
                is_negated: self.accept(b'!'),
                name: self.expect_kind(Kind::Name, "a predicate")?.text,
            }),
            false => None,
        };
        let name = self.expect_kind(Kind::Name, "an instruction or `}`")?.text;
        if guard.is_none() && self.accept(b':') {
            return Ok(StatementKind::Label(name));
        }
        let mut words = vec![name];
        while self.next.kind == Kind::Dotted {
            words.push(&self.take().text[1..]);
        }
        Ok(StatementKind::Instruction(Instruction {
            guard,
            words,
            operands: self.operands(name)?,
        }))
    }
}
