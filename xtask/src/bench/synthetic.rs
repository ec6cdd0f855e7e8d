//! Plans of any length, and their sources in any form, for measuring compile time.

use anyhow::Result;
use fusion_llvm::Context;
use fusion_plan::{Arg, ElementType::F32, Launch, Plan, Source, SourceKind, Temporary};

const ITEMS: u64 = 4096;

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub enum Shape {
    /// Each launch reads a temporary that the one before wrote.
    Chain,
    /// No launch reads what another wrote.
    Independent,
    /// Two buffers take turns, and each launch reads its neighbours' results.
    Stencils,
    /// A network's layers of five launches, over one pool, each with weights of its own.
    Layers,
    /// Two launches of a kernel that is long, and not the plan.
    Accesses,
}

impl Shape {
    pub const ALL: [(Self, &str); 5] = [
        (Self::Chain, "A chain through temporaries"),
        (Self::Independent, "Independent launches"),
        (Self::Stencils, "Stencils, back and forth"),
        (Self::Layers, "Equal layers over one pool"),
        (Self::Accesses, "Stores in one kernel"),
    ];

    /// `size` counts launches, or else stores.
    pub fn plan(self, size: usize) -> Plan {
        match self {
            Self::Layers => layers(size as u64 / 5),
            Self::Accesses => accesses(size as u64),
            _ => self.steps(size),
        }
    }

    /// Each launch has a constant of its own, so that no two share their work.
    fn steps(self, launches: usize) -> Plan {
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
                _ => ("smooth", if last == y { z } else { y }, last),
            };
            let launch = Launch::new(kernel, [ITEMS]).with_local([256]);
            plan.add_step(launch.arg(to).arg(from).arg(x).arg(number as f32 / 8.0));
            last = to;
        }
        plan
    }
}

fn layers(count: u64) -> Plan {
    const ROWS: u64 = 64;
    const WIDTH: u64 = 512;
    let (mut plan, code) = (Plan::default(), include_str!("../../../bench/layers.cl"));
    plan.add_source(Source::from_memory("layers", SourceKind::OpenCl, code));
    // The state comes first, then four temporaries, and then the weights.
    let (state, matrix) = (ROWS * WIDTH, WIDTH * WIDTH);
    let buffer = plan.add_buffer("pool", F32, [5 * state + 2 * count * matrix]);
    plan.buffers[buffer.0].temporary = Temporary::Parts(Vec::from_iter(Some(state..5 * state)));
    let at = |offset| Arg::Buffer { buffer, offset };
    let launch =
        |launch: Launch, to: u64, from: u64| launch.arg(at(to * state)).arg(at(from * state));
    for layer in 0..count {
        let weights = |number: u64| at(5 * state + (2 * layer + number) * matrix);
        let product = || Launch::new("product", [WIDTH, ROWS]);
        plan.add_step(launch(
            Launch::new("norm", [ROWS * 64]).with_local([64]),
            1,
            0,
        ));
        plan.add_step(launch(product(), 2, 1).arg(weights(0)));
        plan.add_step(launch(Launch::new("relu", [state]), 3, 2));
        plan.add_step(launch(product(), 4, 3).arg(weights(1)));
        plan.add_step(launch(Launch::new("add", [state]), 0, 4));
    }
    plan
}

/// Each item scales the fields of one structure, twice over.
fn accesses(fields: u64) -> Plan {
    let statements = (0..fields).map(|it| format!("out[i + {it}] = in[i + {it}] * {it}.5f;\n"));
    let code = format!(
        "kernel void scale(global float *out, global const float *in) {{
            int i = get_global_id(0) * {fields};
            {}
        }}",
        statements.collect::<String>()
    );
    let mut plan = Plan::default();
    plan.add_source(Source::from_memory("fields", SourceKind::OpenCl, code));
    let [x, y] = ["x", "y"].map(|name| plan.add_buffer(name, F32, [256 * fields]));
    let t = plan.add_temporary("t", F32, [256 * fields]);
    for (to, from) in [(t, x), (y, t)] {
        plan.add_step(Launch::new("scale", [256]).arg(to).arg(from));
    }
    plan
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
