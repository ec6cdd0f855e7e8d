//! Prints generated kernels as LLVM IR, in the style of unoptimized OpenCL C.

use std::collections::BTreeSet;
use std::fmt::Write;

use fusion_core::neutral::Query;
use fusion_plan::ElementType;

use super::code::{
    Atomic, Cell, Comparison, Int, Kernel, Node, Operator, Parameter, Pointer, Statement,
};
use crate::random::backend::{TargetAbi, builtin};

/// Stands for the kernel's name, so that equal kernels give equal text.
pub const NAME: &str = "$kernel";

/// A kernel's definition. What it needs from the rest of the module goes into `declarations`.
pub fn definition(
    kernel: &Kernel,
    backend: &TargetAbi,
    declarations: &mut BTreeSet<String>,
) -> String {
    let mut printer = Printer {
        kernel,
        backend,
        declarations,
        body: String::new(),
        names: 0,
        loop_exits: Vec::new(),
        cursor_spaces: vec![None; kernel.cursors],
        has_tile: false,
        is_in_bounds: true,
    };
    printer.block(&kernel.body);

    let spaces = backend.target.spaces();
    let mut text = String::new();
    if printer.has_tile {
        let (space, items) = (spaces.local, kernel.range.group_items().unwrap_or(1));
        text +=
            &format!("@{NAME}.tile = internal addrspace({space}) global [{items} x i32] undef\n");
    }
    let parameters: Vec<_> = (0..kernel.parameters.len())
        .map(|index| printer.parameter(index))
        .collect();
    let convention = backend.kernel_convention;
    text += &format!(
        "define cc {convention} void @{NAME}({}) convergent nounwind {{\n",
        parameters.join(", ")
    );
    let variables = (kernel.variables.iter().enumerate())
        .map(|(index, bits)| format!("v{index} = alloca i{bits}"));
    let cursors = (printer.cursor_spaces.iter().enumerate()).filter_map(|(index, space)| {
        Some(format!("c{index} = alloca {}", pointer_type((*space)?)))
    });
    for alloca in variables.chain(cursors) {
        text += &format!("  %{alloca}, addrspace({})\n", spaces.private);
    }
    text + &printer.body + "  ret void\n}\n"
}

fn pointer_type(space: u32) -> String {
    format!("ptr addrspace({space})")
}

fn element_type(element: ElementType) -> String {
    match element {
        ElementType::F32 => "float".into(),
        ElementType::F64 => "double".into(),
        _ => format!("i{}", element.size() * 8),
    }
}

fn cell_type(cell: Cell) -> String {
    match cell.lanes {
        1 => element_type(cell.element),
        lanes => format!("<{lanes} x {}>", element_type(cell.element)),
    }
}

/// A pointer that has been computed. It prints with its type.
struct Address {
    name: String,
    space: u32,
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", pointer_type(self.space), self.name)
    }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    backend: &'a TargetAbi,
    declarations: &'a mut BTreeSet<String>,
    body: String,
    names: usize,
    loop_exits: Vec<String>,
    cursor_spaces: Vec<Option<u32>>,
    has_tile: bool,
    /// False while a loop's pointers are stepped, as they end up past their arrays.
    is_in_bounds: bool,
}

/// Adds an instruction that has no result.
macro_rules! put {
    ($printer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        let _ = writeln!($printer.body, "  {line}");
    }};
}

/// Adds an instruction and gives the name of its result.
macro_rules! value {
    ($printer:expr, $($format:tt)*) => {{
        let instruction = format!($($format)*);
        let name = format!("%{}", $printer.fresh("t"));
        put!($printer, "{name} = {instruction}");
        name
    }};
}

// After the macros, which it uses.
mod cells;

