//! Building a plan in code. Nothing is checked until [`Plan::validate`].

use std::sync::Arc;

use crate::{
    Arg, Buffer, BufferId, Content, ElementType, Init, Launch, Number, Plan, Scalar, ScalarId,
    Source, SourceId, SourceKind, Step, Temporary, Value,
};

impl Plan {
    /// Adds a source of kernels.
    pub fn add_source(&mut self, source: Source) -> SourceId {
        self.sources.push(source);
        SourceId(self.sources.len() - 1)
    }

    /// Adds a buffer of zeros whose final contents are a result.
    pub fn add_buffer(
        &mut self,
        name: impl Into<String>,
        ty: ElementType,
        shape: impl Into<Vec<u64>>,
    ) -> BufferId {
        self.buffers.push(Buffer::new(name, ty, shape));
        BufferId(self.buffers.len() - 1)
    }

    /// Adds a buffer of zeros that nobody reads after the plan.
    pub fn add_temporary(
        &mut self,
        name: impl Into<String>,
        ty: ElementType,
        shape: impl Into<Vec<u64>>,
    ) -> BufferId {
        let id = self.add_buffer(name, ty, shape);
        self.buffers[id.0].temporary = Temporary::Whole;
        id
    }

    /// Adds a number that may change from run to run without a new compile.
    pub fn add_scalar(&mut self, name: impl Into<String>, value: impl Into<Value>) -> ScalarId {
        self.scalars.push(Scalar {
            name: name.into(),
            value: value.into(),
            set_by: Vec::new(),
        });
        ScalarId(self.scalars.len() - 1)
    }

    /// Adds a [`Launch`] or another [`Step`] after those there are.
    pub fn add_step(&mut self, step: impl Into<Step>) {
        self.steps.push(step.into());
    }
}

impl Source {
    /// Source text, IR or SPIR-V that is in memory.
    pub fn from_memory(name: impl Into<String>, kind: SourceKind, bytes: impl AsRef<[u8]>) -> Self {
        Self {
            name: name.into(),
            kind,
            content: Content::Memory(Arc::from(bytes.as_ref())),
            options: Vec::new(),
        }
    }
}

impl Buffer {
    /// A buffer of zeros whose final contents are a result.
    pub fn new(name: impl Into<String>, ty: ElementType, shape: impl Into<Vec<u64>>) -> Self {
        Self {
            name: name.into(),
            ty,
            shape: shape.into(),
            init: Init::Constant(Number::Int(0)),
            temporary: Temporary::No,
            symbol: None,
            source: None,
        }
    }
}

impl Launch {
    /// A launch over `global` work-items, with the group size left free and no arguments yet.
    pub fn new(kernel: impl Into<String>, global: impl Into<Vec<u64>>) -> Self {
        Self {
            kernel: kernel.into(),
            global: global.into(),
            ..Self::default()
        }
    }

    /// States the group size.
    #[must_use]
    pub fn with_local(mut self, local: impl Into<Vec<u64>>) -> Self {
        self.local = Some(local.into());
        self
    }

    /// Adds the next argument: a buffer, a scalar, a number that is fixed when fusing, or any [`Arg`].
    #[must_use]
    pub fn arg(mut self, arg: impl Into<Arg>) -> Self {
        self.args.push(arg.into());
        self
    }
}

impl From<Launch> for Step {
    fn from(launch: Launch) -> Self {
        Self::Launch(launch)
    }
}

impl From<BufferId> for Arg {
    fn from(buffer: BufferId) -> Self {
        Self::Buffer { buffer, offset: 0 }
    }
}

impl From<ScalarId> for Arg {
    fn from(scalar: ScalarId) -> Self {
        Self::Scalar(scalar)
    }
}

impl<T: Into<Value>> From<T> for Arg {
    fn from(value: T) -> Self {
        Self::Value(value.into())
    }
}
