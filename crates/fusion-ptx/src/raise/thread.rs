//! How threads work together: barriers, fences, shuffles and votes, as NVVM's intrinsics.

use super::Outcome;
use super::body::Body;
use super::form::Form;
use super::ir::{LONG, TRUTH, Ty, Value, WORD, commas};
use super::memory::{order, scope};
use super::operands::split_pair;

impl<'a> Body<'_, 'a> {
    pub(super) fn cooperate(&mut self, form: &Form<'a>) -> Outcome<bool> {
        let own = form.only_type();
        let ty = own.map(|it| it.ty);
        let modifiers = match form.opcode {
            "bar" | "barrier" => form.without(&["cta", "aligned"]),
            _ => form.without(&["sync"]),
        };
        let is_aligned = form.opcode == "bar" || form.has("aligned");
        let aligned = if is_aligned { ".aligned" } else { "" };
        let count = form.instruction.operands.len();
        // The forms from before Volta take no mask, and meet the threads that are active.
        let lacks_mask = matches!(form.opcode, "shfl" | "vote") && !form.has("sync");
        let opcode = match form.opcode {
            "match" | "redux" if !form.has("sync") => return Ok(false),
            "barrier" => "bar",
            opcode => opcode,
        };
        let (name, results, sources): (String, &[Ty], &[Ty]) = match (opcode, &modifiers[..], ty) {
            ("bar", ["sync"], None) if count == 1 => {
                (format!("barrier.cta.sync{aligned}.all"), &[], &[WORD])
            }
            ("bar", ["red", "popc"], Some(WORD)) if count == 3 => (
                format!("barrier.cta.red.popc{aligned}.all"),
                &[WORD],
                &[WORD, TRUTH],
            ),
            ("bar", ["red", join @ ("and" | "or")], Some(TRUTH)) if count == 3 => (
                format!("barrier.cta.red.{join}{aligned}.all"),
                &[TRUTH],
                &[WORD, TRUTH],
            ),
            ("bar", ["warp", "sync"], None) => ("bar.warp.sync".to_owned(), &[], &[WORD]),
            ("membar", [level @ ("cta" | "gl" | "sys")], None) => {
                (format!("membar.{level}"), &[], &[])
            }
            ("fence", ..) if count == 0 => return Ok(self.fence(&modifiers)),
            ("nanosleep", [], Some(WORD)) => ("nanosleep".to_owned(), &[], &[WORD]),
            ("activemask", [], Some(WORD)) => ("activemask".to_owned(), &[WORD], &[]),
            ("shfl", [mode @ ("up" | "down" | "bfly" | "idx")], Some(WORD)) => {
                let operands = &form.instruction.operands;
                match operands.first().and_then(|it| split_pair(it).1) {
                    Some(_) => (format!("shfl.sync.{mode}.i32p"), &[WORD, TRUTH], &[WORD; 4]),
                    None => (format!("shfl.sync.{mode}.i32"), &[WORD], &[WORD; 4]),
                }
            }
            ("vote", [mode @ ("all" | "any" | "uni")], Some(TRUTH)) => {
                (format!("vote.{mode}.sync"), &[TRUTH], &[TRUTH, WORD])
            }
            ("vote", ["ballot"], Some(WORD)) => {
                ("vote.ballot.sync".to_owned(), &[WORD], &[TRUTH, WORD])
            }
            ("match", [mode @ ("any" | "all")], Some(ty @ (WORD | LONG))) => {
                let sources: &[_] = if ty == WORD {
                    &[WORD, WORD]
                } else {
                    &[LONG, WORD]
                };
                match *mode {
                    "any" => (format!("match.any.sync.{ty}"), &[WORD], sources),
                    _ => (format!("match.all.sync.{ty}p"), &[WORD, TRUTH], sources),
                }
            }
            ("redux", [operation @ ("add" | "and" | "or" | "xor" | "min" | "max")], Some(WORD)) => {
                let is_unsigned = operation.starts_with('m') && own.is_some_and(|it| !it.is_signed);
                let sign = if is_unsigned { "u" } else { "" };
                (
                    format!("redux.sync.{sign}{operation}"),
                    &[WORD],
                    &[WORD, WORD],
                )
            }
            _ => return Ok(false),
        };

        let first = results.len().min(1);
        let wanted = first + sources.len() - usize::from(lacks_mask);
        if count != wanted {
            return Err(form.miscounted(wanted));
        }
        let (to, operands) = form.instruction.operands.split_at(first);
        let arguments = operands
            .iter()
            .zip(sources)
            .map(|(it, &ty)| self.read(it, ty));
        let mut arguments = arguments.collect::<Outcome<Vec<Value>>>()?;
        if lacks_mask {
            arguments.push(self.code.intrinsic("nvvm.activemask", WORD, &[]));
        }
        // PTX has the mask of the members last, and these intrinsics have it first.
        if matches!(opcode, "shfl" | "vote" | "match") {
            arguments.rotate_right(1);
        }
        let values = (self.code).call(
            results,
            format_args!("@llvm.nvvm.{name}({})", commas(arguments)),
        );
        if let [to] = to {
            let (first, second) = split_pair(to);
            self.write(first, values[0])?;
            if let Some(second) = second {
                self.write(second, *values.get(1).ok_or("it has only one result")?)?;
            }
        }
        Ok(true)
    }

    fn fence(&mut self, modifiers: &[&str]) -> bool {
        let stated = match *modifiers {
            [only] => order("acq_rel").zip(scope(only)),
            ["relaxed", _] | [_, "relaxed"] => None,
            [first, second] => {
                (order(first).zip(scope(second))).or(order(second).zip(scope(first)))
            }
            _ => None,
        };
        if let Some((order, scope)) = stated {
            self.code.line(format_args!("fence {scope} {order}"));
        }
        stated.is_some()
    }
}
