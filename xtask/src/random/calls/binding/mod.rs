//! OpenCL's C functions, with each call and its result written to the transcript.
//!
//! Wrong arguments must reach the loader as they are, so nothing here checks a [`Handle`] or a
//! [`Region`]. `Session` answers for their lifetimes and for races, and runs only in a worker process.
//! Objects are shown by number, since their addresses differ from run to run.
#![allow(unsafe_code)]

mod callbacks;
mod commands;
mod host;
mod programs;

use std::ffi::c_void;
use std::fmt::{self, Arguments};
use std::io::Write;
use std::ptr::{self, null, null_mut};

use anyhow::{Context, Result, anyhow, ensure};
pub use cl3::ext as cl;

pub use self::commands::{Command, Place, Waits};
pub use self::host::Region;
use self::host::{Block, Usm};
pub use self::programs::Argument;

/// Marks a line of the transcript whose call should have succeeded.
pub const UNEXPECTED: &str = "UNEXPECTED";

/// Calls a function of the loader.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        (cl3::load_library().as_ref().expect("`Driver::open` loaded it"))
            .$name($($argument),*)
            .expect(concat!("the loader has ", stringify!($name)))
    };
}
use call;

/// Any OpenCL object, so that one can be passed for another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Handle {
    address: usize,
    kind: Kind,
    number: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Context,
    Queue,
    Buffer,
    Program,
    Kernel,
    Event,
}

impl Handle {
    pub const fn null(kind: Kind) -> Self {
        Self {
            address: 0,
            kind,
            number: 0,
        }
    }

    pub fn kind(self) -> Kind {
        self.kind
    }

    /// Whether a query's answer is this object.
    pub fn is(self, answer: u64) -> bool {
        self.address as u64 == answer
    }

    fn raw(self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.address, self.number) {
            (0, _) => f.write_str("null"),
            (_, 0) => write!(f, "{:?}", self.kind),
            (_, number) => write!(f, "{:?}{number}", self.kind),
        }
    }
}

/// The first device of the first platform.
pub struct Driver {
    device: usize,
    pub context: Handle,
    /// A second context, whose objects are wrong for the first.
    pub foreign: Handle,
    usm: Option<Usm>,
    pub takes_il: bool,
}

impl Driver {
    pub fn open() -> Result<Self> {
        let missing = "there is no OpenCL device; try `eval \"$(cargo xtask env)\"`";
        let platforms = cl3::platform::get_platform_ids().unwrap_or_default();
        let platform = *platforms.first().context(missing)?;
        let devices = cl3::device::get_device_ids(platform, cl::CL_DEVICE_TYPE_ALL);
        let device = *devices.unwrap_or_default().first().context(missing)?;
        let about = |name| {
            let text = cl3::device::get_device_data(device, name).unwrap_or_default();
            String::from_utf8_lossy(&text).into_owned()
        };
        let context = || -> Result<Handle> {
            let context = cl3::context::create_context(&[device], null(), None, null_mut());
            let context = context.map_err(|code| anyhow!("clCreateContext gave {code}"))?;
            Ok(Handle {
                address: context.expose_provenance(),
                ..Handle::null(Kind::Context)
            })
        };
        let has_usm = about(cl::CL_DEVICE_EXTENSIONS).contains("cl_intel_unified_shared_memory");
        let usm = has_usm.then(|| Usm::find(platform)).flatten();
        ensure!(usm.is_some() == has_usm, "a USM function is missing");
        Ok(Self {
            device: device.expose_provenance(),
            context: context()?,
            foreign: context()?,
            usm,
            takes_il: about(cl::CL_DEVICE_IL_VERSION).contains("SPIR-V"),
        })
    }

    pub fn has_usm(&self) -> bool {
        self.usm.is_some()
    }

    /// Calls that leave no transcript.
    pub fn silently(&'static self) -> Calls {
        Calls {
            driver: self,
            label: None,
            is_misuse: false,
            objects: 0,
            blocks: Vec::new(),
        }
    }

