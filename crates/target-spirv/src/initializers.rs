//! Addresses in the initializers of variables.
//!
//! LLVM 22's backend folds every such address into a variable and a number of bytes, and then
//! steps over that many *elements*. It also gives the pointers in one array different types. No
//! spelling in the IR avoids either, so the binary is mended.

use std::collections::{HashMap, HashSet};

use fusion_core::Error;
use fusion_llvm::{Global, Module, Opcode, Value};
use fusion_spirv::{Binary, op};

/// Readies the initializers for the backend, and says whether any of them holds a pointer.
pub(crate) fn prepare(module: &Module) -> Result<bool, Error> {
    let mut found = false;
    for global in module.globals() {
        let Some(initializer) = global.initializer().filter(|&it| holds_pointer(it)) else {
            continue;
        };
        if global.value().users().is_empty() {
            global.erase();
        } else {
            found = true;
            global.set_initializer(with_plain_nulls(initializer));
            check(global, global.value(), &mut HashSet::new())?;
        }
    }
    Ok(found)
}

/// clang spells null as a cast of the generic null, and the backend drops the cast.
fn with_plain_nulls(constant: Value) -> Value {
    let ty = constant.ty();
    if constant.is(Opcode::AddrSpaceCast) && constant.operand(0).is_zero() {
        ty.zero()
    } else if constant.element(0).is_some() && constant.operand_count() > 0 {
        let parts = constant.operands().into_iter().map(with_plain_nulls);
        ty.aggregate(&parts.collect::<Vec<_>>())
    } else {
        constant
    }
}

fn holds_pointer(constant: Value) -> bool {
    constant.ty().address_space().is_some() || constant.operands().into_iter().any(holds_pointer)
}

/// Refuses what the backend would write before its parts, or inside a function.
fn check<'ctx>(
    owner: Global<'ctx>,
    constant: Value<'ctx>,
    seen: &mut HashSet<Value<'ctx>>,
) -> Result<(), Error> {
    let refuse = |what: &str| {
        Err(Error::Unsupported(format!(
            "SPIR-V cannot initialize `{}` with {what}; assign it in a kernel",
            owner.name()
        )))
    };
    if !seen.insert(constant) {
        return match constant.as_global() {
            Some(global) if global == owner => refuse("a pointer that leads back to it"),
            _ => Ok(()),
        };
    }
    let parts = match constant.opcode() {
        None if constant.as_function().is_some() => return refuse("the address of a function"),
        None
        | Some(
            Opcode::GetElementPtr | Opcode::AddrSpaceCast | Opcode::PtrToInt | Opcode::IntToPtr,
        ) => constant.operands(),
        Some(_) => return refuse(&format!("`{constant}`")),
    };
    parts.into_iter().try_for_each(|it| check(owner, it, seen))
}

/// Makes addresses step by bytes, and casts each pointer to the type of its place.
pub(crate) fn mend(binary: &Binary) -> Result<Binary, Error> {
    let mut writer = Writer {
        binary: binary.header(),
        types: HashMap::new(),
        values: HashMap::new(),
        computed: HashSet::new(),
    };
    let mut in_functions = false;
    for (opcode, operands) in binary.instructions() {
        in_functions |= opcode == op::FUNCTION;
        if in_functions {
            writer.write(opcode, operands);
        } else if writer.declare(opcode, operands).is_none() {
            return Err(Error::Unsupported(
                "LLVM's SPIR-V backend cannot write the address in a variable's initializer; \
                 assign it in a kernel"
                    .to_owned(),
            ));
        }
    }
    Ok(writer.binary)
}

struct Writer {
    binary: Binary,
    /// The opcode and remaining operands of each type.
    types: HashMap<u32, (u32, Vec<u32>)>,
    /// The type of each constant and variable.
    values: HashMap<u32, u32>,
    /// The constants that are computed when the module is loaded.
    computed: HashSet<u32>,
}

impl Writer {
    fn write(&mut self, opcode: u32, operands: &[u32]) {
        self.binary.push(opcode, operands);
        match (opcode, operands) {
            (op::TYPE_INT..=op::TYPE_POINTER, [id, rest @ ..]) => {
                self.types.insert(*id, (opcode, rest.to_vec()));
            }
            (
                op::UNDEF | op::CONSTANT_TRUE..=op::SPEC_CONSTANT_OP | op::VARIABLE,
                &[ty, id, ..],
            ) => {
                self.values.insert(id, ty);
                if matches!(opcode, op::SPEC_CONSTANT_COMPOSITE | op::SPEC_CONSTANT_OP) {
                    self.computed.insert(id);
                }
            }
            _ => {}
        }
    }

    /// Writes an instruction that stands before the functions. `None` if it cannot be mended.
    fn declare(&mut self, mut opcode: u32, operands: &[u32]) -> Option<()> {
        let mut operands = operands.to_vec();
        match (opcode, &operands[..]) {
            (op::SPEC_CONSTANT_OP, &[ty, id, op::IN_BOUNDS_PTR_ACCESS_CHAIN, base, .., bytes]) => {
                let (_, pointee) = self.pointer(ty)?;
                self.types.get(&pointee).filter(|(kind, shape)| {
                    matches!((*kind, &shape[..]), (op::TYPE_INT, [8, _]))
                })?;
                operands = vec![
                    ty,
                    id,
                    op::IN_BOUNDS_PTR_ACCESS_CHAIN,
                    self.cast(base, ty)?,
                    bytes,
                ];
            }
            (op::SPEC_CONSTANT_OP, &[ty, _, op::BITCAST, value]) => {
                let class = |ty| self.pointer(ty).map(|(class, _)| class);
                (class(*self.values.get(&value)?) == class(ty)).then_some(())?;
            }
            (op::VARIABLE, &[ty, _, _, initializer]) => {
                operands[3] = self.cast(initializer, self.pointer(ty)?.1)?;
            }
            (op::CONSTANT_COMPOSITE, &[ty, ..]) => {
                let (kind, members) = self.types.get(&ty)?.clone();
                for (index, part) in operands[2..].iter_mut().enumerate() {
                    *part = match kind {
                        op::TYPE_ARRAY => self.cast(*part, *members.first()?)?,
                        op::TYPE_STRUCT => self.cast(*part, *members.get(index)?)?,
                        _ => *part,
                    };
                    if self.computed.contains(part) {
                        opcode = op::SPEC_CONSTANT_COMPOSITE;
                    }
                }
            }
            _ => {}
        }
        self.write(opcode, &operands);
        Some(())
    }

    /// The storage class and pointee of a pointer type.
    fn pointer(&self, ty: u32) -> Option<(u32, u32)> {
        match self.types.get(&ty)? {
            (op::TYPE_POINTER, shape) => Some((*shape.first()?, *shape.get(1)?)),
            _ => None,
        }
    }

    fn cast(&mut self, value: u32, to: u32) -> Option<u32> {
        let from = *self.values.get(&value)?;
        if from == to {
            return Some(value);
        }
        (self.pointer(from)?.0 == self.pointer(to)?.0).then_some(())?;
        let id = self.binary.fresh_id();
        self.write(op::SPEC_CONSTANT_OP, &[to, id, op::BITCAST, value]);
        Some(id)
    }
}
