//! A group whose work-items wait for each other, each on a fiber.

use super::fault::Fault;
use super::fiber::{Fiber, Pause};
use super::meeting::Arrival;
use super::worker::{self, Worker};
use crate::Event;
use crate::abi::Scope;
use crate::range::volume;

#[derive(Clone, Copy)]
enum Status {
    /// It can go on, with this outcome of its last meeting.
    Ready(u64),
    Waiting(Arrival),
    Returned,
}

/// Runs the worker's current group to its end.
pub(super) fn run(worker: &Worker) -> Result<(), Fault> {
    let (range, count) = (worker.job.range, volume(worker.job.range.local));
    let mut fibers: Vec<Option<Fiber>> = (0..count).map(|_| None).collect();
    let mut items = vec![Status::Ready(0); count as usize];
    loop {
        let turns = worker.turns.borrow_mut().next(count);
        for turn in turns {
            let (status, slot) = (&mut items[turn as usize], &mut fibers[turn as usize]);
            let Status::Ready(answer) = *status else {
                continue;
            };
            let fiber = match slot {
                Some(fiber) => fiber,
                None => slot.insert(worker.fiber(|| worker::current(|worker| worker.call()))?),
            };
            worker.become_item(turn);
            *status = match fiber.resume(answer) {
                Pause::Waiting(arrival) => Status::Waiting(arrival),
                Pause::Failed(fault) => return Err(fault),
                Pause::Returned => {
                    *slot = None;
                    Status::Returned
                }
            };
        }
        if items.iter().all(|item| matches!(item, Status::Returned)) {
            return Ok(());
        }
        let mut released = false;
        for lanes in items.chunks_mut(range.subgroup as usize) {
            released |= release_masked(lanes) || release_converged(lanes);
        }
        if !released {
            release_group(
                &mut items,
                worker.job.code.facts.dialect.returned_items_arrive,
            )
            .map_err(Fault::Diverged)?;
            worker.trace(Event::Barrier);
        }
    }
}

/// The items that wait at a meeting of this scope, with their places in `items`.
fn waiting(items: &[Status], scope: Scope) -> Vec<(usize, Arrival)> {
    let arrival = |(id, item): (usize, &Status)| match *item {
        Status::Waiting(arrival) if arrival.meeting.scope == scope => Some((id, arrival)),
        _ => None,
    };
    items.iter().enumerate().filter_map(arrival).collect()
}

fn release(items: &mut [Status], members: &[(usize, Arrival)]) {
    for &(id, arrival) in members {
        items[id] = Status::Ready(arrival.outcome(id, members));
    }
}

/// Completes one meeting of lanes that name each other by a mask, if all that still run have come.
fn release_masked(lanes: &mut [Status]) -> bool {
    let waiting = waiting(lanes, Scope::Mask);
    let complete = waiting.iter().find_map(|(_, one)| {
        let members: Vec<_> = waiting
            .iter()
            .copied()
            .filter(|(_, other)| other.mask == one.mask && other.meeting == one.meeting)
            .collect();
        let absent = members
            .iter()
            .fold(one.mask, |mask, (id, _)| mask & !(1 << id));
        lanes
            .iter()
            .enumerate()
            .all(|(id, lane)| absent >> id & 1 == 0 || matches!(lane, Status::Returned))
            .then_some(members)
    });
    complete
        .inspect(|members| release(lanes, members))
        .is_some()
}

/// Lets the lanes go on that are furthest behind, so that they catch up with the others.
fn release_converged(lanes: &mut [Status]) -> bool {
    let mut members = waiting(lanes, Scope::Subgroup);
    let earliest = members.iter().map(|(_, arrival)| arrival.position).min();
    members.retain(|(_, arrival)| Some(arrival.position) == earliest);
    release(lanes, &members);
    earliest.is_some()
}

fn release_group(items: &mut [Status], returned_items_arrive: bool) -> Result<(), String> {
    if let Some((id, arrival)) = waiting(items, Scope::Mask).first() {
        return Err(format!(
            "work-item {id} waits for the lanes {:#x} of its warp, and some wait elsewhere",
            arrival.mask
        ));
    }
    let members = waiting(items, Scope::Group);
    if let Some(pair) = members
        .windows(2)
        .find(|pair| pair[0].1.position != pair[1].1.position)
    {
        return Err(format!(
            "work-items {} and {} wait at different barriers",
            pair[0].0, pair[1].0
        ));
    }
    if members.len() < items.len() && !returned_items_arrive {
        return Err(format!(
            "only {} of its {} work-items reached a barrier",
            members.len(),
            items.len()
        ));
    }
    release(items, &members);
    Ok(())
}
