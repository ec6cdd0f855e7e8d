//! Compiles a window that a front has recorded in another process. Internal to kfuse.
//!
//! Such a front sees only the bytes of each argument. `signature` finds what each kernel takes and
//! loads, `typing` makes constants, scalars and pointers of the bytes, and the plan that results is
//! fused like any other. `artifact` restates the fused plan in terms of the window's bytes.

mod artifact;
mod signature;
mod typing;

use fusion_engine::remote::{self, Refusal, Reply, Request};
use fusion_plan::symbol::short_name;
use fusion_plan::{Plan, SourceKind};
use fusion_runtime::{Device, DeviceError, Hardware, Session};

use crate::error::catching_panics;
use crate::{Compiler, Error, ErrorKind, Options};
use signature::Taken;

/// Does what a request asks for.
pub fn answer(compiler: &Compiler, request: &Request) -> Reply {
    let raw = request.plan()?;
    let options = Options::default().suited_to(&Described(&request.device))?;
    let signatures = catching_panics(|| signature::of_launches(compiler, &raw, &options))?;
    let unfit = signatures.iter().map(|it| it.as_ref().err().cloned());
    refuse_culprits(&raw, unfit)?;
    let signatures: Vec<_> = signatures.into_iter().flatten().collect();
    let offsets = |all: &Vec<Taken>| {
        all.iter()
            .map(|it| it.parameter.pointer_offsets())
            .collect()
    };
    let pointers: Vec<_> = signatures.iter().map(offsets).collect();
    let typed = match typing::apply(raw, &signatures, &request.samples) {
        Ok(typed) => typed,
        Err(refusal) => {
            return Err(Refusal {
                pointers,
                ..refusal
            });
        }
    };

    if let Some(parent) = &request.dump {
        let written = crate::dump::write(parent, "window-", typed.plan, |_, _| Ok(()));
        return written.map(|_| None).map_err(Refusal::transient);
    }
    let fused = compiler.fuse(&typed.plan, &options)?;
    // kfuse's build of a kernel that it does not understand would not know what the driver was told
    // about it, such as which other allocations it may reach.
    let obstacles = fused.report.entries.iter();
    let obstacles = obstacles.map(|it| Some(it.obstacle.as_ref()?.to_string()));
    refuse_culprits(&typed.plan, obstacles)?;
    artifact::of(&fused, typed, pointers, request.device.takes_ptx).map(Some)
}

/// Fails if something is said against the kernel of any launch.
fn refuse_culprits(
    plan: &Plan,
    faults: impl Iterator<Item = Option<String>>,
) -> Result<(), Refusal> {
    let launches = plan.launches().zip(faults).enumerate();
    let culprits: Vec<_> = launches
        .filter_map(|(index, (launch, fault))| {
            Some((
                index,
                format!("`{}` {}", short_name(&launch.kernel), fault?),
            ))
        })
        .collect();
    match culprits.first() {
        None => Ok(()),
        Some((_, why)) => Err(Refusal {
            culprits: culprits.clone(),
            ..Refusal::lasting(why)
        }),
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Tool | ErrorKind::Device => Self::transient(error),
            _ => Self::lasting(error),
        }
    }
}

/// A device of the other process, to compile for.
struct Described<'a>(&'a remote::Device);

impl Device for Described<'_> {
    fn description(&self) -> String {
        "the device".into()
    }

    fn arch(&self) -> Option<String> {
        Some(self.0.arch.clone())
    }

    fn hardware(&self) -> Option<Hardware> {
        Some(self.0.hardware)
    }

    fn accepts(&self, kind: SourceKind) -> bool {
        match self.0.takes_ptx {
            true => kind == SourceKind::Ptx,
            false => kind == SourceKind::SpirV,
        }
    }

    fn load(&self, _: &Plan) -> Result<Box<dyn Session>, DeviceError> {
        Err(DeviceError::Unavailable("it is another process's".into()))
    }
}
