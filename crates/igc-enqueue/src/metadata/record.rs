//! Nodes of the shape `!{!"name", operands...}`.

use fusion_llvm::{Function, Ir, Metadata};

/// The operands of a node. `None` is `null`.
pub type Operands<'ctx> = Vec<Option<Metadata<'ctx>>>;

/// A node that starts with a string.
#[derive(Clone)]
pub struct Record<'ctx> {
    pub name: String,
    /// What follows the name.
    pub operands: Operands<'ctx>,
}

impl<'ctx> Record<'ctx> {
    pub fn read(node: Option<Metadata<'ctx>>) -> Option<Self> {
        let operands = node?.operands()?;
        let (name, operands) = operands.split_first()?;
        Some(Self {
            name: name.as_ref()?.as_string()?,
            operands: operands.to_vec(),
        })
    }

    pub fn node(ir: Ir<'ctx>, name: &str, operands: Operands<'ctx>) -> Metadata<'ctx> {
        ir.metadata_node([Some(ir.metadata_string(name))].into_iter().chain(operands))
    }

    /// `!{!"name", i32 value}`
    pub fn integer(ir: Ir<'ctx>, name: &str, value: u32) -> Metadata<'ctx> {
        Self::node(ir, name, vec![Some(ir.i32(value).to_metadata())])
    }
}

fn position(fields: &Operands, name: &str) -> Option<usize> {
    (fields.iter()).position(|&field| Record::read(field).is_some_and(|field| field.name == name))
}

/// The operands of the first record of this name.
pub fn find<'ctx>(fields: &Operands<'ctx>, name: &str) -> Option<Operands<'ctx>> {
    Some(Record::read(fields[position(fields, name)?])?.operands)
}

/// Checks that all fields are records, and that no name among `unique` is there twice.
pub fn check(fields: &Operands, unique: &[&str]) -> Result<(), String> {
    let records: Option<Vec<_>> = fields.iter().map(|&field| Record::read(field)).collect();
    let records = records.ok_or("has a property that is not a node starting with a string")?;
    let repeated = |name: &&&str| records.iter().filter(|field| field.name == **name).count() > 1;
    (unique.iter().find(repeated)).map_or(Ok(()), |name| Err(format!("has more than one {name}")))
}

/// The value of the field `!{!"name", i32 value}`, if there is such a field.
pub fn integer(fields: &Operands, name: &str) -> Result<Option<i64>, String> {
    let value = |operands: Operands| match operands[..] {
        [value] => as_integer(value),
        _ => None,
    };
    find(fields, name)
        .map(|operands| value(operands).ok_or_else(|| format!("has a {name} that is not one i32")))
        .transpose()
}

/// Replaces the record of this name, or adds it at the end.
pub fn set<'ctx>(ir: Ir<'ctx>, fields: &mut Operands<'ctx>, name: &str, operands: Operands<'ctx>) {
    let node = Some(Record::node(ir, name, operands));
    match position(fields, name) {
        Some(index) => fields[index] = node,
        None => fields.push(node),
    }
}

/// An operand that is an `i32`.
pub fn as_integer(operand: Option<Metadata>) -> Option<i64> {
    let value = operand?.as_value()?;
    value
        .as_signed()
        .filter(|_| value.ty().int_bits() == Some(32))
}

/// An operand that is a function. LLVM leaves `null` behind when it deletes one, which gives `None`.
pub fn as_function<'ctx>(
    operand: Option<Metadata<'ctx>>,
) -> Result<Option<Function<'ctx>>, String> {
    let Some(operand) = operand else {
        return Ok(None);
    };
    let function = operand.as_value().and_then(|value| value.as_function());
    function.map(Some).ok_or("does not name a function".into())
}