    /// Calls whose lines go to standard output, after this label and a tab.
    pub fn transcribed(&'static self, label: String) -> Calls {
        Calls {
            label: Some(label),
            ..self.silently()
        }
    }

    fn device(&self) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.device)
    }
}

/// The calls of one thread. Its host memory lasts as long as it does.
pub struct Calls {
    pub driver: &'static Driver,
    label: Option<String>,
    /// Errors are intended for now.
    pub is_misuse: bool,
    objects: u32,
    blocks: Vec<Block>,
}

impl Calls {
    /// Writes a line at once, so that a crash loses none.
    pub fn note(&self, line: Arguments<'_>) {
        if let Some(label) = &self.label {
            let line = format!("{label}\t{line}\n");
            (std::io::stdout().write_all(line.as_bytes())).expect("the transcript can be written");
        }
    }

    /// Notes a call's return code, and says whether it succeeded.
    pub fn returned(&self, call: Arguments<'_>, code: i32) -> bool {
        if code == 0 || self.is_misuse {
            self.note(format_args!("{call} = {code}"));
        } else {
            self.note(format_args!("{call} = {code} {UNEXPECTED}"));
        }
        code == 0
    }

    fn name(&mut self, kind: Kind, raw: *mut c_void) -> Handle {
        self.objects += 1;
        Handle {
            address: raw.expose_provenance(),
            kind,
            number: if self.label.is_some() {
                self.objects
            } else {
                0
            },
        }
    }

    fn create(
        &mut self,
        kind: Kind,
        call: Arguments<'_>,
        create: impl FnOnce(*mut i32) -> *mut c_void,
    ) -> Handle {
        let mut code = i32::MIN;
        let handle = self.name(kind, create(&mut code));
        self.returned(format_args!("{handle:?}: {call}"), code);
        handle
    }

    pub fn queue(&mut self, context: Handle, properties: u64) -> Handle {
        let device = self.driver.device();
        let what = format_args!("clCreateCommandQueueWithProperties({properties})");
        let list = [cl::CL_QUEUE_PROPERTIES.into(), properties, 0];
        self.create(Kind::Queue, what, |code| {
            call!(clCreateCommandQueueWithProperties(
                context.raw(),
                device,
                list.as_ptr(),
                code
            ))
        })
    }

    /// Makes a queue as OpenCL 1.2 does.
    pub fn old_queue(&mut self, properties: u64) -> Handle {
        let (context, device) = (self.driver.context.raw(), self.driver.device());
        let what = format_args!("clCreateCommandQueue({properties})");
        self.create(Kind::Queue, what, |code| {
            call!(clCreateCommandQueue(context, device, properties, code))
        })
    }

    pub fn buffer(&mut self, context: Handle, flags: u64, bytes: usize, host: Region) -> Handle {
        let what = format_args!("clCreateBuffer({flags:#x}, {bytes}, {host:?})");
        self.create(Kind::Buffer, what, |code| {
            call!(clCreateBuffer(
                context.raw(),
                flags,
                bytes,
                host.raw(),
                code
            ))
        })
    }

    pub fn sub_buffer(&mut self, parent: Handle, origin: usize, size: usize) -> Handle {
        let what = format_args!("clCreateSubBuffer({parent:?}, {origin}, {size})");
        let (kind, region) = (cl::CL_BUFFER_CREATE_TYPE_REGION, [origin, size]);
        self.create(Kind::Buffer, what, |code| {
            call!(clCreateSubBuffer(
                parent.raw(),
                0,
                kind,
                region.as_ptr().cast(),
                code
            ))
        })
    }

    pub fn user_event(&mut self, context: Handle) -> Handle {
        self.create(Kind::Event, format_args!("clCreateUserEvent()"), |code| {
            call!(clCreateUserEvent(context.raw(), code))
        })
    }

    pub fn set_status(&self, event: Handle, status: i32) -> i32 {
        let code = call!(clSetUserEventStatus(event.raw(), status));
        self.returned(
            format_args!("clSetUserEventStatus({event:?}, {status})"),
            code,
        );
        code
    }

