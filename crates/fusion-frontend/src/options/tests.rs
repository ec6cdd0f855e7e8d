use std::fs;

use super::*;

/// The options of a CUDA file `k.cu`, which `|` separates.
fn parse(line: &str) -> Result<Options, String> {
    let words = line.split('|').map(str::to_owned).collect();
    Parser::run(&Source::from_file_with("k.cu", words).unwrap())
}

#[track_caller]
fn arguments(line: &str) -> String {
    let arguments = parse(line).unwrap().arguments;
    arguments.join("|".as_ref()).into_string().unwrap()
}

#[test]
fn every_spelling_of_a_value_gives_one_argument() {
    for line in [
        "-DN=a + b",
        "-D N=a + b",
        "-D|N=a + b",
        "--define-macro=N=a + b",
        "-Xcompiler|-D'N=a + b'",
        "-Xarch_device|-DN=a + b",
    ] {
        assert_eq!(arguments(line), "-DN=a + b", "{line}");
    }
}

#[test]
fn the_command_lines_of_build_systems_are_understood() {
    for (line, wanted, archs) in [
        (
            "-forward-unknown-to-host-compiler|-ccbin=/usr/bin/g++|-DA|-O3|-std=c++17|\
             --generate-code=arch=compute_80,code=[compute_80,sm_80]|-Xcompiler=-fPIC|-Wall|\
             -Werror|-mavx2|-MD|-MT|k.o|-MF|k.o.d|-x|cu|-rdc=true|-c|/src/k.cu|-o|k.o",
            "-DA|-std=c++17",
            "sm_80",
        ),
        (
            "-gencode|arch=compute_70,code=\\\"sm_70,compute_70\\\"|-gencode=code=sm_90a,arch=compute_90a|\
             -Xcudafe|--diag_suppress=177,--display_error_number|--threads|4|-t0|-O|3|-m64|-G|\
             -Xcompiler|,\"-fPIC\",\"-g\"|-Werror|all-warnings|-Werror=cross-execution-space-call|\
             --Werror|reorder|-diag-suppress|177,550|-lineinfo|-lcudart|-L/lib|-Xfatbin|-compress-all",
            "",
            "sm_70 sm_90a",
        ),
        (
            "-arch|compute_80|-code|sm_80,sm_86|-Xptxas|-v,-O3|-Xptxas=-dlcm=ca -warn-spills|\
             --fmad=false|--expt-extended-lambda|-Wall|-Werror",
            "-ffp-contract=off|-D__CUDACC_EXTENDED_LAMBDA__|-Wall|-Werror",
            "sm_80",
        ),
        (
            "--offload-arch=gfx90a,gfx942|-fno-gpu-rdc|-mllvm|-amdgpu-function-calls=false|\
             --rocm-path=/opt/rocm|-fvisibility=hidden|-Xarch_host|-ffast-math|-xhip",
            "",
            "gfx90a gfx942",
        ),
    ] {
        assert_eq!(arguments(line), wanted, "{line}");
        assert_eq!(parse(line).unwrap().archs.join(" "), archs, "{line}");
    }
}

#[test]
fn of_the_host_compilers_options_only_what_reaches_device_code_counts() {
    for (line, wanted) in [
        ("-Xcompiler=-fPIC,-DA=1 -ffast-math -UB", "-DA=1|-UB"),
        ("-Xcompiler|-I|-Xcompiler|/a", "-I/a"),
        ("-Xcompiler=-imacros,/a.h", "-imacros/a.h"),
        ("-Xcompiler=-fno-signed-char", "-funsigned-char"),
        ("-Xarch_host|-DA", ""),
        (
            "--compiler-options|\"-O2 -funsigned-char\"",
            "-funsigned-char",
        ),
        (
            "-ffast-math|-ffp-contract=off",
            "-ffast-math|-ffp-contract=off",
        ),
        (
            "-ffast-math|-ffp-contract=off|-Wp,-DA|-fmad=true|-forward-unknown-to-host-compiler",
            "-ffp-contract=fast|-DA",
        ),
    ] {
        assert_eq!(arguments(line), wanted, "{line}");
    }
}

#[test]
fn a_list_of_macros_is_told_from_a_macro_with_commas() {
    for (line, wanted) in [
        ("-DA=1,B=2", "-DA=1|-DB=2"),
        ("-DA,B=2", "-DA|-DB=2"),
        ("-DT=int,float", "-DT=int,float"),
        ("-DA=1,B|-forward-unknown-opts", "-DA=1|-DB"),
        ("-DT=int\\,float|-forward-unknown-opts", "-DT=int,float"),
        ("-DSTART=i=0,j=0", "-DSTART=i=0,j=0"),
        ("-DPAIR=1,n==2", "-DPAIR=1,n==2"),
        ("-DF(a,b)=g(a,b=1)", "-DF(a,b)=g(a,b=1)"),
        ("-DS=\"a,b=c\"", "-DS=\"a,b=c\""),
    ] {
        assert_eq!(arguments(line), wanted, "{line}");
    }
}

