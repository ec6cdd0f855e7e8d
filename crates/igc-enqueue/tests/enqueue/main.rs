//! The four steps, on modules written as text.

mod appending;
mod kinds;
mod lists;
mod metadata;
mod random;
mod resolution;

use fusion_llvm::{Context, Metadata, Module};
use igc_enqueue::{Error, Options, Step};

const DECLARATIONS: &str = "
declare ptr addrspace(1) @__builtin_IB_get_default_device_queue()
declare ptr addrspace(1) @__builtin_IB_get_event_pool()
declare i32 @__builtin_IB_get_max_workgroup_size()
declare i32 @__builtin_IB_get_parent_event()
declare i32 @__builtin_IB_get_prefered_workgroup_multiple()
declare i32 @__builtin_IB_get_object_id(i32)
declare i32 @__builtin_IB_get_block_simd_size(i32)
declare void @use(...)
";

/// `code` with the builtins declared, `@get_` spelled out, and metadata in the older form.
///
/// Functions whose names start with `k` are kernels. A list is IDs with their numbers and offsets,
/// as in `0 45:2 17:1:4`.
fn module(code: &str, lists: &[(&str, &str)]) -> String {
    let mut text = code.replace("@get_", "@__builtin_IB_get_") + DECLARATIONS;
    let mut nodes = Vec::new();
    for (index, (function, list)) in (100..).zip(lists) {
        let entry = |entry: &str| {
            let (id, rest) = entry.split_once(':').unwrap_or((entry, ""));
            let fields = ["explicit_arg_num", "struct_arg_offset"]
                .iter()
                .zip(rest.split_terminator(':'));
            let fields: Vec<_> = fields
                .map(|(name, value)| format!(r#", !{{!"{name}", i32 {value}}}"#))
                .collect();
            format!(", !{{i32 {id}{}}}", fields.concat())
        };
        let entries: String = list.split_whitespace().map(entry).collect();
        let sort = if function.starts_with('k') { 0 } else { 2 };
        text += &format!(
            "!{index} = !{{ptr @{function}, !{{!{{!\"function_type\", i32 {sort}}}, \
             !{{!\"implicit_arg_desc\"{entries}}}}}}}\n"
        );
        nodes.push(format!("!{index}"));
    }
    text + &format!("!igc.functions = !{{{}}}\n", nodes.join(", "))
}

fn parse<'ctx>(context: &'ctx Context, source: &str) -> Module<'ctx> {
    Module::parse(context, "test", source.as_bytes())
        .unwrap_or_else(|error| panic!("{error}\n{source}"))
}

/// The module after `steps`. Checks what must always hold: output verifies and is final, and an
/// error changes nothing.
#[track_caller]
fn run_with(source: &str, steps: &[Step], options: Options) -> Result<String, Error> {
    let context = Context::new();
    let module = parse(&context, source);
    let before = module.to_string();
    if let Err(error) = igc_enqueue::run(&module, steps, options) {
        assert_eq!(module.to_string(), before);
        return Err(error);
    }
    module.verify().unwrap();
    let after = module.to_string();
    igc_enqueue::run(&module, steps, options).unwrap();
    assert_eq!(module.to_string(), after);
    Ok(after)
}

#[track_caller]
fn run(source: &str, steps: &[Step]) -> Result<String, Error> {
    run_with(source, steps, Options::default())
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

#[track_caller]
fn assert_fails(source: &str, steps: &[Step], message: &str) {
    assert_has(&run(source, steps).unwrap_err().to_string(), message);
}

/// A function's list in either form, spelled as for [`module`].
fn list(source: &str, function: &str) -> String {
    let context = Context::new();
    let module = parse(&context, source);
    let function = module.function(function).unwrap().value().to_metadata();
    let items = |node| Metadata::items(node).unwrap();
    let field = |fields: &[_], name: &str| {
        let named = |node: &Vec<Metadata>| node[0].as_string().as_deref() == Some(name);
        let found = fields
            .iter()
            .copied()
            .filter_map(Metadata::items)
            .find(named);
        found.map_or(Vec::new(), |node| node[1..].to_vec())
    };
    let entries = if let [root] = module.named_metadata("IGCMetadata")[..] {
        let map = field(&items(root), "FuncMD");
        let pair = map.chunks(2).find(|pair| items(pair[0])[1] == function);
        pair.map_or(Vec::new(), |pair| {
            field(&items(pair[1]), "implicitArgInfoList")
        })
    } else {
        let mut nodes = module
            .named_metadata("igc.functions")
            .into_iter()
            .map(items);
        let node = nodes.find(|node| node[0] == function).unwrap();
        field(&items(node[1]), "implicit_arg_desc")
    };
    let spell = |entry| {
        let values = (items(entry).into_iter()).filter_map(|item| {
            let value = item.items().map_or(item, |field| field[1]);
            value.as_value()?.as_signed().filter(|&value| value != -1)
        });
        values
            .map(|value| value.to_string())
            .collect::<Vec<_>>()
            .join(":")
    };
    entries.into_iter().map(spell).collect::<Vec<_>>().join(" ")
}
