//! The options that are known. A list is a string of words.

/// What becomes of an option's value.
#[derive(Clone, Copy)]
pub(super) enum Use {
    /// `NAME` or `NAME=TEXT`, after this flag.
    Macro(&'static str),
    /// A path, after this flag.
    Path(&'static str),
    /// A folder to search after those of `-I`.
    SystemFolder,
    /// A file of more options.
    OptionsFile,
    /// A plain word, after this flag.
    Word(&'static str),
    /// The source's language.
    Language,
    /// `true` or `false`: whether a product and a sum may become one operation.
    Contraction,
    /// The same for `ptxas`, which cannot contract what the compiler has kept apart.
    LateContraction,
    /// `true` or `false`: whether denormals become zero.
    Flushing,
    /// `true` or `false`: whether a division is correctly rounded.
    PreciseDivision,
    /// `true` or `false`: whether a square root is correctly rounded.
    PreciseRoot,
    /// The most registers that a thread may have on an NVIDIA card.
    Registers,
    /// Architectures, any of which will do unless the caller names one.
    Arch,
    /// One more of those, as in nvcc's `arch=compute_80,code=sm_80`.
    Alternative,
    /// AMD's code object version, to use unless the caller names one.
    CodeObjectVersion,
    /// A list of options for the host's compiler.
    ForHost,
    /// A list of options for `ptxas`.
    ForAssembler,
    /// An option for the device alone.
    ForDevice,
    /// A list that changes nothing if each of its options starts in one of these ways.
    Harmless(&'static str),
    /// A list for a stage that kfuse does not have.
    Elsewhere,
    /// A number that changes nothing.
    Count,
    /// One of these words, none of which changes anything.
    OneOf(&'static str),
    /// It is about host code or the build, or about a stage that kfuse does its own way.
    Nothing,
    /// It would change the code, in a way that kfuse cannot.
    Refused(&'static str),
}

/// Flags with a value, which follows after `=` or a space, or as the next option.
pub(super) type Table = [(&'static str, Use)];

/// The flags whose value may also follow at once.
pub(super) const GLUED: &str = "-D -U -I -isystem -iquote -idirafter -x -t -l -L -O";

/// These reach device code from the host's compiler too, since nvcc has that preprocess it.
pub(super) const PREPROCESSOR: &Table = &[
    ("-D --define-macro", Use::Macro("-D")),
    ("-U --undefine-macro", Use::Macro("-U")),
    ("-I --include-path -iquote", Use::Path("-I")),
    ("-isystem --system-include", Use::SystemFolder),
    ("-idirafter", Use::Path("-idirafter")),
    ("-imacros", Use::Path("-imacros")),
    ("-include --pre-include", Use::Path("--include=")),
];

pub(super) const WITH_VALUE: &Table = &[
    ("-optf --options-file", Use::OptionsFile),
    ("-x --x", Use::Language),
    ("-std --std", Use::Word("-std=")),
    ("-cl-std", Use::Word("-cl-std=")),
    ("-cl-ext", Use::Word("-Xclang=-cl-ext=")),
    ("-ffp-contract", Use::Word("-ffp-contract=")),
    (
        "-ftemplate-depth --ftemplate-depth",
        Use::Word("-ftemplate-depth="),
    ),
    (
        "--gpu-max-threads-per-block",
        Use::Word("--gpu-max-threads-per-block="),
    ),
    ("-fmad --fmad", Use::Contraction),
    ("-ftz --ftz", Use::Flushing),
    ("-prec-div --prec-div", Use::PreciseDivision),
    ("-prec-sqrt --prec-sqrt", Use::PreciseRoot),
    (
        "-maxrregcount --maxrregcount -cl-nv-maxrregcount",
        Use::Registers,
    ),
    (
        "-arch --gpu-architecture --offload-arch --cuda-gpu-arch --amdgpu-target",
        Use::Arch,
    ),
    ("-gencode --generate-code", Use::Alternative),
    ("-mcode-object-version", Use::CodeObjectVersion),
    ("-Xcompiler --compiler-options", Use::ForHost),
    ("-Xptxas --ptxas-options -Xcuda-ptxas", Use::ForAssembler),
    ("-Xarch_device", Use::ForDevice),
    (
        "-Xcudafe --cudafe-options",
        Use::Harmless("--diag_ --diag- --display_error_number --promote_warnings --no_warnings -w"),
    ),
    ("-Xcicc -Xnvvm", Use::Harmless("-O")),
    (
        "-mllvm",
        Use::Harmless("-amdgpu-early-inline-all -amdgpu-function-calls"),
    ),
    (
        "-Xlinker --linker-options -Xnvlink --nvlink-options -Xfatbin --fatbin-options \
         -Xarchive --archive-options -Xarch_host",
        Use::Elsewhere,
    ),
    (
        "-t --threads -O --optimize -split-compile --split-compile -split-compile-extended \
         --split-compile-extended -ftemplate-backtrace-limit --ftemplate-backtrace-limit \
         -ferror-limit -parallel-jobs",
        Use::Count,
    ),
    ("-m --machine", Use::OneOf("64")),
    (
        "-ldir --libdevice-directory",
        Use::Refused("KFUSE_LIBDEVICE names the library to use"),
    ),
    (
        "-code --gpu-code -rdc --relocatable-device-code -o --output-file -odir --output-directory \
         -MF --dependency-output -MT --dependency-target-name -MQ -ccbin --compiler-bindir \
         -cudart --cudart -cudadevrt --cudadevrt -l --library -L --library-path \
         -diag-suppress --diag-suppress -diag-warn --diag-warn -diag-error --diag-error --Werror \
         -default-stream --default-stream -fgpu-default-stream -keep-dir --keep-dir -time --time \
         -dopt --dopt -Ofc --Ofast-compile -opt-info --optimization-info -target-dir \
         --target-directory -compress-mode --compress-mode -frandom-seed --frandom-seed \
         -static-global-template-stub --static-global-template-stub \
         -device-entity-has-hidden-visibility --device-entity-has-hidden-visibility \
         --cuda-path --rocm-path --hip-path --hip-device-lib-path --rocm-device-lib-path",
        Use::Nothing,
    ),
];

/// Options that clang takes as they are.
pub(super) const PASSED: &str = "-w -cl-single-precision-constant -cl-denorms-are-zero \
    -cl-fp32-correctly-rounded-divide-sqrt -cl-mad-enable -cl-no-signed-zeros \
    -cl-unsafe-math-optimizations -cl-finite-math-only -cl-fast-relaxed-math -cl-strict-aliasing \
    -cl-uniform-work-group-size -cl-kernel-arg-info -ffast-math -fno-fast-math \
    -funsafe-math-optimizations -ffinite-math-only -fno-finite-math-only -fno-signed-zeros \
    -freciprocal-math -fno-math-errno -fstrict-aliasing -fno-strict-aliasing -fwrapv \
    -fsigned-char -funsigned-char \
    -fgpu-approx-transcendentals -fno-gpu-approx-transcendentals \
    -fhip-fp32-correctly-rounded-divide-sqrt -fno-hip-fp32-correctly-rounded-divide-sqrt \
    -munsafe-fp-atomics -mno-unsafe-fp-atomics -mwavefrontsize64 -mno-wavefrontsize64 -mcumode \
    -mno-cumode -mtgsplit -mno-tgsplit";

/// Options for what clang always allows, each with the macro by which a source can tell.
pub(super) const DEFINING: [(&str, &str); 2] = [
    (
        "--extended-lambda -extended-lambda --expt-extended-lambda -expt-extended-lambda",
        "-D__CUDACC_EXTENDED_LAMBDA__",
    ),
    (
        "--expt-relaxed-constexpr -expt-relaxed-constexpr",
        "-D__CUDACC_RELAXED_CONSTEXPR__",
    ),
];

/// Clang's words for `-ftz=true` and `-ftz=false`.
pub(super) const FLUSHING: [&str; 2] = [
    "-fgpu-flush-denormals-to-zero",
    "-fno-gpu-flush-denormals-to-zero",
];

pub(super) const FAST_MATH: &str = "--use_fast_math -use_fast_math";

/// Options that change nothing that a kernel computes. `-restrict` only promises what kfuse proves.
pub(super) const IGNORED: &str = "-Os -Oz -Og -g -g0 -g1 -g2 -g3 --debug -G --device-debug -c \
    --compile -dc --device-c -dw --device-w -ptx --ptx -cubin --cubin -fatbin --fatbin -shared \
    --shared -dlto --dlink-time-opt -ewp --extensible-whole-program -m64 -MD -MMD -MP \
    --generate-dependencies-with-compile --generate-nonsystem-dependencies-with-compile \
    --generate-dependency-targets -lineinfo --generate-line-info -src-in-ptx --source-in-ptx \
    -res-usage --resource-usage -v --verbose -keep --keep -objtemp --objdir-as-tempdir \
    -restrict --restrict -extra-device-vectorization --extra-device-vectorization \
    -device-int128 --device-int128 -allow-unsupported-compiler --allow-unsupported-compiler \
    -forward-unknown-to-host-linker --forward-unknown-to-host-linker -noeh --no-exceptions \
    -no-compress --no-compress --disable-warnings -err-no --display-error-number -no-err-no \
    --no-display-error-number --cuda-device-only --offload-device-only --offload-compress \
    --hip-link -fgpu-rdc -fno-gpu-rdc -fhip-new-launch-api -fPIC -fpic -fPIE -fpie -pthread -pipe \
    -pedantic -fopenmp -fexceptions -fno-exceptions -frtti -fno-rtti -ffunction-sections \
    -fdata-sections -fno-omit-frame-pointer -fcolor-diagnostics -march=native -cl-opt-disable \
    -cl-no-subgroup-ifp";

/// The starts of more such options. The first three are OpenCL drivers' own tuning.
pub(super) const IGNORED_FAMILIES: &str = "-cl-nv- -cl-intel- -qcom- --W -Wl, -Wa, -ggdb -gdwarf \
    -gline-tables-only -fvisibility -fstack-protector -fdiagnostics- -march=x86-64 -mtune= -Rpass";

/// What nvcc's `-Werror` takes, where clang's takes nothing.
pub(super) const WARNING_KINDS: &str = "all-warnings cross-execution-space-call reorder \
    default-stream-launch missing-launch-bounds ext-lambda-captures-this deprecated-declarations";

/// With one of these, nvcc hands what it does not know to the host's compiler.
pub(super) const FORWARDING: &str = "-forward-unknown-to-host-compiler \
    --forward-unknown-to-host-compiler -forward-unknown-opts --forward-unknown-opts";

/// The starts of the options that it then hands on, and those among them to read as usual.
pub(super) const FORWARDED: &str =
    "-f -m -W -Ofast -gsplit-dwarf -gz -pedantic -pg -rdynamic --coverage --param= --sysroot=";
pub(super) const NOT_FORWARDED: &str =
    "-fmad -ftz -ftemplate- -frandom-seed -fdevice- -maxrregcount -Wl, -Wa,";

/// The options of the host's compiler that nvcc applies to device code, each with clang's.
pub(super) const HOST_PASSED: [(&str, &str); 2] = [
    ("-fsigned-char -fno-unsigned-char", "-fsigned-char"),
    ("-funsigned-char -fno-signed-char", "-funsigned-char"),
];

/// The options of `ptxas` that PTX can state.
pub(super) const ASSEMBLER: &Table = &[
    ("-maxrregcount --maxrregcount", Use::Registers),
    ("-fmad --fmad", Use::LateContraction),
];
