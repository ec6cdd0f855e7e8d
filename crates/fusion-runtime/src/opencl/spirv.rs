//! Reads the kernels' parameters, and what they need of a device, out of a SPIR-V module.

use std::collections::{HashMap, HashSet};

use fusion_plan::ElementType;
use fusion_spirv::{Binary, op};

use crate::args::{FieldLayout, Parameter};

const DECORATION_C_PACKED: u32 = 10;
const STORAGE_WORKGROUP: u32 = 4;
const STORAGE_FUNCTION: u32 = 7;

/// More than any device passes by value. Larger types are those of memory, and need no layout.
const MOST_BYTES: u64 = 8192;

/// What a module asks of a device.
pub(super) struct Needs {
    /// Major and minor.
    pub(super) version: (u32, u32),
    pub(super) capabilities: Vec<u32>,
}

/// The parameters of each kernel and the module's needs, or `None` if this is not a whole module.
pub(super) fn read(code: &[u8]) -> Option<(HashMap<String, Vec<Parameter>>, Needs)> {
    let binary = Binary::read(code).ok()?;
    let mut module = Module::default();
    for (opcode, operands) in binary.instructions() {
        module.take(opcode, operands);
    }
    let whole = module
        .called
        .iter()
        .all(|id| module.functions.contains_key(id));
    let signature =
        |(id, name): &(u32, String)| Some((name.clone(), module.functions.get(id)?.clone()));
    let signatures = module
        .kernels
        .iter()
        .map(signature)
        .collect::<Option<_>>()?;
    let needs = Needs {
        version: binary.version(),
        capabilities: module.capabilities,
    };
    whole.then_some((signatures, needs))
}

/// The parameters of each kernel, or `None` if this is not a whole module.
pub fn spirv_parameters(code: &[u8]) -> Option<HashMap<String, Vec<Parameter>>> {
    Some(read(code)?.0)
}

#[derive(Default)]
struct Module {
    kernels: Vec<(u32, String)>,
    capabilities: Vec<u32>,
    packed: HashSet<u32>,
    constants: HashMap<u32, u32>,
    layouts: HashMap<u32, FieldLayout>,
    /// What a parameter of each type is.
    parameters: HashMap<u32, Parameter>,
    functions: HashMap<u32, Vec<Parameter>>,
    called: Vec<u32>,
    current: u32,
}

impl Module {
    /// Notes one instruction. A type that cannot be laid out is left undefined.
    fn take(&mut self, opcode: u32, operands: &[u32]) -> Option<()> {
        match (opcode, operands) {
            (op::ENTRY_POINT, &[_, id, ref name @ ..]) => {
                self.kernels.push((id, fusion_spirv::string(name)));
            }
            (op::CAPABILITY, &[capability]) => self.capabilities.push(capability),
            (op::DECORATE, &[id, DECORATION_C_PACKED]) => {
                self.packed.insert(id);
            }
            (op::CONSTANT, &[_, id, value] | &[_, id, value, 0]) => {
                self.constants.insert(id, value);
            }
            (op::TYPE_INT, &[id, bits @ (8 | 16 | 32 | 64), _]) => {
                self.scalar(id, Parameter::Integer((bits / 8).into()))
            }
            (op::TYPE_FLOAT, &[id, 16]) => self.scalar(id, Parameter::Number(ElementType::F16)),
            (op::TYPE_FLOAT, &[id, 16, 0]) => self.scalar(id, Parameter::Number(ElementType::Bf16)),
            (op::TYPE_FLOAT, &[id, 32]) => self.scalar(id, Parameter::Number(ElementType::F32)),
            (op::TYPE_FLOAT, &[id, 64]) => self.scalar(id, Parameter::Number(ElementType::F64)),
            (op::TYPE_POINTER, &[id, STORAGE_WORKGROUP, _]) => self.scalar(id, Parameter::Local),
            (op::TYPE_POINTER, &[id, storage, pointee]) => {
                self.scalar(id, Parameter::Pointer);
                if storage == STORAGE_FUNCTION {
                    // This is how a kernel takes a struct by value.
                    let by_value = self.layouts.get(&pointee).filter(|layout| layout.bytes > 1);
                    self.parameters.insert(
                        id,
                        by_value.cloned().map_or(Parameter::Opaque(None), aggregate),
                    );
                }
            }
            (op::TYPE_VECTOR, &[id, lane, lanes]) => {
                self.composite(id, vector(self.layouts.get(&lane)?.clone(), lanes)?)
            }
            (op::TYPE_ARRAY, &[id, element, length]) => {
                let (element, length) =
                    (self.layouts.get(&element)?, *self.constants.get(&length)?);
                let small = element.bytes.max(1) * u64::from(length) <= MOST_BYTES;
                self.composite(
                    id,
                    small
                        .then(|| FieldLayout::of_struct(vec![element.clone(); length as usize]))?,
                );
            }
            (op::TYPE_STRUCT, &[id, ref members @ ..]) => {
                let members: Vec<_> = members
                    .iter()
                    .map(|member| self.layouts.get(member))
                    .collect::<Option<_>>()?;
                let small = members.iter().map(|member| member.bytes).sum::<u64>() <= MOST_BYTES;
                let most_align = if self.packed.contains(&id) {
                    1
                } else {
                    u64::MAX
                };
                let members = members.into_iter().map(|member| FieldLayout {
                    align: member.align.min(most_align),
                    ..member.clone()
                });
                self.composite(id, small.then(|| FieldLayout::of_struct(members))?);
            }
            (op::FUNCTION, &[_, id, ..]) => {
                self.current = id;
                self.functions.insert(id, Vec::new());
            }
            (op::FUNCTION_CALL, &[_, _, callee, ..]) => self.called.push(callee),
            (op::FUNCTION_PARAMETER, &[ty, _]) => {
                let parameter = self
                    .parameters
                    .get(&ty)
                    .cloned()
                    .unwrap_or(Parameter::Handle);
                self.functions.get_mut(&self.current)?.push(parameter);
            }
            _ => {}
        }
        Some(())
    }

    fn scalar(&mut self, id: u32, parameter: Parameter) {
        self.layouts.insert(id, FieldLayout::of(parameter.clone()));
        self.parameters.insert(id, parameter);
    }

    fn composite(&mut self, id: u32, layout: FieldLayout) {
        self.parameters.insert(id, aggregate(layout.clone()));
        self.layouts.insert(id, layout);
    }
}

/// An OpenCL vector, which is aligned to its size. Three lanes take the room of four.
pub(super) fn vector(lane: FieldLayout, lanes: u32) -> Option<FieldLayout> {
    if ![2, 3, 4, 8, 16].contains(&lanes) || lane.fields.len() != 1 {
        return None;
    }
    let bytes = lane.bytes * u64::from(lanes.next_power_of_two());
    Some(FieldLayout {
        bytes,
        align: bytes,
        ..FieldLayout::of_struct(vec![lane; lanes as usize])
    })
}

pub(super) fn aggregate(FieldLayout { bytes, fields, .. }: FieldLayout) -> Parameter {
    Parameter::Aggregate { bytes, fields }
}
