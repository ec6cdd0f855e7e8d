//! Where NVIDIA's CUDA toolkit may be installed.

use std::env;
use std::path::PathBuf;

use fusion_core::Tool;

/// The folders that may hold a toolkit, the likeliest first.
pub(crate) fn folders() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_PATH", "CUDA_HOME"]
        .into_iter()
        .filter_map(env::var_os);
    let ptxas = Tool::program("ptxas", "")
        .path
        .and_then(|it| it.canonicalize().ok());
    let beside_ptxas = ptxas.and_then(|it| Some(it.ancestors().nth(2)?.to_owned()));
    let downloaded = std::iter::once_with(fusion_tools::download_prefixes)
        .flatten()
        .flat_map(|prefix| {
            let pythons = fusion_tools::folders_in(&prefix.join("lib")).into_iter();
            pythons
                .map(|it| it.join("site-packages/nvidia/cuda_nvcc"))
                .chain([prefix])
        });
    (named.map(PathBuf::from).chain(beside_ptxas))
        .chain(["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"].map(PathBuf::from))
        .chain(downloaded)
}
