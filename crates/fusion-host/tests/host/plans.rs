//! Arguments, steps and sources.

use fusion_host::{Host, Mode};
use fusion_plan::{BufferId, Number, Plan, ScalarId};
use fusion_runtime::Session;

use crate::common::*;

#[test]
fn every_kind_of_argument_arrives() {
    let code = "typedef struct { char flag; double scale; global int *more; short pair[2]; } Mixed;
      kernel void k(global double *out, Mixed mixed, Mixed raw, float4 vector, uchar small, float rate, global int *none) {
        mixed.flag += get_global_id(0);
        double values[] = {mixed.flag, mixed.scale, *mixed.more, mixed.pair[1], raw.flag, vector.w, small, rate, !none};
        for (int i = 0; i < 9; i++) out[get_global_id(0) * 9 + i] = values[i];
      }";
    let text = format!(
        "scalars.rate = 0.5
         buffers = {{ out = {{ type = 'f64', shape = [19] }}, more = {{ type = 'i32', shape = [8], init = 'iota' }} }}
         [[launch]]
         kernel = 'k'
         global = 2
         args = [{{ buffer = 'out', offset = 1 }}, {{ fields = [-1, 2.5, {{ buffer = 'more', offset = 3 }}, 4, -5] }},
                 {{ bytes = '06{}' }}, {{ fields = [0, 0, 0, 7] }}, 200, 'rate', {{ null = true }}]",
        "00".repeat(31)
    );
    for (target, mode) in [
        (SPIRV, Mode::Fast),
        (NVPTX, CHECK),
        (AMDGCN, Mode::Fast),
        (&format!("{AMDGCN} -O0"), CHECK),
    ] {
        let plan = plan(&opencl(target, code), &text);
        let mut loaded = run(mode, &plan);
        let item = |flag, rate| [flag, 2.5, 3.0, -5.0, 6.0, 7.0, 200.0, rate, 1.0];
        assert_eq!(
            loaded.floats("out")[1..],
            [item(-1.0, 0.5), item(0.0, 0.5)].concat()
        );
        loaded
            .session
            .set_scalar(ScalarId(0), Number::Int(9))
            .unwrap();
        loaded.run().unwrap();
        assert_eq!(loaded.floats("out")[1..10], item(-1.0, 9.0));
    }
}

#[test]
fn arguments_that_overlap_are_not_taken_to_be_apart() {
    let code = "kernel void k(global int *a, global int *b) { size_t i = 2 * get_global_id(0); a[i] = 5; b[i] += 1; a[i + 1] = a[i]; }";
    let text = "buffers = { x = { type = 'i32', shape = [512] }, y = { type = 'i32', shape = [512] }, z = { type = 'i32', shape = [512] } }
        launch = [{ kernel = 'k', global = 256, args = ['x', 'y'] }, { kernel = 'k', global = 256, args = ['z', 'z'] }]";
    let plan = plan(&opencl(SPIRV, code), text);
    let mut loaded = run(Mode::Fast, &plan);
    assert_eq!(
        (loaded.ints("x"), loaded.ints("z")),
        (vec![5; 512], vec![6; 512])
    );
}

#[test]
fn steps_run_in_order_and_share_program_scope_variables() {
    let code = "global int count = 10; kernel void bump(global int *x) { count += *x; } kernel void get(global int *x) { *x += count; }";
    let text = "buffers = { x = { type = 'i32', shape = [1] }, y = { type = 'i32', shape = [1] } }
        launch = [{ fill = 'x', value = 2 }, { repeat = 3, launch = [{ kernel = 'bump', global = 1, args = ['x'] }] },
                  { copy = 'x', to = 'y' }, { kernel = 'get', global = 1, args = ['y'] }]";
    let plan = plan(&opencl(SPIRV, code), text);
    for mode in MODES {
        let mut loaded = run(mode, &plan);
        assert_eq!(loaded.ints("y"), [18]);
        loaded.run().unwrap();
        assert_eq!(loaded.ints("y"), [18]);
    }
}

#[test]
fn the_caller_performs_external_steps() {
    let text = "buffers = { x = { type = 'u8', shape = [1] }, y = { type = 'u8', shape = [1] } }
        launch = [{ external = 'set', writes = ['x'] }, { copy = 'x', to = 'y' }]";
    let plan = Plan::parse(text, "".as_ref(), &[]).unwrap();
    let mut session = Host::default().session(&plan).unwrap();
    assert!(session.run().unwrap_err().to_string().contains("`set`"));
    session
        .run_with(&mut |_, session| session.write(BufferId(0), &[9]))
        .unwrap();
    assert_eq!(session.read(BufferId(1)).unwrap(), [9]);
}

#[test]
fn sources_keep_their_own_functions_and_lend_what_others_lack() {
    let source = |number: i32, shared: &str| {
        let text = format!(
            "define i32 @own() {{ ret i32 {number} }}
             {shared}
             define ptx_kernel void @_ZN3ops3addEPi(ptr %out) {{
               %own = call i32 @own()
               %shared = call i32 @shared()
               %sum = add i32 %own, %shared
               store i32 %sum, ptr %out
               ret void
             }}"
        );
        ir("nvptx64-nvidia-cuda", &text)
    };
    let text = "sources = ['a.ll', 'b.ll']
        buffers.out = { type = 'i32', shape = [2] }
        launch = [{ kernel = 'ops::add', source = 'a', global = 1, args = ['out'] },
                  { kernel = 'add', source = 'b', global = 1, args = [{ buffer = 'out', offset = 1 }] }]";
    let mut plan = Plan::parse(text, "".as_ref(), &[]).unwrap();
    plan.sources[0].content = source(1, "declare i32 @shared()").content;
    plan.sources[1].content = source(2, "define i32 @shared() { ret i32 40 }").content;
    assert_eq!(run(CHECK, &plan).ints("out"), [41, 42]);

    plan.steps = vec![fusion_plan::Launch::new("add", [1]).arg(BufferId(0)).into()];
    assert!(
        failure(CHECK, &plan).contains("fits `ops::add(int*)` in `a` and `ops::add(int*)` in `b`")
    );
    plan.steps = vec![fusion_plan::Launch::new("addd", [1]).into()];
    assert_eq!(
        failure(CHECK, &plan),
        "launch 1 (`addd`): there is no such kernel; did you mean `add`?"
    );
}

#[test]
fn a_launch_that_does_not_suit_its_kernel_is_refused() {
    let source = opencl(
        SPIRV,
        "__attribute__((reqd_work_group_size(4, 1, 1))) kernel void k(global int *out) { *out = get_local_size(0); }",
    );
    assert_eq!(
        run(CHECK, &single(&source, "i32", 1, "global = 8")).ints("out"),
        [4]
    );
    assert!(
        failure(CHECK, &single(&source, "i32", 1, "global = 8, local = 8"))
            .contains("requires groups of [4, 1, 1]")
    );
    let message = failure(
        CHECK,
        &plan(
            &source,
            "launch = [{ kernel = 'k', global = 4, args = [1] }]",
        ),
    );
    assert!(
        message.starts_with("launch 1 (`k`): argument 1: "),
        "{message}"
    );
    assert!(
        failure(
            CHECK,
            &single(&ir("x86_64-linux-gnu", ""), "i32", 1, "global = 1")
        )
        .contains("the triple `x86_64-linux-gnu`")
    );
}
