//! Goes through a function's statements, and hands each instruction to the module that knows it.

use super::flow::Flow;
use super::form::Form;
use super::ir::{Code, Value};
use super::names::{Meaning, Names, Register, Registers};
use super::{Outcome, Unit};
use crate::error::excerpt;
use crate::{Effect, Error, Function, Instruction, Statement, StatementKind};

/// A function on its way to IR.
pub(super) struct Body<'u, 'a> {
    pub unit: &'u mut Unit<'a>,
    pub function: &'a Function<'a>,
    pub statements: &'a [Statement<'a>],
    pub code: Code,
    pub names: Names<'a>,
    pub registers: Registers<'a>,
    pub flow: Flow<'a>,
    /// While it is set, a register that is written keeps its old value where this is false.
    pub guard: Option<Value<'a>>,
    /// The registers that some instruction writes in the background.
    pub in_flight: Vec<Register>,
    /// What a device function returns.
    pub results: Vec<Meaning<'a>>,
}

impl<'u, 'a> Body<'u, 'a> {
    pub(super) fn new(unit: &'u mut Unit<'a>, function: &'a Function<'a>) -> Result<Self, Error> {
        let (mut code, statements) = (
            Code::default(),
            function.body.as_deref().unwrap_or_default(),
        );
        Ok(Self {
            flow: Flow::new(unit, function, statements, &mut code)?,
            unit,
            function,
            statements,
            code,
            names: Names::default(),
            registers: Registers::default(),
            guard: None,
            in_flight: Vec::new(),
            results: Vec::new(),
        })
    }

    /// The function's blocks, once its parameters have their names.
    pub(super) fn finish(mut self) -> Result<String, Error> {
        self.names.open(0);
        for (position, statement) in self.statements.iter().enumerate() {
            (self.statement(position, statement))
                .map_err(|problem| self.unit.error(&statement.span, problem))?;
        }
        if self.flow.is_open {
            (self.leave()).map_err(|problem| self.unit.error(&self.function.span, problem))?;
        }
        Ok(self.registers.complete(self.code))
    }

    fn statement(&mut self, position: usize, statement: &'a Statement<'a>) -> Outcome {
        match &statement.kind {
            StatementKind::Open => self.names.open(position + 1),
            StatementKind::Close => self.names.close(),
            StatementKind::Label(name) => self.label(name),
            StatementKind::Declaration(variables) => {
                return variables.iter().try_for_each(|it| self.declare(it));
            }
            StatementKind::Directive(directive) => match directive.name {
                "pragma" | "branchtargets" | "calltargets" | "callprototype" => {}
                name => return Err(format!("kfuse cannot follow the directive `.{name}` here")),
            },
            StatementKind::Instruction(instruction) => {
                return self.guarded(instruction).map_err(|problem| {
                    let text = excerpt(&self.unit.module.text[statement.span.clone()]);
                    format!("{problem}, in `{text}`")
                });
            }
            StatementKind::Unreadable => return Err("this is no statement of PTX".to_owned()),
        }
        Ok(())
    }

    fn guarded(&mut self, instruction: &'a Instruction<'a>) -> Outcome {
        // Compilers put one after each `trap`, where nothing reaches it.
        if !self.flow.is_open && instruction.opcode() == "exit" {
            return Ok(());
        }
        self.open_block();
        let form = Form::of(instruction);
        let guard = (instruction.guard)
            .map(|it| self.predicate(it.name, it.is_negated))
            .transpose()?;
        match guard {
            _ if form.opcode == "bra" => self.branch(&form, guard),
            None => self.instruction(&form),
            Some(_) if instruction.effect() == Effect::None => {
                self.guard = guard;
                let outcome = self.instruction(&form);
                self.guard = None;
                outcome
            }
            Some(guard) => self.only_if(guard, |this| this.instruction(&form)),
        }
    }

    fn instruction(&mut self, form: &Form<'a>) -> Outcome {
        let is_float = form.types.iter().any(|it| it.is_float());
        let is_raised = match form.opcode {
            "ld" | "ldu" | "st" => self.load_or_store(form)?,
            "atom" | "red" => self.atomic(form)?,
            "cvta" | "isspacep" => self.address_space(form)?,
            "mov" => self.copy(form)?,
            "call" => self.call(form)?,
            "ret" | "exit" | "trap" | "brx" => self.end_block(form)?,
            "addc" | "subc" | "madc" => self.with_carry(form)?,
            _ if form.has("cc") => self.with_carry(form)?,
            _ if form.instruction.effect() != Effect::None => self.cooperate(form)?,
            _ if self.unit.is_literal => false,
            "cvt" => self.convert(form)?,
            "setp" | "set" | "selp" | "slct" => self.compare(form)?,
            _ if is_float => self.float(form)?,
            _ => self.integer(form)?,
        };
        match is_raised {
            true => Ok(()),
            false => self.pass_through(form),
        }
    }
}
