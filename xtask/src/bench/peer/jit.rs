//! The binary interface of `libsycl-jit.so` in oneAPI 2025.2.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use fusion_plan::Launch;
use libloading::Library;

const SPIRV: u32 = 2;

/// A parameter of one of the kernels to fuse.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct Parameter {
    pub kernel: u32,
    pub index: u32,
}

/// Where a promoted buffer goes.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[repr(u32)]
pub enum Place {
    Local = 1,
    Private = 2,
}

/// What became of a parameter.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Usage(u8);

impl Usage {
    const USED: Self = Self(1);

    pub fn is_used(self) -> bool {
        self.0 & Self::USED.0 != 0
    }

    pub fn is_promoted(self) -> bool {
        self.0 & (16 | 32) != 0
    }
}

/// Owns all that the JIT gets pointers to.
#[derive(Default)]
pub struct Request<'a> {
    code: &'a [u8],
    barriers: bool,
    kernels: Vec<(CString, Vec<u32>, Vec<Usage>, Range)>,
    identities: Vec<[Parameter; 2]>,
    promotions: Vec<Promotion>,
    constants: Vec<(Parameter, Vec<u8>)>,
}

impl<'a> Request<'a> {
    /// For kernels of one SPIR-V module.
    pub fn new(code: &'a [u8], barriers: bool) -> Self {
        Self {
            code,
            barriers,
            ..Self::default()
        }
    }

    pub fn add_kernel(
        &mut self,
        launch: &Launch,
        is_accessor: impl Iterator<Item = bool>,
    ) -> Result<()> {
        let kinds: Vec<_> = is_accessor.map(|it| u32::from(!it)).collect();
        let usage = vec![Usage::USED; kinds.len()];
        // SYCL lists the slowest dimension first.
        let turned = |sizes: &[u64]| {
            let mut sizes = sizes.iter().rev();
            [(); 3].map(|()| sizes.next().copied().unwrap_or(1))
        };
        let range = Range {
            dimensions: launch.global.len() as i32,
            global: turned(&launch.global),
            local: launch.local.as_deref().map_or([0; 3], turned),
            offset: [0; 3],
        };
        let name = CString::new(launch.kernel.as_str())?;
        self.kernels.push((name, kinds, usage, range));
        Ok(())
    }

    /// Says that `count` parameters from `later` on are the same as those from `first` on.
    pub fn add_identities(&mut self, later: Parameter, first: Parameter, count: u32) {
        self.identities.extend((0..count).map(|step| {
            [later, first].map(|it| Parameter {
                index: it.index + step,
                ..it
            })
        }));
    }

    pub fn add_promotion(&mut self, parameter: Parameter, place: Place, count: u64, size: u64) {
        self.promotions.push(Promotion {
            parameter,
            place,
            count,
            size,
        });
    }

    pub fn add_constant(&mut self, parameter: Parameter, bytes: Vec<u8>) {
        self.constants.push((parameter, bytes));
    }
}

pub struct Answer {
    /// It has no arguments yet.
    pub launch: Launch,
    /// One for each parameter of each kernel.
    pub usage: Vec<Usage>,
    pub code: Vec<u8>,
    pub seconds: f64,
}

pub struct Jit {
    library: Library,
    /// Each fused kernel needs a new name.
    calls: Cell<u32>,
}

impl Jit {
    pub fn load(path: &Path) -> Result<Self> {
        Ok(Self {
            // SAFETY: its constructors set up its own copy of LLVM, none of which it exports.
            library: unsafe { Library::new(path)? },
            calls: Cell::new(0),
        })
    }

