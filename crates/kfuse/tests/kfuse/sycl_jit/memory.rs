//! Defects in internalization and in constants.

use fusion_core::Owner;
use kfuse::Arg;

use super::chain::{Chain, OUT, T, TARGETS, X, range};
use crate::support::assert_has;

/// Each item fills its three words of `T`. Then `body` reads `%value` from them, given `%t`, the
/// item's id `%i` and the index `%first` of its words.
fn reading(target: &str, pointer: &str, helpers: &str, body: &str) -> Chain {
    let start = "%i = call i64 @position()\n%first = mul i64 %i, 3";
    let fill = (0..3).map(|word| {
        format!(
            "%index{word} = add i64 %first, {word}
             %from{word} = getelementptr inbounds i32, PTR %x, i64 %index{word}
             %to{word} = getelementptr inbounds i32, PTR %t, i64 %index{word}
             %word{word} = load i32, PTR %from{word}
             store i32 %word{word}, PTR %to{word}\n"
        )
    });
    let code = format!(
        "{helpers}
         define KERNEL void @fill(PTR %x, PTR %t) {{\n{start}\n{}ret void\n}}
         define KERNEL void @read(PTR %t, PTR %out) {{
           {start}
           {body}
           %to = getelementptr inbounds i32, PTR %out, i64 %i
           store i32 %value, PTR %to
           ret void
         }}",
        fill.collect::<String>()
    );
    let all = range(&[128], &[32]);
    Chain::new(target, &code.replace("PTR", pointer)).two(("fill", all), ("read", all))
}

const GLOBAL: &str = "ptr addrspace(1)";

/// `%mine` points at the item's words.
const MINE: &str = "%mine = getelementptr inbounds i32, PTR %t, i64 %first";

#[test]
fn d22_the_whole_offset_is_wrapped() {
    let callee = "define internal i32 @back(PTR %p, i64 %step) noinline {
        %q = getelementptr inbounds i32, PTR %p, i64 %step
        %value = load i32, PTR %q
        ret i32 %value
    }";
    let end = "%end = getelementptr inbounds i32, PTR %mine, i64 3
        %odd = and i64 %i, 1
        %step = sub i64 -1, %odd";
    for body in [
        "%p = getelementptr inbounds i32, PTR %end, i64 -1\n%value = load i32, PTR %p",
        "%p = getelementptr inbounds i8, PTR %end, i64 -8\n%value = load i32, PTR %p",
        "%narrow = trunc i64 %step to i32
         %p = getelementptr inbounds i32, PTR %end, i32 %narrow\n%value = load i32, PTR %p",
        "%bytes = shl nsw i64 %step, 2
         %p = getelementptr inbounds i8, PTR %end, i64 %bytes\n%value = load i32, PTR %p",
        "%p = getelementptr inbounds [3 x i32], PTR %t, i64 %i, i64 1
         %pair = load <2 x i32>, PTR %p, align 4\n%value = extractelement <2 x i32> %pair, i32 1",
        "%before = getelementptr inbounds i32, PTR %t, i64 -1\n%next = add i64 %first, 2
         %p = getelementptr inbounds i32, PTR %before, i64 %next\n%value = load i32, PTR %p",
        "%value = call i32 @back(PTR %end, i64 %step)",
    ] {
        for (owner, elements) in [(Owner::Item, 3), (Owner::Group, 96)] {
            let chain = reading("spirv", GLOBAL, callee, &format!("{MINE}\n{end}\n{body}"));
            let fused = chain
                .promoting(owner, elements)
                .fuse()
                .does_all()
                .runs_right();
            let array = match owner {
                Owner::Item => "alloca i8, i64 12, align 4",
                Owner::Group => "ptr addrspace(3) align 4 %fill_t",
            };
            assert_has(&fused.kernel, &[array]);
        }
    }
}

#[test]
fn d22_an_access_that_may_overrun_keeps_its_buffer() {
    let body = "%p = getelementptr inbounds i32, PTR %t, i64 %i
        %pair = load <2 x i32>, PTR %p, align 4
        %value = add i32 0, 0";
    let chain = reading("spirv", GLOBAL, "", body).promoting(Owner::Item, 3);
    chain.fuse().warns("may run over the end").runs_right();
}

#[test]
fn d23_every_use_is_visited_in_every_address_space() {
    let copy = format!(
        "{MINE}
         %target = getelementptr inbounds i32, PTR %out, i64 %i
         %spare = getelementptr inbounds i32, PTR %target, i64 512
         %last = getelementptr inbounds i32, PTR %mine, i64 2
         call void @llvm.memmove.SPACE.SPACE.i64(PTR %mine, PTR %last, i64 4, i1 false)
         call void @llvm.memcpy.SPACE.SPACE.i64(PTR %spare, PTR %mine, i64 4, i1 false)
         %value = load i32, PTR %mine"
    );
    let spaces = TARGETS.map(|target| (target, GLOBAL, "p1"));
    for (target, pointer, space) in spaces.into_iter().chain([("nvptx", "ptr", "p0")]) {
        for (owner, elements) in [(Owner::Item, 3), (Owner::Group, 96)] {
            let chain = reading(target, pointer, "", &copy.replace("SPACE", space));
            chain
                .promoting(owner, elements)
                .fuse()
                .does_all()
                .runs_right();
        }
    }
}

