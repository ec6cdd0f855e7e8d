//! What the names in a function stand for, and what its registers hold.
//!
//! A register's last value is remembered up to the next label. Only one that is read after that gets
//! a private variable, which LLVM later turns into phis.

use std::collections::HashMap;
use std::ops::Range;

use super::body::Body;
use super::ir::{Code, GENERIC, Name, Ty, Value};
use super::{Outcome, Symbol, variables};
use crate::{Function, Variable, limits, words};

/// One scalar register: a lane of one of those that a declaration names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Register(usize);

/// A variable or a parameter in memory.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub pointer: Value<'a>,
    pub variable: &'a Variable<'a>,
    /// The space in which its name is an address, when PTX takes that as a number.
    pub space: u32,
}

#[derive(Clone)]
pub(super) enum Meaning<'a> {
    Register(Register),
    /// A register of a type such as `.v4 .f32`.
    Vector(Vec<Register>),
    Place(Place<'a>),
    Function(&'a Function<'a>),
}

#[derive(Clone, Copy)]
enum Binding<'a> {
    Registers(&'a Variable<'a>, Ty),
    Place(Place<'a>),
}

/// The scopes that are open, outermost first.
#[derive(Default)]
pub(super) struct Names<'a>(Vec<Scope<'a>>);

#[derive(Default)]
struct Scope<'a> {
    /// The position of its first statement.
    start: usize,
    /// By name, and whether that is only the start of several.
    bindings: HashMap<(&'a str, bool), Binding<'a>>,
}

impl<'a> Names<'a> {
    pub(super) fn open(&mut self, start: usize) {
        let bindings = HashMap::new();
        self.0.push(Scope { start, bindings });
    }

    pub(super) fn close(&mut self) {
        self.0.pop();
    }

    /// Where each open scope starts, innermost first.
    pub(super) fn starts(&self) -> impl Iterator<Item = usize> {
        self.0.iter().rev().map(|it| it.start)
    }

    fn bind(&mut self, variable: &'a Variable<'a>, binding: Binding<'a>) -> Outcome {
        let scope = self.0.last_mut().expect("an open scope");
        let key = (variable.name, variable.count.is_some());
        match scope.bindings.insert(key, binding) {
            Some(_) if variable.name != "_" => {
                Err(format!("`{}` is declared twice", variable.name))
            }
            _ => Ok(()),
        }
    }

    /// The declaration of a name, and which of its registers that is. `r<4>` declares `r0` to `r3`.
    fn find(&self, name: &'a str) -> Option<(Binding<'a>, u64)> {
        let stem = name.trim_end_matches(|it: char| it.is_ascii_digit()).len();
        self.0.iter().rev().find_map(|scope| {
            let numbered = (stem..name.len()).find_map(|at| {
                let (stem, digits) = name.split_at(at);
                let binding = *scope.bindings.get(&(stem, true))?;
                let Binding::Registers(variable, _) = binding else {
                    return None;
                };
                let index = digits
                    .parse()
                    .ok()
                    .filter(|it| Some(*it) < variable.count)?;
                (digits == "0" || !digits.starts_with('0')).then_some((binding, index))
            });
            numbered.or_else(|| Some((*scope.bindings.get(&(name, false))?, 0)))
        })
    }
}

#[derive(Default)]
pub(super) struct Registers<'a> {
    /// By where the declaration's name is, the number after that name, and the lane.
    ids: HashMap<(usize, u64, u32), Register>,
    states: Vec<State<'a>>,
    /// Those that have got a value, in order.
    remembered: Vec<Register>,
    /// The text of each store to a register's variable.
    stores: Vec<(Register, Range<usize>)>,
}

struct State<'a> {
    ty: Ty,
    value: Option<Value<'a>>,
    variable: Value<'a>,
    is_loaded: bool,
}

impl<'a> Registers<'a> {
    fn of(&mut self, code: &mut Code, key: (usize, u64, u32), ty: Ty) -> Register {
        *self.ids.entry(key).or_insert_with(|| {
            let name = Name::Local(code.fresh());
            self.states.push(State {
                ty,
                value: None,
                variable: Value {
                    ty: Ty::Pointer(GENERIC),
                    name,
                },
                is_loaded: false,
            });
            Register(self.states.len() - 1)
        })
    }

    /// The flag that sums with `.cc` set.
    pub(super) fn carry(&mut self, code: &mut Code) -> Register {
        self.of(code, (usize::MAX, 0, 0), Ty::Int(1))
    }

    pub(super) fn ty(&self, register: Register) -> Ty {
        self.states[register.0].ty
    }

