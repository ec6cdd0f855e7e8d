//! Keeping memory laid out as the source's target has it.
//!
//! AMDGCN's local and private pointers have 32 bits. In registers they become whole addresses. In
//! memory they keep their low 32 bits, and the rest is that of the nearest address of their kind.

use fusion_llvm::{Attributes, Layout, Machine, Module, Opcode, Place, Type, TypeKind, Value};

use super::kernel::members;
use crate::dialect::Dialect;
use crate::term::{Call, Term};

/// A thread's own memory, as PTX addresses it.
const PTX_LOCAL_SPACE: u32 = 5;

struct Layouts<'ctx> {
    source: Layout<'ctx>,
    host: Layout<'ctx>,
    local_space: u32,
    cuts_local_addresses: bool,
}

/// Spells out, in bytes, everything that would move under the host's data layout.
pub(super) fn keep(module: &Module, machine: &Machine, dialect: &Dialect) {
    let native = Module::new(module.context(), "layout");
    machine.adopt(&native);
    let layouts = Layouts {
        source: module.layout(),
        host: native.layout(),
        local_space: dialect.local_space,
        cuts_local_addresses: dialect.cuts_local_addresses,
    };
    for function in module.definitions() {
        (0..function.params().len())
            .for_each(|index| layouts.keep_copy_size(function.attributes(Place::Param(index))));
        function
            .instructions()
            .into_iter()
            .for_each(|instruction| layouts.rewrite(module, instruction));
    }
}

impl<'ctx> Layouts<'ctx> {
    fn differ(&self, ty: Type) -> bool {
        let moved =
            |index| self.source.field_offset(ty, index) != self.host.field_offset(ty, index);
        self.source.size(ty) != self.host.size(ty)
            || match ty.kind() {
                TypeKind::Struct(fields) => fields
                    .into_iter()
                    .enumerate()
                    .any(|(index, field)| moved(index) || self.differ(field)),
                TypeKind::Array(element, _) => self.differ(element),
                _ => false,
            }
    }

    fn is_narrow(&self, ty: Type) -> bool {
        ty.address_space()
            .is_some_and(|space| self.source.pointer_size(space) == 4)
    }

    fn needs_only_low_bits(&self, ty: Type) -> bool {
        self.is_narrow(ty)
            || self.cuts_local_addresses
                && [Some(self.local_space), Some(PTX_LOCAL_SPACE)].contains(&ty.address_space())
    }

    fn keep_copy_size(&self, attributes: Attributes<'ctx>) {
        if let Some(ty) = attributes
            .get("byval")
            .and_then(|attribute| attribute.as_type())
            .filter(|&ty| self.differ(ty))
        {
            attributes.add(
                ty.ir()
                    .type_attribute("byval", ty.ir().int(8).array(self.source.size(ty))),
            );
        }
    }

    fn rewrite(&self, module: &Module<'ctx>, instruction: Value<'ctx>) {
        let replace = |by: for<'a> fn(&'a Layouts<'a>, Term<'a>) -> Term<'a>| {
            let (builder, meetings) = (module.build_before(instruction), Default::default());
            let call = Call::new(&builder, "", Vec::new(), instruction.ty(), &meetings);
            let new = by(self, call.term(instruction)).value;
            if instruction.ty().is_void() {
                instruction.erase()
            } else {
                instruction.replace_and_erase(new)
            }
        };
        match instruction.opcode() {
            Some(Opcode::GetElementPtr)
                if instruction.ty().address_space().is_some()
                    && (self.is_narrow(instruction.ty())
                        || self.differ(instruction.source_element_type())) =>
            {
                replace(|layouts, gep| layouts.address(gep))
            }
            Some(Opcode::Load) if self.differ(instruction.ty()) => {
                replace(|layouts, load| layouts.load(load.ty(), operand(load, 0)))
            }
            Some(Opcode::Store) if self.differ(instruction.operand(0).ty()) => {
                replace(|layouts, store| layouts.store(operand(store, 0), operand(store, 1)))
            }
            Some(Opcode::IntToPtr) if self.needs_only_low_bits(instruction.ty()) => {
                replace(|layouts, cast| layouts.widen(operand(cast, 0), cast.ty()))
            }
            Some(Opcode::PtrToInt) if self.is_narrow(instruction.operand(0).ty()) => {
                replace(|_, cast| operand(cast, 0).int(32).to(cast.ty()))
            }
            Some(Opcode::Call) => {
                (0..instruction.arguments().len()).for_each(|index| {
                    self.keep_copy_size(instruction.call_attributes(Place::Param(index)))
                });
            }
            _ => {}
        }
    }
}

impl<'a> Layouts<'a> {
    /// A `getelementptr`, by bytes.
    fn address(&self, gep: Term<'a>) -> Term<'a> {
        let (call, mut ty) = (gep.call, gep.value.source_element_type().array(0));
        let mut offset = call
            .int(if self.is_narrow(gep.ty()) { 32 } else { 64 }, 0)
            .signed(true);
        for index in gep.value.operands().into_iter().skip(1) {
            let step = match ty.kind() {
                TypeKind::Struct(fields) => {
                    let (whole, field) = (ty, index.as_unsigned().unwrap_or_default() as usize);
                    ty = fields[field];
                    offset.number(self.source.field_offset(whole, field))
                }
                TypeKind::Array(element, _) | TypeKind::Vector(element, _) => {
                    ty = element;
                    call.term(index).signed(true).to(offset.ty()) * self.source.size(element)
                }
                _ => break,
            };
            offset = if offset.value.is_zero() {
                step
            } else {
                offset + step
            };
        }
        operand(gep, 0).step(call.ir().int(8), offset)
    }

    /// The pointer of type `ty` with these low bits.
    fn widen(&self, low: Term<'a>, ty: Type<'a>) -> Term<'a> {
        let (call, low) = (low.call, low.int(32));
        let anchor = if ty.address_space() == Some(self.local_space) {
            call.local_memory()
        } else {
            call.scratch(1)
        };
        call.nearest_address(anchor, low)
            .unless(low.is(0) | low.is(-1), 0)
            .to(ty)
    }

    fn load(&self, ty: Type<'a>, pointer: Term<'a>) -> Term<'a> {
        let call = pointer.call;
        match members(self.source, ty).filter(|_| ty.scalar() == ty) {
            Some(members) => pointer.with((0..).zip(members).fold(
                ty.poison(),
                |whole, (index, (offset, member))| {
                    let part =
                        self.load(member, pointer.step(call.ir().int(8), call.int(64, offset)));
                    call.builder.insert_field(whole, part.value, index)
                },
            )),
            None if self.is_narrow(ty) => self.widen(pointer.load(call.ir().int(32)), ty),
            None => pointer.load(ty),
        }
    }

    fn store(&self, stored: Term<'a>, pointer: Term<'a>) -> Term<'a> {
        let (call, ty) = (pointer.call, stored.ty());
        match members(self.source, ty).filter(|_| ty.scalar() == ty) {
            Some(members) => (0..).zip(members).fold(pointer, |_, (index, (offset, _))| {
                let part = call.term(call.builder.extract_field(stored.value, index));
                self.store(part, pointer.step(call.ir().int(8), call.int(64, offset)))
            }),
            None if self.is_narrow(ty) => pointer.store(stored.int(32)),
            None => pointer.store(stored),
        }
    }
}

fn operand(instruction: Term<'_>, index: usize) -> Term<'_> {
    instruction.with(instruction.value.operand(index))
}
