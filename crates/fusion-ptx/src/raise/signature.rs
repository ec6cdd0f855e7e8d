//! The heading of a function: its parameters, and its directives as attributes.
//!
//! Each parameter of a kernel is `byval`, of a type that says what a launch may give it:
//!
//! | PTX | LLVM | Takes |
//! |---|---|---|
//! | `.f32`, `.u32` | `float`, `i32` | A number of that type |
//! | `.u64`, or `.ptr` | `{ i64 }` | A buffer or an integer |
//! | `.b32`, `.b8 name[24]` | `[4 x i8]`, `[24 x i8]` | Whatever has that size |

use super::body::Body;
use super::ir::{GENERIC, LONG, Name, SHARED, Ty, Value, commas, result_type};
use super::names::Place;
use super::{Outcome, Unit, call, variables};
use crate::{Error, Function, Linkage, Operand, StatementKind, Variable, limits};

pub(super) fn define<'a>(unit: &mut Unit<'a>, function: &'a Function<'a>) -> Result<(), Error> {
    let text = unit.module.text;
    let refuse = |problem| Error::new(text, function.span.clone(), problem);
    let mut body = Body::new(unit, function)?;
    body.names.open(usize::MAX);
    let name = Name::Global(function.name, 0);
    let heading = if function.is_kernel {
        let parameters = (function.parameters.iter().zip(0..)).map(|(variable, position)| {
            (body.kernel_parameter(variable, Name::Parameter(position)))
                .map_err(|it| Error::new(text, variable.span.clone(), it))
        });
        let parameters = commas(parameters.collect::<Result<Vec<_>, _>>()?);
        format!(
            "ptx_kernel void {name}({parameters}) #0{}",
            attributes(function)
        )
    } else {
        let (results, types) = call::signature(function).map_err(refuse)?;
        let names = types
            .into_iter()
            .map(|ty| (ty, Name::Local(body.code.fresh())));
        let values: Vec<_> = names.map(|(ty, name)| Value { ty, name }).collect();
        if function.body.is_some() {
            body.receive(&values).map_err(refuse)?;
        }
        format!("{} {name}({}) #0", result_type(&results), commas(values))
    };
    let linkage = match function.linkage {
        Linkage::Internal if !function.is_kernel => "internal ",
        Linkage::Weak => "weak ",
        _ => "",
    };
    let definition = match function.body {
        Some(_) => format!("define {linkage}{heading} {{\n{}}}\n", body.finish()?),
        None => format!("declare {heading}\n"),
    };
    unit.text += &definition;
    Ok(())
}

/// Keeps the name of a kernel that is not wanted, for the messages about names.
pub(super) fn stub<'a>(unit: &mut Unit<'a>, kernel: &'a Function<'a>) {
    unit.reached.insert(kernel.name);
    let name = Name::Global(kernel.name, 0);
    unit.text += &format!(
        "define ptx_kernel void {name}() #0 {{\ncall void @llvm.trap()\nunreachable\n}}\n"
    );
}

/// A kernel's directives as LLVM's attributes. One that is not known gets the prefix `ptx.`, by which
/// the target refuses to compile it.
fn attributes(kernel: &Function) -> String {
    let has_cluster = (kernel.directives.iter()).any(|it| it.name == "reqnctapercluster");
    let attribute = |directive: &crate::Directive| {
        let numbers = directive.operands.iter().filter_map(Operand::integer);
        let numbers = commas(numbers).replace(' ', "");
        let key = match directive.name {
            "pragma" => return None,
            "explicitcluster" if has_cluster => return None,
            "explicitcluster" | "reqnctapercluster" => "nvvm.cluster_dim".to_owned(),
            "minnctapersm" | "maxnctapersm" => "nvvm.minctasm".to_owned(),
            name @ ("maxntid" | "reqntid" | "maxnreg" | "maxclusterrank" | "blocksareclusters") => {
                format!("nvvm.{name}")
            }
            name => format!("ptx.{name}"),
        };
        Some(format!(" \"{key}\"=\"{numbers}\""))
    };
    kernel.directives.iter().filter_map(attribute).collect()
}

impl<'a> Body<'_, 'a> {
    /// Gives a parameter its name in the body, and returns its text for the heading.
    fn kernel_parameter(&mut self, variable: &'a Variable<'a>, name: Name<'a>) -> Outcome<String> {
        if variable.space != "param" {
            return Err("a kernel's parameter must be a `.param`".to_owned());
        }
        let bytes = variables::size(variable, limits::FRAME_BYTES)?;
        let alignment = variables::alignment(variable, bytes)?;
        let mut place = Place {
            pointer: Value {
                ty: Ty::Pointer(GENERIC),
                name,
            },
            variable,
            space: GENERIC,
        };
        let bits = bytes as u32 * 8;
        let ty = match (variable.ty.as_bytes()[0], variable.points_into) {
            _ if !variable.lengths.is_empty() || variable.lanes > 1 => {
                Ty::Words(bytes, 8).to_string()
            }
            (_, Some("shared")) if bytes >= 4 => {
                let ty = Ty::Pointer(SHARED);
                let address = self
                    .code
                    .cast("ptrtoint", Value { ty, name }, Ty::Int(bits));
                place.pointer = self.code.variable(Ty::Int(bits), alignment);
                self.code.store(address, place.pointer, alignment);
                return self.bind_place(place).map(|()| format!("{ty} {name}"));
            }
            (b'u' | b's', _) | (_, Some(_)) if bytes == 8 => format!("{{ {LONG} }}"),
            _ if variable.ty.contains('x') => Ty::Words(bytes, 8).to_string(),
            (b'u' | b's', _) => Ty::Int(bits).to_string(),
            (b'f', _) => Ty::Float(bits).to_string(),
            _ => Ty::Words(bytes, 8).to_string(),
        };
        // Hardware may then be given the parameter itself, as with a tensor map.
        let is_converted = |kind: &StatementKind| {
            matches!(kind, StatementKind::Instruction(it)
                if it.opcode() == "cvta" && (it.has("param") || it.has("param::entry")))
        };
        let is_pinned =
            !variable.lengths.is_empty() && self.statements.iter().any(|it| is_converted(&it.kind));
        let pinned = if is_pinned {
            " \"nvvm.grid_constant\""
        } else {
            ""
        };
        self.bind_place(place)?;
        Ok(format!("ptr byval({ty}) align {alignment}{pinned} {name}"))
    }
}
