//! What a device knows of a kernel's parameters, and how C lays them out.

use crate::ElementType;

/// The size of a pointer on every device.
pub(super) const POINTER_BYTES: u64 = 8;

/// What a device knows of a kernel's parameter, or of a field in one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameter {
    /// A number of this type.
    Number(ElementType),
    /// An integer of this many bytes and of either sign, as in LLVM IR and SPIR-V.
    Integer(u64),
    /// A pointer to global or constant memory.
    Pointer,
    /// A pointer or a 64-bit integer, as in PTX.
    Word,
    /// A pointer to local memory.
    Local,
    /// A struct, an array or a vector.
    Aggregate {
        /// Its size, padding included.
        bytes: u64,
        /// Each number and pointer in it, at any depth, with its offset in bytes.
        fields: Vec<(u64, Parameter)>,
    },
    /// An image, a sampler or another object that a plan cannot state.
    Handle,
    /// Of a type that the device cannot see, and of this size if that is known. Numbers need a
    /// stated type, and fields are laid out as C would.
    Opaque(Option<u64>),
}

impl Parameter {
    /// The offsets in an aggregate of its pointers, and of the integers that could hold one.
    pub fn pointer_offsets(&self) -> Vec<usize> {
        let Self::Aggregate { fields, .. } = self else {
            return Vec::new();
        };
        let could_point = |it: &Self| {
            matches!(
                it,
                Self::Pointer | Self::Word | Self::Integer(POINTER_BYTES)
            )
        };
        let fields = fields.iter().filter(|(_, field)| could_point(field));
        fields.map(|(at, _)| *at as usize).collect()
    }

    /// Its size, if that is known.
    pub fn bytes(&self) -> Option<u64> {
        match *self {
            Self::Number(ty) => Some(ty.size()),
            Self::Integer(bytes) | Self::Aggregate { bytes, .. } => Some(bytes),
            Self::Pointer | Self::Word | Self::Local | Self::Handle => Some(POINTER_BYTES),
            Self::Opaque(bytes) => bytes,
        }
    }
}

impl std::fmt::Display for Parameter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Number(ty) => write!(f, "{ty}"),
            Self::Integer(bytes) => write!(f, "an integer of {} bits", bytes * 8),
            Self::Pointer => f.write_str("a buffer"),
            Self::Word => f.write_str("a buffer or an integer of 64 bits"),
            Self::Handle => f.write_str("an image or another object that a plan cannot state"),
            Self::Local => f.write_str("local memory (`{ local = BYTES }`)"),
            Self::Aggregate { fields, .. } => write!(f, "an aggregate of {} fields", fields.len()),
            Self::Opaque(_) => f.write_str("a value"),
        }
    }
}

/// The numbers and pointers in a type, placed as C places them.
#[derive(Clone)]
pub struct FieldLayout {
    /// Its size, padding included.
    pub bytes: u64,
    /// Its alignment, in bytes.
    pub align: u64,
    /// Each number and pointer, with its offset in bytes.
    pub fields: Vec<(u64, Parameter)>,
}

impl FieldLayout {
    /// A lone number or pointer.
    pub fn of(field: Parameter) -> Self {
        let bytes = field.bytes().unwrap_or(0);
        Self {
            bytes,
            align: bytes.max(1),
            fields: vec![(0, field)],
        }
    }

    /// A struct of these members.
    pub fn of_struct(members: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self {
            bytes: 0,
            align: 1,
            fields: Vec::new(),
        };
        for member in members {
            let start = whole.bytes.next_multiple_of(member.align);
            whole.fields.extend(
                member
                    .fields
                    .into_iter()
                    .map(|(offset, field)| (start + offset, field)),
            );
            whole.bytes = start + member.bytes;
            whole.align = whole.align.max(member.align);
        }
        whole.bytes = whole.bytes.next_multiple_of(whole.align);
        whole
    }
}
