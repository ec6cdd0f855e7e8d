//! Replacing every builtin by what its dialect says.

use std::cell::RefCell;

use fusion_llvm::{Function, Global, Module, Opcode, Value};

use super::Refusal;
use crate::abi::Meeting;
use crate::dialect::{Dialect, runs_as_it_is};
use crate::term::{Call, Term};

/// Leaves only intrinsics that any processor has and calls into the device. Gives the meetings that
/// those calls name by number.
pub(super) fn lower<'ctx>(
    module: &Module<'ctx>,
    dialect: &Dialect,
) -> Result<Vec<Meeting>, Refusal<'ctx>> {
    let lowering = Lowering {
        module,
        dialect,
        meetings: RefCell::default(),
    };
    let is_undefined = |global: &Global| {
        global.initializer().is_none() && global.address_space() != dialect.local_space
    };
    let variables: Vec<_> = module.globals().into_iter().filter(is_undefined).collect();
    let builtins: Vec<_> = module
        .functions()
        .into_iter()
        .filter(|function| function.is_declaration() && !runs_as_it_is(&function.name()))
        .collect();
    for function in module.definitions() {
        if !variables.is_empty() {
            module.unfold_constants(function, |global| variables.contains(&global));
        }
        let refuse = |problem| Refusal { function, problem };
        for call in function
            .instructions()
            .into_iter()
            .filter(|instruction| instruction.is(Opcode::Call))
        {
            if let Some((text, _)) = call.inline_assembly() {
                lowering
                    .call(call, "the inline assembly", &text, dialect.assembly)
                    .map_err(refuse)?;
            } else if let Some(builtin) = call.callee().filter(|callee| builtins.contains(callee)) {
                lowering
                    .call(call, "the function", &builtin.name(), |call| {
                        dialect.lower(call)
                    })
                    .map_err(refuse)?;
            }
        }
        variables
            .iter()
            .try_for_each(|&variable| lowering.variable(function, variable))
            .map_err(refuse)?;
    }
    // Any other mention becomes null, so that no name is looked up in this process.
    for symbol in builtins
        .iter()
        .map(|builtin| builtin.value())
        .chain(variables.iter().map(|variable| variable.value()))
    {
        symbol.replace_uses_with(symbol.ty().zero());
    }
    builtins.into_iter().for_each(Function::erase);
    variables.into_iter().for_each(Global::erase);
    Ok(lowering.meetings.into_inner())
}

struct Lowering<'m, 'ctx> {
    module: &'m Module<'ctx>,
    dialect: &'m Dialect,
    meetings: RefCell<Vec<Meeting>>,
}

impl<'ctx> Lowering<'_, 'ctx> {
    fn call(
        &self,
        instruction: Value<'ctx>,
        kind: &str,
        name: &str,
        lower: impl for<'a> Fn(&'a Call<'a>) -> Option<Term<'a>>,
    ) -> Result<(), String> {
        let (builder, ty) = (self.module.build_before(instruction), instruction.ty());

        let mut call = Call::new(&builder, name, instruction.arguments(), ty, &self.meetings);
        call.instruction = Some(instruction);
        let answer = lower(&call).ok_or_else(|| self.unknown(kind, name))?;
        let answer = (!ty.is_void()).then(|| answer.to(ty));
        if !call.fits() {
            return Err(format!(
                "{kind} `{name}` is not that builtin: it has the type `{}`",
                instruction.called_type()
            ));
        }
        match answer {
            Some(answer) => instruction.replace_and_erase(answer.value()),
            None => instruction.erase(),
        }
        Ok(())
    }

    /// Gives a function its own copy of a builtin variable, so that it can read that in any way.
    fn variable(&self, function: Function<'ctx>, variable: Global<'ctx>) -> Result<(), String> {
        let address = variable.value();
        let users: Vec<_> = address
            .users()
            .into_iter()
            .filter(|user| user.is_instruction() && user.block().function() == function)
            .collect();
        if users.is_empty() {
            return Ok(());
        }
        let (builder, name, ty) = (
            self.module.build_at_start(function.entry()),
            variable.name(),
            variable.content_type(),
        );
        let call = Call::new(&builder, &name, Vec::new(), ty, &self.meetings);
        let value =
            (self.dialect.variables)(&call).ok_or_else(|| self.unknown("the variable", &name))?;
        let copy = call.term(builder.alloca(ty, 32));
        // Lane by lane, so that the lanes that nobody reads are plainly dead.
        for (index, lane) in (0..).zip(value.to(ty).lanes()) {
            copy.step(lane.ty(), call.int(64, index)).store(lane);
        }
        let copy = copy.to(address.ty()).value();
        for user in users {
            (0..user.operand_count())
                .filter(|&index| user.operand(index) == address)
                .for_each(|index| user.set_operand(index, copy));
        }
        call.fits().then_some(()).ok_or_else(|| {
            format!("the variable `{name}` is not that builtin: it has the type `{ty}`")
        })
    }

    fn unknown(&self, kind: &str, name: &str) -> String {
        format!(
            "the host device cannot run {kind} `{name}`: no source defines it, and it is not a builtin of the {} dialect",
            self.dialect.name
        )
    }
}