/// Each of these lines was accepted by the first release.
#[test]
fn released_options_keep_their_meaning() {
    let here = std::env::current_dir().unwrap();
    for (line, wanted) in [
        ("-Xptxas|-v,-maxntid=64|-Xptxas=-opt-fp-atomics", ""),
        ("--ptxas-options=--preserve-relocs -O|-Xptxas|-dlcm=cg", ""),
        ("--fmad=false|-Xptxas|--fmad=true", "-ffp-contract=off"),
        ("-Xcompiler|-fPIC,-fshort-enums,-fpack-struct=1", ""),
        ("--compiler-options=-m32|-Xcompiler|-xHost", ""),
        ("-Xcompiler=-Iinclude", "-I./include"),
        ("-Xcompiler|-include,a.h", "--include=./a.h"),
        ("-I/,/usr,b", "-I/|-I/usr|-I./b"),
        ("-I/no,such", "-I/no,such"),
        ("--prec-div=1|-prec-sqrt|0|-rdc=true|-code=sm_80", ""),
        (
            "--ftz=false|-fgpu-flush-denormals-to-zero",
            "-fgpu-flush-denormals-to-zero",
        ),
    ] {
        let wanted = wanted.replace("./", &format!("{}/", here.display()));
        assert_eq!(arguments(line), wanted, "{line}");
    }
}

#[test]
fn a_limit_on_registers_is_found_in_every_spelling() {
    for line in [
        "-maxrregcount=64",
        "--maxrregcount|64",
        "-Xptxas|-v,--maxrregcount=64",
        "-Xptxas|-maxrregcount|-Xptxas|64",
        "-cl-nv-maxrregcount=64",
    ] {
        assert_eq!(parse(line).unwrap().adjustments.registers, Some(64));
    }
    assert_eq!(
        parse("-maxrregcount=0").unwrap().adjustments.registers,
        None
    );
}

#[test]
fn what_could_load_code_or_would_be_lost_is_refused_by_name() {
    for (line, named) in [
        ("-Xclang", "-Xclang"),
        ("-fplugin=a.so", "-fplugin"),
        ("-fpass-plugin=a.so", "-fpass-plugin"),
        ("-Wp,-MD,a", "-Wp"),
        ("@options", "@options"),
        ("-D@options", "@options"),
        ("-std=@options", "@options"),
        ("--config=a", "--config"),
        ("-B.", "-B."),
        ("-mllvm|-load=a.so", "-load"),
        ("-save-temps", "-save-temps"),
        ("-include-pch", "-include-pch"),
        ("other.cu", "other.cu"),
        ("-D", "needs a value"),
        ("-o|-ftz=true", "-ftz=true"),
        ("-DA=1 -DB=2", "several options"),
        ("-o k.o -ftz=true", "several options"),
        ("-x|c++", "c++"),
        ("-m32", "-m32"),
        ("-Ofast", "-Ofast"),
        ("-prec-div=maybe", "maybe"),
        ("-ldir|/a", "-ldir"),
        ("-Xcudafe|--unsigned_chars", "--unsigned_chars"),
        ("-Xcompiler|@missing.rsp", "missing.rsp"),
        ("-forward-unknown-opts|--default-device", "--default-device"),
    ] {
        let problem = parse(line).expect_err(line);
        assert!(problem.contains(named), "{line}: {problem}");
    }
    assert!(arguments("-include|@options").starts_with("--include=/"));
}

#[test]
fn a_file_of_options_stands_for_its_words() {
    let folder = tempfile::tempdir().unwrap();
    let [outer, inner] = ["outer.rsp", "inner.rsp"].map(|name| folder.path().join(name));
    fs::write(&outer, "-DB=\"a b\"\r\n-optf inner.rsp -DD").unwrap();
    fs::write(&inner, "-I\"in c\"").unwrap();
    let line = format!("-DA|--options-file|{}|-DE", outer.display());
    let wanted = format!("-DA|-DB=a b|-I{}/in c|-DD|-DE", folder.path().display());
    assert_eq!(arguments(&line), wanted);
    assert_eq!(parse(&line).unwrap().files, [outer, inner.clone()]);
    let for_host = format!("-Xcompiler|@{}", inner.display());
    assert!(arguments(&for_host).ends_with("/in c"));

    for (text, problem) in [
        ("-optf outer.rsp", "more than 64"),
        ("-optf missing.rsp", "missing.rsp` cannot be read"),
        ("-fplugin=a.so", "not accepted"),
        ("-x hip", "does not suit"),
    ] {
        fs::write(&inner, text).unwrap();
        assert!(parse(&line).unwrap_err().contains(problem), "{text}");
    }
}
