//! Foreign bitcode and SPIR-V. A child reads them first, since a corrupt file can end its reader.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use fusion_core::{Child, Tool};
use fusion_llvm::{Context, Module};
use fusion_plan::Source;
use fusion_spirv::{Binary, op};

use crate::Error;

/// The translators that read what today's compilers write and whose output this LLVM reads.
const TRANSLATOR_VERSIONS: std::ops::RangeInclusive<u32> = 17..=22;

const INTEL_WHEEL: &str = "site-packages/dpcpp_llvm_spirv/bin/llvm-spirv";

const NEWEST_SPIRV: (u32, u32) = (1, 6);

pub(crate) fn bitcode_reader() -> Tool {
    Tool::llvm("opt", "reading .bc")
}

pub(crate) fn spirv_translator() -> Tool {
    let purpose = "reading .spv";
    let find = |name: String| Tool::program(&name, purpose).path;
    let versioned = TRANSLATOR_VERSIONS
        .rev()
        .filter_map(|version| find(format!("llvm-spirv-{version}")));
    let plain = std::iter::once_with(|| find("llvm-spirv".to_owned())).flatten();
    // Intel's build, where pip and oneAPI put it.
    let intel = std::iter::once_with(fusion_tools::download_prefixes)
        .flatten()
        .flat_map(|prefix| fusion_tools::folders_in(&prefix.join("lib")))
        .map(|python| python.join(INTEL_WHEEL))
        .chain(["/opt/intel/oneapi/compiler/latest/bin/compiler/llvm-spirv".into()]);
    Tool::among(
        "llvm-spirv",
        purpose,
        versioned
            .chain(plain.filter(|path| !is_unfit(path)))
            .chain(intel),
    )
}

/// Whether a translator says that it is of another version. Intel's, which is fit, says nothing.
fn is_unfit(translator: &Path) -> bool {
    // Asking takes longer than a hit in the disk cache, which looks for every tool.
    if translator.ends_with(INTEL_WHEEL) {
        return false;
    }
    Child::run(Command::new(translator).arg("--version"), &[]).is_ok_and(|text| {
        let text = String::from_utf8_lossy(&text);
        !TRANSLATOR_VERSIONS
            .into_iter()
            .any(|version| text.contains(&format!("version {version}.")))
    })
}

/// Whether LLVM would take these bytes for bitcode, bare or in its wrapper.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xC0\xDE") || bytes.starts_with(b"\xDE\xC0\x17\x0B")
}

/// Has a child verify the bitcode and write it again.
pub(crate) fn read_bitcode(source: &Source, bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let tool = bitcode_reader();
    let mut command = Command::new(tool.require("install llvm-22")?);
    command.args(["-f", "-o", "-", "-"]);
    let problem = "the bitcode is cut short, corrupt, or from an LLVM newer than 22";
    convert(source, &mut command, bytes, problem)
}

/// Has the Khronos translator turn SPIR-V into bitcode.
pub(crate) fn read_spirv(source: &Source, bytes: &[u8]) -> Result<Vec<u8>, Error> {
    check_spirv(bytes).map_err(|problem| Error::in_source(source, problem))?;
    let tool = spirv_translator();
    let mut command = Command::new(tool.require(
        "install the Khronos SPIR-V translator, version 17 to 22 \
         (`pip install dpcpp-llvm-spirv` has one, as has conda-forge's `llvm-spirv-19`)",
    )?);
    // It cannot read from a pipe.
    let copy = tempfile::NamedTempFile::new()
        .and_then(|mut file| file.write_all(bytes).map(|()| file))
        .map_err(Error::in_scratch)?;
    command
        .args(["-r", "--spirv-target-env=SPV-IR", "-o", "-"])
        .arg(copy.path());
    let problem = "the SPIR-V is corrupt, or uses something that the translator cannot read";
    let bitcode = convert(source, &mut command, &[], problem)?;
    without_decorations(&bitcode)
        .map_err(|error| Error::in_source(source, format!("{problem}: {error}")))
}

/// The translator takes a file that is cut short for a smaller module, so check its framing.
fn check_spirv(bytes: &[u8]) -> Result<(), String> {
    let binary = Binary::read(bytes).map_err(|error| error.to_string())?;
    let (major, minor) = binary.version();
    if (major, minor) > NEWEST_SPIRV {
        let (known_major, known_minor) = NEWEST_SPIRV;
        return Err(format!(
            "it is SPIR-V {major}.{minor}, and the newest that can be read is {known_major}.{known_minor}"
        ));
    }
    // A source with no function can only have been cut before its first.
    if !binary
        .instructions()
        .any(|(opcode, _)| opcode == op::FUNCTION)
    {
        return Err(fusion_spirv::Error::CutShort.to_string());
    }
    Ok(())
}

/// The translator repeats each decoration as metadata, which LLVM's own backend aborts on.
fn without_decorations(bitcode: &[u8]) -> Result<Vec<u8>, fusion_llvm::Error> {
    let context = Context::new();
    let module = Module::parse(&context, "translated", bitcode)?;
    let keys = ["spirv.Decorations", "spirv.ParameterDecorations"]
        .map(|name| module.ir().metadata_key(name));
    let functions = module.functions().into_iter();
    let code = functions.flat_map(|function| {
        function
            .instructions()
            .into_iter()
            .chain([function.value()])
    });
    for value in code.chain(module.globals().into_iter().map(|global| global.value())) {
        keys.iter().for_each(|&key| value.attach(key, None));
    }
    Ok(module.to_bitcode())
}

/// Runs a reader. Once it has started, its failure or crash is the input's fault.
fn convert(
    source: &Source,
    command: &mut Command,
    bytes: &[u8],
    problem: &str,
) -> Result<Vec<u8>, Error> {
    Child::start(command)?
        .finish(bytes)
        .map_err(|error| Error::in_source(source, format!("{problem}: {error}")))
}
