//! The client's kernels, with their current arguments.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use fusion_engine::remote::PointerOffsets;
use smallvec::SmallVec;

use crate::driver::{Context, Kernel, PointerSetter, Result};
use crate::memory::Buffer;
use crate::programs::{Code, Known};

#[derive(Clone, Default)]
pub enum Argument {
    #[default]
    Unset,
    /// A number, a struct, or the handle of an object that is no known buffer.
    Bytes(SmallVec<[u8; 24]>),
    Buffer(Arc<Buffer>),
    /// A size and no value: local memory, or a null buffer.
    Size(usize),
    Pointer(usize, PointerSetter),
}

/// What is the same for all kernels of one name and code, since clients make kernels at will.
pub struct Identity {
    pub id: u64,
    pub name: String,
    /// Why no window can hold it, once that is known.
    pub objection: OnceLock<String>,
    /// Where its parameters allow pointers, once a compiler has said so.
    pub pointers: OnceLock<PointerOffsets>,
}

/// What a kernel is, apart from its arguments.
pub struct Definition {
    pub context: Option<Context>,
    pub identity: Arc<Identity>,
    /// There is code unless there is an objection.
    pub code: Option<Arc<Code>>,
}

#[derive(Clone)]
pub struct KernelState {
    pub definition: Arc<Definition>,
    /// Shared with the commands that were recorded since one last changed.
    pub arguments: Arc<Vec<Argument>>,
    /// The client's references.
    references: u32,
}

#[derive(Default)]
pub struct Kernels {
    states: HashMap<Kernel, KernelState>,
    identities: HashMap<u64, Arc<Identity>>,
}

impl Argument {
    /// Sets it again.
    pub fn pass(&self, kernel: Kernel, index: u32) -> Result<()> {
        match self {
            Self::Unset => Ok(()),
            Self::Bytes(bytes) => kernel.set_bytes(index, bytes),
            Self::Buffer(buffer) => kernel.set_buffer(index, buffer.handle),
            Self::Size(bytes) => kernel.set_size(index, *bytes),
            Self::Pointer(address, setter) => kernel.set_pointer(index, *address, *setter),
        }
    }

    pub fn is_released(&self) -> bool {
        matches!(self, Self::Buffer(buffer) if buffer.is_released())
    }

    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bytes(one), Self::Bytes(other)) => one == other,
            (Self::Buffer(one), Self::Buffer(other)) => Arc::ptr_eq(one, other),
            (Self::Size(one), Self::Size(other)) => one == other,
            (Self::Pointer(one, _), Self::Pointer(other, _)) => one == other,
            _ => false,
        }
    }
}

impl Kernels {
    pub fn add(&mut self, kernel: Kernel, context: Option<Context>, code: Known) {
        let (Ok(name), Ok(parameters)) = (kernel.name(), kernel.parameters()) else {
            return;
        };
        let id = FixedState::default().hash_one((&name, code.as_ref().map(|it| it.digest)));
        let identity = self.identities.entry(id).or_insert_with(|| {
            let objection = OnceLock::new();
            if let Err(why) = &code {
                objection.get_or_init(|| (*why).to_owned());
            }
            Arc::new(Identity {
                id,
                name,
                objection,
                pointers: OnceLock::new(),
            })
        });
        let definition = Definition {
            context,
            identity: identity.clone(),
            code: code.ok(),
        };
        let state = KernelState {
            definition: Arc::new(definition),
            arguments: Arc::new(vec![Argument::Unset; parameters as usize]),
            references: 1,
        };
        self.states.insert(kernel, state);
    }

    pub fn add_clone(&mut self, clone: Kernel, of: Kernel) {
        if let Some(state) = self.states.get(&of) {
            let state = KernelState {
                references: 1,
                ..state.clone()
            };
            self.states.insert(clone, state);
        }
    }

    pub fn get(&self, kernel: Kernel) -> Option<&KernelState> {
        self.states.get(&kernel)
    }

    pub fn set(&mut self, kernel: Kernel, index: u32, argument: Argument) {
        if let Some(state) = self.states.get_mut(&kernel)
            && (state.arguments.get(index as usize)).is_some_and(|it| !it.is_same(&argument))
        {
            Arc::make_mut(&mut state.arguments)[index as usize] = argument;
        }
    }

    pub fn retain(&mut self, kernel: Kernel) {
        if let Some(state) = self.states.get_mut(&kernel) {
            state.references += 1;
        }
    }

    /// Gives the kernel's state if that was the client's last reference.
    pub fn release(&mut self, kernel: Kernel) -> Option<KernelState> {
        let state = self.states.get_mut(&kernel)?;
        state.references -= 1;
        (state.references == 0).then(|| self.states.remove(&kernel))?
    }
}
