//! A short way to write a case's plan.

use kfuse::Plan;
use toml::{Table, Value};

use super::{Case, Topic};

/// The plan, without its source.
pub(super) fn plan(topic: &Topic, case: &Case) -> Plan {
    let mut names = Vec::new();
    let steps = case.steps.iter().map(|step| write(step, &mut names));
    let steps: Vec<_> = steps.collect();
    let mut buffers = case.buffers.clone();
    let is_index =
        |name: &str| inline(&steps.clone().into()).contains(&format!("index = {name:?}"));
    names
        .retain(|name| name.chars().all(|it| it.is_alphanumeric() || it == '_') && !is_index(name));
    names.retain(|name| !case.scalars.contains_key(name));
    names.extend(case.buffers.keys().cloned());
    for name in &names {
        let buffer = buffers.entry(name).or_insert(Table::new().into());
        let buffer = buffer.as_table_mut().unwrap();
        buffer
            .entry("type")
            .or_insert(topic.element.as_str().into());
        buffer
            .entry("shape")
            .or_insert((topic.elements as i64).into());
        buffer.entry("init").or_insert("random".into());
        buffer
            .entry("temporary")
            .or_insert(name.starts_with('t').into());
    }
    let scalars = case.scalars.iter();
    let scalars: Table = scalars
        .map(|(name, values)| (name.clone(), values[0].into()))
        .collect();
    let text = format!(
        "sources = [\"kernels.ll\"]\nscalars = {}\nbuffers = {}\nlaunch = {}",
        inline(&scalars.into()),
        inline(&buffers.into()),
        inline(&steps.into())
    );
    let mut plan =
        Plan::parse(&text, ".".as_ref(), &[]).unwrap_or_else(|error| panic!("{error}:\n{text}"));
    plan.sources.clear();
    plan
}

/// A step is a table as in a plan, or `KERNEL[GLOBAL/LOCAL](ARGUMENTS)` with `x` between the sizes.
/// An argument is a name, a number, a view `NAME+OFFSET`, or `local:BYTES`. Adds the names to `names`.
pub(super) fn write(step: &Value, names: &mut Vec<String>) -> Value {
    if let Value::Table(table) = step {
        let mut table = table.clone();
        for (key, value) in &mut table {
            match value {
                Value::Array(body) if key == "launch" => {
                    body.iter_mut().for_each(|step| *step = write(step, names));
                }
                _ if !["kernel", "external"].contains(&key.as_str()) => list_names(value, names),
                _ => {}
            }
        }
        return table.into();
    }
    let parts: Vec<_> = step.as_str().unwrap().split(['[', ']', '(', ')']).collect();
    let [kernel, range, "", arguments, ""] = parts[..] else {
        panic!("not a step: {step:?}");
    };
    let number = |text: &str| text.parse::<Value>().unwrap();
    let table = |pairs: &[(&str, Value)]| -> Table {
        pairs
            .iter()
            .map(|(key, value)| (key.to_string(), value.clone()))
            .collect()
    };
    let argument = |text: &str| match (text.split_once('+'), text.strip_prefix("local:")) {
        (Some((name, offset)), _) => {
            table(&[("buffer", name.into()), ("offset", number(offset))]).into()
        }
        (_, Some(bytes)) => table(&[("local", number(bytes))]).into(),
        _ if text.starts_with(char::is_alphabetic) => text.into(),
        _ => number(text),
    };
    let arguments: Vec<Value> = arguments.split(", ").map(argument).collect();
    let mut launch = table(&[("kernel", kernel.into()), ("args", arguments.into())]);
    for (key, sizes) in ["global", "local"].into_iter().zip(range.split('/')) {
        launch.insert(
            key.into(),
            sizes.split('x').map(number).collect::<Vec<_>>().into(),
        );
    }
    write(&launch.into(), names)
}

fn inline(value: &Value) -> String {
    let list = |items: Vec<String>| items.join(", ");
    match value {
        Value::String(text) => format!("{text:?}"),
        Value::Integer(number) => number.to_string(),
        Value::Boolean(truth) => truth.to_string(),
        Value::Array(items) => format!("[{}]", list(items.iter().map(inline).collect())),
        Value::Table(table) => {
            let pairs = table
                .iter()
                .map(|(key, value)| format!("{key} = {}", inline(value)));
            format!("{{ {} }}", list(pairs.collect()))
        }
        other => panic!("no case needs {other:?}"),
    }
}

fn list_names(value: &Value, names: &mut Vec<String>) {
    match value {
        Value::String(name) => names.push(name.clone()),
        Value::Array(values) => values.iter().for_each(|value| list_names(value, names)),
        Value::Table(table) => table.values().for_each(|value| list_names(value, names)),
        _ => {}
    }
}
