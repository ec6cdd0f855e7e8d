//! A launch's arguments as the bytes that its kernel reads.

use std::ops::Range;

use fusion_plan::{Arg, ElementType, Launch, Plan, Value};

use crate::compile::{Kernel, Leaf, LeafKind, Parameter};
use crate::run::{LocalLayout, Mapping};

/// The arguments of one launch.
#[derive(Default)]
pub(crate) struct Arguments {
    pub bytes: Vec<u8>,
    /// The bytes that are to hold a pointer to local memory, and its offset. Each thread has its own.
    pub local_pointers: Vec<(Range<usize>, u64)>,
    /// The kernel's own local memory, and the launch's after it.
    pub local: LocalLayout,
}

impl Arguments {
    pub fn pack(
        plan: &Plan,
        buffers: &[Mapping],
        launch: &Launch,
        kernel: &Kernel,
        variables: &LocalLayout,
    ) -> Result<Self, String> {
        let (given, wanted) = (launch.args.len(), kernel.parameters.len());
        if given != wanted {
            return Err(format!(
                "the kernel takes {wanted} arguments, but the launch has {given}"
            ));
        }
        let size = kernel.parameters.last().map_or(0, |last| last.bytes.end);
        let packed = Self {
            bytes: vec![0; size],
            local_pointers: Vec::new(),
            local: variables.clone(),
        };
        let mut packer = Packer {
            plan,
            buffers,
            packed,
        };
        packer.packed.local.add(launch.shared);
        for (number, (arg, parameter)) in (1..).zip(launch.args.iter().zip(&kernel.parameters)) {
            packer
                .parameter(arg, parameter)
                .map_err(|problem| format!("argument {number} {problem}"))?;
        }
        packer.packed.local.check()?;
        Ok(packer.packed)
    }
}

/// The arguments inside a by-value aggregate, or else the argument itself.
pub(crate) fn flatten(arg: &Arg) -> Vec<&Arg> {
    match arg {
        Arg::Fields(fields) => fields.iter().flat_map(flatten).collect(),
        _ => vec![arg],
    }
}

struct Packer<'a> {
    plan: &'a Plan,
    buffers: &'a [Mapping],
    packed: Arguments,
}

impl Packer<'_> {
    fn parameter(&mut self, arg: &Arg, parameter: &Parameter) -> Result<(), String> {
        if let Arg::Bytes(bytes) = arg {
            return self.raw(bytes, &parameter.bytes);
        }
        let fields = flatten(arg);
        let leaves: Vec<_> = parameter
            .leaves
            .iter()
            .filter(|leaf| !leaf.may_be_padding || fields.len() == parameter.leaves.len())
            .collect();
        if fields.len() != leaves.len() {
            return Err(format!(
                "needs {} numbers and pointers for `{}`, but has {}",
                leaves.len(),
                parameter.ty,
                fields.len()
            ));
        }
        fields
            .into_iter()
            .zip(leaves)
            .try_for_each(|(field, leaf)| self.leaf(field, leaf))
    }

    fn raw(&mut self, bytes: &[u8], place: &Range<usize>) -> Result<(), String> {
        if bytes.len() != place.len() {
            return Err(format!(
                "needs {} bytes, but has {}",
                place.len(),
                bytes.len()
            ));
        }
        self.packed.bytes[place.clone()].copy_from_slice(bytes);
        Ok(())
    }

    fn leaf(&mut self, arg: &Arg, leaf: &Leaf) -> Result<(), String> {
        // Front ends keep some pointers of an aggregate as integers.
        let holds_address = matches!(
            leaf.kind,
            LeafKind::Pointer | LeafKind::GenericPointer | LeafKind::Number(ElementType::I64)
        );
        let bits = match (arg, leaf.kind) {
            (Arg::Bytes(bytes), _) => return self.raw(bytes, &leaf.bytes),
            (Arg::Value(value), LeafKind::Number(ty)) => number(*value, ty)?,
            (Arg::Scalar(scalar), LeafKind::Number(ty)) => {
                number(self.plan.scalars[scalar.0].value, ty)?
            }
            (Arg::Buffer { buffer, offset }, _) if holds_address => {
                self.buffers[buffer.0].span().start as u64
                    + offset * self.plan.buffers[buffer.0].ty.size()
            }
            (Arg::Null, kind) if holds_address || kind == LeafKind::LocalPointer => 0,
            (Arg::Local(size), LeafKind::LocalPointer | LeafKind::GenericPointer) => {
                let offset = self.packed.local.add(*size);
                self.packed
                    .local_pointers
                    .push((leaf.bytes.clone(), offset));
                0
            }
            (_, LeafKind::Number(ty)) => return Err(format!("must be a number of type {ty}")),
            (_, LeafKind::LocalPointer) => {
                return Err("must be local memory, such as `{ local = 1024 }`".to_owned());
            }
            _ => return Err("must be a buffer".to_owned()),
        };
        self.raw(&bits.to_le_bytes()[..leaf.bytes.len().min(8)], &leaf.bytes)
    }
}

/// The bits of a number for a parameter of type `ty`. IR does not say whether an integer is signed.
fn number(value: Value, ty: ElementType) -> Result<u64, String> {
    let alike = |other: &ElementType| {
        *other == ty || (other.size() == ty.size() && !other.is_float() && !ty.is_float())
    };
    match value.ty {
        // CUDA's `half` and `bfloat16` are structs of one `i16`.
        Some(stated) if alike(&stated) || (stated.size() == 2 && ty == ElementType::I16) => {
            value.number.to_bits(stated)
        }
        Some(stated) => return Err(format!("has type {stated}, but the kernel takes {ty}")),
        None => ElementType::ALL
            .into_iter()
            .filter(alike)
            .find_map(|ty| value.number.to_bits(ty)),
    }
    .ok_or_else(|| format!("is {}, which {ty} cannot hold", value.number))
}
