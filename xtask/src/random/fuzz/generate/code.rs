//! The small language of generated kernels. `footprint` evaluates it and `text` prints it as IR.

use std::rc::Rc;

use fusion_core::neutral::{Fences, Query};
use fusion_core::{Axis, NdRange};
use fusion_plan::{ElementType, ScalarId};

use super::memory::ArrayId;

/// A kernel, with the one launch that it is made for.
pub struct Kernel {
    pub range: NdRange,
    pub parameters: Vec<Parameter>,
    /// The width of each integer variable.
    pub variables: Vec<u32>,
    /// The number of pointer variables.
    pub cursors: usize,
    pub body: Vec<Statement>,
    /// Whether index queries go through a helper function.
    pub has_helper: bool,
    /// Whether accesses carry `!tbaa`.
    pub has_type_tags: bool,
}

#[derive(Clone, PartialEq)]
pub enum Parameter {
    Array(View),
    /// An `i32` that is known only at run time.
    Scalar(ScalarId),
    /// An `i32` that the plan states.
    Number(i64),
    /// Local memory, an `i32` for each item of the group.
    Tile,
}

#[derive(Clone, PartialEq)]
pub struct View {
    pub array: ArrayId,
    pub first_byte: u64,
    pub is_constant: bool,
    /// Whether the pointer is the second field of a struct.
    pub is_field: bool,
    pub is_noalias: bool,
    pub is_readonly: bool,
}

/// The type of a load or store.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub element: ElementType,
    pub lanes: u64,
}

impl Cell {
    pub const BYTE: Self = Self::scalar(ElementType::U8);
    pub const WORD: Self = Self::scalar(ElementType::U32);

    pub const fn scalar(element: ElementType) -> Self {
        Self { element, lanes: 1 }
    }

    pub fn bytes(self) -> u64 {
        self.element.size() * self.lanes
    }
}

#[derive(Clone)]
pub enum Statement {
    Set(Variable, Int),
    SetCursor(usize, Pointer),
    /// Spreads an `i32` over a cell.
    Store(Pointer, Cell, Int),
    /// Stores in each lane a mix of an `i32` and of that lane of some cells, which have as many lanes.
    Blend {
        to: (Pointer, Cell),
        start: Int,
        from: Vec<(Pointer, Cell)>,
        /// Whether each lane is computed on its own, as in unrolled code.
        is_spelt_out: bool,
    },
    Atomic(Atomic, Pointer, Int),
    /// `memmove`
    Move {
        to: Pointer,
        from: Pointer,
        bytes: u64,
    },
    /// `memset`
    Clear(Pointer, u64, Int),
    If(Int, Vec<Statement>, Vec<Statement>),
    While(Int, Vec<Statement>),
    Break,
    Return,
    Barrier(Fences),
}

/// Operations whose order does not matter, as long as they are of one kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Atomic {
    Add,
    /// The same, spelled as OpenCL's `atomic_add`.
    AddBuiltin,
    Xor,
    Max,
}

#[derive(Clone)]
pub enum Pointer {
    Parameter(usize),
    /// A program-scope variable.
    Global(ArrayId),
    /// The kernel's static local memory, an `i32` for each item of the group.
    Tile,
    Cursor(usize),
    /// That many cells further on. The index is an `i64`.
    Offset(Rc<Pointer>, Cell, Int),
    /// Further on by loaded data modulo a number of cells.
    Scatter(Rc<Pointer>, Cell, Int, u64),
    /// That many bytes further on, by way of `ptrtoint` and `inttoptr`.
    IntegerOffset(Rc<Pointer>, Int),
    /// Cast to the generic address space.
    Generic(Rc<Pointer>),
    Select(Int, Rc<Pointer>, Rc<Pointer>),
}

impl Pointer {
    pub fn offset(self, cell: Cell, index: Int) -> Self {
        Self::Offset(self.into(), cell, index.sign_extend(64))
    }

