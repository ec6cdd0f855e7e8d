//! The order in which a plan's steps are taken.

use fusion_plan::Step;

/// Calls `take` for each step as often as the loops around it say, and never for a loop itself.
/// It also gets the step's number: its position among [`Plan::entries`](fusion_plan::Plan::entries),
/// from 1.
pub fn walk<E>(
    steps: &[Step],
    mut take: impl FnMut(usize, &Step) -> Result<(), E>,
) -> Result<(), E> {
    walk_from(steps, 1, &mut take).map(drop)
}

/// Returns whether any step was taken.
fn walk_from<E>(
    steps: &[Step],
    mut number: usize,
    take: &mut impl FnMut(usize, &Step) -> Result<(), E>,
) -> Result<bool, E> {
    let mut taken = false;
    for step in steps {
        if let Step::Repeat { count, body } = step {
            for _ in 0..*count {
                if !walk_from(body, number, take)? {
                    break;
                }
                taken = true;
            }
        } else {
            take(number, step)?;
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
