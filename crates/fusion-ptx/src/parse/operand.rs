//! Operands. Their tokens are first gathered by their brackets, and then matched against the forms
//! that have a meaning, so that a form of some later version is still one operand.

use super::{Mode, Parser, Result, constant};
use crate::lexer::{Kind, Token};
use crate::{Operand, Term, limits};

impl<'a> Parser<'a> {
    /// Reads the operands of an opcode or a directive, and the `;` after them.
    pub(super) fn operands(&mut self, owner: &str) -> Result<Vec<Operand<'a>>> {
        let mut operands = Vec::new();
        if !matches!(self.next.kind, Kind::Mark(b';' | b'}') | Kind::End) {
            operands.push(self.operand(owner)?);
            while self.accept(b',') {
                operands.push(self.operand(owner)?);
            }
        }
        self.end_statement().map(|()| operands)
    }

    pub(super) fn end_statement(&mut self) -> Result<()> {
        match self.next.kind {
            Kind::Mark(b'}') | Kind::End if self.mode == Mode::Fragment => Ok(()),
            _ => self.expect(b';'),
        }
    }

    pub(super) fn operand(&mut self, owner: &str) -> Result<Operand<'a>> {
        let mut closers = Vec::new();
        self.tokens.clear();
        loop {
            let follows_value = self.tokens.last().is_some_and(|last| {
                matches!(
                    last.kind,
                    Kind::Name | Kind::Number | Kind::Mark(b']' | b'}')
                ) && owner != ".callprototype"
            });
            match self.next.kind {
                Kind::Mark(b'(' | b'[' | b'{') if closers.len() == limits::NESTING => {
                    return Err(self.too_deep());
                }
                Kind::Mark(b'(') => closers.push(b')'),
                Kind::Mark(b'[') => closers.push(b']'),
                Kind::Mark(b'{') if !follows_value => closers.push(b'}'),
                Kind::Mark(mark) if closers.last() == Some(&mark) => drop(closers.pop()),
                Kind::Mark(b',') if !closers.is_empty() => {}
                Kind::Mark(b',' | b';' | b')' | b']' | b'{' | b'}' | b'@') => break,
                Kind::Stray | Kind::End => break,
                // A comma or a semicolon is missing.
                Kind::Name | Kind::Number if follows_value => break,
                _ => {}
            }
            let token = self.take();
            self.tokens.push(token);
        }
        match closers.last() {
            Some(&closer) => Err(self.expected(&format!("`{}`", char::from(closer)))),
            None if self.tokens.is_empty() => Err(self.expected("an operand")),
            None => Ok(read(self.text, &self.tokens, owner == "call")),
        }
    }
}

/// The operand that some tokens spell. There is at least one, and their brackets match.
pub(super) fn read<'a>(text: &'a str, tokens: &[Token<'a>], is_in_call: bool) -> Operand<'a> {
    let own = &text[tokens[0].start..tokens[tokens.len() - 1].end()];
    let term = match enclosed(tokens, b'(') {
        Some(inside) if is_in_call => list(text, inside).map(Term::List),
        _ => term(text, own, tokens),
    };
    Operand {
        text: own,
        term: term.unwrap_or(Term::Other),
    }
}

fn term<'a>(text: &'a str, own: &'a str, tokens: &[Token<'a>]) -> Option<Term<'a>> {
    let part = |tokens: &[Token<'a>]| (!tokens.is_empty()).then(|| read(text, tokens, false));
    let (first, rest) = tokens.split_first()?;
    if let Some(term) = constant::evaluate(tokens) {
        return Some(term);
    }
    let is_picked = |it: &Token| it.kind == Kind::Dotted;
    if first.kind == Kind::Name && rest.iter().all(is_picked) {
        return Some(Term::Name(own));
    }
    if let Some(inside) = enclosed(tokens, b'{') {
        return list(text, inside).map(Term::Vector);
    }
    if let Some(inside) = enclosed(tokens, b'[') {
        return list(text, inside).map(Term::Address);
    }
    let mut joints = outermost(tokens).filter(|&at| at > 0);
    if let Some(at) = joints.find(|&at| matches!(tokens[at].kind, Kind::Mark(b'+' | b'-' | b'|'))) {
        let (left, right) = (&tokens[..at], &tokens[at + 1..]);
        if tokens[at].is(b'|') {
            let is_last = !right.iter().any(|it| it.is(b'|'));
            let pair = [part(left)?, is_last.then(|| part(right))??];
            return Some(Term::Pair(Box::new(pair)));
        }
        let Term::Integer(offset) = constant::evaluate(&tokens[at..])? else {
            return None;
        };
        return Some(Term::Offset(Box::new(part(left)?), offset));
    }
    Some(match (first.kind, rest) {
        (Kind::Text, []) => Term::Text(&own[1..own.len() - 1]),
        (Kind::Mark(b'!'), [name]) if name.kind == Kind::Name => Term::Not(name.text),
        (Kind::Name, _) if first.text == "generic" => {
            Term::Generic(part(enclosed(rest, b'(')?)?.name()?)
        }
        (Kind::Name, _) => Term::Element(first.text, Box::new(part(enclosed(rest, b'[')?)?)),
        _ => Term::Mask(
            constant::integer(*first)?,
            Box::new(part(enclosed(rest, b'(')?)?),
        ),
    })
}

/// The positions of the tokens that no brackets enclose, opening brackets included.
fn outermost(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let mut depth = 0usize;
    (0..tokens.len()).filter(move |&at| {
        let is_outermost = depth == 0;
        match tokens[at].kind {
            Kind::Mark(b'(' | b'[' | b'{') => depth += 1,
            Kind::Mark(b')' | b']' | b'}') => depth -= 1,
            _ => {}
        }
        is_outermost
    })
}

/// What is inside the brackets, if the tokens are one pair of them.
fn enclosed<'t, 'a>(tokens: &'t [Token<'a>], opener: u8) -> Option<&'t [Token<'a>]> {
    let is_one = tokens.first()?.is(opener) && outermost(tokens).nth(1).is_none();
    is_one.then(|| &tokens[1..tokens.len() - 1])
}

/// The operands that commas separate.
fn list<'a>(text: &'a str, tokens: &[Token<'a>]) -> Option<Vec<Operand<'a>>> {
    let commas = outermost(tokens).filter(|&at| tokens[at].is(b','));
    let ends = commas.chain((!tokens.is_empty()).then_some(tokens.len()));
    let mut start = 0;
    ends.map(|end| {
        let own = &tokens[std::mem::replace(&mut start, end + 1)..end];
        (!own.is_empty()).then(|| read(text, own, false))
    })
    .collect()
}
