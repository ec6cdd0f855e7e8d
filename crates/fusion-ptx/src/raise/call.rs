//! Calls of device functions, and returns from them.
//!
//! Each parameter is one value of LLVM's: an integer of its size, or an array of integers.

use super::body::Body;
use super::form::Form;
use super::ir::{GENERIC, LONG, Name, Ty, Value, WORD, commas, result_type};
use super::names::{Meaning, register_type};
use super::operands::undeclared;
use super::{Outcome, variables};
use crate::{Function, Operand, Term, Variable, limits};

const POINTER: Ty = Ty::Pointer(GENERIC);

/// The driver's own functions, with the result and the parameters that LLVM IR gives them.
const SYSTEM_CALLS: [(&str, &[Ty], &[Ty]); 4] = [
    ("vprintf", &[WORD], &[POINTER; 2]),
    ("malloc", &[POINTER], &[LONG]),
    ("free", &[], &[POINTER]),
    (
        "__assertfail",
        &[],
        &[POINTER, POINTER, WORD, POINTER, LONG],
    ),
];

/// The type as which a parameter or a result is passed.
fn passed_type(variable: &Variable) -> Outcome<Ty> {
    if variable.space == "reg" {
        return match variable.lanes {
            1 => Ok(Ty::Int(register_type(variable)?.bits())),
            _ => Err("kfuse cannot pass a vector register to a function".to_owned()),
        };
    }
    let bytes = variables::size(variable, limits::FRAME_BYTES)?;
    let word = 1 << (bytes | 8).trailing_zeros();
    Ok(match bytes / word {
        1 => Ty::Int(word as u32 * 8),
        count => Ty::Words(count, word as u32 * 8),
    })
}

/// The types of a device function's results and parameters.
pub(super) fn signature(function: &Function) -> Outcome<(Vec<Ty>, Vec<Ty>)> {
    let system = SYSTEM_CALLS.iter().find(|it| it.0 == function.name);
    if let Some((_, results, parameters)) = system.filter(|_| function.body.is_none()) {
        return Ok((results.to_vec(), parameters.to_vec()));
    }
    let types = |list: &[Variable]| list.iter().map(passed_type).collect::<Outcome<_>>();
    Ok((types(&function.results)?, types(&function.parameters)?))
}