#[test]
fn d23_a_use_that_cannot_be_followed_keeps_its_buffer() {
    let helpers = "declare i32 @outside(PTR)
        define internal i32 @again(PTR %p) {
          %value = call i32 @again(PTR %p)
          ret i32 %value
        }
        define internal PTR @same(PTR %p) {
          ret PTR %p
        }";
    for (body, reason) in [
        ("call i32 @outside(PTR %mine)", "whose body is not known"),
        ("call i32 @again(PTR %mine)", "recursive function"),
        ("call PTR @same(PTR %mine)", "which returns a pointer"),
        (
            "store PTR %mine, PTR %out",
            "being stored to another pointer",
        ),
        (
            "%p = addrspacecast PTR %mine to ptr",
            "in an addrspacecast operation",
        ),
        ("%p = ptrtoint PTR %mine to i64", "in a ptrtoint operation"),
        (
            "%p = atomicrmw add PTR %mine, i32 1 monotonic",
            "Do not know how to handle",
        ),
        (
            "%p = getelementptr i8, PTR %mine, i64 2\ncall i32 @again(PTR %p)",
            "into an aggregate object",
        ),
        (
            "call void @llvm.memset.p1.i64(PTR %mine, i8 0, i64 %i, i1 false)",
            "may run over the end",
        ),
    ] {
        let chain = reading(
            "nvptx",
            GLOBAL,
            helpers,
            &format!("{MINE}\n{body}\n%value = add i32 0, 0"),
        );
        let fused = chain.promoting(Owner::Item, 3).fuse().warns(reason);
        assert_eq!(fused.info.unwrap().mask, [1, 1, 0, 1]);
        assert_has(&fused.text, &[r#"!{!"none", !"none", !"none"}"#]);
    }
}

/// A chain whose second kernel takes a constant, from which `body` computes `%extra`.
fn given(target: &str, param: &str, body: &str, bytes: &[u8]) -> Chain {
    let code =
        super::chain::kernel("k", "", body).replacen(")  {", &format!(", {param} %c) {{"), 1);
    let all = range(&[64], &[64]);
    Chain::new(target, &code)
        .then("map", all, vec![X.into(), T.into()])
        .then(
            "k",
            all,
            vec![T.into(), OUT.into(), Arg::Bytes(bytes.to_vec())],
        )
}

#[test]
fn d24_constants_are_decoded_by_the_data_layout() {
    let bytes: Vec<u8> = (1..=16).collect();
    let fields = |pointer| {
        format!(
            "%second = getelementptr i8, {pointer} %c, i64 8
             %hidden = getelementptr i8, {pointer} %c, i64 4
             %a = load i8, {pointer} %c
             %b = load i64, {pointer} %second
             %union = load i32, {pointer} %hidden
             %a1 = zext i8 %a to i64
             %union1 = zext i32 %union to i64
             %extra = call i64 @mix(i64 %a1, i64 %b, i64 %union1)"
        )
    };
    let (by_value, by_reference) = (fields("ptr"), fields("ptr addrspace(4)"));
    let to_bits =
        |ty, bits| format!("%n = bitcast {ty} %c to i{bits}\n%extra = zext i{bits} %n to i64");
    for (target, param, body, length) in [
        ("spirv", "ptr byval({ i8, double }) align 8", &*by_value, 16),
        (
            "amdgcn",
            "ptr addrspace(4) byref({ i8, double }) align 8",
            &by_reference,
            16,
        ),
        ("nvptx", "i1", "%extra = zext i1 %c to i64", 1),
        (
            "nvptx",
            "i128",
            "%high = lshr i128 %c, 56\n%extra = trunc i128 %high to i64",
            16,
        ),
        ("spirv", "half", &to_bits("half", 16), 2),
        ("spirv", "<2 x i16>", &to_bits("<2 x i16>", 32), 4),
        (
            "amdgcn",
            "{ i8, i64 }",
            "%extra = extractvalue { i8, i64 } %c, 1",
            16,
        ),
    ] {
        let fused = given(target, param, body, &bytes[..length]).fuse();
        assert_eq!(
            fused.does_all().runs_right().info.unwrap().mask,
            [1, 1, 0, 1, 0]
        );
    }
}

#[test]
fn d24_a_constant_of_the_wrong_length_or_type_stays_a_parameter() {
    for (param, length, reason) in [
        ("i64", 4, "`i64` has 8 bytes, not 4"),
        ("i32", 8, "`i32` has 4 bytes, not 8"),
        ("ptr addrspace(1)", 8, "cannot be of type"),
    ] {
        let fused = given("spirv", param, "%extra = add i64 0, 0", &[1; 8][..length]).fuse();
        assert_eq!(fused.warns(reason).info.unwrap().mask, [1, 1, 0, 1, 1]);
    }
}