impl Printer<'_> {
    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn label(&mut self, label: &str) {
        self.body += &format!("{label}:\n");
    }

    fn declare(&mut self, signature: String) {
        self.declarations.insert(format!("declare {signature}"));
    }

    fn space_of(&self, parameter: usize) -> u32 {
        let spaces = self.backend.target.spaces();
        match &self.kernel.parameters[parameter] {
            Parameter::Array(view) if view.is_constant => spaces.constant,
            Parameter::Tile => spaces.local,
            _ => spaces.global,
        }
    }

    fn parameter(&self, index: usize) -> String {
        let pointer = pointer_type(self.space_of(index));
        match &self.kernel.parameters[index] {
            Parameter::Array(view) if view.is_field => format!("{{ i32, {pointer} }} %p{index}"),
            Parameter::Array(view) => {
                let noalias = if view.is_noalias { " noalias" } else { "" };
                let readonly = if view.is_readonly { " readonly" } else { "" };
                format!("{pointer}{noalias}{readonly} %p{index}")
            }
            Parameter::Tile => format!("{pointer} %p{index}"),
            Parameter::Scalar(_) | Parameter::Number(_) => format!("i32 %p{index}"),
        }
    }

    fn slot(&self, prefix: char, index: usize) -> Address {
        Address {
            name: format!("%{prefix}{index}"),
            space: self.backend.target.spaces().private,
        }
    }

    fn block(&mut self, body: &[Statement]) {
        for statement in body {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Set(variable, value) => {
                let (value, slot) = (self.int(value), self.slot('v', variable.index));
                put!(self, "store i{} {value}, {slot}", variable.bits);
            }
            Statement::SetCursor(cursor, to) => {
                self.is_in_bounds = false;
                let to = self.pointer(to);
                self.is_in_bounds = true;
                self.cursor_spaces[*cursor] = Some(to.space);
                put!(self, "store {to}, {}", self.slot('c', *cursor));
            }
            Statement::Store(to, cell, value) => {
                let (value, to) = (self.int(value), self.pointer(to));
                let (value, ty) = (self.spread(&value, *cell), cell_type(*cell));
                put!(
                    self,
                    "store {ty} {value}, {to}, {}",
                    self.access_notes(*cell)
                );
            }
            Statement::Blend {
                to: (to, cell),
                start,
                from,
                is_spelt_out,
            } => {
                let start = self.int(start);
                let mut loaded = Vec::new();
                for (from, cell) in from {
                    let (from, ty, notes) = (
                        self.pointer(from),
                        cell_type(*cell),
                        self.access_notes(*cell),
                    );
                    loaded.push((value!(self, "load {ty}, {from}, {notes}"), *cell));
                }
                let value = self.blend(&start, &loaded, *cell, *is_spelt_out);
                let (to, ty, notes) =
                    (self.pointer(to), cell_type(*cell), self.access_notes(*cell));
                put!(self, "store {ty} {value}, {to}, {notes}");
            }
            Statement::Atomic(atomic, to, value) => {
                let (value, to) = (self.int(value), self.pointer(to));
                self.atomic(*atomic, &to, &value);
            }
            Statement::Move { to, from, bytes } => {
                let (to, from) = (self.pointer(to), self.pointer(from));
                let name = format!("void @llvm.memmove.p{}.p{}.i64", to.space, from.space);
                let types = [to.space, from.space].map(pointer_type).join(", ");
                self.declare(format!("{name}({types}, i64, i1)"));
                put!(self, "call {name}({to}, {from}, i64 {bytes}, i1 false)");
            }
            Statement::Clear(to, bytes, value) => {
                let (value, to) = (self.int(&value.clone().resize(8)), self.pointer(to));
                let name = format!("void @llvm.memset.p{}.i64", to.space);
                self.declare(format!("{name}({}, i8, i64, i1)", pointer_type(to.space)));
                put!(self, "call {name}({to}, i8 {value}, i64 {bytes}, i1 false)");
            }
            Statement::If(condition, then, otherwise) => {
                let condition = self.int(condition);
                let [yes, no, join] = ["then", "else", "join"].map(|name| self.fresh(name));
                put!(self, "br i1 {condition}, label %{yes}, label %{no}");
                for (label, body) in [(yes, then), (no, otherwise)] {
                    self.label(&label);
                    self.block(body);
                    put!(self, "br label %{join}");
                }
                self.label(&join);
            }
            Statement::While(condition, body) => {
                let [test, round, done] = ["test", "round", "done"].map(|name| self.fresh(name));
                put!(self, "br label %{test}");
                self.label(&test);
                let condition = self.int(condition);
                put!(self, "br i1 {condition}, label %{round}, label %{done}");
                self.label(&round);
                self.loop_exits.push(done.clone());
                self.block(body);
                self.loop_exits.pop();
                put!(self, "br label %{test}");
                self.label(&done);
            }
            Statement::Break | Statement::Return => {
                match (statement, self.loop_exits.last()) {
                    (Statement::Break, Some(exit)) => put!(self, "br label %{exit}"),
                    _ => put!(self, "ret void"),
                }
                let unreached = self.fresh("unreached");
                self.label(&unreached);
            }
            Statement::Barrier(fences) => {
                self.declare("void @_Z7barrierj(i32) convergent nounwind".into());
                put!(self, "call void @_Z7barrierj(i32 {})", fences.flags());
            }
        }
    }

    fn atomic(&mut self, atomic: Atomic, to: &Address, value: &str) {
        let operation = match atomic {
            Atomic::AddBuiltin if to.space == self.backend.target.spaces().global => {
                let name = format!("i32 @_Z10atomic_addPU3AS{}Vjj", to.space);
                self.declare(format!("{name}({}, i32) nounwind", pointer_type(to.space)));
                value!(self, "call {name}({to}, i32 {value})");
                return;
            }
            Atomic::Add | Atomic::AddBuiltin => "add",
            Atomic::Xor => "xor",
            Atomic::Max => "umax",
        };
        value!(self, "atomicrmw {operation} {to}, i32 {value} monotonic");
    }

    /// Vectors are aligned only as their elements are, as with `vload`.
    fn access_notes(&mut self, cell: Cell) -> String {
        let align = format!("align {}", cell.element.size());
        if !self.kernel.has_type_tags {
            return align;
        }
        let tag = cell.element as usize;
        let ty = format!("!{{!\"{}\", !{{!\"types\"}}, i64 0}}", cell.element);
        self.declarations
            .insert(format!("!{tag} = !{{{ty}, {ty}, i64 0}}"));
        format!("{align}, !tbaa !{tag}")
    }

    fn pointer(&mut self, pointer: &Pointer) -> Address {
        let spaces = self.backend.target.spaces();
        let (name, space) = match pointer {
            Pointer::Parameter(index) => {
                let name = match &self.kernel.parameters[*index] {
                    Parameter::Array(view) if view.is_field => {
                        value!(self, "extractvalue {}, 1", self.parameter(*index))
                    }
                    _ => format!("%p{index}"),
                };
                (name, self.space_of(*index))
            }
            Pointer::Global(array) => (format!("@g{}", array.0), spaces.global),
            Pointer::Tile => {
                self.has_tile = true;
                (format!("@{NAME}.tile"), spaces.local)
            }
            Pointer::Cursor(cursor) => {
                let space = self.cursor_spaces[*cursor].expect("a cursor is set before its use");
                let slot = self.slot('c', *cursor);
                (value!(self, "load {}, {slot}", pointer_type(space)), space)
            }
            Pointer::Offset(base, cell, index) => {
                let (base, index, ty) = (self.pointer(base), self.int(index), cell_type(*cell));
                let promise = if self.is_in_bounds { " inbounds" } else { "" };
                (
                    value!(self, "getelementptr{promise} {ty}, {base}, i64 {index}"),
                    base.space,
                )
            }
            Pointer::Scatter(base, cell, data, count) => {
                let index = data.apply(Operator::Remainder, *count as i64).resize(64);
                return self.pointer(&Pointer::Offset(base.clone(), *cell, index));
            }
            Pointer::IntegerOffset(base, bytes) => {
                let (base, bytes) = (self.pointer(base), self.int(bytes));
                let start = value!(self, "ptrtoint {base} to i64");
                let sum = value!(self, "add i64 {start}, {bytes}");
                (
                    value!(self, "inttoptr i64 {sum} to {}", pointer_type(base.space)),
                    base.space,
                )
            }
            Pointer::Generic(base) => {
                let (base, ty) = (self.pointer(base), pointer_type(spaces.generic));
                (value!(self, "addrspacecast {base} to {ty}"), spaces.generic)
            }
            Pointer::Select(condition, then, otherwise) => {
                let (then, otherwise) = (self.pointer(then), self.pointer(otherwise));
                (
                    value!(
                        self,
                        "select i1 {}, {then}, {otherwise}",
                        self.int(condition)
                    ),
                    then.space,
                )
            }
        };
        Address { name, space }
    }

    fn query(&mut self, query: Query, axis: usize) -> String {
        let mut name = builtin(query).to_owned();
        if query == Query::Dimensions {
            self.declare(format!("i32 @{name}() nounwind"));
            let dimensions = value!(self, "call i32 @{name}()");
            return value!(self, "zext i32 {dimensions} to i64");
        }
        self.declare(format!("i64 @{name}(i32) nounwind"));
        if self.kernel.has_helper {
            let call = format!("%answer = call i64 @{name}(i32 %axis)");
            name = query.name().to_owned();
            self.declarations.insert(format!(
                "define internal i64 @{name}(i32 %axis) noinline {{\n  {call}\n  ret i64 %answer\n}}"
            ));
        }
        value!(self, "call i64 @{name}(i32 {axis})")
    }

    fn int(&mut self, int: &Int) -> String {
        let ty = format!("i{}", int.bits);
        match &*int.node {
            Node::Constant(value) => value.to_string(),
            Node::Query(query, axis) => self.query(*query, axis.index()),
            Node::Parameter(index) => format!("%p{index}"),
            Node::Variable(index) => value!(self, "load {ty}, {}", self.slot('v', *index)),
            Node::Load(from, cell) => {
                let (from, notes) = (self.pointer(from), self.access_notes(*cell));
                let loaded = value!(self, "load {}, {from}, {notes}", cell_type(*cell));
                self.digest(&loaded, *cell)
            }
            Node::Binary(operator, left, right) => {
                let (left, right, name) = (self.int(left), self.int(right), spelling(*operator));
                if name.starts_with('@') {
                    self.declare(format!("{ty} {name}.{ty}({ty}, {ty})"));
                    return value!(self, "call {ty} {name}.{ty}({ty} {left}, {ty} {right})");
                }
                value!(self, "{name} {ty} {left}, {right}")
            }
            Node::Compare(comparison, left, right) => {
                let predicate = match comparison {
                    Comparison::Equal => "eq",
                    Comparison::Less => "slt",
                    Comparison::LessUnsigned => "ult",
                    Comparison::Greater => "sgt",
                };
                value!(
                    self,
                    "icmp {predicate} i{} {}, {}",
                    left.bits,
                    self.int(left),
                    self.int(right)
                )
            }
            Node::Differ(left, right) => {
                value!(
                    self,
                    "icmp ne {}, {}",
                    self.pointer(left),
                    self.pointer(right).name
                )
            }
            Node::Select(condition, then, otherwise) => {
                let [condition, then, otherwise] =
                    [condition, then, otherwise].map(|each| self.int(each));
                value!(self, "select i1 {condition}, {ty} {then}, {ty} {otherwise}")
            }
            Node::Resize { value, is_signed } => {
                let cast = match is_signed {
                    _ if int.bits < value.bits => "trunc",
                    true => "sext",
                    false => "zext",
                };
                value!(self, "{cast} i{} {} to {ty}", value.bits, self.int(value))
            }
        }
    }
}

/// An instruction, or an intrinsic without its type.
fn spelling(operator: Operator) -> &'static str {
    match operator {
        Operator::Add => "add",
        Operator::AddSmall => "add nsw",
        Operator::SubtractSmall => "sub nsw",
        Operator::MultiplySmall => "mul nsw",
        Operator::Multiply => "mul",
        Operator::Divide => "udiv",
        Operator::DivideSigned => "sdiv",
        Operator::Remainder => "urem",
        Operator::RemainderSigned => "srem",
        Operator::And => "and",
        Operator::Or => "or",
        Operator::Xor => "xor",
        Operator::ShiftLeft => "shl",
        Operator::ShiftRight => "lshr",
        Operator::ShiftRightSigned => "ashr",
        Operator::Min => "@llvm.smin",
        Operator::Max => "@llvm.smax",
        Operator::MinUnsigned => "@llvm.umin",
    }
}