    /// Loads a cell and digests all of its bits to an `i32`.
    pub fn load(self, cell: Cell) -> Int {
        Int::new(32, Node::Load(self, cell))
    }
}

#[derive(Clone, Copy)]
pub struct Variable {
    pub index: usize,
    pub bits: u32,
}

impl Variable {
    pub fn get(self) -> Int {
        Int::new(self.bits, Node::Variable(self.index))
    }

    pub fn set(self, value: Int) -> Statement {
        Statement::Set(self, value)
    }
}

/// An integer expression. A condition has one bit.
#[derive(Clone)]
pub struct Int {
    pub bits: u32,
    pub node: Rc<Node>,
}

pub enum Node {
    Constant(i64),
    Query(Query, Axis),
    Parameter(usize),
    Variable(usize),
    Load(Pointer, Cell),
    Binary(Operator, Int, Int),
    Compare(Comparison, Int, Int),
    /// Whether two pointers into one array differ.
    Differ(Pointer, Pointer),
    Select(Int, Int, Int),
    /// To the width of the whole expression.
    Resize {
        value: Int,
        is_signed: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Operator {
    Add,
    /// Promises that there is no signed overflow, as do the next two.
    AddSmall,
    SubtractSmall,
    MultiplySmall,
    Multiply,
    Divide,
    DivideSigned,
    Remainder,
    RemainderSigned,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Min,
    Max,
    MinUnsigned,
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Equal,
    Less,
    LessUnsigned,
    Greater,
}

/// The second operand of an operation: an expression, or a number that takes the first's width.
pub trait Operand {
    fn beside(self, first: &Int) -> Int;
}

impl Operand for Int {
    fn beside(self, _: &Int) -> Int {
        self
    }
}

impl Operand for i64 {
    fn beside(self, first: &Int) -> Int {
        Int::constant(first.bits, self)
    }
}

impl Int {
    pub fn new(bits: u32, node: Node) -> Self {
        let node = node.into();
        Self { bits, node }
    }

    pub fn constant(bits: u32, value: i64) -> Self {
        Self::new(bits, Node::Constant(signed(value as u64, bits)))
    }

    pub fn apply(&self, operator: Operator, other: impl Operand) -> Self {
        let node = Node::Binary(operator, self.clone(), other.beside(self));
        Self::new(self.bits, node)
    }

    pub fn plus(&self, other: impl Operand) -> Self {
        self.apply(Operator::AddSmall, other)
    }

    pub fn minus(&self, other: impl Operand) -> Self {
        self.apply(Operator::SubtractSmall, other)
    }

    pub fn times(&self, other: impl Operand) -> Self {
        self.apply(Operator::MultiplySmall, other)
    }

    pub fn is(&self, comparison: Comparison, other: impl Operand) -> Self {
        let node = Node::Compare(comparison, self.clone(), other.beside(self));
        Self::new(1, node)
    }

    pub fn not(&self) -> Self {
        self.apply(Operator::Xor, 1)
    }

    pub fn select(&self, then: Self, otherwise: Self) -> Self {
        Self::new(then.bits, Node::Select(self.clone(), then, otherwise))
    }

    /// Truncates, or extends with zeros.
    pub fn resize(self, bits: u32) -> Self {
        self.convert(bits, false)
    }

    pub fn sign_extend(self, bits: u32) -> Self {
        self.convert(bits, true)
    }

    fn convert(self, bits: u32, is_signed: bool) -> Self {
        if bits == self.bits {
            return self;
        }
        let value = self;
        Self::new(bits, Node::Resize { value, is_signed })
    }

    /// An `i32` that changes whenever this one or `other` does.
    pub fn mix(&self, other: Self) -> Self {
        (self.apply(Operator::Multiply, 31)).apply(Operator::Add, other.resize(32))
    }
}

/// The low `bits` of a pattern, read as two's complement.
pub fn signed(pattern: u64, bits: u32) -> i64 {
    (pattern << (64 - bits)) as i64 >> (64 - bits)
}