impl<'a> Body<'_, 'a> {
    pub(super) fn call(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let list = |operand: Option<&'a Operand<'a>>| match &operand?.term {
            Term::List(items) => Some(&items[..]),
            _ => None,
        };
        let operands = &form.instruction.operands;
        let targets = list(operands.first());
        let at = usize::from(targets.is_some());
        let callee = operands
            .get(at)
            .and_then(Operand::name)
            .ok_or("it calls nothing")?;
        let (targets, given) = (
            targets.unwrap_or_default(),
            list(operands.get(at + 1)).unwrap_or_default(),
        );
        let (callee, (results, parameters)) =
            match self.meaning(callee)?.ok_or_else(|| undeclared(callee))? {
                Meaning::Function(function) if !function.is_kernel => {
                    (Name::Global(function.name, 0), signature(function)?)
                }
                Meaning::Register(_) => {
                    let address = self.read(&operands[at], LONG)?;
                    let pointer = self.code.cast("inttoptr", address, POINTER);
                    (
                        pointer.name,
                        (self.own_types(targets)?, self.own_types(given)?),
                    )
                }
                _ => return Err(format!("`{callee}` is not a device function")),
            };
        if given.len() != parameters.len() || targets.len() != results.len() {
            return Err("the call has other parameters or results than the function".to_owned());
        }
        let arguments = given
            .iter()
            .zip(parameters)
            .map(|(it, ty)| self.argument(it, ty));
        let arguments = commas(arguments.collect::<Outcome<Vec<_>>>()?);
        let values = (self.code).call(&results, format_args!("{callee}({arguments}) convergent"));
        for (target, mut value) in targets.iter().zip(values) {
            if value.ty == POINTER {
                value = self.code.cast("ptrtoint", value, LONG);
            }
            match self.parameter(target, value.ty)? {
                Some(pointer) => self.code.store(value, pointer, 1),
                None => self.write(target, value)?,
            }
        }
        Ok(true)
    }

    /// The types of what an indirect call passes or takes back.
    fn own_types(&mut self, operands: &'a [Operand<'a>]) -> Outcome<Vec<Ty>> {
        let types = operands.iter().map(|operand| {
            match operand
                .name()
                .map(|it| self.meaning(it))
                .transpose()?
                .flatten()
            {
                Some(Meaning::Place(place)) => passed_type(place.variable),
                Some(Meaning::Register(it)) => Ok(Ty::Int(self.registers.ty(it).bits())),
                _ => Err(format!("kfuse cannot tell the size of `{}`", operand.text)),
            }
        });
        types.collect()
    }

    /// Where an operand is, if it is a `.param` variable.
    fn parameter(&mut self, operand: &'a Operand<'a>, ty: Ty) -> Outcome<Option<Value<'a>>> {
        match operand
            .name()
            .map(|it| self.meaning(it))
            .transpose()?
            .flatten()
        {
            Some(Meaning::Place(place)) if place.variable.space == "param" => {
                match place.variable.bytes() == Some((ty.bits() / 8).into()) {
                    true => Ok(Some(place.pointer)),
                    false => Err(format!(
                        "`{}` has another size than the function's",
                        operand.text
                    )),
                }
            }
            _ if matches!(ty, Ty::Words(..)) => {
                Err(format!("`{}` is not a `.param`", operand.text))
            }
            _ => Ok(None),
        }
    }

    fn argument(&mut self, operand: &'a Operand<'a>, ty: Ty) -> Outcome<Value<'a>> {
        let own = if ty == POINTER { LONG } else { ty };
        let value = match self.parameter(operand, own)? {
            Some(pointer) => self.code.load(own, pointer, 1),
            None => self.read(operand, own)?,
        };
        Ok(self.code.cast("inttoptr", value, ty))
    }

    /// Declares a device function's results and parameters, and gives the latter their values.
    pub(super) fn receive(&mut self, values: &[Value<'a>]) -> Outcome {
        let function = self.function;
        for variable in function.results.iter().chain(&function.parameters) {
            if !matches!(variable.space, "reg" | "param") || variable.count.is_some() {
                return Err(format!("`{}` is not one parameter", variable.name));
            }
            self.declare(variable)?;
        }
        for (variable, &value) in function.parameters.iter().zip(values) {
            match self.meaning(variable.name)? {
                Some(Meaning::Register(register)) => self.set(register, value),
                Some(Meaning::Place(place)) => self.code.store(value, place.pointer, 1),
                _ => {}
            }
        }
        let results = function.results.iter().map(|it| self.meaning(it.name));
        self.results = results
            .collect::<Outcome<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        Ok(())
    }

    /// Returns from the function, with what its results hold.
    pub(super) fn leave(&mut self) -> Outcome {
        let types = self.function.results.iter().map(passed_type);
        let types = types.collect::<Outcome<Vec<_>>>()?;
        let (whole, mut returned) = (result_type(&types), String::new());
        for (index, (result, &ty)) in self.results.clone().into_iter().zip(&types).enumerate() {
            let value = match result {
                Meaning::Place(place) => self.code.load(ty, place.pointer, 1),
                Meaning::Register(register) => {
                    let value = self.get(register);
                    self.code.fit(value, ty, false)
                }
                _ => return Err("a result is not one value".to_owned()),
            };
            let so_far = if index == 0 { "poison" } else { &returned };
            let insert = format_args!("insertvalue {whole} {so_far}, {value}, {index}");
            returned = match types.len() {
                1 => format!("{value:#}"),
                _ => self.code.named(insert).to_string(),
            };
        }
        self.end(format_args!("ret {whole} {returned}"));
        Ok(())
    }
}
