//! The client's programs, and the code that kfuse is to compile in their place.
//!
//! That code is fixed when the client builds, and stands alone: a source has its headers written
//! in, and SPIR-V its specialization constants. So its digest is all that a window's key needs. A
//! program from a binary has the code of the program that the binary was read from, in this process
//! or, through the disk cache, in an earlier one.

mod include;
pub mod macros;
mod options;
mod specialize;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use foldhash::HashMap;
use fusion_engine::remote::{Hex, PointerOffsets};
use fusion_plan::args::Parameter;
use lru::LruCache;
use serde::{Deserialize, Serialize};

use crate::driver::{Context, Device, Program};
use crate::settings::SETTINGS;

const MOST_BINARIES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

const UNKNOWN_BINARY: &str = "its program comes from a binary that was made without kfuse; clear \
    the program's own cache of kernels, and run it under kfuse again";
const UNKNOWN_PROGRAM: &str = "its program was linked from parts, or is built into the device";

/// The code of the binaries that the client has read or used, by their digests.
static BINARIES: LazyLock<Mutex<LruCache<blake3::Hash, Arc<Code>>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(MOST_BINARIES)));

/// A program's code, or why kfuse does not have it.
pub type Known = Result<Arc<Code>, &'static str>;

pub struct Code {
    pub text: Text,
    pub digest: [u8; 32],
    /// For each kernel of SPIR-V, where each parameter may have pointers.
    pointers: OnceLock<HashMap<String, PointerOffsets>>,
}

#[derive(Serialize, Deserialize)]
pub struct Text {
    pub is_spirv: bool,
    pub bytes: Hex,
    /// With no search paths.
    pub options: Vec<String>,
}

/// What a program was created from.
#[derive(Clone)]
pub enum Origin {
    Source(Arc<[u8]>),
    /// With the specialization constants that have been set.
    SpirV(Arc<[u8]>, BTreeMap<u32, Vec<u8>>),
    Binary(Known),
}

/// A program's last build: its code, and the devices that were named.
pub type Build = (Known, Vec<Device>);

pub struct ProgramState {
    context: Context,
    references: u32,
    pub origin: Origin,
    pub build: Option<Build>,
}

#[derive(Default)]
pub struct Programs(HashMap<Program, ProgramState>);

impl Code {
    fn new(text: Text) -> Arc<Self> {
        let mut hasher = blake3::Hasher::new();
        let heading = format!("{:?}", (text.is_spirv, &text.options));
        hasher.update(heading.as_bytes()).update(&text.bytes.0);
        Arc::new(Self {
            digest: hasher.finalize().into(),
            text,
            pointers: OnceLock::new(),
        })
    }

    /// Where a kernel's parameters allow pointers. Only SPIR-V tells that without a compiler.
    pub fn pointer_offsets(&self, kernel: &str) -> Option<&PointerOffsets> {
        let read = || {
            let kernels = fusion_runtime::spirv_parameters(&self.text.bytes.0).unwrap_or_default();
            let offsets =
                |all: Vec<Parameter>| all.iter().map(Parameter::pointer_offsets).collect();
            (kernels.into_iter().map(|(name, all)| (name, offsets(all)))).collect()
        };
        self.pointers.get_or_init(read).get(kernel)
    }

    /// Notes that the client has been given a binary of this code.
    pub fn note_binary(self: &Arc<Self>, binary: &[u8]) {
        let digest = blake3::hash(binary);
        let is_new = binaries().put(digest, self.clone()).is_none();
        if let Some(disk) = SETTINGS.disk.as_ref().filter(|_| is_new)
            && let Ok(text) = serde_json::to_vec(&self.text)
        {
            disk.write(&disk_key(digest), &text);
        }
    }

    /// The code of which the client has one binary for each device.
    pub fn of_binaries(given: &[&[u8]]) -> Known {
        let find = |binary: &&[u8]| {
            let digest = blake3::hash(binary);
            let known = binaries().get(&digest).cloned();
            known.or_else(|| {
                let text = SETTINGS.disk.as_ref()?.read(&disk_key(digest))?;
                let code = Self::new(serde_json::from_slice(&text).ok()?);
                binaries().put(digest, code.clone());
                Some(code)
            })
        };
        match given
            .iter()
            .map(find)
            .collect::<Option<Vec<_>>>()
            .as_deref()
        {
            Some([first, rest @ ..]) if rest.iter().all(|it| it.digest == first.digest) => {
                Ok(first.clone())
            }
            _ => Err(UNKNOWN_BINARY),
        }
    }
}

fn binaries() -> MutexGuard<'static, LruCache<blake3::Hash, Arc<Code>>> {
    BINARIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The same in every release, since a client's own cache outlives an upgrade of kfuse.
fn disk_key(binary: blake3::Hash) -> Vec<u8> {
    [b"program\0", &binary.as_bytes()[..]].concat()
}

impl Origin {
    /// The code that a build with these options has. It reads the headers now, as the driver does.
    pub fn code(&self, options: &[u8]) -> Known {
        let (is_spirv, bytes, options) = match self {
            Self::Binary(known) => return known.clone(),
            Self::Source(text) => {
                let (options, folders) = options::split(options)?;
                (false, include::expand(text, &folders)?, options)
            }
            Self::SpirV(code, constants) => (
                true,
                specialize::apply(code, constants)?,
                options::split(options)?.0,
            ),
        };
        let bytes = Hex(bytes);
        Ok(Code::new(Text {
            is_spirv,
            bytes,
            options,
        }))
    }
}

impl Programs {
    pub fn add(&mut self, program: Program, context: Context, origin: Origin) {
        let state = ProgramState {
            context,
            references: 1,
            origin,
            build: None,
        };
        self.0.insert(program, state);
    }

    pub fn get(&mut self, program: Program) -> Option<&mut ProgramState> {
        self.0.get_mut(&program)
    }

    /// Notes a build that is about to start, and gives the one before.
    pub fn rebuild(&mut self, program: Program, (mut code, devices): Build) -> Option<Build> {
        let build = &mut self.0.get_mut(&program)?.build;
        let digest = |code: &Known| code.as_ref().map(|it| it.digest).ok();
        if (build.as_ref())
            .is_some_and(|(old, named)| *named != devices && digest(old) != digest(&code))
        {
            code = Err("its program is built differently for different devices");
        }
        build.replace((code, devices))
    }

    pub fn code(&self, program: Program) -> (Option<Context>, Known) {
        let state = self.0.get(&program);
        let code = state.and_then(|it| Some(it.build.as_ref()?.0.clone()));
        (
            state.map(|it| it.context),
            code.unwrap_or(Err(UNKNOWN_PROGRAM)),
        )
    }

    pub fn retain(&mut self, program: Program) {
        if let Some(state) = self.0.get_mut(&program) {
            state.references += 1;
        }
    }

    pub fn release(&mut self, program: Program) {
        if let Some(state) = self.0.get_mut(&program) {
            state.references -= 1;
            if state.references == 0 {
                self.0.remove(&program);
            }
        }
    }
}
