//! Deciding what happens to each access. Everything that can fail is here, and changes nothing.

use std::collections::HashMap;

use fusion_llvm::{Module, Opcode, Type, TypeKind, Value};

use crate::intrinsics::{
    self, Callee, Intrinsic, READ_REGION, SAMPLER_VARIABLE, SURFACE_VARIABLE, Slot, Variable,
    mangle,
};
use crate::kernels::{Kernels, Resource};
use crate::origin::Tracer;
use crate::{Error, Options};

/// The address size that means 32 bits, zero-extended.
const ZERO_EXTENDED_ADDRESSES: u64 = 4;

/// An intrinsic that the module will need.
pub struct Declaration<'ctx> {
    pub name: String,
    pub ty: Type<'ctx>,
    pub attributes: &'static str,
}

/// An operand of a bindless access.
pub enum Operand<'ctx> {
    /// The old call's operand at this position.
    Kept(usize),
    /// A constant.
    Constant(Value<'ctx>),
    /// A predefined variable, to which the old operand at this position is written first.
    Variable(usize, &'static Variable, Declaration<'ctx>),
    /// The 64-bit source of this cast.
    Uncast(Value<'ctx>),
    /// The 64-bit lane of the source of `cast` that `region` reads half of.
    Lane {
        cast: Value<'ctx>,
        region: Value<'ctx>,
        reader: Declaration<'ctx>,
    },
}

/// One call and what replaces it.
pub struct Rewrite<'ctx> {
    pub call: Value<'ctx>,
    pub twin: Declaration<'ctx>,
    pub operands: Vec<Operand<'ctx>>,
    pub keeps_tail: bool,
}

/// The rewrites for a whole module, in the order of its instructions.
pub fn rewrites<'ctx>(
    module: &Module<'ctx>,
    kernels: &Kernels<'ctx>,
    options: Options,
) -> Result<Vec<Rewrite<'ctx>>, Error> {
    let mut planner = Planner {
        module,
        options,
        tracer: Tracer::new(module, kernels),
        declared: HashMap::new(),
    };
    let mut rewrites = Vec::new();
    for call in (module.definitions().into_iter()).flat_map(|function| function.instructions()) {
        let Some(name) = call.callee().map(|callee| callee.name()) else {
            continue;
        };
        let access = Access { call, name: &name };
        match Callee::named(&name) {
            Callee::Stateful(intrinsic) => rewrites.extend(planner.plan(access, intrinsic)?),
            Callee::Unlisted => {
                let mut operands = call.arguments();
                operands.retain(|operand| operand.ty().int_bits() == Some(32));
                planner.leave(access, &operands, "it has no bindless form")?;
            }
            Callee::Harmless => {}
        }
    }
    Ok(rewrites)
}

#[derive(Clone, Copy)]
struct Access<'a, 'ctx> {
    call: Value<'ctx>,
    name: &'a str,
}

impl Access<'_, '_> {
    fn function(self) -> String {
        self.call.block().function().name()
    }

    fn malformed(self, problem: String) -> Error {
        Error::Call {
            function: self.function(),
            intrinsic: self.name.to_owned(),
            problem,
        }
    }
}

struct Planner<'a, 'ctx> {
    module: &'a Module<'ctx>,
    options: Options,
    tracer: Tracer<'a, 'ctx>,
    declared: HashMap<String, Type<'ctx>>,
}

