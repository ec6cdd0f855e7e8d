//! One generated kernel: its source text, and what is known of the elements that it stores.
//!
//! Each operation is a statement of its own, since a compiler may contract within an expression.

use std::fmt::Write;

use super::known::{Known, Value};
use super::language::{Mode, Type};
use super::operation::{GREATER, Operation};
use super::shape::{GROUP, Item, Shape};

pub struct Kernel {
    pub parameters: Vec<Parameter>,
    /// The formula. Its value is that of the last statement.
    pub statements: Vec<Statement>,
    pub shape: &'static Shape,
    pub join: Operation,
    /// Stores the second parameter where the result exceeds the first.
    pub guard: Option<[usize; 2]>,
}

pub struct Parameter {
    pub ty: Type,
    /// A buffer's elements, or the one value of a number.
    pub values: Vec<Known>,
}

pub struct Statement {
    pub ty: Type,
    pub expression: Expression,
}

pub enum Expression {
    Parameter(usize),
    Literal(fusion_plan::Number),
    /// Its operands are earlier statements.
    Operation(Operation, Vec<usize>),
}

impl Parameter {
    fn is_buffer(&self) -> bool {
        self.values.len() > 1
    }

    fn at(&self, item: usize, lane: usize) -> Known {
        self.values[(item * self.ty.lanes + lane) % self.values.len()]
    }
}

impl Kernel {
    pub fn result_type(&self) -> Type {
        self.statements[self.statements.len() - 1].ty
    }

    pub fn text(&self, name: &str, elements: usize) -> String {
        let ty = self.result_type();
        let (mut declared, mut passed) = (Vec::new(), String::new());
        for (index, parameter) in self.parameters.iter().enumerate() {
            let Type { element, .. } = parameter.ty;
            declared.push(match parameter.is_buffer() {
                true => format!("global const {} *p{index}", parameter.ty),
                false => format!("{} p{index}", Type { element, lanes: 1 }),
            });
            passed += &format!("p{index}, ");
        }
        let declared = declared.join(", ");

        let mut text = format!("static {ty} {name}_value({declared}, int i) {{\n");
        for (index, Statement { ty, expression }) in self.statements.iter().enumerate() {
            let expression = match expression {
                Expression::Parameter(parameter) => self.read(*parameter),
                Expression::Literal(number) => format!("({ty})({})", ty.literal(*number)),
                Expression::Operation(operation, operands) => {
                    let names: Vec<_> = operands.iter().map(|it| format!("v{it}")).collect();
                    operation.text(self.statements[operands[0]].ty, &names)
                }
            };
            writeln!(text, "  {ty} v{index} = {expression};").unwrap();
        }
        writeln!(text, "  return v{};\n}}", self.statements.len() - 1).unwrap();
        if self.shape.body.contains("$join") {
            let join = self.join.text(ty, &["a".into(), "b".into()]);
            text += &format!("static {ty} {name}_join({ty} a, {ty} b) {{ return {join}; }}\n");
        }
        let body = (self.shape.body)
            .replace("$value(", &format!("{name}_value({passed}"))
            .replace("$join", &format!("{name}_join"))
            .replace("$GROUP", &GROUP.to_string())
            .replace("$T", &ty.to_string());
        let store = match self.guard.map(|guard| guard.map(|it| self.read(it))) {
            Some([limit, stored]) => format!("if (result > {limit})\n    out[i] = {stored};"),
            None => "out[i] = result;".into(),
        };
        let body = body.replace("$store", &store);
        format!(
            "{text}kernel void {name}(global {ty} *out, {declared}) {{
  int i = get_global_id(0), n = {elements};
  {ty} result;
  {body}
}}\n\n"
        )
    }

    fn read(&self, index: usize) -> String {
        match &self.parameters[index] {
            parameter if parameter.is_buffer() => format!("p{index}[i]"),
            parameter => format!("({})(p{index})", parameter.ty),
        }
    }

    /// The output's elements after a launch, given those before.
    pub fn run(&self, mode: &Mode, before: &[Known]) -> Vec<Known> {
        let ty = self.result_type();
        let values: Vec<_> = (0..before.len())
            .map(|element| self.formula(mode, element / ty.lanes, element % ty.lanes))
            .collect();
        let stored = |(element, &old): (usize, &Known)| {
            let (i, lane) = (element / ty.lanes, element % ty.lanes);
            let n = before.len() / ty.lanes;
            if !(self.shape.stores)(i, n) {
                return old;
            }
            let result = (self.shape.result)(&Item {
                i,
                n,
                value: &|item| values[item * ty.lanes + lane],
                join: &|a, b| mode.apply(self.join, ty, &[a, b]),
            });
            let Some(guard) = self.guard else {
                return result.known;
            };
            let [limit, stored] = guard.map(|it| self.parameters[it].at(i, lane));
            match mode.decide(GREATER, ty, [result, limit.into()]) {
                Some(true) => mode.blur(ty, stored),
                Some(false) => old,
                None => Known::Open,
            }
        };
        before.iter().enumerate().map(stored).collect()
    }

    fn formula(&self, mode: &Mode, item: usize, lane: usize) -> Value {
        // Where a kernel assumes that there is no NaN or infinity, one spoils the whole call, even
        // in an argument or a statement that the result does not use.
        let spoils = |ty: Type, known| {
            mode.assumes_finite && ty.element.is_float() && mode.blur(ty, known) == Known::Open
        };
        let mut numbers = self.parameters.iter().filter(|it| !it.is_buffer());
        if numbers.any(|number| spoils(number.ty, number.values[0])) {
            return Known::Open.into();
        }
        let mut values: Vec<Value> = Vec::new();
        for Statement { ty, expression } in &self.statements {
            let value = match expression {
                Expression::Parameter(index) => self.parameters[*index].at(item, lane).into(),
                Expression::Literal(number) => Known::Exact(*number).into(),
                Expression::Operation(operation, operands) => {
                    let given: Vec<_> = operands.iter().map(|&it| values[it]).collect();
                    mode.apply(*operation, self.statements[operands[0]].ty, &given)
                }
            };
            if spoils(*ty, value.known) {
                return Known::Open.into();
            }
            values.push(value);
        }
        values[values.len() - 1]
    }
}
