//! What one launch stores is ordinary bits to the next, and no launch changes another's results.

use kfuse::Emit;
use kfuse::host::{Host, Mode};
use kfuse::runtime::OpenCl;

use super::{Program, run};
use crate::support::assert_has;

const TARGETS: [&str; 3] = ["spirv", "nvptx", "amdgcn"];

/// `t = FIRST`, `z = 7` and `y = SECOND` must become one launch, and give `y` this value. Both may use
/// `x`, which is read from memory, `c`, which a fill has just set to the same, and the argument `n`.
struct Chain<'a> {
    first: &'a str,
    second: &'a str,
    value: i32,
    options: &'a str,
}

impl<'a> Chain<'a> {
    fn new(first: &'a str, second: &'a str, value: i32) -> Self {
        Self {
            first,
            second,
            value,
            options: "",
        }
    }

    fn program(&self, ending: &str, heading: &str) -> Program {
        let Self {
            first,
            second,
            value,
            options,
        } = self;
        let source = format!(
            "{heading}
            KERNEL first(INTS out, INTS xs, INTS cs, int n) {{ int x = xs[I], c = cs[I], t; {first}; out[I] = t; }}
            KERNEL mark(INTS z) {{ z[I] = 7; }}
            KERNEL second(INTS out, INTS ts, INTS xs, INTS cs, INTS z, int n) {{
                int x = xs[I], c = cs[I], t = ts[I], y = z[I]; {second}; if (y != 7) out[I] = y;
            }}"
        );
        let name = format!("k.{ending}");
        let plan = format!(
            r#"sources = [{{ path = "{name}", options = [{options}] }}]
            launch = [
                {{ fill = "c", value = {value} }},
                {{ kernel = "first", global = 64, local = 64, args = ["t", "x", "c", {value}] }},
                {{ kernel = "mark", global = 64, local = 64, args = ["z"] }},
                {{ kernel = "second", global = 64, local = 64, args = ["y", "t", "x", "c", "z", {value}] }},
            ]
            [buffers]
            x = {{ type = "i32", shape = 64, init = {value} }}
            c = {{ type = "i32", shape = 64, temporary = true }}
            t = {{ type = "i32", shape = 64, temporary = true }}
            y = {{ type = "i32", shape = 64, init = -7 }}
            z = {{ type = "i32", shape = 64, init = -7 }}"#
        );
        Program::new(&[(&name, &source)], &plan)
    }

    fn opencl(&self) -> Program {
        let heading =
            "#define KERNEL kernel void\n#define INTS global int *\n#define I get_global_id(0)";
        self.program("cl", heading)
    }

    fn cxx(&self, ending: &str) -> Program {
        let heading = "#define KERNEL extern \"C\" __global__ void\n#define INTS int *\n#define I threadIdx.x";
        self.program(ending, heading)
    }

    /// On the optimizing `host`, which acts on any poison that is left.
    #[track_caller]
    fn gives_on(&self, program: &Program, target: &str, y: i32) {
        let fused = program.fuse(target, Emit::Llvm).unwrap();
        assert_eq!(fused.plan.launches().count(), 1);
        let found = run(&fused.plan, &Host::new(Mode::Fast), &["y", "z"]);
        assert_eq!(found, [y, 7], "{}; {} on {target}", self.first, self.second);
    }

    /// On the OpenCL driver, whose compiler sees the fused kernel too.
    fn on_driver(&self) -> Vec<i32> {
        let fused = self.opencl().fuse("spirv", Emit::Native).unwrap();
        run(&fused.plan, &OpenCl::open(0).unwrap(), &["y", "z"])
    }

    #[track_caller]
    fn gives(&self, y: i32) {
        let program = self.opencl();
        TARGETS
            .iter()
            .for_each(|target| self.gives_on(&program, target, y));
        assert_eq!(self.on_driver(), [y, 7], "{}; {}", self.first, self.second);
    }
}

#[test]
fn signed_arithmetic_wraps() {
    Chain::new("t = x + 1", "y = t < x", i32::MAX).gives(1);
    Chain::new("t = x * 2", "y = t / 2", 1 << 30).gives(-1 << 30);
    Chain::new("t = -x", "y = t < 0 && x < 0", i32::MIN).gives(1);
    // Neither operand is from memory here, and the range shows that the product does not fit.
    Chain::new("t = (int)(I % 8 + 2) * n", "y = t < 0", 1 << 30).gives(1);
    Chain::new(
        "t = 0; for (int i = 0; i < x % 5; i++) t += n",
        "y = t < 0",
        i32::MAX,
    )
    .gives(1);
}

