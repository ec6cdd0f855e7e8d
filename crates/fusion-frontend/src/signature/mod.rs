//! What a kernel takes, as far as its metadata, its mangled name and its code tell.

mod loaded;

use std::collections::HashSet;

use fusion_core::Spaces;
use fusion_llvm::{Function, Opcode, Place, Type, TypeKind, Value};
use fusion_plan::ElementType;
use fusion_plan::symbol::Name;

/// An aggregate with more numbers than this is not worth listing one by one.
const MOST_FIELDS: usize = 256;

/// One parameter of a kernel.
pub(crate) struct Parameter {
    /// Empty if the compiler kept none.
    pub name: String,
    /// Its type as the source has it, or else as LLVM does.
    pub declared: String,
    pub kind: Kind,
}

/// What kind of argument a parameter or a field takes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A pointer to `lanes` numbers for each element.
    Buffer {
        ty: ElementType,
        lanes: u64,
        read: bool,
    },
    Local,
    Number(ElementType),
    Fields(Vec<Kind>),
    /// An aggregate of this many bytes.
    Bytes(u64),
    /// A word that is never loaded.
    Unused,
    /// An image or the like.
    Other,
}

/// Describes the parameters of a kernel that has been optimized, so that their uses are plain.
pub(crate) fn parameters(
    kernel: Function,
    name: &Name,
    layout: fusion_llvm::Layout,
    spaces: Spaces,
    is_from_ptx: bool,
) -> Vec<Parameter> {
    let values = kernel.params();
    let listed = |key: &str, index: usize| {
        let items = kernel.value().metadata(key)?.items()?;
        items
            .get(index)?
            .as_string()
            .filter(|text| !text.is_empty())
    };
    // A front end may pass one parameter of the source as several.
    let mangled = Some(name.parameter_types()).filter(|types| types.len() == values.len());
    let describe = |(index, value): (usize, &Value)| {
        let declared = listed("kernel_arg_base_type", index)
            .or_else(|| Some(mangled.as_ref()?[index].to_owned()));
        let attributes = kernel.attributes(Place::Param(index));
        let held = ["byval", "byref"]
            .iter()
            .find_map(|name| attributes.get(name)?.as_type());
        let named = declared.as_deref().and_then(element);
        let kind = match (held, value.ty().kind()) {
            (Some(ty), _) if is_from_ptx => loaded::kind(*value, ty, layout),
            (Some(ty), _) => aggregate(ty, layout),
            (None, _)
                if declared
                    .as_ref()
                    .is_some_and(|name| name.starts_with("image") || name == "sampler_t") =>
            {
                Kind::Other
            }
            (None, TypeKind::Pointer(space)) if space == spaces.local => Kind::Local,
            (None, TypeKind::Pointer(_)) => buffer(*value, named),
            (None, _) => match (number(value.ty()), named) {
                (Some(own), Some((ty, 1)))
                    if ty.size() == own.size() && ty.is_float() == own.is_float() =>
                {
                    Kind::Number(ty)
                }
                (Some(own), _) => Kind::Number(own),
                (None, _) => aggregate(value.ty(), layout),
            },
        };
        Parameter {
            name: listed("kernel_arg_name", index)
                .unwrap_or_else(|| value.name().replace(".coerce", "")),
            declared: declared.unwrap_or_else(|| {
                if let Some(ty) = held.filter(|_| is_from_ptx) {
                    return format!("{} bytes", layout.size(ty));
                }
                // LLVM prints a named struct with its whole definition.
                let ty = held.unwrap_or(value.ty()).to_string();
                ty.split(" = type ").next().unwrap_or_default().to_owned()
            }),
            kind,
        }
    };
    values.iter().enumerate().map(describe).collect()
}

/// The numbers that a C type such as `float4 const*` is made of, and how many of them.
fn element(declared: &str) -> Option<(ElementType, u64)> {
    // clang spells the type behind `float4` with an attribute.
    let (declared, width) = declared
        .split_once("__attribute__((ext_vector_type(")
        .unwrap_or((declared, ""));
    let words = declared
        .split([' ', '*'])
        .filter(|word| !matches!(*word, "" | "const" | "volatile" | "restrict" | "signed"));
    let name = words
        .collect::<Vec<_>>()
        .join(" ")
        .replace("long long", "long")
        .replace("longlong", "long");
    let name = ["__nv_", "__hip_", "__", "atomic_"]
        .iter()
        .fold(name.as_str(), |name, start| name.trim_start_matches(start));
    let (ty, lanes) = [("", 1), ("2", 2), ("3", 3), ("4", 4), ("8", 8), ("16", 16)]
        .into_iter()
        .find_map(|(end, lanes)| {
            // To a plan, `float16` and `int8` are NumPy's numbers. In a kernel they are vectors.
            let stem = name.strip_suffix(end).filter(|stem| {
                *stem == "bfloat16" || !stem.ends_with(|letter: char| letter.is_ascii_digit())
            })?;
            Some((ElementType::from_name(stem)?, lanes))
        })?;
    let lanes = width.split(')').next()?.parse().unwrap_or(lanes);
    Some((ty, u64::next_power_of_two(lanes)))
}

