//! Splits PTX into tokens. It never fails: what PTX has no use for is a token too.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// `add`, `%r1` or `$L__BB0_2`
    Name,
    /// `.reg`, `.f32` or `.L2::128B`
    Dotted,
    Number,
    Text,
    /// One character of punctuation.
    Mark(u8),
    /// Any other character, or a comment or string that does not end.
    Stray,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub(crate) fn end(self) -> usize {
        self.start + self.text.len()
    }

    pub(crate) fn span(self) -> Range<usize> {
        self.start..self.end()
    }

    pub(crate) fn is(self, mark: u8) -> bool {
        self.kind == Kind::Mark(mark)
    }
}

#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        let mark = '\u{feff}';
        let at = usize::from(text.starts_with(mark)) * mark.len_utf8();
        Self { text, at }
    }

    /// The tokens of a text, without the one that marks its end.
    pub(crate) fn tokens(text: &'a str) -> impl Iterator<Item = Token<'a>> {
        let mut lexer = Self::new(text);
        std::iter::from_fn(move || Some(lexer.token()).filter(|it| it.kind != Kind::End))
    }

    /// Goes on from the end of the line that holds the byte at `from`.
    pub(crate) fn skip_line(&mut self, from: usize) {
        self.at = self.through(from, "\n").unwrap_or(self.text.len());
    }

    pub(crate) fn token(&mut self) -> Token<'a> {
        let bytes = self.text.as_bytes();
        loop {
            let start = self.at;
            let unended = (Kind::Stray, bytes.len());
            let (kind, end) = match bytes[start..] {
                [] => (Kind::End, start),
                [b' ' | b'\t'..=b'\r', ..] => {
                    self.at += 1;
                    continue;
                }
                [b'/', b'/', ..] => {
                    self.skip_line(start);
                    continue;
                }
                [b'/', b'*', ..] => match self.through(start + 2, "*/") {
                    Some(end) => {
                        self.at = end;
                        continue;
                    }
                    None => unended,
                },
                [b'"', ..] => (self.text_end(start + 1)).map_or(unended, |it| (Kind::Text, it)),
                [b'0'..=b'9', ..] => (Kind::Number, self.number_end(start)),
                // Some modifiers start with a digit, as in `tex.2d`.
                [b'.', b'0'..=b'9', ..] if start == 0 || !is_in_name(bytes[start - 1]) => {
                    (Kind::Number, self.number_end(start))
                }
                [b'.', next, ..] if is_in_name(next) => (Kind::Dotted, self.dotted_end(start + 1)),
                [b'%', next, ..] if is_in_name(next) => (Kind::Name, self.name_end(start + 1)),
                [first, ..] if is_in_name(first) => (Kind::Name, self.name_end(start)),
                [mark, ..] if b"!%&()*+,-/:;<=>?@[]^{|}~".contains(&mark) => {
                    (Kind::Mark(mark), start + 1)
                }
                _ => (Kind::Stray, self.text.ceil_char_boundary(start + 1)),
            };
            self.at = end;
            let text = &self.text[start..end];
            return Token { kind, text, start };
        }
    }

    fn through(&self, from: usize, end: &str) -> Option<usize> {
        Some(from + self.text[from..].find(end)? + end.len())
    }

    /// LLVM escapes a quote in the name of a file. But a name may also end with a backslash, so a
    /// quote counts as escaped only if its line has another.
    fn text_end(&self, from: usize) -> Option<usize> {
        let mut end = self.through(from, "\"")?;
        while self.text[..end].ends_with("\\\"")
            && let Some(next) = self.through(end, "\"")
            && !self.text[end..next].contains('\n')
        {
            end = next;
        }
        Some(end)
    }

    fn name_end(&self, mut at: usize) -> usize {
        let bytes = self.text.as_bytes();
        while at < bytes.len() && is_in_name(bytes[at]) {
            at += 1;
        }
        at
    }

    fn dotted_end(&self, from: usize) -> usize {
        let mut end = self.name_end(from);
        while self.text[end..].starts_with("::") {
            end = self.name_end(end + 2);
        }
        end
    }

    fn number_end(&self, start: usize) -> usize {
        let (bytes, mut end) = (self.text.as_bytes(), self.name_end(start));
        let is_decimal = |digits: &[u8]| digits.iter().all(|it| matches!(it, b'0'..=b'9' | b'.'));
        if bytes.get(end) == Some(&b'.') && is_decimal(&bytes[start..end]) {
            end = self.name_end(end + 1);
        }
        match (&bytes[start..end], bytes.get(end)) {
            ([digits @ .., b'e' | b'E'], Some(b'+' | b'-')) if is_decimal(digits) => {
                self.name_end(end + 1)
            }
            _ => end,
        }
    }
}