    pub fn retain(&self, handle: Handle) {
        let code = match handle.kind {
            Kind::Context => call!(clRetainContext(handle.raw())),
            Kind::Queue => call!(clRetainCommandQueue(handle.raw())),
            Kind::Buffer => call!(clRetainMemObject(handle.raw())),
            Kind::Program => call!(clRetainProgram(handle.raw())),
            Kind::Kernel => call!(clRetainKernel(handle.raw())),
            Kind::Event => call!(clRetainEvent(handle.raw())),
        };
        self.returned(format_args!("retain({handle:?})"), code);
    }

    pub fn release(&self, handle: Handle) -> i32 {
        let code = match handle.kind {
            Kind::Context => call!(clReleaseContext(handle.raw())),
            Kind::Queue => call!(clReleaseCommandQueue(handle.raw())),
            Kind::Buffer => call!(clReleaseMemObject(handle.raw())),
            Kind::Program => call!(clReleaseProgram(handle.raw())),
            Kind::Kernel => call!(clReleaseKernel(handle.raw())),
            Kind::Event => call!(clReleaseEvent(handle.raw())),
        };
        self.returned(format_args!("release({handle:?})"), code);
        code
    }

    pub fn flush(&self, queue: Handle) {
        self.returned(
            format_args!("clFlush({queue:?})"),
            call!(clFlush(queue.raw())),
        );
    }

    pub fn finish(&self, queue: Handle) {
        self.returned(
            format_args!("clFinish({queue:?})"),
            call!(clFinish(queue.raw())),
        );
    }

    pub fn wait(&self, events: &[Handle]) -> i32 {
        let list: Vec<_> = events.iter().map(|it| it.raw()).collect();
        let code = call!(clWaitForEvents(list.len() as u32, list.as_ptr()));
        self.returned(format_args!("clWaitForEvents({events:?})"), code);
        code
    }
}

/// The answer to a query of at most eight bytes.
#[derive(Clone, Copy)]
pub struct Answer {
    pub code: i32,
    pub value: u64,
    bytes: usize,
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:#x} in {} bytes, code {}",
            self.value, self.bytes, self.code
        )
    }
}

/// Asks about an object. The caller notes what is the same in every run.
pub fn query(handle: Handle, name: u32) -> Answer {
    query_into(handle, name, 8)
}

/// As [`query`], but says that there is room for only so many bytes.
pub fn query_into(handle: Handle, name: u32, room: usize) -> Answer {
    let (mut value, mut bytes, room) = (0u64, 0, room.min(8));
    let (raw, to) = (handle.raw(), (&raw mut value).cast());
    let is_time = (cl::CL_PROFILING_COMMAND_QUEUED..=cl::CL_PROFILING_COMMAND_END).contains(&name);
    let code = match handle.kind {
        Kind::Context => call!(clGetContextInfo(raw, name, room, to, &mut bytes)),
        Kind::Queue => call!(clGetCommandQueueInfo(raw, name, room, to, &mut bytes)),
        Kind::Buffer => call!(clGetMemObjectInfo(raw, name, room, to, &mut bytes)),
        Kind::Program => call!(clGetProgramInfo(raw, name, room, to, &mut bytes)),
        Kind::Kernel => call!(clGetKernelInfo(raw, name, room, to, &mut bytes)),
        Kind::Event if is_time => call!(clGetEventProfilingInfo(raw, name, room, to, &mut bytes)),
        Kind::Event => call!(clGetEventInfo(raw, name, room, to, &mut bytes)),
    };
    // What a failed query leaves behind is not specified.
    let (value, bytes) = if code == 0 { (value, bytes) } else { (0, 0) };
    Answer { code, value, bytes }
}

/// An event's execution status, or the error of asking for it.
pub fn status(event: Handle) -> i32 {
    match query(event, cl::CL_EVENT_COMMAND_EXECUTION_STATUS) {
        Answer { code: 0, value, .. } => value as i32,
        Answer { code, .. } => code,
    }
}
