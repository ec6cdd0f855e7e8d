//! What a parameter of PTX holds. It has hardly a type, so only the kernel's loads of it tell.

use std::collections::HashSet;

use fusion_llvm::{Layout, Opcode, Type, TypeKind, Value};
use fusion_plan::ElementType;

use super::{Kind, MOST_FIELDS, buffer, number};

/// `ty` is the type of what `pointer` leads to.
pub(super) fn kind(pointer: Value, ty: Type, layout: Layout) -> Kind {
    let (size, mut found) = (layout.size(ty), Vec::new());
    list_loads(pointer, 0, layout, &mut found);
    found.sort_by_key(|it| it.0);
    let (mut fields, mut end) = (Vec::new(), 0);
    while end < size && fields.len() <= MOST_FIELDS {
        // What is not loaded gets the widest integer that C would put here.
        let next = found
            .iter()
            .find(|it| it.0 >= end && it.0.is_multiple_of(it.1));
        let room = next.map_or(size, |it| it.0).min(size) - end;
        let spare = [
            ElementType::I64,
            ElementType::I32,
            ElementType::I16,
            ElementType::I8,
        ];
        let spare =
            (spare.into_iter()).find(|it| it.size() <= room && end.is_multiple_of(it.size()));
        let (bytes, kind) = match (spare, next) {
            (Some(ty), _) => (ty.size(), Kind::Number(ty)),
            (None, Some((_, bytes, kind))) => (*bytes, kind.clone()),
            (None, None) => break,
        };
        fields.push(kind);
        end += bytes;
    }
    match (number(ty), &fields[..]) {
        (Some(own), _) => Kind::Number(own),
        _ if found.is_empty() && matches!(ty.kind(), TypeKind::Struct(_)) => Kind::Unused,
        _ if end != size => Kind::Bytes(size),
        (None, [only]) => only.clone(),
        _ => Kind::Fields(fields),
    }
}

/// Adds the offset, the size and the kind of each number that is loaded at a fixed place.
fn list_loads(pointer: Value, at: u64, layout: Layout, found: &mut Vec<(u64, u64, Kind)>) {
    for user in pointer.users() {
        if user.is(Opcode::GetElementPtr) {
            let (offset, indices) = user.element_offsets(layout);
            let step = |at: u64, &(index, size): &(Value, u64)| {
                Some(at.wrapping_add(index.as_unsigned()?.wrapping_mul(size)))
            };
            if let Some(at) = indices.iter().try_fold(at.wrapping_add(offset), step) {
                list_loads(user, at, layout, found);
            }
        } else if user.is(Opcode::Load)
            && let Some(ty) =
                number(user.ty().scalar()).or(user.ty().address_space().map(|_| ElementType::I64))
        {
            let (lanes, kind) = match (user.ty().kind(), pointer_from(user)) {
                (TypeKind::Vector(_, lanes), _) => (lanes.into(), Kind::Number(ty)),
                (_, Some(pointer)) if ty == ElementType::I64 => (1, pointee(pointer)),
                _ => (1, Kind::Number(ty)),
            };
            let starts = (0..lanes).map(|lane: u64| at.wrapping_add(lane * ty.size()));
            found.extend(starts.map(|at| (at, ty.size(), kind.clone())));
        }
    }
}

/// A pointer that is a number plus some offset. An index would have been scaled on the way.
fn pointer_from(number: Value) -> Option<Value> {
    let (mut seen, mut work) = (HashSet::new(), vec![number]);
    while let Some(value) = work.pop() {
        if value.ty().address_space().is_some() {
            return Some(value);
        }
        let carries = |it: &Value| {
            matches!(
                it.opcode(),
                Some(Opcode::Add | Opcode::Phi | Opcode::Select | Opcode::IntToPtr)
            )
        };
        work.extend(
            value
                .users()
                .into_iter()
                .filter(|it| carries(it) && seen.insert(*it)),
        );
    }
    None
}

/// LLVM moves floats as untyped bits, which are far more often that than integers.
fn pointee(pointer: Value) -> Kind {
    let is_integer = |load: &Value| {
        let computes = |it: &Value| {
            it.ty().int_bits().is_some() && !it.is(Opcode::ExtractElement) && !it.is(Opcode::Phi)
        };
        load.users().iter().any(computes)
    };
    let is_counted = super::accesses(pointer).iter().any(|it| is_integer(&it.0));
    match buffer(pointer, None) {
        Kind::Buffer {
            ty: ElementType::I32,
            lanes,
            read,
        } if !is_counted => Kind::Buffer {
            ty: ElementType::F32,
            lanes,
            read,
        },
        kind => kind,
    }
}
