//! Writes the text of LLVM's types, values and instructions.

use std::fmt::{self, Display, Write};

/// LLVM's numbers for PTX's state spaces.
pub(super) const GENERIC: u32 = 0;
pub(super) const GLOBAL: u32 = 1;
pub(super) const SHARED: u32 = 3;
pub(super) const CONSTANT: u32 = 4;
pub(super) const LOCAL: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ty {
    Int(u32),
    Float(u32),
    /// Into this address space.
    Pointer(u32),
    /// An array of this many integers, each of these bits.
    Words(u64, u32),
}

pub(super) const TRUTH: Ty = Ty::Int(1);
pub(super) const WORD: Ty = Ty::Int(32);
pub(super) const LONG: Ty = Ty::Int(64);

impl Ty {
    pub(super) fn bits(self) -> u32 {
        match self {
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::Pointer(_) => 64,
            Self::Words(count, bits) => count as u32 * bits,
        }
    }

    /// The value with the low bits of this number.
    pub(super) fn constant<'a>(self, number: impl Into<i128>) -> Value<'a> {
        let mask = u128::MAX >> (128 - self.bits());
        Value {
            ty: self,
            name: Name::Constant(number.into().cast_unsigned() & mask),
        }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Float(16) => f.write_str("half"),
            Self::Float(32) => f.write_str("float"),
            Self::Float(_) => f.write_str("double"),
            Self::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Self::Words(count, bits) => write!(f, "[{count} x i{bits}]"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name<'a> {
    Constant(u128),
    Local(u32),
    /// A kernel's parameter, which goes by its position and so has no name in messages.
    Parameter(usize),
    /// A symbol. One from inside a function has a number too, which others lack.
    Global(&'a str, u32),
}

impl Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(bits) => write!(f, "{bits}"),
            Self::Local(number) => write!(f, "%v{number}"),
            Self::Parameter(position) => write!(f, "%{position}"),
            Self::Global(name, 0) => write!(f, "@\"{name}\""),
            Self::Global(name, number) => write!(f, "@\"{name}.{number}\""),
        }
    }
}

/// It prints with its type, and with `{:#}` without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Value<'a> {
    pub ty: Ty,
    pub name: Name<'a>,
}

impl Value<'_> {
    pub(super) fn as_constant(self) -> Option<u128> {
        match self.name {
            Name::Constant(bits) => Some(bits),
            _ => None,
        }
    }
}

impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !f.alternate() {
            write!(f, "{} ", self.ty)?;
        }
        match (self.ty, self.name) {
            (Ty::Float(bits), Name::Constant(number)) => {
                write!(f, "bitcast (i{bits} {number} to {})", self.ty)
            }
            (_, name) => name.fmt(f),
        }
    }
}

/// Prints items with commas between them.
pub(super) fn commas(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut text = String::new();
    for item in items {
        let comma = if text.is_empty() { "" } else { ", " };
        write!(text, "{comma}{item}").expect("a string takes any text");
    }
    text
}

/// The instructions of one function.
#[derive(Default)]
pub(super) struct Code {
    /// Its private variables, which go first.
    pub variables: String,
    pub text: String,
    names: u32,
}

impl Code {
    /// A number that no value or block has.
    pub(super) fn fresh(&mut self) -> u32 {
        self.names += 1;
        self.names
    }

