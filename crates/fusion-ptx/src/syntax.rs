//! PTX as it is written. Names and modifiers borrow from the text, and have no leading dot.

use std::ops::Range;

use crate::lexer::{Kind, Lexer};
use crate::words;

/// A file of PTX.
#[derive(Clone, Debug, Default)]
pub struct Module<'a> {
    /// All of it, which spans index.
    pub text: &'a str,
    /// The major and minor number of its `.version`.
    pub version: Option<(u32, u32)>,
    /// The words of its `.target`, such as `sm_90` and `debug`.
    pub target: Vec<&'a str>,
    /// Its `.address_size`, in bits.
    pub address_size: Option<u64>,
    /// The variables outside functions.
    pub variables: Vec<Variable<'a>>,
    /// Each declaration and definition of a kernel or a device function.
    pub functions: Vec<Function<'a>>,
    /// The other directives outside functions, but for those of debug information.
    pub directives: Vec<Directive<'a>>,
}

/// Which modules see a function or a variable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Its own.
    #[default]
    Internal,
    /// `.visible`
    Visible,
    /// `.weak` or `.common`
    Weak,
    /// `.extern`
    Extern,
}

/// An `.entry` or a `.func`.
#[derive(Clone, Debug)]
pub struct Function<'a> {
    /// Its symbol.
    pub name: &'a str,
    /// Whether it is an `.entry`.
    pub is_kernel: bool,
    /// Who sees it.
    pub linkage: Linkage,
    /// What it returns.
    pub results: Vec<Variable<'a>>,
    /// What it takes.
    pub parameters: Vec<Variable<'a>>,
    /// Those between its parameters and its body, such as `.maxntid`.
    pub directives: Vec<Directive<'a>>,
    /// What is inside its outermost braces. A declaration has none.
    pub body: Option<Vec<Statement<'a>>>,
    /// The bytes of its name.
    pub span: Range<usize>,
}

/// A variable, a parameter or a register.
#[derive(Clone, Debug, Default)]
pub struct Variable<'a> {
    /// Its name. With a `count`, that is the start of each register's.
    pub name: &'a str,
    /// Who sees it.
    pub linkage: Linkage,
    /// Its state space, such as `reg`, `param` or `global`.
    pub space: &'a str,
    /// The type of one lane of an element, such as `f32`.
    pub ty: &'a str,
    /// The lanes of an element: 1, or the number in `.v4`.
    pub lanes: u32,
    /// Its own alignment, if one is stated.
    pub alignment: Option<u64>,
    /// The state space that a `.ptr` points into. It is empty for a generic one.
    pub points_into: Option<&'a str>,
    /// The number in `%r<8>`.
    pub count: Option<u64>,
    /// The length in each dimension of an array, or `None` where that is left open.
    pub lengths: Vec<Option<u64>>,
    /// What follows its `=`.
    pub initializer: Option<Operand<'a>>,
    /// The bytes of its name.
    pub span: Range<usize>,
}

impl Variable<'_> {
    /// The size of an element in bytes, unless the type has none.
    pub fn element_bytes(&self) -> Option<u64> {
        let bits = words::stored_bits(self.ty)?;
        Some(u64::from(bits / 8) * u64::from(self.lanes))
    }

    /// Its size in bytes, if that is stated and fits.
    pub fn bytes(&self) -> Option<u64> {
        (self.lengths.iter()).try_fold(self.element_bytes()?, |all, it| all.checked_mul((*it)?))
    }
}

/// A directive that declares no variable or function, such as `.pragma "nounroll"`.
#[derive(Clone, Debug)]
pub struct Directive<'a> {
    /// Its name.
    pub name: &'a str,
    /// What follows that.
    pub operands: Vec<Operand<'a>>,
    /// The bytes of its name.
    pub span: Range<usize>,
}

/// One part of a function's body, or of inline assembly.
#[derive(Clone, Debug)]
pub struct Statement<'a> {
    /// What it is.
    pub kind: StatementKind<'a>,
    /// Its bytes, with the final `;` or `:`.
    pub span: Range<usize>,
}

