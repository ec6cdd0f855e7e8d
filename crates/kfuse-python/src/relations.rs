//! Which words of its arguments a kernel combines, as `begin < end` and `end - begin` do.
//!
//! It follows registers whatever the order of the instructions, so it may find too many.

use foldhash::{HashMap, HashSet};
use fusion_ptx::{Function, StatementKind};

use crate::command::WORD;

/// A parameter's index, and an offset in it.
pub type Word = (usize, usize);

/// It stands for the arguments and results of all calls.
const CALLS: &str = "";

/// For each value that is computed from several words, those words.
#[derive(Default)]
pub struct Relations(HashSet<Vec<Word>>);

impl Relations {
    pub fn of(kernel: &Function<'_>) -> Self {
        let mut parameters: HashMap<_, _> =
            (kernel.parameters.iter().map(|it| it.name).zip(0..)).collect();
        let (mut loads, mut users) = (Vec::new(), HashMap::<_, Vec<&str>>::default());
        for statement in kernel.body.iter().flatten() {
            let StatementKind::Instruction(instruction) = &statement.kind else {
                continue;
            };
            let [first, rest @ ..] = &instruction.operands[..] else {
                continue;
            };
            let is_passed = instruction.words.iter().any(|it| it.starts_with("param"));
            let mut sources: Vec<_> = rest.iter().flat_map(|it| it.names()).collect();
            let mut results: Vec<_> = first.names().collect();
            let parameter = sources.first().and_then(|it| parameters.get(it)).copied();
            match (instruction.opcode(), parameter) {
                ("mov", Some(index)) => parameters.extend(results.iter().map(|&it| (it, index))),
                ("ld", Some(index)) => {
                    let start = rest[0].address().map_or(0, |it| it.1 as usize);
                    let words = (start..).step_by(WORD).map(|at| (index, at));
                    loads.extend(results.into_iter().zip(words));
                    continue;
                }
                ("ld", None) if is_passed => sources = vec![CALLS],
                ("st", _) if is_passed => results = vec![CALLS],
                // What memory holds says nothing about its address.
                _ if instruction
                    .operands
                    .iter()
                    .any(|it| it.text.starts_with('[')) =>
                {
                    continue;
                }
                _ => {}
            }
            for source in sources {
                users.entry(source).or_default().extend(&results);
            }
        }

        let mut origins = HashMap::<_, Vec<_>>::default();
        for (register, word) in loads {
            let mut open = vec![register];
            while let Some(register) = open.pop() {
                let words = origins.entry(register).or_default();
                if !words.contains(&word) {
                    words.push(word);
                    open.extend(users.get(register).into_iter().flatten());
                }
            }
        }
        Self(origins.into_values().filter(|it| it.len() > 1).collect())
    }

    pub fn combines(&self, one: Word, other: Word) -> bool {
        (self.0.iter()).any(|words| words.contains(&one) && words.contains(&other))
    }
}
