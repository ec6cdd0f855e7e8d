//! Plans of any length, and their sources in any form, for measuring compile time.

use anyhow::Result;
use fusion_llvm::Context;
use fusion_plan::{ElementType::F32, Launch, Plan, Source, SourceKind};

const ITEMS: u64 = 4096;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Shape {
    /// Each launch reads a temporary that the one before wrote.
    Chain,
    /// No launch reads what another wrote.
    Independent,
    /// Two buffers take turns, and each launch reads its neighbours' results.
    Stencils,
}

impl Shape {
    pub const ALL: [(Self, &str); 3] = [
        (Self::Chain, "A chain through temporaries"),
        (Self::Independent, "Independent launches"),
        (Self::Stencils, "Stencils, back and forth"),
    ];

    /// Each launch has a constant of its own, so that no two share their work.
    pub fn plan(self, launches: usize) -> Plan {
        let mut plan = Plan::default();
        let code = include_str!("../../../bench/steps.cl");
        plan.add_source(Source::from_memory("steps", SourceKind::OpenCl, code));
        let [x, y, z] = ["x", "y", "z"].map(|name| plan.add_buffer(name, F32, [ITEMS]));
        let mut last = x;
        for number in 1..=launches {
            let name = format!("t{number}");
            let (kernel, to, from) = match self {
                Self::Chain if number == launches => ("horner", y, last),
                Self::Chain => ("horner", plan.add_temporary(name, F32, [ITEMS]), last),
                Self::Independent => ("horner", plan.add_buffer(name, F32, [ITEMS]), x),
                Self::Stencils => ("smooth", if last == y { z } else { y }, last),
            };
            let launch = Launch::new(kernel, [ITEMS]).with_local([256]);
            plan.add_step(launch.arg(to).arg(from).arg(x).arg(number as f32 / 8.0));
            last = to;
        }
        plan
    }
}

/// The plan with its sources in memory as `kind`: LLVM IR for `target`, or what they are already.
pub fn in_form(plan: &Plan, kind: SourceKind, target: &str) -> Result<Plan> {
    let target = fusion_frontend::target_named(target)?;
    let (mut plan, context) = (plan.clone(), Context::new());
    for source in &mut plan.sources {
        let bytes = if source.kind == kind {
            source.bytes()?.into_owned()
        } else {
            let translation = fusion_frontend::translate(source, target, target.default_arch())?;
            let module = translation.parse(&context)?;
            match kind {
                SourceKind::Bitcode => module.to_bitcode(),
                _ => module.to_string().into_bytes(),
            }
        };
        *source = Source::from_memory(&source.name, kind, bytes);
    }
    Ok(plan)
}
