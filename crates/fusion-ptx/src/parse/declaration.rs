//! Declarations of registers, variables and parameters.

use super::{Parser, Result};
use crate::lexer::Kind;
use crate::{Linkage, Variable};

const SPACES: [&str; 7] = [
    ".reg", ".param", ".global", ".const", ".shared", ".local", ".tex",
];

impl<'a> Parser<'a> {
    pub(super) fn is_at_declaration(&self) -> bool {
        self.next.kind == Kind::Dotted && SPACES.contains(&self.next.text)
    }

    /// Reads one such as `.reg .b32 a, r<4>;`.
    pub(super) fn declaration(&mut self, linkage: Linkage) -> Result<Vec<Variable<'a>>> {
        let kind = Variable {
            linkage,
            ..self.kind_of_variable()?
        };
        let mut variables = Vec::new();
        loop {
            let mut variable = self.declarator(kind.clone())?;
            if self.accept(b'=') {
                variable.initializer = Some(self.operand("=")?);
            }
            variables.push(variable);
            if !self.accept(b',') {
                return self.end_statement().map(|()| variables);
            }
        }
    }

    /// A list in parentheses, if one comes next.
    pub(super) fn parameters(&mut self) -> Result<Vec<Variable<'a>>> {
        let mut parameters = Vec::new();
        if self.accept(b'(') {
            while !self.accept(b')') {
                if !parameters.is_empty() && !self.accept(b',') {
                    return Err(self.expected("`,` or `)`"));
                }
                let kind = self.kind_of_variable()?;
                parameters.push(self.declarator(kind)?);
            }
        }
        Ok(parameters)
    }

    /// Passes one such as `.attribute(.managed)`, if it comes next. They concern only the host.
    pub(super) fn skip_attribute(&mut self) -> Result<()> {
        if self.next.text != ".attribute" {
            return Ok(());
        }
        self.take();
        self.expect(b'(')?;
        let mut depth = 1usize;
        while depth > 0 {
            match self.next.kind {
                Kind::Mark(b'(') => depth += 1,
                Kind::Mark(b')') => depth -= 1,
                Kind::End => return Err(self.expected("`)`")),
                _ => {}
            }
            self.take();
        }
        Ok(())
    }

    /// All that comes before the name.
    fn kind_of_variable(&mut self) -> Result<Variable<'a>> {
        if !self.is_at_declaration() {
            return Err(self.expected("a parameter"));
        }
        let mut variable = Variable {
            space: &self.take().text[1..],
            lanes: 1,
            ..Variable::default()
        };
        loop {
            self.skip_attribute()?;
            if self.next.kind != Kind::Dotted {
                break;
            }
            let is_pointer = variable.points_into.is_some();
            match &self.take().text[1..] {
                // That is the alignment of what it points at.
                "align" if is_pointer => drop(self.number()?),
                "align" => variable.alignment = Some(self.number()?),
                "ptr" => variable.points_into = Some(""),
                "v2" => variable.lanes = 2,
                "v4" => variable.lanes = 4,
                "v8" => variable.lanes = 8,
                space if is_pointer => variable.points_into = Some(space),
                ty => variable.ty = ty,
            }
        }
        match variable.ty {
            "" => Err(self.expected("a type")),
            _ => Ok(variable),
        }
    }

    /// The name, with a count or lengths.
    fn declarator(&mut self, mut variable: Variable<'a>) -> Result<Variable<'a>> {
        let name = self.expect_kind(Kind::Name, "a name")?;
        (variable.name, variable.span) = (name.text, name.span());
        if self.accept(b'<') {
            variable.count = Some(self.number()?);
            self.expect(b'>')?;
        }
        while self.accept(b'[') {
            let length = (!self.next.is(b']')).then(|| self.number());
            variable.lengths.push(length.transpose()?);
            self.expect(b']')?;
        }
        Ok(variable)
    }
}
