//! Labels, branches and guards, as blocks.

use std::collections::{HashMap, HashSet};

use super::body::Body;
use super::form::Form;
use super::ir::{Code, Value, WORD};
use super::{Outcome, Unit};
use crate::{Directive, Error, Function, Operand, Statement, StatementKind, Term};

pub(super) struct Flow<'a> {
    /// By where the scope starts, and by name. A label that nothing mentions is left out.
    labels: HashMap<(usize, &'a str), Label>,
    /// Whether the last block has no end yet.
    pub is_open: bool,
}

#[derive(Clone, Copy)]
struct Label {
    block: u32,
    /// Among the function's statements.
    position: usize,
    /// The number of the metadata that keeps its loop rolled.
    rolled: Option<u32>,
}

fn forbids_unrolling(directive: &Directive) -> bool {
    let mut texts = directive.operands.iter();
    directive.name == "pragma" && texts.any(|it| it.term == Term::Text("nounroll"))
}

impl<'a> Flow<'a> {
    pub(super) fn new(
        unit: &mut Unit<'a>,
        function: &Function,
        statements: &'a [Statement<'a>],
        code: &mut Code,
    ) -> Result<Self, Error> {
        let mut mentioned = HashSet::new();
        for statement in statements {
            let operands = match &statement.kind {
                StatementKind::Instruction(it) if matches!(it.opcode(), "bra" | "brx") => {
                    &it.operands
                }
                StatementKind::Directive(it) if it.name == "branchtargets" => &it.operands,
                _ => continue,
            };
            mentioned.extend(operands.iter().filter_map(Operand::name));
        }
        let mut outside = (unit.module.directives.iter()).chain(&function.directives);
        let are_all_rolled = outside.any(forbids_unrolling);
        let (mut labels, mut scopes, mut header) = (HashMap::new(), vec![0], None);
        let mut keep_rolled = Vec::new();
        for (position, statement) in statements.iter().enumerate() {
            match &statement.kind {
                StatementKind::Open => scopes.push(position + 1),
                StatementKind::Close => drop(scopes.pop()),
                StatementKind::Label(name) if mentioned.contains(name) => {
                    let key = (scopes.last().copied().unwrap_or(0), *name);
                    let label = Label {
                        block: code.fresh(),
                        position,
                        rolled: None,
                    };
                    if labels.insert(key, label).is_some() {
                        let problem = format!("the label `{name}` is defined twice");
                        return Err(unit.error(&statement.span, problem));
                    }
                    header = Some(key);
                    keep_rolled.extend(header.filter(|_| are_all_rolled));
                }
                StatementKind::Directive(it) if forbids_unrolling(it) => keep_rolled.extend(header),
                StatementKind::Instruction(it) if it.opcode() == "bra" => header = None,
                _ => {}
            }
        }
        for key in keep_rolled {
            let number = unit.next_serial();
            unit.text += &format!("!{number} = distinct !{{!{number}, !0}}\n");
            labels.entry(key).and_modify(|it| it.rolled = Some(number));
        }
        let is_open = true;
        Ok(Self { labels, is_open })
    }
}

impl<'a> Body<'_, 'a> {
    pub(super) fn label(&mut self, name: &'a str) {
        let scope = self.names.starts().next().unwrap_or(0);
        if let Some(&label) = self.flow.labels.get(&(scope, name)) {
            if self.flow.is_open {
                self.end(format_args!(
                    "br label %b{}{}",
                    label.block,
                    metadata(label)
                ));
            }
            self.registers.forget_since(0);
            self.start(label.block);
        }
    }

    /// Starts a block for code that nothing leads to, if the last one has ended.
    pub(super) fn open_block(&mut self) {
        if !self.flow.is_open {
            let block = self.code.fresh();
            self.start(block);
        }
    }

    fn start(&mut self, block: u32) {
        self.code.line(format_args!("b{block}:"));
        self.flow.is_open = true;
    }

    pub(super) fn end(&mut self, terminator: impl std::fmt::Display) {
        self.code.line(terminator);
        self.flow.is_open = false;
    }

    fn find_label(&self, operand: &Operand<'a>) -> Outcome<Label> {
        let mut found = self
            .names
            .starts()
            .filter_map(|it| self.flow.labels.get(&(it, operand.text)));
        (found.next().copied()).ok_or_else(|| format!("there is no label `{}`", operand.text))
    }

    pub(super) fn branch(&mut self, form: &Form<'a>, guard: Option<Value<'a>>) -> Outcome {
        let [target] = form.operands()?;
        let label = self.find_label(target)?;
        let (block, metadata) = (label.block, metadata(label));
        match guard {
            None => self.end(format_args!("br label %b{block}{metadata}")),
            Some(guard) => {
                let next = self.code.fresh();
                self.end(format_args!(
                    "br {guard}, label %b{block}, label %b{next}{metadata}"
                ));
                self.start(next);
            }
        }
        Ok(())
    }

    /// Puts what `write` adds behind a guard.
    pub(super) fn only_if(
        &mut self,
        guard: Value<'a>,
        write: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let (then, next, mark) = (self.code.fresh(), self.code.fresh(), self.registers.mark());
        self.end(format_args!("br {guard}, label %b{then}, label %b{next}"));
        self.start(then);
        write(self)?;
        if self.flow.is_open {
            self.end(format_args!("br label %b{next}"));
        }
        self.registers.forget_since(mark);
        self.start(next);
        Ok(())
    }

    /// `ret`, `exit`, `trap` and `brx.idx`.
    pub(super) fn end_block(&mut self, form: &Form<'a>) -> Outcome<bool> {
        match form.opcode {
            "brx" => self.branch_by_index(form)?,
            "ret" => self.leave()?,
            "exit" if self.function.is_kernel => self.leave()?,
            opcode => {
                let intrinsic = if opcode == "trap" {
                    "trap"
                } else {
                    "nvvm.exit"
                };
                self.code.effect(intrinsic, &[]);
                self.end("unreachable");
            }
        }
        Ok(true)
    }

    /// An index past the list is undefined, so the last label takes those too.
    fn branch_by_index(&mut self, form: &Form<'a>) -> Outcome {
        let [index, list] = form.operands()?;
        let index = self.read(index, WORD)?;
        let after = self.statements.get(self.find_label(list)?.position + 1);
        let labels = match after.map(|it| &it.kind) {
            Some(StatementKind::Directive(it)) if it.name == "branchtargets" => &it.operands[..],
            _ => &[],
        };
        let blocks = labels.iter().map(|it| Ok(self.find_label(it)?.block));
        let mut blocks = blocks.collect::<Outcome<Vec<_>>>()?;
        let last = (blocks.pop()).ok_or_else(|| format!("`{}` lists no labels", list.text))?;
        let cases = blocks.iter().enumerate();
        let cases: String = cases
            .map(|(case, to)| format!(" i32 {case}, label %b{to}"))
            .collect();
        self.end(format_args!("switch {index}, label %b{last} [{cases} ]"));
        Ok(())
    }
}

/// LLVM looks for it on the branches back to a loop's start, and ignores it on the others.
fn metadata(label: Label) -> String {
    (label.rolled.map(|it| format!(", !llvm.loop !{it}"))).unwrap_or_default()
}