fn number(ty: Type) -> Option<ElementType> {
    Some(match ty.kind() {
        TypeKind::Int(1) => ElementType::U8,
        TypeKind::Int(8) => ElementType::I8,
        TypeKind::Int(16) => ElementType::I16,
        TypeKind::Int(32) => ElementType::I32,
        TypeKind::Int(64) => ElementType::I64,
        TypeKind::Half => ElementType::F16,
        TypeKind::BFloat => ElementType::Bf16,
        TypeKind::Float => ElementType::F32,
        TypeKind::Double => ElementType::F64,
        _ => return None,
    })
}

fn buffer(pointer: Value, named: Option<(ElementType, u64)>) -> Kind {
    let accesses = accesses(pointer);
    let seen = accesses.iter().find_map(|(_, ty)| match ty.kind() {
        TypeKind::Vector(lane, lanes) => Some((number(lane)?, lanes.into())),
        _ => Some((number(*ty)?, 1)),
    });
    // `char *` often stands for anything.
    let telling =
        named.filter(|(ty, _)| ty.size() > 1 || seen.is_none_or(|(seen, _)| seen.size() == 1));
    let (ty, lanes) = telling.or(seen).unwrap_or((ElementType::F32, 1));
    let read = accesses.is_empty() || accesses.iter().any(|(access, _)| access.is(Opcode::Load));
    Kind::Buffer { ty, lanes, read }
}

/// The loads, stores and atomics that go through a pointer, each with its type.
fn accesses(pointer: Value) -> Vec<(Value, Type)> {
    let (mut seen, mut pending, mut found) = (HashSet::new(), vec![pointer], Vec::new());
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            match user.memory_operand() {
                Some((index, ty)) if user.operand(index) == pointer => found.push((user, ty)),
                None if user.ty().address_space().is_some() && seen.insert(user) => {
                    pending.push(user)
                }
                _ => {}
            }
        }
    }
    found
}

fn aggregate(ty: Type, layout: fusion_llvm::Layout) -> Kind {
    let mut fields = Vec::new();
    match flatten(ty, &mut fields) {
        Some(()) => Kind::Fields(fields),
        None if matches!(ty.kind(), TypeKind::TargetExtension(_)) || !ty.is_sized() => Kind::Other,
        None => Kind::Bytes(layout.size(ty)),
    }
}

fn flatten(ty: Type, fields: &mut Vec<Kind>) -> Option<()> {
    let mut repeated = |element, count: u64| {
        (count <= MOST_FIELDS as u64).then_some(())?;
        (0..count).try_for_each(|_| flatten(element, fields))
    };
    match ty.kind() {
        TypeKind::Array(element, count) => repeated(element, count)?,
        TypeKind::Vector(element, lanes) => repeated(element, lanes.into())?,
        TypeKind::Struct(types) => types.into_iter().try_for_each(|ty| flatten(ty, fields))?,
        TypeKind::Pointer(_) => fields.push(Kind::Buffer {
            ty: ElementType::F32,
            lanes: 1,
            read: true,
        }),
        _ => fields.push(Kind::Number(number(ty)?)),
    }
    (fields.len() <= MOST_FIELDS).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn c_types_give_their_numbers() {
        use ElementType::*;
        let cases = [
            ("unsigned long long const*", Some((U64, 1))),
            ("float16*", Some((F32, 16))),
            ("uint __attribute__((ext_vector_type(3)))*", Some((U32, 4))),
            ("__nv_bfloat16*", Some((Bf16, 1))),
            ("__nv_bfloat162*", Some((Bf16, 2))),
            ("__half2 const*", Some((F16, 2))),
            ("Particle*", None),
        ];
        for (declared, expected) in cases {
            assert_eq!(element(declared), expected, "{declared}");
        }
    }
}