#[test]
fn a_division_by_zero_stays_in_its_launch() {
    Chain::new("t = 5", "y = ((t / c) & 0) + 3", 0).gives(3);
    Chain::new("t = 5 % n", "y = (t | -1) + 4", 0).gives(3);
    // That the first divides by `x` says nothing about `x`.
    Chain::new("t = 100u / x", "y = x ? t : 3", 0).gives(3);
    Chain::new("t = ((int2)(9) / (int2)(c, 3)).y", "y = t", 0).gives(3);
    Chain::new("t = INT_MIN", "y = t / c + t % n", -1).gives(i32::MIN);
}

#[test]
fn a_division_by_zero_gives_what_it_gives_unfused() {
    let chain = Chain::new("t = 5", "y = t / c * 10 + t % c", 0);
    let program = chain.opencl();
    for (target, y) in [("spirv", 50), ("nvptx", -11), ("amdgcn", 50)] {
        chain.gives_on(&program, target, y);
        assert_eq!(program.as_written(target, "y"), y);
    }
}

#[test]
fn a_long_shift_is_clamped_by_ptx_and_masked_by_amdgcn() {
    for (first, second, value, ptx, amd) in [
        ("t = 1 << x", "y = t == 0", 32, 1, 0),
        ("t = 64u >> c", "y = t", 33, 0, 32),
        ("t = -64 >> n", "y = t", 33, -1, -32),
    ] {
        let chain = Chain::new(first, second, value);
        for (ending, target, y) in [("cu", "nvptx", ptx), ("hip", "amdgcn", amd)] {
            let program = chain.cxx(ending);
            chain.gives_on(&program, target, y);
            assert_eq!(program.as_written(target, "y"), y);
        }
    }
}

#[test]
fn a_float_that_does_not_fit_is_converted_by_the_device() {
    let huge = 1e30f32.to_bits() as i32;
    for (first, second, value, on_gpus) in [
        ("t = c", "y = clamp((int)as_float(t), 0, 255)", huge, 255),
        (
            "t = convert_int(as_float(n))",
            "y = t / 4096",
            huge,
            i32::MAX / 4096,
        ),
        (
            "t = c",
            "y = (int)(I ? 1.0f : as_float(t)) + 1",
            f32::NAN.to_bits() as i32,
            1,
        ),
        ("t = (int)exp((float)c)", "y = t - 1", 99, i32::MAX - 1),
    ] {
        let chain = Chain::new(first, second, value);
        let program = chain.opencl();
        ["nvptx", "amdgcn"]
            .iter()
            .for_each(|target| chain.gives_on(&program, target, on_gpus));
        assert!(
            program.code("nvptx").contains("cvt.rzi.s32.f32"),
            "{first}; {second}"
        );
        let unfused = run(&program.plan, &OpenCl::open(0).unwrap(), &["y", "z"]);
        assert_eq!(chain.on_driver(), unfused, "{first}; {second}");
    }
}

#[test]
fn a_float_that_fits_is_folded() {
    let chain = Chain::new("t = (int)(n * 0.5f)", "y = t + (int)(c * 1.5f)", 10);
    chain.gives(20);
    assert!(!chain.opencl().code("nvptx").contains("cvt.rzi"));
}

#[test]
fn a_false_assumption_stays_in_its_launch() {
    Chain::new("__builtin_assume(x > 0); t = x", "y = x > 0 ? 1 : 2", -5).gives(2);
    Chain::new("t = 1", "if (c < 0) __builtin_unreachable(); y = c", -5).gives(-5);
    let switch = "switch (n) { case 1: y = x; break; case 2: y = t; break; case 5: y = 0; break; default: __builtin_unreachable(); }";
    let fused = Chain::new("t = 1", switch, 9)
        .opencl()
        .fuse("spirv", Emit::Llvm)
        .unwrap();
    assert_eq!(run(&fused.plan, &Host::new(Mode::Fast), &["z"]), [7]);
}

#[test]
fn other_sources_of_poison_give_ordinary_bits() {
    Chain::new("t = __builtin_clz(c)", "y = t", 0).gives(32);
    Chain::new("t = __builtin_abs(x)", "y = t < 0", i32::MIN).gives(1);
    Chain::new("t = ((int4)(5))[c]", "y = t", 9).gives(5);
    let branches = "if (t > 3) z[I] = 7; y = 1";
    Chain::new("", branches, 0).gives(1);
    Chain::new(
        "int a[4]; for (int i = 0; i < n; i++) a[i] = x; t = a[n]",
        branches,
        2,
    )
    .gives(1);
}

#[test]
fn fast_math_ends_with_its_launch() {
    let mut chain = Chain::new(
        "t = as_int(as_float(x) + as_float(n))",
        "y = t >> 23",
        0x7f80_0000,
    );
    chain.options = r#""-cl-fast-relaxed-math""#;
    chain.gives(255);
}

