//! Bad input gets its place, its cause and a mend, and leaves nothing behind.

use std::process::Command;

use crate::support::{Folder, KERNELS, Outcome, PLAN};

/// `kfuse fuse` refuses with status 2, and the folder stays as it was.
#[track_caller]
fn refused(folder: &Folder, options: &str, phrases: &[&str]) {
    let before = folder.list("");
    let arguments = format!("fuse plan.toml -o out {options}");
    folder.kfuse(arguments.trim_end()).fails(2, phrases);
    assert_eq!(folder.list(""), before);
}

#[test]
fn a_message_shows_its_place_and_a_mend() {
    let outcome = Folder::with("temporary", "temporery").kfuse("explain plan.toml");
    let expected = r#"error: unknown key `temporery`
   ╭─[plan.toml:7:36]
 6 │ x = { type = "f32", shape = ["n"], init = "iota" }
 7 │ t = { type = "f32", shape = ["n"], temporery = true }
   ·                                    ─────────
 8 │ y = { type = "f32", shape = ["n"] }
   ╰────
help: did you mean `temporary`?
"#;
    assert_eq!((outcome.status, &*outcome.stderr), (Some(2), expected));
}

#[test]
fn mistakes_in_a_plan_are_named() {
    let range = "global = [\"n\"]";
    let cases: [(&str, &str, &[&str]); 12] = [
        (
            "\"scale\"",
            "\"scael\"",
            &["`scael`", "`scale`", "plan.toml:"],
        ),
        (
            ", \"gain\"]",
            "]",
            &["launch 1", "`scale`", "2", "3", "plan.toml:"],
        ),
        (
            "\"x\", \"gain\"",
            "\"gain\", \"x\"",
            &["launch 1", "argument"],
        ),
        (
            "\"gain\"]",
            "\"gian\"]",
            &["`gian`", "`gain`", "plan.toml:13"],
        ),
        (range, "global = [-1]", &["plan.toml:12"]),
        (
            range,
            "global = [4294967296, 4294967296, 4294967296]",
            &["plan.toml:12"],
        ),
        (
            range,
            "global = [64]\nlocal = [48]",
            &["48", "64", "plan.toml:13"],
        ),
        (range, "global = [65]", &["launch 1", "`scale`"]),
        ("kernels.ll", "kernel.ll", &["kernel.ll", "cannot read"]),
        ("n = 64", "n\u{a0}= 64", &["U+00A0", "plan.toml:2"]),
        (
            "[[launch]]\nkernel = \"scale\"\nglobal = [\"n\"]\nargs = [\"y",
            "[launch]\nargs = [\"y",
            &["`[[launch]]`"],
        ),
        ("[buffers]", "[buffers", &["not valid TOML", "plan.toml:5"]),
    ];
    for (from, to, phrases) in cases {
        refused(&Folder::with(from, to), "", phrases);
    }
}

#[test]
fn a_very_long_line_is_not_printed() {
    let padded = format!("{}temporery", " ".repeat(100_000));
    let outcome = Folder::with("temporary", &padded).kfuse("explain plan.toml");
    assert!(outcome.stderr.len() < 200);
    outcome.fails(2, &["at plan.toml:7"]);
}

#[test]
fn mistakes_on_the_command_line_are_named() {
    let folder = Folder::new();
    refused(&folder, "--set m=3", &["`m`"]);
    refused(&folder, "--set n", &["--set"]);
    refused(&folder, "--target spriv", &["did you mean `spirv`"]);
    refused(&folder, "--arch sm_90", &["sm_90"]);
    for (arguments, phrase) in [
        ("run missing.toml", "cannot read `missing.toml`"),
        ("run kernels.ll", "is a source, not a plan"),
        ("run plan.toml --device gpu", "host, opencl[:N] or cuda[:N]"),
        ("run plan.toml --load nowhere", "`nowhere` is not a folder"),
        (
            "run plan.toml --save plan.toml",
            "`plan.toml` is not a folder",
        ),
        ("check plan.toml --tolerance nan", "not negative"),
    ] {
        folder.kfuse(arguments).fails(2, &[phrase]);
    }
}

#[test]
fn sources_that_cannot_be_used_are_named() {
    let cuda = KERNELS.replace("spirv64-unknown-unknown", "nvptx64-nvidia-cuda");
    let cases: [(&str, &[u8], &str); 5] = [
        ("other.ll", cuda.as_bytes(), "one target"),
        ("other.ll", b"define void @f( {", "line 1"),
        ("other.bc", b"BC\xc0\xde\x35\x14\0\0\x05\0\0\0", "bitcode"),
        ("other.spv", b"\x03\x02\x23\x07\0\x04\x01\0", "SPIR-V"),
        ("other.cl", b"kernel void f() { oops; }", "other.cl:1"),
    ];
    for (name, bytes, phrase) in cases {
        let folder = Folder::with("\"kernels.ll\"", &format!("\"kernels.ll\", \"{name}\""));
        folder.write(name, bytes);
        refused(&folder, "", &[name, phrase]);
    }
}