    pub fn fuse(&self, request: &Request) -> Result<Answer> {
        type Fuse = extern "C" fn(
            Span<Kernel>,
            *const c_char,
            Span<[Parameter; 2]>,
            u32,
            Span<Promotion>,
            Span<Constant>,
        ) -> Outcome;
        // SAFETY: these are the signatures in the pinned release.
        let (fuse, reset) = unsafe {
            (
                self.library.get::<Fuse>("fuseKernels")?,
                (self.library).get::<extern "C" fn()>("resetJITConfiguration")?,
            )
        };
        reset();
        let (verbose, caching, target) = (0, 1, 2);
        self.set(verbose, false)?;
        self.set(caching, true)?;
        self.set(target, [SPIRV, u32::MAX])?;

        let kernels = (request.kernels.iter()).map(|(name, kinds, usage, range)| Kernel {
            name: name.as_ptr(),
            kinds: Span::of(kinds),
            usage: Span::of(usage),
            attributes: Span::of(&[]),
            range: *range,
            format: SPIRV,
            address_bits: 0,
            code: Span::of(request.code),
        });
        let kernels: Vec<_> = kernels.collect();
        let constants = request.constants.iter();
        let constants: Vec<_> = (constants.map(|it| Constant(it.0, Span::of(&it.1)))).collect();
        let number = self.calls.replace(self.calls.get() + 1);
        let name = CString::new(format!("fused_{number}"))?;
        let start = Instant::now();
        let outcome = fuse(
            Span::of(&kernels),
            name.as_ptr(),
            Span::of(&request.identities),
            if request.barriers { 3 } else { 0 },
            Span::of(&request.promotions),
            Span::of(&constants),
        );
        let seconds = start.elapsed().as_secs_f64();

        if outcome.status == 0 {
            // SAFETY: a failure has a message.
            let message = unsafe { CStr::from_ptr(outcome.error) }.to_string_lossy();
            bail!("Intel's JIT refused: {message}");
        }
        let Kernel { range, .. } = outcome.kernel;
        // SAFETY: a success has a kernel, whose parts are never freed.
        let (name, usage, code) = unsafe {
            let kernel = &outcome.kernel;
            let name = CStr::from_ptr(kernel.name);
            (name, kernel.usage.to_vec(), kernel.code.to_vec())
        };
        let turned = |sizes: [u64; 3]| {
            let sizes = sizes.into_iter().take(range.dimensions as usize);
            sizes.rev().collect::<Vec<_>>()
        };
        let launch = Launch::new(name.to_string_lossy(), turned(range.global));
        Ok(Answer {
            launch: match range.local[0] {
                0 => launch,
                _ => launch.with_local(turned(range.local)),
            },
            usage,
            code,
            seconds,
        })
    }

    /// Hands over a C++ object, whose only virtual functions are its two destructors.
    fn set<T>(&self, id: i32, value: T) -> Result<()> {
        #[repr(C)]
        struct Setting<T>(&'static [extern "C" fn(*mut ()); 2], i32, T);
        extern "C" fn leak(_: *mut ()) {}
        static DESTRUCTORS: [extern "C" fn(*mut ()); 2] = [leak; 2];

        type Add = extern "C" fn(&mut *mut ());
        // SAFETY: it takes a `unique_ptr` by reference.
        let add = unsafe { self.library.get::<Add>("addToJITConfiguration")? };
        add(&mut Box::into_raw(Box::new(Setting(&DESTRUCTORS, id, value))).cast());
        Ok(())
    }
}

#[repr(C)]
struct Span<T>(*const T, usize);

impl<T> Span<T> {
    fn of(items: &[T]) -> Self {
        Self(items.as_ptr(), items.len())
    }

    /// # Safety
    /// The items must still be there.
    unsafe fn to_vec(&self) -> Vec<T>
    where
        T: Clone,
    {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }.to_vec()
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Range {
    dimensions: i32,
    global: [u64; 3],
    /// All zero to leave it free.
    local: [u64; 3],
    offset: [u64; 3],
}

#[repr(C)]
struct Kernel {
    name: *const c_char,
    /// 0 for an accessor and 1 for a value.
    kinds: Span<u32>,
    usage: Span<Usage>,
    attributes: Span<u8>,
    range: Range,
    format: u32,
    address_bits: u64,
    code: Span<u8>,
}

#[repr(C)]
struct Promotion {
    parameter: Parameter,
    place: Place,
    count: u64,
    size: u64,
}

#[repr(C)]
struct Constant(Parameter, Span<u8>);

#[repr(C)]
struct Outcome {
    /// 0 for a failure.
    status: i32,
    kernel: Kernel,
    error: *const c_char,
}