#[test]
fn one_source_claims_nothing_for_another() {
    let safe = "kernel void safe(global int *y) { float v = log((float)y[0]); y[0] = v != v; }";
    let program = Program::new(
        &[
            (
                "fast.cl",
                "kernel void fast(global float *u) { *u = log(*u); }",
            ),
            ("safe.cl", safe),
        ],
        r#"sources = [{ path = "fast.cl", options = ["-cl-fast-relaxed-math"] }, "safe.cl"]
        buffers.y = { type = "i32", shape = 1, init = -1 }
        launch = [{ kernel = "safe", global = 1, args = ["y"] }]"#,
    );
    for target in TARGETS {
        let fused = program.fuse(target, Emit::Llvm).unwrap();
        assert_eq!(run(&fused.plan, &Host::new(Mode::Fast), &["y"]), [1]);
    }
}

#[test]
fn claims_in_optimized_ir_end_with_their_launch() {
    for (claim, value) in [
        (
            "%v = load i32, ptr %x, !range !{i32 0, i32 9}, !noundef !{}",
            -8,
        ),
        ("%l = load i32, ptr %x\n %v = or disjoint i32 %l, -8", -8),
        (
            "%l = load i32, ptr %x\n %w = zext nneg i32 %l to i64\n %s = lshr i64 %w, 31\n %n = trunc i64 %s to i32\n %v = sub i32 0, %n",
            -8,
        ),
        (
            "%l = load i32, ptr %x\n %v = call range(i32 0, 9) i32 @llvm.bswap.i32(i32 %l)",
            -1,
        ),
        (
            "%l = load i32, ptr %x\n %b = icmp samesign ugt i32 %l, 5\n %v = sext i1 %b to i32",
            -8,
        ),
    ] {
        let source = format!(
            "target triple = \"nvptx64-nvidia-cuda\"
            define ptx_kernel void @claims(ptr %t, ptr %x) {{ {claim}\n store i32 %v, ptr %t\n ret void }}
            define ptx_kernel void @sign(ptr %y, ptr %t) {{
                %v = load i32, ptr %t\n %s = lshr i32 %v, 31\n store i32 %s, ptr %y\n ret void
            }}"
        );
        let plan = format!(
            r#"sources = ["k.ll"]
            buffers.x = {{ type = "i32", shape = 1, init = {value} }}
            buffers.t = {{ type = "i32", shape = 1, temporary = true }}
            buffers.y = {{ type = "i32", shape = 1 }}
            launch = [{{ kernel = "claims", global = 1, args = ["t", "x"] }}, {{ kernel = "sign", global = 1, args = ["y", "t"] }}]"#
        );
        let fused = Program::new(&[("k.ll", &source)], &plan)
            .fuse("nvptx", Emit::Llvm)
            .unwrap();
        assert_eq!(fused.plan.launches().count(), 1);
        assert_eq!(
            run(&fused.plan, &Host::new(Mode::Fast), &["y"]),
            [1],
            "{claim}"
        );
    }
}

#[test]
fn any_number_but_zero_is_true() {
    let program = Program::new(
        &[(
            "k.cu",
            "struct Flags { bool on; };
            __global__ void k(int *y, bool a, bool b, Flags c, bool *d) { *y = a + b * 2 + c.on * 4 + *d * 8; }",
        )],
        r#"sources = ["k.cu"]
        scalars = { flag = 2 }
        buffers.y = { type = "i32", shape = 1 }
        buffers.d = { type = "u8", shape = 1, init = 2 }
        launch = [{ kernel = "k", global = 1, args = ["y", "flag", 2, { fields = [2] }, "d"] }]"#,
    );
    let fused = program.fuse("nvptx", Emit::Llvm).unwrap();
    assert_eq!(run(&fused.plan, &Host::new(Mode::Fast), &["y"]), [15]);
    assert_eq!(program.as_written("nvptx", "y"), 15);
}

#[test]
fn indices_and_counters_keep_their_flags() {
    let program = Program::new(
        &[(
            "k.cl",
            "kernel void k(global int *y, global int *x, int n, int step) {
                int i = get_global_id(0), sum = 0;
                for (int j = i; j < n; j += step) sum += x[j * 3 + 1];
                y[i] = sum;
            }",
        )],
        r#"sources = ["k.cl"]
        scalars = { n = 9, step = 2 }
        buffers.x = { type = "i32", shape = 64 }
        buffers.y = { type = "i32", shape = 4 }
        launch = [{ kernel = "k", global = 4, args = ["y", "x", "n", "step"] }]"#,
    );
    let code = program.code("spirv");
    // Only with its flags is the counter widened, so that no round extends an index. The sum wraps.
    assert_has(&code, &["add nsw i64 %indvars.iv", "add i32 %sum"]);
}
