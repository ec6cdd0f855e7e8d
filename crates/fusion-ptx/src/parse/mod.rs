//! The parser: a dozen directives, and `guard? opcode(.modifier)* operands;` for all instructions.

mod body;
mod constant;
mod declaration;
mod operand;

use crate::error::excerpt;
use crate::lexer::{Kind, Lexer, Token};
use crate::{Directive, Error, Function, Linkage, Module, Statement, limits};

type Result<T> = std::result::Result<T, Error>;

/// Reads a module. The text may start with a byte-order mark, and end with NULs.
pub fn parse(text: &str) -> Result<Module<'_>> {
    Parser::new(text, Mode::Module).module()
}

/// Like [`parse`], but the body of each function is passed over and given as empty.
pub fn parse_headers(text: &str) -> Result<Module<'_>> {
    Parser::new(text, Mode::Headers).module()
}

/// Reads inline assembly. Its braces need not match, and its last `;` may be missing.
pub fn parse_fragment(text: &str) -> Vec<Statement<'_>> {
    Parser::new(text, Mode::Fragment).fragment()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Module,
    Headers,
    Fragment,
}

struct Parser<'a> {
    text: &'a str,
    mode: Mode,
    lexer: Lexer<'a>,
    /// The next token, which the lexer has passed.
    next: Token<'a>,
    /// Where the token before that ends.
    end: usize,
    /// Room for the tokens of one operand.
    tokens: Vec<Token<'a>>,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, mode: Mode) -> Self {
        let text = text.trim_end_matches(|it: char| it == '\0' || it.is_ascii_whitespace());
        let mut lexer = Lexer::new(text);
        Self {
            text,
            mode,
            next: lexer.token(),
            lexer,
            end: 0,
            tokens: Vec::new(),
        }
    }

    fn module(mut self) -> Result<Module<'a>> {
        if self.text.len() > limits::TEXT_BYTES {
            let problem = format!("PTX may have at most {} MiB", limits::TEXT_BYTES >> 20);
            return Err(Error::new(self.text, 0..0, problem));
        }
        let mut module = Module {
            text: self.text,
            ..Module::default()
        };
        while self.next.kind != Kind::End {
            let linkage = self.linkage();
            match self.next.text {
                ".entry" | ".func" => module.functions.push(self.function(linkage)?),
                _ if self.is_at_declaration() => {
                    module.variables.extend(self.declaration(linkage)?);
                }
                _ if linkage != Linkage::Internal => {
                    return Err(self.expected("a function or a variable"));
                }
                _ => self.module_directive(&mut module)?,
            }
        }
        Ok(module)
    }

    fn module_directive(&mut self, module: &mut Module<'a>) -> Result<()> {
        let token = self.expect_kind(Kind::Dotted, "a directive such as `.version` or `.entry`")?;
        match token.text {
            ".version" => {
                let numbers = self.next.text.split_once('.');
                let version = numbers.and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
                module.version =
                    Some(version.ok_or_else(|| self.expected("a version such as 8.0"))?);
                self.take();
            }
            ".target" => loop {
                let name = self.expect_kind(Kind::Name, "an architecture such as `sm_90`")?;
                module.target.push(name.text);
                if !self.accept(b',') {
                    break;
                }
            },
            ".address_size" => module.address_size = Some(self.number()?),
            ".section" => {
                while matches!(self.next.kind, Kind::Dotted | Kind::Name) {
                    self.take();
                }
                self.expect(b'{')?;
                self.skip_block()?;
            }
            ".file" => self.skip_debug_operands(),
            ".pragma" | ".alias" => module.directives.push(self.directive(token)?),
            _ => {
                self.skip_line(token);
                module.directives.push(named(token));
            }
        }
        Ok(())
    }

    fn linkage(&mut self) -> Linkage {
        let linkage = match self.next.text {
            ".visible" => Linkage::Visible,
            ".weak" | ".common" => Linkage::Weak,
            ".extern" => Linkage::Extern,
            _ => return Linkage::Internal,
        };
        self.take();
        linkage
    }

    fn function(&mut self, linkage: Linkage) -> Result<Function<'a>> {
        let is_kernel = self.take().text == ".entry";
        self.skip_attribute()?;
        let results = match is_kernel {
            true => Vec::new(),
            false => self.parameters()?,
        };
        let name = self.expect_kind(Kind::Name, "the function's name")?;
        let parameters = self.parameters()?;
        let mut directives = Vec::new();
        while self.next.kind == Kind::Dotted && !self.is_at_next_definition() {
            directives.push(self.function_directive()?);
        }
        let body = if self.accept(b'{') {
            Some(self.body()?)
        } else if self.accept(b';') || self.is_at_next_definition() {
            None
        } else {
            return Err(self.expected("the function's body"));
        };
        Ok(Function {
            name: name.text,
            is_kernel,
            linkage,
            results,
            parameters,
            directives,
            body,
            span: name.span(),
        })
    }

    /// Whether a function that is only declared has ended, which it may without a `;`.
    fn is_at_next_definition(&self) -> bool {
        let starts = [".entry", ".func", ".visible", ".weak", ".common", ".extern"];
        starts.contains(&self.next.text) || self.is_at_declaration()
    }

    /// A directive after the parameters. Only a pragma ends with a `;`.
    fn function_directive(&mut self) -> Result<Directive<'a>> {
        let token = self.take();
        if token.text == ".pragma" {
            return self.directive(token);
        }
        let mut directive = named(token);
        while self.next.kind == Kind::Number {
            let number = self.take();
            directive
                .operands
                .push(operand::read(self.text, &[number], false));
            self.accept(b',');
        }
        Ok(directive)
    }

    /// The rest of a directive that ends with a `;`.
    fn directive(&mut self, name: Token<'a>) -> Result<Directive<'a>> {
        Ok(Directive {
            operands: self.operands(name.text)?,
            ..named(name)
        })
    }

    /// Passes the `}` that matches the last `{`.
    fn skip_block(&mut self) -> Result<()> {
        let mut depth = 1usize;
        while depth > 0 {
            match self.next.kind {
                Kind::Mark(b'{') => depth += 1,
                Kind::Mark(b'}') => depth -= 1,
                Kind::End => return Err(self.expected("`}`")),
                _ => {}
            }
            self.take();
        }
        Ok(())
    }

    /// Passes what follows `.loc` or `.file`, as in `1 7 2, function_name $L__info+4, inlined_at 1 9 5`.
    /// It has no `;`, and an instruction may follow on the same line.
    fn skip_debug_operands(&mut self) {
        let mut takes_name = false;
        loop {
            match self.next.kind {
                Kind::Mark(b',') => takes_name = true,
                Kind::Name if takes_name => takes_name = self.next.text == "function_name",
                Kind::Dotted if takes_name => takes_name = false,
                Kind::Number | Kind::Text | Kind::Mark(b'+') => takes_name = false,
                _ => return,
            }
            self.take();
        }
    }

    /// Passes the rest of the line that a token is on.
    fn skip_line(&mut self, token: Token) {
        self.lexer.skip_line(token.start);
        self.next = self.lexer.token();
    }

    fn take(&mut self) -> Token<'a> {
        self.end = self.next.end();
        std::mem::replace(&mut self.next, self.lexer.token())
    }

    fn accept(&mut self, mark: u8) -> bool {
        let is_there = self.next.is(mark);
        if is_there {
            self.take();
        }
        is_there
    }

    fn expect(&mut self, mark: u8) -> Result<()> {
        match self.accept(mark) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{}`", char::from(mark)))),
        }
    }

    fn expect_kind(&mut self, kind: Kind, wanted: &str) -> Result<Token<'a>> {
        match self.next.kind == kind {
            true => Ok(self.take()),
            false => Err(self.expected(wanted)),
        }
    }

    fn number(&mut self) -> Result<u64> {
        let number = constant::integer(self.next).ok_or_else(|| self.expected("a number"))?;
        self.take();
        Ok(number)
    }

    /// An error about the next token.
    fn expected(&self, wanted: &str) -> Error {
        let (span, found) = match self.next.kind {
            Kind::End => (
                self.end..self.end,
                "the text ends: it is cut short".to_owned(),
            ),
            Kind::Stray if self.next.text.starts_with(['/', '"']) => (
                self.next.span(),
                "found a comment or a string that never ends".to_owned(),
            ),
            Kind::Stray => (self.next.span(), format!("found {:?}", self.next.text)),
            _ => (
                self.next.span(),
                format!("found `{}`", excerpt(self.next.text)),
            ),
        };
        Error::new(self.text, span, format!("expected {wanted}, but {found}"))
    }

    fn too_deep(&self) -> Error {
        let problem = format!("brackets may nest at most {} deep", limits::NESTING);
        Error::new(self.text, self.next.span(), problem)
    }
}

fn named(token: Token) -> Directive {
    Directive {
        name: &token.text[1..],
        operands: Vec::new(),
        span: token.span(),
    }
}
