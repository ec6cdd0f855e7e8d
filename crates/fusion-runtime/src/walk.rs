//! The order in which a plan's steps are taken.

use fusion_plan::Step;

/// Calls `take` for each step as often as the loops around it say, and never for a loop itself.
/// It also gets the step's number: its position among [`Plan::entries`](fusion_plan::Plan::entries),
/// from 1. Last comes the round of each loop around it, outermost first.
pub fn walk<E>(
    steps: &[Step],
    mut take: impl FnMut(usize, &Step, &[u64]) -> Result<(), E>,
) -> Result<(), E> {
    walk_from(steps, 1, &mut Vec::new(), &mut take).map(drop)
}

/// Returns whether any step was taken.
fn walk_from<E>(
    steps: &[Step],
    mut number: usize,
    rounds: &mut Vec<u64>,
    take: &mut impl FnMut(usize, &Step, &[u64]) -> Result<(), E>,
) -> Result<bool, E> {
    let mut taken = false;
    for step in steps {
        if let Step::Repeat { count, body } = step {
            for round in 0..*count {
                rounds.push(round);
                let has_steps = walk_from(body, number, rounds, take)?;
                rounds.pop();
                if !has_steps {
                    break;
                }
                taken = true;
            }
        } else {
            take(number, step, rounds)?;
            taken = true;
        }
        number += entries(step);
    }
    Ok(taken)
}

fn entries(step: &Step) -> usize {
    match step {
        Step::Repeat { body, .. } => body.iter().map(entries).sum(),
        _ => 1,
    }
}