impl<'ctx> Planner<'_, 'ctx> {
    fn plan(
        &mut self,
        access: Access<'_, 'ctx>,
        intrinsic: Intrinsic,
    ) -> Result<Option<Rewrite<'ctx>>, Error> {
        let (row, arguments) = (intrinsic.row, access.call.arguments());
        let mut surfaces = Vec::new();
        for position in std::iter::once(row.surface).chain(row.sampler) {
            let operand = arguments.get(position);
            let operand = operand.filter(|operand| operand.ty().int_bits() == Some(32));
            surfaces.push(*operand.ok_or_else(|| {
                access.malformed(format!(
                    "needs an i32 surface or sampler as operand {position}"
                ))
            })?);
        }

        let wide = self.options.efficient_64bit && row.family.has_64bit_twin;
        if !wide && !row.family.resource.is_switched_on(self.options) {
            let reason = match row.family.resource {
                Resource::Buffer => "it is a buffer access, and bindless buffers are off",
                Resource::Image => "it is an image access, and bindless images are off",
            };
            return self.leave(access, &surfaces, reason).map(|()| None);
        }
        if self.takes_indices(access, &surfaces)? {
            return Ok(None);
        }
        let (name, operands, types) = if wide {
            self.with_state_pointers(access, intrinsic)?
        } else {
            self.with_offsets(access, intrinsic)?
        };
        Ok(Some(Rewrite {
            call: access.call,
            twin: self.declare(name, access.call.ty(), &types, row.attributes)?,
            operands,
            keeps_tail: row.family.keeps_tail,
        }))
    }

    /// Checks that an access that stays as it is gets no bindless handle.
    fn leave(
        &mut self,
        access: Access<'_, 'ctx>,
        operands: &[Value<'ctx>],
        reason: &'static str,
    ) -> Result<(), Error> {
        let handle = (operands.iter()).find_map(|&operand| self.tracer.handle(operand));
        handle.map_or(Ok(()), |handle| {
            Err(Error::StaysStateful {
                function: access.function(),
                intrinsic: access.name.to_owned(),
                parameter: self.tracer.describe(handle),
                reason,
            })
        })
    }

    /// Whether an access is given binding table indices. Anything of unknown origin is a handle.
    fn takes_indices(
        &mut self,
        access: Access<'_, 'ctx>,
        surfaces: &[Value<'ctx>],
    ) -> Result<bool, Error> {
        let origins: Vec<_> = (surfaces.iter())
            .map(|&surface| self.tracer.origins(surface))
            .collect();
        let Some(index) = origins.iter().find_map(|origins| origins.index) else {
            return Ok(false);
        };
        let bindless = origins.iter().find_map(|origins| origins.handle);
        let unknown = origins.iter().find_map(|origins| origins.unknown);
        let handle = match (bindless, unknown) {
            (Some(handle), _) => format!("{}, which is bindless", self.tracer.describe(handle)),
            (_, Some(value)) => format!("{}, which may be bindless", self.tracer.describe(value)),
            (None, None) => return Ok(true),
        };
        Err(Error::Mixed {
            function: access.function(),
            intrinsic: access.name.to_owned(),
            index: self.tracer.describe(index),
            handle,
        })
    }

    /// The name, operands and operand types of the twin that takes 32-bit state offsets.
    fn with_offsets(
        &mut self,
        access: Access<'_, 'ctx>,
        intrinsic: Intrinsic,
    ) -> Result<Twin<'ctx>, Error> {
        let (row, ir) = (intrinsic.row, self.module.ir());
        let mut types: Vec<_> = access.call.arguments().into_iter().map(Value::ty).collect();
        let mut operands: Vec<_> = (0..types.len()).map(Operand::Kept).collect();
        if row.family.through_variable {
            let sampler = row.sampler.map(|position| (position, &SAMPLER_VARIABLE));
            for (position, variable) in [(row.surface, &SURFACE_VARIABLE)]
                .into_iter()
                .chain(sampler)
            {
                self.check_variable(variable)?;
                let (name, attributes) = variable.writer;
                let params = [ir.pointer(0), ir.int(32)];
                let writer = self.declare(name.to_owned(), ir.void(), &params, attributes)?;
                operands[position] = Operand::Variable(position, variable, writer);
                types[position] = ir.pointer(0);
            }
        }

        let mut name = intrinsic.twin();
        if row.overloads.is_empty() {
            name += intrinsic.suffix;
        }
        for slot in row.overloads {
            let (ty, what) = match *slot {
                Slot::Result => (Some(access.call.ty()), "its result".to_owned()),
                Slot::Operand(index) => (types.get(index).copied(), format!("operand {index}")),
            };
            let mangled = ty
                .and_then(mangle)
                .ok_or_else(|| access.malformed(format!("needs a number or a vector as {what}")))?;
            name = format!("{name}.{mangled}");
        }
        Ok((name, operands, types))
    }

    /// The same for the twin that takes 64-bit state pointers.
    fn with_state_pointers(
        &mut self,
        access: Access<'_, 'ctx>,
        intrinsic: Intrinsic,
    ) -> Result<Twin<'ctx>, Error> {
        let (row, ir) = (intrinsic.row, self.module.ir());
        let byte = |value| (Operand::Constant(ir.int(8).constant(value)), ir.int(8));
        let mut operands = Vec::new();
        for (position, argument) in access.call.arguments().into_iter().enumerate() {
            if position == row.surface || Some(position) == row.sampler {
                operands.push((self.state_pointer(access, position)?, ir.int(64)));
                operands.push(byte(0));
            } else if Some(position) == row.address_size {
                operands.push(byte(ZERO_EXTENDED_ADDRESSES));
            } else {
                operands.push((Operand::Kept(position), argument.ty()));
            }
        }
        let (operands, types) = operands.into_iter().unzip();
        Ok((intrinsic.twin_64bit(), operands, types))
    }

    /// Finds the 64-bit pointer of which an operand is the low half.
    fn state_pointer(
        &mut self,
        access: Access<'_, 'ctx>,
        position: usize,
    ) -> Result<Operand<'ctx>, Error> {
        let ir = self.module.ir();
        let region = access.call.operand(position);
        let (cast, offset) = low_half(region).ok_or_else(|| {
            access.malformed(format!(
                "needs the low half of a 64-bit state pointer as operand {position}: a width-1 \
                 {READ_REGION} of a bitcast from i64 or a vector of i64, not {}",
                self.tracer.describe(region)
            ))
        })?;
        let source = cast.operand(0).ty();
        let (TypeKind::Vector(_, lanes), Some(bits)) = (source.kind(), offset.int_bits()) else {
            return Ok(Operand::Uncast(cast));
        };
        let name = format!("{READ_REGION}.i64.v{lanes}i64.i{bits}");
        let int = ir.int(32);
        let params = [source, int, int, int, offset, int];
        let reader = self.declare(name, ir.int(64), &params, intrinsics::PURE)?;
        Ok(Operand::Lane {
            cast,
            region,
            reader,
        })
    }

    fn check_variable(&self, variable: &Variable) -> Result<(), Error> {
        let usable = self.module.global(variable.name).is_some_and(|global| {
            global.content_type().int_bits() == Some(32)
                && global.address_space() == 0
                && !global.is_constant()
        });
        if usable || !self.module.has_symbol(variable.name) {
            return Ok(());
        }
        Err(Error::NameTaken {
            name: variable.name.to_owned(),
            expected: "a writable i32 variable in address space 0".to_owned(),
        })
    }

    /// Checks that a name is free, or is an intrinsic of this type already.
    fn declare(
        &mut self,
        name: String,
        result: Type<'ctx>,
        params: &[Type<'ctx>],
        attributes: &'static str,
    ) -> Result<Declaration<'ctx>, Error> {
        let ty = result.function(params);
        let usable = match self.module.function(&name) {
            Some(function) => function.ty() == ty,
            None if self.module.has_symbol(&name) || name.contains('\0') => false,
            None => *self.declared.entry(name.clone()).or_insert(ty) == ty,
        };
        if !usable {
            let expected = format!("a function of type {ty}");
            return Err(Error::NameTaken { name, expected });
        }
        Ok(Declaration {
            name,
            ty,
            attributes,
        })
    }
}

/// A twin's name, its operands and their types.
type Twin<'ctx> = (String, Vec<Operand<'ctx>>, Vec<Type<'ctx>>);

/// For a read of the low half of an `i64`: the cast that it reads, and the type of its byte offset.
fn low_half(region: Value<'_>) -> Option<(Value<'_>, Type<'_>)> {
    intrinsics::suffix_after(&region.callee()?.name(), READ_REGION)?;
    let [cast, _, width, _, offset, _] = region.arguments()[..] else {
        return None;
    };
    let fits = width.as_unsigned() == Some(1)
        && offset.ty().int_bits().is_some()
        && offset.as_unsigned().is_none_or(|bytes| bytes % 8 == 0)
        && cast.is(Opcode::BitCast)
        && cast.ty().scalar().int_bits() == Some(32)
        && cast.operand(0).ty().scalar().int_bits() == Some(64);
    fits.then(|| (cast, offset.ty()))
}