/// The kinds of [`Statement`].
#[derive(Clone, Debug)]
pub enum StatementKind<'a> {
    /// `{`, which starts a scope for names.
    Open,
    /// `}`
    Close,
    /// `name:`
    Label(&'a str),
    /// Registers or variables of one type.
    Declaration(Vec<Variable<'a>>),
    /// Any other directive.
    Directive(Directive<'a>),
    /// An instruction.
    Instruction(Instruction<'a>),
    /// Text of a [fragment](crate::parse_fragment) that is none of these.
    Unreadable,
}

/// An instruction such as `@!%p1 ld.global.f32 %f1, [%rd1+4]`.
#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    /// The predicate that it runs under.
    pub guard: Option<Guard<'a>>,
    /// The opcode, and then its modifiers and types.
    pub words: Vec<&'a str>,
    /// The operands, destination first.
    pub operands: Vec<Operand<'a>>,
}

impl<'a> Instruction<'a> {
    /// The first word.
    pub fn opcode(&self) -> &'a str {
        self.words[0]
    }

    /// Whether it has this modifier or type.
    pub fn has(&self, word: &str) -> bool {
        self.words[1..].contains(&word)
    }

    /// The names in its guard and its operands.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        let guard = self.guard.map(|it| it.name);
        (guard.into_iter()).chain(self.operands.iter().flat_map(Operand::names))
    }
}

/// `@name` or `@!name`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guard<'a> {
    /// The predicate register.
    pub name: &'a str,
    /// Whether the instruction runs where that is false.
    pub is_negated: bool,
}

/// An operand, an initializer, or a part of one.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand<'a> {
    /// As it is written.
    pub text: &'a str,
    /// What that means.
    pub term: Term<'a>,
}

impl<'a> Operand<'a> {
    /// The names in it, without parts such as the `.x` of `%tid.x`.
    pub fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let names = Lexer::tokens(self.text).filter(|it| it.kind == Kind::Name);
        (names.map(|it| it.text)).filter(|name| !matches!(*name, "_" | "WARP_SZ"))
    }

    /// Its name, if it is nothing more.
    pub fn name(&self) -> Option<&'a str> {
        match self.term {
            Term::Name(name) => Some(name),
            _ => None,
        }
    }

    /// Its value, if it is an integer.
    pub fn integer(&self) -> Option<i64> {
        match self.term {
            Term::Integer(number) => Some(number),
            _ => None,
        }
    }

    /// The name and the offset in `[name]` or `[name+16]`.
    pub fn address(&self) -> Option<(&'a str, i64)> {
        let Term::Address(parts) = &self.term else {
            return None;
        };
        let [inside] = &parts[..] else { return None };
        let (base, offset) = inside.base_and_offset();
        Some((base.name()?, offset))
    }

    /// The two sides of `base+16`. Anything else is its own base.
    pub fn base_and_offset(&self) -> (&Self, i64) {
        match &self.term {
            Term::Offset(base, offset) => (base, *offset),
            _ => (self, 0),
        }
    }
}

/// The forms of an [`Operand`]. Constant expressions of integers are evaluated.
#[derive(Clone, Debug, PartialEq)]
pub enum Term<'a> {
    /// A register, a variable, a label or `_`, with any part that is picked: `%r1`, `%tid.x`.
    Name(&'a str),
    /// An integer, as 64 bits of either sign.
    Integer(i64),
    /// The bits in `0f3F800000`.
    Single(u32),
    /// `0d3FF0000000000000` or `1.0`
    Double(f64),
    /// A string, without its quotes.
    Text(&'a str),
    /// `!name`
    Not(&'a str),
    /// `base+16`
    Offset(Box<Operand<'a>>, i64),
    /// `name[index]`
    Element(&'a str, Box<Operand<'a>>),
    /// `generic(name)`
    Generic(&'a str),
    /// `0xFF00(address)`, which is one byte of that.
    Mask(u64, Box<Operand<'a>>),
    /// `first|second`
    Pair(Box<[Operand<'a>; 2]>),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `[a]`, or for a texture `[a, b]`
    Address(Vec<Operand<'a>>),
    /// `(a, b)`, in a call.
    List(Vec<Operand<'a>>),
    /// Anything else whose brackets match.
    Other,
}