#[test]
fn data_of_another_type_or_shape_is_refused() {
    let folder = Folder::new();
    folder.kfuse("run plan.toml --save data").succeeds();
    let smaller = folder.kfuse("run plan.toml --load data --set n=32");
    smaller.fails(2, &["x.npy", "64", "32"]);
    folder.write("plan.toml", PLAN.replacen("f32", "i32", 1));
    let retyped = folder.kfuse("check plan.toml --load data");
    retyped.fails(2, &["x.npy", "f32", "i32"]);
}

#[test]
fn a_missing_tool_or_driver_is_not_the_users_fault() {
    let folder = Folder::with("kernels.ll", "kernels.cl");
    folder.write("kernels.cl", "");
    let mut fuse = folder.command("fuse plan.toml -o out");
    Outcome::of(fuse.env("KFUSE_CLANG", folder.path("none"))).fails(3, &["cannot find clang"]);
    folder
        .kfuse("run plan.toml --device cuda:999")
        .fails(3, &[]);
    folder
        .kfuse("run plan.toml --device opencl:999")
        .fails(3, &[]);
}

#[test]
fn the_output_never_replaces_an_input_or_a_foreign_file() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(".", folder.path("link")).unwrap();
    folder.write("a/plan.toml", "mine");
    folder.write("b/fused.spv", "mine");
    folder.kfuse("fuse plan.toml -o c --emit llvm").succeeds();
    for (arguments, phrase) in [
        ("plan.toml -o .", "is an input"),
        ("plan.toml -o link", "is an input"),
        ("c/plan.toml -o c", "is an input"),
        ("plan.toml -o a", "kfuse did not write it"),
        ("plan.toml -o b", "kfuse did not write it"),
        ("plan.toml -o kernels.ll", "is not a folder"),
    ] {
        folder
            .kfuse(&format!("fuse {arguments}"))
            .fails(2, &[phrase, "-o"]);
    }
    assert_eq!(folder.text("plan.toml"), PLAN);
    assert_eq!(
        [folder.text("a/plan.toml"), folder.text("b/fused.spv")],
        ["mine"; 2]
    );
    assert_eq!(folder.list("b"), ["fused.spv"]);
}

#[test]
fn saving_never_replaces_the_data_that_was_read() {
    let folder = Folder::new();
    folder.kfuse("run plan.toml --save data").succeeds();
    folder.kfuse("run plan.toml --save data").succeeds();
    let phrases = ["x.npy` is an input", "--save"];
    folder
        .kfuse("run plan.toml --load ./data --save data")
        .fails(2, &phrases);
    folder.write(
        "plan.toml",
        PLAN.replace("init = \"iota\"", "file = \"data/x.npy\""),
    );
    folder.kfuse("run plan.toml --save data").fails(2, &phrases);
}

#[test]
fn a_write_that_fails_leaves_no_half_written_folder() {
    let folder = Folder::new();
    folder.kfuse("fuse plan.toml -o old --emit llvm").succeeds();
    let before = (
        folder.list(""),
        folder.list("old"),
        folder.text("old/plan.toml"),
    );
    let commands = [
        "fuse plan.toml --emit llvm --set n=8 -o",
        "run plan.toml --save",
    ];
    for arguments in commands
        .map(|it| ["old", "new/inner"].map(|to| format!("{it} {to}")))
        .concat()
    {
        // With no room in any file, writing fails as it does on a full disk.
        let script = format!(r#"trap "" XFSZ; ulimit -f 0; exec "$0" {arguments} --no-cache"#);
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_kfuse")]);
        Outcome::of(command.current_dir(folder.path(""))).fails(3, &["cannot write"]);
    }
    let after = (
        folder.list(""),
        folder.list("old"),
        folder.text("old/plan.toml"),
    );
    assert_eq!(before, after);
}

#[test]
fn a_kernel_that_goes_wrong_on_the_host_is_shown_with_its_launch() {
    let spinning = Folder::with("\"scale\"", "\"spin\"");
    let outcome = spinning.kfuse("run plan.toml --time-limit 0.05");
    outcome.fails(2, &["launch 1 (`spin`)", "time", "plan.toml:"]);

    let wild = Folder::with("\"scale\"", "\"gather\"");
    wild.write(
        "plan.toml",
        wild.text("plan.toml").replace("\"iota\"", "1e9"),
    );
    wild.kfuse("check plan.toml")
        .fails(2, &["launch 1 (`gather`)", "plan.toml:"]);
}

#[test]
fn check_counts_launches_as_the_plan_does() {
    let external = "[[launch]]\nexternal = \"blas\"\nreads = [\"x\", \"y\"]\n\n[[launch]]";
    let plan = PLAN
        .replacen("scale", "gather", 1)
        .replace("\"iota\"", "100");
    let folder = Folder::new();
    folder.write("plan.toml", plan.replacen("[[launch]]", external, 1));
    let phrases = ["launch 2 (`gather`)", "out of bounds", "plan.toml:14"];
    folder.kfuse("check plan.toml").fails(2, &phrases);
}

#[test]
fn the_library_names_the_file_and_the_line() {
    let folder = Folder::with("temporary", "temporery");
    let error = kfuse::Plan::read(&folder.path("plan.toml"), &[]).unwrap_err();
    let expected = "plan.toml:7: unknown key `temporery` (did you mean `temporary`?)";
    assert!(kfuse::Error::from(error).to_string().ends_with(expected));
}