    pub(super) fn line(&mut self, line: impl Display) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }

    /// Adds an instruction whose result is of a type that [`Ty`] may lack.
    pub(super) fn named<'a>(&mut self, instruction: impl Display) -> Name<'a> {
        let name = Name::Local(self.fresh());
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    pub(super) fn value<'a>(&mut self, ty: Ty, instruction: impl Display) -> Value<'a> {
        let name = self.named(instruction);
        Value { ty, name }
    }

    pub(super) fn variable<'a>(&mut self, ty: Ty, alignment: u64) -> Value<'a> {
        let name = Name::Local(self.fresh());
        self.variables += &format!("{name} = alloca {ty}, align {alignment}\n");
        let ty = Ty::Pointer(GENERIC);
        Value { ty, name }
    }

    pub(super) fn binary<'a>(&mut self, operation: &str, x: Value, y: Value) -> Value<'a> {
        self.value(x.ty, format_args!("{operation} {x}, {y:#}"))
    }

    /// `relation` is such as `icmp ult`.
    pub(super) fn compare<'a>(&mut self, relation: &str, x: Value, y: Value) -> Value<'a> {
        self.value(TRUTH, format_args!("{relation} {x}, {y:#}"))
    }

    pub(super) fn not<'a>(&mut self, x: Value) -> Value<'a> {
        self.binary("xor", x, x.ty.constant(-1))
    }

    pub(super) fn select<'a>(&mut self, when: Value, then: Value, otherwise: Value) -> Value<'a> {
        self.value(then.ty, format_args!("select {when}, {then}, {otherwise}"))
    }

    /// A value that has the type already is given as it is.
    pub(super) fn cast<'a>(&mut self, operation: &str, x: Value<'a>, ty: Ty) -> Value<'a> {
        match (x.name, operation) {
            _ if x.ty == ty => x,
            (Name::Constant(bits), "bitcast" | "zext" | "trunc") => ty.constant(bits.cast_signed()),
            _ => self.value(ty, format_args!("{operation} {x} to {ty}")),
        }
    }

    /// A number's bits as another type. They are cut or extended to fit.
    pub(super) fn fit<'a>(&mut self, x: Value<'a>, ty: Ty, is_signed: bool) -> Value<'a> {
        if x.ty.bits() == ty.bits() {
            return self.cast("bitcast", x, ty);
        }
        let operation = match is_signed {
            _ if ty.bits() < x.ty.bits() => "trunc",
            true => "sext",
            false => "zext",
        };
        let own = self.cast("bitcast", x, Ty::Int(x.ty.bits()));
        let fitted = self.cast(operation, own, Ty::Int(ty.bits()));
        self.cast("bitcast", fitted, ty)
    }

    /// `shl`, `lshr` or `ashr` as PTX has them: a count of the width or more moves all bits out.
    pub(super) fn shift<'a>(&mut self, operation: &str, x: Value, count: Value) -> Value<'a> {
        let last = x.ty.bits() - 1;
        match count.as_constant() {
            Some(count) if count > last.into() && operation != "ashr" => x.ty.constant(0),
            Some(count) => self.binary(operation, x, x.ty.constant(count.min(last.into()) as u32)),
            None if operation == "ashr" => {
                let count = self.intrinsic("umin", count.ty, &[count, count.ty.constant(last)]);
                let count = self.fit(count, x.ty, false);
                self.binary(operation, x, count)
            }
            None => {
                let fits = self.compare("icmp ule", count, count.ty.constant(last));
                let count = self.fit(count, x.ty, false);
                let shifted = self.binary(operation, x, count);
                self.select(fits, shifted, x.ty.constant(0))
            }
        }
    }

    /// A call of `llvm.NAME`. LLVM's parser declares it, and adds the types to its name.
    pub(super) fn intrinsic<'a>(&mut self, name: &str, ty: Ty, arguments: &[Value]) -> Value<'a> {
        self.value(
            ty,
            format_args!("call {ty} @llvm.{name}({})", commas(arguments)),
        )
    }

    /// The same for one that gives nothing.
    pub(super) fn effect(&mut self, name: &str, arguments: &[Value]) {
        self.line(format_args!(
            "call void @llvm.{name}({})",
            commas(arguments)
        ));
    }

    /// Makes a call, and gives its results, which LLVM returns as nothing, one value or a struct.
    /// `callee` goes from after the type to the end.
    pub(super) fn call<'a>(&mut self, results: &[Ty], callee: impl Display) -> Vec<Value<'a>> {
        let ty = result_type(results);
        let call = format_args!("call {ty} {callee}");
        match *results {
            [] => {
                self.line(call);
                Vec::new()
            }
            [only] => vec![self.value(only, call)],
            _ => {
                let all = self.named(call);
                let field = |(index, &own)| {
                    self.value(own, format_args!("extractvalue {ty} {all}, {index}"))
                };
                results.iter().enumerate().map(field).collect()
            }
        }
    }

    pub(super) fn load<'a>(&mut self, ty: Ty, pointer: Value, alignment: u64) -> Value<'a> {
        self.value(ty, format_args!("load {ty}, {pointer}, align {alignment}"))
    }

    pub(super) fn store(&mut self, value: Value, pointer: Value, alignment: u64) {
        self.line(format_args!("store {value}, {pointer}, align {alignment}"));
    }

    /// A pointer moved by a number of bytes, with no promise about bounds.
    pub(super) fn offset<'a>(&mut self, pointer: Value<'a>, bytes: Value) -> Value<'a> {
        match bytes.as_constant() {
            Some(0) => pointer,
            _ => self.value(
                pointer.ty,
                format_args!("getelementptr i8, {pointer}, {bytes}"),
            ),
        }
    }
}

pub(super) fn result_type(results: &[Ty]) -> String {
    match results {
        [] => "void".to_owned(),
        [only] => only.to_string(),
        _ => format!("{{ {} }}", commas(results)),
    }
}
