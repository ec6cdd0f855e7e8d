//! Code at the edges of its language: overflow, false claims, attributes and limits.
//!
//! The run as written shares many such faults with the fused one, so these tests state their values.

mod attributes;
mod libraries;
mod limits;
mod nvcc;
mod poison;
mod ptxas;

use kfuse::host::{Host, Mode, Order};
use kfuse::plan::BufferId;
use kfuse::runtime::{Device, Session};
use kfuse::{Compiler, Emit, Error, Fused, Options, Plan};

use crate::support::Folder;

/// A plan and its sources, in a folder of their own.
struct Program {
    plan: Plan,
    _folder: Folder,
}

impl Program {
    fn new(sources: &[(&str, &str)], plan: &str) -> Self {
        let folder = Folder::new();
        sources
            .iter()
            .for_each(|(name, text)| folder.write(name, text));
        folder.write("plan.toml", plan);
        Self {
            plan: Plan::read(&folder.path("plan.toml"), &[]).unwrap(),
            _folder: folder,
        }
    }

    /// One launch of `k(y)` over 256 items, in groups of 64.
    fn single(name: &str, text: &str) -> Self {
        let plan = format!(
            r#"sources = ["{name}"]
            buffers.y = {{ type = "i32", shape = 256 }}
            launch = [{{ kernel = "k", global = 256, local = 64, args = ["y"] }}]"#
        );
        Self::new(&[(name, text)], &plan)
    }

    fn fuse(&self, target: &str, emit: Emit) -> Result<Fused, Error> {
        let mut options = Options::for_target(target);
        options.emit = emit;
        Compiler::with_disk(None).fuse(&self.plan, &options)
    }

    /// The fused PTX for `nvptx`, and otherwise the fused IR.
    fn code(&self, target: &str) -> String {
        let emit = if target == "nvptx" {
            Emit::Native
        } else {
            Emit::Llvm
        };
        String::from_utf8(self.fuse(target, emit).unwrap().code.to_vec()).unwrap()
    }

    fn refusal(&self, target: &str) -> String {
        let error = self.fuse(target, Emit::Native).map(drop).unwrap_err();
        assert_eq!(error.kind(), kfuse::ErrorKind::Input, "{error}");
        error.to_string()
    }

    /// The first word of a buffer after a run as written on `host`.
    fn as_written(&self, target: &str, buffer: &str) -> i32 {
        let (host, options) = (
            Host::new(Mode::Check(Order::Forward)),
            Options::for_target(target),
        );
        let (plan, mut session) = Compiler::with_disk(None)
            .load(&self.plan, &host, &options)
            .unwrap();
        first_words(&plan, &mut *session, &[buffer])[0]
    }
}

fn run(plan: &Plan, device: &dyn Device, buffers: &[&str]) -> Vec<i32> {
    first_words(plan, &mut *device.load(plan).unwrap(), buffers)
}

fn first_words(plan: &Plan, session: &mut dyn Session, buffers: &[&str]) -> Vec<i32> {
    for (index, buffer) in plan.buffers.iter().enumerate() {
        (session.write(BufferId(index), &buffer.initial_bytes().unwrap())).unwrap();
    }
    session.run().unwrap();
    let first = |name: &&str| {
        let index = plan.buffers.iter().position(|it| it.name == *name).unwrap();
        i32::from_le_bytes(
            session.read(BufferId(index)).unwrap()[..4]
                .try_into()
                .unwrap(),
        )
    };
    buffers.iter().map(first).collect()
}
