//! Which bytes of its parameters a kernel loads.
//!
//! Generators pass whole structs, whose padding and spare fields hold garbage and stale pointers.

use std::collections::HashMap;
use std::ops::Range;

use crate::{Function, Instruction, StatementKind, words};

impl Function<'_> {
    /// For each parameter, the bytes that the function may load, as sorted ranges that do not touch.
    /// No result depends on the others. All count where the address is put to any other use than
    /// loads at fixed offsets. The module must come from [`parse`](crate::parse).
    pub fn loaded_bytes(&self) -> Vec<Vec<Range<u64>>> {
        let sizes = self.parameters.iter().map(|it| it.bytes());
        let whole: Vec<_> = sizes.map(|it| 0..it.unwrap_or(u64::MAX)).collect();
        let Some(body) = &self.body else {
            return whole.into_iter().map(|it| vec![it]).collect();
        };
        // The parameter that each name is, or that some `mov` gives it the address of.
        let mut sources: HashMap<_, _> =
            (self.parameters.iter().map(|it| it.name).zip(0..)).collect();
        let instructions = body.iter().filter_map(|it| match &it.kind {
            StatementKind::Instruction(instruction) => Some(instruction),
            _ => None,
        });
        for (to, from) in instructions.clone().filter_map(as_copy) {
            if let Some(&source) = sources.get(from) {
                sources.entry(to).or_insert(source);
            }
        }

        let mut loaded = vec![Vec::new(); whole.len()];
        for instruction in instructions {
            let source = |name| sources.get(name).copied();
            let mut others: Vec<usize> = instruction.names().filter_map(source).collect();
            if let Some((to, from)) = as_copy(instruction)
                && source(to) == source(from)
            {
                continue;
            }
            if let Some((name, bytes)) = as_load(instruction)
                && let Some(index) = source(name)
                && bytes.end <= whole[index].end
            {
                loaded[index].push(bytes);
                others.pop();
            }
            for index in others {
                loaded[index].push(whole[index].clone());
            }
        }
        loaded.into_iter().map(merged).collect()
    }
}

fn as_copy<'a>(instruction: &Instruction<'a>) -> Option<(&'a str, &'a str)> {
    match (&instruction.words[..], &instruction.operands[..]) {
        (["mov", _], [to, from]) => to.name().filter(|it| !it.contains('.')).zip(from.name()),
        _ => None,
    }
}

/// The name in the address of an `ld.param`, and the bytes from there that it reads.
fn as_load<'a>(instruction: &Instruction<'a>) -> Option<(&'a str, Range<u64>)> {
    let (lanes, ty) = match instruction.words[..] {
        ["ld", "param" | "param::entry", ty] => (1, ty),
        ["ld", "param" | "param::entry", "v2", ty] => (2, ty),
        ["ld", "param" | "param::entry", "v4", ty] => (4, ty),
        _ => return None,
    };
    let [_, address] = &instruction.operands[..] else {
        return None;
    };
    let (name, offset) = address.address()?;
    let start = u64::try_from(offset).ok()?;
    Some((
        name,
        start..start + lanes * u64::from(words::stored_bits(ty)? / 8),
    ))
}

fn merged(mut ranges: Vec<Range<u64>>) -> Vec<Range<u64>> {
    ranges.sort_by_key(|it| it.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    ranges
}
