//! Has the driver build a source, or loads what it built before.

use std::collections::HashMap;
use std::ffi::CString;
use std::path::Path;

use fusion_plan::{Content, Source, SourceKind};
use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS};
use opencl3::program::Program as Built;

use super::{OpenCl, Support, failed, spirv};
use crate::args::Parameter;
use crate::driver::{Result, foreign_source};
use crate::{Device, DeviceError, ptx};

pub struct Program {
    pub(super) built: Built,
    pub(super) signatures: Signatures,
}

/// What says which parameters each kernel has. Drivers need tell that only of OpenCL C.
pub(super) enum Signatures {
    Driver,
    SpirV(HashMap<String, Vec<Parameter>>),
    Ptx(ptx::Headers),
}

impl Program {
    pub(super) fn build(device: &OpenCl, source: &Source) -> Result<Self> {
        match source.kind {
            SourceKind::OpenCl => {
                // To the driver, a length of 0 means that the text ends with a NUL.
                let text = String::from_utf8_lossy(&source.bytes()?).into_owned() + "\n";
                let program = Built::create_from_source(&device.context, &text)
                    .map_err(failed("take the source"))?;
                Ok(Self {
                    built: compile(device, program, &options(source)?)?,
                    signatures: Signatures::Driver,
                })
            }
            SourceKind::SpirV if device.accepts(source.kind) => {
                let code = source.bytes()?;
                let (signatures, needs) = spirv::read(&code).ok_or_else(|| {
                    DeviceError::BadPlan("the file is not SPIR-V, or is cut short".into())
                })?;
                Support::of(&device.device).check(&needs)?;
                Ok(Self {
                    built: from_spirv(device, &code)?,
                    signatures: Signatures::SpirV(signatures),
                })
            }
            SourceKind::Ptx if device.accepts(source.kind) => {
                let (text, headers) = ptx::read(source)?;
                Ok(Self {
                    built: from_binary(device, text.as_bytes())?,
                    signatures: Signatures::Ptx(headers),
                })
            }
            SourceKind::SpirV => Err(DeviceError::Unavailable(format!(
                "{} does not take SPIR-V",
                device.description()
            ))),
            _ => Err(foreign_source("OpenCL", source)),
        }
    }

    pub(super) fn symbols(&self) -> Vec<&str> {
        match &self.signatures {
            Signatures::Ptx(headers) => headers.entries.keys().map(String::as_str).collect(),
            _ => self.built.kernel_names().split_terminator(';').collect(),
        }
    }
}

/// OpenCL C is not cached, since only the driver knows which headers it read.
fn from_spirv(device: &OpenCl, code: &[u8]) -> Result<Built> {
    let fresh = || {
        compile(
            device,
            Built::create_from_il(&device.context, code).map_err(failed("take the SPIR-V"))?,
            "",
        )
    };
    let Some(cache) = &device.cache else {
        return fresh();
    };
    let version = device.device.version().unwrap_or_default();
    let key = [
        format!("opencl\0{}\0{version}\0", device.description()).as_bytes(),
        code,
    ]
    .concat();
    let cached = (cache.get(&key)).and_then(|binary| from_binary(device, &binary).ok());
    if let Some(program) = cached {
        return Ok(program);
    }
    let program = fresh()?;
    // A context of several devices has an empty binary for each of the others.
    let binaries = program.get_binaries().unwrap_or_default();
    if let Some(binary) = binaries.iter().find(|binary| !binary.is_empty()) {
        cache.put(&key, binary);
    }
    Ok(program)
}

fn from_binary(device: &OpenCl, binary: &[u8]) -> Result<Built> {
    // SAFETY: the device is the context's own.
    let program =
        unsafe { Built::create_from_binary(&device.context, &[device.device.id()], &[binary]) };
    compile(device, program.map_err(failed("take the binary"))?, "")
}

fn compile(device: &OpenCl, mut program: Built, options: &str) -> Result<Built> {
    let id = device.device.id();
    match program.build(&[id], options) {
        Ok(()) => Ok(program),
        Err(error) if [CL_BUILD_PROGRAM_FAILURE, CL_INVALID_BUILD_OPTIONS].contains(&error.0) => {
            let log = program.get_build_log(id).unwrap_or_default();
            Err(DeviceError::BadPlan(format!(
                "the driver cannot build it ({error}):\n{}",
                log.trim()
            )))
        }
        Err(error) => Err(failed("build it")(error)),
    }
}

/// The options as the one line that drivers take, in which each stays one word.
fn options(source: &Source) -> Result<String> {
    let mut words = vec!["-cl-kernel-arg-info".to_owned()];
    if let Content::File(path) = &source.content
        && let Some(folder) = Path::new(".").join(path).parent()
    {
        words.push(format!("-I{}", folder.display()));
    }
    words.extend(source.options.iter().cloned());
    let quoted = words.into_iter().map(|word| {
        if word.contains('"') || CString::new(word.as_str()).is_err() {
            return Err(DeviceError::NeedsCompiling(format!(
                "OpenCL has no way to pass the option {word:?}"
            )));
        }
        Ok(match word.split_at_checked(2) {
            _ if !word.contains(char::is_whitespace) => word,
            Some((flag @ ("-I" | "-D"), value)) => format!("{flag} \"{}\"", value.trim_start()),
            _ => format!("\"{word}\""),
        })
    });
    Ok(quoted.collect::<Result<Vec<_>>>()?.join(" "))
}
