//! The headers that CUDA and HIP sources expect: the vendor's if installed, or else our prelude.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use fusion_core::{Language, Tool};

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../prelude/", $name)))),*] };
}

const PRELUDE: &[(&str, &str)] = embedded! {
    "atomics.h" "bf16.h" "bits.h" "constants.h" "cuda_sdk.h" "extremes.h" "fp16.h" "groups.h"
    "hints.h" "hip_sdk.h" "indices.h" "kernel_attributes.h" "libdevice.h" "math.h" "memory.h"
    "ockl.h" "pipeline.h" "prelude.h" "qualifiers.h" "runtime.h" "scopes.h" "sdk_atomics.h" "small_float.h"
    "standalone.h" "support.h" "vectors.h" "warp.h"
};

/// The SDKs' headers that each header of the prelude stands in for.
const STAND_INS: &[(&str, &[&str])] = &[
    (
        "prelude.h",
        &[
            "builtin_types.h",
            "cuda.h",
            "cuda_profiler_api.h",
            "cuda_runtime.h",
            "cuda_runtime_api.h",
            "device_atomic_functions.h",
            "device_functions.h",
            "device_launch_parameters.h",
            "driver_types.h",
            "math_functions.h",
            "vector_functions.h",
            "vector_types.h",
            "hip/hip_runtime.h",
            "hip/hip_runtime_api.h",
            "hip/hip_vector_types.h",
        ],
    ),
    ("fp16.h", &["cuda_fp16.h", "hip/hip_fp16.h"]),
    ("bf16.h", &["cuda_bf16.h", "hip/hip_bf16.h"]),
    (
        "groups.h",
        &[
            "cooperative_groups.h",
            "cooperative_groups/reduce.h",
            "cooperative_groups/scan.h",
            "hip/hip_cooperative_groups.h",
        ],
    ),
    ("constants.h", &["math_constants.h"]),
    (
        "pipeline.h",
        &["cuda_pipeline.h", "cuda_pipeline_primitives.h"],
    ),
];

/// The include folder of a language's SDK.
pub(crate) fn sdk(language: Language) -> Tool {
    let (name, variables, usual, witness): (_, &[_], &[_], _) = match language {
        Language::Hip => (
            "hip-headers",
            &["HIP_PATH", "ROCM_PATH"],
            &["/opt/rocm"],
            "hip/hip_version.h",
        ),
        _ => (
            "cuda-headers",
            &["CUDA_PATH", "CUDA_HOME"],
            &["/usr/local/cuda", "/opt/cuda"],
            "crt/host_runtime.h",
        ),
    };
    let roots = variables
        .iter()
        .filter_map(env::var_os)
        .map(PathBuf::from)
        .chain(usual.iter().map(PathBuf::from));
    let for_machine = format!("targets/{}-linux/include", env::consts::ARCH);
    let folders = roots.flat_map(|root| [root.join("include"), root.join(&for_machine)]);
    let purpose = "the vendor's headers, in place of kfuse's small prelude";
    Tool::among(
        name,
        purpose,
        folders.filter(|folder| folder.join(witness).is_file()),
    )
}

/// What a user should know when a source does not compile against these headers.
pub(crate) fn advice(sdk: &Tool) -> String {
    let variable = sdk.variable();
    match &sdk.path {
        Some(folder) => format!(
            "the SDK's headers in {} were used; {variable}=none uses kfuse's own prelude",
            folder.display()
        ),
        None => format!(
            "no SDK was found, so kfuse's small prelude was used; {variable} names an SDK's include folder"
        ),
    }
}

/// The flag for a folder of system headers.
pub(crate) fn flag_for(folder: &Path) -> &'static str {
    // Ahead of the C++ library, the C library's own folder would break `#include_next`.
    match folder.canonicalize() {
        Ok(folder) if folder == Path::new("/usr/include") => "-idirafter",
        _ => "-isystem",
    }
}

/// Writes the prelude under `scratch`, and gives the arguments that make clang use it or the SDK.
pub(crate) fn arguments(
    language: Language,
    sdk: &Tool,
    scratch: &Path,
) -> io::Result<Vec<OsString>> {
    let write = |name: &str, text: &str| {
        let path = scratch.join(name);
        fs::create_dir_all(path.parent().unwrap_or(scratch))?;
        fs::write(path, text)
    };
    for (name, text) in PRELUDE {
        write(&format!("prelude/{name}"), text)?;
    }
    let joined = |parts: &[&dyn AsRef<std::ffi::OsStr>]| {
        parts.iter().map(|part| part.as_ref()).collect::<OsString>()
    };
    let mut arguments = vec![joined(&[&"-ffile-prefix-map=", &scratch, &"=kfuse"])];
    let first = if let Some(folder) = &sdk.path {
        // clang's wrapper includes this header of cuRAND, which many installations lack.
        write("sdk/curand_mtgp32_kernel.h", "")?;
        let folder = std::path::absolute(folder)?;
        let flag = flag_for(&folder);
        arguments.extend([folder.join("cccl"), folder].map(|folder| joined(&[&flag, &folder])));
        arguments.push(joined(&[&"-idirafter", &scratch, &"/sdk"]));
        if language == Language::Hip {
            "hip_sdk.h"
        } else {
            "cuda_sdk.h"
        }
    } else {
        for (ours, theirs) in STAND_INS {
            for name in *theirs {
                let up = "../".repeat(name.split('/').count());
                write(
                    &format!("sdk/{name}"),
                    &format!("#include \"{up}prelude/{ours}\"\n"),
                )?;
            }
        }
        arguments.push(joined(&[&"-isystem", &scratch, &"/sdk"]));
        "prelude.h"
    };
    arguments.push(joined(&[&"--include=", &scratch, &"/prelude/", &first]));
    Ok(arguments)
}