    /// Its value, which has the register's size but may be a float where that is an integer.
    pub(super) fn get(&mut self, code: &mut Code, register: Register) -> Value<'a> {
        let state = &mut self.states[register.0];
        *state.value.get_or_insert_with(|| {
            state.is_loaded = true;
            self.remembered.push(register);
            code.load(state.ty, state.variable, 1)
        })
    }

    pub(super) fn set(&mut self, code: &mut Code, register: Register, value: Value<'a>) {
        let (state, start) = (&mut self.states[register.0], code.text.len());
        let own = code.cast("bitcast", value, state.ty);
        code.store(own, state.variable, 1);
        state.value = Some(value);
        self.stores.push((register, start..code.text.len()));
        self.remembered.push(register);
    }

    /// A moment to go back to.
    pub(super) fn mark(&self) -> usize {
        self.remembered.len()
    }

    /// Forgets the values since a mark, where a path joins on which they were not computed.
    pub(super) fn forget_since(&mut self, mark: usize) {
        for register in self.remembered.drain(mark..) {
            self.states[register.0].value = None;
        }
    }

    /// The code with the variables that turned out to be needed, and without the others' stores.
    ///
    /// A register that was never written holds some number, which code may compute with and then
    /// discard. LLVM's `undef` would spread to the result, so each variable starts at zero.
    pub(super) fn complete(self, code: Code) -> String {
        let (mut text, mut zeros) = (code.variables, Code::default());
        for State { ty, variable, .. } in self.states.iter().filter(|it| it.is_loaded) {
            text += &format!("{variable:#} = alloca {ty}\n");
            zeros.store(ty.constant(0), *variable, 1);
        }
        text += &zeros.text;
        let mut done = 0;
        for (register, store) in self.stores {
            if !self.states[register.0].is_loaded {
                text += &code.text[std::mem::replace(&mut done, store.end)..store.start];
            }
        }
        text + &code.text[done..]
    }
}

/// The type of one lane of a register.
pub(super) fn register_type(variable: &Variable) -> Outcome<Ty> {
    match (variable.ty, words::stored_bits(variable.ty)) {
        _ if !variable.lengths.is_empty() => Err("a register cannot be an array".to_owned()),
        ("pred", _) => Ok(Ty::Int(1)),
        ("f32" | "f64", Some(bits)) => Ok(Ty::Float(bits)),
        (_, Some(bits)) => Ok(Ty::Int(bits)),
        (ty, None) => Err(format!("no register has the type `.{ty}`")),
    }
}

impl<'a> Body<'_, 'a> {
    pub(super) fn declare(&mut self, variable: &'a Variable<'a>) -> Outcome {
        let place = match variable.space {
            "reg" => {
                let binding = Binding::Registers(variable, register_type(variable)?);
                return self.names.bind(variable, binding);
            }
            "local" | "param" if variable.initializer.is_none() => {
                let bytes = variables::size(variable, limits::FRAME_BYTES)?;
                let alignment = variables::alignment(variable, bytes)?;
                Place {
                    pointer: self.code.variable(Ty::Words(bytes, 8), alignment),
                    variable,
                    space: super::ir::LOCAL,
                }
            }
            _ => {
                let serial = self.unit.next_serial();
                variables::define(self.unit, variable, serial)?;
                variables::place(variable, serial)?
            }
        };
        self.bind_place(place)
    }

    pub(super) fn bind_place(&mut self, place: Place<'a>) -> Outcome {
        match place.variable.count {
            Some(_) => Err("only registers can be declared by their number".to_owned()),
            None => self.names.bind(place.variable, Binding::Place(place)),
        }
    }

    /// The lanes of one of a declaration's registers.
    pub(super) fn lanes_of(&mut self, variable: &Variable, ty: Ty, index: u64) -> Vec<Register> {
        let keys = (0..variable.lanes).map(|lane| (variable.span.start, index, lane));
        (keys.map(|key| self.registers.of(&mut self.code, key, ty))).collect()
    }

    /// What a name such as `%r1`, `v.x` or `table` stands for, if it is declared.
    pub(super) fn meaning(&mut self, whole: &'a str) -> Outcome<Option<Meaning<'a>>> {
        let (name, part) = whole.split_once('.').unwrap_or((whole, ""));
        let meaning = match self.names.find(name) {
            Some((Binding::Registers(variable, ty), index)) => {
                match &self.lanes_of(variable, ty, index)[..] {
                    [only] => Meaning::Register(*only),
                    lanes => Meaning::Vector(lanes.to_vec()),
                }
            }
            Some((Binding::Place(place), _)) => Meaning::Place(place),
            None => match self.unit.reach(name) {
                Some(Symbol::Function(function)) => Meaning::Function(function),
                Some(Symbol::Variable(variable)) => Meaning::Place(variables::place(variable, 0)?),
                None => return Ok(None),
            },
        };
        let lane = ["x", "y", "z", "w", "r", "g", "b", "a"]
            .iter()
            .position(|it| *it == part);
        match (meaning, lane) {
            (meaning, _) if part.is_empty() => Ok(Some(meaning)),
            (Meaning::Vector(lanes), Some(lane)) if lane % 4 < lanes.len() => {
                Ok(Some(Meaning::Register(lanes[lane % 4])))
            }
            _ => Err(format!("`{name}` has no part `.{part}`")),
        }
    }
}
